package exec

import (
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/sched"
)

// dropout zeroes weights by a hash of the seed, the edge's number and the
// head. The mask is never stored, and no order of work changes it.
type dropout struct {
	seed uint64
	// A weight is kept, times gain, if its 32-bit draw is at least threshold.
	threshold uint64
	gain      float64
}

func newDropout(rate float64, seed uint64) dropout {
	threshold, gain := DropoutRule(rate)
	return dropout{seed, threshold, gain}
}

// DropoutRule returns the least draw that keeps a weight, and the factor of such a weight.
func DropoutRule(rate float64) (threshold uint64, gain float64) {
	if rate < 1 {
		gain = 1 / (1 - rate)
	}
	return uint64(rate * (1 << 32)), gain
}

// Dropout is one of the [Stages].
func Dropout(p *pass) error {
	from, err := p.place(p.stage.In[0].Value)
	to := p.output
	apply := mask[float32]
	if p.wide == dtype.F64 {
		apply = mask[float64]
	}
	p.addAction(func(w *worker, t *sched.Task) {
		if from != to && t.Begin < t.End {
			copy(to.span(w, t, t.Begin, t.End), from.span(w, t, t.Begin, t.End))
		}
		apply(newDropout(p.stage.Rate, p.Seed), p, to, w, t)
	})
	return err
}

func mask[T abi.Wide](d dropout, p *pass, b *Buffer, w *worker, t *sched.Task) {
	for position := t.Begin; position < t.End; position++ {
		maskEdge(&d, p.rows.Order.Map(position), elements[T](b, w, t, position))
	}
}

func maskEdge[T abi.Wide](d *dropout, edge int, weights []T) {
	factors := [2]T{T(d.gain), 0}
	counter := uint64(edge) * uint64((len(weights)+1)/2)
	// The sign of the difference picks the factor; a branch would be mispredicted.
	factor := func(draw uint32) T { return factors[(uint64(draw)-d.threshold)>>63] }
	state := mix(d.seed) + counter*SplitMixIncrement
	for ; len(weights) >= 2; weights = weights[2:] {
		state += SplitMixIncrement
		draws := mix(state)
		weights[0] *= factor(uint32(draws))
		weights[1] *= factor(uint32(draws >> 32))
	}
	if len(weights) == 1 {
		weights[0] *= factor(uint32(mix(state + SplitMixIncrement)))
	}
}

// DropoutMask multiplies the weights, which have a row of heads for each edge, as attention's dropout does.
func DropoutMask[T abi.Wide](weights []T, heads int, rate float64, seed uint64) {
	d := newDropout(rate, seed)
	for edge := 0; edge*heads < len(weights); edge++ {
		maskEdge(&d, edge, weights[edge*heads:][:heads])
	}
}

// The constants of SplitMix64.
const (
	SplitMixIncrement    = 0x9e3779b97f4a7c15
	SplitMixFirstFactor  = 0xbf58476d1ce4e5b9
	SplitMixSecondFactor = 0x94d049bb133111eb
)

// mix is the output function of SplitMix64.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * SplitMixFirstFactor
	x = (x ^ x>>27) * SplitMixSecondFactor
	return x ^ x>>31
}
