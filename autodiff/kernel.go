package autodiff

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/dtype"
	"github.com/edgewise/edgewise/internal/engine"
	"github.com/edgewise/edgewise/internal/index"
	"github.com/edgewise/edgewise/internal/kernelname"
	"github.com/edgewise/edgewise/internal/strided"
	"github.com/edgewise/edgewise/shape"
)

// The ops whose derivatives need a rule of their own.
const copyLHS, mul, div, dot = "copy_lhs", "mul", "div", "dot"

// kernel is a binary reduce without its operands.
type kernel struct {
	op            string
	reducer       abi.Reducer
	targets       []abi.Target
	mappings      []index.List
	outputMapping index.List
	outputRows    int
	fill          *float64
}

func (k kernel) name() string {
	name := kernelname.Name{Op: k.op, Targets: k.targets, Reducer: k.reducer}
	if k.op == copyLHS {
		name.Op = kernelname.Copy
	}
	return name.String()
}

// savesState reports whether the derivatives read the winners or products of the forward pass.
func (k kernel) savesState() bool {
	return k.reducer == abi.Max || k.reducer == abi.Min || k.reducer == abi.Prod
}

var targetNouns = [abi.NumTargets]string{"sources", "destinations", "edges"}

func checkRows(t tensor, target abi.Target, graph shape.Bounds) error {
	if len(t.Bounds) == 0 || !mayEqual(t.Bounds[0], graph[target]) {
		return fmt.Errorf("shape %v does not have a row for each of the graph's %v %s", t.Bounds, graph[target], targetNouns[target])
	}
	return nil
}

func (k kernel) infer(in []tensor, graph shape.Bounds) (tensor, error) {
	in = in[:len(k.targets)]
	err := sameFloats(in...)
	for i, t := range in {
		if k.mappings[i].Absent() || len(t.Bounds) == 0 {
			err = cmp.Or(err, checkRows(t, k.targets[i], graph))
		}
	}
	if err != nil {
		return tensor{}, err
	}
	lhs, rhs := in[0].Bounds, in[len(in)-1].Bounds
	row, err := shape.BroadcastBounds(lhs[1:], rhs[1:])
	if err != nil {
		return tensor{}, fmt.Errorf("the rows of shapes %v and %v do not broadcast", lhs, rhs)
	}
	if k.op == dot && len(row) > 0 {
		row[len(row)-1] = shape.Fixed(1)
	}
	rows := graph[abi.Dst]
	switch {
	case !k.outputMapping.Absent():
		rows = shape.Fixed(k.outputRows)
	case k.reducer == abi.None:
		rows = graph[abi.Edge]
	}
	return withBounds(in[0], append(shape.Bounds{rows}, row...)), nil
}

// planKey is equal for steps that can share a plan.
type planKey struct {
	name       string
	graph      Graph
	dtype      dtype.Type
	dims       [2]string
	fill       *float64
	outputRows int
	// mappings holds those of the operands and the output.
	mappings [3]unsafe.Pointer
	// owner is set for a plan with a state.
	owner *node
}

func encodeDims(dims []int) string {
	return string(unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(dims))), len(dims)*bits.UintSize/8))
}

// plan returns the engine's plan for a step. Steps without a state of their own share one where they can.
func (k kernel) plan(s *site, derivative bool) (*engine.Plan, error) {
	n := s.node
	opts := engine.Options{Threads: s.threads, Trusted: true, Fill: k.fill, OutputMapping: k.outputMapping, OutputRows: k.outputRows,
		Keep: s.program.saves[n.id], DerivativesOnly: derivative, Primal: s.plans[n.after]}
	key := planKey{name: n.op.name, graph: n.graph, dtype: s.in[0].Type(), fill: k.fill, outputRows: k.outputRows}
	key.mappings[2] = k.outputMapping.Pointer(0)
	operands := make([]engine.Operand, len(k.targets))
	for i, target := range k.targets {
		operands[i] = engine.Operand{Array: s.in[i], Target: target, Mapping: k.mappings[i]}
		key.dims[i], key.mappings[i] = encodeDims(s.in[i].Dims()), k.mappings[i].Pointer(0)
	}
	if opts.Keep || opts.Primal != nil {
		key.owner = n
	}
	var err error
	if s.shared[key] == nil {
		s.shared[key], err = engine.NewReduce(s.topology(), k.op, k.reducer, operands, opts)
	}
	s.plans[n] = s.shared[key]
	return s.shared[key], err
}

