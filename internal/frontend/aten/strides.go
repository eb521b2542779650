package aten

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"

	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/core/tensorfile"
	"github.com/edgewise/edgewise/internal/tensor"
)

// This file reads the strides that the archive records. They decide whether a result shares its operand's memory.

// layout is where PyTorch had a tensor's elements, for the inputs that the model was exported with.
type layout struct{ sizes, strides []int }

func (s *scope) layoutOf(arg argument) layout {
	meta := s.Tensors[arg.inner().Name]
	if len(meta.Strides) != len(meta.Sizes) {
		tensor.Fail("the graph has no strides for %s", Printable(arg.inner().Name))
	}
	var l layout
	for axis := range meta.Sizes {
		l.sizes = append(l.sizes, s.model.example(meta.Sizes[axis]))
		l.strides = append(l.strides, s.model.example(meta.Strides[axis]))
	}
	return l
}

// isDenseIn reports whether the elements follow each other when the axes are in the given order.
func (l layout) isDenseIn(order []int) bool {
	stride := 1
	for _, axis := range slices.Backward(order) {
		if l.sizes[axis] != 1 && l.strides[axis] != stride {
			return slices.Contains(l.sizes, 0)
		}
		stride *= l.sizes[axis]
	}
	return true
}

func (l layout) isContiguous() bool { return l.isDenseIn(tensor.Axes(len(l.sizes))) }

// order lists the axes from the greatest stride to the least.
func (l layout) order() []int {
	order := tensor.Axes(len(l.sizes))
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(l.strides[b], l.strides[a]) })
	return order
}

// reshapeCopies reports whether the call's reshape does. A copy is contiguous, and a view only if its operand is.
func (c *call) reshapeCopies() bool {
	return c.layoutOf(c.result()).isContiguous() && !c.layoutOf(c.argument("self")).isContiguous()
}

// changesLayout reports whether the result has other strides than the operand of the same shape, and so is a copy.
func (c *call) changesLayout() bool {
	before, after := c.layoutOf(c.argument("self")), c.layoutOf(c.result())
	for axis := range min(len(before.sizes), len(after.sizes)) {
		if before.sizes[axis] > 1 && before.strides[axis] != after.strides[axis] {
			return true
		}
	}
	return false
}

// strided is the alias of as_strided, which names elements by their places in memory.
func (c *call) strided() alias {
	own := c.layoutOf(c.argument("self"))
	order := own.order()
	offset := c.Tensors[c.argument("self").inner().Name].StorageOffset
	if !own.isDenseIn(order) || offset.Symbolic != nil {
		tensor.Fail("it reads the memory of a tensor that has gaps")
	}

	dims, strides := c.sizes("size"), c.sizes("stride")
	if len(dims) != len(strides) {
		tensor.Fail("it has %d strides for %d axes", len(strides), len(dims))
	}
	start := c.sizeOr("storage_offset", offset.Constant).Minus(tensor.Fixed(offset.Constant))
	places := c.Length(start).Broadcast(dims...)
	for axis, stride := range strides {
		places = places.Plus(places.Places(axis).Times(c.Length(stride)))
	}
	return alias{view: func(n *node) *node { return take(n.Permute(order...).Flat(), 0, places) }}
}

// example returns an integer's value for the inputs that the model was exported with.
func (m *Model) example(n tensorfile.Integer) int {
	switch {
	case n.Symbolic == nil:
		return n.Constant
	case n.Symbolic.Hint != nil:
		return n.Symbolic.Hint.Constant
	}
	return m.evaluate(n.Symbolic.Formula)
}

// formulaPart matches a symbol, an integer, the start of a function or its end, as SymPy writes them.
var formulaPart = regexp.MustCompile(`Symbol\('(\w+)'[^()]*\)|Integer\((-?\d+)\)|(\w+)\(|\)`)

// evaluate is for a length that the data decide, which has no recorded value. Any long one gives the usual layout.
func (m *Model) evaluate(formula string) int {
	const long = 1009
	type function struct {
		name string
		args []int
	}
	open := []function{{}}
	for _, part := range formulaPart.FindAllStringSubmatch(formula, -1) {
		value := long
		symbol, digits, name := part[1], part[2], part[3]
		switch {
		case name != "":
			open = append(open, function{name: name})
			continue
		case symbol != "":
			value = cmp.Or(m.examples[symbol], long)
		case digits != "":
			value, _ = strconv.Atoi(digits) // One that is too large is clamped.
		case len(open) > 1:
			last := open[len(open)-1]
			open = open[:len(open)-1]
			value = apply(last.name, last.args)
		}
		innermost := &open[len(open)-1]
		innermost.args = append(innermost.args, value)
	}
	return apply("Add", open[0].args)
}

// apply computes a function of SymPy. It takes one that it does not know for a maximum.
func apply(function string, args []int) (value int) {
	for i, x := range args {
		switch {
		case i == 0:
			value = x
		case function == "Add":
			value += x
		case function == "Mul":
			value *= x
		case function == "Min":
			value = min(value, x)
		case function == "Pow":
			value = int(flow.Power.Apply(int64(value), int64(x)))
		case function == "FloorDiv", function == "CleanDiv":
			value = int(flow.Quotient.Apply(int64(value), int64(x)))
		default:
			value = max(value, x)
		}
	}
	return value
}
