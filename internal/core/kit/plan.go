package kit

import (
	"slices"
	"sync"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/exec"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/core/sched"
)

// plan serves one kind of call, for one caller at a time.
type plan struct {
	key key
	// A built-in function has exec. A marked function has a *markedPlan, behind an interface that keeps package flow
	// out of a user's package that has no such function.
	exec   *exec.Plan
	marked interface{ release() }
	arrays *program.Signature
	wanted [mostSlices]bool
}

type key struct {
	form    *Form
	layout  Layout
	threads int
	isa     abi.ISA

	// The rest is for a marked function. lookups is a hash of the indices of its tables.
	lookups          uint64
	isGradient, adds bool
	skipped          [mostSlices]bool
}

// plans holds the plans of a graph that no call is using, from the least recent on.
type plans struct {
	lock sync.Mutex
	idle []*plan
}

// mostIdle bounds the memory that a graph holds on to.
const mostIdle = 16

// takePlan returns an idle plan, or else nil.
func (g *Graph) takePlan(k *key) *plan {
	g.plans.lock.Lock()
	defer g.plans.lock.Unlock()
	for i := len(g.plans.idle) - 1; i >= 0; i-- {
		if p := g.plans.idle[i]; p.key == *k {
			g.plans.idle = slices.Delete(g.plans.idle, i, i+1)
			return p
		}
	}
	return nil
}

func (c *call) host() exec.Host {
	return newHost(c.key.isa, c.function.Helpers, &c.function.Stages, c.key.threads)
}

func newHost(isa abi.ISA, helpers *abi.Helpers, stages *exec.Stages, threads int) exec.Host {
	return exec.Host{
		CPU: abi.CPU{ISA: isa, Caches: caches}, Helpers: helpers, Stages: stages, Threads: threads,
		Allocate: func(count, size int) ([]byte, error) { return abi.Aligned(count * size), nil },
		Team:     new(sched.Team), Tunes: isa != abi.Generic,
	}
}

func (c *call) newPlan(o program.Operation, host exec.Host) *plan {
	return &plan{key: c.key, arrays: o.Arrays(), exec: exec.New(c.graph.edges, o, host)}
}

func (g *Graph) returnPlan(p *plan) {
	g.plans.lock.Lock()
	defer g.plans.lock.Unlock()
	if len(g.plans.idle) == mostIdle {
		g.plans.idle = slices.Delete(g.plans.idle, 0, 1)
	}
	g.plans.idle = append(g.plans.idle, p)
}
