package expr

import "fmt"

// Adjoint returns what one edge adds to the gradient of the variable v, given
// seed, the gradient of e. The result is nil if e does not read v.
//
// It is the contribution of one column. If v is uniform and the result is not,
// the caller sums it over the run, after any masking of its own.
func Adjoint(e, v, seed *Expr) (*Expr, error) {
	if !e.Reads(v.Name) {
		return nil, nil
	}
	if e.Op == OpVar {
		return seed, nil
	}
	seeds := argumentSeeds(e, seed)
	if seeds == nil {
		return nil, fmt.Errorf("no derivative for %v", e)
	}
	var total *Expr
	for i, arg := range e.Args {
		if seeds[i] == nil {
			continue
		}
		part, err := Adjoint(arg, v, seeds[i])
		switch {
		case err != nil:
			return nil, err
		case total == nil:
			total = part
		case part != nil:
			total = Add(total, part)
		}
	}
	return total, nil
}

// argumentSeeds is the chain rule for one node: the gradient of each argument,
// given the node's own. Conditions get nil.
func argumentSeeds(e, seed *Expr) []*Expr {
	switch e.Op {
	case OpNeg:
		return []*Expr{Neg(seed)}
	case OpAdd:
		return []*Expr{seed, seed}
	case OpSub:
		return []*Expr{seed, Neg(seed)}
	case OpMul:
		return []*Expr{Mul(seed, e.Args[1]), Mul(seed, e.Args[0])}
	case OpDiv:
		// Two quotients, because the divisor's square could overflow.
		quotient := Div(seed, e.Args[1])
		return []*Expr{quotient, Neg(Mul(quotient, e))}
	case OpSum:
		if !seed.Uniform {
			seed = Sum(seed)
		}
		return []*Expr{seed}
	case OpSelect:
		condition, zero := e.Args[0], Const(0)
		return []*Expr{nil, Select(condition, seed, zero), Select(condition, zero, seed)}
	default:
		return nil
	}
}
