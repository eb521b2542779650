package exec

import (
	"cmp"
	"context"
	"slices"
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/core/sched"
	"github.com/edgewise/edgewise/internal/core/tiling"
)

// slabs is tiling by columns, a strategy for a pass that gathers from an array too large for the
// cache. It packs a few columns of all rows side by side, so that they do fit,
// and goes over the edges once for each such slab. The bits are those of the whole pass.
type slabs struct {
	whole  *pass
	source *Buffer
	// columns is the width of a slab.
	columns int

	// pack fills packed with the slabs of one burst. packTiles has a tile for each slab.
	pack      *pass
	packed    *Buffer
	packTiles []tiling.Call
	// fold gathers from slab, the current part of packed.
	fold runner
	slab Buffer

	// Where slabs do not fall on the output's cache lines, their results
	// collect in results, and unpack has a pass for each burst to move them.
	results *Buffer
	unpack  []*pass
	// window is the part of the output or of results that is being written.
	window Buffer
}

// packingRowBytes makes the tasks that pack or unpack so small that a burst's rows stay in the first-level cache.
const packingRowBytes = 8 * tiling.BurstBytes

// widestGathered returns the number of the input that the cache matters most to.
func (p *pass) widestGathered() (widest int) {
	for i, in := range p.main.inputs {
		old := p.main.inputs[widest]
		if in.access == abi.Gathered && (old.access != abi.Gathered || in.width > old.width) {
			widest = i
		}
	}
	return widest
}

// inSlabs returns the pass itself where slabs have less than the given chance of paying.
func (p *pass) inSlabs(least chance) runner {
	widest := p.widestGathered()
	source := p.main.inputs[widest]
	bytes := p.slabBytes(source, least)
	if bytes == 0 {
		return p
	}
	s := &slabs{whole: p, source: source.Buffer, columns: bytes / source.dtype.Size()}
	s.slab = Buffer{dtype: source.dtype, height: source.height, width: s.columns, stride: bytes}
	if s.planPacking() != nil {
		return p // The whole pass needs no memory.
	}

	given := slices.Clone(p.main.inputs)
	given[widest].Buffer = &s.slab
	fold := p.onOtherRows(p.rows, bytes).compute(p.variants, program.OneRun(s.columns), s.columns, given...)
	s.fold = fold.inBlocks(least)
	if s.fold == nil {
		s.fold = fold
	}
	return s
}

// spareBuffer is newBuffer in one of the host's spares. It holds rubbish.
func (x *Plan) spareBuffer(spare, rows, width int) (b *Buffer, err error) {
	b = &Buffer{dtype: x.wide, height: rows, width: width, stride: width * x.wide.Size()}
	memory := &cmp.Or(x.host.Spare, new([2][]byte))[spare]
	if len(*memory) < rows*b.stride {
		*memory, err = x.host.Allocate(rows, b.stride)
	}
	b.base = unsafe.Pointer(unsafe.SliceData(*memory))
	return b, err
}

func (s *slabs) count() int    { return ceilDiv(s.whole.width, s.columns) }
func (s *slabs) perBurst() int { return min(tiling.BurstBytes/s.slab.stride, s.count()) }

// firstColumn lets the last slab end with the row, overlapping the slab before.
func (s *slabs) firstColumn(slab int) int { return min(slab*s.columns, s.whole.width-s.columns) }

// planPacking copies with the wide type's kernel, whatever the dtype.
func (s *slabs) planPacking() (err error) {
	x, rows := s.whole.Plan, s.source.height
	if s.packed, err = x.spareBuffer(0, rows*s.perBurst(), s.slab.stride/x.wide.Size()); err != nil {
		return err
	}
	s.pack = x.overRows(rows, packingRowBytes)
	copyRows := s.pack.newStep(x.helper(abi.Copy), program.OneRun(s.packed.width), inOrder(abi.Value, s.source))
	for i := range s.count() {
		tile := copyRows.tiles[0]
		tile.In[0] = s.firstColumn(i) * s.source.dtype.Size()
		tile.Out = i % s.perBurst() * rows * s.slab.stride
		tile.Mode = abi.Bypass
		s.packTiles = append(s.packTiles, tile)
	}
	s.pack.addAction(func(w *worker, t *sched.Task) { copyRows.into(w, t, s.packed) })
	return nil
}

// planUnpacking gives the results a pass of their own, since they are wide and the output may not be.
func (s *slabs) planUnpacking() error {
	x, rows := s.whole.Plan, s.whole.rows.Rows
	results, err := x.spareBuffer(1, rows*s.perBurst(), s.columns)
	if err != nil {
		return err
	}
	s.results = results
	for first := 0; first < s.count(); first += s.perBurst() {
		width := min(s.perBurst()*s.columns, s.whole.width-first*s.columns)
		p := x.overRows(rows, packingRowBytes)
		joined := p.scratch(x.wide, width, true)
		for i := 0; i*s.columns < width; i++ {
			overlap := (first+i)*s.columns - s.firstColumn(first+i)
			part := inOrder(abi.Value, results).from([]int{i*rows*s.columns + overlap})
			run := program.Runs{Length: s.columns - overlap, Offsets: []int{i * s.columns}}
			join := p.newStep(x.helper(abi.Copy), run, part)
			p.addAction(func(w *worker, t *sched.Task) { join.into(w, t, joined) })
		}
		s.unpack = append(s.unpack, p.copyRows(joined))
	}
	return nil
}

func (s *slabs) run(ctx context.Context, out *Buffer, adds bool) error {
	if out.strided != nil || s.source.strided != nil {
		return s.whole.run(ctx, out, adds)
	}
	defer s.window.Bind(nil, 0)
	onLines := !adds && s.whole.width%s.columns == 0 && (uintptr(out.base)|uintptr(out.stride))%abi.Line == 0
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
			err = s.fold.run(ctx, &s.window, false)
		}
		if !onLines && err == nil {
			unpack := s.unpack[first/s.perBurst()]
			s.window = out.columns(first*s.columns, unpack.width)
			err = unpack.run(ctx, &s.window, adds)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
