package lower

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/schedule"
)

// This file lowers the steps that are no sweeps. They are the same on every target.

var plainOps = map[tensor.Op]flow.Op{
	tensor.OpNumber:  flow.Constant,
	tensor.OpLength:  flow.Constant,
	tensor.OpIota:    flow.Iota,
	tensor.OpCompute: flow.Compute,
	tensor.OpConvert: flow.Convert,
	tensor.OpCopy:    flow.Copy,
	tensor.OpConcat:  flow.Concat,
	tensor.OpReduce:  flow.Reduce,
	tensor.OpTake:    flow.Take,
	tensor.OpFold:    flow.Fold,
	tensor.OpNonzero: flow.Nonzero,
	tensor.OpSort:    flow.Sort,
	tensor.OpScan:    flow.Scan,
	tensor.OpMask:    flow.Mask,
	tensor.OpCheck:   flow.Check,
	tensor.OpGuard:   flow.Guard,
	tensor.OpCall:    flow.Call,
	tensor.OpPack:    flow.Pack,
}

func (l *lowering) plain(s *step) {
	n := s.scheduled.First()
	s.Op = plainOps[n.Op]
	s.Function = n.Function
	s.Size = l.size(n.Size)
	s.Wraps = n.Wraps
	s.Descending = n.Descending
	s.Transposed = n.Transposed
	s.BF16 = n.IsBF16

	switch n.Op {
	case tensor.OpNumber:
		s.Number = n.Value
	case tensor.OpMask:
		s.Number = n.Rate
	case tensor.OpGuard:
		s.Number = n.Limit
	case tensor.OpConvert:
		s.Type = n.Type
	case tensor.OpCheck:
		s.Text = n.Complaint
	case tensor.OpTake, tensor.OpFold:
		s.Text = l.origin(n.Index().Entries)
	case tensor.OpCall:
		s.Text = n.Callee.Name
		s.Callee = n.Callee.Number
		for _, result := range s.scheduled.Stored {
			s.Results = append(s.Results, result.Result)
		}
	default:
	}

	for _, operand := range schedule.PlainOperands(n) {
		s.In = append(s.In, l.plainOperand(n, operand))
	}
}

func (l *lowering) plainOperand(n, operand *tensor.Node) flow.View {
	switch dims := operand.Dims; n.Op {
	case tensor.OpCopy:
		// With a last axis of length 1, a scalar needs no case of its own.
		view := l.view(operand, append(slices.Clip(dims), tensor.One)...)
		view.Strides = append(l.sizes(operand.View.Strides), nil)
		return view
	case tensor.OpReduce, tensor.OpScan, tensor.OpSort:
		return l.view(operand, tensor.Count(dims[:n.Axis]), dims[n.Axis], tensor.Count(dims[n.Axis+1:]))
	default:
		return l.view(operand, dims...)
	}
}
