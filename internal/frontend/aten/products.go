package aten

import (
	"math"
	"slices"

	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/tensor"
)

// matmul takes a vector on either side as well.
func matmul(a, b *node) *node {
	requireRank(a, 1, anyRank)
	switch {
	case requireRank(b, 1, anyRank).Rank() == 1:
		a.Require(a.Dims[a.Rank()-1], b.Rows())
		return a.Times(b).Sum(a.Rank() - 1).Reshape(a.Dims[:a.Rank()-1]...)
	case a.Rank() == 1:
		product := matmul(a.Unsqueeze(0), b)
		return product.Reshape(product.With(product.Rank() - 2)...)
	case a.IsInteger() && b.IsInteger():
		products := a.Unsqueeze(a.Rank()).Times(b.Unsqueeze(b.Rank() - 2))
		return products.Sum(products.Rank() - 2).Reshape(products.With(products.Rank() - 2)...)
	}
	return a.MatMul(b)
}

func transposed(a *node) *node { return requireRank(a, 2, anyRank).Move(a.Rank()-1, a.Rank()-2) }

// linear takes the names of a matrix, and of a bias that may be absent.
func (c *call) linear(a *node, weight, bias string) *node {
	w := c.tensor(weight)
	if w.Rank() > 1 {
		w = transposed(w)
	}
	return matmul(a, w).Plus(c.tensorOr(bias, 0))
}

func products() family {
	product := func(c *call) *node { return matmul(c.operand(0), c.operand(1)) }
	added := func(c *call) *node {
		sum := matmul(c.operand(1), c.operand(2)).Times(c.factor("alpha"))
		if c.floatOr("beta", 1) == 0 {
			return sum
		}
		return sum.Plus(c.operand(0).Times(c.factor("beta")))
	}
	return family{
		"matmul linalg_matmul vdot: self other":  product,
		"mm bmm: self mat2":                      product,
		"mv: self vec":                           product,
		"dot: self tensor":                       product,
		"addmm: self mat1 mat2 beta alpha":       added,
		"addmv: self mat vec beta alpha":         added,
		"baddbmm: self batch1 batch2 beta alpha": added,
		"linear: input weight bias":              func(c *call) *node { return c.linear(c.self(), "weight", "bias") },
		"outer ger: self vec2": func(c *call) *node {
			return c.operand(0).Flat().Unsqueeze(1).Times(c.operand(1))
		},
		"einsum: equation tensors path": einsumOrView,
		"linalg_cross: self other dim":  func(c *call) *node { return cross(c, -1) },
		"cross: self other dim": func(c *call) *node {
			return cross(c, max(slices.IndexFunc(c.self().Dims, tensor.Fixed(3).Equal), 0))
		},
		"scaled_dot_product_attention: query key value attn_mask dropout_p is_causal scale": attend,
		"linalg_vecdot: x y dim": func(c *call) *node {
			terms := c.operand(0).Times(c.operand(1))
			return terms.Sum(c.dim(terms, -1)).Reshape(terms.With(c.dim(terms, -1))...)
		},
		"_trilinear: i1 i2 i3 expand1 expand2 expand3 sumdim unroll_dim": trilinear,
		"bilinear: input1 input2 weight bias": func(c *call) *node {
			product := einsum("...i,oij,...j->...o", []*node{c.operand(0), c.operand(2), c.operand(1)})
			return product.Plus(c.tensorOr("bias", 0))
		},
	}
}

// einsumOrView gives a view of a single operand if it adds nothing up, as PyTorch does.
func einsumOrView(c *call) *node {
	equation := c.text("equation")
	operands := c.argument("tensors").elements()
	result := einsum(equation, c.tensors("tensors"))
	if len(operands) > 1 || adds(equation) {
		return result
	}
	return c.aliasOf(c.lookUp(operands[0]), alias{view: func(n *node) *node { return einsum(equation, []*node{n}) }})
}

// trilinear multiplies three tensors, each with some axes inserted, and sums over some axes.
func trilinear(c *call) *node {
	rank := c.self().Rank() + len(c.sizes("expand1"))
	without := func(name string) string {
		var labels []rune
		for _, axis := range tensor.Axes(rank) {
			if !slices.Contains(c.axes(name, rank), axis) {
				labels = append(labels, 'a'+rune(axis))
			}
		}
		return string(labels)
	}
	equation := without("expand1") + "," + without("expand2") + "," + without("expand3") + "->" + without("sumdim")
	return einsum(equation, []*node{c.operand(0), c.operand(1), c.operand(2)})
}

// cross takes the axis for a call that names none.
func cross(c *call, otherwise int) *node {
	dims := tensor.CommonShape(c.operand(0), c.operand(1))
	axis := wrap(c.intOr("dim", otherwise), len(dims))
	c.Require(dims[axis], tensor.Fixed(3))
	turned := func(position, by int) *node {
		a := c.operand(position).Broadcast(dims...)
		head := a.Slice(axis, nil, tensor.Fixed(by))
		tail := a.Slice(axis, tensor.Fixed(by), tensor.Fixed(3-by))
		return tensor.Concat(axis, tail, head)
	}
	return turned(0, 1).Times(turned(1, 2)).Minus(turned(0, 2).Times(turned(1, 1)))
}

func attend(c *call) *node {
	rate := c.floatOr("dropout_p", 0)
	if rate != 0 && c.model.mode == Inference {
		tensor.Fail("it has dropout; export model.eval()")
	}
	c.noteMode(rate != 0)
	query := requireRank(c.self(), 2, anyRank)
	scale := tensor.Map(expr.Div(one, expr.Sqrt(x)), c.floating(c.Length(query.Dims[query.Rank()-1])))
	if c.has("scale") {
		scale = c.tensor("scale")
	}
	scores := matmul(query.Times(scale), transposed(c.tensor("key")))
	masked := c.number(math.Inf(-1))
	last := scores.Rank() - 1
	switch {
	case c.flag("is_causal"):
		scores = where(less(scores.Places(last-1), scores.Places(last)), masked, scores)
	case !c.has("attn_mask"):
	case c.variable("attn_mask").dtype.IsFloat():
		scores = scores.Plus(c.tensor("attn_mask"))
	default:
		scores = where(c.truth("attn_mask"), scores, masked)
	}
	return matmul(c.dropout(safeSoftmax(scores, scores.Rank()-1), rate), c.tensor("value"))
}
