package aten

import (
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/tensor"
)

// variable is a tensor or a number of the graph, which in-place ops give new nodes.
type variable struct {
	node *node
	// dtype is the type that PyTorch has for it. The node's may be narrower.
	dtype dtype.Type
	// isNumber is true of Python's numbers, which include lengths.
	isNumber bool
	isWeight bool

	// A view has a base, whose node was seen when the view's own was made.
	base *variable
	seen *node
	alias
}

// alias leads from a tensor to a view of it. If set, replace returns the tensor with new values in the view.
type alias struct {
	view    func(*node) *node
	replace func(whole, part *node) *node
}

// detached is the alias of torch.detach. A write through it changes the tensor's values, and not its gradient.
var detached = alias{
	view:    (*node).Detach,
	replace: func(whole, part *node) *node { return part.Surrogate(whole) },
}

const changesWeights = "changes its weights or buffers; export model.eval()"

// viewed returns a variable that shares the memory of v.
func (v *variable) viewed(a alias) *variable {
	whole := v.read()
	return &variable{node: a.view(whole), dtype: v.dtype, base: v, seen: whole, alias: a}
}

func (v *variable) read() *node {
	if v.base != nil && v.base.read() != v.seen {
		v.seen = v.base.read()
		v.node = v.view(v.seen)
	}
	return v.node
}

func (v *variable) write(n *node) {
	switch {
	case v.isWeight:
		tensor.Fail("it %s", changesWeights)
	case v.base == nil:
		v.node = n
		return
	}

	whole := v.base.read()
	if v.replace != nil {
		v.base.write(v.replace(whole, n))
	} else {
		places := v.view(whole.Iota(whole.Count()).Reshape(whole.Dims...)).Flat()
		v.base.write(put(whole.Flat(), 0, tensor.Index{Entries: places}, n.Flat()).Reshape(whole.Dims...))
	}
	v.node = n
	v.seen = v.base.read()
}
