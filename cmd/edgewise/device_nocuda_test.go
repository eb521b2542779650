//go:build !cuda

package main

import (
	"strings"
	"testing"
)

func TestTheDefaultBuildNamesTheTagForAGPU(t *testing.T) {
	inFixtures(t)
	const reduce = "reduce copy_u_sum --graph g.txt --lhs x.npy --out y.npy"
	for _, line := range []string{reduce, "run m.pt2 --out y.npy", "bench"} {
		if _, failure := execute(t, line+" --device cuda"); !strings.Contains(failure, "-tags cuda") {
			t.Errorf("%s fails with %q", line, failure)
		}
	}
	succeed(t, reduce+" --device cpu")
}
