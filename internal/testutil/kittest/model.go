package kittest

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/core/kit"
)

// Samples makes random inputs for a model.
type Samples struct {
	// lengths holds the length of each symbol.
	lengths []int
	random  *rand.Rand
}

// NewSamples takes a length for each symbol.
func NewSamples(lengths ...int) *Samples { return &Samples{lengths, rand.New(rand.NewPCG(1, 0))} }

// Shape returns the shape of an input.
func (s *Samples) Shape(input *flow.Input) []int {
	dims := slices.Clone(input.Dims)
	for axis, n := range dims {
		if n < 0 {
			dims[axis] = s.lengths[^n]
		}
	}
	return dims
}

// Count returns the number of its elements.
func (s *Samples) Count(input *flow.Input) int {
	count := 1
	for _, n := range s.Shape(input) {
		count *= n
	}
	return count
}

// SampleFloats are positive, as weights of edges must be.
func SampleFloats[T abi.Wide](s *Samples, input *flow.Input) []T {
	values := make([]T, s.Count(input))
	for i := range values {
		values[i] = T(0.1 + s.random.Float64())
	}
	return values
}

// Graph keeps to the nodes that every kind has.
func (s *Samples) Graph(t *testing.T, input *flow.Input) *kit.Graph {
	nodes := math.MaxInt
	for _, length := range s.lengths {
		nodes = min(nodes, length)
	}
	if nodes == math.MaxInt {
		nodes = 2
	}
	ends := make([]int, s.Count(input))
	for i := range ends {
		ends[i] = s.random.IntN(nodes)
	}
	g, err := kit.NewGraph(nodes, ends[:len(ends)/2], ends[len(ends)/2:])
	if err != nil {
		t.Fatal(err)
	}
	return g
}

// AppendWidened converts to float64.
func AppendWidened[T flow.Element](to []float64, values []T) []float64 {
	for _, x := range values {
		to = append(to, float64(x))
	}
	return to
}

// CheckModel compares the assembly of each instruction set with the portable code, and one thread with several.
// The tolerance is the relative difference that the instruction sets may have.
func CheckModel(t *testing.T, tolerance float64, run func(threads int) ([]float64, error)) {
	best := kit.ISA
	defer func() { kit.ISA = best }()
	var portable []float64
	for kit.ISA = abi.Generic; kit.ISA < abi.NumISAs; kit.ISA++ {
		if !best.Runs(kit.ISA) {
			continue
		}
		alone, err := run(1)
		if err != nil {
			t.Fatal(err)
		}
		together, err := run(3)
		haveSameBits := func(a, b float64) bool { return math.Float64bits(a) == math.Float64bits(b) }
		if err != nil || !slices.EqualFunc(alone, together, haveSameBits) {
			t.Errorf("%s: three threads give other bits than one, or the error %v", abi.ISANames[kit.ISA], err)
		}
		if portable == nil {
			portable = alone
		}
		isNear := func(a, b float64) bool {
			return a == b || math.Abs(a-b) <= tolerance*max(1, math.Abs(b)) || math.IsNaN(a) && math.IsNaN(b)
		}
		if !slices.EqualFunc(alone, portable, isNear) {
			t.Errorf("%s gives %.8v, and the portable code %.8v", abi.ISANames[kit.ISA], alone, portable)
		}
	}
}
