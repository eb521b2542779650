package model_test

import (
	"errors"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/runtime"
	"github.com/edgewise/edgewise/tests/conformance"
)

// TestModelsMatchPyTorch holds the results of these.
func TestProductsGoWhereTheyCostLeast(t *testing.T) {
	for name, want := range map[string]string{
		"cases/cora_sage":    `= sum of a\d+\[i\d\]\s+hands on a\d+ \[N, 16\]`, // It gathers 16 columns, not 1,433.
		"torch2.8/arma":      `= sum of x\[i\d\] \* a\d+\s+hands on a\d+ \[N, 8\]`,
		"torch2.8/gated":     `= matmul\(\S+\.weight, \S+\.weight_ih\)`,
		"torch2.8/gat_edges": `= sum\(\w+ \* \S+att_edge\)\s+stores a\d+ \[3, 2, 1\]`,
	} {
		if text := load(name).String(); !regexp.MustCompile(want).MatchString(text) {
			t.Errorf("%s has nothing like %s:\n%s", name, want, text)
		}
	}
}

func TestArithmeticLeavesTheEdges(t *testing.T) {
	text := load("torch2.8/deeper_gcn").String()
	for _, want := range []string{
		`over N rows.*\s+\w+ = max\(x, 0\)`,            // The message's activation is each node's.
		`sum of a\d+\[i\d\] \* t\d+\s[^/]*over N rows`, // The softmax divides after the sum.
	} {
		if !regexp.MustCompile(want).MatchString(text) {
			t.Errorf("nothing is like %s:\n%s", want, text)
		}
	}
	if regexp.MustCompile(`/ t\d+\s+a\d+\[i\d\] = sum of`).MatchString(text) {
		t.Errorf("an edge still divides:\n%s", text)
	}
}

func TestBF16ChangesOnlyTheLastDigits(t *testing.T) {
	inputs := hubbed()
	for _, name := range []string{"gcn", "sage", "sage_max_normalised", "gat", "appnp", "gin"} {
		m := load("torch2.8/" + name)
		halved := expect.Must(m.WithBF16())
		if !strings.Contains(halved.String(), "in bf16") || strings.Contains(m.String(), "bf16") {
			t.Errorf("%s stores bf16 without the option, or none with it:\n%s", name, halved)
		}
		got := expect.Must(halved.WithThreads(1).Run(t.Context(), inputs...))
		expect.Close(t, name, expect.Must(halved.WithThreads(3).NewSession().Run(t.Context(), inputs...))[0], got, 0)

		exact := expect.Floats(expect.Must(m.Run(t.Context(), inputs...)))
		worst := 0.0
		for i, x := range expect.Floats(got) {
			worst = max(worst, math.Abs(x-exact[i])/max(math.Abs(exact[i]), 1))
		}
		if isRounding := worst > 1e-6 && worst < 2e-2; !isRounding {
			t.Errorf("%s is off by %.2g with bf16", name, worst)
		}
		t.Run(name, func(t *testing.T) {
			t.Setenv("EDGEWISE_ISA", "generic")
			conformance.Near(t, "out", expect.Must(halved.NewSession().Run(t.Context(), inputs...))[0], got, 100)
		})
	}
	if _, err := load("cases/tied").WithBF16(); !errors.Is(err, edgewise.ErrInvalid) {
		t.Errorf("a model in f64 gives the error %v", err)
	}
}

// checkProductsRound compares a model from WithBF16 with a run that gathers bf16 too, but multiplies in f32.
func checkProductsRound(t *testing.T, m *model.Model, inputs ...model.Input) {
	t.Run("products", func(t *testing.T) {
		if !strings.Contains(m.String(), "matmul_bf16") {
			t.Fatalf("no product is in bf16:\n%s", m)
		}
		if runtime.ProductCode(dtype.F32, expect.Must(runtime.CPU()).ISA).MultiplyBF16 == nil {
			t.Skip("this CPU or build does not multiply bfloat16")
		}
		got := expect.Floats(expect.Must(m.NewSession().Run(t.Context(), inputs...))[0])
		t.Setenv("EDGEWISE_ISA", "avx2")
		worst := 0.0
		for i, x := range expect.Floats(expect.Must(m.NewSession().Run(t.Context(), inputs...))[0]) {
			worst = max(worst, math.Abs(x-got[i])/max(math.Abs(x), 1))
		}
		if isRounding := worst > 1e-4 && worst < 1e-1; !isRounding {
			t.Errorf("bf16 products change the result by %.2g", worst)
		}
	})
}

func TestBF16RoundsTheFactorsOfWideProducts(t *testing.T) {
	const nodes, features = 50, 1433
	x := expect.Must(ndarray.Zeros(ndarray.F32, nodes, features))
	expect.NoError(t, x.FillUniform(1, -1, 1))
	path := expect.Must(graph.New(nodes, []int{0, 1, 2}, []int{1, 2, 3}))
	for _, kind := range []string{"gcn", "sage", "gat"} {
		m := load("cases/cora_" + kind)
		for i, name := range m.Store().Names() {
			expect.NoError(t, m.Store().Tensor(name).FillUniform(uint64(i), -0.1, 0.1))
		}
		checkProductsRound(t, expect.Must(m.WithBF16()), model.Array("x", x), model.Graph("edge_index", path))
	}
}

func TestBF16KeepsTheAccuracyOnCora(t *testing.T) {
	open := func(name string) *formats.File {
		file := expect.Must(formats.Open(expect.Shared(t, "data/cora/"+name), formats.Options{}))
		t.Cleanup(func() { expect.NoError(t, file.Close()) })
		return file
	}
	x := expect.Must(expect.Must(open("features.npz").Array("x")).Convert(ndarray.F32))
	edges := expect.Must(open("edges.txt").Edges(formats.EdgeOptions{}))
	cora := expect.Must(graph.New(x.Shape()[0], edges.Src, edges.Dst))
	labels := expect.Floats(expect.Must(open("labels.npy").Array("")))
	tested := expect.Floats(expect.Must(open("split.npz").Array("test")))
	accuracy := func(m *model.Model) (percent float64) {
		logits := expect.Floats(expect.Must(m.Run(t.Context(), model.Array("x", x), model.Graph("edge_index", cora))))
		for _, node := range tested {
			row := logits[int(node)*7:][:7]
			if row[int(labels[int(node)])] == slices.Max(row) {
				percent += 100 / float64(len(tested))
			}
		}
		return percent
	}
	for kind, want := range map[string]float64{"gcn": 80.2, "sage": 80.4, "gat": 80.1} {
		m := load("cases/cora_" + kind)
		weights := expect.Must(formats.Open(expect.Shared(t, "models/"+kind+".safetensors"), formats.Options{}))
		expect.NoError(t, errors.Join(m.Store().LoadFrom(weights), weights.Close()))
		rounding := expect.Must(m.WithBF16())
		checkProductsRound(t, rounding, model.Array("x", x), model.Graph("edge_index", cora))
		exact, halved := accuracy(m), accuracy(rounding)
		t.Logf("%s: %.1f %%, and %.1f %% with bf16", kind, exact, halved)
		if math.Abs(exact-want) > 0.05 || math.Abs(halved-exact) > 0.3 {
			t.Errorf("%s should have %.1f %%", kind, want)
		}
	}
}
