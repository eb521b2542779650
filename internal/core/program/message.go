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
