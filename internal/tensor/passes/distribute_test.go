package passes

import (
	"testing"

	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
)

func TestProductOfBothEndsGoesToTheNodes(t *testing.T) {
	m := newModel()
	x := m.features(8)
	out := m.linear(tensor.Concat(1, x.Take(m.dst), x.Take(m.src)), "w", 4)
	checkPass(t, distributeProducts, finalProgram(Options{}, out), 0, `
		%0: f32[E, 8] = take(x, dst)
		%1: f32[E, 8] = take(x, src)
		%2: f32[E, 16] = concat(%0, %1) axis 1
		%3: f32[E, 1, 16] = reshape(%2)
		%4: f32[1, 1, 16, 4] = reshape(w)
		%5: f32[E, 1, 4] = product(%3, %4)
		%6: f32[E, 4] = reshape(%5)
		return %6
	`, `
		%0: f32[N, 1, 8] = reshape(x)
		%1: f32[8, 4] = slice(w) axis 0 from 0
		%2: f32[1, 1, 8, 4] = reshape(%1)
		%3: f32[N, 1, 4] = product(%0, %2)
		%4: f32[N, 4] = reshape(%3)
		%5: f32[E, 4] = take(%4, dst)
		%6: f32[8, 4] = slice(w) axis 0 from 8
		%7: f32[1, 1, 8, 4] = reshape(%6)
		%8: f32[N, 1, 4] = product(%0, %7)
		%9: f32[N, 4] = reshape(%8)
		%10: f32[E, 4] = take(%9, src)
		%11: f32[E, 4] = %5 + %10
		return %11
	`)
}

func TestDistributingMasksUnreadRowsInTheGradient(t *testing.T) {
	m := newModel()
	x := m.features(8)
	out := m.linear(x.Take(m.src), "w", 4).Plus(m.floats("y", m.nodes, 4).Take(m.dst))
	checkPass(t, distributeProducts, newProgram([]*node{out}, Options{}, beforeGradient), 0, `
		%0: f32[E, 8] = take(x, src)
		%1: f32[E, 1, 8] = reshape(%0)
		%2: f32[1, 1, 8, 4] = reshape(w)
		%3: f32[E, 1, 4] = product(%1, %2)
		%4: f32[E, 4] = reshape(%3)
		%5: f32[E, 4] = take(y, dst)
		%6: f32[E, 4] = %4 + %5
		return %6
	`, `
		%0: f32[N, 1, 8] = reshape(x)
		%1: f32[1, 1, 8, 4] = reshape(w)
		%2: f32[N, 1, 4] = product(%0, %1)
		%3: f32[N, 4] = reshape(%2)
		%4: f32[1] = reshape(1)
		%5: f32[E] = broadcast(%4)
		%6: f32[N] = fold(%5, src) add
		%7: f32[N, 1] = reshape(%6)
		%8: f32[N, 8] = broadcast(%7)
		%9: f32[N, 8] = select(%8 == 0, 0, x)
		%10: f32[N, 1, 8] = reshape(%9)
		%11: f32[N, 1, 4] = product(%10, %1)
		%12: f32[N, 4] = reshape(%11)
		%13: f32[N, 4] = surrogate(%3, %12)
		%14: f32[E, 4] = take(%13, src)
		%15: f32[E, 4] = take(y, dst)
		%16: f32[E, 4] = %14 + %15
		return %16
	`)
}

func TestDifferenceOfHiddenRowsIsDistributed(t *testing.T) {
	m := newModel()
	h := m.hidden(8)
	out := m.linear(h.Take(m.src).Minus(h.Take(m.dst)), "w", 4)
	checkPass(t, distributeProducts, finalProgram(Options{}, out), 0, `
		%0: f32[N, 1, 4] = reshape(x)
		%1: f32[1, 1, 4, 8] = reshape(u)
		%2: f32[N, 1, 8] = product(%0, %1)
		%3: f32[N, 8] = reshape(%2)
		%4: f32[N, 8] = max(%3, 0)
		%5: f32[E, 8] = take(%4, src)
		%6: f32[E, 8] = take(%4, dst)
		%7: f32[E, 8] = %5 - %6
		%8: f32[E, 1, 8] = reshape(%7)
		%9: f32[1, 1, 8, 4] = reshape(w)
		%10: f32[E, 1, 4] = product(%8, %9)
		%11: f32[E, 4] = reshape(%10)
		return %11
	`, `
		%0: f32[N, 1, 4] = reshape(x)
		%1: f32[1, 1, 4, 8] = reshape(u)
		%2: f32[N, 1, 8] = product(%0, %1)
		%3: f32[N, 8] = reshape(%2)
		%4: f32[N, 8] = max(%3, 0)
		%5: f32[N, 1, 8] = reshape(%4)
		%6: f32[1, 1, 8, 4] = reshape(w)
		%7: f32[N, 1, 4] = product(%5, %6)
		%8: f32[N, 4] = reshape(%7)
		%9: f32[E, 4] = take(%8, src)
		%10: f32[8, 4] = neg(w)
		%11: f32[1, 1, 8, 4] = reshape(%10)
		%12: f32[N, 1, 4] = product(%5, %11)
		%13: f32[N, 4] = reshape(%12)
		%14: f32[E, 4] = take(%13, dst)
		%15: f32[E, 4] = %9 + %14
		return %15
	`)
}

