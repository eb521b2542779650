package tensor_test

import (
	"testing"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/internal/testutil/irtest"
)

func TestVerifyFindsEachKindOfDamage(t *testing.T) {
	// The program is fold(relu(take(product(x, w)))).
	type layer struct{ product, take, relu, fold *tensor.Node }
	for want, damage := range map[string]func(layer){
		"it has 1 operands":            func(l layer) { l.take.Args = l.take.Args[:1] },
		"another op's attribute: wrap": func(l layer) { l.relu.Wraps = true },
		"needs the later node":         func(l layer) { l.take.ID = 0 },
		"belongs to another builder":   func(l layer) { l.take.Builder = tensor.NewBuilder() },
		"in1, which is no operand":     func(l layer) { l.relu.Formula = expr.Abs(tensor.Arg(1)) },
		"stored as f64":                func(l layer) { l.fold.Types = tensor.TypesOf(dtype.F64) },
		"no list of integers":          func(l layer) { l.fold.Args[1] = l.relu },
		"operands give the shape":      func(l layer) { l.fold.Dims = l.fold.With(1, tensor.Fixed(9)) },
		"its matrices the depth 5":     func(l layer) { l.product.Transposed = true },
		"where its view says":          func(l layer) { l.fold.View.Base = l.relu },
	} {
		g := irtest.NewGraph()
		rows := g.Linear(g.Floats("x", g.Nodes, 3), "w", 5)
		l := layer{product: rows.View.Base, take: rows.Take(g.Src)}
		l.relu = irtest.ReLU(l.take)
		l.fold = g.Sum(l.relu)
		expect.NoError(t, tensor.Verify(l.fold))

		damage(l)
		expect.Error(t, tensor.Verify(l.fold), want)
	}
}
