package serving

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/live"
)

// A Query asks for the best destinations of one source.
type Query struct {
	Src, K int
	// Among, if set, limits the candidates.
	Among  *Subset
	Except Links
	// Columns has one row of each, which holds for all pairs.
	Columns []live.Values
}

// A Subset is some nodes of a kind. Of those that the kind has started with, it has the ones from First to before End.
type Subset struct {
	First, End int
	Has        func(node int) bool
}

// Links are the edges of a relation that have a tag. A query leaves out the nodes that they join to its source.
type Links struct {
	// Relation may be nil.
	Relation *live.Relation
	Tag      live.Tag
	// IsReversed looks at the source's incoming edges, in a relation within one kind.
	IsReversed bool
}

// ErrUnrelated is for a relation that cannot say which pairs are linked.
var ErrUnrelated = errors.New("the relation does not join the kinds of node that the model's pairs have")

// Rank scores every node of the destinations' kind, and returns the best. Of equal ones, the first node wins.
// A score that is NaN comes after all others.
func (p *Pairs) Rank(ctx context.Context, q Query) ([]Candidate, error) {
	switch {
	case p.ranking == nil:
		return nil, fmt.Errorf("the model gives each pair the shape %v, and ranking needs one number", p.Row().Dims)
	case q.K < 0:
		return nil, fmt.Errorf("k is %d, want 0 or more", q.K)
	}
	arrays, err := p.withColumns(q.Columns, 1)
	if err != nil {
		return nil, err
	}
	sourceEnd, err := p.sourceEnd(q.Except.Relation, q.Except.IsReversed)
	if err != nil {
		return nil, err
	}

	var candidates int
	var linked []int32
	err = p.cache.read(ctx, func() error {
		if err := p.embed(ctx, arrays, q); err != nil {
			return err
		}
		candidates = p.Kinds[abi.Dst].Count()
		linked = p.linked(q, sourceEnd)
		p.cache.scans.RLock()
		return nil
	})
	if err != nil {
		return nil, err
	}
	defer p.cache.scans.RUnlock()

	best := newTopK(min(q.K, candidates), func(node int) bool {
		_, isLinked := slices.BinarySearch(linked, int32(node))
		return !isLinked && (q.Among == nil || q.Among.Has(node))
	})
	ranges := [][2]int{{0, candidates}}
	if q.Among != nil {
		ranges = [][2]int{{q.Among.First, q.Among.End}, {p.Kinds[abi.Dst].Initial(), candidates}}
	}
	for _, r := range ranges {
		if err := p.scan(ctx, arrays, r[0], r[1], best); err != nil {
			return nil, err
		}
	}
	return best.sorted(), nil
}

// linked returns the nodes that a query leaves out, in ascending order.
func (p *Pairs) linked(q Query, sourceEnd abi.Target) (nodes []int32) {
	if q.Except.Relation == nil {
		return nil
	}
	reading := p.cache.graph.Lock()
	defer reading.End()
	defer p.cache.graph.Unlock()
	for _, e := range q.Except.Relation.Edges(sourceEnd, int32(q.Src)) {
		if q.Except.Tag.Picks(e.Edge) {
			nodes = append(nodes, e.Other)
		}
	}
	slices.Sort(nodes)
	return nodes
}

// sourceEnd returns the end of a relation that has the pairs' sources, and makes the graph list the edges there.
func (p *Pairs) sourceEnd(r *live.Relation, isReversed bool) (abi.Target, error) {
	switch {
	case r == nil:
		return abi.Src, nil
	case r.Kinds == [2]*live.Kind{p.Kinds[abi.Dst], p.Kinds[abi.Src]} && (isReversed || r.Kinds != p.Kinds):
		return abi.Dst, nil
	case r.Kinds == p.Kinds:
		return abi.Src, p.cache.graph.Follow(r, abi.Src)
	}
	return 0, ErrUnrelated
}

// embed sets the array of each lookup: a copy of the source's row, or the whole table of the candidates.
func (p *Pairs) embed(ctx context.Context, arrays [][]byte, q Query) (err error) {
	if sources := p.Kinds[abi.Src].Count(); q.Src < 0 || q.Src >= sources {
		return fmt.Errorf("src is %d, want 0 or more and less than %d", q.Src, sources)
	}
	for i, l := range p.lookups {
		arrays[i] = l.table.Data()
		switch {
		case l.end == abi.Src:
			arrays[i], err = p.gather(ctx, l, []int{q.Src})
		case q.Among != nil:
			err = p.cache.refreshAmong(ctx, l.layer, q.Among)
		default:
			err = p.cache.refreshAll(ctx, l.layer)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// scan takes fewer candidates at once if memory is short.
func (p *Pairs) scan(ctx context.Context, arrays [][]byte, first, end int, best *topK) error {
	for atOnce := pairsAtOnce; first < end; {
		count := min(atOnce, end-first)
		err := p.ranking.run(ctx, arrays, first, count, func(r *runner) {
			scores := unsafe.Pointer(unsafe.SliceData(r.result(0)))
			if p.ranking.results[0].Type == dtype.F64 {
				offer(best, first, unsafe.Slice((*float64)(scores), count))
			} else {
				offer(best, first, unsafe.Slice((*float32)(scores), count))
			}
		})
		switch {
		case errors.Is(err, errMemory) && count > 1:
			atOnce = count / 2
		case err != nil:
			return err
		default:
			first += count
		}
	}
	return nil
}
