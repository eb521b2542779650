package passes

import (
	"testing"

	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
)

var guarded = Options{MayRestart: true}

func TestDifferenceOfInputsIsSplitBehindAGuard(t *testing.T) {
	m := newModel()
	x := m.features(8)
	out := m.linear(x.Take(m.src).Minus(x.Take(m.dst)), "w", 16)
	checkUnchanged(t, "no guard is allowed", moveProducts, finalProgram(Options{}, out))
	checkPass(t, moveProducts, finalProgram(guarded, out), 1, `
		%0: f32[E, 8] = take(x, src)
		%1: f32[E, 8] = take(x, dst)
		%2: f32[E, 8] = %0 - %1
		%3: f32[E, 1, 8] = reshape(%2)
		%4: f32[1, 1, 8, 16] = reshape(w)
		%5: f32[E, 1, 16] = product(%3, %4)
		%6: f32[E, 16] = reshape(%5)
		return %6
	`, `
		%0: f32[N, 1, 8] = reshape(x)
		%1: f32[1, 1, 8, 16] = reshape(w)
		%2: f32[N, 1, 16] = product(%0, %1)
		%3: f32[N, 16] = reshape(%2)
		%4: f32[E, 16] = take(%3, src)
		%5: f32[E, 16] = take(%3, dst)
		%6: f32[E, 16] = %4 - %5
		return %6
	`)
}

func TestWideningProductGoesAfterTheSum(t *testing.T) {
	m := newModel()
	out := m.sum(m.linear(m.features(16), "w", 32).Take(m.src).Times(m.floats("e", m.edges, 1)))
	checkUnchanged(t, "no guard is allowed", moveProducts, finalProgram(Options{}, out))
	checkPass(t, moveProducts, finalProgram(guarded, out), 1, `
		%0: f32[N, 1, 16] = reshape(x)
		%1: f32[1, 1, 16, 32] = reshape(w)
		%2: f32[N, 1, 32] = product(%0, %1)
		%3: f32[N, 32] = reshape(%2)
		%4: f32[E, 32] = take(%3, src)
		%5: f32[E, 32] = broadcast(e)
		%6: f32[E, 32] = %4 * %5
		%7: f32[N, 32] = fold(%6, dst) add
		return %7
	`, `
		%0: f32[E, 16] = take(x, src)
		%1: f32[E, 16] = broadcast(e)
		%2: f32[E, 16] = %0 * %1
		%3: f32[N, 16] = fold(%2, dst) add
		%4: f32[N, 1, 16] = reshape(%3)
		%5: f32[1, 1, 16, 32] = reshape(w)
		%6: f32[N, 1, 32] = product(%4, %5)
		%7: f32[N, 32] = reshape(%6)
		return %7
	`)
}

func TestNarrowingProductGoesBeforeTheSum(t *testing.T) {
	m := newModel()
	h := m.hidden(64)
	out := m.linear(h.Plus(m.sum(h.Take(m.src))), "w", 2)
	checkPass(t, moveProducts, finalProgram(Options{}, out), 0, `
		%0: f32[N, 1, 4] = reshape(x)
		%1: f32[1, 1, 4, 64] = reshape(u)
		%2: f32[N, 1, 64] = product(%0, %1)
		%3: f32[N, 64] = reshape(%2)
		%4: f32[N, 64] = max(%3, 0)
		%5: f32[E, 64] = take(%4, src)
		%6: f32[N, 64] = fold(%5, dst) add
		%7: f32[N, 64] = %4 + %6
		%8: f32[N, 1, 64] = reshape(%7)
		%9: f32[1, 1, 64, 2] = reshape(w)
		%10: f32[N, 1, 2] = product(%8, %9)
		%11: f32[N, 2] = reshape(%10)
		return %11
	`, `
		%0: f32[N, 1, 4] = reshape(x)
		%1: f32[1, 1, 4, 64] = reshape(u)
		%2: f32[N, 1, 64] = product(%0, %1)
		%3: f32[N, 64] = reshape(%2)
		%4: f32[N, 64] = max(%3, 0)
		%5: f32[N, 1, 64] = reshape(%4)
		%6: f32[1, 1, 64, 2] = reshape(w)
		%7: f32[N, 1, 2] = product(%5, %6)
		%8: f32[N, 2] = reshape(%7)
		%9: f32[E, 2] = take(%8, src)
		%10: f32[N, 2] = fold(%9, dst) add
		%11: f32[N, 2] = %8 + %10
		return %11
	`)
}

