package aten

import (
	"slices"
	"strings"

	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/tensor"
)

// This file finds the logits that a trainer's loss is to see.

func (s *scope) endsInSoftmax(out argument) bool {
	return slices.ContainsFunc(s.Nodes, func(o operation) bool {
		isSoftmax := strings.HasPrefix(o.name(), "aten.softmax.") || strings.HasPrefix(o.name(), "aten._softmax.")
		return isSoftmax && len(o.Outputs) == 1 && o.Outputs[0].inner().Name == out.inner().Name
	})
}

// Logits returns a result, without any sigmoid or softmax at its end. A loss on logits would apply that twice.
func (m *Model) Logits(result int) *tensor.Node {
	out := m.Results[result].Node
	if m.Results[result].EndsInSoftmax {
		const least = 1e-30
		return tensor.Map(expr.Log(expr.Add(x, expr.Const(least))), out)
	}
	last := out
	for last.Op == tensor.OpReshape || last.IsRounding() {
		last = last.Args[0]
	}
	if last.Op == tensor.OpMap && last.Formula.Same(expr.Sigmoid(x)) {
		return last.Args[0].Reshape(out.Dims...)
	}
	return out
}
