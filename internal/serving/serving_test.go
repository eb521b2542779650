package serving_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/live"
	"github.com/edgewise/edgewise/internal/serving"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/unroll"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/internal/testutil/irtest"
)

const numNodes, numEdges, hidden = 60, 150, 16

// A fixture is the model h = sum(relu(sum(x @ w))) on a random graph, both live and in plain slices.
type fixture struct {
	random   *rand.Rand
	width    int
	x, w     []float32
	src, dst []int
	live     *live.Graph
}

// newFixture makes only so many features of each node nonzero.
func newFixture(width, nonzero int) *fixture {
	f := &fixture{random: rand.New(rand.NewPCG(uint64(width), 1)), width: width, x: make([]float32, numNodes*width)}
	for node := range numNodes {
		for _, column := range f.random.Perm(width)[:nonzero] {
			f.x[node*width+column] = f.random.Float32() - 0.5
		}
	}
	for range width * hidden {
		f.w = append(f.w, f.random.Float32()-0.5)
	}
	for range numEdges {
		f.src = append(f.src, f.random.IntN(numNodes))
		f.dst = append(f.dst, f.random.IntN(numNodes))
	}
	nodes := graph.NodeSet{Kind: "node", Count: numNodes, Features: []graph.Features{graph.FeaturesOf("x", f.x, width)}}
	initial := expect.Must(graph.New(numNodes, f.src, f.dst))
	edges := graph.EdgeSet{Name: "edges", Src: "node", Dst: "node", Edges: initial}
	f.live = (*live.Graph)(expect.Must(graph.NewLive([]graph.NodeSet{nodes}, []graph.EdgeSet{edges})))
	return f
}

// predictor serves h, or with pairs the dot product of two of its rows.
func (f *fixture) predictor(hasPairs bool, limits serving.Limits) *serving.Predictor {
	g := irtest.NewGraph()
	x := g.Floats("x", g.Nodes, f.width)
	w := g.Floats("w", x.Dims[1], hidden)
	projected := x.MatMul(w)
	out := g.Aggregate(irtest.ReLU(g.Aggregate(projected).Plus(projected)))
	if hasPairs {
		_, src, dst := g.NewList("pairs", g.Symbol("P"))
		out = out.Take(src).Times(out.Take(dst)).Sum(1)
	}
	weights := strided.Wrap(unsafe.Pointer(&f.w[0]), dtype.F32, []int{f.width, hidden})
	m := serving.Model{
		Schema:    expect.Must(unroll.Describe([]*tensor.Node{out}, nil)),
		Constants: map[*tensor.Node]*strided.Array{w: weights},
	}
	return expect.Must(serving.New(m, f.live, limits))
}

// embeddings computes h for the whole graph.
func (f *fixture) embeddings() (h [numNodes][hidden]float64) {
	var projected [numNodes][hidden]float64
	for i, x := range f.x {
		for column := range hidden {
			projected[i/f.width][column] += float64(x) * float64(f.w[i%f.width*hidden+column])
		}
	}
	first := projected
	for edge, src := range f.src {
		for column := range hidden {
			first[f.dst[edge]][column] += projected[src][column]
		}
	}
	for edge, src := range f.src {
		for column := range hidden {
			h[f.dst[edge]][column] += max(first[src][column], 0)
		}
	}
	return h
}

func (f *fixture) addEdge() {
	src, dst := f.random.IntN(numNodes), f.random.IntN(numNodes)
	f.src = append(f.src, src)
	f.dst = append(f.dst, dst)
	change := live.Change{Op: live.AddEdges, Relation: f.live.Relations()[0], Src: []int{src}, Dst: []int{dst}}
	expect.Must(f.live.Apply(change))
}

func bytesOf(floats []float32) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(&floats[0])), 4*len(floats))
}

func isNear(got, want float64) bool { return math.Abs(got-want) <= 1e-4*max(1, math.Abs(want)) }

func TestPredictionsAreThoseOfTheWholeGraphAfterEachUpdate(t *testing.T) {
	for name, f := range map[string]*fixture{"dense": newFixture(24, 24), "sparse": newFixture(301, 3)} {
		output := f.predictor(false, serving.Limits{}).Outputs()[0]
		for range 10 {
			nodes := []int{f.random.IntN(numNodes), f.dst[len(f.dst)-1], f.dst[len(f.dst)-1]}
			got := make([]float32, len(nodes)*hidden)
			expect.Must(output.Predict(t.Context(), bytesOf(got), nil, nodes))
			want := f.embeddings()
			for i, x := range got {
				if wanted := want[nodes[i/hidden]][i%hidden]; !isNear(float64(x), wanted) {
					t.Fatalf("%s: node %d has %v in column %d, want %v", name, nodes[i/hidden], x, i%hidden, wanted)
				}
			}
			f.addEdge()
		}
	}
}

func TestRankingsSeeUpdatesThroughTheKeptEmbeddings(t *testing.T) {
	f := newFixture(24, 24)
	pairs := expect.Must(f.predictor(true, serving.Limits{}).Pairs())
	for range 10 {
		src := f.dst[f.random.IntN(len(f.dst))]
		h := f.embeddings()
		scores := make([]float64, numNodes)
		for i := range numNodes * hidden {
			scores[i/hidden] += h[src][i%hidden] * h[i/hidden][i%hidden]
		}
		ranked := expect.Must(pairs.Rank(t.Context(), serving.Query{Src: src, K: numNodes}))
		if len(ranked) != numNodes || !isNear(ranked[0].Score, slices.Max(scores)) {
			t.Fatalf("the ranking is %v, want the best score %v first", ranked, slices.Max(scores))
		}
		for _, c := range ranked {
			if !isNear(c.Score, scores[c.Node]) {
				t.Fatalf("the pair %d, %d has the score %v, want %v", src, c.Node, c.Score, scores[c.Node])
			}
		}
		f.addEdge()
	}
}

func TestLimitsRefuseOrSampleALargeNeighbourhood(t *testing.T) {
	f := newFixture(24, 24)
	nodes := f.dst[:10]
	predict := func(limits serving.Limits) ([]int, error) {
		out := make([]float32, len(nodes)*hidden)
		return f.predictor(false, limits).Outputs()[0].Predict(t.Context(), bytesOf(out), nil, nodes)
	}

	if _, err := predict(serving.Limits{Edges: 40}); !errors.Is(err, fault.ErrTooManyEdges) {
		t.Errorf("too many edges give the error %v", err)
	}
	if sampled, err := predict(serving.Limits{Edges: 40, SamplesHubs: true}); err != nil || len(sampled) == 0 {
		t.Errorf("sampling marks the nodes %v, with the error %v", sampled, err)
	}
	_, err := predict(serving.Limits{Bytes: 100})
	expect.Error(t, err, "more memory than its limit")
}

func TestBadRequestsAreErrors(t *testing.T) {
	p := newFixture(24, 24).predictor(false, serving.Limits{})
	_, err := p.Outputs()[0].Predict(t.Context(), make([]byte, 4*hidden), nil, []int{numNodes})
	expect.Error(t, err, "nodes", "60")
	_, err = p.Pairs()
	expect.Error(t, err, "scores no pairs")
}
