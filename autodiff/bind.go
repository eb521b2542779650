package autodiff

import (
	"errors"
	"slices"
	"unsafe"

	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/compute/dense"
	"github.com/edgewise/edgewise/internal/compute/engine"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/topology"
	"github.com/edgewise/edgewise/internal/sys/memory"
	"github.com/edgewise/edgewise/internal/trace"
	"github.com/edgewise/edgewise/internal/trace/abstract"
	"github.com/edgewise/edgewise/shape"
)

// binding is a program laid out for one set of shapes and graphs. Between two
// runs with the same binding only the addresses of the caller's arrays change.
type binding struct {
	// arrays holds a header for each node, and offsets where it starts in its root's memory.
	arrays  []*strided.Array
	offsets []int
	// viewsOf lists the nodes in the memory of each external one, itself included.
	viewsOf [][]*trace.Node
	steps   []step
	// plans holds the plan of each step that saves a state. The others share theirs, by description.
	plans  map[*trace.Node]*engine.Plan
	shared map[planKey]*engine.Plan
	// ops holds what each of the user's ops became for its graph.
	ops map[*Op]Op
}

// site is what a node has when it is bound.
type site struct {
	*Session
	node *trace.Node
	in   []*strided.Array
	out  *strided.Array
}

func (s *site) topology() *topology.Graph { return s.topologyOf(*s.node.Graph) }

// results returns the arrays that a step with several writes, with nil for those not needed.
func (s *site) results() []*strided.Array {
	arrays := make([]*strided.Array, len(s.node.Results))
	for i, n := range s.node.Results {
		if n != nil && s.program.schedule.Live[n.ID] {
			arrays[i] = s.arrays[n.ID]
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
	if err := s.checkRoomForLoops(); err != nil {
		return err
	}
	types := make([]trace.Tensor, len(p.nodes))
	for i, l := range p.leaves {
		if !l.isGraph {
			types[l.initial.ID] = abstract.Tensor(l.value.Type, s.leaves[i].dims.Bounds())
		}
	}
	graphs := func(g trace.Graph) shape.Bounds { return graphShape((*graph.Graph)(s.topologyOf(g))).Bounds() }
	if err := trace.InferRun(p.nodes, types, graphs); err != nil {
		return err
	}
	for n, buffer := range p.schedule.Buffer {
		bytes, _ := types[n.ID].MaxBytes() // Inference has checked it.
		if _, err := s.buffers[buffer].reserve(bytes); err != nil {
			return n.Fail(err)
		}
	}
	count, old := len(p.nodes), s.binding
	s.binding = binding{arrays: make([]*strided.Array, count), offsets: make([]int, count), viewsOf: make([][]*trace.Node, count),
		steps: make([]step, 0, len(p.schedule.Steps)), plans: map[*trace.Node]*engine.Plan{}, shared: map[planKey]*engine.Plan{}, ops: map[*Op]Op{}}
	for _, n := range p.nodes {
		s.place(n, types[n.ID], &old)
		if _, takesRows := n.Op.(trace.DstRows); takesRows && !s.topologyOf(*n.Graph).SharesNodes() {
			return n.Fail(errors.New("the graph is bipartite and not a block, so its destinations need features of their own"))
		}
	}
	for _, n := range p.schedule.Steps {
		step, err := s.site(n).step()
		if err != nil {
			return n.Fail(err)
		}
		s.steps = append(s.steps, step)
	}
	return nil
}

func (s *Session) site(n *trace.Node) *site {
	at := &site{Session: s, node: n, in: make([]*strided.Array, 0, len(n.Inputs)), out: s.arrays[n.ID]}
	for i, in := range n.Inputs {
		array := s.arrays[in.ID]
		if !n.Reads(i) {
			array = strided.Wrap(nowhere, array.Type(), array.Dims())
		}
		at.in = append(at.in, array)
	}
	return at
}

// place gives n its header. One for the caller's memory is never handed out, so it can outlast the old binding.
func (s *Session) place(n *trace.Node, t trace.Tensor, old *binding) {
	if n.Settled && n.Root().IsExternal() && old.arrays != nil && old.arrays[n.ID] != nil {
		s.arrays[n.ID], s.offsets[n.ID] = old.arrays[n.ID], old.offsets[n.ID]
	} else {
		s.layOut(n, t)
	}
	root := n.Root()
	if buffer, has := s.program.schedule.Buffer[root]; has {
		s.arrays[n.ID].MoveTo(unsafe.Pointer(&s.buffers[buffer][s.offsets[n.ID]]))
	} else if root.IsExternal() {
		s.viewsOf[root.ID] = append(s.viewsOf[root.ID], n)
	}
}

func (s *Session) layOut(n *trace.Node, t trace.Tensor) {
	dims := t.Bounds.Largest()
	view, isView := n.Op.(trace.View)
	if s.arrays[n.ID] = strided.Wrap(nowhere, t.Type, dims); !isView {
		return
	}
	offset, strides := view.Locate(s.site(n).in, s.arrays[n.ID])
	s.arrays[n.ID] = s.arrays[n.ID].View(0, dims, slices.Clone(strides))
	if s.arrays[n.ID].Size() > 0 { // An empty view could otherwise point past the memory.
		s.offsets[n.ID] = s.offsets[n.Inputs[0].ID] + offset*t.Type.Size()
	}
}

// feed makes an array the memory of an external node. It copies one that is not
// contiguous, or that may be written while it is still needed. Nil is a constant.
func (s *Session) feed(n *trace.Node, a *strided.Array, constant float64, mustCopy bool) (err error) {
	if n == nil || !s.program.schedule.Live[n.ID] {
		return nil
	}
	header, copies := s.arrays[n.ID], a == nil || mustCopy || !a.ContiguousFrom(0) || s.owns(a)
	var base unsafe.Pointer
	if !copies {
		base = a.Base()
	} else if base, err = s.staging[n.ID].reserve(header.Size() * header.Type().Size()); err != nil {
		return err
	}
	for _, view := range s.viewsOf[n.ID] {
		s.arrays[view.ID].MoveTo(unsafe.Add(base, s.offsets[view.ID]))
	}
	if copies {
		return s.dense.Copy(header, dense.Input{Array: a, Number: constant})
	}
	return nil
}

func (s *Session) execute(first, end int) error {
	for i := first; i < end; i++ {
		if err := s.steps[i](); err != nil {
			return s.program.schedule.Steps[i].Fail(err)
		}
	}
	return nil
}
