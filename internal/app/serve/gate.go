package serve

import (
	"context"
	"net/http"
)

// gate bounds the requests that are waiting or at work, and among those the ones at work.
type gate struct{ places, seats chan struct{} }

func newGate(seats, places int) *gate {
	return &gate{places: make(chan struct{}, places), seats: make(chan struct{}, seats)}
}

var errOverloaded = refuse(http.StatusServiceUnavailable, "the server is overloaded; the request had no effect")

// enter never waits.
func (g *gate) enter() error {
	select {
	case g.places <- struct{}{}:
		return nil
	default:
		return errOverloaded
	}
}

func (g *gate) leave() { <-g.places }

func (g *gate) sit(ctx context.Context) error {
	// A free seat wins over a context that has ended, which is then no sign of overload.
	select {
	case g.seats <- struct{}{}:
		return nil
	default:
	}
	select {
	case g.seats <- struct{}{}:
		return nil
	case <-ctx.Done():
		return errOverloaded
	}
}

func (g *gate) rise() { <-g.seats }
