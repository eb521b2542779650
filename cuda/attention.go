package cuda

import (
	"github.com/edgewise/edgewise/internal/compute/engine"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/tensor/operation"
)

// Softmax normalises scores, which has a row for each edge, over the edges into each destination.
// To normalise over the edges out of each source, pass g.Reverse().
func Softmax(g *Graph, scores *Array, options ...Option) (*Array, error) {
	return softmax(scores).once(g, options)
}

// PlanSoftmax prepares [Softmax]. The plan's one operand is the scores.
func PlanSoftmax(g *Graph, scores *Array, options ...Option) (*Plan, error) {
	return softmax(scores).plan(g, options)
}

// SegmentSoftmax normalises the rows of scores within their segments. It is [Softmax] on their graph.
func SegmentSoftmax(segments *Graph, scores *Array, options ...Option) (*Array, error) {
	return Softmax(segments, scores, options...)
}

func softmax(scores *Array) call {
	return call{"Softmax", nil, func(p *Plan) error {
		check := func(x []engine.Operand) (*engine.Plan, error) {
			return engine.NewSoftmax(p.graph.host, x[0].Array, p.settings.Options)
		}
		err := p.takeOperands([]Operand{Edge(scores)}, []string{"scores"}, check)
		if err == nil {
			heads := strided.Product(scores.dims[1:])
			p.operation = operation.Softmax(p.addOperand(0, Edge(scores), []int{heads}), p.destinations())
		}
		return err
	}}
}

func (p *Plan) destinations() operation.Groups {
	return operation.Groups{Index: p.rowsOf(abi.Dst, index.List{}), Rows: p.destinationCount}
}

// A Score says how much attention each head pays to an edge (u, v).
type Score struct {
	src, dst, bias  *Array
	isDot, isBiased bool
	slope           float64
}

// Additive is GAT's score, leakyReLU(src[u] + dst[v]), with the given slope below zero.
// Both arrays have the shape (nodes, heads) or (nodes, heads, 1).
func Additive(src, dst *Array, slope float64) Score { return Score{src: src, dst: dst, slope: slope} }

// ScaledDot is a transformer's score, key[u]·query[v] / √depth.
// Both arrays have the shape (nodes, heads, depth), or (nodes, depth) for one head.
func ScaledDot(key, query *Array) Score { return Score{src: key, dst: query, isDot: true} }

// WithBias adds a number for each edge and head: inside the leaky ReLU, or after the scaling. -Inf masks its edge.
func (s Score) WithBias(bias *Array) Score {
	s.bias, s.isBiased = bias, true
	return s
}

// Attend sums the sources' values into each destination, weighted by the softmax of the scores.
// value has the shape (sources, heads, width), or (sources, width) for one head.
func Attend(g *Graph, score Score, value *Array, options ...Option) (*Array, error) {
	return attend(score, value).once(g, options)
}

// PlanAttend prepares [Attend]. The plan's operands are the score's two arrays, the value, and any bias.
func PlanAttend(g *Graph, score Score, value *Array, options ...Option) (*Plan, error) {
	return attend(score, value).plan(g, options)
}

func attend(score Score, value *Array) call {
	describe := func(p *Plan) error { return p.describeAttention(score, value) }
	return call{"Attend", []string{"Weights", "Dropout"}, describe}
}

func (p *Plan) describeAttention(score Score, value *Array) error {
	operands := []Operand{Src(score.src), Dst(score.dst), Src(value)}
	if score.isBiased {
		operands = append(operands, Edge(score.bias))
	}
	err := p.takeOperands(operands, engine.AttentionNames(score.isDot), func(x []engine.Operand) (*engine.Plan, error) {
		checked := engine.Score{
			Dot: score.isDot, Src: x[program.SrcOperand].Array, Dst: x[program.DstOperand].Array,
			Bias: score.bias.placeholder(), Biased: score.isBiased,
		}
		return engine.NewAttention(p.graph.host, checked, x[program.ValueOperand].Array, p.settings.Options)
	})
	if err != nil {
		return err
	}

	last := func(a *Array) int { return a.dims[len(a.dims)-1] }
	heads := strided.Product(value.dims[1 : len(value.dims)-1])
	depth := 1
	a := operation.Attention{Groups: p.destinations(), Dot: score.isDot, Parameter: score.slope}
	if score.isDot {
		depth = last(score.src)
		a.Parameter = program.Temperature(depth)
	}
	a.Src = p.addOperand(program.SrcOperand, operands[program.SrcOperand], []int{heads, depth})
	a.Dst = p.addOperand(program.DstOperand, operands[program.DstOperand], []int{heads, depth})
	a.Value = p.addOperand(program.ValueOperand, operands[program.ValueOperand], []int{heads, last(value)})
	if score.isBiased {
		a.Bias = p.addOperand(program.BiasOperand, operands[program.BiasOperand], []int{heads, 1})
	}
	if p.settings.Dropout > 0 {
		a.Mask = p.addMask(heads)
	}
	p.operation = operation.Attend(a)
	return nil
}