// A second derivative goes by the surrogate's own value, which must then depend on the matrix.
func TestSplitDifferenceIsMarkedAsFirstOrder(t *testing.T) {
	m := newModel()
	h := m.hidden(8)
	w := m.floats("w", tensor.Fixed(8), 4)
	outputs := BeforeGradient([]*node{h.Take(m.src).Minus(h.Take(m.dst)).MatMul(w)}, Options{})
	if !peeled(outputs[0]).IsFirstOrder {
		t.Errorf("the output is no first-order surrogate:\n%s", tensor.Print(outputs...))
	}
	exact := tensor.ForHigherOrder(outputs)
	gradient := tensor.Gradient(exact, []*node{exact[0].Filled(1, exact[0].Dims...)}, []*node{w})[0]
	if _, isConstant := gradient.Constant(); isConstant {
		t.Errorf("the matrix gets no gradient from\n%s", tensor.Print(exact...))
	}
}

func TestFixedSizesAreDistributedIfTheEdgesAreMore(t *testing.T) {
	m := modelOfSizes(tensor.NewBuilder(), tensor.Fixed(10), tensor.Fixed(50))
	checkPass(t, distributeProducts, finalProgram(Options{}, m.linear(m.features(8).Take(m.src), "w", 4)), 0, `
		%0: f32[50, 8] = take(x, src)
		%1: f32[50, 1, 8] = reshape(%0)
		%2: f32[1, 1, 8, 4] = reshape(w)
		%3: f32[50, 1, 4] = product(%1, %2)
		%4: f32[50, 4] = reshape(%3)
		return %4
	`, `
		%0: f32[10, 1, 8] = reshape(x)
		%1: f32[1, 1, 8, 4] = reshape(w)
		%2: f32[10, 1, 4] = product(%0, %1)
		%3: f32[10, 4] = reshape(%2)
		%4: f32[50, 4] = take(%3, src)
		return %4
	`)

	m = modelOfSizes(tensor.NewBuilder(), tensor.Fixed(50), tensor.Fixed(10))
	out := m.linear(m.features(8).Take(m.src), "w", 4)
	checkUnchanged(t, "the edges are fewer than the nodes", distributeProducts, finalProgram(Options{}, out))
}

func TestWhatIsNotDistributed(t *testing.T) {
	for why, rows := range map[string]func(m *model) *node{
		"an embedding may have more rows than are read": func(m *model) *node {
			return m.floats("table", tensor.Fixed(1000), 8).Take(m.src)
		},
		"targets are fewer than the nodes": func(m *model) *node {
			return m.features(8).Take(m.index("targets", m.Symbol("T")))
		},
		"a difference of inputs may be exact": func(m *model) *node {
			x := m.features(8)
			return x.Take(m.src).Minus(x.Take(m.dst))
		},
	} {
		m := newModel()
		checkUnchanged(t, why, distributeProducts, finalProgram(Options{}, m.linear(rows(m), "w", 4)))
	}
}

func TestSizesAndChecksShareTheDistributedProduct(t *testing.T) {
	m := newModel()
	scores := m.sum(m.linear(m.features(8).Take(m.src), "w", 1))
	isKept := scores.ToInteger().Compute(flow.Less, m.Integer(1))
	isKept.Check("a score is too large")
	outputs := Rewrite([]*node{scores.Take(tensor.Index{Entries: isKept.Nonzero()})}, Options{})

	var products []*node
	for _, n := range tensor.Needed(append(outputs, m.Checks...), tensor.Dependencies) {
		if n.Op == tensor.OpProduct {
			products = append(products, n)
		}
	}
	if len(products) != 1 || !products[0].Rows().Equal(m.nodes) {
		t.Errorf("want one product, of the nodes:\n%s", tensor.Print(append(outputs, m.Checks...)...))
	}
}
