package kit

import (
	"cmp"
	"math"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/program"
)

// performance is a script with a layout: a program.Operation.
type performance struct {
	program.Signature
	script *Script
	layout Layout
	// mappings holds each table's index.
	mappings [mostTargets]index.List
	arrays   map[string]Local
	values   map[string]*program.Value
}

func (s *Script) perform(l Layout, mappings [mostTargets]index.List) *performance {
	p := &performance{script: s, layout: l, mappings: mappings, arrays: map[string]Local{}, values: map[string]*program.Value{}}
	form, names := &s.Function.Forms[0], s.Names
	arguments := func(arrays []Array) (values []*program.Value) {
		for _, a := range arrays {
			a.Name, names = names[0], names[1:]
			values = append(values, p.declare(Local{Array: a}))
		}
		return values
	}
	p.Operands, p.Changes = arguments(form.Operands), arguments(form.Operands)
	p.Results, p.GradResults = arguments(form.Results), arguments(form.Results)
	p.Result, p.GradResult = p.Results[0], p.GradResults[0]
	for _, name := range names {
		p.Parameters = append(p.Parameters, p.declare(Local{Array: Array{Name: name, Target: abi.Shared}, Kind: program.Parameter}))
	}
	for _, local := range s.Locals {
		p.declare(local)
	}
	return p
}

// declare gives an array a new value.
func (p *performance) declare(l Local) *program.Value {
	a := l.Array
	v := &program.Value{Name: a.Name, Kind: l.Kind, Axis: min(a.Target, abi.Shared), Type: p.layout.Type, Rows: p.layout.Rows[a.Target]}
	if v.Mapping = p.mappings[a.Target]; !v.Mapping.Absent() {
		v.Axis = abi.Edge
	}
	if v.Width = p.strides(l)[0]; p.hasHeads(l) {
		v.Width *= p.layout.Heads
	}
	switch {
	case l.Kind == program.Parameter:
		v.Type, v.Width = v.Type.Wide(), 1
	case l.IsInteger:
		v.Type = v.Type.Rank()
	case l.Kind != program.Argument:
		v.Type = v.Type.Wide()
	}
	p.arrays[a.Name], p.values[a.Name] = l, v
	return v
}

func (p *performance) hasHeads(l Local) bool {
	if l.Kind == program.Argument || l.IsTotal {
		return !p.layout.IsHeadless[l.Array.Target]
	}
	return l.Kind == program.Temporary || l.Kind == program.State
}

// strides returns the elements of a head, and then those from one index to the next along each axis.
func (p *performance) strides(l Local) []int {
	axes := l.Array.Axes
	strides := make([]int, len(axes)+1)
	strides[len(axes)] = 1
	for i := len(axes) - 1; i >= 0; i-- {
		length := p.layout.Widths[axes[i]]
		if l.IsPadded {
			tile := program.OuterTile(p.layout.Type)[i]
			length = (length + tile - 1) / tile * tile
		}
		strides[i] = strides[i+1] * length
	}
	return strides
}

// Forward implements program.Operation.
func (p *performance) Forward(to *program.Program) {
	p.add(to, p.script.Forward, program.Request{})
	to.Prune(p.Results)
}

// Gradient implements program.Differentiable.
func (p *performance) Gradient(to *program.Program, r program.Request) {
	p.add(to, p.script.Gradient, r)
	var wanted []*program.Value
	for i, change := range p.Changes {
		if r.Wanted[i] {
			wanted = append(wanted, change)
		}
	}
	to.Prune(wanted)
}

func (p *performance) add(to *program.Program, sweeps []Sweep, r program.Request) {
	for _, sweep := range sweeps {
		var stages program.Sweep
		for _, step := range sweep.Steps {
			if p.allowsShortcut(step, r) {
				step = *step.Shortcut
			}
			stages = append(stages, p.stage(step, sweep.By))
		}
		to.Add(stages)
	}
}

// allowsShortcut reports whether the gradient that it reads is written, and holds just the terms.
func (p *performance) allowsShortcut(s Step, r program.Request) bool {
	if s.Shortcut == nil || r.Adds || p.layout.Type != p.layout.Type.Wide() {
		return false
	}
	name, _ := parseElement(string(s.Shortcut.Variants[0].Roles[0]))
	return r.Wanted[slices.Index(p.Changes, p.values[name])]
}

// written returns the value that an element goes to. A local gets a new one, since each sweep has its own scratch.
func (p *performance) written(element string) *program.Value {
	name, _ := parseElement(element)
	if l := p.arrays[name]; element != "" && l.Kind != program.Argument {
		return p.declare(l)
	}
	return p.values[name]
}

func (p *performance) stage(step Step, by abi.Target) *program.Stage {
	s := &program.Stage{Op: step.Op, By: by, Variants: step.Variants, IsPlain: step.IsPlain, Out: p.written(step.Out)}
	s.States = [...]*program.Value{p.written(step.States[0]), p.written(step.States[1])}
	if slices.Contains(p.Results, s.Out) {
		s.Reduce(step.Reducer, p.layout.fill())
	} else if step.IsPeak {
		s.Fill = math.Inf(-1)
	}
	if step.Op == program.Send {
		s.Runs, s.In = program.OneRun(s.Out.Width), []program.Use{{Role: abi.Value, Value: p.values[string(step.Factors[0])]}}
		return s
	}
	roles := step.Factors
	if roles == nil {
		roles = slices.DeleteFunc(slices.Clone(step.Variants[0].Roles), func(r abi.Role) bool { return r == abi.Old })
	}
	out := cmp.Or(step.Out, step.States[1])
	n := p.newNest(step, out, roles)
	s.Runs = program.Runs{Length: n.length, Offsets: n.offsets(out)}
	for _, role := range roles {
		name, _ := parseElement(string(role))
		s.In = append(s.In, program.Use{Role: role, Value: p.values[name], Offsets: n.offsets(string(role))})
	}
	return s
}
