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
	key, draws := mix(d.seed), uint64(0)
	for head := range weights {
		if draws >>= 32; head%2 == 0 {
			counter++
			draws = mix(key + counter*golden)
		}
		// The sign of the difference picks the factor; a branch would be mispredicted.
		weights[head] *= factors[(draws&(1<<32-1)-d.threshold)>>63]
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
