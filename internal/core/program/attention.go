package program

import (
	"math"

	"github.com/edgewise/edgewise/internal/core/abi"
)

// EdgeSoftmax normalises its one operand over each destination's edges, with a head for each column.
type EdgeSoftmax struct{ Signature }

// Forward implements [Operation].
func (e *EdgeSoftmax) Forward(p *Program) { p.softmax(e.Result, e.Operands[0]) }

// Gradient implements [Differentiable].
func (e *EdgeSoftmax) Gradient(p *Program, _ Request) {
	weights := p.softmax(temporary("weights", e.Result, abi.Edge), e.Operands[0])
	grads := p.addHelper(abi.Widen, temporary("d_weights", weights, abi.Edge), Use{abi.LHS, e.GradResult, nil})
	p.throughSoftmax(e.Changes[0], weights, grads)
}

// temporary has the width of the given value, in its wide type.
func temporary(name string, like *Value, axis abi.Target) *Value {
	return &Value{Name: name, Kind: Temporary, Axis: axis, Type: like.Type.Wide(), Width: like.Width}
}

// addHelper adds a stage that works column by column.
func (p *Program) addHelper(h abi.Helper, out *Value, in ...Use) *Value {
	return p.addHelperIn(OneRun(out.Width), h, out, in...)
}

func (p *Program) addHelperIn(runs Runs, h abi.Helper, out *Value, in ...Use) *Value {
	if out.Axis == abi.Edge {
		p.joinStages = fuseAndShare
		return p.add(Stage{Op: Map, By: abi.Dst, Helper: h, Runs: runs, In: in, Out: out})
	}
	return p.add(Stage{Op: Fold, By: out.Axis, Helper: h, Runs: runs, In: in, Out: out})
}

func (p *Program) softmax(out, scores *Value) *Value {
	return p.add(Stage{Op: Softmax, By: abi.Dst, In: []Use{{abi.LHS, scores, nil}}, Out: out})
}

// throughSoftmax takes a change from either side of a softmax to the other, as its Jacobian is symmetric:
//
//	out = weight * (change - sum over the row of weight*change)
func (p *Program) throughSoftmax(out, weights, changes *Value) *Value {
	change, weight := Use{abi.Value, changes, nil}, Use{abi.Weight, weights, nil}
	averages := p.addHelper(abi.RowDot, temporary("averages", weights, abi.Dst), change, weight)
	return p.addHelper(abi.SoftmaxGrad, out, change, weight, Use{abi.PerRow, averages, nil})
}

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
	// Dot selects the score src·dst * parameter + bias. Otherwise it is leaky(src + dst + bias).
	Dot   bool
	Heads int
	// Rate is dropout's.
	Rate float64
}

// NewAttention adds the parameter.
func NewAttention(s Signature, dot bool, heads int) *Attention {
	s.Parameters = []*Value{NewParameter("scale", s.Result.Type)}
	return &Attention{Signature: s, Dot: dot, Heads: heads}
}

// Temperature is the usual factor of a dot product of so many columns.
func Temperature(depth int) float64 { return 1 / math.Sqrt(float64(max(depth, 1))) }

// Forward implements [Operation].
func (a *Attention) Forward(p *Program) {
	a.weightedSum(p, a.Result, a.Operands[ValueOperand], a.dropout(p, a.weights(p)))
	if a.Report != nil {
		p.softmax(a.Report, a.scores(p, a.Operands))
	}
}

// Gradient implements [Differentiable]. It keeps two numbers for each edge and head.
func (a *Attention) Gradient(p *Program, _ Request) {
	weights := a.weights(p)
	value, gradOut := a.byHead(abi.LHS, a.Operands[ValueOperand]), a.byHead(abi.RHS, a.GradResult)
	grads := p.addHelperIn(a.dots(value.Value), abi.EdgeDot, a.perEdge("d_weights"), value, gradOut)
	grads = p.throughSoftmax(a.perEdge("d_scores"), weights, a.dropout(p, grads))

	// The bias is added after the factor, but before the slope.
	if !a.Dot {
		grads = a.throughSlope(p, grads)
	}
	if len(a.Operands) > BiasOperand {
		p.addHelper(abi.Copy, a.Changes[BiasOperand], Use{abi.Value, grads, nil})
	}
	if a.Dot {
		grads = p.addHelper(abi.Rescale, a.perEdge("d_products"), Use{abi.Value, grads, nil}, a.parameter())
	}
	for _, end := range []int{DstOperand, SrcOperand} {
		if a.Dot {
			a.weightedSum(p, a.Changes[end], a.Operands[1-end], grads)
		} else {
			p.addHelper(abi.RowSum, a.Changes[end], Use{abi.Value, grads, nil})
		}
	}
	a.weightedSum(p, a.Changes[ValueOperand], a.GradResult, a.dropout(p, weights))
}

