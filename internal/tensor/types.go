package tensor

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/core/half"
)

// Types says what a node's elements are.
//
// Arithmetic happens in the storage type, and its result has that type.
// An operation in a narrower type is that arithmetic followed by [Node.Convert].
type Types struct {
	// Type holds each element exactly.
	Type dtype.Type
	// Storage is the type in memory: f32, f64 or int64. Only [Node.StoredAs] and inputs have 16 bits.
	// Truth values keep the storage of what was compared, so that they stay in its sweep.
	Storage dtype.Type
}

// TypesOf returns a type with its usual storage.
func TypesOf(t dtype.Type) Types {
	if t.IsFloat() {
		return Types{t, t.Wide()}
	}
	return Types{t, dtype.I64}
}

var integers = TypesOf(dtype.I64)

// IsInteger reports whether the elements are stored as int64.
func (t Types) IsInteger() bool { return t.Storage == dtype.I64 }

// wide returns the types of arithmetic on such elements.
func (t Types) wide() Types { return TypesOf(TypesOf(t.Storage).Storage) }

// floats returns the type that a formula of such elements computes in. Integers take PyTorch's default.
func (t Types) floats() dtype.Type { return t.Storage.Wide() }

// Promote returns the type of an operation on tensors of two types, by PyTorch's rules.
func Promote(a, b dtype.Type) dtype.Type {
	switch {
	case a.IsFloat() && !b.IsFloat():
		return a
	case b.IsFloat() && !a.IsFloat():
		return b
	}
	ascending := []dtype.Type{a, b, dtype.I16, dtype.I32, dtype.I64, dtype.F32, dtype.F64}
	first := slices.IndexFunc(ascending, func(t dtype.Type) bool { return holds(t, a) && holds(t, b) })
	if first < 0 {
		Fail("no type holds both %v and %v", a, b)
	}
	return ascending[first]
}

// holds reports whether a type has every value of another. No float type counts as holding an integer type.
func holds(t, other dtype.Type) bool {
	switch {
	case t == other || other == dtype.Bool:
		return true
	case t.IsFloat() != other.IsFloat() || t.IsUnsigned() && !other.IsUnsigned():
		return false
	}
	return t.Size() > other.Size()
}

// Convert is PyTorch's cast: floats round to nearest, or become integers towards zero, and integers wrap around.
// The result keeps a narrower Type, if the node has one.
func (n *Node) Convert(to dtype.Type) *Node {
	want := TypesOf(to)
	switch {
	case to == dtype.Bool:
		return n.truth()
	case n.Storage == want.Storage && holds(to, n.Type):
		return n
	case n.isConstant():
		return n.convertedConstant(want).Broadcast(n.Dims...)
	case n.Op == OpBroadcast:
		return n.Args[0].Convert(to).Broadcast(n.Dims...)
	case n.Op == OpReshape:
		return n.Args[0].Convert(to).Reshape(n.Dims...)
	case n.Storage == dtype.F32 && roundings[to] != nil:
		return Map(roundings[to], n)
	case roundings[to] != nil:
		return n.Convert(dtype.F32).Convert(to)
	}

	if holds(to, n.Type) {
		want.Type = n.Type
	}
	return n.add(Node{Op: OpConvert, Types: want, Dims: n.Dims, Args: []*Node{n}})
}

// roundings holds the formula that rounds f32 to each narrower float type.
var roundings = map[dtype.Type]*expr.Expr{dtype.F16: expr.RoundToF16(Arg(0)), dtype.BF16: expr.RoundToBF16(Arg(0))}

// IsRounding reports whether the node rounds its operand to a 16-bit type.
func (n *Node) IsRounding() bool { return n.Op == OpMap && roundings[n.Type] != nil }

// ToFloat converts integers to PyTorch's default type.
func (n *Node) ToFloat() *Node { return n.Convert(n.floats()) }

// ToInteger converts floats, towards zero.
func (n *Node) ToInteger() *Node { return n.Convert(dtype.I64) }

func (n *Node) truth() *Node {
	switch {
	case n.isTruth():
		return n
	case n.IsInteger():
		return n.Integer(1).Minus(n.Compute(flow.Equal, n.Integer(0)))
	}
	zero := expr.Const(0)
	return Map(expr.Select(expr.Equal(Arg(0), zero), zero, expr.Const(1)), n)
}

func (n *Node) convertedConstant(to Types) *Node {
	value, _ := n.Constant()
	whole, isWhole := n.source().Size.Constant()
	if !n.IsInteger() {
		whole = int(value)
		isWhole = false
	}

	switch {
	case to.IsInteger():
		wrapped := Fixed(int(flow.Wrap(int64(whole), to.Type)))
		return n.Length(wrapped)
	case isWhole && to.Storage == dtype.F32:
		value = float64(float32(whole)) // By way of f64 it would be rounded twice.
	}
	return n.Float(to.Type, value)
}

// round returns the nearest value of a float type. Like PyTorch, it goes by way of f32.
func round(value float64, t dtype.Type) float64 {
	switch t {
	case dtype.F32:
		return float64(float32(value))
	case dtype.F16:
		return float64(half.ToF16(float32(value)).Float32())
	case dtype.BF16:
		return float64(half.ToBF16(float32(value)).Float32())
	default:
		return value
	}
}

// isTruth reports whether each element is known to be 0 or 1.
func (n *Node) isTruth() bool {
	value, isKnown := n.Constant()
	return n.Type == dtype.Bool || isKnown && (value == 0 || value == 1)
}

// typeOfMap returns that of a formula of some operands of one storage.
func typeOfMap(formula *expr.Expr, operands []*Node) Types {
	types := operands[0].wide()
	for narrow, rounding := range roundings {
		if types.Storage == dtype.F32 && formula.Same(rounding) {
			types.Type = narrow
		}
	}

	isTruth := map[string]bool{}
	for i, n := range operands {
		isTruth[Arg(i).String()] = n.isTruth()
	}
	for _, e := range expr.Nodes(formula) {
		holds := func(arg int) bool { return isTruth[e.Args[arg].String()] }
		switch e.Op {
		case expr.OpConst:
			isTruth[e.String()] = e.Value == 0 || e.Value == 1
		case expr.OpSelect:
			isTruth[e.String()] = holds(1) && holds(2)
		case expr.OpMul, expr.OpMin, expr.OpMax:
			isTruth[e.String()] = holds(0) && holds(1)
		case expr.OpSub:
			isTruth[e.String()] = e.Args[0].Same(expr.Const(1)) && holds(1)
		default:
		}
	}
	if isTruth[formula.String()] {
		types.Type = dtype.Bool
	}
	return types
}

// typeOfFunction is typeOfMap for a function of integers.
func typeOfFunction(f flow.Function, x, y *Node) Types {
	var isTruth bool
	switch f {
	case flow.Equal, flow.Less:
		isTruth = true
	case flow.Mul, flow.Min, flow.Max, flow.And, flow.Or, flow.Xor:
		isTruth = x.isTruth() && y.isTruth()
	case flow.Sub:
		value, _ := x.Constant()
		isTruth = value == 1 && y.isTruth()
	default:
	}
	if isTruth {
		return TypesOf(dtype.Bool)
	}
	return integers
}

// alike converts nodes to the storage that they have in common: that of the widest floats among them, if any.
func alike(nodes ...*Node) []*Node {
	storage := nodes[0].Storage
	for _, n := range nodes {
		storage = Promote(storage, n.Storage)
	}
	return Each(nodes, func(n *Node) *Node { return n.Convert(storage) })
}
