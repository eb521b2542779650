package trace

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/kernelname"
	"github.com/edgewise/edgewise/shape"
)

// The names of the messages, as in the table of kernels.
const (
	CopyOp = "copy_lhs"
	AddOp  = "add"
	SubOp  = "sub"
	MulOp  = "mul"
	DivOp  = "div"
	DotOp  = "dot"
)

// Kernel is a binary reduce. Its derivatives are the table's.
type Kernel struct {
	Op      string
	Reducer abi.Reducer
	// Targets has an entry for each operand.
	Targets       []abi.Target
	Mappings      [2]index.List
	OutputMapping index.List
	OutputRows    int
	Fill          *float64
}

// These take the kernel's operands, and then a change.
type (
	// KernelGradient is that of one operand.
	KernelGradient struct {
		Of   Kernel
		Side int
	}
	// KernelTangent is the change of the result for a change of one operand.
	KernelTangent KernelGradient
)

func (k Kernel) String() string {
	name := kernelname.Name{Op: k.Op, Targets: k.Targets, Reducer: k.Reducer}
	if k.Op == CopyOp {
		name.Op = kernelname.Copy
	}
	return name.String()
}

var sideNames = [...]string{"lhs", "rhs"}

func (g KernelGradient) String() string {
	return fmt.Sprintf("gradient of %s of %v", sideNames[g.Side], g.Of)
}
func (t KernelTangent) String() string {
	return fmt.Sprintf("tangent by %s of %v", sideNames[t.Side], t.Of)
}

// savesState reports whether the derivatives read the winners or products of the forward pass.
func (k Kernel) savesState() bool {
	return k.Reducer == abi.Max || k.Reducer == abi.Min || k.Reducer == abi.Prod
}

func (k Kernel) infer(in []Tensor, graph shape.Bounds) (Tensor, error) {
	err := sameFloats(in...)
	for i, t := range in {
		if k.Mappings[i].Absent() || len(t.Bounds) == 0 {
			err = cmp.Or(err, checkRows(t, k.Targets[i], graph))
		}
	}
	if err != nil {
		return Tensor{}, err
	}
	lhs, rhs := in[0].Bounds, in[len(in)-1].Bounds
	row, err := shape.BroadcastBounds(lhs[1:], rhs[1:])
	if err != nil {
		return Tensor{}, fmt.Errorf("the rows of shapes %v and %v do not broadcast", lhs, rhs)
	}
	if k.Op == DotOp && len(row) > 0 {
		row[len(row)-1] = shape.Fixed(1)
	}
	rows := graph[abi.Dst]
	switch {
	case !k.OutputMapping.Absent():
		rows = shape.Fixed(k.OutputRows)
	case k.Reducer == abi.None:
		rows = graph[abi.Edge]
	}
	return withBounds(in[0], append(shape.Bounds{rows}, row...)), nil
}

func (g KernelGradient) infer(in []Tensor, _ shape.Bounds) (Tensor, error) { return in[g.Side], nil }

func (t KernelTangent) infer(in []Tensor, graph shape.Bounds) (Tensor, error) {
	return t.Of.infer(in[:len(in)-1], graph)
}

// derivative adds a node that takes the operands and then a change. primal is the forward node, or a derivative of it.
func (k Kernel) derivative(b *Builder, op Op, side int, primal *Node, inputs ...*Node) *Node {
	n := &Node{Op: op, Graph: primal.Graph, Inputs: inputs, shapeOnly: make([]bool, len(inputs))}
	for i := range k.Targets {
		multiplies := k.Op == MulOp || k.Op == DotOp || k.Op == DivOp
		n.shapeOnly[i] = k.Reducer != abi.Prod && (!multiplies || i == side && (k.Op != DivOp || side == 0))
	}
	if k.savesState() {
		n.After = cmp.Or(primal.After, primal)
	}
	return b.Insert(n)
}

func (k Kernel) adjoint(b *Builder, n, grad *Node, _ []bool) (parts []*Node) {
	for side := range n.Inputs {
		parts = append(parts, k.derivative(b, KernelGradient{k, side}, side, n, append(slices.Clip(n.Inputs), grad)...))
	}
	return parts
}

func (k Kernel) tangent(b *Builder, n *Node, t []*Node) (sum *Node) {
	if k.Fill = nil; k.Op == DotOp && k.savesState() {
		// A dot product's messages are few enough to be stored.
		first, tangents := len(b.Nodes), Changes{n.Inputs[0]: t[0], n.Inputs[1]: t[1]}
		dots := Kernel{Op: DotOp, Reducer: abi.None, Targets: k.Targets, Mappings: k.Mappings}
		k.Op, k.Targets, k.Mappings = CopyOp, []abi.Target{abi.Edge}, [2]index.List{}
		same := b.AddOn(n.Graph, k, b.AddOn(n.Graph, dots, n.Inputs...))
		return b.PushForward(first, tangents)[same]
	}
	for side, change := range t {
		switch inputs := slices.Clone(n.Inputs); {
		case change == nil:
		case k.Op == DotOp:
			inputs[side] = change
			sum = b.Plus(sum, b.AddOn(n.Graph, k, inputs...))
		default:
			sum = b.Plus(sum, k.derivative(b, KernelTangent{k, side}, side, n, append(inputs, change)...))
		}
	}
	return sum
}

// tangent derives a gradient once more. Winners stay as they are.
func (g KernelGradient) tangent(b *Builder, n *Node, t []*Node) *Node {
	k, last, other := g.Of, len(t)-1, len(t)-2-g.Side
	if k.Reducer == abi.Prod {
		return b.underivable(n, n)
	}
	sum := b.repeat(n, last, t[last])
	switch rhs := n.Inputs[last-1]; {
	case k.Op == MulOp || k.Op == DotOp || k.Op == DivOp && g.Side == 1:
		sum = b.Plus(sum, b.repeat(n, other, t[other]))
		if k.Op == DivOp && t[1] != nil { // The gradient goes as rhs⁻².
			sum = b.Plus(sum, b.mul(n, b.scale(b.div(t[1], rhs), -2)))
		}
	case k.Op == DivOp && t[1] != nil: // The gradient is that of a product with rhs⁻¹.
		k.Op = MulOp
		change := b.scale(b.div(b.div(t[1], rhs), rhs), -1)
		sum = b.Plus(sum, k.derivative(b, KernelGradient{Of: k}, 0, n, n.Inputs[0], change, n.Inputs[last]))
	}
	return sum
}
