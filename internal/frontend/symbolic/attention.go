package symbolic

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/shape"
)

// EdgeSoftmax normalises scores over each destination's edges.
var EdgeSoftmax = Op{
	Name: "edge_softmax",
	Infer: func(in []Type, graph shape.Bounds) (Type, error) {
		return in[0], cmp.Or(sameFloats(in[0]), CheckRows(in[0], abi.Edge, graph))
	},
	Build: func(c *Context) *tensor.Node {
		powers, totals := c.Graph.exponentials(c.ofEdges(c.In[0], abi.Edge))
		return powers.Over(totals.Take(c.Graph.Ends[abi.Dst]))
	},
}

// exponentials returns a softmax's numerators and denominators. Where all scores are -Inf, those are 0 and 1.
func (e *Edges) exponentials(scores *tensor.Node) (powers, totals *tensor.Node) {
	dst := e.Ends[abi.Dst]
	lowest := expr.Const(-math.MaxFloat32)
	if scores.Storage.Size() == 8 {
		lowest = expr.Const(-math.MaxFloat64)
	}
	// The bound comes before the maximum, so that a gradient need not apply it again for each edge.
	peaks := tensor.Map(expr.Max(first, lowest), scores).Fold(flow.Max, dst, e.Nodes[abi.Dst], 0).Take(dst)
	powers = tensor.Map(expr.Exp(expr.Sub(first, second)), scores, peaks)
	// A maximum would share its gradient with the constant where a node has one edge, and so a total of exactly 1.
	oneIfZero := expr.Select(expr.Equal(first, expr.Const(0)), expr.Const(1), first)
	return powers, tensor.Map(oneIfZero, e.Sum(powers, abi.Dst))
}

// Attention takes the score's operand of the sources and that of the destinations, the values, and any bias.
type Attention struct {
	// Dot selects the scaled dot product as the score. Otherwise the score is a leaky sum, with the Slope.
	Dot   bool
	Slope float64
	// Rate and Seed are for dropout of the weights.
	Rate float64
	Seed uint64
}

// The operands of attention.
const (
	srcOperand = iota
	dstOperand
	valueOperand
	biasOperand
)

var attentionTargets = [...]abi.Target{
	srcOperand:   abi.Src,
	dstOperand:   abi.Dst,
	valueOperand: abi.Src,
	biasOperand:  abi.Edge,
}

// Op returns attention as an op on a graph.
func (a Attention) Op() Op { return Op{Name: "attention", Infer: a.infer, Build: a.build} }

// isScalar reports whether an operand has one number for each head.
func (a Attention) isScalar(operand int) bool {
	return operand == biasOperand || operand != valueOperand && !a.Dot
}

// byHead returns the heads and the columns of an operand's row, given the length 1. It returns nil for other shapes.
func byHead[T shape.Dim | tensor.Size](row []T, one T, isScalar bool) []T {
	switch {
	case len(row) == 2:
		return row
	case len(row) == 1 && !isScalar:
		return []T{one, row[0]}
	case len(row) == 1:
		return []T{row[0], one}
	case len(row) == 0 && isScalar:
		return []T{one, one}
	}
	return nil
}

// wantedRow returns the heads and the columns that an operand must have, given those of all operands.
func wantedRow[T shape.Dim | tensor.Size](a Attention, operand int, rows [][]T, one T) []T {
	heads := rows[valueOperand][0]
	switch {
	case a.isScalar(operand):
		return []T{heads, one}
	case operand == valueOperand:
		return rows[valueOperand]
	}
	return []T{heads, rows[srcOperand][1]}
}

func (a Attention) infer(in []Type, graph shape.Bounds) (Type, error) {
	err := sameFloats(in...)
	for i, t := range in {
		err = cmp.Or(err, CheckRows(t, attentionTargets[i], graph))
	}
	if err := cmp.Or(err, checkRate(a.Rate)); err != nil {
		return Type{}, err
	}

	mismatch := func() error { return fmt.Errorf("the operands %v do not agree in heads and depth", list(in...)) }
	rows := make([][]shape.Dim, len(in))
	for i, t := range in {
		rows[i] = byHead(t.Bounds[1:], shape.Fixed(1), a.isScalar(i))
		if rows[i] == nil {
			return Type{}, mismatch()
		}
	}
	for i, row := range rows {
		if !slices.EqualFunc(row, wantedRow(a, i, rows, shape.Fixed(1)), MayEqual) {
			return Type{}, mismatch()
		}
	}
	return in[valueOperand].withAxis(0, graph[abi.Dst]), nil
}

// build divides each node's sum, which is less work than dividing each edge's weight.
func (a Attention) build(c *Context) *tensor.Node {
	rows := make([][]tensor.Size, len(c.In))
	for i, x := range c.In {
		rows[i] = byHead(x.Inner(), tensor.One, a.isScalar(i))
	}
	ofEdges := func(operand int) *tensor.Node {
		x := c.In[operand]
		x = x.Reshape(x.Rows(), rows[operand][0], rows[operand][1])
		x = c.Conform(x, append([]tensor.Size{x.Rows()}, wantedRow(a, operand, rows, tensor.One)...))
		return c.ofEdges(x, attentionTargets[operand])
	}

	// In this order the gradient folds into the sources twice in a row, which takes one sweep.
	dst := ofEdges(dstOperand)
	src := ofEdges(srcOperand)
	scores := src.Plus(dst)
	if a.Dot {
		scores = src.Times(dst).Sum(2).Times(inverseRoot(src, src.Dims[2]))
	}
	if len(c.In) > biasOperand {
		scores = scores.Plus(ofEdges(biasOperand))
	}
	if !a.Dot {
		scores = leaky(scores, a.Slope)
	}

	g := c.Graph
	powers, totals := g.exponentials(scores)
	if a.Rate != 0 {
		powers = powers.Times(c.mask(powers, a.Rate, a.Seed))
	}
	sums := g.Sum(ofEdges(valueOperand).Times(powers), abi.Dst)
	// With one division for each head, neither the sums nor their gradients are divided.
	return sums.Times(totals.Number(1).Over(totals)).Reshape(c.In[valueOperand].With(0, g.Nodes[abi.Dst])...)
}

// inverseRoot returns one over the root of a length, for arithmetic with x. A length of 0 counts as 1.
func inverseRoot(x *tensor.Node, length tensor.Size) *tensor.Node {
	if n, isFixed := length.Constant(); isFixed {
		return x.Number(1 / math.Sqrt(float64(max(n, 1))))
	}
	one := expr.Const(1)
	return tensor.Map(expr.Div(one, expr.Sqrt(expr.Max(first, one))), x.Length(length).Convert(x.Storage))
}

// leaky keeps a score of -Inf, which masks its edge, under any slope.
func leaky(scores *tensor.Node, slope float64) *tensor.Node {
	formula := expr.Leaky(first, first, second)
	if slope <= 0 {
		formula = expr.Select(expr.Equal(first, expr.Const(math.Inf(-1))), first, formula)
	}
	return tensor.Map(formula, scores, scores.Number(slope))
}
