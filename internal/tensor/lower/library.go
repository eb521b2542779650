package lower

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/tensor"
)

// library cuts each task into loops of the repertoire.
type library struct{ cpu }

func (library) loops() []Loop { return repertoire() }

func (library) addStages(s *sweep, t *task, out place) {
	out = s.vectorise(t, out)
	c := &cover{sweep: s, whole: t, parts: map[string]place{}}
	c.emit(t, t.formula, out)
}

// cover cuts a task's formula into loops of the repertoire, the largest first.
type cover struct {
	*sweep
	whole *task
	// parts holds the parts of the formula that are in scratch.
	parts map[string]place
}

// binding holds the part of a formula that each variable of a loop stands for.
type binding [4]*expr.Expr

func isLeaf(e *expr.Expr) bool { return len(e.Args) == 0 }

func (c *cover) emit(t *task, e *expr.Expr, out place) {
	if e.Op == expr.OpNeg {
		e = expr.Mul(e.Args[0], expr.Const(-1))
	}
	loop, parts := c.choose(t, e)
	formula := c.Loops[loop].Formula
	operands := make([]place, len(c.Loops[loop].Access))
	for i := range operands {
		if c.Loops[loop].TakesHeads && t.fold != abi.NoFold && parts[i].Op == expr.OpConst && isScalar(formula, i) {
			operands[i] = c.constantOfHeads(parts[i].Value, t.dims)
		} else {
			operands[i] = c.part(parts[i], isScalar(formula, i))
		}
	}
	// The choice of a formula never depends on where the rows are, so that a value has the same bits in every sweep.
	if slices.ContainsFunc(operands, func(p place) bool { return !c.isInOrder(p) }) {
		loop = max(loop, slices.IndexFunc(c.Loops, func(l Loop) bool {
			return l.Formula.Same(formula) && l.Fold == t.fold && l.Access[0] == abi.Gathered
		}))
	}
	loop = c.withHalves(t, loop, operands, out)
	for i, p := range operands {
		if !c.isInOrder(p) && c.Loops[loop].Access[i] == abi.Sequential {
			operands[i] = c.gather(p, t.dims, false)
		}
	}
	c.addCPUStage(t, loop, operands, out)
}

// withHalves returns a loop's twin for an array of bfloat16. Where there is none, it widens the operand first.
func (c *cover) withHalves(t *task, loop int, operands []place, out place) int {
	twin := func(readsHalf, writesHalf bool) int {
		return slices.IndexFunc(c.Loops, func(l Loop) bool {
			return l.Formula.Same(c.Loops[loop].Formula) && l.Fold == t.fold &&
				l.ReadsHalf == readsHalf && l.WritesHalf == writesHalf
		})
	}
	if c.isHalf(out) {
		return twin(false, true)
	}
	for i, p := range slices.Backward(operands) {
		switch {
		case !c.isHalf(p):
		case i == 0 && twin(true, false) >= 0:
			return twin(true, false)
		default:
			operands[i] = c.gather(p, t.dims, false)
		}
	}
	return loop
}

func isScalar(formula *expr.Expr, role int) bool {
	return slices.ContainsFunc(formula.Find(expr.OpVar), func(v *expr.Expr) bool {
		return v.Uniform && v.Name == tensor.Arg(role).Name
	})
}

func (c *cover) choose(t *task, e *expr.Expr) (best int, parts binding) {
	const perNode = 4 // It outweighs the scalars that a loop would have to spread.
	best, bestScore := -1, 0
	for i, l := range c.Loops {
		var bound binding
		// Only a leaf is copied. Anything else would come back to this choice.
		isCopy := l.Fold == abi.NoFold && isLeaf(l.Formula)
		if l.Fold != t.fold || l.ReadsHalf || l.WritesHalf || isCopy && !isLeaf(e) || !c.match(l.Formula, e, &bound) {
			continue
		}
		if c.cutsLargerLoop(l, e, bound) {
			continue
		}
		score := perNode * (2 + operations(l))
		for role := range l.Access {
			switch {
			case bound[role].Uniform == isScalar(l.Formula, role):
			case bound[role].Uniform:
				score--
			default: // A row of one element can pass for a scalar, but then no vector holds several rows.
				score -= perNode - 1
			}
		}
		if score > bestScore {
			best, bestScore, parts = i, score, bound
		}
	}
	if best < 0 {
		tensor.Fail("no loop computes %v", e)
	}
	return best, parts
}

