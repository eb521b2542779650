package engine

import (
	"context"
	"unsafe"

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/dtype"
	"github.com/edgewise/edgewise/internal/memory"
	"github.com/edgewise/edgewise/internal/sched"
	"github.com/edgewise/edgewise/internal/tiling"
)

// burstBytes is how much of each row is packed at once, and so the widest
// slab. Memory is slow at moving shorter pieces.
const burstBytes = 256

// slabs stands in for a pass that gathers from an array too large for the
// cache. It packs a few columns of all rows side by side, so that they do fit,
// and sweeps the edges once for each such slab. The bits are those of the pass.
type slabs struct {
	whole  *pass
	source *buffer
	// columns is the width of a slab.
	columns int

	// pack fills packed with the slabs of one burst. packTiles has a tile for each slab.
	pack      *pass
	packed    *buffer
	packTiles []tiling.Call
	// warm reads slab, the current part of packed, into the cache. sweep then gathers from it.
	warm  *pass
	sweep runner
	slab  buffer

	// Where slabs do not fall on the output's cache lines, their results
	// collect in results, and unpack has a pass for each burst to move them.
	results *buffer
	unpack  []*pass
	// window is the part of the output or of results that is being written.
	window buffer
}

// widestGathered returns the number of the input that the cache matters most to.
func (p *pass) widestGathered() (widest int) {
	for i, in := range p.main.inputs {
		if old := p.main.inputs[widest]; in.access == abi.Gathered && (old.access != abi.Gathered || in.width > old.width) {
			widest = i
		}
	}
	return widest
}

// inSlabs returns the pass itself where slabs would not pay.
func (p *pass) inSlabs() runner {
	wide := p.widestGathered()
	source := p.main.inputs[wide]
	bytes := p.slabBytes(source)
	if bytes == 0 {
		return p
	}
	s := &slabs{whole: p, source: source.buffer, columns: bytes / source.dtype.Size()}
	s.slab = buffer{dtype: source.dtype, height: source.height, width: s.columns, stride: bytes}
	if s.planPacking() != nil {
		return p // It needs no memory.
	}
	s.planSweep(wide)
	return s
}

func (s *slabs) count() int    { return (s.whole.width + s.columns - 1) / s.columns }
func (s *slabs) perBurst() int { return min(burstBytes/s.slab.stride, s.count()) }

// firstColumn lets the last slab end with the row, overlapping the one before.
func (s *slabs) firstColumn(slab int) int { return min(slab*s.columns, s.whole.width-s.columns) }

// planPacking copies with the float32 kernel, whatever the dtype.
func (s *slabs) planPacking() (err error) {
	// Small tasks let a burst's slabs find the same rows in the first-level cache.
	const rowWeight = 8
	e, rows := s.whole.env, s.source.height
	if s.packed, err = newBuffer(dtype.F32, rows*s.perBurst(), s.slab.stride/dtype.F32.Size()); err != nil {
		return err
	}
	s.pack = e.newPass(e.graph.Items(rows), rowWeight*burstBytes)
	copyRows := s.pack.newStep(e.helper(abi.Widen, dtype.F32), oneRun(s.packed.width), roles{abi.LHS: inOrder(s.source)})
	for i := range s.count() {
		t := copyRows.tiles[0]
		t.In[0], t.Out, t.Mode = s.firstColumn(i)*s.source.dtype.Size(), i%s.perBurst()*rows*s.slab.stride, abi.Bypass
		s.packTiles = append(s.packTiles, t)
	}
	s.pack.prepare = func(w *worker, t *sched.Task) { copyRows.into(w, t, s.packed) }

	s.warm = e.newPass(e.graph.Items(rows), s.slab.stride)
	s.warm.prepare = func(w *worker, t *sched.Task) {
		w.touch(unsafe.Slice((*byte)(s.slab.row(w, t, t.Row)), t.Rows*s.slab.stride))
	}
	return nil
}

func (s *slabs) planSweep(wide int) {
	p, given, source := s.whole, s.whole.main.given(), s.whole.main.inputs[wide]
	source.buffer = &s.slab
	given[p.main.code.Roles[wide]] = source
	sweep := p.newPassCutAt(p.rows, s.slab.stride, p.piece).compute(p.variants, oneRun(s.columns), s.columns, given)
	sweep.mode, sweep.fill = p.mode, p.fill
	if s.sweep = sweep.inBlocks(); s.sweep == nil {
		s.sweep = sweep
	}
}

// planUnpacking gives the results a sweep of their own, since they are wide and the output may not be.
func (s *slabs) planUnpacking() (err error) {
	e, rows := s.whole.env, s.whole.rows.Rows
	if s.results, err = newBuffer(e.wide, rows*s.perBurst(), s.columns); err != nil {
		return err
	}
	for first := 0; first < s.count(); first += s.perBurst() {
		width := min(s.perBurst()*s.columns, s.whole.width-first*s.columns)
		p := e.newPass(e.graph.Items(rows), 8*burstBytes)
		joined := p.scratch(e.wide, width, true)
		for i := 0; i*s.columns < width; i++ {
			overlap := (first+i)*s.columns - s.firstColumn(first+i)
			p.newStep(e.helper(abi.Widen, e.wide), runs{s.columns - overlap, []int{i * s.columns}},
				roles{abi.LHS: inOrder(s.results).from([]int{i*rows*s.columns + overlap})})
		}
		join := p.steps
		p.prepare = func(w *worker, t *sched.Task) {
			for _, step := range join {
				step.into(w, t, joined)
			}
		}
		s.unpack = append(s.unpack, p.compute(e.helper(abi.Widen, e.wide), oneRun(width), width, roles{abi.LHS: inOrder(joined)}))
	}
	return nil
}

func (s *slabs) run(ctx context.Context, out *buffer, accumulate bool) error {
	if out.ragged != nil || s.source.ragged != nil {
		return s.whole.run(ctx, out, accumulate)
	}
	onLines := !accumulate && s.whole.width%s.columns == 0 && (uintptr(out.base)|uintptr(out.stride))%memory.Alignment == 0
	if !onLines && s.results == nil {
		if err := s.planUnpacking(); err != nil {
			return err
		}
	}
	for first := 0; first < s.count(); first += s.perBurst() {
		burst := s.packTiles[first:min(first+s.perBurst(), s.count())]
		s.pack.steps[0].tiles = burst
		err := s.pack.run(ctx, nil, false)
		for i := 0; i < len(burst) && err == nil; i++ {
			s.slab.base = unsafe.Add(s.packed.base, burst[i].Out)
			if onLines {
				s.window = out.columns((first+i)*s.columns, s.columns)
			} else {
				s.window = s.results.columns(i*s.whole.rows.Rows*s.columns, s.columns)
			}
			err = runAll(ctx, job{runner: s.warm}, job{runner: s.sweep, out: &s.window})
		}
		if !onLines && err == nil {
			unpack := s.unpack[first/s.perBurst()]
			s.window = out.columns(first*s.columns, unpack.width)
			err = unpack.run(ctx, &s.window, accumulate)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
