package space

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/kit"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/frontend/einsum"
)

// Script is a kit.Script whose variants are still to be emitted.
type Script struct {
	kit.Script
	Source            *einsum.Function
	Forward, Gradient []Sweep
	// IsJoint is true if some sweep is more than one plain step, and Multiplies if it has a matrix product.
	IsJoint, Multiplies bool

	// widths holds those of kit.Script.Widths.
	widths []*einsum.Width
}

// Sweep is a kit.Sweep likewise.
type Sweep struct {
	By    abi.Target
	Steps []Step
}

// Step is a kit.Step likewise.
type Step struct {
	kit.Step
	Formula  string
	Variants []Variant
	Shortcut *Step
}

// AddCustom adds a user's message. source is the name of the function that it came from.
func (s *Subset) AddCustom(name, source string, m *einsum.Function) error {
	f, err := s.compile(name, strings.ToLower(name), m, len(m.Operands))
	if err != nil {
		return err
	}
	form, message := f.Forms[0], "the message "+source
	if m.Score != nil {
		message += ", weighted by the softmax of its score"
	}
	for i, r := range m.Reducers {
		if i > 0 {
			f.Doc += "It also "
		}
		f.Doc, s.hasMean = f.Doc+describeResult(r, form.Results[i].Name, message)+" ", s.hasMean || r == abi.Mean
	}
	f.Doc += describeShapes(slices.Concat(form.Results, form.Operands), f.Script.Widths, f.Script.Tables)
	s.Functions = append(s.Functions, f)
	return nil
}

// addTangent gives a user's message the function that takes its operands and then
// their changes. The gradient of that is the change of the message's own gradient.
func (s *Subset) addTangent(f *Function) error {
	m := f.Script.Source
	tangent, err := m.Tangent()
	if err != nil {
		return err
	}
	derived := len(m.Operands)
	if slices.Contains(m.Reducers, abi.Prod) {
		derived = 0
	}
	f.Tangent, err = s.compile(f.Name, strings.ToLower(f.Name)+"_tangent", tangent, derived)
	return err
}

// scripter turns one function into steps.
type scripter struct {
	*Subset
	*Script
	function *Function
	symbol   string
}

// compile derives the first so many operands.
func (s *Subset) compile(name, symbol string, m *einsum.Function, derived int) (*Function, error) {
	script := &Script{Source: m}
	f := &Function{Name: name, Script: script}
	for i, w := range m.Widths {
		script.widths, script.Widths = append(script.widths, w), append(script.Widths, kit.Width{Name: m.WidthNames[i], Least: w.Least})
	}
	var form Form
	var results []*einsum.Array
	for _, o := range m.Operands {
		if form.Operands = append(form.Operands, script.array(o)); o.IsLookup && !slices.Contains(script.Tables, o.Target) {
			script.Tables = append(script.Tables, o.Target)
		}
	}
	for _, r := range m.Results {
		form.Results, results = append(form.Results, script.array(r)), append(results, r.Into)
	}
	for _, a := range slices.Concat(m.Operands, m.Gradients, results, m.Seeds, m.Parameters) {
		script.Names = append(script.Names, a.Name)
	}
	f.Forms, f.Parameters = []Form{form}, script.Names[len(script.Names)-len(m.Parameters):]

	c := scripter{s, script, f, symbol}
	script.Forward = c.sweeps(m.Results)
	if s.ForwardOnly || derived == 0 {
		return f, nil
	}
	gradients, err := m.Gradient(derived)
	if err == nil {
		script.Gradient = c.sweeps(gradients)
	}
	return f, err
}

// Axis returns a width's number.
func (s *Script) Axis(w *einsum.Width) int {
	w = w.Root()
	number := slices.IndexFunc(s.widths, func(other *einsum.Width) bool { return w == other || w.Fixed > 0 && w.Fixed == other.Fixed })
	if number < 0 {
		number, s.widths = len(s.widths), append(s.widths, w)
		s.Widths = append(s.Widths, kit.Width{Name: strconv.Itoa(w.Fixed), Fixed: w.Fixed})
	}
	return number
}

