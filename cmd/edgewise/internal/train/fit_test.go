package train

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/nn"
)

// accounts has four features, of which the first gives the class, and as many edges as nodes.
func accounts(seed uint64, scaleOfLast float64) files {
	const nodes = 200
	random := rand.New(rand.NewPCG(seed, 0))
	table, edges := "id,a,b,c,d,label,split\n", "src,dst,weight\n"
	for node := range nodes {
		a := random.NormFloat64()
		part := [...]string{"train", "train", "val", "test"}[4*node/nodes]
		label := oneIf(a > 0)
		if node == nodes-1 {
			a, label = scaleOfLast, 0
		}
		table += fmt.Sprintf("%d,%.3f,%.3f,0.5,1.5,%v,%s\n", node, a, random.NormFloat64(), label, part)
		edges += fmt.Sprintf("%d,%d,%.2f\n", random.IntN(nodes-1), random.IntN(nodes-1), random.Float64())
	}
	return files{"nodes.csv": table, "edges.csv": edges}
}

func weightsOf(t *Trainer) (all []float64) {
	for _, name := range t.Store.Names() {
		all = append(all, expect.Floats(t.Store.Tensor(name))...)
	}
	return all
}

func TestASampleOfAllNeighboursGivesTheWholeGraphsSteps(t *testing.T) {
	for name, hops := range map[string]int{"sage": 2, "outward": 2, "gcn": 2, "weighted": 1} {
		newTrainer := func(fanouts []int) *Trainer {
			p := mustPrepare(t, name, accounts(1, 1), Config{})
			return expect.Must(p.NewTrainer(Options{Rate: 0.05, BatchSize: 16, Fanouts: fanouts}))
		}
		sampled := newTrainer(slices.Repeat([]int{graph.AllEdges}, hops))
		whole := newTrainer(nil)
		for _, f := range whole.feeders {
			f.batcher.(*nodeBatcher).sampler = nil
		}
		for range 3 {
			got, want := expect.Must(sampled.Epoch(t.Context())), expect.Must(whole.Epoch(t.Context()))
			if math.Abs(got-want) > 1e-5 {
				t.Errorf("%s: the loss is %v on samples, and %v on the whole graph", name, got, want)
			}
		}
	}

	_, err := mustPrepare(t, "sage", accounts(1, 1), Config{}).NewTrainer(Options{Rate: 0.1, Fanouts: []int{5}})
	expect.Error(t, err, "reads nodes that are 2 hops away")
}

func TestNeitherAnOutlierNorAMaskIsDivergence(t *testing.T) {
	for name, scale := range map[string]float64{"sage": 1e12, "masked": 1} {
		problem := mustPrepare(t, name, accounts(2, scale), Config{})
		trainer := expect.Must(problem.NewTrainer(Options{Rate: 0.05, Epochs: 40}))
		expect.NoError(t, trainer.Fit(t.Context(), &Run{Checkpoint: "state"}))
		for _, part := range []Part{Validation, Test} {
			if metrics := expect.Must(trainer.Evaluate(t.Context(), part)); metrics[len(metrics)-1].Value < 0.8 {
				t.Errorf("%s has %v on %s", name, metrics, part)
			}
		}
	}
}

func TestDivergenceKeepsTheBestWeights(t *testing.T) {
	for _, patience := range []int{0, 50} {
		p := mustPrepare(t, "sage", accounts(3, 1), Config{})
		trainer := expect.Must(p.NewTrainer(Options{Optimiser: "sgd", Rate: 0.1, Epochs: 20, Patience: patience}))
		history := [][]float64{nil}
		run := &Run{AfterEpoch: func(float64) {
			history = append(history, weightsOf(trainer))
			if trainer.Done == 5 {
				trainer.Rate = 1e20
			}
		}}
		err := trainer.Fit(t.Context(), run)
		if patience == 0 && err == nil {
			t.Error("a run without patience has diverged unnoticed")
		}
		hasStopped := err == nil && run.Diverged != nil && run.Best <= 5
		if patience > 0 && (!hasStopped || !slices.Equal(weightsOf(trainer), history[run.Best])) {
			t.Errorf("it ends with %v after %v, and has not the weights of epoch %d", err, run.Diverged, run.Best)
		}
	}
}

// stoppingBatcher closes a channel when it has made some batches.
type stoppingBatcher struct {
	batcher
	left *int
	stop chan struct{}
}

func (s stoppingBatcher) batch(part Part, examples []int, seed uint64) (*batch, error) {
	*s.left--
	if *s.left == 0 {
		close(s.stop)
	}
	return s.batcher.batch(part, examples, seed)
}

func TestARunThatIsStoppedWithinAnEpochResumesWithTheSameBits(t *testing.T) {
	newTrainer := func(data files) *Trainer {
		recipe := Usual(nn.KindSAGE)
		recipe.Epochs = 3
		recipe.BatchSize = 10
		recipe.Fanouts = []int{2, 2}
		recipe.Threads = 1
		return expect.Must(mustPrepare(t, "", data, Config{}).NewStackTrainer(recipe))
	}
	path := t.TempDir() + "/state"
	unbroken := newTrainer(accounts(4, 1))
	stopped := newTrainer(accounts(4, 1))
	resumed := newTrainer(accounts(4, 1))
	var want, got []float64
	expect.NoError(t, unbroken.Fit(t.Context(), &Run{AfterEpoch: func(loss float64) { want = append(want, loss) }}))

	left := 15
	stop := make(chan struct{})
	for _, f := range stopped.feeders {
		f.batcher = stoppingBatcher{f.batcher, &left, stop}
	}
	record := func(loss float64) { got = append(got, loss) }
	err := stopped.Fit(t.Context(), &Run{Checkpoint: path, Stop: stop, AfterEpoch: record})
	if !errors.Is(err, ErrStopped) || stopped.Done != 1 || stopped.begun.steps == 0 {
		t.Fatalf("it ends with %v after %d epochs and %d steps", err, stopped.Done, stopped.begun.steps)
	}
	expect.NoError(t, resumed.Resume(path))
	expect.NoError(t, resumed.Fit(t.Context(), &Run{AfterEpoch: record}))
	if !slices.Equal(got, want) || !slices.Equal(weightsOf(resumed), weightsOf(unbroken)) {
		t.Errorf("the losses are %v after a break and %v without, or the weights differ", got, want)
	}

	moved := accounts(4, 1)
	moved["nodes.csv"] = strings.Replace(moved["nodes.csv"], "val", "test", 1)
	for _, other := range []files{accounts(5, 1), moved} {
		expect.Error(t, newTrainer(other).Resume(path), "on other data")
	}
}
