package program

import (
	"slices"
	"testing"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/testutil/expect"
)

func value(name string, axis abi.Target, width int) *Value {
	return &Value{Name: name, Axis: axis, Type: dtype.F32, Width: width}
}

func attention(isDot bool) *Attention {
	return NewAttention(NewSignature(value("out", abi.Dst, 128), value("src", abi.Src, 8), value("dst", abi.Dst, 8),
		value("value", abi.Src, 128), value("bias", abi.Edge, 8)), isDot, 8)
}

func checkText(t *testing.T, p *Program, want string) {
	t.Helper()
	if got := p.String(); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	expect.NoError(t, p.Check())
}

func TestAttentionIsOneSweepInOneScratchBuffer(t *testing.T) {
	var p Program
	attention(false).Forward(&p)
	checkText(t, &p, `by v
	scores[e, 8] = map AdditiveScoreBiased(src, dst, bias, scale), scratch
	weights[e, 8] = softmax(scores), scratch, in scores
	out[v, 128] = fold WeightedSum(value, weights)`)
}

func TestTheGradientsOfAttentionStoreTwoNumbersForEachEdgeAndHead(t *testing.T) {
	var p Program
	attention(false).Gradient(&p, Request{Wanted: []bool{true, true, true, false}})
	checkText(t, &p, `by v
	scores[e, 8] = map AdditiveScoreBiased(src, dst, bias, scale), scratch
	weights[e, 8] = softmax(scores)
	d_weights[e, 8] = map EdgeDot(value, gradOut)
	averages[v, 8] = fold RowDot(d_weights, weights)
	d_scores[e, 8] = map SoftmaxGrad(d_weights, weights, averages), in d_weights
	d_leaky[e, 8] = map AdditiveScoreBiasedGrad(src, dst, bias, scale, d_scores), in d_weights
	d_dst[v, 8] = fold RowSum(d_leaky)
by u
	d_src[u, 8] = fold RowSum(d_leaky)
by u
	d_value[u, 128] = fold WeightedSum(gradOut, weights)`)
}

func TestTheGradientOfASoftmaxStoresNothingForAnEdge(t *testing.T) {
	var p Program
	softmax := EdgeSoftmax{NewSignature(value("out", abi.Edge, 4), value("scores", abi.Edge, 4))}
	softmax.Gradient(&p, Request{Wanted: []bool{true}})
	checkText(t, &p, `by v
	weights[e, 4] = softmax(scores), scratch
	d_weights[e, 4] = map Widen(gradOut), scratch
	averages[v, 4] = fold RowDot(d_weights, weights)
	d_scores[e, 4] = map SoftmaxGrad(d_weights, weights, averages)`)
}

// No pass tidies up after attention, so each choice of gradients must be stated without waste.
func TestAttentionStatesJustWhatIsWanted(t *testing.T) {
	for choice := range 1 << 7 {
		has := func(bit int) bool { return choice>>bit&1 != 0 }
		r := Request{Wanted: []bool{has(0), has(1), has(2), has(3)}, Adds: has(4)}
		if !slices.Contains(r.Wanted, true) {
			continue
		}
		a := attention(has(5))
		if has(6) {
			a.Rate = 0.5
		}
		var p Program
		a.Gradient(&p, r)
		expect.NoError(t, p.Check())

		written := make([]bool, len(r.Wanted))
		for i, sweep := range p.Sweeps {
			arguments := 0
			for _, s := range sweep {
				if operand := slices.Index(a.Changes, s.Out); operand >= 0 {
					written[operand] = true
					arguments++
				} else if problem := wasteOf(s.Out, p.Sweeps[i:]); problem != "" {
					t.Errorf("%s %s:\n%s", s.Out.Name, problem, &p)
				}
			}
			if r.Adds && arguments > 1 {
				t.Errorf("one sweep adds to two gradients, which may share memory:\n%s", &p)
			}
		}
		if !slices.Equal(written, r.Wanted) {
			t.Errorf("the gradients %v are written, want %v", written, r.Wanted)
		}
	}
}

// wasteOf takes the sweeps from the one that writes v on.
func wasteOf(v *Value, sweeps []Sweep) string {
	readsMemory := func(s *Stage) bool {
		return slices.ContainsFunc(s.In, func(use Use) bool { return use.Value.Memory() == v.Memory() })
	}
	switch {
	case !slices.ContainsFunc(slices.Concat(sweeps...), func(s *Stage) bool { return s.Reads(v) }):
		return "is never read"
	case v.Kind == Temporary && v.Axis == abi.Edge && !slices.ContainsFunc(slices.Concat(sweeps[1:]...), readsMemory):
		return "could be scratch"
	}
	return ""
}

// testKernels has one variant for each job of a maximum of one operand.
type testKernels struct{}

func (testKernels) Computing(bool) []abi.Variant { return []abi.Variant{{Roles: []abi.Role{abi.LHS}}} }

func (testKernels) Deriving(int) []abi.Variant {
	return []abi.Variant{{Roles: []abi.Role{abi.Grad, abi.Winner, abi.Rank}, Factor: 1}}
}

func TestAMaximumFindsItsWinnersAgainUnlessTheyAreSaved(t *testing.T) {
	x := value("x", abi.Src, 4)
	m := Message{
		Signature: NewSignature(value("out", abi.Dst, 4), x), Kernels: testKernels{}, Reducer: abi.Max,
		Uses: []Use{{abi.LHS, x, nil}}, Runs: OneRun(4),
	}
	m.Complete()
	const scatter = "by u\n\td_x[u, 4] = scatter(gradOut, winner, rank)"
	for saved, want := range map[bool]string{true: scatter, false: "by v\n\twinner[v, 4] = fold(x)\n" + scatter} {
		var p Program
		m.Gradient(&p, Request{Wanted: []bool{true}, Saved: saved})
		checkText(t, &p, want)
	}
}

func TestEveryOpHasARowOfItsOwn(t *testing.T) {
	seen := map[string]bool{"": true, NumOps.String(): true}
	for op := range NumOps {
		if seen[op.String()] {
			t.Errorf("op %d is called %q", op, op)
		}
		seen[op.String()] = true
		if op.HasKernel() && op.IsProduct() || op.ReadsOutput() && !op.HasKernel() || op.IsTotal() && op.WritesNodes() {
			t.Errorf("the properties of %v contradict each other", op)
		}
	}
}
