package aten

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/internal/core/tensorfile"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/elementwise"
)

// Package model compares the rules' values and gradients with PyTorch's. These tests are of the IR that the rules make.

func lowered(t *testing.T, mode Mode, text string) *Model {
	t.Helper()
	m, err := LowerFor(archiveOf(text), mode)
	if err == nil {
		err = tensor.Verify(Nodes(m.Results)...)
	}
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// printed leaves out the inputs, which repeat the graph's own declarations.
func printed(m *Model) string {
	var lines []string
	for line := range strings.Lines(tensor.Print(Nodes(m.Results)...)) {
		if !strings.HasSuffix(line, "= input\n") {
			lines = append(lines, line)
		}
	}
	return strings.TrimSpace(strings.Join(lines, ""))
}

func dedented(text string) string { return strings.TrimSpace(strings.ReplaceAll(text, "\t", "")) }

var lowerings = []struct{ name, graph, want string }{
	{"message passing", `
		x: f32[N, 4]
		edges: i64[2, E]
		src: i64[E] = select(self=edges, dim=0, index=0)
		dst: i64[E] = select(self=edges, dim=0, index=1)
		messages: f32[E, 4] = index_select(self=x, dim=0, index=src)
		column: i64[E, 1] = unsqueeze(self=dst, dim=1)
		index: i64[E, 4] = expand_as(self=column, other=messages)
		zeros: f32[N, 4] = zeros_like(self=x)
		out: f32[N, 4] = scatter_add(self=zeros, dim=0, index=index, src=messages)
		return out
	`, `
		%0: int64[1, E] = slice(edges) axis 0 from 0
		%1: int64[E] = reshape(%0)
		%2: f32[E, 4] = take(x, %1)
		%3: int64[1, E] = slice(edges) axis 0 from 1
		%4: int64[E] = reshape(%3)
		%5: f32[N, 4] = fold(%2, %4) add
		return %5`},
	{"a linear layer", `
		x: f32[N, 4]
		w: f32[3, 4] parameter
		b: f32[3] parameter
		y: f32[N, 3] = linear(input=x, weight=w, bias=b)
		out: f32[N, 3] = leaky_relu(self=y, negative_slope=0.25)
		return out
	`, `
		%0: f32[N, 1, 4] = reshape(x)
		%1: f32[4, 3] = permute(w) order [1 0]
		%2: f32[1, 1, 4, 3] = reshape(%1)
		%3: f32[1, 1, 3, 4] = permute(%2) order [0 1 3 2]
		%4: f32[N, 1, 3] = product(%0, %3) transposed
		%5: f32[N, 3] = reshape(%4)
		%6: f32[1, 3] = reshape(b)
		%7: f32[N, 3] = broadcast(%6)
		%8: f32[N, 3] = %5 + %7
		%9: f32[N, 3] = leaky(%8, %8, 0.25)
		return %9`},
	{"a softmax holds its peak constant", `
		x: f32[N, 4]
		out: f32[N, 4] = softmax(self=x, dim=-1)
		return out
	`, `
		%0: f32[N, 1] = reduce(x) max axis 1
		%1: f32[N, 1] = surrogate(%0)
		%2: f32[N, 4] = broadcast(%1)
		%3: f32[N, 4] = x - %2
		%4: f32[N, 4] = exp(%3)
		%5: f32[N, 1] = reduce(%4) add axis 1
		%6: f32[N, 4] = broadcast(%5)
		%7: f32[N, 4] = %4 / %6
		return %7`},
	{"integers stay integers", `
		a: i64[N]
		b: i64[N] = add(self=a, other=3, alpha=2)
		out: i64[N] = div(self=b, other=4, rounding_mode='floor')
		return out
	`, `
		%0: int64[1] = reshape(6)
		%1: int64[N] = broadcast(%0)
		%2: int64[N] = compute(a, %1) add
		%3: int64[1] = reshape(4)
		%4: int64[N] = broadcast(%3)
		%5: int64[N] = compute(%2, %4) quotient
		return %5`},
	{"a true quotient of integers is a float", `
		a: i64[N]
		out: f32[N] = div(self=a, other=4)
		return out
	`, `
		%0: f32[N] = convert(a)
		%1: f32[N] = %0 / 4
		return %1`},
	{"small powers are products", `
		x: f32[N]
		out: f32[N] = pow(self=x, exponent=3)
		return out
	`, `
		%0: f32[N] = x * x * x
		return %0`},
	{"a write through a view changes its base", `
		x: f32[N, 4]
		y: f32[N, 4] = exp(self=x)
		part: f32[N, 2] = slice(self=y, dim=1, start=1, end=3)
		written: f32[N, 2] = mul_(self=part, other=2)
		return y
	`, `
		%0: f32[N, 4] = exp(x)
		%1: f32[N, 1] = slice(%0) axis 1 from 0
		%2: f32[N, 2] = slice(%0) axis 1 from 1
		%3: f32[N, 2] = %2 * 2
		%4: f32[N, 1] = slice(%0) axis 1 from 3
		%5: f32[N, 4] = concat(%1, %3, %4) axis 1
		return %5`},
	{"a view sees a later write to its base", `
		x: f32[N, 4]
		y: f32[N, 4] = exp(self=x)
		view: f32[4, N] = t(self=y)
		written: f32[N, 4] = sin_(self=y)
		return view
	`, `
		%0: f32[N, 4] = exp(x)
		%1: f32[N, 4] = sin(%0)
		%2: f32[4, N] = permute(%1) order [1 0]
		return %2`},
	{"a copy sees no later write", `
		x: f32[N, 4]
		y: f32[N, 4] = exp(self=x)
		copied: f32[4, N] = t_copy(self=y)
		written: f32[N, 4] = sin_(self=y)
		return copied
	`, `
		%0: f32[N, 4] = exp(x)
		%1: f32[4, N] = permute(%0) order [1 0]
		return %1`},
	{"equal ops are one node", `
		x: f32[N]
		a: f32[N] = sigmoid(self=x)
		b: f32[N] = special_expit(self=x)
		return a, b
	`, `
		%0: f32[N] = sigmoid(x)
		return %0, %0`},
	{"dropout for evaluation is nothing", `
		x: f32[N, 4]
		out: f32[N, 4] = dropout(input=x, p=0.5, train=False)
		return out
	`, `
		return x`},
}

func TestOpsLowerToTheIR(t *testing.T) {
	for _, c := range lowerings {
		t.Run(c.name, func(t *testing.T) {
			if got := printed(lowered(t, Inference, c.graph)); got != dedented(c.want) {
				t.Errorf("got\n%s\nwant\n%s", got, dedented(c.want))
			}
		})
	}
}

func TestEachTabulatedOpIsItsRow(t *testing.T) {
	for _, f := range elementwise.Functions {
		arguments := "self=a"
		switch {
		case f.Parameter.Name != "":
			arguments += ", " + f.Parameter.Name + "=b"
		case f.Arity() == 2:
			arguments += ", other=b"
		}
		for _, op := range strings.Fields(f.ATen) {
			m := lowered(t, Inference, "a: f32[N]\nb: f32[N]\nout: f32[N] = "+op+"("+arguments+")\nreturn out")
			if m.Results[0].Node != tensor.Map(f.Of(x, y), Nodes(m.Arguments)...) {
				t.Errorf("%s is not %s, but\n%s", op, f.Name, printed(m))
			}
		}
	}
}

func TestNoOpHasTwoRules(t *testing.T) {
	seen := map[string]bool{}
	for _, f := range append(forwardFamilies(), backwards(rules())) {
		for key := range f {
			names, _, _ := strings.Cut(key, ":")
			for _, name := range strings.Fields(names) {
				if seen[name] {
					t.Errorf("%s has two rules", name)
				}
				seen[name] = true
			}
		}
	}
	for name := range derivedBackwards {
		if !seen[name] {
			t.Errorf("%s_backward is derived from no rule", name)
		}
	}
}

func TestErrorsNameTheOpAndItsModule(t *testing.T) {
	const inputs = "x: f32[N, 4]\nw: f32[4] parameter\n"
	for ops, want := range map[string]string{
		"y: f32[N, 4] = lgamma(self=x)":                         "cannot run: aten.lgamma.default in conv (Conv)",
		"y: f32[N, 4] = exp(self=x, base=2)":                    "aten.exp.default with the attribute base in conv",
		"y: f32[N, 4] = exp(self=z)":                            `the value "z", which nothing before it defines`,
		"y: f32[N, 4] = add(self=x)":                            "aten.add.default in conv (Conv): its argument other",
		"y: f32[N, 5] = exp(self=x)":                            "which is not the one in the graph",
		"y: f32[N] = sum(self=x, dim=[2])":                      "a tensor with 2 axes has no axis 2",
		"y: f32[N, 4] = gelu(self=x, approximate='fast')":       `its approximate is "fast"`,
		"y: f32[N, 4] = dropout(input=x, p=0.5, train=True)":    "it was exported in training mode",
		"y: f32[4] = mul_(self=w, other=2)":                     changesWeights,
		"y: c64[N, 4] = exp(self=x)":                            "not a dense tensor of real numbers",
		"y: f32[N, 4] = cumprod(self=x, dim=0)":                 "needs a constant in place of a length that varies",
		"y: f32[N, 4] = slice(self=x, dim=0, start=0, step=-1)": "its step is -1",
	} {
		_, err := Lower(archiveOf(inputs + ops + "\nreturn y"))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives the error %v, want %q", ops, err, want)
		}
	}
}

