package lower_test

import (
	"testing"

	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/lower"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/internal/testutil/irtest"
)

func TestASeriesOnShortRowsGetsItsOwnStage(t *testing.T) {
	for width, want := range map[int]string{
		4:  "t3 = x[i1] - e; t4 = exp(t3); a5[i0] = sum of t4 * e",
		16: "a5[i0] = sum of exp(x[i1] - e) * e",
	} {
		g := irtest.NewGraph()
		formula := expr.Mul(expr.Exp(expr.Sub(tensor.Arg(0), tensor.Arg(1))), tensor.Arg(1))
		out := g.Sum(tensor.Map(formula, g.Floats("x", g.Nodes, width).Take(g.Src), g.Floats("e", g.Edges, width)))
		c := expect.Must(lower.Compile(g.Builder, nodes{out}, lower.Options{Target: lower.Generator}))
		if got := stagesOf(c); got != want {
			t.Errorf("width %d: got %s, want %s", width, got, want)
		}
	}
}
