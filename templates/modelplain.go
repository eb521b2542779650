package templates

import (
	"cmp"
	"fmt"

	"github.com/dave/jennifer/jen"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor/lower"
)

// This file writes the steps of a model that are no sweeps, as calls of the functions that the library runs them with.

func (w *runWriter) refuse(what string) {
	w.unsupported = cmp.Or(w.unsupported, fmt.Errorf("a generated package has no code for %s", what))
}

func check(g *jen.Group, function string, args ...jen.Code) {
	g.Id("r").Dot("Check").Call(fromFlow(function).Call(args...))
}

func (w *runWriter) bounds(rows flow.Size, wraps bool, origin string) *jen.Statement {
	return fromFlow("Bounds").Values(fields{field("Rows", w.size(rows))}.
		with(wraps, "Wraps", jen.True()).
		with(origin != "", "Origin", jen.Lit(origin))...)
}

// plainSteps names the module again whenever it differs, or the step before may have been skipped.
func (w *runWriter) plainSteps(g *jen.Group, steps []int) {
	var all []statement
	for i, number := range steps {
		s := w.Steps[number]
		changes := w.changesOfStep(s)
		code := jen.CustomFunc(jen.Options{Separator: "\n"}, func(g *jen.Group) {
			if i == 0 || s.Where != w.Steps[steps[i-1]].Where || changes != all[i-1].changes {
				enter(g, s.Where)
			}
			w.plainStep(g, s)
		})
		all = append(all, statement{changes, code})
	}
	w.whenChanged(g, all...)
}

func (w *runWriter) plainStep(g *jen.Group, s flow.Step) {
	w.provide(g, s.Out...)
	switch s.Op {
	case flow.Guard:
		cancels := fromFlow("Cancels").Call(w.elements(s.In[0]), w.elements(s.In[1]), number(s.Number))
		g.Id("r").Dot("Guard").Call(cancels)
	case flow.Check:
		w.checkStep(g, s)
	default:
		w.arrayStep(g, s, w.array(s.Out[0]))
		w.setLength(g, s.Out[0])
	}
}

// arrayStep writes a step with one result.
func (w *runWriter) arrayStep(g *jen.Group, s flow.Step, out *jen.Statement) {
	in := func(i int) *jen.Statement { return w.elements(s.In[i]) }
	axis := func(i int) *jen.Statement { return w.size(s.In[0].Dims[i]) }
	function := fromFlow(functionNames[s.Function])
	outType := w.Arrays[s.Out[0]].Type
	switch s.Op {
	case flow.Constant:
		g.Add(fromABI("Set")).Call(out, w.constant(s, outType))
	case flow.Iota:
		g.Add(fromFlow("Enumerate")).Call(out)
	case flow.Convert:
		check(g, "ConvertAll", out, in(0))
		if outType == dtype.I64 && s.Type != dtype.I64 {
			g.Add(fromFlow("WrapAll")).Call(out, typeName(s.Type))
		}
	case flow.Concat:
		args := []jen.Code{out}
		for i := range s.In {
			args = append(args, in(i))
		}
		check(g, "Join", args...)
	case flow.Scan:
		sum := jen.Int64()
		if outType.IsFloat() {
			sum = jen.Float64()
		}
		g.Id("r").Dot("Check").Call(fromFlow("RunningSums").Types(sum).Call(out, in(0), axis(1), axis(2)))
	case flow.Sort:
		check(g, "SortRows", out, in(0), axis(1), jen.Lit(s.Descending))
	case flow.Copy:
		view := s.In[0]
		args := []jen.Code{out, fromSweep("From").Call(w.array(view.Array), w.size(view.Offset))}
		for i := range view.Dims {
			args = append(args, w.size(view.Dims[i]), w.size(view.Strides[i]))
		}
		check(g, "CopyStrided", args...)
	case flow.Compute:
		check(g, "Combine", function, out, in(0), in(1))
	case flow.Take:
		check(g, "TakeIntegers", out, in(0), in(1), w.bounds(s.In[0].Dims[0], s.Wraps, s.Text))
	case flow.Fold:
		check(g, "FoldIntegers", function, out, in(0), in(1), w.bounds(w.Arrays[s.Out[0]].Dims[0], s.Wraps, s.Text))
	case flow.Reduce:
		check(g, "ReduceIntegers", function, out, in(0), axis(1), axis(2))
	case flow.Nonzero:
		check(g, "FindNonzero", out, in(0))
	case flow.Pack:
		w.packStep(g, s, out)
	default:
		w.refuse("a " + lower.StepName(s.Op))
	}
}

// constant writes the value of a Constant, in the type of its array.
func (w *runWriter) constant(s flow.Step, t dtype.Type) *jen.Statement {
	switch {
	case s.Size != nil:
		return goType(t).Call(w.integer(s.Size))
	case t == dtype.I64:
		return jen.Lit(int64(s.Number))
	case t == dtype.F32:
		// A literal beyond the type's range would not compile.
		return goType(t).Call(number(float64(float32(s.Number))))
	}
	return number(s.Number)
}

// checkStep puts the further operands' elements at the first zero into the complaint.
func (w *runWriter) checkStep(g *jen.Group, s flow.Step) {
	place := jen.Id("place")
	args := []jen.Code{jen.Lit(s.Text)}
	for _, v := range s.In[1:] {
		args = append(args, fromFlow("FormatElement").Call(w.elements(v), place))
	}
	find := jen.Add(place).Op(":=").Qual("slices", "Index").Call(w.elements(s.In[0]), jen.Lit(0))
	g.If(find, jen.Add(place).Op(">=").Lit(0)).BlockFunc(func(g *jen.Group) { check(g, "Complain", args...) })
}
