package aten

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
)

// This file has the ops on diagonals, and the products that only rearrange others.

// diagonal drops two axes, and puts their diagonal last.
func diagonal(offset, first, second int) alias {
	return alias{view: func(n *node) *node {
		rank := n.Rank()
		first, second := wrap(first, rank), wrap(second, rank)
		others := slices.DeleteFunc(tensor.Axes(rank), func(axis int) bool { return axis == first || axis == second })
		n = n.Permute(append(others, first, second)...)
		rows := n.Dims[rank-2]
		columns := n.Dims[rank-1]
		row := tensor.Fixed(max(-offset, 0))
		column := tensor.Fixed(max(offset, 0))
		length := n.Combine(flow.Max, n.Combine(flow.Min, rows.Minus(row), columns.Minus(column)), nil)
		step := n.Length(columns.Plus(tensor.One))
		places := n.Iota(length).Times(step).Plus(n.Length(row.Times(columns).Plus(column)))
		return mergeAxes(n, rank-2, rank).TakeAlong(rank-2, tensor.Index{Entries: places})
	}}
}

func (c *call) diagonal() alias {
	return diagonal(c.intOr("offset", 0), c.intOr("dim1", 0), c.intOr("dim2", 1))
}

// embedDiagonal makes a square matrix of the last axis.
func embedDiagonal(a *node, offset int) *node {
	last := requireRank(a, 1, anyRank).Rank() - 1
	side := a.Dims[last].Plus(tensor.Fixed(max(offset, -offset)))
	rows := a.Pad(last, tensor.Fixed(max(-offset, 0)), side).Unsqueeze(last + 1)
	places := a.Iota(rows.Dims[last])
	return where(equal(places.Minus(places.Unsqueeze(1)), a.Integer(offset)), rows, a.Filled(0))
}

func tensordot(a, b *node, ofA, ofB []int) *node {
	if len(ofA) != len(ofB) {
		tensor.Fail("it pairs %d axes with %d", len(ofA), len(ofB))
	}
	left, right := labelled{node: a}, labelled{node: b}
	for axis := range a.Rank() + b.Rank() {
		if axis < a.Rank() {
			left.labels = append(left.labels, rune(axis))
		} else if i := slices.Index(ofB, axis-a.Rank()); i >= 0 {
			right.labels = append(right.labels, rune(ofA[i]))
		} else {
			right.labels = append(right.labels, rune(axis))
		}
	}
	return left.times(right, append(except(left.labels, right.labels), except(right.labels, left.labels)...)).node
}

func matrices() family {
	return family{
		"diagonal: self offset dim1 dim2":             func(c *call) *node { return c.alias(c.diagonal()) },
		"diagonal_scatter: self src offset dim1 dim2": func(c *call) *node { return c.overwrite(c.diagonal()) },
		"diag_embed: self offset": func(c *call) *node {
			return embedDiagonal(c.self(), c.intOr("offset", 0))
		},
		"diag: self diagonal": func(c *call) *node {
			if c.self().Rank() == 1 {
				return embedDiagonal(c.self(), c.intOr("diagonal", 0))
			}
			return diagonal(c.intOr("diagonal", 0), 0, 1).view(c.self())
		},
		"trace: self": func(c *call) *node { return diagonal(0, 0, 1).view(c.self()).Sum(0).Reshape() },
		"fill_diagonal: self fill_value": func(c *call) *node {
			a := requireRank(c.self(), 2, 2)
			return where(equal(a.Places(0), a.Places(1)), c.operand(1), a)
		},
		"tensordot: self other dims_self dims_other": func(c *call) *node {
			a, b := c.operand(0), c.operand(1)
			return tensordot(a, b, c.axes("dims_self", a.Rank()), c.axes("dims_other", b.Rank()))
		},
		"inner: self other": func(c *call) *node {
			a, b := c.operand(0), c.operand(1)
			if a.Rank() == 0 || b.Rank() == 0 {
				return a.Times(b)
			}
			return tensordot(a, b, []int{a.Rank() - 1}, []int{b.Rank() - 1})
		},
		"kron: self other": func(c *call) *node {
			a, b := requireRank(c.operand(0), 2, 2), requireRank(c.operand(1), 2, 2)
			products := a.Unsqueeze(1).Unsqueeze(3).Times(b.Unsqueeze(1))
			return products.Reshape(a.Dims[0].Times(b.Dims[0]), a.Dims[1].Times(b.Dims[1]))
		},
		"meshgrid: tensors indexing": func(c *call) *node {
			count := len(c.tensors("tensors"))
			swaps := c.choice("indexing", "ij", "xy") == "xy" && count > 1
			return c.broadcastEach(func(axis int, vector *node) *node {
				if swaps && axis < 2 {
					axis = 1 - axis
				}
				dims := slices.Repeat([]tensor.Size{tensor.One}, count)
				dims[axis] = vector.Count()
				return vector.Reshape(dims...)
			})
		},
	}
}
