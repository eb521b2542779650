package sweep

import (
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/sched"
	"github.com/edgewise/edgewise/internal/core/tiling"
)

// A hub is a group that is too long for one task. Each of its pieces folds into a partial row, and those are joined.
// So the pieces take a further round for each fold that a later stage reads, and compute their scratch again in it.

// AwaitsFolds comes before a stage that reads a fold's result. It reports whether the body must end for this round.
func (t *Task) AwaitsFolds() bool {
	t.level++
	return t.Piece != sched.Whole && t.phase != addingUp && t.level > t.sweep.round
}

// isDue reports whether the stages at the present level have their results still to add.
func (t *Task) isDue() bool { return t.Piece == sched.Whole || t.level == t.sweep.round }

// joinHubs ends a round, and reports whether the hubs need another.
func (s *Sweep) joinHubs() (goesOn bool) {
	t := s.state.tasks[0]
	for _, hub := range s.split.Hubs {
		t.hubPieces = hub.Pieces
		t.run(s, &sched.Task{Row: hub.Row, Rows: 1, Piece: hub.FirstPiece}, joining)
		goesOn = t.level > s.round
	}
	return goesOn
}

// foldHub folds one piece into its partial row, or joins the partial rows.
func (t *Task) foldHub(stage *Stage, out *Rows, in []Rows) {
	s := t.sweep
	width := stage.reaches[0]
	size := s.Type.Size()
	partial := Rows{size: out.size}
	partial.Stride = s.Folds * size
	partial.Offset = t.Piece*partial.Stride + t.usedFolded*size
	partial.Base = unsafe.Pointer(unsafe.SliceData(s.partials))
	t.usedFolded += width

	switch {
	case !t.isDue() || !t.demand(t.usedFolded <= s.Folds) || width == 0:
	case t.phase == computing:
		t.end = int32(t.End)
		t.args.Begin = t.Begin
		t.args.Rows = 1
		t.args.Ends = unsafe.Pointer(&t.end)
		t.call(stage, &partial, in, 0)
	case s.Type == dtype.F64:
		joinPieces[float64](t, stage, out, &partial)
	default:
		joinPieces[float32](t, stage, out, &partial)
	}
}

func joinPieces[T abi.Wide](t *Task, stage *Stage, out, partials *Rows) {
	width := stage.reaches[0]
	total := unsafe.Slice((*T)(out.row(t.Row)), width)
	copy(total, unsafe.Slice((*T)(partials.row(0)), width))
	for piece := 1; piece < t.hubPieces; piece++ {
		tiling.Join(total, unsafe.Slice((*T)(partials.row(piece)), width), stage.variants[0].code.Fold)
	}
	for column := 0; column < width && stage.mode == abi.Average; column++ {
		total[column] /= T(t.sweep.By.groups.Degree(t.Row))
	}
}
