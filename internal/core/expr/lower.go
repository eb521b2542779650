package expr

import "math"

// Lower replaces the nodes that exist for their derivatives with nodes that emitters know.
func (e *Expr) Lower() *Expr {
	return e.Rewrite(func(n *Expr) *Expr {
		switch n.Op {
		case OpSigmoid:
			return sigmoid(n.Args[0])
		case OpTanh:
			return tanh(n.Args[0])
		case OpFlatSqrt:
			return Sqrt(n.Args[0])
		case OpHypot:
			return hypot(n.Args[0], n.Args[1])
		case OpSoftplus:
			return Add(Max(n.Args[0], Const(0)), node(OpSmallLog1p, Exp(Neg(Abs(n.Args[0])))))
		case OpLeaky:
			return leaky(n.Args[0], n.Args[1], n.Args[2])
		case OpELU:
			return Select(Less(Const(0), n.Args[0]), n.Args[0], Mul(Expm1(n.Args[0]), n.Args[1]))
		default:
			return n
		}
	})
}

// sigmoid goes by e^-|x|, which cannot overflow.
func sigmoid(x *Expr) *Expr {
	one := Const(1)
	small := Exp(Neg(Abs(x)))
	return Div(Select(Less(x, Const(0)), small, one), Add(small, one))
}

// tanh goes by e^-2|x| - 1, which neither overflows nor cancels.
func tanh(x *Expr) *Expr {
	zero := Const(0)
	t := Expm1(Mul(Abs(x), Const(-2)))
	negative := Div(t, Add(t, Const(2)))
	return Select(Less(zero, x), Neg(negative), Select(Equal(x, zero), x, negative))
}

// leaky gives exactly 0 for a slope of 0, even if y is not finite.
func leaky(x, y, slope *Expr) *Expr {
	zero := Const(0)
	return Select(Exceeds(x, zero), y, Select(Equal(slope, zero), zero, Mul(y, slope)))
}

// hypot divides by the larger side, since the squares could overflow.
func hypot(x, y *Expr) *Expr {
	magnitude := func(e *Expr) *Expr {
		if e.Op == OpConst {
			return Const(math.Abs(e.Value)) // Go could not infer the type of a function of a constant.
		}
		return Abs(e)
	}
	zero, inf := Const(0), Const(math.Inf(1))
	a, b := magnitude(x), magnitude(y)
	long := Max(a, b)
	ratio := Div(Min(a, b), long)
	length := Select(Equal(long, zero), zero, Mul(long, Sqrt(Add(Const(1), Mul(ratio, ratio)))))
	return Select(Equal(a, inf), a, Select(Equal(b, inf), b, length))
}