func operations(l Loop) int { return len(slices.DeleteFunc(expr.Nodes(l.Formula), isLeaf)) }

// cutsLargerLoop reports whether a loop would take the last operation of a part that a larger loop computes whole,
// as a*b + c would take the last product of a GELU.
func (c *cover) cutsLargerLoop(l Loop, e *expr.Expr, bound binding) bool {
	return !isLeaf(l.Formula) && slices.ContainsFunc(e.Args, func(part *expr.Expr) bool {
		if isLeaf(part) || slices.Contains(bound[:], part) {
			return false
		}
		return slices.ContainsFunc(c.Loops, func(other Loop) bool {
			return other.Fold == abi.NoFold && c.match(other.Formula, part, new(binding)) &&
				operations(other) > operations(l)
		})
	})
}

func (c *cover) match(pattern, e *expr.Expr, bound *binding) bool {
	switch {
	case pattern.Op == expr.OpConst || pattern.Same(old) || e.Same(old):
		return pattern.Same(e)
	case pattern.Op == expr.OpVar:
		part := &bound[pattern.Name[len(pattern.Name)-1]-'0']
		isUniform := isLeaf(e) && (e.Uniform || c.whole.dims[len(c.whole.dims)-1].IsOne())
		if *part != nil && !(*part).Same(e) || pattern.Uniform && !isUniform || pattern.Integer && !e.Integer {
			return false
		}
		*part = e
		return true
	case pattern.Op != e.Op:
		return false
	}
	before := *bound
	matchAll := func(e *expr.Expr) bool {
		*bound = before
		return slices.EqualFunc(pattern.Args, e.Args, func(p, arg *expr.Expr) bool { return c.match(p, arg, bound) })
	}
	return matchAll(e) || e.Commutes() && matchAll(e.Swapped())
}

// part returns where a part of the formula is, as a vector or as a scalar.
func (c *cover) part(e *expr.Expr, isScalar bool) place {
	dims := c.whole.dims
	if e.Op == expr.OpConst {
		return c.constant(e.Value, dims, isScalar)
	}
	for i, p := range c.whole.operands {
		if e.Name != tensor.Arg(i).Name {
			continue
		}
		if isScalar || !e.Uniform {
			return p
		}
		if _, isKnown := c.parts[e.String()]; !isKnown {
			c.parts[e.String()] = c.gather(p, dims, true)
		}
	}
	if _, isKnown := c.parts[e.String()]; !isKnown {
		c.parts[e.String()] = c.scratch(dims)
		c.emit(&task{dims: dims}, e, c.parts[e.String()])
	}
	return c.parts[e.String()]
}

// shortestConstantRow is long enough for the widest tile of program.Flat.
var shortestConstantRow = tensor.Fixed(2 * abi.Line / 4)

// constant returns a number that all rows share, or a vector of it.
func (s *sweep) constant(value float64, dims []tensor.Size, isScalar bool) place {
	row := s.builder.Float(s.scheduled.Type(), value)
	length := dims[len(dims)-1]
	if length.AtMost(shortestConstantRow) {
		length = shortestConstantRow
	}
	strides := make([]tensor.Size, len(dims))
	if !isScalar {
		row = row.Broadcast(length).Copy()
		strides[len(dims)-1] = tensor.One
	}
	return place{value: s.value(s.shared(row), row.Count()), strides: strides}
}

// constantOfHeads returns a number that all rows share, with a copy for each head.
// A fold takes several heads at once only if each of its scalars has such copies.
func (s *sweep) constantOfHeads(value float64, dims []tensor.Size) place {
	if len(dims) != 2 {
		return s.constant(value, dims, true)
	}
	copies := s.constant(value, dims[:1], false)
	copies.strides = append(copies.strides, nil)
	return copies
}

func isConstantRow(n *tensor.Node) bool {
	if n.Op != tensor.OpCopy {
		return false
	}
	_, isConstant := n.Args[0].Constant()
	return isConstant && shortestConstantRow.AtMost(n.Count())
}
