package passes

import (
	"testing"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/testutil/expect"
)

func TestMapOfOneEndIsHoisted(t *testing.T) {
	m := newModel()
	x := m.features(8)
	out := m.sum(relu(x.Take(m.src).Plus(m.floats("bias", tensor.One, 8))))
	checkPass(t, hoistMaps, finalProgram(Options{}, out), 0, `
		%0: f32[E, 8] = take(x, src)
		%1: f32[E, 8] = broadcast(bias)
		%2: f32[E, 8] = %0 + %1
		%3: f32[E, 8] = max(%2, 0)
		%4: f32[N, 8] = fold(%3, dst) add
		return %4
	`, `
		%0: f32[N, 8] = broadcast(bias)
		%1: f32[N, 8] = x + %0
		%2: f32[N, 8] = max(%1, 0)
		%3: f32[E, 8] = take(%2, src)
		%4: f32[N, 8] = fold(%3, dst) add
		return %4
	`)
	both := m.sum(x.Take(m.src).Times(x.Take(m.dst)))
	checkUnchanged(t, "the map reads both ends", hoistMaps, finalProgram(Options{}, both))
}

func TestBiasIsAddedToOneEndOfTheEdges(t *testing.T) {
	m := newModel()
	x := m.features(8)
	bias := m.floats("bias", tensor.One, 8)
	e := m.floats("e", m.edges, 8)
	out := m.sum(e.Plus(m.linear(x, "w", 8).Take(m.src)).Plus(bias))
	checkPass(t, hoistMaps, finalProgram(Options{}, out), 0, `
		%0: f32[N, 1, 8] = reshape(x)
		%1: f32[1, 1, 8, 8] = reshape(w)
		%2: f32[N, 1, 8] = product(%0, %1)
		%3: f32[N, 8] = reshape(%2)
		%4: f32[E, 8] = take(%3, src)
		%5: f32[E, 8] = e + %4
		%6: f32[E, 8] = broadcast(bias)
		%7: f32[E, 8] = %5 + %6
		%8: f32[N, 8] = fold(%7, dst) add
		return %8
	`, `
		%0: f32[N, 1, 8] = reshape(x)
		%1: f32[1, 1, 8, 8] = reshape(w)
		%2: f32[N, 1, 8] = product(%0, %1)
		%3: f32[N, 8] = reshape(%2)
		%4: f32[N, 8] = broadcast(bias)
		%5: f32[N, 8] = %3 + %4
		%6: f32[E, 8] = take(%5, src)
		%7: f32[E, 8] = %6 + e
		%8: f32[N, 8] = fold(%7, dst) add
		return %8
	`)
	exact := m.sum(x.Take(m.src).Plus(e).Plus(bias))
	checkUnchanged(t, "the inputs could cancel exactly", hoistMaps, finalProgram(Options{}, exact))
	number := func(name string) *node { return m.Input(name, x.Types) }
	scalars := number("a").Plus(number("b")).Plus(number("c"))
	checkUnchanged(t, "scalars have no rows", hoistMaps, finalProgram(Options{}, scalars))
}

func TestSoftmaxDividesAfterTheSum(t *testing.T) {
	m := newModel()
	powers := m.floats("powers", m.edges, 8)
	totals := m.sum(powers).Plus(powers.Number(0.5))
	out := m.sum(m.features(8).Take(m.src).Times(powers.Over(totals.Take(m.dst))))
	checkPass(t, divideLast, finalProgram(guarded, out), 1, `
		%0: f32[E, 8] = take(x, src)
		%1: f32[N, 8] = fold(powers, dst) add
		%2: f32[E, 8] = take(%1, dst)
		%3: f32[E, 8] = %2 + 0.5
		%4: f32[E, 8] = powers / %3
		%5: f32[E, 8] = %0 * %4
		%6: f32[N, 8] = fold(%5, dst) add
		return %6
	`, `
		%0: f32[E, 8] = take(x, src)
		%1: f32[E, 8] = %0 * powers
		%2: f32[N, 8] = fold(%1, dst) add
		%3: f32[N, 8] = fold(powers, dst) add
		%4: f32[N, 8] = %3 + 0.5
		%5: f32[N, 8] = %2 / %4
		return %5
	`)
}

