package program

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
)

// Message computes a formula on each edge and reduces it: one of DGL's kernels.
type Message struct {
	Signature
	Kernels Kernels
	Reducer abi.Reducer
	// Uses has the operands, and Runs has the runs of the result.
	Uses []Use
	Runs Runs
	// Fill, if set, is the result of a row without edges.
	Fill *float64
	// Saves makes the forward program keep the states.
	Saves bool
	// InEdgeOrder keeps even small results of edges from being computed by destination.
	InEdgeOrder bool

	rank, scale *Value
}

// Kernels finds the code of a message.
type Kernels interface {
	// Computing returns the variants for the result. Variants that save also fill the states.
	Computing(saves bool) []abi.Variant
	Deriving(operand int) []abi.Variant
}

// Complete adds the values that follow from the others.
func (m *Message) Complete() {
	wide := *m.Result
	wide.Type = wide.Type.Wide()
	m.rank = &Value{Name: "rank", Kind: Rank, Axis: abi.Edge, Type: wide.Type.Rank(), Width: 1}
	m.scale = wide.Like("scale", InverseDegree)
	m.scale.Width = 1
	switch m.Reducer {
	case abi.Max, abi.Min:
		m.States[1] = wide.Like("winner", State)
		m.States[1].Type = m.rank.Type
	case abi.Prod:
		m.States = [2]*Value{wide.Like("product", State), wide.Like("others", State)}
	default:
	}
}

// stage reads what the variants need among the given values and the message's own.
func (m *Message) stage(variants []abi.Variant, out *Value, runs Runs, given ...Use) *Stage {
	s := &Stage{Op: Fold, By: out.Axis, Variants: variants, Out: out, Runs: runs, IsPlain: true}
	given = append(slices.Concat(given, m.Uses),
		Use{abi.Grad, m.GradResult, m.Runs.Offsets}, Use{abi.Scale, m.scale, nil}, Use{abi.Rank, m.rank, nil},
		Use{abi.Product, m.States[0], m.Runs.Offsets},
		Use{abi.Winner, m.States[1], m.Runs.Offsets}, Use{abi.Others, m.States[1], m.Runs.Offsets})
	for _, role := range variants[0].Roles {
		s.In = append(s.In, given[slices.IndexFunc(given, func(use Use) bool { return use.Role == role })])
	}
	if out.Axis != abi.Edge {
		return s
	}

	// Small results are cheaper to scatter than the destinations' rows are to gather.
	s.Op = Map
	isDst := func(v *Value) bool { return v.Axis == abi.Dst }
	if variants[0].Contracts && !m.InEdgeOrder && (isDst(m.Result) || slices.ContainsFunc(m.Operands, isDst)) {
		s.By = abi.Dst
	}
	return s
}

// Forward implements [Operation].
func (m *Message) Forward(p *Program) {
	saves := m.States[1] != nil && (m.Saves || m.Report != nil)
	p.Add(Sweep{m.compute(saves)})
	if m.Report != nil {
		p.Add(Sweep{{Op: Winners, By: abi.Dst, In: []Use{{Value: m.States[1]}}, Out: m.Report, IsPlain: true}})
	}
}

func (m *Message) compute(saves bool) *Stage {
	s := m.stage(m.Kernels.Computing(saves), m.Result, m.Runs)
	if saves {
		s.States = m.States
	}
	s.Reduce(m.Reducer, m.Fill)
	return s
}

// Gradient implements [Differentiable]. Each gradient is a sum over the edges that read a row of
// the operand. That row has one writer and one order, so nothing needs an atomic.
func (m *Message) Gradient(p *Program, r Request) {
	if !r.Saved && m.States[1] != nil {
		s := m.compute(true)
		s.Out = nil
		p.Add(Sweep{s})
	}
	for i, out := range m.Changes {
		if !r.Wanted[i] {
			continue
		}
		s := m.stage(m.Kernels.Deriving(i), out, Runs{m.Runs.Length, m.Uses[i].Offsets})
		if s.Op == Fold && s.Variants[0].Factor != 0 && out.Width == m.Result.Width {
			s.Op = Scatter
		}
		p.Add(Sweep{s})
	}
}

// TangentWith adds the stage of a tangent, with variants of the operand's gradient that do not contract.
// Their term, a factor times the result's gradient, is also that factor times the operand's tangent,
// if it is summed by the result's rows in place of the operand's. If isScalar is set, each column becomes a run.
func (m *Message) TangentWith(p *Program, operand int, variants []abi.Variant, isScalar func(abi.Role) bool) {
	own := m.Uses[operand]
	s := m.stage(variants, m.Result, m.Runs, Use{abi.Grad, m.Changes[operand], own.Offsets})
	if isScalar != nil {
		s.Runs = Runs{1, m.eachColumn(m.Runs.Offsets, false)}
		for i, use := range s.In {
			s.In[i].Offsets = m.eachColumn(use.Offsets, isScalar(use.Role) || use.Role == abi.Grad && isScalar(own.Role))
		}
	}
	p.Add(Sweep{s})
}

// eachColumn turns the offsets of runs into those of their columns.
func (m *Message) eachColumn(offsets []int, isScalar bool) (columns []int) {
	for _, offset := range offsets {
		for range m.Runs.Length {
			columns = append(columns, offset)
			if !isScalar {
				offset++
			}
		}
	}
	return columns
}
