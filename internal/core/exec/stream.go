package exec

import (
	"context"
	"slices"
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/core/sched"
	"github.com/edgewise/edgewise/internal/core/tiling"
)

// streamed is a strategy for a fold whose rows are no whole cache lines, so that its kernel cannot write past the
// caches. A task's rows follow each other, however. They collect in scratch, and leave the scratch as lines.
type streamed struct {
	*pass
	collected *Buffer
	// copyLines copies between from and to, whose rows are lines. Each worker moves its own bases.
	copyLines *step
	from, to  Buffer
}

// inStreams returns nil for a pass whose output stays in the cache, or can bypass the cache as it is.
func (p *pass) inStreams() runner {
	rowBytes := p.width * p.wide.Size()
	staysInCache := p.fits(p.rows.Rows, rowBytes, tiling.SmallShare)
	if !p.isTunable() || rowBytes%abi.Line == 0 || p.data != p.wide || staysInCache {
		return nil
	}
	line := func() Buffer {
		bases := cursors(p.numWorkers)
		return Buffer{dtype: p.wide, width: abi.Line / p.wide.Size(), stride: abi.Line, copies: bases, perEdge: true}
	}
	s := &streamed{pass: p, from: line(), to: line()}
	scatters := func(c abi.Code) bool { return c.Output.Access != abi.Sequential }
	variants := slices.DeleteFunc(p.helper(abi.Copy), scatters)
	s.copyLines = p.overRows(0, 0).newStep(variants, program.OneRun(s.to.width), inOrder(abi.Value, &s.from))
	if !tiling.CanBypass(&s.copyLines.code, s.copyLines.tiles, 0, abi.Line, abi.Line) {
		return nil
	}
	s.collected = p.scratch(p.wide, p.width, false)
	return s
}

// cursors returns a pointer for each worker. Workers write them all the time, so they share a line with nothing else.
func cursors(workers int) []unsafe.Pointer { return make([]unsafe.Pointer, workers, workers+abi.Line) }

func (s *streamed) run(ctx context.Context, out *Buffer, adds bool) error {
	return s.runAs(ctx, s, out, adds)
}

// RunTask implements sched.Job.
func (s *streamed) RunTask(worker, task int) {
	w, t := s.workers[worker], &s.split.Tasks[task]
	if t.Piece != sched.Whole || !s.isDirect || s.out.stride != s.collected.stride {
		s.runTask(w, t)
		return
	}
	s.main.run(w, t, t, s.collected, s.saved[1], t.Row, s.mode)

	from := s.collected.span(w, t, t.Row, t.Row+t.Rows)
	to := s.out.span(w, t, t.Row, t.Row+t.Rows)
	head := min(int(-uintptr(unsafe.Pointer(&to[0]))%abi.Line), len(to))
	lines := (len(to) - head) / abi.Line
	tail := head + lines*abi.Line
	if lines > 0 {
		s.from.copies[worker] = unsafe.Pointer(&from[head])
		s.to.copies[worker] = unsafe.Pointer(&to[head])
		w.task = sched.Task{End: lines}
		s.copyLines.run(w, &w.task, &w.task, &s.to, nil, 0, abi.Bypass)
		s.to.copies[worker] = nil // The output is the caller's.
	}
	copy(to[:head], from)
	copy(to[tail:], from[tail:])
}
