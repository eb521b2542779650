// Package synthetic makes the seeded graphs and features that benchmarks and the demo run on.
package synthetic

import (
	"math/rand/v2"
	"slices"
	"unsafe"

	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/ndarray"
)

// Spec is the size of a graph with skewed degrees.
type Spec struct {
	Name         string
	Nodes, Edges int
	// Community, if set, is the number of nodes in each. IsPlanted leaves their members' numbers side by side.
	Community int
	IsPlanted bool
}

// The benchmark graphs, sized after Pubmed, ogbn-arxiv, a slice of Reddit and a slice of ogbn-products.
var (
	Small    = Spec{Name: "small", Nodes: 20_000, Edges: 90_000}
	Citation = Spec{Name: "citation", Nodes: 170_000, Edges: 2_300_000}
	Social   = Spec{Name: "social", Nodes: 30_000, Edges: 6_000_000}
	Retail   = Spec{Name: "retail", Nodes: 1_000_000, Edges: 12_000_000}
	// Communities is Retail with structure.
	Communities = Spec{Name: "communities", Nodes: 1_000_000, Edges: 12_000_000, Community: 1000}

	Specs = []Spec{Small, Citation, Social, Retail}
)

// Named returns one of Specs, or Communities.
func Named(name string) (Spec, bool) {
	all := append(slices.Clip(Specs), Communities)
	i := slices.IndexFunc(all, func(s Spec) bool { return s.Name == name })
	return all[max(i, 0)], i >= 0
}

// Unsorted draws the edges, and shuffles the nodes' numbers.
func (s Spec) Unsorted() (src, dst []int32) {
	rng := rand.New(rand.NewPCG(uint64(s.Nodes), uint64(s.Edges)))
	numbers := rng.Perm(s.Nodes)
	if s.IsPlanted {
		slices.Sort(numbers)
	}
	src = make([]int32, s.Edges)
	dst = make([]int32, s.Edges)
	for i := range src {
		u, v := s.edge(rng)
		src[i] = int32(numbers[u])
		dst[i] = int32(numbers[v])
	}
	return src, dst
}

// edge draws both ends as floor(r² × nodes) for a uniform r. With communities the destination
// is uniform, and the source is mostly drawn in that way from the destination's community.
func (s Spec) edge(rng *rand.Rand) (src, dst int) {
	const shareWithin = 0.85
	skewed := func(n int) int {
		r := rng.Float64()
		return int(r * r * float64(n))
	}
	if s.Community == 0 {
		return skewed(s.Nodes), skewed(s.Nodes)
	}
	dst = rng.IntN(s.Nodes)
	if rng.Float64() >= shareWithin {
		return rng.IntN(s.Nodes), dst
	}
	first := dst / s.Community * s.Community
	return first + skewed(min(s.Community, s.Nodes-first)), dst
}

// Sorted returns the same edges by destination and then source.
func (s Spec) Sorted() (src, dst []int32) {
	src, dst = s.Unsorted()
	pairs := make([]int64, len(src))
	for i := range pairs {
		pairs[i] = int64(dst[i])<<32 | int64(src[i])
	}
	slices.Sort(pairs)
	for i, pair := range pairs {
		src[i] = int32(pair)
		dst[i] = int32(pair >> 32)
	}
	return src, dst
}

// Graph returns the graph of the sorted edges.
func (s Spec) Graph(options ...graph.Option) (*graph.Graph, error) {
	src, dst := s.Sorted()
	return graph.New(s.Nodes, src, dst, options...)
}

// Features returns a float array with magnitudes in [0.5, 1.5) and random signs.
// In f32 and f64, no two of a column's first 2²³ rows are equal, so a maximum has no ties to break.
func Features(t ndarray.DType, seed uint64, dims ...int) (*ndarray.Array, error) {
	a, err := ndarray.Zeros(t, dims...)
	if err != nil || a.Size() == 0 {
		return a, err
	}
	source, base := rand.NewPCG(seed, 0), (*strided.Array)(a).Base()
	keys := make([]uint64, strided.Product(dims[min(1, len(dims)):]))
	for column := range keys {
		keys[column] = source.Uint64()
	}
	for row := range a.Size() / len(keys) {
		for column, key := range keys {
			x := (0.5 + float64(shuffle(uint64(row), key))/(1<<shuffleBits)) * float64(1-int(source.Uint64()&2))
			strided.StoreFloat(unsafe.Add(base, (row*len(keys)+column)*t.Size()), dtype.Type(t), x)
		}
	}
	return a, nil
}

const shuffleBits = 23

// shuffle is a permutation of the numbers of shuffleBits bits, since each step can be undone.
func shuffle(x, key uint64) uint64 {
	for range 3 {
		x = (x + key) * 0x9e3779b1 & (1<<shuffleBits - 1)
		x, key = x^x>>12, key>>20
	}
	return x
}
