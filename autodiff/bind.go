package autodiff

import (
	"errors"
	"slices"
	"unsafe"

	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/abstract"
	"github.com/edgewise/edgewise/internal/dense"
	"github.com/edgewise/edgewise/internal/engine"
	"github.com/edgewise/edgewise/internal/memory"
	"github.com/edgewise/edgewise/internal/strided"
	"github.com/edgewise/edgewise/internal/topology"
	"github.com/edgewise/edgewise/shape"
)

// binding is a program laid out for one set of shapes and graphs. Between two
// runs with the same binding only the addresses of the caller's arrays change.
type binding struct {
	// arrays holds a header for each node, and offsets where it starts in its root's memory.
	arrays  []*strided.Array
	offsets []int
	// viewsOf lists the nodes in the memory of each external one, itself included.
	viewsOf [][]*node
	steps   []func() error
	// plans holds the plan of each step that saves a state. The others share theirs, by description.
	plans  map[*node]*engine.Plan
	shared map[planKey]*engine.Plan
	// ops holds what each of the user's ops became for its graph.
	ops map[*Op]Op
}

// site is what an operator has when it is bound.
type site struct {
	*Session
	node *node
	in   []*strided.Array
	out  *strided.Array
}

func (s *site) input(i int) dense.Input { return dense.Input{Array: s.in[i]} }

func (s *site) topology() *topology.Graph { return s.topologyOf(s.node.graph) }

// results returns the arrays that a step with several writes, with nil for those not needed.
func (s *site) results() []*strided.Array {
	arrays := make([]*strided.Array, len(s.node.results))
	for i, n := range s.node.results {
		if n != nil && s.program.live[n.id] {
			arrays[i] = s.arrays[n.id]
		}
	}
	return arrays
}

// storage is memory that grows on demand.
type storage []byte

func (m *storage) reserve(bytes int) (unsafe.Pointer, error) {
	if len(*m) <= bytes {
		if err := memory.Check(bytes, 1); err != nil {
			return nil, err
		}
		*m = memory.Bytes(bytes + 1)
	}
	return unsafe.Pointer(&(*m)[0]), nil
}

func (m storage) holds(a *strided.Array) bool {
	return uintptr(a.Base())-uintptr(unsafe.Pointer(unsafe.SliceData(m))) < uintptr(len(m))
}

// owns reports whether the array is one that the session has returned, and will overwrite.
func (s *Session) owns(a *strided.Array) bool {
	for i := range s.leaves {
		for k := range s.program.batch {
			if s.leaves[i].own[k].holds(a) {
				return true
			}
		}
	}
	return slices.ContainsFunc(s.buffers, func(m storage) bool { return m.holds(a) })
}

// nowhere is the address of values whose elements are never read, and of arguments until they come.
var nowhere = unsafe.Pointer(unsafe.SliceData(memory.Bytes(1)))

// bind infers the shapes of this run, grows the buffers to them, and prepares each step.
func (s *Session) bind() error {
	p := s.program
	types := make([]tensor, len(p.nodes))
	for i, l := range p.leaves {
		if !l.isGraph {
			types[l.initial.id] = abstract.Tensor(l.value.Type, s.leaves[i].dims.Bounds())
		}
	}
	graphs := func(g Graph) shape.Bounds { return graphShape((*graph.Graph)(s.topologyOf(g))).Bounds() }
	if err := inferRun(p.nodes, types, graphs); err != nil {
		return err
	}
	for n, buffer := range p.buffer {
		bytes, _ := types[n.id].MaxBytes() // Inference has checked it.
		if _, err := s.buffers[buffer].reserve(bytes); err != nil {
			return n.fail(err)
		}
	}
	count, old := len(p.nodes), s.binding
	s.binding = binding{arrays: make([]*strided.Array, count), offsets: make([]int, count), viewsOf: make([][]*node, count),
		steps: make([]func() error, 0, len(p.steps)), plans: map[*node]*engine.Plan{}, shared: map[planKey]*engine.Plan{}, ops: map[*Op]Op{}}
	for _, n := range p.nodes {
		if s.place(n, types[n.id], &old); n.op.sharesNodes && !s.topologyOf(n.graph).SharesNodes() {
			return n.fail(errors.New("the graph is bipartite and not a block, so its destinations need features of their own"))
		}
	}
	for _, n := range p.steps {
		step, err := n.op.bind(s.site(n))
		if err != nil {
			return n.fail(err)
		}
		s.steps = append(s.steps, step)
	}
	return nil
}

func (s *Session) site(n *node) *site {
	at := &site{Session: s, node: n, in: make([]*strided.Array, 0, len(n.inputs)), out: s.arrays[n.id]}
	for i, in := range n.inputs {
		array := s.arrays[in.id]
		if !n.reads(i) {
			array = strided.Wrap(nowhere, array.Type(), array.Dims())
		}
		at.in = append(at.in, array)
	}
	return at
}

// place gives n its header. One for the caller's memory is never handed out, so it can outlast the old binding.
func (s *Session) place(n *node, t tensor, old *binding) {
	if n.settled && n.root().isExternal() && old.arrays != nil && old.arrays[n.id] != nil {
		s.arrays[n.id], s.offsets[n.id] = old.arrays[n.id], old.offsets[n.id]
	} else {
		s.layOut(n, t)
	}
	root := n.root()
	if buffer, has := s.program.buffer[root]; has {
		s.arrays[n.id].MoveTo(unsafe.Pointer(&s.buffers[buffer][s.offsets[n.id]]))
	} else if root.isExternal() {
		s.viewsOf[root.id] = append(s.viewsOf[root.id], n)
	}
}

func (s *Session) layOut(n *node, t tensor) {
	dims := t.Bounds.Largest()
	if s.arrays[n.id] = strided.Wrap(nowhere, t.Type, dims); n.op.view == nil {
		return
	}
	offset, strides := n.op.view(s.arrays[n.inputs[0].id], s.site(n))
	s.arrays[n.id] = s.arrays[n.id].View(0, dims, slices.Clone(strides))
	if s.arrays[n.id].Size() > 0 { // An empty view could otherwise point past the memory.
		s.offsets[n.id] = s.offsets[n.inputs[0].id] + offset*t.Type.Size()
	}
}

// feed makes an array the memory of an external node. It copies one that is not
// contiguous, or that may be written while it is still needed. Nil is a constant.
func (s *Session) feed(n *node, a *strided.Array, constant float64, mustCopy bool) (err error) {
	if n == nil || !s.program.live[n.id] {
		return nil
	}
	header, copies := s.arrays[n.id], a == nil || mustCopy || !a.ContiguousFrom(0) || s.owns(a)
	var base unsafe.Pointer
	if !copies {
		base = a.Base()
	} else if base, err = s.staging[n.id].reserve(header.Size() * header.Type().Size()); err != nil {
		return err
	}
	for _, view := range s.viewsOf[n.id] {
		s.arrays[view.id].MoveTo(unsafe.Add(base, s.offsets[view.id]))
	}
	if copies {
		return s.dense.Copy(header, dense.Input{Array: a, Number: constant})
	}
	return nil
}

func (s *Session) execute(first, end int) error {
	for i := first; i < end; i++ {
		if err := s.steps[i](); err != nil {
			return s.program.steps[i].fail(err)
		}
	}
	return nil
}
