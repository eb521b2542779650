// Package live is the representation of a graph that changes while it is read.
//
// Updates come in batches, which take turns. A batch checks its changes and writes their new rows of features while
// readers go on, and locks the readers out only to link the rows in. A reader holds the lock while it collects a
// neighbourhood. It computes without the lock, on features that stay where they are: a row is never written while a
// reader may know of it.
package live

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/topology"
	"github.com/edgewise/edgewise/internal/sys/fault"
)

// Graph has a fixed schema: its kinds of node, its relations and their tables.
type Graph struct {
	kinds     []*Kind
	relations []*Relation
	tables    []*Table

	// writing is held for a whole batch, and committing for its commit. state is held while the commit changes what
	// readers see. The locks are taken in this order.
	writing    sync.Mutex
	committing sync.Mutex
	state      sync.RWMutex
	// readers counts the readers that began in an even and in an odd epoch.
	epoch   uint
	readers [2]atomic.Int64

	batch   Batch
	history history
}

// Set is what the nodes of a kind and the edges of a relation have in common.
type Set struct {
	Name   string
	Tables []*Table
	count  int
	// initial is the count before any update.
	initial int
	// plannedAdds and plannedRemovals count the members that the open batch is going to add and to remove.
	plannedAdds, plannedRemovals int
}

// Count is for a caller that holds the lock, has frozen the graph, or has begun a batch.
func (s *Set) Count() int { return s.count }

// Initial returns the number of members that the set has started with.
func (s *Set) Initial() int { return s.initial }

// Kind is a set of nodes, numbered from 0.
type Kind struct{ Set }

// Kinds lists the graph's kinds of node.
func (g *Graph) Kinds() []*Kind { return g.kinds }

// Relations lists the graph's relations.
func (g *Graph) Relations() []*Relation { return g.relations }

// most is the number of nodes of a kind, or of edges of a relation, that 32 bits have room for.
const most = math.MaxInt32 - 1

var errTooMany = fault.TooLarge(errors.New("a kind holds fewer than 2³¹ nodes, and a relation as few edges"))

// AddKind is for a graph that nobody reads yet. It copies the features, unless they are lent.
func (g *Graph) AddKind(name string, count int, features []Values) error {
	switch {
	case slices.ContainsFunc(g.kinds, func(k *Kind) bool { return k.Name == name }):
		return fmt.Errorf("two kinds of node are called %q", name)
	case count < 0:
		return fmt.Errorf("the number of nodes is %d, want 0 or more", count)
	}
	k := &Kind{Set{Name: name, count: count}}
	g.kinds = append(g.kinds, k)
	return g.addTables(&k.Set, features)
}

// AddRelation is likewise. The edges may come from a graph with fewer nodes than the kinds have.
func (g *Graph) AddRelation(name, src, dst string, edges *topology.Graph, features []Values) (err error) {
	if err := g.checkName(name); err != nil {
		return err
	}
	r := &Relation{Set: Set{Name: name, count: edges.Count(abi.Edge)}}
	for end, kind := range [...]string{src, dst} {
		r.Kinds[end], err = g.Kind(kind)
		if err != nil {
			return err
		}
	}
	g.relations = append(g.relations, r)
	if err := g.addTables(&r.Set, features); err != nil {
		return err
	}
	return r.fill(edges)
}

func (g *Graph) addTables(s *Set, features []Values) error {
	if s.count > most {
		return errTooMany
	}
	s.initial = s.count
	return g.AddFeatures(s, features...)
}

// AddFeatures gives the nodes of a kind, or the edges of a relation, further features. Nobody may read the graph yet.
func (g *Graph) AddFeatures(s *Set, features ...Values) error {
	for _, v := range features {
		if err := g.checkName(v.name); err != nil {
			return err
		}
		t, err := newTable(s, v)
		if err != nil {
			return err
		}
		s.Tables = append(s.Tables, t)
		g.tables = append(g.tables, t)
	}
	return nil
}

// checkName keeps the names of relations and features apart, since both name a model's inputs.
func (g *Graph) checkName(name string) error {
	if g.Table(name) != nil || slices.ContainsFunc(g.relations, func(r *Relation) bool { return r.Name == name }) {
		return fmt.Errorf("two relations or features are called %q", name)
	}
	return nil
}

// Kind returns the kind with the name. If the graph has only one kind, the name may be empty.
func (g *Graph) Kind(name string) (*Kind, error) { return named(g.kinds, "kind of node", name) }

// Relation is likewise.
func (g *Graph) Relation(name string) (*Relation, error) { return named(g.relations, "relation", name) }

func (s *Set) name() string { return s.Name }

func named[S interface{ name() string }](sets []S, noun, name string) (none S, _ error) {
	for _, s := range sets {
		if s.name() == name || name == "" && len(sets) == 1 {
			return s, nil
		}
	}
	var names []string
	for _, s := range sets {
		names = append(names, s.name())
	}
	if name == "" {
		return none, fmt.Errorf("name the %s, one of %q", noun, names)
	}
	return none, fmt.Errorf("there is no %s %.60q; the graph has %q", noun, name, names)
}

// Table returns the features with the name, or nil.
func (g *Graph) Table(name string) *Table { return tableOf(g.tables, name) }

func tableOf(tables []*Table, name string) *Table {
	for _, t := range tables {
		if t.Name == name {
			return t
		}
	}
	return nil
}

// A Reading keeps the rows that were current at its start from being written.
type Reading struct{ readers *atomic.Int64 }

// Lock holds updates back until Unlock. The rows that the caller finds meanwhile last until it ends the reading.
func (g *Graph) Lock() Reading {
	g.state.RLock()
	readers := &g.readers[g.epoch%2]
	readers.Add(1)
	return Reading{readers}
}

// Unlock lets updates go on.
func (g *Graph) Unlock() { g.state.RUnlock() }

// End lets the rows be used again.
func (r Reading) End() { r.readers.Add(-1) }

// Freeze holds commits back until Thaw, for a reader that needs one state of the graph for long.
// Unlike [Graph.Lock], it keeps no other reader waiting behind a commit. The caller still locks the graph to read rows.
func (g *Graph) Freeze() { g.committing.Lock() }

// Thaw lets commits go on.
func (g *Graph) Thaw() { g.committing.Unlock() }

// publish ends the change of state that an update has locked.
func (g *Graph) publish() {
	// Once all readers of the epoch before have ended, nobody knows of the rows that were replaced in it.
	if next := (g.epoch + 1) % 2; g.readers[next].Load() == 0 {
		for _, t := range g.tables {
			t.free = append(t.free, t.retired[next]...)
			t.retired[next] = t.retired[next][:0]
			t.measure()
		}
		g.epoch++
	}
	g.state.Unlock()
}

// Size returns the present number of a set's nodes or edges.
func (g *Graph) Size(s *Set) int {
	g.state.RLock()
	defer g.state.RUnlock()
	return s.count
}

// Bytes estimates the memory that the graph holds, without the room that removed members have left for new ones.
func (g *Graph) Bytes() int64 {
	g.state.RLock()
	defer g.state.RUnlock()
	bytes := g.history.bytes()
	for _, t := range g.tables {
		bytes += t.bytesInUse
	}
	for _, r := range g.relations {
		bytes += r.bytes()
	}
	return bytes
}
