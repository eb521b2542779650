package program

import "github.com/edgewise/edgewise/internal/core/abi"

// EdgeSoftmax normalises its one operand over each destination's edges, with a head for each column.
type EdgeSoftmax struct{ Signature }

// Forward implements [Operation].
func (e *EdgeSoftmax) Forward(p *Program) {
	var b sweepBuilder
	b.softmax(e.Result, e.Operands[0])
	b.addTo(p)
}

// Gradient implements [Differentiable]. It is one sweep, which stores nothing for an edge.
func (e *EdgeSoftmax) Gradient(p *Program, _ Request) {
	var b sweepBuilder
	perEdge := Value{Axis: abi.Edge, Type: e.Result.Type.Wide(), Width: e.Result.Width}
	weights := b.softmax(perEdge.Like("weights", Scratch), e.Operands[0])
	grads := b.byColumn(abi.Widen, perEdge.Like("d_weights", Scratch), Use{abi.LHS, e.GradResult, nil})
	b.throughSoftmax(e.Changes[0], weights, grads)
	b.addTo(p)
}

// sweepBuilder collects the stages of one sweep. Each of its methods returns the value that the new stage writes.
type sweepBuilder struct{ stages Sweep }

// addTo ends the sweep, if it has a stage, and starts the next.
func (b *sweepBuilder) addTo(p *Program) {
	if b.stages != nil {
		p.Add(b.stages)
	}
	b.stages = nil
}

func (b *sweepBuilder) add(s Stage) *Value {
	s.IsPlain = true
	b.stages = append(b.stages, &s)
	return s.Out
}

// helper adds a map for an output of edges, and else a fold.
func (b *sweepBuilder) helper(h abi.Helper, runs Runs, out *Value, in ...Use) *Value {
	if out.Axis == abi.Edge {
		return b.add(Stage{Op: Map, By: abi.Dst, Helper: h, Runs: runs, In: in, Out: out})
	}
	return b.add(Stage{Op: Fold, By: out.Axis, Helper: h, Runs: runs, In: in, Out: out})
}

// byColumn adds a helper whose one run is the whole row.
func (b *sweepBuilder) byColumn(h abi.Helper, out *Value, in ...Use) *Value {
	return b.helper(h, OneRun(out.Width), out, in...)
}

func (b *sweepBuilder) softmax(out, scores *Value) *Value {
	return b.add(Stage{Op: Softmax, By: abi.Dst, In: []Use{{abi.LHS, scores, nil}}, Out: out})
}

// throughSoftmax takes a change from either side of a softmax to the other, as its Jacobian is symmetric:
//
//	out = weight * (change - sum over the row of weight*change)
func (b *sweepBuilder) throughSoftmax(out, weights, changes *Value) *Value {
	change := Use{abi.Value, changes, nil}
	weight := Use{abi.Weight, weights, nil}
	averages := &Value{Name: "averages", Kind: Temporary, Axis: abi.Dst, Type: weights.Type, Width: weights.Width}
	b.byColumn(abi.RowDot, averages, change, weight)
	return b.byColumn(abi.SoftmaxGrad, out, change, weight, Use{abi.PerRow, averages, nil})
}

// overwriting returns a value in the memory of v, for the last stage that reads v to write.
func overwriting(v *Value, name string) *Value {
	next := v.Like(name, v.Kind)
	next.Home = v.Memory()
	return next
}
