package passes

import (
	"slices"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
)

func init() { verifies = true }

// A model builds a small program on a graph of N nodes and E edges.
type model struct {
	*tensor.Builder
	nodes, edges tensor.Size
	src, dst     tensor.Index
}

func newModel() *model {
	b := tensor.NewBuilder()
	return modelOfSizes(b, b.Symbol("N"), b.Symbol("E"))
}

func modelOfSizes(b *tensor.Builder, nodes, edges tensor.Size) *model {
	m := &model{Builder: b, nodes: nodes, edges: edges}
	m.src = m.index("src", edges)
	m.dst = m.index("dst", edges)
	return m
}

func (m *model) index(name string, length tensor.Size) tensor.Index {
	return tensor.Index{Entries: m.Input(name, tensor.TypesOf(dtype.I64), length)}
}

func (m *model) floats(name string, rows tensor.Size, inner ...int) *node {
	dims := []tensor.Size{rows}
	for _, length := range inner {
		dims = append(dims, tensor.Fixed(length))
	}
	return m.Input(name, tensor.TypesOf(dtype.F32), dims...)
}

func (m *model) features(width int) *node { return m.floats("x", m.nodes, width) }

// hidden returns rows that come from a product, so that further products may move without a guard.
func (m *model) hidden(width int) *node { return relu(m.linear(m.features(4), "u", width)) }

func (m *model) linear(x *node, name string, columns int) *node {
	return x.MatMul(m.floats(name, lastDim(x), columns))
}

func (m *model) sum(messages *node) *node { return messages.Fold(flow.Add, m.dst, m.nodes, 0) }

func relu(x *node) *node { return tensor.Map(expr.Max(tensor.Arg(0), expr.Const(0)), x) }

func finalProgram(o Options, outputs ...*node) *program {
	p := newProgram(outputs, o, final)
	p.mayGuard = o.MayRestart
	return p
}

// brief is the printed program without the lines of its inputs.
func brief(p *program) string {
	isInput := func(line string) bool { return strings.HasSuffix(line, "= input") }
	lines := strings.Split(unindented(tensor.Print(p.outputs...)), "\n")
	return strings.Join(slices.DeleteFunc(lines, isInput), "\n")
}

func unindented(text string) string { return strings.ReplaceAll(strings.TrimSpace(text), "\t", "") }

func wantText(t *testing.T, p *program, when, want string) {
	t.Helper()
	if got := brief(p); got != unindented(want) {
		t.Errorf("%s the pass, the program is\n%s\nwant\n%s", when, got, unindented(want))
	}
}

// checkPass compares the program before and after a pass, and the number of guards that it then has.
func checkPass(t *testing.T, run func(*program), p *program, guards int, before, after string) {
	t.Helper()
	wantText(t, p, "before", before)
	p.runPass(pass{name: t.Name(), run: run})
	wantText(t, p, "after", after)
	if len(p.guards) != guards {
		t.Errorf("there are %d guards, want %d", len(p.guards), guards)
	}
}

func checkUnchanged(t *testing.T, why string, run func(*program), p *program) {
	t.Helper()
	before := brief(p)
	p.runPass(pass{name: t.Name(), run: run})
	if after := brief(p); after != before || len(p.guards) > 0 {
		t.Errorf("%s, but\n%s\nhas become\n%s\nwith %d guards", why, before, after, len(p.guards))
	}
}