func (b *builder) addKernel(k kernel, g Graph, operands ...*node) *node {
	return b.insert(&node{graph: g, inputs: operands, op: &operator{
		name: k.name(), infer: k.infer, tangent: k.tangent,
		bind: func(s *site) (func() error, error) {
			plan, err := k.plan(s, false)
			return func() error {
				plan.Hold(s.in)
				return plan.Forward(s.ctx, s.out, nil)
			}, err
		},
		adjoint: func(b *builder, n, grad *node, _ []bool) (parts []*node) {
			for side := range n.inputs {
				parts = append(parts, b.addDerivative(k.pullOp(side), k, side, n, n.inputs, grad))
			}
			return parts
		},
	}})
}

// addDerivative adds a node that takes the operands and then t. primal is the
// forward node, or a derivative of it.
func (b *builder) addDerivative(op *operator, k kernel, side int, primal *node, operands []*node, t *node) *node {
	n := &node{op: op, graph: primal.graph, inputs: append(slices.Clone(operands), t), shapeOnly: make([]bool, len(operands)+1)}
	for i := range operands {
		multiplies := k.op == mul || k.op == dot || k.op == div
		n.shapeOnly[i] = k.reducer != abi.Prod && (!multiplies || i == side && (k.op != div || side == 0))
	}
	if k.savesState() {
		n.after = cmp.Or(primal.after, primal)
	}
	return b.insert(n)
}

var sideNames = [...]string{"lhs", "rhs"}

// pullOp is the gradient of one operand.
func (k kernel) pullOp(side int) *operator {
	op := &operator{
		name:  fmt.Sprintf("gradient of %s of %s", sideNames[side], k.name()),
		infer: func(in []tensor, _ shape.Bounds) (tensor, error) { return in[side], nil },
		bind: func(s *site) (func() error, error) {
			plan, err := k.plan(s, true)
			grads := make([]*strided.Array, len(k.targets))
			grads[side] = s.out
			return func() error {
				plan.Hold(s.in)
				return plan.Backward(s.ctx, s.in[len(k.targets)], grads, false)
			}, err
		},
	}
	if k.reducer != abi.Prod {
		op.tangent = func(b *builder, n *node, t []*node) *node { return k.pullTangent(b, n, side, t) }
	}
	return op
}

// pullTangent derives a gradient once more. Winners stay as they are.
func (k kernel) pullTangent(b *builder, n *node, side int, t []*node) *node {
	last, other := len(t)-1, len(t)-2-side
	sum := b.repeat(n, last, t[last])
	switch rhs := n.inputs[last-1]; {
	case k.op == mul || k.op == dot || k.op == div && side == 1:
		sum = b.plus(sum, b.repeat(n, other, t[other]))
		if k.op == div && t[1] != nil { // The gradient goes as rhs⁻².
			sum = b.plus(sum, b.mul(n, b.scale(b.div(t[1], rhs), -2)))
		}
	case k.op == div && t[1] != nil: // The gradient is that of a product with rhs⁻¹.
		k.op = mul
		change := b.scale(b.div(b.div(t[1], rhs), rhs), -1)
		sum = b.plus(sum, b.addDerivative(k.pullOp(0), k, 0, n, []*node{n.inputs[0], change}, n.inputs[last]))
	}
	return sum
}

func (k kernel) tangent(b *builder, n *node, t []*node) (sum *node) {
	switch k.fill = nil; {
	case k.op == dot && k.savesState():
		// A dot product's messages are few enough to be stored.
		return b.tangentOf(n, t, func() *node {
			messages := b.addKernel(kernel{op: dot, reducer: abi.None, targets: k.targets, mappings: k.mappings}, n.graph, n.inputs...)
			k.op, k.targets, k.mappings = copyLHS, []abi.Target{abi.Edge}, []index.List{{}}
			return b.addKernel(k, n.graph, messages)
		})
	case k.op == dot:
		for side, change := range t {
			if operands := slices.Clone(n.inputs); change != nil {
				operands[side] = change
				sum = b.plus(sum, b.addKernel(k, n.graph, operands...))
			}
		}
	default:
		for side, change := range t {
			if change != nil {
				sum = b.plus(sum, b.addDerivative(k.pushOp(side), k, side, n, n.inputs, change))
			}
		}
	}
	return sum
}

// pushOp is the change of the result for a change of one operand.
func (k kernel) pushOp(side int) *operator {
	return &operator{
		name: fmt.Sprintf("tangent by %s of %s", sideNames[side], k.name()), infer: k.infer,
		bind: func(s *site) (func() error, error) {
			plan, err := k.plan(s, true)
			return func() error {
				plan.Hold(s.in)
				return plan.Tangent(s.ctx, s.out, side, s.in[len(k.targets)])
			}, err
		},
	}
}

// tangentOf derives n by way of other nodes that compute the same from its inputs.
func (b *builder) tangentOf(n *node, t []*node, compose func() *node) *node {
	tangents, first := map[*node]*node{}, len(b.nodes)
	for i, in := range n.inputs {
		tangents[in] = t[i]
	}
	same := compose()
	return b.pushForward(first, tangents)[same]
}