func TestSumGathersBF16(t *testing.T) {
	m := newModel()
	checkPass(t, gatherBF16, finalProgram(Options{}, m.sum(m.features(8).Take(m.src))), 0, `
		%0: f32[E, 8] = take(x, src)
		%1: f32[N, 8] = fold(%0, dst) add
		return %1
	`, `
		%0: bf16[N, 8] in bf16 = copy(x)
		%1: bf16[E, 8] = take(%0, src)
		%2: f32[N, 8] = fold(%1, dst) add
		return %2
	`)
	short := m.sum(m.floats("y", m.nodes, 4).Take(m.src))
	checkUnchanged(t, "the rows are shorter than a vector", gatherBF16, finalProgram(Options{}, short))
}

func TestRowsAreReadFromTheirTable(t *testing.T) {
	m := newModel()
	x := m.features(8)
	out := m.sum(x.Take(m.src)).Plus(x)
	if !CanLookUp(x, []*node{out}) || CanLookUp(x, []*node{out.ToInteger()}) {
		t.Error("an input can be looked up exactly if no integer depends on it")
	}
	checkPass(t, lookUpRows, finalProgram(Options{Lookups: []Lookup{NewLookup(x)}}, out), 0, `
		%0: f32[E, 8] = take(x, src)
		%1: f32[N, 8] = fold(%0, dst) add
		%2: f32[N, 8] = %1 + x
		return %2
	`, `
		%0: int64[E] = take(the rows of x, src)
		%1: f32[E, 8] = take(x, %0)
		%2: f32[N, 8] = fold(%1, dst) add
		%3: f32[N, 8] = take(x, the rows of x)
		%4: f32[N, 8] = %2 + %3
		return %4
	`)
}

func TestPaddingIsGathered(t *testing.T) {
	m := newModel()
	out := m.floats("y", m.Symbol("T"), 16).Pad(0, nil, m.nodes)
	checkPass(t, gatherPadding, finalProgram(Options{}, out), 0, `
		%0: f32[1, 1] = reshape(0)
		%1: f32[N-1*T, 16] = broadcast(%0)
		%2: f32[N, 16] = concat(y, %1) axis 0
		return %2
	`, `
		%0: f32[1, 1] = reshape(0)
		%1: f32[1, 16] = broadcast(%0)
		%2: f32[1+T, 16] = concat(y, %1) axis 0
		%3: int64[N] = iota()
		%4: int64[1] = reshape(T)
		%5: int64[N] = broadcast(%4)
		%6: int64[N] = compute(%3, %5) min
		%7: f32[N, 16] = take(%2, %6)
		return %7
	`)
}

func TestKeyedProductIsExpanded(t *testing.T) {
	m := newModel()
	out := m.floats("y", m.edges, 1, 8).Product(m.floats("w", tensor.Fixed(3), 1, 8, 4), m.src.Entries)
	checkPass(t, expandProducts, finalProgram(Options{}, out), 0, `
		%0: f32[E, 1, 4] = product(y, w, src)
		return %0
	`, `
		%0: f32[E, 1, 8, 1] = reshape(y)
		%1: f32[E, 1, 8, 4] = broadcast(%0)
		%2: f32[E, 1, 8, 4] = take(w, src)
		%3: f32[E, 1, 8, 4] = %1 * %2
		%4: f32[E, 1, 1, 4] = reduce(%3) add axis 2
		%5: f32[E, 1, 4] = reshape(%4)
		return %5
	`)
}

func (m *model) sparse(x *node) *Sparse {
	entries := m.Symbol("Z")
	return &Sparse{
		Dense:   x,
		Rows:    m.index("rows", entries).Entries,
		Columns: m.index("columns", entries).Entries,
		Values:  m.floats("values", entries),
	}
}

