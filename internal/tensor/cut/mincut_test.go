package cut

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestSaturatingFindsAMinimumCut(t *testing.T) {
	const vertices, arcs, source, sink = 7, 16, 0, 1
	type link struct{ from, to, capacity int }
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		net := make(network, vertices)
		var links []link
		for range arcs {
			l := link{random.IntN(vertices), random.IntN(vertices), 1 + random.IntN(9)}
			links = append(links, l)
			net.connect(l.from, l.to, l.capacity)
		}
		capacity := func(isReached func(vertex int) bool) (sum int) {
			for _, l := range links {
				if isReached(l.from) && !isReached(l.to) {
					sum += l.capacity
				}
			}
			return sum
		}

		least := math.MaxInt
		for set := range 1 << vertices {
			if set>>source&1 == 1 && set>>sink&1 == 0 {
				least = min(least, capacity(func(vertex int) bool { return set>>vertex&1 == 1 }))
			}
		}
		reached := net.saturate(source, sink)
		if got := capacity(func(vertex int) bool { return reached[vertex] != nil }); got != least {
			t.Errorf("with the seed %d the cut has the capacity %d, want %d", seed, got, least)
		}
	}
}
