package expr

import (
	"fmt"
	"slices"
)

// Adjoint returns what one edge adds to the gradient of the variable v, given
// grad, the gradient of e. It is nil if e does not depend on v. For a uniform v
// it is summed over the run.
func Adjoint(e, v, grad *Expr) (*Expr, error) { return adjoint(e, v, seed{value: grad}) }

// AdjointWhere is Adjoint for a gradient that counts only where the condition holds. The condition may be nil.
// The zeros of a masked gradient come from branches that were not taken, and stop the infinities of those branches.
func AdjointWhere(condition, e, v, grad *Expr, isMasked bool) (*Expr, error) {
	root := seed{value: grad, hasMaskedZeros: isMasked}
	if condition != nil {
		root = root.where(condition, true)
	}
	return adjoint(e, v, root)
}

// Tangent returns the change of e for the changes of its variables, by name. It is nil if e reads none of them.
func Tangent(e *Expr, changes map[string]*Expr) (*Expr, error) {
	tangents := map[string]*Expr{}
	for _, n := range Nodes(e) {
		var sum seed
		for i, arg := range n.Args {
			if tangents[arg.text] == nil || n.Op.IsCondition() {
				continue
			}
			// A node's rule multiplies by its partial derivative, whichever way the change goes.
			parts := argumentSeeds(n, seed{value: tangents[arg.text]})
			if parts == nil {
				return nil, fmt.Errorf("no derivative for %v", n)
			}
			if i < len(parts) && parts[i].value != nil {
				sum = sum.plus(parts[i])
			}
		}
		switch {
		case n.Op == OpVar:
			tangents[n.text] = changes[n.Name]
		case n.Op == OpSum && sum.value != nil:
			tangents[n.text] = Sum(sum.applyMasks(0).value)
		default:
			tangents[n.text] = sum.applyMasks(0).value
		}
	}
	return tangents[e.text], nil
}

// seed is a node's gradient. Its masks are applied after the chain rule, which
// keeps out the infinities of a branch that was not taken.
type seed struct {
	value *Expr
	masks []mask
	// hasMaskedZeros says that masks have already gone into value, as zeros.
	hasMaskedZeros bool
}

// mask keeps a gradient where the condition has the given truth.
type mask struct {
	condition *Expr
	holds     bool
}

func (m mask) same(other mask) bool {
	return m.holds == other.holds && m.condition.Same(other.condition)
}

func (s seed) where(condition *Expr, holds bool) seed {
	s.masks = append(slices.Clip(s.masks), mask{condition, holds})
	return s
}

// applyMasks puts the masks from the given position on into the value.
func (s seed) applyMasks(first int) seed {
	for _, m := range slices.Backward(s.masks[first:]) {
		s.hasMaskedZeros = true
		if m.holds {
			s.value = Select(m.condition, s.value, Const(0))
		} else {
			s.value = Select(m.condition, Const(0), s.value)
		}
	}
	s.masks = s.masks[:first]
	return s
}

func (s seed) plus(t seed) seed {
	if s.value == nil {
		return t
	}
	common := 0
	for common < min(len(s.masks), len(t.masks)) && s.masks[common].same(t.masks[common]) {
		common++
	}
	s = s.applyMasks(common)
	t = t.applyMasks(common)
	return seed{Add(s.value, t.value), s.masks, s.hasMaskedZeros && t.hasMaskedZeros}
}

// by applies an operation whose other argument may not be finite.
func (s seed) by(op func(a, b *Expr) *Expr, other *Expr) seed {
	if s.hasMaskedZeros {
		s = s.where(Equal(s.value, Const(0)), false)
	}
	return seed{value: op(s.value, other), masks: s.masks}
}

func (s seed) negated() seed {
	s.value = Neg(s.value)
	return s
}

