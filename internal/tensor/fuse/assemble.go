package fuse

import (
	"cmp"
	"slices"

	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
)

// assembler adds steps to a program.
type assembler struct {
	*policy
	*Compiled
	arrays  map[*tensor.Node]int
	indices map[*tensor.Node]int
	// step is the present one, and lengths are the atoms of its sizes.
	step    *step
	lengths []int
}

func (p *policy) newAssembler() *assembler {
	a := &assembler{policy: p, Compiled: new(Compiled), arrays: map[*tensor.Node]int{}, indices: map[*tensor.Node]int{}}
	a.step = new(step)
	if p.target == Library {
		a.Loops = repertoire()
	}
	return a
}

// assemble also notes anew what the step reads.
func (a *assembler) assemble(s *step) {
	a.step, a.lengths, s.reads = s, nil, nil
	s.nodes = slices.DeleteFunc(s.nodes, func(n *tensor.Node) bool { return a.isConfined[n] })
	first := s.nodes[0]
	assembled := flow.Step{DependsOn: first.DependsOn, Where: s.nodes[len(s.nodes)-1].Where}
	for _, n := range s.nodes {
		if n.Op != tensor.OpCheck && n.Op != tensor.OpGuard {
			assembled.Out = append(assembled.Out, a.array(n))
			a.sizes(n.Dims)
		}
	}
	if a.Notes = append(a.Notes, nil); isPlain(first) {
		a.plain(&assembled, first)
	} else {
		assembled.Type, assembled.Sweep = sweptType(first), a.sweep(s)
	}
	a.Steps = append(a.Steps, assembled)
}

// array returns the number of a stored node.
func (a *assembler) array(n *tensor.Node) int {
	number, isKnown := a.arrays[n]
	if !isKnown {
		number = len(a.Arrays)
		a.arrays[n], a.nodes, a.Arrays = number, append(a.nodes, n), append(a.Arrays, flow.Array{Type: n.Storage})
		n.Count() // A count that overflows is refused at load, not when the model is described.
		dims := a.sizes(n.Dims)
		a.Arrays[number].Dims = dims
	}
	return number
}

// note is array for one that the step reads.
func (a *assembler) note(r read) int {
	if !slices.Contains(a.step.reads, r) {
		a.step.reads = append(a.step.reads, r)
	}
	if r.computed {
		return 0
	}
	return a.array(r.node)
}

func (a *assembler) size(s tensor.Size) (size flow.Size) {
	for _, t := range s {
		term := flow.Term{Factor: t.Factor}
		for _, atom := range t.Of {
			number := a.note(read{node: atom})
			if term.Of = append(term.Of, number); !slices.Contains(a.lengths, number) {
				a.lengths = append(a.lengths, number)
			}
		}
		size = append(size, term)
	}
	return size
}

func (a *assembler) sizes(all []tensor.Size) (sizes []flow.Size) {
	for _, s := range all {
		sizes = append(sizes, a.size(s))
	}
	return sizes
}

// packed returns a node's elements as a contiguous view of the given shape.
func (a *assembler) packed(n *tensor.Node, dims ...tensor.Size) flow.View {
	v := n.Packed().View
	return flow.View{Array: a.note(read{node: v.Base}), Offset: a.size(v.Offset), Dims: a.sizes(dims)}
}

// index returns the number of a canonical one.
func (a *assembler) index(entries *tensor.Node) int {
	view := a.packed(entries, entries.Dims...)
	if _, isKnown := a.indices[entries]; !isKnown {
		a.indices[entries], a.Indices = len(a.Indices), append(a.Indices, flow.Index{Entries: view, Origin: a.origin(entries)})
	}
	return a.indices[entries]
}

var plainOps = map[tensor.Op]flow.Op{
	tensor.OpNumber: flow.Constant, tensor.OpLength: flow.Constant, tensor.OpIota: flow.Iota, tensor.OpCompute: flow.Compute,
	tensor.OpConvert: flow.Convert, tensor.OpCopy: flow.Copy, tensor.OpConcat: flow.Concat, tensor.OpReduce: flow.Reduce,
	tensor.OpTake: flow.Take, tensor.OpFold: flow.Fold, tensor.OpNonzero: flow.Nonzero, tensor.OpSort: flow.Sort,
	tensor.OpScan: flow.Scan, tensor.OpMask: flow.Mask, tensor.OpCheck: flow.Check, tensor.OpGuard: flow.Guard,
}

func (a *assembler) plain(s *flow.Step, n *tensor.Node) {
	s.Op, s.Function, s.Size, s.Text = plainOps[n.Op], n.Function, a.size(n.Size), n.Complaint
	s.Number = cmp.Or(n.Fill, n.Rate, n.Limit, n.Value)
	if n.Op == tensor.OpNumber {
		s.Number = n.Value
	}
	s.Wraps, s.Descending = n.Wraps, n.Descending
	if s.Op == flow.Convert {
		s.Type = n.Type
	}
	if s.Op == flow.Take || s.Op == flow.Fold {
		s.Text = a.origin(n.Index().Entries)
	}
	for _, arg := range n.Args {
		var in flow.View
		switch {
		case s.Op == flow.Copy:
			in = flow.View{Array: a.note(read{node: arg.View.Base}), Offset: a.size(arg.View.Offset)}
			in.Dims, in.Strides = a.sizes(append(slices.Clip(arg.Dims), tensor.One)), append(a.sizes(arg.View.Strides), nil)
		case s.Op == flow.Reduce || s.Op == flow.Scan || s.Op == flow.Sort:
			in = a.packed(arg, tensor.Count(arg.Dims[:n.Axis]), arg.Dims[n.Axis], tensor.Count(arg.Dims[n.Axis+1:]))
		case s.Op == flow.Compute && arg.Op == tensor.OpBroadcast && arg.Args[0].Count().IsOne():
			in = a.packed(arg.Args[0])
		default:
			in = a.packed(arg, arg.Dims...)
		}
		s.In = append(s.In, in)
	}
}
