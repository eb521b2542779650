package autodiff

import "github.com/edgewise/edgewise/internal/frontend/symbolic"

// A Score is [edgewise.Score].
type Score struct {
	src, dst Value
	bias     *Value
	op       symbolic.Attention
}

// Additive is [edgewise.Additive].
func Additive(src, dst Value, slope float64) Score {
	return Score{src: src, dst: dst, op: symbolic.Attention{Slope: slope}}
}

// ScaledDot is [edgewise.ScaledDot].
func ScaledDot(key, query Value) Score {
	return Score{src: key, dst: query, op: symbolic.Attention{Dot: true}}
}

// WithBias is [edgewise.Score.WithBias].
func (s Score) WithBias(bias Value) Score {
	s.bias = &bias
	return s
}

// WithDropout is [edgewise.Dropout]. [Session.SetSeed] varies the mask from run to run.
func (s Score) WithDropout(rate float64, seed uint64) Score {
	s.op.Rate = rate
	s.op.Seed = seed
	return s
}

// Attend is [edgewise.Attend].
func Attend(g Graph, score Score, value Value) Value {
	operands := []Value{score.src, score.dst, value}
	if score.bias != nil {
		operands = append(operands, *score.bias)
	}
	return applyOn(g, score.op.Op(), operands...)
}

// Softmax is [edgewise.Softmax].
func Softmax(g Graph, scores Value) Value { return applyOn(g, symbolic.EdgeSoftmax, scores) }
