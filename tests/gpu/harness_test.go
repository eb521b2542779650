package gpu

import (
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/cuda"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/tests/conformance"
	"github.com/edgewise/edgewise/tests/reference"
)

var (
	binaryOps = map[string]func(lhs, rhs cuda.Operand) cuda.Message{
		"add": cuda.Add, "sub": cuda.Sub, "mul": cuda.Mul, "div": cuda.Div, "dot": cuda.Dot,
	}
	targets = map[string]func(*cuda.Array) cuda.Operand{"u": cuda.Src, "v": cuda.Dst, "e": cuda.Edge}
)

func toOperand(o reference.Operand, a *cuda.Array) cuda.Operand {
	if o.Mapping != nil {
		return cuda.Mapped(targets[o.Target](a), o.Mapping)
	}
	return targets[o.Target](a)
}

func newPlan(g *cuda.Graph, p conformance.Problem, x []*cuda.Array, options ...cuda.Option) (*cuda.Plan, error) {
	switch {
	case p.Reduce != nil:
		return planReduce(g, p.Reduce, x, slices.Clone(options))
	case p.Attention == nil:
		return cuda.PlanSoftmax(g, x[0], options...)
	}
	score := cuda.Additive(x[0], x[1], p.Attention.Slope)
	if p.Attention.Dot {
		score = cuda.ScaledDot(x[0], x[1])
	}
	if len(x) > 3 {
		score = score.WithBias(x[3])
	}
	return cuda.PlanAttend(g, score, x[2], options...)
}

func planReduce(g *cuda.Graph, r *reference.Reduce, x []*cuda.Array, options []cuda.Option) (*cuda.Plan, error) {
	var message cuda.Message = toOperand(r.LHS, x[0])
	if !conformance.IsCopy(r.Op) {
		message = binaryOps[r.Op](toOperand(r.LHS, x[0]), toOperand(r.RHS, x[1]))
	}
	if r.OutputMapping != nil {
		options = append(options, cuda.OutputMapping(r.OutputRows, r.OutputMapping))
	}
	if r.Fill != nil {
		options = append(options, cuda.Fill(*r.Fill))
	}
	if r.Reducer == "none" {
		return cuda.PlanApply(g, message, options...)
	}
	return cuda.PlanReduce(g, edgewise.Reducer(slices.Index(conformance.ReducerNames, r.Reducer)), message, options...)
}

// prepared is a problem on a device. Its outputs start as NaN, which shows any element that is left unwritten.
type prepared struct {
	*cuda.Plan
	operands, grads []*cuda.Array
	out             *cuda.Array

	t      testing.TB
	device *cuda.Device
	owned  []io.Closer
}

// setting is how a problem is run.
type setting struct {
	dtype   ndarray.DType
	adds    bool
	options []cuda.Option
}

func prepare(t testing.TB, d *cuda.Device, p conformance.Problem, s setting) *prepared {
	t.Helper()
	r := &prepared{t: t, device: d}
	g := expect.Must(d.UploadGraph(conformance.ToGraph(p.Graph, false)))
	for _, x := range p.Operands {
		grad := conformance.Dirty(s.dtype, x.Shape)
		if s.adds {
			expect.NoError(t, grad.Fill(conformance.StartingGradient))
		}
		r.operands = append(r.operands, r.upload(conformance.ToArray(s.dtype, x)))
		r.grads = append(r.grads, r.upload(grad))
	}
	plan, err := newPlan(g, p, r.operands, s.options...)
	if err != nil {
		t.Fatalf("%s: %v", p.Name, err)
	}
	r.Plan, r.owned = plan, append(r.owned, plan, g)
	r.out = r.upload(conformance.Dirty(s.dtype, plan.OutputShape()))
	return r
}

func (r *prepared) upload(host *ndarray.Array) *cuda.Array {
	a := expect.Must(r.device.Upload(host))
	r.owned = append(r.owned, a)
	return a
}

func (r *prepared) free() {
	for _, owned := range r.owned {
		expect.NoError(r.t, owned.Close())
	}
}

// results returns the output, followed by each operand's gradient.
func (r *prepared) results() []*ndarray.Array {
	results := []*ndarray.Array{download(r.out)}
	for _, grad := range r.grads {
		results = append(results, download(grad))
	}
	return results
}

func download(a *cuda.Array) *ndarray.Array { return expect.Must(a.Download()) }

// run returns the results of a forward and a backward pass.
func run(t testing.TB, d *cuda.Device, p conformance.Problem, s setting, gradOut reference.Tensor) []*ndarray.Array {
	t.Helper()
	r := prepare(t, d, p, s)
	defer r.free()
	backward := r.Backward
	if s.adds {
		backward = r.BackwardAdd
	}
	err := r.Forward(t.Context(), r.out)
	if err == nil {
		err = backward(t.Context(), r.upload(conformance.ToArray(s.dtype, gradOut)), r.grads...)
	}
	if err != nil {
		t.Fatalf("%s in %v: %v", p.Name, s.dtype, err)
	}
	return r.results()
}

func verify(t testing.TB, d *cuda.Device, rng *rand.Rand, p conformance.Problem, s setting, roundings float64) {
	t.Helper()
	gradOut := conformance.Eighths(rng, p.OutShape...)
	if err := p.Verify(run(t, d, p, s, gradOut), gradOut, s.adds, roundings); err != nil {
		t.Fatal(err)
	}
}

func wantNear(t testing.TB, name string, got *ndarray.Array, want reference.Tensor) {
	t.Helper()
	if err := conformance.Mismatch(got, want, conformance.ShortSum); err != nil {
		t.Fatalf("%s in %v: %v", name, got.DType(), err)
	}
}

// randomSetting draws the type, and how the gradients are asked for.
func randomSetting(rng *rand.Rand) setting {
	s := setting{dtype: pick(rng, conformance.FloatTypes), adds: rng.IntN(3) == 0}
	if rng.IntN(2) == 0 {
		s.options = append(s.options, cuda.ForTraining())
	}
	return s
}

func pick[T any](rng *rand.Rand, choices []T) T { return choices[rng.IntN(len(choices))] }

// inShards runs the cases of a list on several devices at once, since loading a kernel takes longer than running it.
func inShards(t *testing.T, count, share int, test func(t *testing.T, d *cuda.Device, number int)) {
	const shards = 16
	var numbers []int
	for number := range count {
		if isSampled(number, share) {
			numbers = append(numbers, number)
		}
	}
	for shard := range slices.Chunk(numbers, len(numbers)/shards+1) {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			d := open(t)
			for _, number := range shard {
				test(t, d, number)
			}
		})
	}
}