func TestDamagedArchivesAreRefused(t *testing.T) {
	const graph = "x: f32[N, 4]\nw: f32[4] parameter\ny: f32[N, 4] = mul(self=x, other=w)\nreturn y"
	replacing := func(old, with string) func(*tensorfile.File) {
		return func(f *tensorfile.File) { f.Program = []byte(strings.Replace(string(f.Program), old, with, 1)) }
	}
	for want, damage := range map[string]func(*tensorfile.File){
		"it holds no graph":                   func(f *tensorfile.File) { f.Program = nil },
		"its graph is damaged":                func(f *tensorfile.File) { f.Program = f.Program[:100] },
		"no tensor for the input w":           func(f *tensorfile.File) { clear(f.Tensors) },
		"w has the shape [2 2]":               func(f *tensorfile.File) { f.Tensors["w"].Dims = []int{2, 2} },
		"version 7 of PyTorch's schema, want": replacing(`"major":8`, `"major":7`),
		"the signature does not fit":          replacing(`{"user_output":{}}`, ""),
		"the model returns nothing":           replacing("user_output", "loss_output"),
	} {
		f := archiveOf(graph)
		damage(f)
		if _, err := Lower(f); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want %q", err, want)
		}
	}
}

func TestTrainingDrawsMasksAndMovesStatistics(t *testing.T) {
	const graph = `
		x: f32[N, 4]
		mean: f32[4] buffer
		variance: f32[4] buffer
		y: f32[N, 4] = batch_norm(input=x, running_mean=mean, running_var=variance, training=False, momentum=0.1)
		out: f32[N, 4] = dropout(input=y, p=0.5, train=False)
		return out`
	if m := lowered(t, Evaluation, graph); m.Seed != nil || strings.Contains(printed(m), "reduce") {
		t.Errorf("evaluation has a seed, or takes the batch's statistics:\n%s", printed(m))
	}
	m, err := LowerForSteps(archiveOf(graph))
	if err != nil {
		t.Fatal(err)
	}
	if m.Seed == nil || len(m.Updates) != 2 || !strings.Contains(printed(m), "reduce") {
		t.Errorf("training updates %d buffers, and lacks a seed or the batch's statistics:\n%s",
			len(m.Updates), printed(m))
	}
}

func TestRealExportsGiveValidIR(t *testing.T) {
	paths, err := filepath.Glob("../../../model/testdata/torch2.13/*.pt2")
	if err != nil || len(paths) == 0 {
		t.Fatalf("there are no exports: %v", err)
	}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		f, err := tensorfile.Open(data)
		if err != nil {
			t.Fatal(err)
		}
		m, err := Lower(f)
		if err == nil {
			err = tensor.Verify(append(Nodes(m.Results), m.Checks...)...)
		}
		if err != nil {
			t.Errorf("%s: %v", filepath.Base(path), err)
		}
	}
}
