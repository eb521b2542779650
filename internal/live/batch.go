package live

import (
	"errors"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
)

// A Batch is updates that have been checked, and that become visible together or not at all.
// Its commit cannot fail, so the caller can store the updates first.
//
// Each update is checked against the graph as it was before the batch.
// That is right for updates whose senders do not yet know of each other's success.
type Batch struct {
	graph   *Graph
	planned []Planned
	// claimed holds the edges that a planned change has named.
	claimed map[claim]bool
	search  search
	removal removal
}

type claim struct {
	relation *Relation
	edge     int32
}

// Planned is a change that is sure to succeed.
type Planned struct {
	Change
	// Size is the number of members that the set has after the change.
	Size int

	// first is the serial of the first new member, and edges holds the numbers of the edges that the pairs name.
	first int64
	edges []int32
	// rows holds the staged rows of each of the features in turn.
	rows []int32
}

// Serial returns the number of one of the change's nodes, or the serial of one of its edges.
func (p *Planned) Serial(i int) int64 {
	switch {
	case p.Op.Adds():
		return p.first + int64(i)
	case p.Op == SetFeatures:
		return int64(p.Nodes[i])
	}
	return p.Relation.serial(p.edges[i])
}

// staged returns the rows of one of the change's features, and their table.
func (p *Planned) staged(feature int) (*Table, []int32) {
	return tableOf(p.Set().Tables, p.Features[feature].name), p.rows[feature*p.Len():][:p.Len()]
}

// ErrConflict is for an update that names the same edge as another of the batch. It belongs in the next batch.
var ErrConflict = errors.New("the update depends on another of the batch")

// MissingEdge reports the place of a pair of nodes that no edge joins, or none that is not named before.
type MissingEdge struct{ Place, Src, Dst int }

func (e *MissingEdge) Error() string {
	return fmt.Sprintf("pair %d names an edge from %d to %d that the graph does not have", e.Place, e.Src, e.Dst)
}

// Apply carries out a single change, and returns the size of its set afterwards.
func (g *Graph) Apply(c Change) (size int, err error) {
	b := g.Begin()
	defer b.Commit()
	if err := b.Add(c); err != nil {
		return 0, err
	}
	return b.planned[0].Size, nil
}

// Begin waits for the end of any other batch. The caller must commit or abort the new batch.
func (g *Graph) Begin() *Batch {
	g.writing.Lock()
	if g.batch.graph == nil {
		g.batch = Batch{graph: g, claimed: map[claim]bool{}}
	}
	return &g.batch
}

// Planned returns the changes so far, in their order.
func (b *Batch) Planned() []Planned { return b.planned }

// Add plans one update, which is some changes to different nodes or edges. If it fails, it has planned none of them.
// The changes' slices must stay as they are until the batch ends.
func (b *Batch) Add(update ...Change) error {
	before := len(b.planned)
	for _, c := range update {
		if err := b.plan(c); err != nil {
			b.dropFrom(before)
			return err
		}
	}
	return nil
}

func (b *Batch) plan(c Change) error {
	// A place that an earlier batch has used still has its slices.
	b.planned = slices.Grow(b.planned, 1)
	p := &b.planned[:len(b.planned)+1][len(b.planned)]
	*p = Planned{Change: c, edges: p.edges[:0], rows: p.rows[:0]}
	if err := b.prepare(p); err != nil {
		p.Change = Change{}
		return err
	}

	s := p.Set()
	b.planned = b.planned[:len(b.planned)+1]
	for _, v := range p.Features {
		p.rows = tableOf(s.Tables, v.name).stage(p.rows, v)
	}
	for _, edge := range p.edges {
		b.claimed[claim{p.Relation, edge}] = true
	}

	p.first = int64(s.count + s.plannedAdds)
	if p.Relation != nil {
		p.first = p.Relation.nextSerial + int64(s.plannedAdds)
	}
	p.tally(p.Len())
	p.Size = s.count + s.plannedAdds - s.plannedRemovals
	return nil
}

// prepare does all that can fail.
func (b *Batch) prepare(p *Planned) error {
	if err := b.graph.check(&p.Change); err != nil {
		return err
	}
	if p.Op == RemoveEdges || p.Op == SetEdgeFeatures {
		if err := b.findEdges(p); err != nil {
			return err
		}
	}
	for _, v := range p.Features {
		if err := b.graph.reserve(tableOf(p.Set().Tables, v.name), p.Len()); err != nil {
			return err
		}
	}
	return nil
}

func (b *Batch) findEdges(p *Planned) error {
	incoming := &p.Relation.ends[abi.Dst]
	b.search.reset()
	for i, u := range p.Src {
		b.search.add(int32(p.Dst[i]), int32(u))
	}
	b.search.run(incoming, byOther, p.Among)

	for i, place := range b.search.places {
		if place < 0 {
			return &MissingEdge{i, p.Src[i], p.Dst[i]}
		}
		edge := incoming.list(int32(p.Dst[i]))[place].Edge
		if b.claimed[claim{p.Relation, edge}] {
			return ErrConflict
		}
		p.edges = append(p.edges, edge)
	}
	return nil
}

// tally adds to the set's count of planned members.
func (p *Planned) tally(members int) {
	switch s := p.Set(); {
	case p.Op.Adds():
		s.plannedAdds += members
	case p.Op == RemoveEdges:
		s.plannedRemovals += members
	}
}

// dropFrom takes back the changes from a place on.
func (b *Batch) dropFrom(place int) {
	for i := place; i < len(b.planned); i++ {
		p := &b.planned[i]
		for feature := range p.Features {
			t, rows := p.staged(feature)
			t.free = append(t.free, rows...)
		}
	}
	b.forgetFrom(place)
}

// forgetFrom is for changes that have been carried out or taken back.
func (b *Batch) forgetFrom(place int) {
	for i := place; i < len(b.planned); i++ {
		p := &b.planned[i]
		p.tally(-p.Len())
		for _, edge := range p.edges {
			delete(b.claimed, claim{p.Relation, edge})
		}
		p.Change = Change{}
	}
	b.planned = b.planned[:place]
}

// Abort ends the batch, and leaves the graph as it was.
func (b *Batch) Abort() {
	b.dropFrom(0)
	b.graph.writing.Unlock()
}
