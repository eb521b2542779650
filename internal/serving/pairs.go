package serving

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/live"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/unroll"
)

// Pairs scores pairs of nodes with a model's decoder.
type Pairs struct {
	// Kinds has the kind of the sources and the kind of the destinations.
	Kinds [2]*live.Kind
	// Columns describes the decoder's further inputs, which have a row for each pair. Its tables hold no rows.
	Columns live.Set

	cache   *cache
	lookups []lookup
	// Both programs take an array for each lookup, and then for each column. One for ranking may be missing.
	scoring, ranking *rowwise
}

// A lookup is a kept embedding that the decoder reads for one end of each pair.
type lookup struct {
	end   abi.Target
	table *live.Table
	layer *layer
}

func (p *Predictor) newPairs(s *unroll.Schema) (*Pairs, error) {
	c, err := p.newCache(s)
	if err != nil {
		return nil, err
	}
	d := s.Decoder
	pairs := &Pairs{Kinds: [2]*live.Kind{p.kinds[d.Kinds[0]], p.kinds[d.Kinds[1]]}, cache: c}
	pairs.Columns.Name = "the pairs"

	places := map[*tensor.Node]int{}
	for _, l := range d.Lookups {
		t := p.tables[l.Kept]
		places[l.Rows] = len(places)
		own := lookup{abi.Target(l.Side), t, c.layerOf[t]}
		pairs.lookups = append(pairs.lookups, own)
		if own.end == abi.Dst {
			own.layer.holdsCandidates = true
		}
	}
	for _, column := range d.Columns {
		t, err := live.Detached(column.Name, column.Storage, rowDims(column))
		if err != nil {
			return nil, err
		}
		places[column] = len(places)
		pairs.Columns.Tables = append(pairs.Columns.Tables, t)
	}

	program, output := d.NewProgram(false)
	pairs.scoring, err = p.newRowwise(program, []*tensor.Node{output}, places)
	if err != nil || !tensor.Count(output.Inner()).IsOne() {
		return pairs, err
	}
	program, output = d.NewProgram(true)
	pairs.ranking, err = p.newRowwise(program, []*tensor.Node{output.ToFloat()}, places)
	return pairs, err
}

// Row describes one pair's result. The caller must not change it.
func (p *Pairs) Row() Row { return p.scoring.results[0] }

// withColumns returns a place for the rows of each lookup, followed by so many rows of each column.
func (p *Pairs) withColumns(given []live.Values, rows int) ([][]byte, error) {
	if err := p.Columns.CheckAll(given, rows); err != nil {
		return nil, err
	}
	arrays := make([][]byte, len(p.lookups), len(p.lookups)+len(given))
	for _, t := range p.Columns.Tables {
		i := slices.IndexFunc(given, func(v live.Values) bool { return v.Name() == t.Name })
		arrays = append(arrays, given[i].Bytes())
	}
	return arrays, nil
}

// gather returns a copy of the fresh rows of some nodes.
func (p *Pairs) gather(ctx context.Context, l lookup, nodes []int) ([]byte, error) {
	if err := refresh(ctx, p.cache, l.layer, nodes); err != nil {
		return nil, err
	}
	rows := make([]byte, len(nodes)*l.table.RowBytes)
	return rows, readRows(l.table, l.table.Data(), nodes, rows)
}

// pairsAtOnce bounds the memory of the rows that go to the decoder.
const pairsAtOnce = 1 << 14

// Score writes a row for each pair.
func (p *Pairs) Score(ctx context.Context, out []byte, src, dst []int, columns []live.Values) error {
	if len(src) != len(dst) {
		return fmt.Errorf("dst has %d entries, want %d like src", len(dst), len(src))
	}
	arrays, err := p.withColumns(columns, len(src))
	if err != nil {
		return err
	}

	ends := [...][]int{abi.Src: src, abi.Dst: dst}
	err = p.cache.read(ctx, func() (err error) {
		srcErr := index.Check("src", src, p.Kinds[abi.Src].Count())
		if err := cmp.Or(srcErr, index.Check("dst", dst, p.Kinds[abi.Dst].Count())); err != nil {
			return err
		}
		for i, l := range p.lookups {
			arrays[i], err = p.gather(ctx, l, ends[l.end])
			if err != nil {
				return err
			}
		}
		return nil
	})

	for first := 0; err == nil && first < len(src); first += pairsAtOnce {
		err = p.scoring.run(ctx, arrays, first, min(pairsAtOnce, len(src)-first), func(r *runner) {
			copy(out[first*p.Row().Bytes():], r.result(0))
		})
	}
	return err
}

// Prepare computes the embeddings of all candidates, and all that other embeddings are computed from.
// The first ranking would otherwise take that time.
func (p *Pairs) Prepare(ctx context.Context) error {
	return p.cache.read(ctx, func() error {
		for _, l := range p.cache.layers {
			if l.readers == nil && !l.holdsCandidates {
				continue
			}
			if err := p.cache.refreshAll(ctx, l); err != nil {
				return err
			}
		}
		return nil
	})
}
