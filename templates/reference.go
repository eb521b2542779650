package templates

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/cpu/space"
	"github.com/edgewise/edgewise/internal/frontend/einsum"
	"github.com/edgewise/edgewise/internal/tensor/formula"
)

// This file writes a user's message as plain loops in float64,
// from its formulas before they are lowered.

func markedReference(s *space.Marked) *jen.Statement {
	m := s.Source
	message := plainArray(s, m.Message)
	if m.Score != nil {
		return fromKitTest("SoftmaxSum").Call(message, plainArray(s, &einsum.Array{Op: einsum.Map, Term: m.Score}))
	}
	return fromKitTest("ReduceEach").CallFunc(func(g *jen.Group) {
		g.Add(message)
		for _, r := range m.Reducers {
			g.Add(reducer(r))
		}
	})
}

// plainLoops knows the slice that holds each array.
type plainLoops struct {
	*space.Marked
	slices map[*einsum.Array]string
}

func plainArray(s *space.Marked, root *einsum.Array) *jen.Statement {
	p := plainLoops{s, map[*einsum.Array]string{root: "out"}}
	for i, o := range s.Source.Operands {
		p.slices[o] = fmt.Sprintf("in[%d]", i)
	}
	return messageFunc(func(g *jen.Group) {
		for i, a := range s.Source.Needed(root) {
			if !a.IsDefined() {
				continue
			}
			if a != root {
				p.slices[a] = fmt.Sprint("a", i)
				size := "1"
				for _, w := range a.Widths {
					size += "*" + p.width(w)
				}
				g.Id(p.slices[a]).Op(":=").Make(jen.Index().Float64(), jen.Id(strings.TrimPrefix(size, "1*")))
			}
			p.fill(g, a, 0)
		}
	})
}

func (p plainLoops) width(w *einsum.Width) string { return fmt.Sprintf("widths[%d]", p.Axis(w)) }

// element returns the Go for an element.
func (p plainLoops) element(e einsum.Element) string {
	switch e.Op {
	case einsum.Parameter:
		return fmt.Sprintf("in[%d][%d]", len(p.Source.Operands), slices.Index(p.Source.Parameters, e.Array))
	case einsum.Length:
		return "float64(" + p.width(e.Over) + ")"
	case einsum.Position:
		return "float64(" + e.At[0].String() + ")"
	default:
	}
	offset := "0"
	for axis, i := range e.At {
		if axis == 0 {
			offset = i.String()
		} else {
			offset = fmt.Sprintf("(%s)*%s+%v", offset, p.width(e.Widths[axis]), i)
		}
	}
	return p.slices[e.Array] + "[" + offset + "]"
}

// fill writes the loops over the array's indices from the given one on.
func (p plainLoops) fill(g *jen.Group, a *einsum.Array, i einsum.Index) {
	loop := func(w *einsum.Width, body func(*jen.Group)) {
		g.For(jen.Id(i.String()).Op(":=").Range().Id(p.width(w))).BlockFunc(body)
	}
	if int(i) < len(a.Widths) {
		loop(a.Widths[i], func(g *jen.Group) { p.fill(g, a, i+1) })
		return
	}
	own := p.element(einsum.Element{Array: a, At: einsum.Counting(len(a.Widths))})
	term := a.Term.Rewrite(func(n *expr.Expr) *expr.Expr {
		if n.Op == expr.OpVar {
			return expr.Var(p.element(p.Source.Element(n)), true)
		}
		return formula.Simplify(n)
	}).Lower()
	assign := func(g *jen.Group) {
		code := doubleScope().nested(g, []*expr.Expr{term}).code(term)
		g.Id(own).Op("=").Add(code)
	}
	switch a.Op {
	case einsum.Map:
		if a.Widths == nil { // Its temporaries need a scope.
			g.BlockFunc(assign)
		} else {
			assign(g)
		}
	case einsum.Peak:
		g.Id(own).Op("=").Qual("math", "Inf").Call(jen.Lit(-1))
		term = expr.Max(expr.Var(own, true), term)
		loop(a.Over, assign)
	default:
		term = expr.Add(expr.Var(own, true), term)
		loop(a.Over, assign)
	}
}
