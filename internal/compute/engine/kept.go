package engine

import (
	"slices"
	"sync"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/topology"
)

// This file keeps the plans of one-shot calls, so that a call that comes again costs what a plan's does.
//
// On a large graph the gain is in the strategies, which are fitted to that graph, so the graph keeps the plans.
// On a small graph the gain is in not planning, and the next call often has another graph. Those plans lie in a
// pool that the garbage collector empties, and are bound to each graph in turn.

const (
	// mostKept bounds the plans of one graph, and of one entry of the pool.
	mostKept = 8
	// callsBeforeTuning is how often a call on a large graph goes without strategies. Setting those up takes as
	// long as three to eight calls, which a graph that only passes through a few layers would never win back.
	callsBeforeTuning = 8
)

// isSmall reports whether a graph is too small for any strategy to pay.
func isSmall(g *topology.Graph) bool {
	const nodes, edges = 1 << 12, 1 << 14
	return max(g.Count(abi.Src), g.Count(abi.Dst)) < nodes && g.Count(abi.Edge) < edges && g.Schedule().Absent()
}

// A planCache holds the plans that no call is using, from the least recent on.
type planCache struct {
	lock sync.Mutex
	idle []*keptPlan
}

type keptPlan struct {
	key callKey
	// graph is the plan's own handle, since a reset can change the caller's. version is that graph's at the last call.
	graph   topology.Graph
	version uint64
	// plan is nil until there have been enough calls.
	plan  *Plan
	calls int
}

var smallPlans = sync.Pool{New: func() any { return new(planCache) }}

func cacheOf(g *topology.Graph) *planCache {
	if isSmall(g) {
		return smallPlans.Get().(*planCache)
	}
	plans := g.Plans()
	if plans.Load() == nil {
		plans.CompareAndSwap(nil, new(planCache))
	}
	return plans.Load().(*planCache)
}

// take removes the latest entry that can serve a call, or else returns a new entry.
func (c *planCache) take(key *callKey, g *topology.Graph) *keptPlan {
	c.lock.Lock()
	defer c.lock.Unlock()
	takesAnyGraph := isSmall(g)
	if !takesAnyGraph {
		c.idle = slices.DeleteFunc(c.idle, func(k *keptPlan) bool { return k.version != g.Version() })
	}
	for i, k := range slices.Backward(c.idle) {
		if k.key == *key && (takesAnyGraph || k.graph == *g) {
			c.idle = slices.Delete(c.idle, i, i+1)
			return k
		}
	}
	return &keptPlan{key: *key}
}

func (c *planCache) put(k *keptPlan) {
	c.lock.Lock()
	defer c.lock.Unlock()
	if len(c.idle) == mostKept {
		c.idle = slices.Delete(c.idle, 0, 1)
	}
	c.idle = append(c.idle, k)
}

// A Builder makes a new plan for a call.
type Builder func(*topology.Graph, Options) (*Plan, error)

// A Loan is a plan that holds the operands of one call.
type Loan struct {
	*Plan
	cache *planCache
	kept  *keptPlan
}

// Borrow returns a kept plan for the call, or else a new one. Any number of goroutines may borrow on one graph.
func Borrow(g *topology.Graph, call *Call, opts Options, build Builder) (Loan, error) {
	var key callKey
	opts.Once = true
	if !call.setKey(&key, g, &opts) {
		p, err := build(g, opts)
		return Loan{Plan: p}, err
	}
	cache := cacheOf(g)
	k := cache.take(&key, g)
	isSameGraph := k.graph == *g && k.version == g.Version()
	k.graph = *g
	k.version = g.Version()
	if k.plan != nil && (isSameGraph || k.plan.rebind()) {
		k.plan.seed = opts.Seed
		for i, in := range k.plan.inputs {
			in.hold(call.Operands[i].Array)
		}
		return Loan{k.plan, cache, k}, nil
	}

	k.calls++
	opts.Once = isSmall(g) || k.calls <= callsBeforeTuning
	p, err := build(&k.graph, opts)
	if isSmall(g) || !opts.Once {
		k.plan = p
	}
	return Loan{p, cache, k}, err
}

// Return keeps the plan for later calls, without the caller's arrays. A plan whose call has failed is not returned.
func (l Loan) Return() {
	if l.kept == nil {
		return
	}
	l.exec.Release()
	l.output.array = nil
	for _, in := range l.inputs {
		in.array = nil
	}
	isPooled := isSmall(l.graph) // After put, the plan may be another goroutine's.
	l.cache.put(l.kept)
	if isPooled {
		smallPlans.Put(l.cache)
	}
}

// rebind fits a plan without strategies to the graph that its handle now stands for, and reports whether it could.
func (p *Plan) rebind() bool {
	p.version = p.graph.Version()
	p.output.fitRows(p.graph)
	for _, in := range p.inputs {
		in.fitRows(p.graph)
	}
	return p.exec.Rebind()
}
