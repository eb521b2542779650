package exec

import (
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/program"
)

// This file finds the memory of a program's values, and the rows of them that a pass reads.

func (x *Plan) height(v *program.Value) int {
	if v.Mapping.Absent() && v.Axis != abi.Shared {
		return x.graph.Count(v.Axis)
	}
	return v.Rows
}

// Buffer returns the place of an argument or a parameter.
func (x *Plan) Buffer(v *program.Value) *Buffer {
	if b := x.buffers[v]; b != nil {
		return b
	}
	b := &Buffer{dtype: v.Type, width: v.Width, isParameter: v.Kind == program.Parameter}
	if b.isParameter {
		b.base = allocate(v.Type.Size())
	} else {
		b.value = v
		b.height = x.height(v)
		x.arguments = append(x.arguments, b)
	}
	x.buffers[v] = b
	return b
}

// place returns the memory of any value, and allocates that memory on first use.
func (p *pass) place(v *program.Value) (*Buffer, error) {
	v = v.Memory()
	switch {
	case v.Kind == program.Rank:
		return p.ranks(v), nil
	case p.buffers[v] != nil || v.Kind == program.Argument || v.Kind == program.Parameter:
		return p.Buffer(v), nil
	case v.Kind == program.Scratch:
		p.buffers[v] = p.scratch(v.Type, v.Width, true)
		return p.buffers[v], nil
	}

	b, err := p.newBuffer(v.Type, p.height(v), v.Width)
	if err != nil {
		return nil, err
	}
	if v.Kind == program.InverseDegree {
		groups := p.ResultGroups()
		for row := range groups.Rows {
			b.SetFloat(row, 1/float64(max(groups.Degree(row), 1)))
		}
	}
	p.buffers[v] = b
	return b, nil
}

// ranks returns each edge's place within its row of the result, in the order of the pass.
func (p *pass) ranks(v *program.Value) *Buffer {
	groups := p.ResultGroups()
	isWide := v.Type == dtype.I64
	byEdge := index.Make(p.graph.Count(abi.Edge), isWide)
	for row := range groups.Rows {
		first := groups.Offset(row)
		for rank := range groups.Degree(row) {
			byEdge.Set(groups.Order.Map(first+rank), rank)
		}
	}
	ranks := index.Build(p.rows.Positions(), isWide, func(at int) int { return byEdge.At(p.rows.Order.Map(at)) })
	return &Buffer{dtype: v.Type, width: 1, base: ranks.Pointer(0), stride: v.Type.Size()}
}

// bindInput returns a stage input's buffer and row stream.
func (p *pass) bindInput(use program.Use) (input, error) {
	v := use.Value
	b, err := p.place(v)
	in := inOrder(use.Role, b).from(use.Offsets)
	switch {
	case v.Kind == program.Parameter || v.Kind == program.Rank || v.Kind == program.Scratch:
	case v.Axis == abi.Shared:
	case v.Kind != program.Temporary || v.Axis != abi.Edge || !v.Mapping.Absent():
		in.rows, in.access = p.rows.Stream(v.Axis, v.Mapping)
		if in.access == abi.Sequential && p.takesAnyOrder {
			in.access = abi.Gathered
		}
	case p.by != abi.Dst:
		// A temporary of edges lies in the order of the destinations.
		in.rows = p.graph.PositionsByDst()
		if !in.rows.Absent() {
			in.access = abi.Gathered
		}
	}
	return in, err
}

func (p *pass) bindInputs() (given inputs, err error) {
	given = make(inputs, len(p.stage.In))
	for i, use := range p.stage.In {
		if given[i], err = p.bindInput(use); err != nil {
			return nil, err
		}
	}
	return given, nil
}
