package kit

import (
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/exec"
	"github.com/edgewise/edgewise/internal/core/program"
)

// Script describes a user's own message, as steps in index notation. Its Function has one form.
type Script struct {
	Function Function
	Widths   []Width
	// Tables holds the targets that a lookup leads to.
	Tables []abi.Target
	// The steps call the operands, their gradients, the results, their gradients, and the parameters by these names.
	Names  []string
	Locals []Local

	Forward, Gradient []Sweep
}

// Width is the length of an axis. Those that a call gives come first.
type Width struct {
	Name string
	// Fixed is that of a Go array, and otherwise 0. Least covers the constant indices.
	Fixed, Least int
}

// Local is an array that is not the caller's. A Parameter is the length of its one axis.
type Local struct {
	Array Array
	Kind  program.Kind
	// IsPadded is for the result of program.Outer, and IsTotal for that of any total.
	IsInteger, IsPadded, IsTotal bool
}

// Sweep is a program.Sweep for any layout.
type Sweep struct {
	By    abi.Target
	Steps []Step
}

// Step is a program.Stage likewise. Its output and its roles are elements, such as w[i][j] or x[0].
type Step struct {
	Op     program.Op
	Out    string
	States [2]string
	// Inner is the index along which a run goes. It may be AcrossHeads, or empty for runs of one element.
	Inner   string
	Reducer abi.Reducer
	IsPeak  bool
	IsPlain bool
	// A product has Factors in place of Variants. That of program.Send is the name of its input.
	Variants []abi.Variant
	Factors  []abi.Role
	// Shortcut, if set, adds up the gradient of an edge operand that has the same terms.
	Shortcut *Step
}

// AcrossHeads is the Inner of a step on scalars.
const AcrossHeads = "heads"

// RunScript is [Run] for a script. The widths are those that are not fixed, and the lookups follow Script.Tables.
func RunScript[T Element](s *Script, g *Graph, widths []int, lookups []Lookup, options []Option, parameters []float64, slices ...[]T) error {
	c := newCall(&s.Function, g, options, slices)
	if err := c.checkScript(s, widths, lookups); err != nil {
		return c.blame(err)
	}
	if p := g.takePlan(&c.key); p != nil {
		return c.run(p, parameters)
	}
	mappings, err := c.mappings(s, lookups)
	if err != nil {
		return c.blame(err)
	}
	performance, host := s.perform(c.key.layout, mappings), c.host()
	host.Stages, host.Multiply = &exec.AllStages, multiplies[c.key.layout.Type.Wide()][c.key.isa]
	p := c.newPlan(performance, host)
	for _, l := range s.Locals {
		if l.Kind == program.Parameter {
			p.exec.Buffer(performance.values[l.Array.Name]).SetFloat(0, float64(c.key.layout.Widths[l.Array.Axes[0]]))
		}
	}
	return c.run(p, parameters)
}
