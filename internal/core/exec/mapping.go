package exec

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/core/topology"
)

// ByMapping is for a [Host]. It sorts the edges by their rows in a gradient, or else in the result.
// It leaves out the edges that the result drops.
func ByMapping(x *Plan, v *program.Value) topology.Grouping {
	result := x.arrays.Result
	if !slices.Contains(x.arrays.Changes, v) {
		if result.Mapping.Absent() {
			return x.graph.By(result.Axis)
		}
		if x.byResult == nil {
			groups := x.graph.ByKey(x.rowsOf(result), result.Rows)
			x.byResult = &groups
		}
		return *x.byResult
	}
	rows, resultRows := x.rowsOf(v), x.rowsOf(result)
	return x.graph.ByKey(index.Build(x.graph.Count(abi.Edge), x.graph.Wide(), func(edge int) int {
		if resultRows.Map(edge) == index.Skip {
			return index.Skip
		}
		return rows.Map(edge)
	}), x.height(v))
}

// rowsOf returns each edge's row in a value.
func (x *Plan) rowsOf(v *program.Value) index.List { return v.Mapping.Take(x.graph.Rows(v.Axis)) }
