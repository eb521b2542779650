package reference

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"
)

var graph = Graph{NumSrc: 4, NumDst: 5, Src: []int{2, 0, 1, 2, 0, 1, 0}, Dst: []int{3, 1, 1, 1, 3, 2, 2}}

// random keeps clear of zero, where div and prod are badly conditioned.
func random(rng *rand.Rand, shape ...int) Tensor {
	t := Zeros(shape...)
	for i := range t.Data {
		t.Data[i] = (0.5 + rng.Float64()) * float64(1-2*rng.IntN(2))
	}
	return t
}

// confirm compares grad with the central differences of output·gradOut in x.
func confirm(t *testing.T, name string, x, grad, gradOut []float64, output func() []float64) {
	t.Helper()
	start := slices.Clone(x)
	want := fd.Gradient(nil, func(at []float64) float64 {
		copy(x, at)
		return floats.Dot(output(), gradOut)
	}, start, &fd.Settings{Formula: fd.Central, Step: 1e-6})
	copy(x, start)
	if !floats.EqualApprox(grad, want, 1e-6) {
		t.Errorf("%s:\n got %v\nwant %v", name, grad, want)
	}
}

func TestReduceGradientsMatchFiniteDifferences(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	targets := []string{"u", "v", "e"}
	for _, op := range []string{"copy_lhs", "copy_rhs", "add", "sub", "mul", "div", "dot"} {
		for _, reducer := range []string{"sum", "mean", "max", "min", "prod", "none"} {
			for pair := range 9 {
				l, r := targets[pair/3], targets[pair%3]
				p := Reduce{Graph: graph, Op: op, Reducer: reducer,
					LHS: Operand{Tensor: random(rng, graph.Count(l), 2, 1, 2), Target: l},
					RHS: Operand{Tensor: random(rng, graph.Count(r), 3, 1), Target: r}}
				if pair%2 == 1 && reducer != "none" {
					p.RHS.Mapping = []int{1, 0, 1, 2, 0, 3, 3}[:graph.Count(r)]
					p.OutputMapping, p.OutputRows = []int{0, 2, 2, -1, 1}, 3
				}
				gradOut := random(rng, p.OutputShape()...).Data
				got, output := p.Run(gradOut), func() []float64 { return p.Run(nil).Out.Data }
				name := fmt.Sprint(l, " ", op, " ", r, " ", reducer)
				confirm(t, name+" lhs", p.LHS.Data, got.GradLHS.Data, gradOut, output)
				confirm(t, name+" rhs", p.RHS.Data, got.GradRHS.Data, gradOut, output)
			}
		}
	}
}

func TestAttentionGradientsMatchFiniteDifferences(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for depth, dot := range map[int]bool{1: false, 3: true} {
		a := Attention{Graph: graph, Dot: dot, Slope: 0.2, Mask: random(rng, 7, 2).Data,
			Operands: []Tensor{random(rng, 4, 2, depth), random(rng, 5, 2, depth), random(rng, 4, 2, 2), random(rng, 7, 2)}}
		gradOut := random(rng, 5, 2, 2).Data
		_, _, grads := a.Run(gradOut)
		for i, operand := range a.Operands {
			confirm(t, fmt.Sprint("dot ", dot, ", operand ", i), operand.Data, grads[i].Data, gradOut, func() []float64 {
				out, _, _ := a.Run(nil)
				return out.Data
			})
		}
	}
}
