package engine

import (
	"context"
	"sync"

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/index"
	"github.com/edgewise/edgewise/internal/sched"
)

// attentionGradients holds the passes of attention's backward half, in the order in which they run.
type attentionGradients struct {
	*softmaxTape
	// weightGrad is value·gradOut for each edge and head.
	weightGrad, dropGrads *pass
	// scoreGrad and chain lead back through the softmax, and then the slope or the scale.
	scoreGrad, chain *pass
	dropWeights      *pass
	// operands builds each operand's last pass when its gradient is first wanted.
	operands []func() *pass
}

func (a *attention) backward(ctx context.Context, accumulate bool) (err error) {
	if a.gradients == nil {
		if a.gradients, err = a.planGradients(); err != nil {
			return err
		}
	}
	if a.aggregate == nil { // There is no forward pass whose seed to keep.
		a.dropout.seed = a.seed
	}
	g := a.gradients
	wanted := func(i int) bool { return i < len(a.grads) && a.grads[i].array != nil }
	jobs := append(make([]job, 0, 16), job{runner: g.recompute, out: g.weights})
	add := func(p *pass, out *buffer) {
		if p != nil {
			jobs = append(jobs, job{runner: p, out: out})
		}
	}
	deliver := func(i int) {
		if wanted(i) {
			jobs = append(jobs, job{g.operands[i](), &a.grads[i].buffer, accumulate})
		}
	}

	if wanted(srcSlot) || wanted(dstSlot) || wanted(biasSlot) {
		add(g.weightGrad, g.grads)
		add(g.dropGrads, nil)
		add(g.average, g.averages)
		add(g.scoreGrad, g.grads)
		if a.dot { // The bias is added after the scale, but before the slope.
			deliver(biasSlot)
			add(g.chain, g.grads)
		} else {
			add(g.chain, g.grads)
			deliver(biasSlot)
		}
		deliver(srcSlot)
		deliver(dstSlot)
	}
	if wanted(valueSlot) {
		add(g.dropWeights, nil)
		deliver(valueSlot)
	}
	return runAll(ctx, jobs...)
}

func (a *attention) planGradients() (*attentionGradients, error) {
	tape, err := a.newSoftmaxTape(a.heads, a.scoreBytes(), a.score)
	if err != nil {
		return nil, err
	}
	g := &attentionGradients{softmaxTape: tape, scoreGrad: tape.scoreGradient(), chain: a.chainPass(tape)}
	g.dropGrads, g.dropWeights = a.dropoutPass(tape, tape.grads), a.dropoutPass(tape, tape.weights)

	value, perHead := a.inputs[valueSlot], multiples(a.heads, a.width)
	p := tape.edgePass(value.width * a.wide.Size())
	g.weightGrad = p.compute(a.helper(abi.EdgeDot, a.data), runs{a.width, multiples(a.heads, 1)}, a.heads,
		roles{abi.LHS: p.read(&value.buffer, abi.Src).from(perHead), abi.RHS: p.read(&a.gradOut.buffer, abi.Dst).from(perHead)})

	bySource := sync.OnceValue(a.tapeRowsBySource)
	fromTape := func(b *buffer) input {
		if rows := bySource(); !rows.Absent() {
			return input{buffer: b, rows: rows}
		}
		return inOrder(b)
	}
	g.operands = []func() *pass{
		srcSlot: sync.OnceValue(func() *pass { return a.scorePass(abi.Src, fromTape(tape.grads)) }),
		dstSlot: sync.OnceValue(func() *pass { return a.scorePass(abi.Dst, inOrder(tape.grads)) }),
		valueSlot: sync.OnceValue(func() *pass {
			p := a.newPass(a.graph.By(abi.Src), value.width*a.wide.Size())
			return a.weightedSum(p, p.read(&a.gradOut.buffer, abi.Dst), fromTape(tape.weights))
		}),
		biasSlot: sync.OnceValue(func() *pass {
			return tape.edgePass(0).compute(a.helper(abi.Widen, a.wide), oneRun(a.heads), a.heads,
				roles{abi.LHS: inOrder(tape.grads)}).inUserOrder()
		}),
	}
	return g, nil
}

// chainPass multiplies the scores' gradients by the scale, or by the slope where it applied.
func (a *attention) chainPass(tape *softmaxTape) *pass {
	p := tape.edgePass(0)
	helper, given := abi.Rescale, roles{abi.Scale: inOrder(a.scale)}
	if !a.dot {
		helper, given = abi.AdditiveScoreGrad, a.scoreRoles(p)
		if a.biased() {
			helper = abi.AdditiveScoreBiasedGrad
		}
	}
	given[abi.Value] = inOrder(tape.grads)
	return p.compute(a.helper(helper, a.data), oneRun(a.heads), a.heads, given)
}

// scorePass sums the scores' gradients into one end's operand.
func (a *attention) scorePass(end abi.Target, grads input) *pass {
	p := a.newPass(a.graph.By(end), a.scoreBytes())
	switch {
	case !a.dot:
		return p.compute(a.helper(abi.RowSum, a.wide), oneRun(a.heads), a.heads, roles{abi.Value: grads})
	case end == abi.Src:
		return a.weightedSum(p, p.read(&a.inputs[dstSlot].buffer, abi.Dst), grads)
	default:
		return a.weightedSum(p, p.read(&a.inputs[srcSlot].buffer, abi.Src), grads)
	}
}

// dropoutPass applies the forward pass's mask to a part of the tape. It is nil without dropout.
func (a *attention) dropoutPass(tape *softmaxTape, b *buffer) *pass {
	if !a.dropout.active() {
		return nil
	}
	p := tape.edgePass(0)
	p.prepare = func(w *worker, t *sched.Task) { a.dropout.apply(p, b, w, t) }
	return p
}

// tapeRowsBySource lists each edge's row in the tape, in the order of the sources.
func (a *attention) tapeRowsBySource() index.List {
	var rows index.List
	if order := a.graph.By(abi.Dst).Order; !order.Absent() {
		rows = index.Make(order.Len(), order.Wide())
		for position := range order.Len() {
			rows.Set(order.At(position), position)
		}
	}
	return rows.Take(a.graph.By(abi.Src).Order)
}
