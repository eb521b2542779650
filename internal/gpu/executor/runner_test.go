package executor

import (
	"errors"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/gpu/driver"
	"github.com/edgewise/edgewise/internal/gpu/ptx"
	"github.com/edgewise/edgewise/internal/gpu/sim"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/lower"
	"github.com/edgewise/edgewise/internal/tensor/passes"
)

// These tests run on the simulator, which fails on a race, on a read of unwritten memory and on any stray access.

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func compile(t *testing.T, outputs ...*tensor.Node) *lower.Compiled {
	compiled, err := passes.Compile(outputs[0].Builder, outputs, passes.Options{Target: lower.GPU})
	must(t, err)
	return compiled
}

// layer has a stage of most kinds. Each edge's score is the sum of its source's features. The first result weights the
// sources' features by a softmax of the scores, and the second is the sum of the first over all nodes.
type layer struct {
	*lower.Compiled
	width           int
	features, edges *tensor.Node
}

func newLayer(t *testing.T, width int) *layer {
	b := tensor.NewBuilder()
	nodes := b.Symbol("N")
	l := &layer{width: width}
	l.edges = b.Input("edges", tensor.TypesOf(dtype.I64), tensor.Fixed(2), b.Symbol("E"))
	l.features = b.Input("x", tensor.TypesOf(dtype.F64), nodes, tensor.Fixed(width))
	src := tensor.Index{Entries: l.edges.Select(0, nil)}
	dst := tensor.Index{Entries: l.edges.Select(0, tensor.One)}

	messages := l.features.Take(src)
	powers := tensor.Map(expr.Exp(tensor.Arg(0)), messages.Sum(1))
	weights := powers.Over(powers.Fold(flow.Add, dst, nodes, 0).Take(dst))
	out := messages.Times(weights).Fold(flow.Add, dst, nodes, 0)
	l.Compiled = compile(t, out, out.Sum(0))
	must(t, Check(&l.Program))
	return l
}

// sample is a graph with features. Half of its edges lead to node 0, and none to the last node.
type sample struct {
	nodes    int
	src, dst []int64
	features []float64
}

func (l *layer) draw(seed uint64, nodes, edges int) sample {
	random := rand.New(rand.NewPCG(seed, 0))
	s := sample{nodes: nodes}
	for range edges {
		s.src = append(s.src, random.Int64N(int64(nodes)))
		s.dst = append(s.dst, random.Int64N(int64(nodes-1))*random.Int64N(2))
	}
	for range nodes * l.width {
		s.features = append(s.features, random.NormFloat64()/math.Sqrt(float64(l.width)))
	}
	return s
}

// reference returns both results, one after the other.
func (l *layer) reference(s sample) []float64 {
	powers := make([]float64, len(s.src))
	totals := make([]float64, s.nodes)
	for edge, u := range s.src {
		score := 0.0
		for _, x := range s.features[int(u)*l.width:][:l.width] {
			score += x
		}
		powers[edge] = math.Exp(score)
		totals[s.dst[edge]] += powers[edge]
	}
	results := make([]float64, (s.nodes+1)*l.width)
	for edge, v := range s.dst {
		for column := range l.width {
			term := s.features[int(s.src[edge])*l.width+column] * powers[edge] / totals[v]
			results[int(v)*l.width+column] += term
			results[s.nodes*l.width+column] += term
		}
	}
	return results
}

func bytesOf(values []float64) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), 8*len(values))
}

// rig is a layer on a simulated device.
type rig struct {
	*layer
	*sim.Simulator
	device *Device
	runner *Runner
	input  Buffer
}

func (l *layer) open(t *testing.T, simulator *sim.Simulator, library *driver.Library) *rig {
	device, err := Open(library, 0)
	must(t, err)
	t.Cleanup(func() { must(t, device.Close()) })
	return &rig{layer: l, Simulator: simulator, device: device, runner: device.NewRunner(l.Compiled)}
}

func (l *layer) openPlain(t *testing.T) *rig {
	simulator := sim.NewWith(sim.Options{})
	return l.open(t, simulator, simulator.Library())
}

func (r *rig) run(t *testing.T, s sample) (results []float64, err error) {
	results = make([]float64, (s.nodes+1)*r.width)
	return results, r.device.Do(func() error {
		if err := Fill(r.device, &r.input, bytesOf(s.features)); err != nil {
			return err
		}
		r.runner.SetFloats(r.features.Position, r.input.Address, []int{s.nodes, r.width})
		flow.SetIntegers(r.runner.Host, r.edges.Position, append(s.src, s.dst...), []int{2, len(s.src)})
		if err := r.runner.Run(t.Context()); err != nil {
			return err
		}
		rows, _ := r.runner.Output(0)
		total, _ := r.runner.Output(1)
		split := s.nodes * r.width
		err := r.device.Read(bytesOf(results[:split]), rows)
		return errors.Join(err, r.device.Read(bytesOf(results[split:]), total))
	})
}

