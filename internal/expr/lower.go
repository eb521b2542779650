package expr

// Lower replaces the nodes that exist for their derivatives with those that emitters know.
func (e *Expr) Lower() *Expr {
	return e.Rewrite(func(n *Expr) *Expr {
		switch n.Op {
		case OpSigmoid:
			return sigmoid(n.Args[0])
		case OpTanh:
			return tanh(n.Args[0])
		default:
			return n
		}
	})
}

// sigmoid goes by e^-|x|, which cannot overflow.
func sigmoid(x *Expr) *Expr {
	small, one := Exp(Neg(Abs(x))), Const(1)
	return Div(Select(Less(x, Const(0)), small, one), Add(small, one))
}

// tanh goes by e^-2|x| - 1, which neither overflows nor cancels.
func tanh(x *Expr) *Expr {
	t, zero := Expm1(Mul(Abs(x), Const(-2))), Const(0)
	negative := Div(t, Add(t, Const(2)))
	return Select(Less(zero, x), Neg(negative), Select(Equal(x, zero), x, negative))
}
