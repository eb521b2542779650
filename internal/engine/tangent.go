package engine

import (
	"context"
	"slices"

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/strided"
)

// Tangent writes the change of a binary reduce's result for a change of one
// operand. The plan must be trusted, and its op must not contract.
func (p *Plan) Tangent(ctx context.Context, out *strided.Array, operand int, tangent *strided.Array) (err error) {
	r := p.op.(*reduction)
	s := r.sides[operand]
	p.output.hold(out)
	if s.grad.hold(tangent); s.tangent == nil {
		if s.tangent, err = r.planTangent(s); err != nil {
			return err
		}
	}
	if err := p.straightenInputs(ctx); err != nil {
		return err
	}
	return s.tangent.run(ctx, &p.output.buffer, false)
}

// planTangent reuses the gradient's kernel. Its term, a factor times the
// output's gradient, is also that factor times the operand's tangent, if it is
// summed by the output's rows in place of the operand's.
func (r *reduction) planTangent(s *side) (*pass, error) {
	key, stage := r.gradientKey(s)
	variants, length := r.catalog.Lookup(key, stage, r.layout.form), r.layout.length
	spread := func(offsets []int, _ bool) []int { return offsets }
	if variants[0].Output.Uniform {
		// A scalar's kernel would sum over the run, so each column becomes a run.
		variants, length, spread = r.catalog.Lookup(key, stage, abi.VectorVector), 1, r.eachColumn
	}
	isScalar := func(role abi.Role) bool {
		return role == abi.LHS && r.layout.form == abi.ScalarVector || role == abi.RHS && r.layout.form == abi.VectorScalar
	}
	p, given := r.newPass(r.groups, r.edgeBytes()), roles{}
	for _, role := range variants[0].Roles {
		in, err := r.gradientInput(p, role)
		if err != nil {
			return nil, err
		}
		shapedLike := role
		if role == abi.Grad {
			in, shapedLike = p.readMapped(&s.grad.buffer, s.target, s.mapping).from(s.offsets), s.role
		}
		given[role] = in.from(spread(in.offsets, isScalar(shapedLike)))
	}
	p.computeRows(variants, runs{length, spread(r.layout.out, false)}, r.output.width, given)
	return p, nil
}

// eachColumn turns the offsets of runs into those of their columns.
func (r *reduction) eachColumn(offsets []int, scalar bool) (columns []int) {
	for _, offset := range offsets {
		if scalar {
			columns = append(columns, slices.Repeat([]int{offset}, r.layout.length)...)
			continue
		}
		for column := range r.layout.length {
			columns = append(columns, offset+column)
		}
	}
	return columns
}
