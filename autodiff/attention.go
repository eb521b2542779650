package autodiff

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/abstract"
	"github.com/edgewise/edgewise/internal/engine"
	"github.com/edgewise/edgewise/shape"
)

// A Score is [edgewise.Score].
type Score struct {
	src, dst Value
	bias     *Value
	attention
}

// attention is fused attention without its operands: the score's two, the value, and any bias.
type attention struct {
	dot         bool
	slope, rate float64
	seed        uint64
}

// Additive is [edgewise.Additive].
func Additive(src, dst Value, slope float64) Score {
	return Score{src: src, dst: dst, attention: attention{slope: slope}}
}

// ScaledDot is [edgewise.ScaledDot].
func ScaledDot(key, query Value) Score {
	return Score{src: key, dst: query, attention: attention{dot: true}}
}

// WithBias is [edgewise.Score.WithBias].
func (s Score) WithBias(bias Value) Score {
	s.bias = &bias
	return s
}

// WithDropout is [edgewise.Dropout]. [Session.SetSeed] varies the mask from run to run.
func (s Score) WithDropout(rate float64, seed uint64) Score {
	s.rate, s.seed = rate, seed
	return s
}

// Attend is [edgewise.Attend]. It has no second derivative; one composed from [Softmax] has.
func Attend(g Graph, score Score, value Value) Value {
	operands, a := []Value{score.src, score.dst, value}, score.attention
	if score.bias != nil {
		operands = append(operands, *score.bias)
	}
	return recordOn(g, func(s *Scope, in []*node) *node {
		return s.insert(&node{graph: g, inputs: in, op: &operator{
			name: "attention", infer: a.infer, bind: a.bind, tangent: a.tangent,
			adjoint: func(b *builder, n, grad *node, wanted []bool) []*node {
				op := &operator{name: "gradient of attention", infer: likeFirst, bind: a.bind}
				return b.addResults(b.insert(&node{op: op, graph: g, inputs: append(slices.Clone(n.inputs), grad)}), wanted)
			},
		}})
	}, operands...)
}

// byHead returns an operand's bounds as (heads, columns), or nil. With scalar set, a second axis holds the heads.
func byHead(t tensor, scalar bool) shape.Bounds {
	switch row, one := t.Bounds[1:], shape.Fixed(1); {
	case len(row) == 2:
		return row
	case len(row) == 1 && !scalar:
		return shape.Bounds{one, row[0]}
	case len(row) == 1:
		return shape.Bounds{row[0], one}
	case len(row) == 0 && scalar:
		return shape.Bounds{one, one}
	}
	return nil
}

func (a attention) infer(in []tensor, graph shape.Bounds) (tensor, error) {
	err := sameFloats(in...)
	for i, t := range in {
		err = cmp.Or(err, checkRows(t, [...]abi.Target{abi.Src, abi.Dst, abi.Src, abi.Edge}[i], graph))
	}
	if valid := a.rate >= 0 && a.rate <= 1; err != nil || !valid {
		return tensor{}, cmp.Or(err, fmt.Errorf("dropout rate is %v, want from 0 to 1", a.rate))
	}
	value := byHead(in[2], false)
	for i, t := range in {
		scalar := i == 3 || i < 2 && !a.dot
		own, columns := byHead(t, scalar), shape.Bounds{shape.Fixed(1), shape.Fixed(1)}
		if !scalar {
			columns = byHead(in[i/2*2], false)
		}
		if value == nil || own == nil || columns == nil || !mayEqual(own[0], value[0]) || !mayEqual(own[1], columns[1]) {
			return tensor{}, fmt.Errorf("the operands %v do not agree in heads and depth", abstract.Sequence(in...))
		}
	}
	return withAxis(in[2], 0, graph[abi.Dst]), nil
}

// bind serves the forward node and the gradient's, which has one more input.
func (a attention) bind(s *site) (func() error, error) {
	backward, operands := s.node.results != nil, len(s.in)
	if backward {
		operands--
	}
	score := engine.Score{Dot: a.dot, Src: s.in[0], Dst: s.in[1], Slope: a.slope, Bias: s.in[operands-1], Biased: operands > 3}
	plan, err := engine.NewAttention(s.topology(), score, s.in[2], engine.Options{Threads: s.threads, Trusted: true, Dropout: a.rate, DerivativesOnly: backward})
	grads := s.results()
	return func() error {
		plan.SetSeed(s.vary(a.seed))
		if plan.Hold(s.in); backward {
			return plan.Backward(s.ctx, s.in[operands], grads, false)
		}
		return plan.Forward(s.ctx, s.out, nil)
	}, err
}

// tangent goes by the unfused steps, which store only a few numbers for each edge and head.
func (a attention) tangent(b *builder, n *node, t []*node) *node {
	return b.tangentOf(n, t, func() *node {
		operand := func(i int, scalar bool) *node {
			return b.add(reshapeOp("ByHead", func(in []tensor) (shape.Bounds, error) {
				return append(shape.Bounds{in[0].Bounds[0]}, byHead(in[0], scalar)...), nil
			}), b.contiguous(n.inputs[i]))
		}
		op := map[bool]string{false: "add", true: dot}[a.dot]
		key := operand(0, !a.dot)
		scores := b.addKernel(plainKernel(op, abi.None, abi.Src, abi.Dst), n.graph, key, operand(1, !a.dot))
		if a.dot {
			scale := func(s *site) float64 { return 1 / math.Sqrt(float64(max(s.in[0].Dims()[2], 1))) }
			scores = b.mul(scores, b.addShaped(fillOp("Temperature", numberLike, scale), 0, key))
		}
		if len(n.inputs) > 3 {
			scores = b.plus(scores, operand(3, true))
		}
		if !a.dot {
			// A slope of 0 would turn a masking -Inf into 0.
			scores = b.add(leakyOp(cmp.Or(a.slope, 0x1p-126)), scores)
		}
		weights := b.softmax(n.graph, scores)
		if a.rate > 0 {
			weights = b.dropout(weights, a.rate, a.seed)
		}
		return b.reshapeLike(b.addKernel(plainKernel(mul, abi.Sum, abi.Src, abi.Edge), n.graph, operand(2, false), weights), n)
	})
}
