package cuda

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"unsafe"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/gpu/driver"
	"github.com/edgewise/edgewise/internal/gpu/sim"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/ndarray"
)

// simulated returns a device that must have freed everything once the test has closed it.
func simulated(t *testing.T, options sim.Options) (*Device, *sim.Simulator) {
	s := sim.NewWith(options)
	d := expect.Must(open(s.Library(), 0))
	t.Cleanup(func() {
		expect.NoError(t, d.Close())
		if s.Allocations() != 0 || s.Modules() != 0 {
			t.Errorf("%d allocations and %d modules are left", s.Allocations(), s.Modules())
		}
	})
	return d, s
}

func upload[T ndarray.Element](d *Device, values []T, dims ...int) *Array {
	return expect.Must(d.Upload(expect.Must(ndarray.From(values, dims...))))
}

// triangle has the edges 0→2, 1→2 and 2→0.
func triangle(d *Device) *Graph {
	return expect.Must(d.UploadGraph(expect.Must(graph.New(3, []int{0, 1, 2}, []int{2, 2, 0}))))
}

func wantValues(t *testing.T, a *Array, want ...float64) {
	t.Helper()
	if got := expect.Floats(expect.Must(a.Download())); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestOpenFailsWithoutAFitDevice(t *testing.T) {
	for want, c := range map[string]struct {
		options sim.Options
		ordinal int
	}{
		"no CUDA device":         {options: sim.Options{Devices: -1}},
		"device 1 was asked for": {ordinal: 1},
		"compute capability 7.5": {options: sim.Options{Major: 7, Minor: 5}},
	} {
		_, err := open(sim.NewWith(c.options).Library(), c.ordinal)
		expect.Error(t, err, want)
		if !errors.Is(err, ErrNoDevice) || errors.Is(err, edgewise.ErrInvalid) {
			t.Errorf("%v is in the wrong class", err)
		}
	}
}

func TestOpenFailsIfTheDeviceComputesWrongly(t *testing.T) {
	for right, wrong := range map[string]string{"add.rn.f32": "sub.rn.f32", "setp.lt.f32": "setp.gt.f32"} {
		s := sim.NewWith(sim.Options{})
		library := *s.Library()
		library.ModuleLoadDataEx = func(
			module *driver.Handle, image *byte, count uint32, options *driver.JITOption, values unsafe.Pointer,
		) driver.Result {
			text := strings.ReplaceAll(driver.GoString(image), right, wrong)
			return s.Library().ModuleLoadDataEx(module, driver.CString(text), count, options, values)
		}
		_, err := open(&library, 0)
		expect.Error(t, err, "against the CPU", "on the GPU, and")
		if s.Allocations() != 0 {
			t.Errorf("%d allocations are left", s.Allocations())
		}
	}
}

func TestOneShotCallsKeepOnlyTheGraph(t *testing.T) {
	d, s := simulated(t, sim.Options{})
	g := triangle(d)
	x := upload(d, []float32{1, 2, 3, 4, 5, 6}, 3, 2)
	w := upload(d, []float32{1, 10, 100})
	out := expect.Must(Reduce(g, edgewise.Sum, Mul(Src(x), Edge(w))))
	wantValues(t, out, 500, 600, 0, 0, 31, 42)
	allocations := s.Allocations()
	modules := s.Modules()
	for range 3 {
		if again := expect.Must(Reduce(g, edgewise.Sum, Mul(Src(x), Edge(w)), Into(out), Fill(0))); again != out {
			t.Error("Reduce did not return the array given to Into")
		}
	}
	if s.Modules() != modules {
		t.Errorf("the same call has loaded %d more modules", s.Modules()-modules)
	}
	wantValues(t, expect.Must(Reduce(g, edgewise.Sum, Mapped(Src(w), []int{2, 2, 0}))), 1, 0, 200)
	if extra := s.Allocations() - allocations; extra > 3 {
		t.Errorf("the calls have left %d more allocations, want their result and the graph's tasks", extra)
	}

	expect.NoError(t, g.Close())
	if arrays := 4; s.Allocations() != arrays {
		t.Errorf("without the graph there are %d allocations, want %d", s.Allocations(), arrays)
	}
}

func TestReverseAndSegments(t *testing.T) {
	d, _ := simulated(t, sim.Options{})
	scores := upload(d, []float64{4, 4, 9})
	wantValues(t, expect.Must(Softmax(triangle(d), scores)), 0.5, 0.5, 1)
	wantValues(t, expect.Must(Reduce(triangle(d).Reverse(), edgewise.Sum, Src(scores))), 9, 9, 4)
	segments := expect.Must(d.UploadGraph(expect.Must(graph.FromLengths([]int{2, 0, 1}, graph.Int64Indices()))))
	wantValues(t, expect.Must(SegmentReduce(segments, edgewise.Mean, scores)), 4, 0, 9)
	wantValues(t, expect.Must(SegmentSoftmax(segments, scores)), 0.5, 0.5, 1)
}

func TestAViewIsUploadedLikeItsCopy(t *testing.T) {
	d, _ := simulated(t, sim.Options{})
	transposed := expect.Must(expect.Must(ndarray.From([]float32{1, 2, 3, 4, 5, 6}, 2, 3)).Permute())
	a := expect.Must(d.Upload(transposed))
	wantValues(t, a, 1, 4, 2, 5, 3, 6)
	expect.NoError(t, a.Set(expect.Must(expect.Must(ndarray.From([]float32{7, 8})).BroadcastTo(3, 2))))
	wantValues(t, a, 7, 8, 7, 8, 7, 8)
	wantValues(t, expect.Must(d.Zeros(ndarray.BF16, 2)), 0, 0)
}

func TestOneArrayGathersBothGradients(t *testing.T) {
	d, _ := simulated(t, sim.Options{})
	g := expect.Must(d.UploadGraph(expect.Must(graph.New(2, []int{0, 1}, []int{1, 1}))))
	x, grad := upload(d, []float64{2, 3}), upload(d, []float64{10, 20})
	plan := expect.Must(PlanApply(g, Mul(Src(x), Dst(x))))
	expect.NoError(t, plan.BackwardAdd(t.Context(), upload(d, []float64{1, 1}), grad, grad))
	wantValues(t, grad, 13, 28)
}

func TestBadInputTouchesNoOutput(t *testing.T) {
	d, _ := simulated(t, sim.Options{})
	other, _ := simulated(t, sim.Options{})
	g := triangle(d)
	x := upload(d, []float32{1, 2, 3})
	out := upload(d, []float32{7, 7, 7})
	closed := upload(d, []float32{1, 2, 3})
	closedGraph := triangle(d)
	short := upload(d, []float32{1, 2})
	plan := expect.Must(PlanReduce(g, edgewise.Max, Mul(Src(x), Edge(x))))
	closedPlan := expect.Must(PlanSoftmax(g, x))
	orphan := expect.Must(PlanSoftmax(closedGraph, x))
	expect.NoError(t, errors.Join(closed.Close(), closed.Close(), closedGraph.Close(), closedPlan.Close()))
	sum := func(g *Graph, m Message, options ...Option) error {
		_, err := Reduce(g, edgewise.Sum, m, append(options, Into(out))...)
		return err
	}
	failure := func(_ *Array, err error) error { return err }
	ctx := t.Context()

	for want, err := range map[string]error{
		"needs a device":                      sum(nil, Src(x)),
		"the graph was closed":                sum(closedGraph, Src(x)),
		"Softmax: the graph was closed":       orphan.Forward(ctx, out),
		"the message is nil":                  sum(g, nil),
		"operand is nil":                      sum(g, Src(nil)),
		"rhs was closed":                      sum(g, Add(Src(x), Dst(closed))),
		"lies on another device":              sum(g, Src(upload(other, []float32{1, 2, 3}))),
		"operand has 2 rows, want 3":          sum(g, Src(short)),
		"rhs has dtype f64":                   sum(g, Add(Src(x), Dst(upload(d, []float64{1, 2, 3})))),
		"want f32, f64, f16 or bf16":          sum(g, Src(upload(d, []int64{1, 2, 3}))),
		"mapping[1] is 3":                     sum(g, Mapped(Src(x), []int{0, 3, 1})),
		"output has shape (3)":                sum(g, Src(x), OutputMapping(2, []int{0, 1, 1})),
		"output overlaps operand":             sum(g, Src(out)),
		"ForTraining does not apply":          sum(g, Src(x), ForTraining()),
		"want max or min":                     sum(g, Src(x), Winners(expect.Must(d.Zeros(ndarray.I64, 3)))),
		"the option Winners is nil":           sum(g, Src(x), Winners(nil)),
		"may not share a row":                 failure(Apply(g, Src(x), OutputMapping(3, []int{0, 0, 1}))),
		"unknown Reducer(9)":                  failure(Reduce(g, 9, Src(x))),
		"want (nodes, heads, width)":          failure(Attend(g, Additive(x, x, 0.2), x)),
		"bias is nil":                         failure(Attend(g, Additive(x, x, 0.2).WithBias(nil), x)),
		"the array is nil":                    failure(d.Upload(nil)),
		"the array was closed":                closed.Set(expect.Must(x.Download())),
		"the array has shape (3), want (2)":   out.Set(expect.Must(short.Download())),
		"got 1 operands":                      plan.Forward(ctx, out, x),
		"rhs has shape (2)":                   plan.Forward(ctx, out, x, short),
		"got 1 gradients":                     plan.Backward(ctx, x, out),
		"overlaps output gradient":            plan.Backward(ctx, out, out, nil),
		"overlaps gradient of lhs":            plan.Backward(ctx, x, out, out),
		"the plan was closed":                 closedPlan.Forward(ctx, out),
		"the plan is nil or was never prepar": new(Plan).Forward(ctx, out),
	} {
		expect.Error(t, err, want)
		if !errors.Is(err, edgewise.ErrInvalid) {
			t.Errorf("%v does not match ErrInvalid", err)
		}
	}
	wantValues(t, out, 7, 7, 7)
}

func TestNilAndZeroValuesDoNotPanic(t *testing.T) {
	for _, d := range []*Device{nil, {}} {
		_, err := d.Zeros(ndarray.F32, 1)
		expect.Error(t, err, "needs a device")
		expect.NoError(t, d.Close())
	}
	for _, a := range []*Array{nil, {}} {
		_, err := a.Download()
		expect.Error(t, err, "needs a device")
		if a.Size() != 0 || len(a.Shape()) != 0 || a.Close() != nil {
			t.Error("an array that is not from a device has elements")
		}
	}
	for _, g := range []*Graph{nil, {}} {
		if g.Reverse().NumEdges() != 0 || g.Close() != nil {
			t.Error("a graph that is not from a device has edges")
		}
	}
	for _, m := range []*Model{nil, {}} {
		_, err := m.NewSession().Run(t.Context())
		expect.Error(t, err, "the model is nil")
		expect.NoError(t, errors.Join(m.NewSession().Close(), m.Close()))
	}
}

func TestAFullDeviceCanStillBeUsed(t *testing.T) {
	const columns = 1 << 16
	d, s := simulated(t, sim.Options{MemoryBytes: 1 << 20})
	g := triangle(d)
	wide := expect.Must(d.Zeros(ndarray.F32, 3, columns))
	_, tooLarge := d.Zeros(ndarray.F64, 1<<30)
	_, noRoom := Reduce(g, edgewise.Sum, Src(wide))
	for _, err := range []error{tooLarge, noRoom} {
		expect.Error(t, err, "OUT_OF_MEMORY")
		if !errors.Is(err, edgewise.ErrTooLarge) {
			t.Errorf("%v does not match ErrTooLarge", err)
		}
	}
	if s.Allocations() != 1 {
		t.Errorf("the failed calls have left %d allocations", s.Allocations()-1)
	}
	expect.NoError(t, wide.Close())
	wantValues(t, expect.Must(Reduce(g, edgewise.Sum, Src(upload(d, []float32{1, 2, 3})))), 3, 0, 3)
}

func TestAnEndedContextLaunchesNothing(t *testing.T) {
	d, s := simulated(t, sim.Options{})
	g := triangle(d)
	x := upload(d, []float32{1, 2, 3})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	launches := s.Launches()
	_, err := Reduce(g, edgewise.Sum, Src(x), Context(ctx))
	if !errors.Is(err, context.Canceled) || s.Launches() != launches {
		t.Errorf("got %v after %d launches", err, s.Launches()-launches)
	}
}

func TestCallsFailOnceTheDeviceIsClosed(t *testing.T) {
	d, _ := simulated(t, sim.Options{})
	g := triangle(d)
	x := upload(d, []float32{1, 2, 3})
	expect.NoError(t, d.Close())
	_, err := Reduce(g, edgewise.Sum, Src(x))
	expect.Error(t, err, "closed")
	expect.NoError(t, errors.Join(x.Close(), g.Close()))
}

func TestGoroutinesShareAPlan(t *testing.T) {
	d, _ := simulated(t, sim.Options{})
	plan := expect.Must(PlanReduce(triangle(d), edgewise.Sum, Src(upload(d, []float64{0, 0, 0}))))
	var group sync.WaitGroup
	for worker := range 8 {
		group.Go(func() {
			value := float64(worker)
			out := expect.Must(plan.NewOutput())
			if err := plan.Forward(t.Context(), out, upload(d, []float64{value, value, value})); err != nil {
				t.Error(err)
			}
			wantValues(t, out, value, 0, 2*value)
		})
	}
	group.Wait()
}