func adjoint(e, v *Expr, root seed) (*Expr, error) {
	nodes := Nodes(e)
	depends := map[string]bool{v.text: true}
	for _, n := range nodes {
		depends[n.text] = depends[n.text] || slices.ContainsFunc(n.Args, func(a *Expr) bool { return depends[a.text] })
	}
	// A uniform node gets a gradient from each column that reads it, but only a single gradient from a uniform reader.
	once, perColumn := map[string]seed{}, map[string]seed{}
	add := func(to *Expr, part seed, byColumn bool) {
		if to.Uniform && byColumn {
			perColumn[to.text] = perColumn[to.text].plus(part)
		} else {
			once[to.text] = once[to.text].plus(part)
		}
	}
	add(e, root, !root.value.Uniform)
	for _, n := range slices.Backward(nodes) {
		if columns := perColumn[n.text].applyMasks(0); columns.value != nil {
			add(n, seed{value: Sum(columns.value), hasMaskedZeros: columns.hasMaskedZeros}, false)
		}
		s := once[n.text]
		if s.value == nil || !depends[n.text] {
			continue
		}
		if n.Op == OpVar {
			return s.applyMasks(0).value, nil
		}
		parts := argumentSeeds(n, s)
		if parts == nil {
			return nil, fmt.Errorf("no derivative for %v", n)
		}
		for i, part := range parts {
			if part.value != nil {
				add(n.Args[i], part, !n.Uniform || n.Op == OpSum)
			}
		}
	}
	return nil, nil
}

// argumentSeeds is the chain rule for one node: the gradient of each argument,
// given the node's own. Conditions get none.
func argumentSeeds(e *Expr, s seed) []seed {
	zero := Const(0)
	one := Const(1)
	x := e.Args[0]
	switch e.Op {
	case OpNeg:
		return []seed{s.negated()}
	case OpAdd:
		return []seed{s, s}
	case OpSub:
		return []seed{s, s.negated()}
	case OpMul:
		return []seed{s.by(Mul, e.Args[1]), s.by(Mul, x)}
	case OpDiv:
		// Two quotients, because the divisor's square could overflow.
		quotient := s.by(Div, e.Args[1])
		return []seed{quotient, quotient.by(Mul, e).negated()}
	case OpSum:
		return []seed{s}
	case OpSelect:
		return []seed{{}, s.where(x, true), s.where(x, false)}
	case OpMax, OpMin:
		first := wins(e)
		return []seed{s.where(first.condition, first.holds), s.where(first.condition, !first.holds)}
	case OpAbs:
		return []seed{s.where(Less(zero, e), true).by(Mul, Select(Less(x, zero), Const(-1), one))}
	case OpSqrt:
		return []seed{s.by(Div, Add(e, e))}
	case OpFlatSqrt:
		return []seed{s.where(Equal(e, zero), false).by(Div, Add(e, e))}
	case OpMod:
		return []seed{s, s.by(Mul, Div(Sub(e, x), e.Args[1]))}
	case OpHypot:
		return []seed{s.by(Mul, Div(x, e)), s.by(Mul, Div(e.Args[1], e))}
	case OpLeaky:
		return []seed{{}, s.by(func(a, slope *Expr) *Expr { return Leaky(x, a, slope) }, e.Args[2])}
	case OpELU:
		positive := Exceeds(x, zero)
		return []seed{s.where(positive, true).plus(s.where(positive, false).by(Mul, Add(e, e.Args[1])))}
	case OpExp:
		return []seed{s.by(Mul, e)}
	case OpLog:
		return []seed{s.by(Div, x)}
	case OpSigmoid:
		return []seed{s.by(Mul, Mul(e, Sub(one, e)))}
	case OpTanh:
		return []seed{s.by(Mul, Sub(one, Mul(e, e)))}
	default:
		return functionSeeds(e, s)
	}
}

// wins says where the first argument of Max or Min gets the gradient. The first argument wins
// a tie, unless the second is a constant: max(x, 0) has the slope 0 at 0.
func wins(e *Expr) mask {
	greater, lesser := e.Args[0], e.Args[1]
	if e.Op == OpMin {
		greater, lesser = lesser, greater
	}
	if e.Args[1].Op == OpConst {
		return mask{Exceeds(greater, lesser), true}
	}
	return mask{Less(greater, lesser), false}
}
