package single

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
)

// allowance is how many times the error of the function as written a kernel may have.
const allowance = 16

const nodes, clusters, edges, outWidth, xWidth = 64, 4, 3000, 7, 37

// cloud is a graph whose edges stay within clusters. The first node is a hub, and the last ones have no edges.
type cloud struct {
	src, dst      []int
	x, w, gradOut []float32
}

// newCloud gives the first column the offset, times the cluster's number, and noise of the given size.
func newCloud(offset, noise float64) cloud {
	random := rand.New(rand.NewPCG(1, 2))
	normals := func(count int) []float32 {
		all := make([]float32, count)
		for i := range all {
			all[i] = float32(random.NormFloat64())
		}
		return all
	}
	c := cloud{x: normals(nodes * xWidth), w: normals(outWidth * xWidth), gradOut: normals(nodes * outWidth)}
	for node := 0; node < nodes; node++ {
		c.x[node*xWidth] = float32(offset*float64(1+node%clusters) + noise*random.NormFloat64())
	}
	for edge := 0; edge < edges; edge++ {
		dst := edge % 2 * random.IntN(nodes-clusters)
		c.dst = append(c.dst, dst)
		c.src = append(c.src, dst%clusters+clusters*random.IntN(nodes/clusters-1))
	}
	return c
}

func converted[To, From number](from []From) []To {
	to := make([]To, len(from))
	for i, x := range from {
		to[i] = To(x)
	}
	return to
}

type message[T number] func(out, xj, xi []T, w [][]T)

// resultOf calls the function itself for each edge.
func resultOf[T number](c cloud, f message[T]) []T {
	x, result := converted[T](c.x), make([]T, nodes*outWidth)
	w := make([][]T, outWidth)
	for i := range w {
		w[i] = converted[T](c.w[i*xWidth:][:xWidth])
	}
	for edge, dst := range c.dst {
		out := make([]T, outWidth)
		f(out, x[c.src[edge]*xWidth:][:xWidth], x[dst*xWidth:][:xWidth], w)
		for i := range out {
			result[dst*outWidth+i] += out[i]
		}
	}
	return result
}

// gradientsOf returns the gradients of W(xj - xi) for xj and W, by a plain loop.
func gradientsOf[T number](c cloud) (gradXj, gradW []T) {
	gradXj, gradW = make([]T, len(c.x)), make([]T, len(c.w))
	for edge, dst := range c.dst {
		for i, grad := range c.gradOut[dst*outWidth:][:outWidth] {
			for k := 0; k < xWidth; k++ {
				there, here := c.src[edge]*xWidth+k, dst*xWidth+k
				gradXj[there] += T(grad) * T(c.w[i*xWidth+k])
				gradW[i*xWidth+k] += T(grad) * (T(c.x[there]) - T(c.x[here]))
			}
		}
	}
	return gradXj, gradW
}

func worstError(got []float32, want []float64) (worst float64) {
	for i := range want {
		worst = max(worst, math.Abs(float64(got[i])-want[i]))
	}
	return worst
}

func compare(t *testing.T, what string, got, asWritten []float32, want []float64) {
	t.Helper()
	own, allowed := worstError(got, want), allowance*worstError(asWritten, want)
	if !(own <= allowed) {
		t.Errorf("%s is off by %.3g, want at most %.3g", what, own, allowed)
	}
}

func eachCloud(t *testing.T, test func(*testing.T, cloud, *Graph)) {
	for _, offset := range []float64{0, 5e5, 4.2e6, 1.7e9} {
		for _, noise := range []float64{0, 3} {
			c := newCloud(offset, noise)
			g, err := NewGraph(nodes, c.src, c.dst)
			if err != nil {
				t.Fatal(err)
			}
			t.Run(fmt.Sprint(offset, "±", noise), func(t *testing.T) { test(t, c, g) })
		}
	}
}

func TestAccuracyOfAProductOfADifference(t *testing.T) {
	spellings := []struct {
		name     string
		single   message[float32]
		double   message[float64]
		kernel   func(g *Graph, out, xj, xi, w []float32, outWidth, xWidth int, options ...Option) error
		gradient func(g *Graph, gradXj, gradXi, gradW, gradOut, xj, xi, w []float32, m, n int, options ...Option) error
	}{
		{"ofDifference", ofDifference[float32], ofDifference[float64], OfDifference[float32], OfDifferenceGrad[float32]},
		{"termByTerm", termByTerm[float32], termByTerm[float64], TermByTerm[float32], TermByTermGrad[float32]},
		{"twoProducts", twoProducts[float32], twoProducts[float64], TwoProducts[float32], TwoProductsGrad[float32]},
	}
	eachCloud(t, func(t *testing.T, c cloud, g *Graph) {
		plainXj, plainW := gradientsOf[float32](c)
		wantXj, wantW := gradientsOf[float64](c)
		for _, s := range spellings {
			out, gradXj, gradW := make([]float32, len(c.gradOut)), make([]float32, len(c.x)), make([]float32, len(c.w))
			err := errors.Join(
				s.kernel(g, out, c.x, c.x, c.w, outWidth, xWidth),
				s.gradient(g, gradXj, nil, gradW, c.gradOut, c.x, c.x, c.w, outWidth, xWidth))
			if err != nil {
				t.Fatal(err)
			}
			compare(t, s.name, out, resultOf(c, s.single), resultOf(c, s.double))
			compare(t, s.name+"'s gradient for xj", gradXj, plainXj, wantXj)
			compare(t, s.name+"'s gradient for w", gradW, plainW, wantW)
		}
	})
}

func TestAccuracyWithTwoEqualMatrices(t *testing.T) {
	eachCloud(t, func(t *testing.T, c cloud, g *Graph) {
		out := make([]float32, len(c.gradOut))
		if err := Tied(g, out, c.x, c.x, c.w, c.w, outWidth, xWidth); err != nil {
			t.Fatal(err)
		}
		compare(t, "tied", out, resultOf(c, termByTerm[float32]), resultOf(c, termByTerm[float64]))
	})
}
