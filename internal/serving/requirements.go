package serving

import (
	"context"
	"fmt"
	"iter"

	"github.com/edgewise/edgewise/internal/live"
	"github.com/edgewise/edgewise/internal/tensor/unroll"
)

func (p *Predictor) compileRequirements(s *unroll.Schema) error {
	p.requirements = map[*live.Table]*rowwise{}
	for _, r := range s.Requirements {
		t := p.tables[r.Table]
		if t == nil {
			continue
		}
		w, err := p.newRowwise(r.Program, r.Outputs, nil)
		if err != nil {
			return err
		}
		p.requirements[t] = w
	}
	return nil
}

// CheckRows fails for rows of a table that would make each prediction fail which meets them.
// One such row has a category that an embedding lacks.
func (p *Predictor) CheckRows(ctx context.Context, t *live.Table, rows []byte) error {
	w := p.requirements[t]
	if w == nil || len(rows) == 0 {
		return nil
	}
	if err := w.run(ctx, [][]byte{rows}, 0, len(rows)/t.RowBytes, func(*runner) {}); err != nil {
		return fmt.Errorf("the model cannot take a value of %s: %w", t.Name, err)
	}
	return nil
}

// CheckGraph is CheckRows for all present features.
func (p *Predictor) CheckGraph(ctx context.Context) error {
	if len(p.requirements) == 0 {
		return nil
	}
	snapshot := p.graph.Snapshot()
	defer snapshot.Close()
	for _, k := range p.graph.Kinds() {
		if err := p.checkSet(ctx, snapshot, &k.Set, snapshot.Nodes(k)); err != nil {
			return err
		}
	}
	for _, r := range p.graph.Relations() {
		if err := p.checkSet(ctx, snapshot, &r.Set, snapshot.Edges(r)); err != nil {
			return err
		}
	}
	return nil
}

func (p *Predictor) checkSet(ctx context.Context, from *live.Snapshot, s *live.Set, members iter.Seq[int32]) error {
	const bytesAtOnce = 1 << 16
	for _, t := range s.Tables {
		if p.requirements[t] == nil {
			continue
		}
		var rows []byte
		for member := range members {
			rows = append(rows, from.Row(t, member)...)
			if len(rows) < bytesAtOnce {
				continue
			}
			if err := p.CheckRows(ctx, t, rows); err != nil {
				return err
			}
			rows = rows[:0]
		}
		if err := p.CheckRows(ctx, t, rows); err != nil {
			return err
		}
	}
	return nil
}
