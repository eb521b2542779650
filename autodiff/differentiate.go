package autodiff

import (
	"errors"

	"github.com/edgewise/edgewise/internal/trace"
)

// derivation is where a program's results are, once it has been differentiated.
type derivation struct {
	value *trace.Node
	// seed is the gradient of the value in reverse mode, and tangent its change in forward mode.
	seed, tangent *trace.Node
	// firstDerived is the first node that runs once for each shadow.
	firstDerived int
}

// differentiate appends the nodes of the mode's derivative.
func differentiate(s *Scope, value *trace.Node, mode Mode) (d derivation) {
	b := &s.trace
	d.value = b.OwnMemory(value)
	var leaves []*leaf
	var initials []*trace.Node
	for _, l := range s.leaves {
		if l.activity == duplicated || l.activity == active {
			leaves, initials = append(leaves, l), append(initials, l.initial)
		}
		for _, use := range l.lookups {
			initials = append(initials, use.rows)
		}
	}
	if mode != Primal && !value.Type.IsFloat() {
		b.Note(value.Fail(errors.New("the result is not a float, so it has no derivative")))
	}
	traced := len(b.Nodes)
	switch d.firstDerived = traced; {
	case b.Err != nil:
	case mode == Forward:
		tangents := b.PushForward(0, readShadows(b, leaves))
		d.tangent = b.OrZeros(tangents[value], value)
		for _, l := range leaves {
			if l.written() {
				l.shadowOut = b.OrZeros(tangents[l.current], l.current)
			}
		}
	case mode == Reverse:
		d.seed = b.AddShaped(trace.Shadow{}, 0, value)
		grads := trace.Changes{value: d.seed}
		for _, l := range leaves {
			if l.written() { // Its shadow holds the gradient of what was written.
				l.shadowIn = b.AddShaped(trace.Shadow{}, 0, l.initial)
				grads[l.current] = b.Plus(grads[l.current], l.shadowIn)
			}
		}
		b.PullBack(traced, initials, grads)
		for _, l := range leaves {
			if l.shadowOut = grads[l.initial]; l.written() {
				l.shadowOut = b.OrZeros(l.shadowOut, l.initial)
			}
		}
		for _, l := range s.leaves {
			l.keepRowGrads(b, grads)
		}
	case mode == HessianVector:
		grads := trace.Changes{value: b.AddShaped(trace.Full{Value: 1}, 0, value)}
		b.PullBack(traced, initials, grads)
		d.firstDerived = len(b.Nodes)
		tangents := b.PushForward(0, readShadows(b, leaves))
		for _, l := range leaves {
			l.shadowOut = b.OwnMemory(b.OrZeros(tangents[grads[l.initial]], l.initial))
		}
	}
	return d
}

func readShadows(b *trace.Builder, leaves []*leaf) trace.Changes {
	tangents := trace.Changes{}
	for _, l := range leaves {
		l.shadowIn = b.AddShaped(trace.Shadow{}, 0, l.initial)
		tangents[l.initial] = l.shadowIn
	}
	return tangents
}
