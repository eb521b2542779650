package program

import (
	"math"

	"github.com/edgewise/edgewise/internal/core/abi"
)

// The places of attention's operands. It need not have a bias.
const (
	SrcOperand = iota
	DstOperand
	ValueOperand
	BiasOperand
)

// Attention sums the sources' values into each destination, weighted by the softmax of each head's scores.
// Its one parameter is the slope, or the factor of the dot product.
type Attention struct {
	Signature
	// Dot selects the score src·dst * parameter + bias. Otherwise the score is leaky(src + dst + bias).
	Dot   bool
	Heads int
	// Rate is the chance that a weight drops out.
	Rate float64
}

// NewAttention adds the parameter to the signature.
func NewAttention(s Signature, dot bool, heads int) *Attention {
	s.Parameters = []*Value{NewParameter("scale", s.Result.Type)}
	return &Attention{Signature: s, Dot: dot, Heads: heads}
}

// Temperature is the usual factor of a dot product of so many columns.
func Temperature(depth int) float64 { return 1 / math.Sqrt(float64(max(depth, 1))) }

// Forward implements [Operation]. The result takes one sweep, in one scratch buffer.
func (a *Attention) Forward(p *Program) {
	b := attentionBuilder{Attention: a}
	b.weightedSum(a.Result, a.Operands[ValueOperand], b.dropout(b.weights(Scratch)))
	b.addTo(p)
	if a.Report != nil {
		b.softmax(a.Report, b.scores())
		b.addTo(p)
	}
}

// Gradient implements [Differentiable]. One sweep by destination computes the weights and the scores' gradients.
// Each is stored only if a sweep by source needs it, so at most two numbers are kept for each edge and head.
func (a *Attention) Gradient(p *Program, r Request) {
	b := attentionBuilder{Attention: a}
	wantsSrc, wantsDst, wantsValue := r.Wanted[SrcOperand], r.Wanted[DstOperand], r.Wanted[ValueOperand]
	wantsBias := len(a.Operands) > BiasOperand && r.Wanted[BiasOperand]
	// Gradients that are added may share memory, so no sweep may write two of them.
	delaysDst := r.Adds && wantsBias && wantsDst

	weights := b.weights(storedIf(wantsValue))
	var grads *Value
	if wantsSrc || wantsDst || wantsBias {
		grads = b.scoreGradients(weights, storedIf(wantsSrc || delaysDst))
	}
	if wantsValue {
		weights = b.dropout(weights)
	}
	if wantsBias {
		b.byColumn(abi.Copy, a.Changes[BiasOperand], Use{abi.Value, grads, nil})
	}
	// The bias is added after the factor, so its gradient lacks the factor.
	if a.Dot && (wantsSrc || wantsDst) {
		grads = b.byColumn(abi.Rescale, overwriting(grads, "d_products"), Use{abi.Value, grads, nil}, a.parameter())
	}
	if delaysDst {
		b.addTo(p)
	}
	if wantsDst {
		b.endGradient(DstOperand, SrcOperand, grads)
	}
	b.addTo(p)

	if wantsSrc {
		b.endGradient(SrcOperand, DstOperand, grads)
		b.addTo(p)
	}
	if wantsValue {
		b.weightedSum(a.Changes[ValueOperand], a.GradResult, weights)
		b.addTo(p)
	}
}

// storedIf returns the kind of a value of edges, given whether a later sweep reads the value.
func storedIf(isReadLater bool) Kind {
	if isReadLater {
		return Temporary
	}
	return Scratch
}

func (a *Attention) perEdge(name string, kind Kind) *Value {
	return &Value{Name: name, Kind: kind, Axis: abi.Edge, Type: a.Result.Type.Wide(), Width: a.Heads}
}

func (a *Attention) parameter() Use { return Use{abi.Scale, a.Parameters[0], nil} }

func (a *Attention) headWidth(v *Value) int { return v.Width / max(a.Heads, 1) }

