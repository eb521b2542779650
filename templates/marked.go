package templates

import (
	"fmt"
	"slices"

	"github.com/dave/jennifer/jen"

	"github.com/edgewise/edgewise/internal/cpu/space"
)

// This file writes the description of a marked function.

// declareMarked declares a kit.Marked around the literal of its kit.Function, and a variable for each program.
func declareMarked(f *jen.File, name string, m *space.Marked, function *jen.Statement) {
	all := m.Programs()
	nameOf := func(p *space.Program) string { return fmt.Sprint(name, "_program", slices.Index(all, p)) }
	description := fields{field("Function", function), field("Axes", axes(m))}.
		with(m.Tables != nil, "Tables", listOf(fromABI("Target"), each(m.Tables, target))).
		with(true, "Reducers", listOf(fromABI("Reducer"), each(m.Source.Reducers, reducer)))
	addProgram := func(name string, p *space.Program) {
		description = description.with(p != nil, name, jen.Op("&").Id(nameOf(p)))
	}
	addProgram("Forward", m.Forward)
	addProgram("Gradient", m.Gradient)
	addProgram("Overwriting", m.Overwriting)

	f.Line().Var().Id(name).Op("=").Add(fromKit("Marked")).Custom(onePerLine, description...)
	for _, p := range all {
		literal := programFields(p.Compiled).with(true, "Kernels", variantLists(p.Variants))
		f.Line().Var().Id(nameOf(p)).Op("=").Add(fromFlow("Program")).Custom(onePerLine, literal...)
	}
}

func each[T any](all []T, code func(T) *jen.Statement) (list []jen.Code) {
	for _, item := range all {
		list = append(list, code(item))
	}
	return list
}

func axes(m *space.Marked) *jen.Statement {
	return jen.Index().Add(fromKit("Axis")).ValuesFunc(func(g *jen.Group) {
		for _, axis := range m.Axes {
			g.Values(fields{field("Name", jen.Lit(axis.Name))}.
				with(axis.Fixed > 0, "Fixed", jen.Lit(axis.Fixed)).
				with(axis.Least > 0, "Least", jen.Lit(axis.Least))...)
		}
	})
}
