package tiling

import (
	"math/rand/v2"
	"testing"

	"github.com/edgewise/edgewise/internal/core/index"
)

func TestOrderedGraphsAreLocal(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	banded := index.Build(100_000, false, func(p int) int { return p/10 + rng.IntN(100) })
	scattered := index.Build(100_000, false, func(int) int { return rng.IntN(10_100) })
	if !IsLocal(banded, 10_100) || IsLocal(scattered, 10_100) {
		t.Errorf("banded is local: %v, scattered is local: %v", IsLocal(banded, 10_100), IsLocal(scattered, 10_100))
	}
}
