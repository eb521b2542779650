package trace

import (
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/shape"
)

// Map applies a function to the elements of one or two arrays, which broadcast. Any further inputs are numbers.
type Map struct {
	Function Function
	// Parameter is a slope, or ELU's alpha.
	Parameter float64
}

// Function is an element-wise one.
type Function uint8

// ScaledAdd is x·a + y·b, of the inputs x, y, a and b. Where is its second input
// where the first is positive, and the parameter times it elsewhere.
const (
	Add Function = iota
	Sub
	Mul
	Div
	Mod
	Hypot
	Minimum
	Maximum
	ScaledAdd
	Where
	ReLU
	LeakyReLU
	ELU
	Sigmoid
	Tanh
	Exp
	Log
	Sqrt
	Abs
	Sin
	Cos
	Log1p
	Expm1
	Erf
	Acosh
	Floor
	Round
	Softplus
	GELU
	Atan2
	Pow
	NumFunctions
)

func (m Map) String() string {
	return [NumFunctions]string{
		"Add", "Sub", "Mul", "Div", "Mod", "Hypot", "Minimum", "Maximum", "ScaledAdd", "Where",
		"ReLU", "LeakyReLU", "ELU", "Sigmoid", "Tanh", "Exp", "Log", "Sqrt",
		"Abs", "Sin", "Cos", "Log1p", "Expm1", "Erf", "Acosh", "Floor", "Round", "Softplus", "GELU", "Atan2", "Pow",
	}[m.Function]
}

func variable(name string) *expr.Expr { return expr.Var(name, false) }

// The variables of a formula, and the change that its derivative is applied to.
const parameterName, changeName = "parameter", "change"

var inputNames = [...]string{"x", "y", "a", "b"}

// formula is what package expr derives the function from, as it does a kernel's message.
func (f Function) formula() *expr.Expr {
	x, y, a, b := variable(inputNames[0]), variable(inputNames[1]), variable(inputNames[2]), variable(inputNames[3])
	parameter := variable(parameterName)
	return [NumFunctions]*expr.Expr{
		expr.Add(x, y), expr.Sub(x, y), expr.Mul(x, y), expr.Div(x, y), expr.Mod(x, y), expr.Hypot(x, y),
		expr.Min(x, y), expr.Max(x, y), expr.Add(expr.Mul(x, a), expr.Mul(y, b)), expr.Leaky(x, y, parameter),
		expr.Max(x, expr.Const(0)), expr.Leaky(x, x, parameter), expr.ELU(x, parameter),
		expr.Sigmoid(x), expr.Tanh(x), expr.Exp(x), expr.Log(x), expr.Sqrt(x),
		expr.Abs(x), expr.Sin(x), expr.Cos(x), expr.Log1p(x), expr.FullExpm1(x), expr.Erf(x),
		expr.Acosh(x), expr.Floor(x), expr.Round(x), expr.Softplus(x), expr.GELU(x),
		expr.Atan2(x, y), expr.Pow(x, y),
	}[f]
}

func (Map) infer(in []Tensor, _ shape.Bounds) (Tensor, error) {
	arrays := in[:min(len(in), 2)]
	if err := sameFloats(arrays...); err != nil {
		return Tensor{}, err
	}
	for _, scale := range in[len(arrays):] {
		if !scale.Type.IsFloat() {
			return Tensor{}, fmt.Errorf("a scale is %v, want a float", scale)
		}
	}
	bounds, err := shape.BroadcastBounds(arrays[0].Bounds, arrays[len(arrays)-1].Bounds)
	return withBounds(in[0], bounds), err
}

func (m Map) tangent(b *Builder, n *Node, tangents []*Node) (sum *Node) {
	for i, t := range tangents {
		if t != nil {
			sum = b.Plus(sum, m.timesPartial(b, n, i, b.convert(t, n.Type)))
		}
	}
	return b.broadcastLike(sum, n)
}

