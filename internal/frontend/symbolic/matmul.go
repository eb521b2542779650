package symbolic

import (
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/shape"
)

// MatMul is the matrix product. Any axes before the last two broadcast.
var MatMul = Op{Name: "MatMul", Infer: inferMatMul, Build: buildMatMul}

func inferMatMul(in []Type, _ shape.Bounds) (Type, error) {
	a, b := in[0].Bounds, in[1].Bounds
	if len(a) < 2 || len(b) < 2 || !MayEqual(a[len(a)-1], b[len(b)-2]) {
		return Type{}, fmt.Errorf("the shapes are %v and %v, want (m, k) and (k, n)", a, b)
	}
	if t := in[0].DType; t != in[1].DType || t != dtype.F32 && t != dtype.F64 {
		return Type{}, fmt.Errorf("the inputs are %v, want both f32 or both f64", list(in...))
	}
	batch, err := shape.BroadcastBounds(a[:len(a)-2], b[:len(b)-2])
	return in[0].WithBounds(slices.Concat(batch, shape.Bounds{a[len(a)-2], b[len(b)-1]})...), err
}

func buildMatMul(c *Context) *tensor.Node {
	in := c.broadcast(c.Result.Bounds[:c.Result.rank()-2], 2, c.aligned(0, 2)...)
	a, b := in[0], in[1]
	columns, rows := a.Rank()-1, b.Rank()-2
	depth := prefer(columns, a.Dims[columns], b.Dims[rows])
	return c.Conform(a, a.With(columns, depth)).MatMul(c.Conform(b, b.With(rows, depth)))
}
