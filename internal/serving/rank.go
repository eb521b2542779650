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
	// Except, if set, leaves out the nodes that it joins to the source.
	// Within one kind those are its destinations, or its sources if IsExceptReversed.
	Except           *live.Relation
	IsExceptReversed bool
	// Columns has one row of each, which holds for all pairs.
	Columns []live.Values
}

// ErrUnrelated is for a relation that cannot say which pairs are linked.
var ErrUnrelated = errors.New("the relation does not join the kinds of node that the model's pairs have")

// Rank scores every node of the destinations' kind, and returns the best. Of equal ones, the first node wins.
// A score that is NaN comes after all others.
func (p *Pairs) Rank(ctx context.Context, q Query) ([]Candidate, error) {
	switch {
	case p.ranking == nil:
		return nil, fmt.Errorf("the model gives each pair a row of the shape %v, and ranking needs one number", p.Row().Dims)
	case q.K < 0:
		return nil, fmt.Errorf("k is %d, want 0 or more", q.K)
	}
	arrays, err := p.withColumns(q.Columns, 1)
	if err != nil {
		return nil, err
	}
	sourceEnd, err := p.sourceEnd(q.Except, q.IsExceptReversed)
	if err != nil {
		return nil, err
	}

	var candidates int
	var linked []int32
	err = p.cache.read(ctx, func() error {
		if err := p.embed(ctx, arrays, q.Src); err != nil {
			return err
		}
		candidates = p.Kinds[abi.Dst].Count()
		if q.Except != nil {
			for _, e := range q.Except.Edges(sourceEnd, int32(q.Src)) {
				linked = append(linked, e.Other)
			}
		}
		p.cache.scans.RLock()
		return nil
	})
	if err != nil {
		return nil, err
	}
	defer p.cache.scans.RUnlock()

	slices.Sort(linked)
	best := newTopK(min(q.K, candidates), linked)
	if err := p.scan(ctx, arrays, candidates, best); err != nil {
		return nil, err
	}
	return best.sorted(), nil
}

// sourceEnd returns the end of a relation that has the pairs' sources, and makes the graph list the edges there.
func (p *Pairs) sourceEnd(r *live.Relation, isReversed bool) (abi.Target, error) {
	switch {
	case r == nil:
		return abi.Src, nil
	case r.Kinds == p.Kinds && !(isReversed && r.Kinds[abi.Src] == r.Kinds[abi.Dst]):
		return abi.Src, p.cache.graph.Follow(r, abi.Src)
	case r.Kinds == [2]*live.Kind{p.Kinds[abi.Dst], p.Kinds[abi.Src]}:
		return abi.Dst, nil
	}
	return 0, ErrUnrelated
}

// embed sets the array of each lookup: a copy of the source's row, or the whole table of the candidates.
func (p *Pairs) embed(ctx context.Context, arrays [][]byte, src int) (err error) {
	if sources := p.Kinds[abi.Src].Count(); src < 0 || src >= sources {
		return fmt.Errorf("src is %d, want 0 or more and less than %d", src, sources)
	}
	for i, l := range p.lookups {
		if l.end == abi.Src {
			arrays[i], err = p.gather(ctx, l, []int{src})
		} else {
			arrays[i], err = l.table.Data(), p.cache.refreshAll(ctx, l.layer)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// scan takes fewer candidates at once if memory is short.
func (p *Pairs) scan(ctx context.Context, arrays [][]byte, candidates int, best *topK) error {
	for first, atOnce := 0, pairsAtOnce; first < candidates; {
		count := min(atOnce, candidates-first)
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
