package engine

import (
	"fmt"

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/dtype"
	"github.com/edgewise/edgewise/internal/sched"
)

// dropout zeroes weights by a hash of the seed, the edge's number and the
// head. The mask is never stored, and no order of work changes it.
type dropout struct {
	seed uint64
	// A weight is kept, times gain, if its 32-bit draw is at least threshold.
	threshold uint64
	gain      float64
}

func newDropout(rate float64) (dropout, error) {
	if valid := rate >= 0 && rate <= 1; !valid {
		return dropout{}, fmt.Errorf("dropout rate is %v, want from 0 to 1", rate)
	}
	d := dropout{threshold: uint64(rate * (1 << 32))}
	if rate < 1 {
		d.gain = 1 / (1 - rate)
	}
	return d, nil
}

func (d *dropout) active() bool { return d.threshold > 0 }

// apply masks the task's rows of b, which has one for each position.
func (d *dropout) apply(p *pass, b *buffer, w *worker, t *sched.Task) {
	switch {
	case !d.active():
	case b.dtype == dtype.F64:
		mask[float64](d, p, b, w, t)
	default:
		mask[float32](d, p, b, w, t)
	}
}

func mask[T abi.Wide](d *dropout, p *pass, b *buffer, w *worker, t *sched.Task) {
	for position := t.Begin; position < t.End; position++ {
		maskEdge(d, p.rows.Order.Map(position), elements[T](b, w, t, position))
	}
}

func maskEdge[T abi.Wide](d *dropout, edge int, weights []T) {
	factors, counter := [2]T{T(d.gain), 0}, uint64(edge)*uint64((len(weights)+1)/2)
	// The sign of the difference picks the factor; a branch would be mispredicted.
	factor := func(draw uint32) T { return factors[(uint64(draw)-d.threshold)>>63] }
	state := mix(d.seed) + counter*golden
	for ; len(weights) >= 2; weights = weights[2:] {
		state += golden
		draws := mix(state)
		weights[0] *= factor(uint32(draws))
		weights[1] *= factor(uint32(draws >> 32))
	}
	if len(weights) == 1 {
		weights[0] *= factor(uint32(mix(state + golden)))
	}
}

// DropoutMask multiplies the weights, which have a row of heads for each edge, as attention's dropout does.
func DropoutMask[T abi.Wide](weights []T, heads int, rate float64, seed uint64) error {
	d, err := newDropout(rate)
	d.seed = seed
	for edge := 0; edge*heads < len(weights) && err == nil; edge++ {
		maskEdge(&d, edge, weights[edge*heads:][:heads])
	}
	return err
}

// golden and mix are the increment and the output function of SplitMix64.
const golden = 0x9e3779b97f4a7c15

func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
