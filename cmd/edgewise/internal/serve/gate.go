package serve

import (
	"context"
	"net/http"
)

// A gate bounds the requests that are pending, and how many of the pending requests use a core.
type gate struct{ pending, workers chan struct{} }

func newGate(workers, pending int) *gate {
	return &gate{pending: make(chan struct{}, pending), workers: make(chan struct{}, workers)}
}

var errOverloaded = refuse(http.StatusServiceUnavailable, "the server is overloaded; the request had no effect")

// enter never waits.
func (g *gate) enter() error {
	select {
	case g.pending <- struct{}{}:
		return nil
	default:
		return errOverloaded
	}
}

func (g *gate) leave() { <-g.pending }

// acquire waits for a worker.
func (g *gate) acquire(ctx context.Context) error { return sendInTime(ctx, g.workers, struct{}{}) }

func (g *gate) release() { <-g.workers }

// sendInTime fails if the context ends while the channel is not ready.
func sendInTime[T struct{} | *update](ctx context.Context, to chan<- T, value T) error {
	// A ready channel wins over a context that has ended, which is then no sign of overload.
	select {
	case to <- value:
		return nil
	default:
	}
	select {
	case to <- value:
		return nil
	case <-ctx.Done():
		return errOverloaded
	}
}
