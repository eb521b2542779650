package tensor

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
)

// Arg is the variable that a formula has for one of its operands.
func Arg(i int) *expr.Expr {
	if i < len(firstArgs) {
		return firstArgs[i]
	}
	return newArg(i)
}

// firstArgs saves making the variables that nearly every formula has.
var firstArgs = []*expr.Expr{newArg(0), newArg(1), newArg(2), newArg(3)}

func newArg(i int) *expr.Expr { return expr.Var(string(flow.Role(i)), false) }

// Substitute replaces each Arg of a formula.
func Substitute(formula *expr.Expr, args []*expr.Expr) *expr.Expr {
	byName := map[string]*expr.Expr{}
	for i, arg := range args {
		byName[Arg(i).Name] = arg
	}
	return formula.Rewrite(func(e *expr.Expr) *expr.Expr {
		if e.Op == expr.OpVar {
			return byName[e.Name]
		}
		return e
	})
}

// CommonShape is the shape that the nodes broadcast to.
func CommonShape(nodes ...*Node) (dims []Size) {
	for _, n := range nodes {
		dims = slices.Concat(slices.Repeat([]Size{One}, max(n.Rank()-len(dims), 0)), dims)
		for axis, length := range n.Dims {
			if common := &dims[len(dims)-n.Rank()+axis]; common.IsOne() {
				*common = length
			}
		}
	}
	return dims
}

// align broadcasts the nodes to one shape. That leaves out the axes which all of them repeat, and which dims has.
func align(nodes []*Node) (aligned []*Node, dims []Size) {
	dims = CommonShape(nodes...)
	aligned = Each(nodes, func(n *Node) *Node { return n.Broadcast(dims...).compact() })
	compact := CommonShape(aligned...)
	return Each(aligned, func(n *Node) *Node { return n.Broadcast(compact...) }), dims
}

// Map applies a formula to each element of its operands, which broadcast and become floats of one type.
func Map(formula *expr.Expr, operands ...*Node) *Node {
	operands, dims := align(Each(alike(operands...), (*Node).ToFloat))
	first := operands[0]
	formula, read := bind(formula, operands)
	if formula.Op == expr.OpConst {
		return first.Number(formula.Value).Broadcast(dims...)
	}
	if formula.Op == expr.OpVar {
		return read[0].Broadcast(dims...)
	}
	read, _ = align(read)
	lead := Lead(read[0].Dims, read...)
	read = moveAll(read, lead, 0)
	mapped := Node{Op: OpMap, Types: typeOfMap(formula, read), Formula: formula, Dims: read[0].Dims, Args: read}
	return first.add(mapped).Move(0, lead).Broadcast(dims...)
}

// bind puts constants into a formula, and returns the distinct operands that it still reads.
func bind(formula *expr.Expr, operands []*Node) (bound *expr.Expr, read []*Node) {
	variables, values := make([]*expr.Expr, len(operands)), make([]*expr.Expr, len(operands))
	for i, n := range operands {
		variables[i] = Arg(slices.Index(operands, n))
		if value, isKnown := n.Constant(); isKnown {
			values[i] = expr.Const(value)
		} else {
			values[i] = variables[i]
		}
	}
	storage := operands[0].Storage
	bound = Substitute(formula, values).Rewrite(func(e *expr.Expr) *expr.Expr { return simplify(e, storage) })
	// A loop needs something to read, so what is not worked out here keeps its operands.
	if slices.ContainsFunc(expr.Nodes(bound), func(e *expr.Expr) bool { return e.Uniform && e.Op != expr.OpConst }) {
		bound = Substitute(formula, variables)
	}
	for i, n := range operands {
		variables[i] = Arg(len(read))
		if bound.Reads(Arg(i).Name) {
			read = append(read, n)
		}
	}
	return Substitute(bound, variables), read
}

// simplify works out arithmetic on constants, in the given type, and drops terms of 0 and factors of 1.
func simplify(e *expr.Expr, t dtype.Type) *expr.Expr {
	isConstant := func(arg int) bool { return e.Args[arg].Op == expr.OpConst }
	is := func(arg int, value float64) bool { return isConstant(arg) && e.Args[arg].Value == value }
	var neutral float64
	switch e.Op {
	case expr.OpNeg:
		if isConstant(0) {
			return expr.Const(-e.Args[0].Value)
		}
		return e
	case expr.OpAdd, expr.OpSub:
	case expr.OpMul, expr.OpDiv:
		neutral = 1
	default:
		return e
	}

	switch {
	case isConstant(0) && isConstant(1):
		return expr.Const(round(e.Op.Apply(e.Args[0].Value, e.Args[1].Value), t))
	case is(1, neutral):
		return e.Args[0]
	case is(0, neutral) && e.Op.Commutes():
		return e.Args[1]
	}
	return e
}

