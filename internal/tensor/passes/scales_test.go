package passes

import (
	"testing"

	"github.com/edgewise/edgewise/internal/tensor"
)

func (m *model) constant(name string, rows, columns int) *node {
	return m.Freeze(m.floats(name, tensor.Fixed(rows), columns))
}

// embedded returns rows of four columns that hold no digits of an argument.
func (m *model) embedded(name string) *node {
	return m.constant(name, 5, 4).Take(m.index("kinds", m.nodes))
}

func TestABatchNormMovesIntoTheWeights(t *testing.T) {
	m := newModel()
	product := m.embedded("x").MatMul(m.constant("w", 4, 8))
	out := product.Minus(m.constant("mean", 1, 8)).Times(m.constant("scale", 1, 8)).Plus(m.constant("shift", 1, 8))
	checkPass(t, foldScales, finalProgram(Options{}, out), 0, `
		%0: f32[N, 4] = take(x, kinds)
		%1: f32[N, 1, 4] = reshape(%0)
		%2: f32[1, 1, 4, 8] = reshape(w)
		%3: f32[N, 1, 8] = product(%1, %2)
		%4: f32[N, 8] = reshape(%3)
		%5: f32[N, 8] = broadcast(mean)
		%6: f32[N, 8] = %4 - %5
		%7: f32[N, 8] = broadcast(scale)
		%8: f32[N, 8] = %6 * %7
		%9: f32[N, 8] = broadcast(shift)
		%10: f32[N, 8] = %8 + %9
		return %10`, `
		%0: f32[N, 4] = take(x, kinds)
		%1: f32[N, 1, 4] = reshape(%0)
		%2: f32[1, 1, 4, 8] = reshape(w)
		%3: f32[1, 1, 1, 8] = reshape(scale)
		%4: f32[1, 1, 4, 8] = broadcast(%3)
		%5: f32[1, 1, 4, 8] = %2 * %4
		%6: f32[N, 1, 8] = product(%1, %5)
		%7: f32[N, 8] = reshape(%6)
		%8: f32[1, 8] = 0 - mean
		%9: f32[1, 8] = %8 * scale
		%10: f32[1, 8] = %9 + shift
		%11: f32[N, 8] = broadcast(%10)
		%12: f32[N, 8] = %7 + %11
		return %12`)
}

func TestAScaleMovesIntoBothProductsOfASum(t *testing.T) {
	m := newModel()
	first := m.embedded("x").MatMul(m.constant("v", 4, 8))
	second := m.embedded("y").MatMul(m.constant("w", 8, 4).Move(0, 1))
	out := first.Plus(second).Over(m.Float(first.Type, 3))
	checkPass(t, foldScales, finalProgram(Options{}, out), 0, `
		%0: f32[N, 4] = take(x, kinds)
		%1: f32[N, 1, 4] = reshape(%0)
		%2: f32[1, 1, 4, 8] = reshape(v)
		%3: f32[N, 1, 8] = product(%1, %2)
		%4: f32[N, 8] = reshape(%3)
		%5: f32[N, 4] = take(y, kinds)
		%6: f32[N, 1, 4] = reshape(%5)
		%7: f32[4, 8] = permute(w) order [1 0]
		%8: f32[1, 1, 4, 8] = reshape(%7)
		%9: f32[1, 1, 8, 4] = permute(%8) order [0 1 3 2]
		%10: f32[N, 1, 8] = product(%6, %9) transposed
		%11: f32[N, 8] = reshape(%10)
		%12: f32[N, 8] = %4 + %11
		%13: f32[N, 8] = %12 / 3
		return %13`, `
		%0: f32[N, 4] = take(x, kinds)
		%1: f32[N, 1, 4] = reshape(%0)
		%2: f32[1, 1, 4, 8] = reshape(v)
		%3: f32[1, 1, 4, 8] = %2 * 0.3333333432674408
		%4: f32[N, 1, 8] = product(%1, %3)
		%5: f32[N, 8] = reshape(%4)
		%6: f32[N, 4] = take(y, kinds)
		%7: f32[N, 1, 4] = reshape(%6)
		%8: f32[4, 8] = permute(w) order [1 0]
		%9: f32[1, 1, 4, 8] = reshape(%8)
		%10: f32[1, 1, 8, 4] = permute(%9) order [0 1 3 2]
		%11: f32[1, 1, 8, 4] = %10 * 0.3333333432674408
		%12: f32[N, 1, 8] = product(%7, %11) transposed
		%13: f32[N, 8] = reshape(%12)
		%14: f32[N, 8] = %5 + %13
		return %14`)
}

func TestOnlyConstantScalesOfConstantWeightsMove(t *testing.T) {
	for why, build := range map[string]func(m *model) *node{
		"the weights may cancel large inputs exactly": func(m *model) *node {
			return relu(m.features(4)).MatMul(m.constant("w", 4, 8)).Times(m.constant("scale", 1, 8))
		},
		"the weights change": func(m *model) *node {
			return m.linear(m.embedded("x"), "w", 8).Times(m.constant("scale", 1, 8))
		},
		"the scale changes": func(m *model) *node {
			return m.embedded("x").MatMul(m.constant("w", 4, 8)).Times(m.floats("scale", tensor.One, 8))
		},
		"the product has another reader": func(m *model) *node {
			product := m.embedded("x").MatMul(m.constant("w", 4, 8))
			return product.Times(m.constant("scale", 1, 8)).Plus(relu(product))
		},
		"the product is the divisor": func(m *model) *node {
			return m.constant("scale", 1, 8).Over(m.embedded("x").MatMul(m.constant("w", 4, 8)))
		},
	} {
		checkUnchanged(t, why, foldScales, finalProgram(Options{}, build(newModel())))
	}
}

func TestOnlyLargeProductsMultiplyBF16(t *testing.T) {
	m := newModel()
	out := m.linear(m.linear(m.linear(m.features(4), "u", 16), "v", 16), "w", 4)
	checkPass(t, multiplyBF16, finalProgram(Options{}, out), 0, `
		%0: f32[N, 1, 4] = reshape(x)
		%1: f32[1, 1, 4, 16] = reshape(u)
		%2: f32[N, 1, 16] = product(%0, %1)
		%3: f32[1, 1, 16, 16] = reshape(v)
		%4: f32[N, 1, 16] = product(%2, %3)
		%5: f32[1, 1, 16, 4] = reshape(w)
		%6: f32[N, 1, 4] = product(%4, %5)
		%7: f32[N, 4] = reshape(%6)
		return %7`, `
		%0: f32[N, 1, 4] = reshape(x)
		%1: f32[1, 1, 4, 16] = reshape(u)
		%2: f32[N, 1, 16] = product(%0, %1)
		%3: f32[1, 1, 16, 16] = reshape(v)
		%4: f32[N, 1, 16] = product(%2, %3) bf16
		%5: f32[1, 1, 16, 4] = reshape(w)
		%6: f32[N, 1, 4] = product(%4, %5)
		%7: f32[N, 4] = reshape(%6)
		return %7`)
}