// byHead reads a value with a run for each head.
func (a *Attention) byHead(role abi.Role, v *Value) Use {
	return Use{role, v, Multiples(a.Heads, a.headWidth(v))}
}

// dots returns the runs of a product that gives one number for each head of v.
func (a *Attention) dots(v *Value) Runs { return Runs{a.headWidth(v), Multiples(a.Heads, 1)} }

// attentionBuilder adds the stages of attention to a sweep.
type attentionBuilder struct {
	*Attention
	sweepBuilder
}

// score adds a stage that reads the operands of a score, with the second helper if they have a bias.
func (b *attentionBuilder) score(out *Value, unbiased, biased abi.Helper, more ...Use) *Value {
	operands := b.Operands
	helper := unbiased
	in := []Use{{abi.LHS, operands[SrcOperand], nil}, {abi.RHS, operands[DstOperand], nil}}
	if len(operands) > BiasOperand {
		helper = biased
		in = append(in, Use{abi.Bias, operands[BiasOperand], nil})
	}
	runs := OneRun(b.Heads)
	if b.Dot {
		runs = b.dots(operands[SrcOperand])
		for i, use := range in {
			in[i] = b.byHead(use.Role, use.Value)
		}
	}
	in = append(in, b.parameter())
	return b.helper(helper, runs, out, append(in, more...)...)
}

func (b *attentionBuilder) scores() *Value {
	out := b.perEdge("scores", Scratch)
	if b.Dot {
		return b.score(out, abi.DotScore, abi.DotScoreBiased)
	}
	return b.score(out, abi.AdditiveScore, abi.AdditiveScoreBiased)
}

// weights adds the scores and their softmax, whose result is of the given kind.
func (b *attentionBuilder) weights(kind Kind) *Value {
	scores := b.scores()
	if kind == Scratch {
		return b.softmax(overwriting(scores, "weights"), scores)
	}
	return b.softmax(b.perEdge("weights", kind), scores)
}

// scoreGradients takes the result's gradient back to the sum to which the bias is added, in one buffer of that kind.
func (b *attentionBuilder) scoreGradients(weights *Value, kind Kind) *Value {
	value := b.byHead(abi.LHS, b.Operands[ValueOperand])
	gradOut := b.byHead(abi.RHS, b.GradResult)
	grads := b.helper(abi.EdgeDot, b.dots(value.Value), b.perEdge("d_weights", kind), value, gradOut)
	grads = b.dropout(grads)
	grads = b.throughSoftmax(overwriting(grads, "d_scores"), weights, grads)
	if b.Dot {
		return grads
	}
	return b.throughSlope(grads)
}

// endGradient folds the scores' gradients into the gradient of the score's operand at one end of the edges.
func (b *attentionBuilder) endGradient(end, otherEnd int, grads *Value) {
	if b.Dot {
		b.weightedSum(b.Changes[end], b.Operands[otherEnd], grads)
	} else {
		b.byColumn(abi.RowSum, b.Changes[end], Use{abi.Value, grads, nil})
	}
}

// throughSlope multiplies changes by the slope where the slope applied, in place.
func (b *attentionBuilder) throughSlope(changes *Value) *Value {
	out := overwriting(changes, "d_leaky")
	return b.score(out, abi.AdditiveScoreGrad, abi.AdditiveScoreBiasedGrad, Use{abi.Value, changes, nil})
}

// dropout masks v in place.
func (b *attentionBuilder) dropout(v *Value) *Value {
	if b.Rate == 0 {
		return v
	}
	kept := overwriting(v, "kept_"+v.Name)
	return b.add(Stage{Op: Dropout, By: abi.Dst, Rate: b.Rate, In: []Use{{Value: v}}, Out: kept})
}

// weightedSum adds up rows of heads, each head times its own weight.
func (b *attentionBuilder) weightedSum(out, rows, weights *Value) {
	heads := b.byHead(abi.LHS, rows)
	b.helper(abi.WeightedSum, Runs{b.headWidth(rows), heads.Offsets}, out, heads, b.byHead(abi.Weight, weights))
}