// Tangent implements [Linearisation].
func (a *Attention) Tangent(p *Program, operand int) {
	weights, change := a.weights(p), a.Changes[operand]
	switch {
	case operand == ValueOperand:
		a.weightedSum(p, a.Result, change, a.dropout(p, weights))
		return
	case a.Dot && operand != BiasOperand:
		ends := []*Value{a.Operands[SrcOperand], a.Operands[DstOperand]}
		ends[operand] = change
		change = a.scores(p, ends)
	default:
		change = p.addHelper(abi.Widen, a.perEdge("d_sums"), Use{abi.LHS, change, nil})
	}
	if !a.Dot {
		change = a.throughSlope(p, change)
	}
	change = p.throughSoftmax(a.perEdge("d_weights"), weights, change)
	a.weightedSum(p, a.Result, a.Operands[ValueOperand], a.dropout(p, change))
}

func (a *Attention) perEdge(name string) *Value {
	return &Value{Name: name, Kind: Temporary, Axis: abi.Edge, Type: a.Result.Type.Wide(), Width: a.Heads}
}

func (a *Attention) parameter() Use { return Use{abi.Scale, a.Parameters[0], nil} }

func (a *Attention) headWidth(v *Value) int { return v.Width / max(a.Heads, 1) }

// byHead reads a value with a run for each head.
func (a *Attention) byHead(role abi.Role, v *Value) Use {
	return Use{role, v, Multiples(a.Heads, a.headWidth(v))}
}

// dots are the runs of a product that gives one number for each head of v.
func (a *Attention) dots(v *Value) Runs { return Runs{a.headWidth(v), Multiples(a.Heads, 1)} }

// score adds a stage that reads the operands of a score, with the second helper if they have a bias.
func (a *Attention) score(p *Program, out *Value, helpers [2]abi.Helper, operands []*Value, more ...Use) *Value {
	helper, in := helpers[0], []Use{{abi.LHS, operands[SrcOperand], nil}, {abi.RHS, operands[DstOperand], nil}}
	if len(operands) > BiasOperand {
		helper, in = helpers[1], append(in, Use{abi.Bias, operands[BiasOperand], nil})
	}
	runs := OneRun(a.Heads)
	for i := 0; a.Dot && i < len(in); i++ {
		runs, in[i] = a.dots(operands[SrcOperand]), a.byHead(in[i].Role, in[i].Value)
	}
	return p.addHelperIn(runs, helper, out, append(append(in, a.parameter()), more...)...)
}

func (a *Attention) scores(p *Program, operands []*Value) *Value {
	helpers := [...]abi.Helper{abi.AdditiveScore, abi.AdditiveScoreBiased}
	if a.Dot {
		helpers = [...]abi.Helper{abi.DotScore, abi.DotScoreBiased}
	}
	return a.score(p, a.perEdge("scores"), helpers, operands)
}

func (a *Attention) weights(p *Program) *Value {
	return p.softmax(a.perEdge("weights"), a.scores(p, a.Operands))
}

// throughSlope multiplies changes by the slope, where it applied.
func (a *Attention) throughSlope(p *Program, changes *Value) *Value {
	helpers := [...]abi.Helper{abi.AdditiveScoreGrad, abi.AdditiveScoreBiasedGrad}
	return a.score(p, a.perEdge("d_leaky"), helpers, a.Operands, Use{abi.Value, changes, nil})
}

func (a *Attention) dropout(p *Program, v *Value) *Value {
	if a.Rate == 0 {
		return v
	}
	return p.add(Stage{Op: Dropout, By: abi.Dst, Rate: a.Rate, In: []Use{{Value: v}}, Out: a.perEdge("kept_" + v.Name)})
}

// weightedSum adds up rows of heads, each head times its own weight.
func (a *Attention) weightedSum(p *Program, out, rows, weights *Value) {
	heads := a.byHead(abi.LHS, rows)
	p.addHelperIn(Runs{a.headWidth(rows), heads.Offsets}, abi.WeightedSum, out, heads, a.byHead(abi.Weight, weights))
}
