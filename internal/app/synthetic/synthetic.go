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
}

// The benchmark graphs, sized after Pubmed, ogbn-arxiv, a slice of Reddit and a slice of ogbn-products.
var (
	Small    = Spec{"small", 20_000, 90_000}
	Citation = Spec{"citation", 170_000, 2_300_000}
	Social   = Spec{"social", 30_000, 6_000_000}
	Retail   = Spec{"retail", 1_000_000, 12_000_000}

	Specs = []Spec{Small, Citation, Social, Retail}
)

// Named returns one of Specs.
func Named(name string) (Spec, bool) {
	i := slices.IndexFunc(Specs, func(s Spec) bool { return s.Name == name })
	return Specs[max(i, 0)], i >= 0
}

// Unsorted draws both ends of each edge as floor(r² × nodes) for a uniform r,
// and shuffles the nodes' numbers.
func (s Spec) Unsorted() (src, dst []int32) {
	rng := rand.New(rand.NewPCG(uint64(s.Nodes), uint64(s.Edges)))
	numbers := rng.Perm(s.Nodes)
	node := func() int32 {
		r := rng.Float64()
		return int32(numbers[int(r*r*float64(s.Nodes))])
	}
	src, dst = make([]int32, s.Edges), make([]int32, s.Edges)
	for i := range src {
		src[i], dst[i] = node(), node()
	}
	return src, dst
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
		src[i], dst[i] = int32(pair), int32(pair>>32)
	}
	return src, dst
}

// Graph returns the graph of the sorted edges.
func (s Spec) Graph() (*graph.Graph, error) {
	src, dst := s.Sorted()
	return graph.New(s.Nodes, src, dst)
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