func TestPartitionsNarrowInputsInF64(t *testing.T) {
	m := newModel()
	out := m.linear(m.sum(m.features(64).Take(m.src)), "w", 2)
	checkPass(t, moveProducts, finalProgram(Options{IsForPartitions: true}, out), 0, `
		%0: f32[E, 64] = take(x, src)
		%1: f32[N, 64] = fold(%0, dst) add
		%2: f32[N, 1, 64] = reshape(%1)
		%3: f32[1, 1, 64, 2] = reshape(w)
		%4: f32[N, 1, 2] = product(%2, %3)
		%5: f32[N, 2] = reshape(%4)
		return %5
	`, `
		%0: f32[N, 64] in f64 = convert(x)
		%1: f32[N, 1, 64] in f64 = reshape(%0)
		%2: f32[64, 2] in f64 = convert(w)
		%3: f32[1, 1, 64, 2] in f64 = reshape(%2)
		%4: f64[N, 1, 2] = product(%1, %3)
		%5: f64[N, 2] = reshape(%4)
		%6: f64[E, 2] = take(%5, src)
		%7: f64[N, 2] = fold(%6, dst) add
		%8: f32[N, 2] = convert(%7)
		return %8
	`)
}

func TestTwoProductsBecomeOne(t *testing.T) {
	m := newModel()
	out := m.linear(m.linear(m.features(32), "v", 32), "w", 16)
	checkPass(t, moveProducts, finalProgram(guarded, out), 1, `
		%0: f32[N, 1, 32] = reshape(x)
		%1: f32[1, 1, 32, 32] = reshape(v)
		%2: f32[N, 1, 32] = product(%0, %1)
		%3: f32[1, 1, 32, 16] = reshape(w)
		%4: f32[N, 1, 16] = product(%2, %3)
		%5: f32[N, 16] = reshape(%4)
		return %5
	`, `
		%0: f32[N, 1, 32] = reshape(x)
		%1: f32[32, 1, 32] = reshape(v)
		%2: f32[1, 1, 32, 16] = reshape(w)
		%3: f32[32, 1, 16] = product(%1, %2)
		%4: f32[1, 1, 32, 16] = reshape(%3)
		%5: f32[N, 1, 16] = product(%0, %4)
		%6: f32[N, 16] = reshape(%5)
		return %6
	`)
}

func TestScoresJoinTheirProduct(t *testing.T) {
	m := newModel()
	heads := m.linear(m.features(32), "w", 64).Reshape(m.nodes, tensor.Fixed(2), tensor.Fixed(32))
	out := heads.Times(m.floats("a", tensor.Fixed(2), 32)).Sum(2)
	checkPass(t, moveProducts, finalProgram(guarded, out), 1, `
		%0: f32[N, 1, 32] = reshape(x)
		%1: f32[1, 1, 32, 64] = reshape(w)
		%2: f32[N, 1, 64] = product(%0, %1)
		%3: f32[N, 2, 32] = reshape(%2)
		%4: f32[1, 2, 32] = reshape(a)
		%5: f32[N, 2, 32] = broadcast(%4)
		%6: f32[N, 2, 32] = %3 * %5
		%7: f32[N, 2, 1] = reduce(%6) add axis 2
		return %7
	`, `
		%0: f32[N, 1, 32] = reshape(x)
		%1: f32[32, 2, 32] = reshape(w)
		%2: f32[1, 2, 32] = reshape(a)
		%3: f32[32, 2, 32] = broadcast(%2)
		%4: f32[32, 2, 32] = %1 * %3
		%5: f32[32, 2, 1] = reduce(%4) add axis 2
		%6: f32[1, 1, 32, 2] = reshape(%5)
		%7: f32[N, 1, 2] = product(%0, %6)
		%8: f32[N, 2, 1] = reshape(%7)
		return %8
	`)
}

