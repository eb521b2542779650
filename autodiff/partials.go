package autodiff

import "github.com/edgewise/edgewise/internal/abi"

// The rules refer to the operators themselves, so the table is filled at start-up.
var addOp, subOp, mulOp, divOp, modOp, hypotOp, minOp, maxOp, scaledAddOp, reluOp, sigmoidOp, tanhOp, expOp, logOp, sqrtOp *operator

func init() {
	// by makes a partial from a rule for each input. They get t, the inputs x and z, and the result y.
	type rule func(b *builder, t, x, z, y *node) *node
	by := func(rules ...rule) partial {
		return func(b *builder, n *node, i int, t *node) *node {
			return rules[i](b, t, n.inputs[0], n.inputs[min(1, len(n.inputs)-1)], n)
		}
	}
	same := func(_ *builder, t, _, _, _ *node) *node { return t }

	addOp = elementwise("Add", abi.ArrayAdd, 0, by(same, same))
	subOp = elementwise("Sub", abi.ArraySub, 0, by(same, func(b *builder, t, _, _, _ *node) *node { return b.scale(t, -1) }))
	mulOp = elementwise("Mul", abi.ArrayMul, 0, func(b *builder, n *node, i int, t *node) *node { return b.mul(t, n.inputs[1-i]) })
	divOp = elementwise("Div", abi.ArrayDiv, 0, by(
		func(b *builder, t, _, z, _ *node) *node { return b.div(t, z) },
		func(b *builder, t, _, z, y *node) *node { return b.scale(b.mul(b.div(t, z), y), -1) }))
	modOp = elementwise("Mod", abi.ArrayMod, 0, by(same,
		func(b *builder, t, x, z, y *node) *node { return b.mul(t, b.div(b.sub(y, x), z)) }))
	hypotOp = elementwise("Hypot", abi.ArrayHypot, 0, func(b *builder, n *node, i int, t *node) *node { return b.mul(t, b.div(n.inputs[i], n)) })
	maxOp = elementwise("Maximum", abi.ArrayMax, 0, func(b *builder, n *node, i int, t *node) *node {
		return b.share(b.sub(n.inputs[1], n.inputs[0]), t, i == 1)
	})
	minOp = elementwise("Minimum", abi.ArrayMin, 0, func(b *builder, n *node, i int, t *node) *node {
		return b.share(b.sub(n.inputs[0], n.inputs[1]), t, i == 1)
	})
	scaledAddOp = elementwise("ScaledAdd", abi.ArrayScaledAdd, 0, func(b *builder, n *node, i int, t *node) *node {
		return b.mul(t, b.convert(n.inputs[(i+2)%4], n.Type))
	})

	// These go by the result where they can, which leaves the input free to be overwritten.
	reluOp = elementwise("ReLU", abi.ArrayReLU, 0, by(func(b *builder, t, _, _, y *node) *node { return b.share(y, t, true) }))
	sigmoidOp = elementwise("Sigmoid", abi.ArraySigmoid, 0, by(func(b *builder, t, _, _, y *node) *node {
		return b.mul(t, b.mul(y, b.sub(b.number(1, y), y)))
	}))
	tanhOp = elementwise("Tanh", abi.ArrayTanh, 0, by(func(b *builder, t, _, _, y *node) *node {
		return b.mul(t, b.sub(b.number(1, y), b.mul(y, y)))
	}))
	expOp = elementwise("Exp", abi.ArrayExp, 0, by(func(b *builder, t, _, _, y *node) *node { return b.mul(t, y) }))
	logOp = elementwise("Log", abi.ArrayLog, 0, by(func(b *builder, t, x, _, _ *node) *node { return b.div(t, x) }))
	sqrtOp = elementwise("Sqrt", abi.ArraySqrt, 0, by(func(b *builder, t, _, _, y *node) *node { return b.scale(b.div(t, y), 0.5) }))
}

func leakyOp(slope float64) *operator {
	return elementwise("LeakyReLU", abi.ArrayLeakyReLU, slope, func(b *builder, n *node, _ int, t *node) *node {
		return b.add(whereOp(slope), n.inputs[0], t)
	})
}

func eluOp(alpha float64) *operator {
	return elementwise("ELU", abi.ArrayELU, alpha, func(b *builder, n *node, _ int, t *node) *node {
		x := n.inputs[0]
		return b.plus(b.share(x, t, true), b.mul(b.share(x, t, false), b.plus(n, b.number(alpha, n))))
	})
}

// whereOp is its second input where the first is positive, and slope times it elsewhere.
func whereOp(slope float64) *operator {
	return elementwise("Where", abi.ArrayWhere, slope, func(b *builder, n *node, i int, t *node) *node {
		if i == 0 {
			return nil
		}
		return b.add(n.op, n.inputs[0], t)
	})
}

// share is t where the condition is positive, or else where it is not, and zero elsewhere.
func (b *builder) share(condition, t *node, positive bool) *node {
	kept := b.add(whereOp(0), condition, t)
	if positive {
		return kept
	}
	return b.sub(t, kept)
}

func (b *builder) sub(x, y *node) *node                { return b.add(subOp, x, y) }
func (b *builder) mul(x, y *node) *node                { return b.add(mulOp, x, y) }
func (b *builder) div(x, y *node) *node                { return b.add(divOp, x, y) }
func (b *builder) scale(x *node, factor float64) *node { return b.mul(x, b.number(factor, x)) }
