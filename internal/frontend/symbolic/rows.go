package symbolic

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/shape"
)

// Gather picks the rows of its first operand that its second lists.
var Gather = Op{
	Name: "Gather",
	Infer: func(in []Type, _ shape.Bounds) (Type, error) {
		if err := checkIndexing(in[0], in[1]); err != nil {
			return Type{}, err
		}
		return in[0].withAxis(0, in[1].Bounds[0]), nil
	},
	Build: func(c *Context) *tensor.Node { return c.In[0].Take(tensor.Index{Entries: c.In[1]}) },
}

func checkIndexing(array, index Type) error {
	switch {
	case index.rank() != 1 || index.DType != dtype.I32 && index.DType != dtype.I64:
		return fmt.Errorf("the index is %v, want one axis of int32 or int64", index)
	case array.rank() == 0:
		return fmt.Errorf("%v has no rows", array)
	}
	return nil
}

// Scatter adds each row of its first operand to the row that its second lists, among so many rows of zeros.
func Scatter(rows int) Op {
	infer := func(in []Type, _ shape.Bounds) (Type, error) {
		if rows < 0 {
			return Type{}, fmt.Errorf("the result has %d rows, want 0 or more", rows)
		}
		return inferScatter(in, shape.Fixed(rows))
	}
	return Op{Name: "Scatter", Infer: infer, Build: func(c *Context) *tensor.Node {
		return c.scatter(tensor.Fixed(rows))
	}}
}

// ScatterLike is [Scatter] into as many rows as a third operand has.
var ScatterLike = Op{
	Name: "Scatter",
	Infer: func(in []Type, _ shape.Bounds) (Type, error) {
		if err := checkIndexing(in[2], in[1]); err != nil {
			return Type{}, err
		}
		return inferScatter(in, in[2].Bounds[0])
	},
	Build: func(c *Context) *tensor.Node { return c.scatter(c.In[2].Rows()) },
}

func inferScatter(in []Type, rows shape.Dim) (Type, error) {
	if err := cmp.Or(checkIndexing(in[0], in[1]), sameFloats(in[0])); err != nil {
		return Type{}, err
	}
	if !MayEqual(in[0].Bounds[0], in[1].Bounds[0]) {
		return Type{}, fmt.Errorf("the index is %v, want an entry for each row of %v", in[1], in[0])
	}
	return in[0].withAxis(0, rows), nil
}

func (c *Context) scatter(rows tensor.Size) *tensor.Node {
	entries := prefer(0, c.In[0].Rows(), c.In[1].Rows())
	return c.WithRows(c.In[0], entries).Fold(flow.Add, tensor.Index{Entries: c.WithRows(c.In[1], entries)}, rows, 0)
}

// lookup is one use of a table.
type lookup struct {
	index *array
	// change stands for a change of the rows that were looked up. Its gradient is theirs, and its value is never read.
	change *tensor.Node
}

// Lookup gathers from a captured table. In reverse mode it keeps the gradient of those rows alone, if it can.
func (s *Scope) Lookup(table *strided.Array, index Value) Value {
	isDense := func(l *Leaf) bool { return l.Array == table && !l.IsHidden && l.lookups == nil }
	if !s.keepsRowGradients || !table.Valid() || !table.Type().IsFloat() || slices.ContainsFunc(s.leaves, isDense) {
		return Gather.Apply(s.Param(table), index)
	}

	whole := s.capture(table, Constant, false)
	op := Gather
	op.Build = func(c *Context) *tensor.Node {
		rows := Gather.Build(c)
		change := c.SeedInput("the rows of "+whole.leaf.Name, rows.Types, rows.Dims...)
		whole.leaf.lookups = append(whole.leaf.lookups, lookup{&array{c.In[1], c.Types[1]}, change})
		// The table's own gradient is needed after all if the function later takes it as a parameter.
		return rows.Surrogate(rows.Plus(change))
	}
	return op.Apply(whole, index)
}