func (s *Script) array(a *einsum.Array) kit.Array {
	described := kit.Array{Name: a.Name, Target: a.Target}
	for _, w := range a.Widths {
		described.Axes = append(described.Axes, s.Axis(w))
	}
	return described
}

// declare adds an array to the locals, unless it is the caller's or there already.
func (s *Script) declare(a *einsum.Array) {
	if a == nil || a.Op <= einsum.Parameter || slices.ContainsFunc(s.Locals, func(l kit.Local) bool { return l.Array.Name == a.Name }) {
		return
	}
	kinds := map[einsum.Op]program.Kind{
		einsum.Length: program.Parameter, einsum.Position: program.Counting, einsum.Rank: program.Rank,
		einsum.InverseDegree: program.InverseDegree, einsum.State: program.State,
	}
	l := kit.Local{Array: s.array(a), Kind: cmp.Or(kinds[a.Op], program.Temporary), IsInteger: a.IsInteger}
	l.IsTotal, l.IsPadded = a.Op >= einsum.Total, a.Op == einsum.Outer
	if a.Op == einsum.Length {
		l.Array.Axes = []int{s.Axis(a.Over)}
	}
	s.Locals = append(s.Locals, l)
}

func (c scripter) sweeps(outputs []*einsum.Array) (sweeps []Sweep) {
	for _, sweep := range c.Source.Schedule(outputs) {
		var steps []Step
		for _, stage := range sweep.Stages {
			step := c.step(stage, sweep.By)
			if a := stage.Shortcut; a != nil {
				shortcut := *a
				shortcut.Factor = 0
				step.Shortcut = new(c.step(&einsum.Stage{Array: &shortcut, Term: a.Term}, sweep.By))
			}
			steps = append(steps, step)
			c.IsJoint = c.IsJoint || len(steps) > 1 || !step.IsPlain || step.Shortcut != nil && !step.Shortcut.IsPlain
		}
		sweeps = append(sweeps, Sweep{sweep.By, steps})
	}
	return sweeps
}

func (c scripter) step(s *einsum.Stage, by abi.Target) Step {
	b := c.Source.Builder
	step := Step{Formula: b.Format(s)}
	for _, element := range b.Elements(s.Term) {
		c.declare(element.Array)
	}
	for i, state := range s.States {
		if c.declare(state); state != nil {
			step.States[i] = b.Whole(state).Name
		}
	}
	if s.States[1] == nil {
		c.declare(s.Written())
		step.Out = b.Whole(s.Written()).Name
	}
	if s.IsSent {
		step.Op, step.Factors, step.Variants = program.Send, []abi.Role{abi.Role(b.Element(s.Term).Name)}, c.sender(s)
		return step
	}
	if s.Op != einsum.Product && s.Op != einsum.Outer {
		c.addKernel(&step, s, by)
		return step
	}
	step.Op, step.Factors, c.Multiplies = program.Outer, []abi.Role{abi.Role(s.Term.Args[0].Name), abi.Role(s.Term.Args[1].Name)}, true
	if s.Op == einsum.Product {
		step.Op = program.Product + program.Op(b.Element(s.Term.Args[0]).At[0])
	}
	return step
}

// stem returns what the symbols of a stage's kernels are named after.
func (c scripter) stem(s *einsum.Stage) string {
	name := s.Written().Name
	for i, gradient := range c.Source.Gradients {
		if s.Into == gradient {
			name = fmt.Sprint("d", i)
		}
	}
	isForeign := func(r rune) bool { return r > '~' } // Assembly's symbols are ASCII.
	return c.symbol + "_" + strings.Join(strings.FieldsFunc(strings.ToLower(name), isForeign), "")
}