func TestSparseInputIsReadByItsEntries(t *testing.T) {
	m := newModel()
	x := m.features(100)
	p := newProgram([]*node{m.linear(x.Times(x.Number(2)), "w", 4)}, Options{Sparse: m.sparse(x)}, beforeGradient)
	checkPass(t, readSparse, p, 0, `
		%0: f32[N, 100] = x * 2
		%1: f32[N, 1, 100] = reshape(%0)
		%2: f32[1, 1, 100, 4] = reshape(w)
		%3: f32[N, 1, 4] = product(%1, %2)
		%4: f32[N, 4] = reshape(%3)
		return %4
	`, `
		%0: f32[Z, 4] = take(w, columns)
		%1: f32[Z, 1] = reshape(values)
		%2: f32[Z, 4] = broadcast(%1)
		%3: f32[Z, 4] = %0 * %2
		%4: f32[N, 4] = fold(%3, rows) add
		%5: f32[N, 4] = %4 * 2
		return %5
	`)
	if hollow := m.Inputs[x.Position]; hollow.Dims[1] != nil {
		t.Errorf("the dense input still has %v columns", hollow.Dims[1])
	}
}

func TestSparseInputMustOnlyBeMultiplied(t *testing.T) {
	m := newModel()
	x := m.features(100)
	err := func() (err error) {
		defer tensor.Catch(&err)
		BeforeGradient([]*node{m.linear(relu(x), "w", 4)}, Options{Sparse: m.sparse(x)})
		return nil
	}()
	expect.Error(t, err, "reads x outside linear layers")
}

func TestTrimKeepsTheRowsThatAreRead(t *testing.T) {
	m := newModel()
	out := tensor.Map(expr.Exp(tensor.Arg(0)), m.features(8)).Slice(0, nil, tensor.Fixed(5))
	whole := newProgram([]*node{out}, Options{}, beforeGradient)
	checkUnchanged(t, "only an index says which rows are read", trim, whole)

	out = relu(m.floats("y", m.nodes, 8)).Take(m.index("targets", m.Symbol("T")))
	checkPass(t, trim, newProgram([]*node{out}, Options{}, beforeGradient), 0, `
		%0: f32[N, 8] = max(y, 0)
		%1: f32[T, 8] = take(%0, targets)
		return %1
	`, `
		%0: int64[1] = reduce(targets) max axis 0
		%1: int64[] = reshape(%0)
		%2: int64[] = compute(%1, -1) max
		%3: int64[] = compute(%2, 1) add
		%4: int64[] = compute(%3, N) min
		%5: int64[] = compute(%4, 0) max
		%6: f32[%5, 8] = slice(y) axis 0 from 0
		%7: f32[%5, 8] = max(%6, 0)
		%8: f32[T, 8] = take(%7, targets)
		return %8
	`)
}

func TestOnlyAGuardedProgramHasAFallback(t *testing.T) {
	m := newModel()
	outputs := []*node{m.linear(m.sum(m.features(64).Take(m.src)), "w", 2)}
	if c := expect.Must(Compile(m.Builder, outputs, guarded)); c.Fallback == nil {
		t.Errorf("the product of inputs has moved without a fallback, or not at all:\n%s", c.Describe())
	}
	if c := expect.Must(Compile(m.Builder, outputs, Options{})); c.Fallback != nil {
		t.Errorf("a program that may not restart has a fallback:\n%s", c.Describe())
	}
}

func TestTheVerifierRunsAfterAPass(t *testing.T) {
	m := newModel()
	broken := *m.sum(m.features(8).Take(m.src))
	broken.Types = tensor.TypesOf(dtype.F64)
	defer func() {
		if recover() == nil {
			t.Error("the verifier has not run")
		}
	}()
	finalProgram(Options{}, &broken).runPass(pass{name: "break", run: func(*program) {}})
}
