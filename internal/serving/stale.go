package serving

import (
	"slices"

	"github.com/edgewise/edgewise/internal/live"
)

// This file finds the rows of a cache that updates have reached. It walks a layer's neighbourhoods backwards, in the
// present graph. A path that has since lost an edge needs no walk, since losing that edge was an update too.

// followBackwards makes the graph list the edges at the far end of each route.
func (c *cache) followBackwards() error {
	if c.isFollowing.Load() {
		return nil
	}
	for _, l := range c.layers {
		for r := range l.eachRoute {
			if r.levels == 0 {
				continue
			}
			if err := c.graph.Follow(r.relation, r.farEnd()); err != nil {
				return err
			}
		}
	}
	c.isFollowing.Store(true)
	return nil
}

func (g *program) eachRoute(yield func(*route) bool) {
	for i := range g.routes {
		for end := range g.routes[i] {
			if r := &g.routes[i][end]; r.hops > 0 && !yield(r) {
				return
			}
		}
	}
}

// catchUp brings the cache to the frozen graph's moment.
func (c *cache) catchUp() error {
	for _, l := range c.layers {
		if err := c.addNewNodes(l); err != nil {
			return err
		}
	}

	touches, now := c.graph.Touches(c.moment)
	hasNews := now != c.moment
	c.moment = now
	for _, l := range c.layers {
		switch {
		case touches == nil:
			for node := range l.isStale {
				c.mark(l, int32(node))
			}
		case hasNews:
			for touch := range touches {
				c.markTouched(l, touch)
			}
			c.tellReaders(l)
		}
		l.newlyStale = l.newlyStale[:0]
	}
	if len(c.visited) > 0 {
		c.visited = map[visit]bool{}
	}
	return nil
}

// addNewNodes gives them stale rows. Whoever reads one has got a new edge, so no reader needs to be told.
func (c *cache) addNewNodes(l *layer) error {
	count := l.kinds[l.kind].Count()
	if count == len(l.isStale) {
		return nil
	}
	for _, t := range l.kept {
		if err := t.Reserve(count); err != nil {
			return err
		}
	}
	for node := len(l.isStale); node < count; node++ {
		l.isStale = append(l.isStale, true)
		l.pending = append(l.pending, int32(node))
		l.staleCount++
		c.marked++
	}
	return nil
}

func (c *cache) mark(l *layer, node int32) {
	if l.isStale[node] {
		return
	}
	if len(l.pending) >= 2*len(l.isStale) {
		l.pending = slices.DeleteFunc(l.pending, func(node int32) bool { return !l.isStale[node] })
		slices.Sort(l.pending)
		l.pending = slices.Compact(l.pending)
	}
	c.marked++
	l.isStale[node] = true
	l.staleCount++
	l.pending = append(l.pending, node)
	l.newlyStale = append(l.newlyStale, node)
}

func (c *cache) markTouched(l *layer, touch live.Touch) {
	for kind, level := range l.featureLevels {
		if level >= 0 && touch.Set == &l.kinds[kind].Set {
			c.markAround(l, visit{kind: kind, node: touch.Nodes[0], level: level})
		}
	}
	for r := range l.eachRoute {
		if touch.Set == &r.relation.Set {
			c.markAround(l, visit{kind: r.from, node: touch.Nodes[r.end], level: r.hops - 1})
		}
	}
}

func (c *cache) tellReaders(l *layer) {
	for _, r := range l.readers {
		for _, node := range l.newlyStale {
			c.markAround(r.layer, visit{kind: l.kind, node: node, level: r.level})
		}
	}
}

// A visit is a node that has changed, for the neighbourhoods of a layer that have the node up to a level.
type visit struct {
	layer       *layer
	kind, level int
	node        int32
}

// markAround marks the targets of those neighbourhoods.
func (c *cache) markAround(l *layer, v visit) {
	if v.kind == l.kind {
		c.mark(l, v.node)
	}
	v.layer = l
	if v.level == 0 || l.staleCount == len(l.isStale) || c.visited[v] {
		return
	}
	c.visited[v] = true

	for r := range l.eachRoute {
		if r.to != v.kind || r.levels == 0 {
			continue
		}
		nearer := visit{kind: r.from, level: min(v.level, r.levels) - 1}
		for _, e := range r.relation.Edges(r.farEnd(), v.node) {
			nearer.node = e.Other
			c.markAround(l, nearer)
		}
	}
}