// Compute is Map for a function of two integers.
func (n *Node) Compute(f flow.Function, other *Node) *Node {
	operands, dims := align([]*Node{n.ToInteger(), other.ToInteger()})
	x, y := operands[0], operands[1]
	if x.source().Op == OpLength && y.source().Op == OpLength {
		if size, isKnown := computeSizes(f, x.AsSize(), y.AsSize()); isKnown {
			return n.Length(size).Broadcast(dims...)
		}
	}
	value, isKnown := y.Constant()
	isNeutral := value == 0 && (f == flow.Add || f == flow.Sub) || value == 1 && (f == flow.Mul || f == flow.Quotient)
	if isKnown && isNeutral {
		return x.Broadcast(dims...)
	}
	computed := Node{Op: OpCompute, Types: typeOfFunction(f, x, y), Function: f, Dims: x.Dims, Args: operands}
	computed.isNatural = staysNatural(f, x.isNatural, y.isNatural)
	return n.add(computed).Broadcast(dims...)
}

func staysNatural(f flow.Function, x, y bool) bool {
	switch f {
	case flow.Equal, flow.Less:
		return true
	case flow.Max:
		return x || y
	case flow.Sub, flow.Power, flow.ShiftLeft:
		return false
	default:
		return x && y
	}
}

func computeSizes(f flow.Function, s, t Size) (result Size, isKnown bool) {
	x, isFixed := s.Constant()
	y, isOtherFixed := t.Constant()
	switch {
	case isFixed && isOtherFixed && (y != 0 || !f.Divides()):
		return Fixed(int(f.Apply(int64(x), int64(y)))), true
	case s.isLarge() || t.isLarge():
		return nil, false
	}

	isLess, isGreater := s.Plus(One).AtMost(t), t.Plus(One).AtMost(s)
	switch {
	case f == flow.Add:
		return s.Plus(t), true
	case f == flow.Sub:
		return s.Minus(t), true
	case f == flow.Mul:
		return s.Times(t), true
	case f == flow.Quotient:
		return s.Over(t)
	case f == flow.Min && s.AtMost(t), f == flow.Max && t.AtMost(s):
		return s, true
	case f == flow.Min && t.AtMost(s), f == flow.Max && s.AtMost(t):
		return t, true
	case f == flow.Equal && s.Equal(t), f == flow.Less && isLess:
		return One, true
	}
	return nil, f == flow.Equal && (isLess || isGreater) || f == flow.Less && t.AtMost(s)
}

// Apply is Compute if both nodes are integers, and otherwise Map. The function must have a [Formula].
func (n *Node) Apply(f flow.Function, other *Node) *Node {
	if n.IsInteger() && other.IsInteger() {
		return n.Compute(f, other)
	}
	return Map(Formula(f)(Arg(0), Arg(1)), n, other)
}

// Formula returns the constructor of a function that floats have too: Add, Sub, Mul, Min or Max.
func Formula(f flow.Function) func(a, b *expr.Expr) *expr.Expr {
	return [...]func(a, b *expr.Expr) *expr.Expr{
		flow.Add: expr.Add, flow.Mul: expr.Mul, flow.Min: expr.Min, flow.Max: expr.Max, flow.Sub: expr.Sub,
	}[f]
}

// Plus is n + other.
func (n *Node) Plus(other *Node) *Node { return n.Apply(flow.Add, other) }

// Minus is n - other.
func (n *Node) Minus(other *Node) *Node { return n.Apply(flow.Sub, other) }

// Times is n * other.
func (n *Node) Times(other *Node) *Node { return n.Apply(flow.Mul, other) }

// Over is n / other, in floats.
func (n *Node) Over(other *Node) *Node { return Map(expr.Div(Arg(0), Arg(1)), n, other) }

// Check ends a run with the given complaint if an element is 0.
// With details, the complaint is a format with a %v for each detail's element at the first such place.
func (n *Node) Check(complaint string, details ...*Node) {
	switch value, isKnown := n.Constant(); {
	case isKnown && value != 0:
		return
	case isKnown && !n.Count().IsOpen() && details == nil:
		Fail("%s", complaint)
	}
	args := []*Node{n.ToInteger()}
	for _, detail := range details {
		args = append(args, detail.Broadcast(n.Dims...))
	}
	check := n.add(Node{Op: OpCheck, Types: integers, Complaint: complaint, Args: args})
	if !slices.Contains(n.Checks, check) {
		n.Checks = append(n.Checks, check)
	}
}

// Mask holds dropout's factors: 0 with the given chance, and otherwise what keeps the mean at 1.
// An element's follows from its place and from the seed, an integer.
func Mask(seed *Node, t dtype.Type, rate float64, dims ...Size) *Node {
	mask := Node{Op: OpMask, Types: TypesOf(t.Wide()), Rate: rate, Dims: dims, Args: []*Node{seed}}
	mask.DependsOn = flow.Always
	return seed.add(mask)
}
