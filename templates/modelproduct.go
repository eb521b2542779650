package templates

import (
	"fmt"

	"github.com/dave/jennifer/jen"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/core/matmul"
	"github.com/edgewise/edgewise/internal/tensor"
)

// This file writes the matrix products of a model's sweeps.

// packStep takes matrices as [keys, heads, depth, columns], or with the last two axes exchanged.
func (w *runWriter) packStep(g *jen.Group, s flow.Step, out jen.Code) {
	dims := s.In[0].Dims
	depth, columns := dims[2], dims[3]
	if s.Transposed {
		depth, columns = columns, depth
	}
	described := jen.Op("&").Add(fromSweep("Product")).Values(fields{}.
		with(!w.symbolic(dims[1]).IsOne(), "Matrices", w.size(dims[1])).
		with(true, "Depth", w.size(depth)).
		with(true, "Columns", w.size(columns)).
		with(s.BF16, "BF16", jen.True())...)
	g.Add(fromSweep("Pack")).Call(jen.Id("r"), out, w.elements(s.In[0]), described, jen.Lit(s.Transposed))
}

// perHead returns the width of one head's part of a value's row.
func (s *sweepWriter) perHead(stage flow.Stage, use flow.Use) tensor.Size {
	width, isExact := s.symbolic(s.Values[use.Value].Width).Over(s.symbolic(stage.Dims[0]))
	if !isExact {
		s.refuse("a product whose heads do not divide its rows")
	}
	return width
}

// productShape returns the first fields of a sweep.Product.
func (s *sweepWriter) productShape(stage flow.Stage, depth, columns tensor.Size) fields {
	return fields{}.
		with(!s.symbolic(stage.Dims[0]).IsOne(), "Heads", s.size(stage.Dims[0])).
		with(!s.symbolic(stage.Dims[1]).IsOne(), "Matrices", s.size(stage.Dims[1])).
		with(true, "Depth", s.length(depth)).
		with(true, "Columns", s.length(columns))
}

var activationNames = map[abi.Activation]string{abi.ReLU: "ReLU", abi.LeakyReLU: "LeakyReLU"}

// product takes the code of the stage's inputs: the matrices, the vectors, and the operands of the epilogue.
func (s *sweepWriter) product(g *jen.Group, stage flow.Stage, out jen.Code, in []jen.Code) {
	form := stage.Product
	if !form.IsPacked {
		s.refuse("a product whose matrices are not packed")
	}
	all := s.productShape(stage, s.perHead(stage, stage.In[1]), s.perHead(stage, stage.Out)).
		with(form.BF16, "BF16", jen.True()).
		with(form.Bias > 0, "Bias", in[form.Bias]).
		with(form.Addend > 0, "Addend", in[form.Addend]).
		with(form.Activation != abi.NoActivation, "Activation", fromABI(activationNames[form.Activation])).
		withNumber("Slope", form.Slope).
		with(form.Gate > 0, "Gate", in[form.Gate]).
		with(form.Residual > 0, "Residual", in[form.Residual])
	described := jen.Op("&").Add(fromSweep("Product"))
	if len(in) > 2 {
		described.Custom(onePerLine, all...)
	} else {
		described.Values(all...)
	}
	g.Id("t").Dot("Multiply").Call(out, in[1], in[0], described)
}

// outer writes a sum of outer products, which is a product whose depth is the sweep's rows.
func (s *sweepWriter) outer(g *jen.Group, stage flow.Stage, out jen.Code, in []jen.Code) {
	total := s.Values[stage.Out.Value]
	columns := s.perHead(stage, stage.In[1])
	s.addTotal(total)

	// A row of scratch must have room for whole panels.
	padded := columns.Plus(tensor.Fixed(matmul.PanelColumns(s.step.Type)))
	packed := jen.Id(fmt.Sprint("packed", stage.Out.Value))
	g.Add(packed).Op(":=").Add(s.newScratch(padded))
	described := jen.Op("&").Add(fromSweep("Product")).
		Values(s.productShape(stage, s.perHead(stage, stage.In[0]), columns)...)
	g.Id("t").Dot("Outer").Call(s.size(total.Width), out, in[0], in[1], packed, described)
}
