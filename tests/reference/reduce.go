// Package reference computes what the kernels should, by plain float64 loops
// over the edges. It shares nothing with the generator or the library.
package reference

import "math"

// Tensor is a row-major array.
type Tensor struct {
	Shape []int
	Data  []float64
}

// Zeros returns a new tensor.
func Zeros(shape ...int) Tensor { return Tensor{shape, make([]float64, size(shape))} }

func size(shape []int) int {
	n := 1
	for _, length := range shape {
		n *= length
	}
	return n
}

// Graph is a list of edges.
type Graph struct {
	NumSrc, NumDst int
	Src, Dst       []int
}

// Count returns the number of rows for the target "u", "v" or "e".
func (g Graph) Count(target string) int {
	return map[string]int{"u": g.NumSrc, "v": g.NumDst, "e": len(g.Src)}[target]
}

func (g Graph) row(target string, mapping []int, edge int) int {
	row := edge
	switch target {
	case "u":
		row = g.Src[edge]
	case "v":
		row = g.Dst[edge]
	}
	if mapping != nil {
		return mapping[row]
	}
	return row
}

// Operand is a tensor with its target and optional mapping.
type Operand struct {
	Tensor
	Target  string
	Mapping []int
}

// ops gives each op's value and its two partial derivatives.
var ops = map[string]func(l, r float64) (value, dl, dr float64){
	"copy_lhs": func(l, _ float64) (float64, float64, float64) { return l, 1, 0 },
	"copy_rhs": func(_, r float64) (float64, float64, float64) { return r, 0, 1 },
	"add":      func(l, r float64) (float64, float64, float64) { return l + r, 1, 1 },
	"sub":      func(l, r float64) (float64, float64, float64) { return l - r, 1, -1 },
	"mul":      func(l, r float64) (float64, float64, float64) { return l * r, r, l },
	"div":      func(l, r float64) (float64, float64, float64) { return l / r, 1 / r, -l / (r * r) },
	"dot":      func(l, r float64) (float64, float64, float64) { return l * r, r, l },
}

// Reduce is a binary reduce. A copy takes the same operand on both sides.
type Reduce struct {
	Graph
	Op, Reducer string
	LHS, RHS    Operand
	// OutputMapping, if set, leads to OutputRows rows.
	OutputMapping []int
	OutputRows    int
	Fill          *float64
}

// Result holds the output, each element's winning edge or -1, and the gradients.
type Result struct{ Out, Winners, GradLHS, GradRHS Tensor }

// OutputShape returns the shape of the result.
func (p Reduce) OutputShape() []int {
	shape := append([]int{p.Count(p.resultTarget())}, p.broadcastShape()...)
	if p.OutputMapping != nil {
		shape[0] = p.OutputRows
	}
	if p.Op == "dot" && len(shape) > 1 {
		shape[len(shape)-1] = 1
	}
	return shape
}

func (p Reduce) resultTarget() string {
	if p.Reducer == "none" {
		return "e"
	}
	return "v"
}

func (p Reduce) broadcastShape() []int {
	l, r := p.LHS.Shape[1:], p.RHS.Shape[1:]
	shape := make([]int, max(len(l), len(r)))
	for i := range shape {
		shape[i] = 1
		for _, s := range [][]int{l, r} {
			if axis := i - len(shape) + len(s); axis >= 0 && s[axis] != 1 {
				shape[i] = s[axis]
			}
		}
	}
	return shape
}

// element returns where an edge reads the operand for an element of the broadcast row.
func (p Reduce) element(o Operand, edge int, full []int, flat int) int {
	offset, stride := 0, 1
	for i := 1; i < len(o.Shape); i++ {
		length, fullLength := o.Shape[len(o.Shape)-i], full[len(full)-i]
		offset += flat % fullLength % length * stride
		flat, stride = flat/fullLength, stride*length
	}
	return p.row(o.Target, o.Mapping, edge)*stride + offset
}

// Run computes the result, and the gradients too if gradOut is not nil.
func (p Reduce) Run(gradOut []float64) Result {
	shape, full, op := p.OutputShape(), p.broadcastShape(), ops[p.Op]
	result := Result{Zeros(shape...), Zeros(shape...), Zeros(p.LHS.Shape...), Zeros(p.RHS.Shape...)}
	width, terms := size(shape[1:]), 1
	if p.Op == "dot" && len(full) > 0 {
		terms = full[len(full)-1]
	}
	edgesOf := make([][]int, shape[0])
	for edge := range p.Src {
		if row := p.row(p.resultTarget(), p.OutputMapping, edge); row >= 0 {
			edgesOf[row] = append(edgesOf[row], edge)
		}
	}
	eachTerm := func(edge, column int, visit func(l, r int)) {
		for flat := column * terms; flat < (column+1)*terms; flat++ {
			visit(p.element(p.LHS, edge, full, flat), p.element(p.RHS, edge, full, flat))
		}
	}

	for at := range result.Out.Data {
		edges, column := edgesOf[at/width], at%width
		messages := make([]float64, len(edges))
		for i, edge := range edges {
			eachTerm(edge, column, func(l, r int) {
				value, _, _ := op(p.LHS.Data[l], p.RHS.Data[r])
				messages[i] += value
			})
		}
		value, shares, winner := p.fold(messages)
		result.Out.Data[at], result.Winners.Data[at] = value, -1
		if winner >= 0 {
			result.Winners.Data[at] = float64(edges[winner])
		}
		for i, edge := range edges {
			if gradOut == nil || winner >= 0 && winner != i {
				continue
			}
			eachTerm(edge, column, func(l, r int) {
				_, dl, dr := op(p.LHS.Data[l], p.RHS.Data[r])
				result.GradLHS.Data[l] += gradOut[at] * shares[i] * dl
				result.GradRHS.Data[r] += gradOut[at] * shares[i] * dr
			})
		}
	}
	return result
}

// fold returns the reduced value, its derivative by each message, and the winner or -1.
func (p Reduce) fold(messages []float64) (value float64, shares []float64, winner int) {
	shares, winner = make([]float64, len(messages)), -1
	switch {
	case len(messages) == 0 && p.Fill != nil:
		value = *p.Fill
	case p.Reducer == "prod":
		value = 1
		for i, m := range messages {
			shares[i], value = value, value*m
		}
		after := 1.0
		for i := len(messages) - 1; i >= 0; i-- {
			shares[i], after = shares[i]*after, after*messages[i]
		}
	case p.Reducer == "max" || p.Reducer == "min":
		for i, m := range messages {
			better := m > value && p.Reducer == "max" || m < value && p.Reducer == "min"
			if i == 0 || better || math.IsNaN(m) && !math.IsNaN(value) {
				value, winner, shares[i] = m, i, 1
			}
		}
	default:
		for i, m := range messages {
			if shares[i] = 1; p.Reducer == "mean" {
				shares[i] /= float64(len(messages))
			}
			value += m * shares[i]
		}
	}
	return value, shares, winner
}
