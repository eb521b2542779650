package space

import (
	"slices"

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/kit"
)

// The operations that take several passes.
const (
	Softmax           = "edge_softmax"
	AdditiveAttention = "additive_attention"
	DotAttention      = "dot_attention"
)

// Composites lists them.
var Composites = []string{Softmax, AdditiveAttention, DotAttention}

// composite is a form that is put together from the library's helpers.
type composite struct {
	form
	helpers [abi.NumHelpers][]formula
	// shape is that of the scores, which attention has one of for each head.
	shape kit.Shape
}

// AddComposite adds one of the Composites.
func (s *Subset) AddComposite(name string) error {
	helpers, err := helperFormulas()
	if err != nil {
		return err
	}
	f := &Function{Name: exported(name), Composite: name}
	result, forms := describeComposite(f)
	for _, o := range forms[0] {
		f.Operands = append(f.Operands, o.Name)
	}
	f.Doc += " " + describeShapes(append([]kit.Array{result}, forms[0]...))
	for _, operands := range forms {
		forward := &composite{form{subset: s, name: name}, helpers, kit.Scalar}
		gradient := *forward
		forward.Arrays = append([]kit.Array{result}, operands...)
		gradOut := gradient.addGradients(result, operands)
		if name == Softmax {
			forward.shape, gradient.shape = kit.Vector, kit.Vector
			forward.softmax(1, 0)
		} else {
			forward.step("out", abi.WeightedSum, 0, binding{abi.LHS: 3, abi.Weight: forward.weights(forward.scoreRoles(1))})
		}
		if f.Forward = append(f.Forward, forward.Form); s.ForwardOnly {
			continue
		}
		if name == Softmax {
			gradient.unsoftmax(gradient.softmax(2, gradient.temporary(abi.Edge)), gradOut, 0)
		} else {
			gradient.deriveAttention(gradOut)
		}
		f.Gradient = append(f.Gradient, gradient.Form)
	}
	s.Functions = append(s.Functions, f)
	return nil
}

// describeComposite gives f its words, and returns its result and the operands of each form.
func describeComposite(f *Function) (result kit.Array, forms [][]kit.Array) {
	const attends = "sets out[v] to the sum of value[u] over the edges e from u to v, weighted by the softmax of "
	result = kit.Array{Name: "out", Kind: kit.Output, Target: abi.Dst}
	var operands []kit.Array
	switch f.Composite {
	case Softmax:
		f.Doc, result.Target = "sets out to the softmax of each column of scores over each destination's edges. A score of -Inf masks its edge.", abi.Edge
		return result, [][]kit.Array{{{Name: "scores", Target: abi.Edge}}}
	case AdditiveAttention:
		f.Doc, f.Parameters = attends+"leakyReLU(src[u] + dst[v] + bias[e]).", []string{"slope"}
		operands = []kit.Array{{Name: "src", Target: abi.Src, Shape: kit.Scalar}, {Name: "dst", Target: abi.Dst, Shape: kit.Scalar}}
	default:
		f.Doc = attends + "key[u]·query[v]/√width + bias[e]."
		operands = []kit.Array{{Name: "key", Target: abi.Src}, {Name: "query", Target: abi.Dst}}
	}
	f.Doc += " The bias may be nil, and -Inf in it masks an edge."
	operands = append(operands, kit.Array{Name: "value", Target: abi.Src}, kit.Array{Name: "bias", Target: abi.Edge, Shape: kit.Scalar})
	unbiased := slices.Clone(operands)
	unbiased[3].Shape = kit.Absent
	return result, [][]kit.Array{operands, unbiased}
}

func (c *composite) temporary(target abi.Target) int {
	return c.add("temporary", kit.Temporary, target, c.shape)
}

// step adds a pass of a helper. One that works column by column on attention's scores takes the heads for its columns.
func (c *composite) step(name string, h abi.Helper, out int, roles binding) int {
	f := c.helpers[h][0]
	c.pass(name, f.value, f.fold, roles, kit.Pass{Out: []int{out}, Flat: c.Arrays[out].Shape == kit.Scalar && !f.contracts})
	return out
}

func (c *composite) softmax(scores, out int) int {
	peaks := c.step("peak", abi.RowMax, c.temporary(abi.Dst), binding{abi.Value: scores})
	powers := c.step("power", abi.ExpShifted, c.temporary(abi.Edge), binding{abi.Value: scores, abi.PerRow: peaks})
	totals := c.step("total", abi.RowSum, peaks, binding{abi.Value: powers})
	return c.step("weight", abi.Normalize, out, binding{abi.Value: powers, abi.PerRow: totals})
}

// unsoftmax turns the gradient of the weights into that of the scores.
func (c *composite) unsoftmax(weights, grad, out int) int {
	averages := c.step("average", abi.RowDot, c.temporary(abi.Dst), binding{abi.Value: grad, abi.Weight: weights})
	return c.step("d_score", abi.SoftmaxGrad, out, binding{abi.Value: grad, abi.Weight: weights, abi.PerRow: averages})
}

// scoreRoles adds attention's slope or temperature to its operands, which start at the given array.
func (c *composite) scoreRoles(first int) binding {
	kind := kit.Parameter
	if c.name == DotAttention {
		kind = kit.Temperature
	}
	return binding{abi.LHS: first, abi.RHS: first + 1, abi.Bias: first + 3, abi.Scale: c.add("scale", kind, abi.Edge, kit.Single)}
}

// withBias picks one of two helpers.
func (c *composite) withBias(roles binding, unbiased, biased abi.Helper) abi.Helper {
	if c.Arrays[roles[abi.Bias]].Shape == kit.Absent {
		return unbiased
	}
	return biased
}

func (c *composite) weights(roles binding) int {
	score := c.withBias(roles, abi.AdditiveScore, abi.AdditiveScoreBiased)
	if c.name == DotAttention {
		score = c.withBias(roles, abi.DotScore, abi.DotScoreBiased)
	}
	scores := c.step("score", score, c.temporary(abi.Edge), roles)
	return c.softmax(scores, scores)
}

func (c *composite) deriveAttention(gradOut int) {
	const gradSrc, gradDst, gradValue, gradBias = 0, 1, 2, 3
	roles := c.scoreRoles(gradOut + 1)
	weights := c.weights(roles)
	c.step("d_value", abi.WeightedSum, gradValue, binding{abi.LHS: gradOut, abi.Weight: weights})
	grads := c.step("d_weight", abi.EdgeDot, c.temporary(abi.Edge), binding{abi.LHS: gradOut + 3, abi.RHS: gradOut})
	roles[abi.Value] = c.unsoftmax(weights, grads, grads)
	if c.name == AdditiveAttention {
		c.step("d_sum", c.withBias(roles, abi.AdditiveScoreGrad, abi.AdditiveScoreBiasedGrad), grads, roles)
		c.step("d_src", abi.RowSum, gradSrc, binding{abi.Value: grads})
		c.step("d_dst", abi.RowSum, gradDst, binding{abi.Value: grads})
	} else {
		scaled := c.step("d_product", abi.Rescale, weights, roles)
		c.step("d_key", abi.WeightedSum, gradSrc, binding{abi.LHS: roles[abi.RHS], abi.Weight: scaled})
		c.step("d_query", abi.WeightedSum, gradDst, binding{abi.LHS: roles[abi.LHS], abi.Weight: scaled})
	}
	if c.Arrays[gradBias].Shape != kit.Absent {
		c.step("d_bias", abi.Widen, gradBias, binding{abi.LHS: grads})
	}
}
