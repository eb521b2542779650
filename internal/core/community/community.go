// Package community orders a graph's nodes so that those with neighbours in common follow each other.
//
// It propagates labels (Raghavan, Albert and Kumara 2007) on several levels. A unit, which at first is one node,
// joins the cluster that most of its edges come from, and the clusters are the units of the next level. Their members
// stay together, so the order keeps communities of any size whole.
package community

import (
	"context"
	"runtime"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/sched"
	"github.com/edgewise/edgewise/internal/core/topology"
)

const (
	// Clusters of the first level have up to firstCap nodes, so that none swallows the graph.
	// Each level allows growth times more.
	firstCap, growth, mostLevels = 1 << 15, 4, 5
	// A level ends after mostRounds, or once fewer than one in convergenceRatio of its units move.
	mostRounds, convergenceRatio = 6, 8
	// A round takes the units in batches. All of a batch see the same labels, so the threads change nothing.
	batches = 64
	// An order is kept if it brings one edge in so many nearer than the nodes' own numbers do.
	leastGain = 8
)

// Order returns a permutation of the nodes of a graph that is not bipartite.
// The permutation is absent if the nodes' own order is as good.
func Order(g *topology.Graph) index.List {
	incoming := g.By(abi.Dst)
	sources, _ := incoming.Stream(abi.Src, index.List{})
	if g.Wide() {
		return order(index.Entries[int64](incoming.Offsets), index.Entries[int64](sources))
	}
	return order(index.Entries[int32](incoming.Offsets), index.Entries[int32](sources))
}

// clustering is the state of one level. A cluster is named after the unit that it began with.
type clustering[I int32 | int64] struct {
	offsets, sources []I
	// nodes lists the units one after another, and unit u has those from starts[u] up to starts[u+1].
	nodes, starts []I
	// labels holds each node's cluster, and sizes each cluster's number of nodes.
	labels, sizes []I
	cap           int

	// choices holds the cluster that each unit of the batch would join.
	first    int
	choices  []I
	counters []voteCounter[I]
	team     sched.Team
}

func order[I int32 | int64](offsets, sources []I) index.List {
	n := len(offsets) - 1
	c := &clustering[I]{offsets: offsets, sources: sources, cap: firstCap}
	c.nodes = counting[I](n)
	c.starts = counting[I](n + 1)
	c.labels = make([]I, n)
	c.counters = make([]voteCounter[I], min(runtime.GOMAXPROCS(0), sched.MaxWorkers))
	for level := 0; level < mostLevels && c.propagate(); level++ {
		c.merge()
		c.cap *= growth
	}

	places := c.labels
	for place, node := range c.nodes {
		places[node] = I(place)
	}
	if near, sampled := c.countNear(places); (near-c.nearAlready())*leastGain <= sampled {
		return index.List{}
	}
	return index.Wrap(c.nodes)
}

func counting[I int32 | int64](n int) []I {
	numbers := make([]I, n)
	for i := range numbers {
		numbers[i] = I(i)
	}
	return numbers
}

func (c *clustering[I]) members(unit int) []I { return c.nodes[c.starts[unit]:c.starts[unit+1]] }

// propagate makes each unit a cluster, lets them move, and reports whether any did.
func (c *clustering[I]) propagate() (anyMoved bool) {
	units := len(c.starts) - 1
	c.sizes = make([]I, units)
	for unit := range units {
		c.label(unit, I(unit))
	}

	batch := units/batches + 1
	c.choices = make([]I, batch)
	for range mostRounds {
		moved := 0
		for c.first = 0; c.first < units; c.first += batch {
			moved += c.moveBatch(min(batch, units-c.first))
		}
		anyMoved = anyMoved || moved > 0
		if moved*convergenceRatio < units {
			break
		}
	}
	return anyMoved
}

func (c *clustering[I]) label(unit int, cluster I) {
	members := c.members(unit)
	for _, node := range members {
		c.labels[node] = cluster
	}
	c.sizes[cluster] += I(len(members))
}

// unitsPerTask is enough to repay claiming a task.
const unitsPerTask = 128

func (c *clustering[I]) moveBatch(units int) (moved int) {
	c.choices = c.choices[:units]
	tasks := (units + unitsPerTask - 1) / unitsPerTask
	_ = c.team.Run(context.Background(), c, tasks, len(c.counters)) // Only a context can fail it.
	for i, chosen := range c.choices {
		members := c.members(c.first + i)
		if old := c.labels[members[0]]; chosen != old && c.admits(chosen, len(members)) {
			c.sizes[old] -= I(len(members))
			c.label(c.first+i, chosen)
			moved++
		}
	}
	return moved
}

func (c *clustering[I]) admits(cluster I, nodes int) bool {
	return int(c.sizes[cluster])+nodes <= c.cap
}

// RunTask implements sched.Job.
func (c *clustering[I]) RunTask(worker, task int) {
	for i := task * unitsPerTask; i < min((task+1)*unitsPerTask, len(c.choices)); i++ {
		c.choices[i] = c.choose(&c.counters[worker], c.members(c.first+i))
	}
}

// merge makes the clusters the units.
func (c *clustering[I]) merge() {
	clusters := index.Wrap(c.labels).Take(index.Wrap(c.nodes))
	offsets, places := index.Group(clusters, len(c.sizes), new([2]index.Room))
	c.nodes = index.Entries[I](index.Wrap(c.nodes).Take(places))
	c.starts = c.starts[:1]
	for _, end := range index.Entries[I](offsets) {
		if end > c.starts[len(c.starts)-1] {
			c.starts = append(c.starts, end)
		}
	}
}

func (c *clustering[I]) nearAlready() int {
	near, _ := c.countNear(counting[I](len(c.nodes)))
	return near
}

// countNear samples the edges, and counts the edges whose ends lie within a sixteenth of the nodes.
func (c *clustering[I]) countNear(places []I) (near, sampled int) {
	const sampledNodes = 1 << 12
	for node := 0; node < len(places); node += len(places)/sampledNodes + 1 {
		sources := c.sources[c.offsets[node]:c.offsets[node+1]]
		for i := 0; i < len(sources); i += len(sources)/edgesPerMember + 1 {
			distance := int(places[node] - places[sources[i]])
			sampled++
			if max(distance, -distance) < len(places)/16 {
				near++
			}
		}
	}
	return near, sampled
}
