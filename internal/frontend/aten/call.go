package aten

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/tensorfile"
	"github.com/edgewise/edgewise/internal/tensor"
)

// call gives a rule the arguments of one operation.
type call struct {
	*scope
	rule      rule
	isInPlace bool
	arguments map[string]argument
	outputs   []argument
	results   []*variable
	// selfOverride takes the place of the argument self, while a backward op lowers its forward op.
	selfOverride *variable
}

func (s *scope) newCall(o *operation) *call {
	r, isInPlace, isPython := o.rule()
	c := &call{scope: s, rule: r, isInPlace: isInPlace, arguments: map[string]argument{}}
	for position, in := range o.Inputs {
		in.Name = r.parameter(in.Name, position, isInPlace, isPython)
		if !in.Arg.inner().None {
			c.arguments[in.Name] = in.Arg
		}
	}
	for _, out := range o.Outputs {
		if !out.None || len(o.Outputs) > 1 {
			c.outputs = append(c.outputs, out.elements()...)
		}
	}
	return c
}

// addResults gives the call its results. It returns nil, which a lowering passes on.
func (c *call) addResults(results ...*node) *node {
	for _, n := range results {
		c.results = append(c.results, &variable{node: n})
	}
	return nil
}

// result returns the first result, as the graph describes it.
func (c *call) result() argument {
	if len(c.outputs) == 0 {
		tensor.Fail("it has no result")
	}
	return c.outputs[0]
}

func (c *call) has(name string) bool {
	_, has := c.arguments[name]
	return has
}

// given returns the first of some names that the call has. Overloads name the same thing differently.
func (c *call) given(names ...string) string {
	return names[max(slices.IndexFunc(names, c.has), 0)]
}

func (c *call) argument(name string) argument {
	if !c.has(name) {
		tensor.Fail("its argument %s is missing", name)
	}
	return c.arguments[name]
}

func (c *call) variable(name string) *variable {
	if c.selfOverride != nil && name == "self" {
		return c.selfOverride
	}
	return c.lookUp(c.argument(name))
}

// tensor returns an argument that is a tensor or a scalar.
func (c *call) tensor(name string) *node { return c.read(c.variable(name)) }

func (c *call) tensorOr(name string, otherwise int) *node {
	if !c.has(name) {
		return c.Integer(otherwise)
	}
	return c.tensor(name)
}

func (c *call) numberOr(name string, otherwise float64) *node {
	if !c.has(name) {
		return c.number(otherwise)
	}
	return c.floating(c.tensor(name))
}

// self is the first operand, in the type that the call asks for.
func (c *call) self() *node {
	name := c.rule.parameters[0]
	if asked := c.arguments["dtype"].Type; asked != nil {
		t, _ := tensorfile.ExportedType(*asked)
		return c.cast(name, t)
	}
	return c.tensor(name)
}

// selfWithAxis is self for an op along an axis. PyTorch lets a scalar have the axis 0.
func (c *call) selfWithAxis() *node { return atLeast1D(c.self()) }

// factor returns a scale such as alpha, which is 1 by default.
func (c *call) factor(name string) *node { return c.widened(c.tensorOr(name, 1)) }

// operand returns an operand of an element-wise op, in the type of the result.
func (c *call) operand(position int) *node {
	if position >= len(c.rule.parameters) {
		tensor.Fail("it has too few arguments")
	}
	return c.cast(c.rule.parameters[position], c.resultType())
}

func (c *call) tensors(name string) (all []*node) {
	for _, element := range c.argument(name).elements() {
		all = append(all, c.read(c.lookUp(element)))
	}
	return all
}

func (c *call) sizes(name string) (all []tensor.Size) {
	for _, n := range c.tensors(name) {
		all = append(all, n.AsSize())
	}
	return all
}

func (c *call) size(name string) tensor.Size { return c.tensor(name).AsSize() }

func (c *call) sizeOr(name string, otherwise int) tensor.Size {
	return c.tensorOr(name, otherwise).AsSize()
}

func constant(s tensor.Size) int {
	n, isFixed := s.Constant()
	if !isFixed {
		tensor.Fail("it needs a constant in place of a length that varies")
	}
	return n
}

// unrolledLength returns a constant length that is small enough for each place to get nodes of its own.
func unrolledLength(s tensor.Size) int {
	const most = 4096
	n := constant(s)
	if n < 0 || n > most {
		tensor.Fail("it has %d parts or steps, want up to %d", n, most)
	}
	return n
}

func (c *call) intOr(name string, otherwise int) int { return constant(c.sizeOr(name, otherwise)) }

func (c *call) flag(name string) bool { return c.intOr(name, 0) != 0 }

// floatOr returns a constant argument as a float64, without the rounding that a node of f32 would have.
func (c *call) floatOr(name string, otherwise float64) float64 {
	if exact := c.arguments[name].Float; exact != nil {
		return float64(*exact)
	}
	if !c.has(name) {
		return otherwise
	}
	return float64(c.intOr(name, 0))
}

// choice returns a string that must be among the known strings. The first of them is the default.
func (c *call) choice(name string, known ...string) string {
	if !c.has(name) {
		return known[0]
	}
	text := c.text(name)
	if !slices.Contains(known, text) {
		tensor.Fail("its %s is %q, want one of %q", name, Printable(text), known)
	}
	return text
}

func (c *call) text(name string) string {
	if c.argument(name).String == nil {
		tensor.Fail("its argument %s is no string", name)
	}
	return *c.arguments[name].String
}

// wrap lets an axis count from the end.
func wrap(axis, rank int) int {
	if axis < -rank || axis >= rank {
		tensor.Fail("a tensor with %d axes has no axis %d", rank, axis)
	}
	return (axis + rank) % rank
}

// dim is the axis of a tensor that the argument of that name gives.
func (c *call) dim(of *node, otherwise int) int { return wrap(c.intOr("dim", otherwise), of.Rank()) }

func (c *call) axes(name string, rank int) (axes []int) {
	for _, size := range c.sizes(name) {
		if axis := wrap(constant(size), rank); !slices.Contains(axes, axis) {
			axes = append(axes, axis)
		}
	}
	return axes
}

// requireRank returns a node that must have from least to most axes.
func requireRank(n *node, least, most int) *node {
	if n.Rank() < least || n.Rank() > most {
		tensor.Fail("it cannot take a tensor of the shape %v", n.Dims)
	}
	return n
}

// anyRank is more axes than a tensor can have.
const anyRank = 99

// atLeast1D gives a scalar an axis.
func atLeast1D(n *node) *node { return n.Reshape(append([]tensor.Size{n.Rows()}, n.Inner()...)...) }
