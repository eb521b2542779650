package space

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/kit"
	"github.com/edgewise/edgewise/internal/frontend/einsum"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/lower"
	"github.com/edgewise/edgewise/internal/tensor/passes"
)

// Marked is a kit.Marked whose programs are still to be emitted.
type Marked struct {
	Source *einsum.Function
	Axes   []kit.Axis
	Tables []abi.Target

	Forward, Gradient, Overwriting *Program

	// widths has the width of each axis.
	widths []*einsum.Width
}

// AddMarked adds a user's message. source is the name of the function that it came from.
func (s *Subset) AddMarked(name, source string, m *einsum.Function) error {
	f, err := s.compileMarked(name, m, false)
	if err != nil {
		return fmt.Errorf("%s: %w", source, err)
	}
	message := "the message " + source
	if m.Score != nil {
		message += ", weighted by the softmax of its score"
	}
	form := f.Forms[0]
	for i, r := range m.Reducers {
		if i > 0 {
			f.Doc += "It also "
		}
		f.Doc += describeResult(r, form.Results[i].Name, message) + " "
		s.hasMean = s.hasMean || r == abi.Mean
	}
	f.Doc += describeShapes(slices.Concat(form.Results, form.Operands), f.Marked.Axes, f.Marked.Tables)
	f.Short = shortWay(f)
	s.Functions = append(s.Functions, f)
	return nil
}

// compileMarked compiles a message, or else its tangent: the function that takes the operands and then their changes.
// The gradient of the tangent is the change of the message's own gradient.
func (s *Subset) compileMarked(name string, source *einsum.Function, isTangent bool) (f *Function, err error) {
	defer tensor.Catch(&err)
	f = describeMarked(name, source, isTangent)
	m := f.Marked
	isForeign := func(r rune) bool { return r > '~' } // Assembly's symbols are ASCII.
	symbol := strings.Join(strings.FieldsFunc(strings.ToLower(name), isForeign), "")
	if isTangent {
		symbol += "_tangent"
	}
	hasGradient := !s.ForwardOnly && (!isTangent || !slices.Contains(source.Reducers, abi.Prod))

	// A program in f64 serves every type.
	l := source.Lower(dtype.F64)
	if isTangent {
		l.Tangent(hasGradient)
	}
	m.Forward = s.compileKernel(source, l, l.Results, symbol+"_out", false)
	if !hasGradient {
		return f, nil
	}
	gradients := l.Gradient(len(source.Operands))
	m.Gradient = s.compileKernel(source, l, gradients, symbol+"_grad", false)
	if !isTangent {
		m.Overwriting = s.compileKernel(source, l, gradients, symbol+"_grad", true)
	}
	return f, nil
}

// compileKernel returns nil if the program may read its outputs back, and gains nothing by that.
func (s *Subset) compileKernel(
	source *einsum.Function, l *einsum.Lowered, outputs []*tensor.Node, symbol string, readsOutputs bool,
) *Program {
	options := passes.Options{Target: lower.Generator, Kernel: &l.Graph, ReadsOutputs: readsOutputs}
	compiled, err := passes.Compile(l.Builder, outputs, options)
	if err != nil {
		tensor.Fail("%w", err)
	}
	if readsOutputs && !compiled.ReadsOutput() {
		return nil
	}
	return s.addProgram(compiled, symbol, source.Score != nil)
}

func describeMarked(name string, source *einsum.Function, isTangent bool) *Function {
	m := &Marked{Source: source}
	for i, w := range source.Widths {
		m.widths = append(m.widths, w)
		m.Axes = append(m.Axes, kit.Axis{Name: source.WidthNames[i], Least: w.Least})
	}
	var form Form
	for _, o := range source.Operands {
		form.Operands = append(form.Operands, m.array(o))
		if o.IsLookup {
			m.Tables = append(m.Tables, o.Target)
		}
	}
	for i := 0; isTangent && i < len(source.Operands); i++ {
		change := form.Operands[i]
		change.Name += "_change"
		form.Operands = append(form.Operands, change)
	}
	for _, r := range source.Results {
		form.Results = append(form.Results, m.array(r))
	}
	// The self-test's plain loops also go over the lengths of local arrays.
	for _, a := range source.Arrays() {
		m.array(a)
		if a.Over != nil {
			m.Axis(a.Over)
		}
	}

	f := &Function{Name: name, Marked: m, Forms: []Form{form}}
	for _, p := range source.Parameters {
		f.Parameters = append(f.Parameters, p.Name)
	}
	return f
}

// Axis returns the number of the axis that has a width.
func (m *Marked) Axis(w *einsum.Width) int {
	w = w.Root()
	isSame := func(other *einsum.Width) bool { return w == other || w.Fixed > 0 && w.Fixed == other.Fixed }
	if !slices.ContainsFunc(m.widths, isSame) {
		m.widths = append(m.widths, w)
		m.Axes = append(m.Axes, kit.Axis{Name: strconv.Itoa(w.Fixed), Fixed: w.Fixed})
	}
	return slices.IndexFunc(m.widths, isSame)
}

func (m *Marked) array(a *einsum.Array) kit.Array {
	described := kit.Array{Name: a.Name, Target: a.Target}
	for _, w := range a.Widths {
		described.Axes = append(described.Axes, m.Axis(w))
	}
	return described
}

// Programs lists the programs of a function, which need not be a marked one.
func (m *Marked) Programs() (all []*Program) {
	if m == nil {
		return nil
	}
	for _, p := range []*Program{m.Forward, m.Gradient, m.Overwriting} {
		if p != nil {
			all = append(all, p)
		}
	}
	return all
}