func (r *rig) check(t *testing.T, s sample) {
	t.Helper()
	got, err := r.run(t, s)
	must(t, err)
	for i, want := range r.reference(s) {
		if isNear := math.Abs(got[i]-want) < 1e-12; !isNear {
			t.Fatalf("%d columns on %d edges with %+v: element %d is %v, want %v",
				r.width, len(s.src), r.device.Tuning, i, got[i], want)
		}
	}
}

func (r *rig) checkNoLeak(t *testing.T) {
	t.Helper()
	must(t, r.device.Do(func() error { return errors.Join(r.runner.Free(), r.input.Free()) }))
	if r.Allocations() != 0 {
		t.Errorf("%d allocations outlive the runner", r.Allocations())
	}
	for _, m := range r.device.modules {
		if m.users != 0 {
			t.Errorf("a module has %d users after the runner is freed", m.users)
		}
	}
}

func TestHubsGiveTheSameResultsHoweverTheyAreCut(t *testing.T) {
	tunings := []ptx.Tuning{{}, {TaskRows: 16, HubBound: 4}, {Threads: 32, TaskRows: 40, Unroll: 1}}
	for _, width := range []int{1, 6, 37} {
		l := newLayer(t, width)
		for seed, tuning := range tunings {
			r := l.openPlain(t)
			r.device.Tuning = tuning
			r.check(t, l.draw(uint64(seed), 12, 700))
			r.check(t, l.draw(uint64(seed), 2, 0))
			r.checkNoLeak(t)
		}
	}
}

func TestANewGraphOnlyBindsNumbers(t *testing.T) {
	l := newLayer(t, 8)
	r := l.openPlain(t)
	r.check(t, l.draw(1, 30, 60))
	modules, allocations := r.Modules(), r.Allocations()
	for seed := range 5 {
		r.check(t, l.draw(uint64(seed), 20+seed, 50-seed))
	}
	if r.Modules() != modules || r.Allocations() != allocations {
		t.Errorf("there are %d modules and %d allocations, after %d and %d for the first graph",
			r.Modules(), r.Allocations(), modules, allocations)
	}
}

func TestABadIndexNeverReachesTheDevice(t *testing.T) {
	l := newLayer(t, 4)
	r := l.openPlain(t)
	for _, node := range []int64{10, -1, 1 << 40} {
		for _, isSource := range []bool{true, false} {
			s := l.draw(1, 10, 30)
			if isSource {
				s.src[7] = node
			} else {
				s.dst[7] = node
			}
			if _, err := r.run(t, s); err == nil {
				t.Errorf("the node %d of 10 gives no error", node)
			}
			// A fault on the device would have spoilt the context.
			r.check(t, l.draw(2, 10, 30))
		}
	}
	r.checkNoLeak(t)
}

func TestARunnerOutlivesEachFailedAllocation(t *testing.T) {
	l := newLayer(t, 4)
	s := l.draw(1, 10, 200)
	for failing := 1; ; failing++ {
		simulator := sim.NewWith(sim.Options{})
		library := simulator.Library()
		allocate := library.MemAlloc
		calls := 0
		library.MemAlloc = func(address *driver.Address, bytes uintptr) driver.Result {
			calls++
			if calls == failing {
				return driver.OutOfMemory
			}
			return allocate(address, bytes)
		}
		r := l.open(t, simulator, library)
		r.device.Tuning = ptx.Tuning{TaskRows: 16, HubBound: 4}
		_, err := r.run(t, s)
		if calls < failing {
			must(t, err)
			return
		}
		if !errors.Is(err, fault.ErrTooLarge) {
			t.Fatalf("the failure of allocation %d gives the error %v", failing, err)
		}
		r.check(t, s)
		r.checkNoLeak(t)
	}
}

func TestCheckNamesWhatOnlyTheHostCouldRun(t *testing.T) {
	b := tensor.NewBuilder()
	nodes := b.Symbol("N")
	scores := b.Input("scores", tensor.TypesOf(dtype.F32), nodes)
	ranks := b.Input("ranks", tensor.TypesOf(dtype.I64), nodes)
	b.Module = "pool (TopK)"
	sortedBy := func(keys *tensor.Node) *flow.Program {
		return &compile(t, scores.Take(tensor.Index{Entries: keys.Sort(0, false)})).Program
	}
	must(t, Check(sortedBy(ranks)))
	err := Check(sortedBy(scores))
	if err == nil || !strings.Contains(err.Error(), "pool (TopK): a GPU cannot run its sort") {
		t.Errorf("a sort of features gives the error %v", err)
	}
}

func TestOpenRefusesAnOldDevice(t *testing.T) {
	_, err := Open(sim.NewWith(sim.Options{Major: 7, Minor: 5}).Library(), 0)
	if !errors.Is(err, driver.ErrNoDevice) || !strings.Contains(err.Error(), "7.5") {
		t.Errorf("got the error %v", err)
	}
}
