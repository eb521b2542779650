package autodiff

import "github.com/edgewise/edgewise/internal/trace"

// A Score is [edgewise.Score].
type Score struct {
	src, dst Value
	bias     *Value
	op       trace.Attention
}

// Additive is [edgewise.Additive].
func Additive(src, dst Value, slope float64) Score {
	return Score{src: src, dst: dst, op: trace.Attention{Slope: slope}}
}

// ScaledDot is [edgewise.ScaledDot].
func ScaledDot(key, query Value) Score {
	return Score{src: key, dst: query, op: trace.Attention{Dot: true}}
}

// WithBias is [edgewise.Score.WithBias].
func (s Score) WithBias(bias Value) Score {
	s.bias = &bias
	return s
}

// WithDropout is [edgewise.Dropout]. [Session.SetSeed] varies the mask from run to run.
func (s Score) WithDropout(rate float64, seed uint64) Score {
	s.op.Rate, s.op.Seed = rate, seed
	return s
}

// Attend is [edgewise.Attend]. It has no second derivative; one composed from [Softmax] has.
func Attend(g Graph, score Score, value Value) Value {
	operands := []Value{score.src, score.dst, value}
	if score.bias != nil {
		operands = append(operands, *score.bias)
	}
	return applyOn(g, score.op, operands...)
}

// Softmax is [edgewise.Softmax].
func Softmax(g Graph, scores Value) Value { return applyOn(g, trace.Softmax{}, scores) }
