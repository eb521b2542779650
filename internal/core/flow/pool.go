package flow

import (
	"runtime"
	"slices"
	"sync"

	"github.com/edgewise/edgewise/internal/core/topology"
)

// Holder is a runner, perhaps with more.
type Holder interface{ Holds(*topology.Graph) bool }

// Pool holds the runners that no call is using, from the least recent on. The zero Pool is ready.
type Pool[R Holder] struct {
	// Spare is the number of runners to keep beyond one for each core.
	Spare int

	lock sync.Mutex
	idle []R
}

// Take prefers the runner that has the graph, which may be nil. It reports whether there was any.
func (p *Pool[R]) Take(g *topology.Graph) (runner R, isFound bool) {
	p.lock.Lock()
	defer p.lock.Unlock()
	best := len(p.idle) - 1
	for i, r := range p.idle {
		if g != nil && r.Holds(g) {
			best = i
		}
	}
	if best >= 0 {
		runner = p.idle[best]
		p.idle = slices.Delete(p.idle, best, best+1)
	}
	return runner, best >= 0
}

// Put keeps one runner for each core, so that a burst of calls does not hold its memory for good.
func (p *Pool[R]) Put(runner R) {
	p.lock.Lock()
	defer p.lock.Unlock()
	if len(p.idle) >= runtime.NumCPU()+p.Spare {
		p.idle = slices.Delete(p.idle, 0, 1)
	}
	p.idle = append(p.idle, runner)
}
