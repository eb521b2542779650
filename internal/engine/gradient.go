package engine

import (
	"context"

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/dtype"
	"github.com/edgewise/edgewise/internal/index"
	"github.com/edgewise/edgewise/internal/topology"
)

func (r *reduction) backward(ctx context.Context, accumulate bool) (err error) {
	restored := r.stateIsFresh
	for _, s := range r.sides {
		if s.grad.array == nil {
			continue
		}
		if s.gradient == nil {
			if s.gradient, err = r.planGradient(s); err != nil {
				return err
			}
		}
		if r.saving != nil && !restored {
			if err := r.saving.run(ctx, nil, false); err != nil {
				return err
			}
			restored = true
		}
		if err := s.gradient.run(ctx, &s.grad.buffer, accumulate); err != nil {
			return err
		}
	}
	return nil
}

// planGradient builds a sum over the edges that read each of the operand's
// rows. Each row has one writer and one order, so nothing needs an atomic.
func (r *reduction) planGradient(s *side) (runner, error) {
	if r.saving == nil && r.savesState() {
		if err := r.planSaving(); err != nil {
			return nil, err
		}
	}
	key, stage := r.gradientKey(s)
	if len(r.sides) == 2 && r.grads[0].array != nil && r.grads[1].array != nil {
		key.Pass = abi.GradBoth
	}
	variants := r.catalog.Lookup(key, stage, r.layout.form)

	if factor := variants[0].Factor; factor != 0 && r.scatters(s) {
		return r.newScatter(s, factor)
	}
	p := r.newPass(r.groupByOperand(s, variants[0].Output.Uniform), r.edgeBytes())
	given := roles{}
	for _, role := range variants[0].Roles {
		in, err := r.gradientInput(p, role)
		if err != nil {
			return nil, err
		}
		given[role] = in
	}
	p.computeRows(variants, runs{r.layout.length, s.offsets}, s.width, given)
	return p.tuned(), nil
}

func (r *reduction) gradientKey(s *side) (abi.Key, abi.Stage) {
	key, stage := r.key, abi.DeriveLHS
	if key.Pass = abi.GradLHS; s.role == abi.RHS {
		key.Pass, stage = abi.GradRHS, abi.DeriveRHS
	}
	return key, stage
}

func (r *reduction) groupByOperand(s *side, contracts bool) topology.Grouping {
	if s.mapping.Absent() && r.outputMapping.Absent() {
		return r.naturalGroups(s.target, contracts)
	}
	rows, outputRows := s.mapping.Take(r.graph.Rows(s.target)), r.outputRows()
	return r.graph.ByKey(index.Build(r.graph.Count(abi.Edge), r.graph.Wide(), func(edge int) int {
		if outputRows.Map(edge) == index.Skip {
			return index.Skip
		}
		return rows.Map(edge)
	}), s.dims[0])
}

func (r *reduction) gradientInput(p *pass, role abi.Role) (input, error) {
	likeOutput := func(b *buffer) input { return p.readMapped(b, r.result, r.outputMapping).from(r.layout.out) }
	switch role {
	case abi.Grad:
		return likeOutput(&r.gradOut.buffer), nil
	case abi.Product:
		return likeOutput(r.saving.saved[0]), nil
	case abi.Winner, abi.Others:
		return likeOutput(r.saving.saved[1]), nil
	case abi.Scale:
		scales, err := r.inverseDegrees()
		return likeOutput(scales).from(nil), err
	case abi.Rank:
		return inOrder(r.ranks(&p.rows)), nil
	default:
		s := r.sides[0]
		if role == abi.RHS {
			s = r.sides[len(r.sides)-1]
		}
		return p.readMapped(&s.buffer, s.target, s.mapping).from(s.offsets), nil
	}
}

func (r *reduction) inverseDegrees() (*buffer, error) {
	scales, err := newBuffer(r.wide, r.groups.Rows, 1)
	for row := 0; row < r.groups.Rows && err == nil; row++ {
		scales.setFloat(row, 1/float64(max(r.groups.Degree(row), 1)))
	}
	return scales, err
}

// ranks returns each edge's place within its row of the output, in the given order.
func (r *reduction) ranks(order *topology.Grouping) *buffer {
	t := r.data.Rank()
	byEdge := index.Make(r.graph.Count(abi.Edge), t == dtype.I64)
	for row := range r.groups.Rows {
		first := r.groups.Offset(row)
		for rank := range r.groups.Degree(row) {
			byEdge.Set(r.groups.Order.Map(first+rank), rank)
		}
	}
	ranks := index.Build(order.Positions(), t == dtype.I64, func(p int) int { return byEdge.At(order.Order.Map(p)) })
	return &buffer{dtype: t, width: 1, base: ranks.Pointer(0), stride: t.Size()}
}