// In a sample even a narrowing product goes after the sum, and the destinations' own rows get a product of their own.
func TestSampleMultipliesOnlyItsDestinations(t *testing.T) {
	m := newModel()
	targets := m.Symbol("T")
	p := m.linear(m.features(64), "w", 32)
	out := p.Take(m.src).Fold(flow.Add, m.dst, targets, 0).Plus(p.Slice(0, nil, targets))
	checkUnchanged(t, "a whole graph has as many destinations", moveProducts, finalProgram(guarded, out))
	checkPass(t, moveProducts, finalProgram(Options{MayRestart: true, Trim: true}, out), 1, `
		%0: f32[N, 1, 64] = reshape(x)
		%1: f32[1, 1, 64, 32] = reshape(w)
		%2: f32[N, 1, 32] = product(%0, %1)
		%3: f32[N, 32] = reshape(%2)
		%4: f32[E, 32] = take(%3, src)
		%5: f32[T, 32] = fold(%4, dst) add
		%6: f32[T, 32] = slice(%3) axis 0 from 0
		%7: f32[T, 32] = %5 + %6
		return %7
	`, `
		%0: f32[E, 64] = take(x, src)
		%1: f32[T, 64] = fold(%0, dst) add
		%2: f32[T, 1, 64] = reshape(%1)
		%3: f32[1, 1, 64, 32] = reshape(w)
		%4: f32[T, 1, 32] = product(%2, %3)
		%5: f32[T, 32] = reshape(%4)
		%6: f32[T, 64] = slice(x) axis 0 from 0
		%7: f32[T, 1, 64] = reshape(%6)
		%8: f32[T, 1, 32] = product(%7, %3)
		%9: f32[T, 32] = reshape(%8)
		%10: f32[T, 32] = %5 + %9
		return %10
	`)
}

func TestProductsStayWhereMovingCostsMore(t *testing.T) {
	for why, build := range map[string]func(m *model) []*node{
		"the product narrows what is gathered": func(m *model) []*node {
			return []*node{m.sum(m.linear(m.features(32), "w", 16).Take(m.src))}
		},
		"the product is needed anyway": func(m *model) []*node {
			p := m.linear(m.features(16), "w", 32)
			return []*node{m.sum(p.Take(m.src)), p}
		},
		"one matrix would be larger than the two of a bottleneck": func(m *model) []*node {
			return []*node{m.linear(m.linear(m.features(128), "v", 16), "w", 128)}
		},
		"the edges' own rows would each need a product": func(m *model) []*node {
			messages := m.features(64).Take(m.src).Plus(m.floats("e", m.edges, 64))
			return []*node{m.linear(m.sum(messages), "w", 32)}
		},
		"a maximum is not linear": func(m *model) []*node {
			return []*node{m.linear(m.features(64).Take(m.src).Fold(flow.Max, m.dst, m.nodes, 0), "w", 2)}
		},
	} {
		checkUnchanged(t, why, moveProducts, finalProgram(guarded, build(newModel())...))
	}
}

func TestATieMovesOnlyWithoutAGradient(t *testing.T) {
	m := newModel()
	out := m.sum(m.linear(m.hidden(32), "w", 32).Take(m.src))
	checkUnchanged(t, "the sums would be stored", moveProducts, newProgram([]*node{out}, Options{}, beforeGradient))
	if moved := Rewrite([]*node{out}, Options{})[0]; peeled(moved).Op != tensor.OpProduct {
		t.Errorf("the layer does not end with its product:\n%s", tensor.Print(moved))
	}
}

func TestNoProductMovesPastASurrogateBeforeTheGradient(t *testing.T) {
	m := newModel()
	out := m.linear(m.sum(m.hidden(64).Take(m.src)).Detach(), "w", 2)
	checkUnchanged(t, "the sums have no gradient", moveProducts, newProgram([]*node{out}, Options{}, beforeGradient))
}
