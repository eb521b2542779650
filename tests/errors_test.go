package tests

import (
	"math"
	"slices"
	"strings"
	"testing"

	. "github.com/edgewise/edgewise" //nolint:staticcheck,revive // The table reads best without the prefix.
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/tests/conformance"
)

func TestBadInputNamesItsCauseAndTouchesNothing(t *testing.T) {
	ctx := t.Context()
	g := must(graph.NewBipartite(3, 2, []int{0, 1, 2, 2}, []int{1, 0, 0, 1}))
	f32 := func(dims ...int) *ndarray.Array { return must(ndarray.Zeros(ndarray.F32, dims...)) }
	x, y, w, out, dx := f32(3, 4), f32(2, 4), f32(4), conformance.Dirty(ndarray.F32,
		[]int{2, 4}), conformance.Dirty(ndarray.F32, []int{3, 4})
	plan := must(PlanReduce(g, Max, Mul(Src(x), Edge(w))))
	sum := func(m Message, options ...Option) error {
		_, err := Reduce(g, Sum, m, append([]Option{Into(out)}, options...)...)
		return err
	}
	attend := func(s Score, value *ndarray.Array, options ...Option) error {
		_, err := Attend(g, s, value, append(options, Into(out))...)
		return err
	}
	only := func(_ *ndarray.Array, err error) error { return err }
	onlyPlan := func(_ *Plan, err error) error { return err }
	additive := Additive(f32(3), f32(2), 0.2)
	giant := must(f32(1).BroadcastTo(3, 1<<15, 1, 1<<14))

	for _, c := range []struct {
		err  error
		want string
	}{
		{only(Reduce(nil, Sum, Src(x))), "edgewise: Reduce: the graph is nil"},
		{only(Reduce(&graph.Graph{}, Sum, Src(x))), "operand has 3 rows, want 0"},
		{only(Reduce(g, 5, Src(x))), "unknown Reducer(5)"},
		{sum(nil), "the message is nil"},
		{sum(Src(nil)), "operand is nil"},
		{sum(Operand{}), "operand is nil"},
		{sum(Add(Src(x), Dst(&ndarray.Array{}))), "rhs is nil"},
		{sum(Src(y)), "operand has 2 rows, want 3: one for each source node"},
		{sum(Mul(Src(x), Edge(y))), "rhs has 2 rows, want 4: one for each edge"},
		{sum(Src(f32())), "operand has no axes"},
		{sum(Src(must(ndarray.Zeros(ndarray.I32, 3, 4)))), "operand has dtype int32, want f32, f64, f16 or bf16"},
		{sum(Add(Src(must(ndarray.Zeros(ndarray.F16, 3, 4))), Dst(y))), "rhs has dtype f32, want f16 like lhs"},
		{sum(Add(Src(x), Dst(f32(2, 3)))), "shapes (4) and (3) do not broadcast"},
		{sum(Add(Src(giant), Dst(must(f32(1).BroadcastTo(2, 1<<15, 1))))), "broadcast to (32768, 32768, 16384)"},
		{sum(Mapped(Src(x), []int{0, 1})), "operand mapping has 2 entries, want 3"},
		{sum(Mapped(Src(x), []int32(nil))), "operand mapping has 0 entries, want 3"},
		{sum(Mapped(Src(x), []int{0, 3, 1})), "operand mapping[1] is 3, want at least 0 and less than 3"},
		{sum(Mapped(Src(x), []int64{0, 1, 1 << 32})), "operand mapping[2] is 4294967296"},
		{sum(Mapped(Src(x), []int{0, 1, -1})), "operand mapping[2] is -1"},
		{sum(Src(x), OutputMapping(2, []int{0, 2})), "output mapping[1] is 2, want at least -1 and less than 2"},
		{sum(Src(x), OutputMapping(-1, []int{0, 0})), "number of rows is -1"},
		{sum(Src(x), OutputMapping(math.MaxInt, []int{0, 0})), "too large"},
		{only(Apply(g, Src(x), OutputMapping(4, []int{3, 1, -1, 1}))), "sends edges 1 and 3 to row 1"},
		{sum(Src(x), Threads(-1)), "threads is -1"},
		{sum(Src(x), Into(nil)), "the option Into has a nil array"},
		{sum(Src(x), Into(f32(2, 5))), "output has shape (2, 5), want (2, 4)"},
		{sum(Src(x), Into(must(ndarray.Zeros(ndarray.F64, 2, 4)))), "output has dtype f64, want f32"},
		{sum(Src(x), Into(out.ReadOnly())), "output is read-only"},
		{sum(Dst(out)), "output overlaps operand"},
		{sum(Src(dx), Into(must(dx.Slice(0, 1, 3)))), "output overlaps operand"},
		{sum(Src(x), Dropout(0.5, 1)), "the option Dropout does not apply"},
		{sum(Src(x), ForTraining()), "the option ForTraining does not apply"},
		{onlyPlan(PlanReduce(g, Sum, Src(x), Into(out))), "the option Into does not apply"},
		{sum(Src(x), Winners(must(ndarray.Zeros(ndarray.I64, 2, 4)))), "asked of the reducer sum"},
		{only(Reduce(g, Max, Src(x), Into(out), Winners(y))), "winners has dtype f32, want int64"},

		{plan.Forward(ctx, nil), "output is nil"},
		{plan.Forward(ctx, out, x), "got 1 operands, want 2 (lhs, rhs)"},
		{plan.Forward(ctx, out, x, f32(4, 1)), "rhs has shape (4, 1), want (4)"},
		{plan.Forward(ctx, out, x, nil), "rhs is nil"},
		{plan.Backward(ctx, y, dx), "got 1 gradients, want 2"},
		{plan.Backward(ctx, x, dx, nil), "output gradient has shape (3, 4), want (2, 4)"},
		{plan.Backward(ctx, y, dx, f32(5)), "gradient of rhs has shape (5), want (4)"},
		{plan.Backward(ctx, y, dx, w), "gradient of rhs overlaps rhs"},
		{plan.Backward(ctx, must(dx.Slice(0, 0, 2)), dx, nil), "gradient of lhs overlaps output gradient"},
		{plan.Backward(ctx, y, dx, must(ndarray.From(must(ndarray.Data[float32](dx))[4:8]))), "gradient of rhs overlaps gradient of lhs"},
		{plan.BackwardAdd(ctx, y, dx.ReadOnly(), nil), "gradient of lhs is read-only"},
		{new(Plan).Forward(ctx, out), "never prepared"},
		{(*Plan)(nil).Backward(ctx, out), "never prepared"},

		{only(Softmax(g, x)), "edgewise: Softmax: scores has 3 rows, want 4"},
		{only(Softmax(g, w, Into(w))), "output overlaps scores"},
		{only(Softmax(g, w, Fill(1))), "the option Fill does not apply"},
		{attend(Score{}, x), "source score is nil"},
		{attend(additive, f32(3)), "value has shape (3), want (nodes, heads, width)"},
		{attend(additive, f32(3, 2, 2)), "source score has shape (3), want (3, 2) or (3, 2, 1)"},
		{attend(additive.WithBias(nil), x), "bias is nil"},
		{attend(additive.WithBias(f32(4, 2)), x), "bias has shape (4, 2), want (4, 1)"},
		{attend(ScaledDot(x, f32(2, 5)), x), "query has rows of shape (5), want (4) like key"},
		{attend(ScaledDot(f32(3, 2, 2), f32(2, 2, 2)), x), "key has 2 heads, want 1"},
		{attend(additive, x, Dropout(1.5, 0)), "dropout rate is 1.5"},
		{attend(additive, x, Dropout(math.NaN(), 0)), "dropout rate is NaN"},
		{attend(additive, x, Weights(f32(3))), "weights has shape (3), want (4, 1)"},
		{attend(additive.WithBias(w), x, Weights(w)), "weights overlaps bias"},
	} {
		if c.err == nil || !strings.Contains(c.err.Error(), c.want) {
			t.Errorf("got error %v, want one with %q", c.err, c.want)
		}
	}
	if slices.ContainsFunc(append(conformance.Values(out), conformance.Values(dx)...),
		func(v float64) bool { return !math.IsNaN(v) }) {
		t.Errorf("a failed call wrote to an output: %v, %v", conformance.Values(out), conformance.Values(dx))
	}

	t.Setenv("EDGEWISE_ISA", "sse")
	if err := sum(Src(x)); err == nil || !strings.Contains(err.Error(), `EDGEWISE_ISA is "sse"`) {
		t.Errorf("got error %v for an unknown instruction set", err)
	}
}