func (m Map) adjoint(b *Builder, n, grad *Node, wanted []bool) []*Node {
	parts := make([]*Node, len(wanted))
	for i, in := range n.Inputs {
		if !wanted[i] {
			continue
		}
		if part := m.timesPartial(b, n, i, grad); part != nil {
			parts[i] = b.convert(b.sumLike(part, in), in.Type)
		}
	}
	return parts
}

// timesPartial returns a change times the derivative by one input, or nil for zero.
// The Jacobian is diagonal, so this serves both modes.
func (m Map) timesPartial(b *Builder, n *Node, input int, change *Node) *Node {
	l := lowering{Builder: b, Map: m, result: n, change: change, formula: m.Function.formula()}
	term, err := expr.Adjoint(l.formula, variable(inputNames[input]), variable(changeName))
	if b.Note(err); term == nil {
		return nil
	}
	return l.node(term)
}

// lowering turns the derivative of a map's formula into nodes.
type lowering struct {
	*Builder
	Map
	formula        *expr.Expr
	result, change *Node
}

func (l lowering) node(e *expr.Expr) *Node {
	switch {
	// ReLU has the same slope at its result. To go by that leaves the input free to be overwritten.
	case e.Same(l.formula) || l.Function == ReLU && e.Name == inputNames[0]:
		return l.result
	case e.Name == changeName:
		return l.change
	case e.Name == parameterName:
		return l.number(l.Parameter, l.result)
	case e.Op == expr.OpVar:
		return l.convert(l.result.Inputs[slices.Index(inputNames[:], e.Name)], l.result.Type)
	case e.Op == expr.OpConst:
		return l.number(e.Value, l.result)
	case e.Op == expr.OpNeg:
		return l.scale(l.node(e.Args[0]), -1)
	case e.Op == expr.OpLeaky:
		return l.Add(Map{Where, l.Parameter}, l.node(e.Args[0]), l.node(e.Args[1]))
	case e.Op == expr.OpSelect:
		return l.mask(e.Args[0], e.Args[1], e.Args[2])
	}
	var inputs []*Node
	for _, arg := range e.Args {
		inputs = append(inputs, l.node(arg))
	}
	return l.Add(Map{Function: functionOf[e.Op]}, inputs...)
}

// functionOf has the other nodes that occur in derivatives.
var functionOf = map[expr.Op]Function{
	expr.OpAdd: Add, expr.OpSub: Sub, expr.OpMul: Mul, expr.OpDiv: Div, expr.OpHypot: Hypot, expr.OpPow: Pow,
	expr.OpSigmoid: Sigmoid, expr.OpExp: Exp, expr.OpLog: Log, expr.OpSqrt: Sqrt, expr.OpSin: Sin, expr.OpCos: Cos, expr.OpErf: Erf,
	expr.OpAbs: Abs, expr.OpMin: Minimum,
}

// mask lowers a select between finite sides, or with one side zero. Its condition is a < b, or compares a with 0.
func (l lowering) mask(condition, yes, no *expr.Expr) (chosen *Node) {
	positive, zero := l.node(condition.Args[0]), expr.Const(0)
	switch condition.Op {
	case expr.OpLess:
		positive = l.sub(l.node(condition.Args[1]), positive)
	case expr.OpEqual:
		positive, yes, no = l.Add(Map{Function: Abs}, positive), no, yes
	default:
	}
	if !yes.Same(zero) {
		chosen = l.where(positive, l.node(yes))
	}
	if no.Same(zero) {
		return chosen
	}
	whole := l.node(no)
	return l.Plus(chosen, l.sub(whole, l.where(positive, whole)))
}

// where is x where the condition is positive, and zero elsewhere.
func (b *Builder) where(condition, x *Node) *Node { return b.Add(Map{Function: Where}, condition, x) }

func (b *Builder) sub(x, y *Node) *Node                { return b.Add(Map{Function: Sub}, x, y) }
func (b *Builder) mul(x, y *Node) *Node                { return b.Add(Map{Function: Mul}, x, y) }
func (b *Builder) div(x, y *Node) *Node                { return b.Add(Map{Function: Div}, x, y) }
func (b *Builder) scale(x *Node, factor float64) *Node { return b.mul(x, b.number(factor, x)) }
