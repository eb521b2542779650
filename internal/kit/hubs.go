package kit

import (
	"math"
	"unsafe"

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/dtype"
	"github.com/edgewise/edgewise/internal/sched"
)

// joinHubs combines each hub's pieces in order, into the first.
func (s *sweep) joinHubs() {
	for _, hub := range s.split.Hubs {
		if s.call.data == dtype.F64 {
			join[float64, int64](s, hub)
		} else {
			join[float32, int32](s, hub)
		}
		if s.isResult {
			s.deliver(&s.workers[0], &s.partials[0], hub.FirstPiece, hub.Row, 1)
			continue
		}
		for i, pieces := range s.partials {
			copy(unsafe.Slice((*byte)(s.out[i].row(hub.Row)), pieces.stride), unsafe.Slice((*byte)(pieces.row(hub.FirstPiece)), pieces.stride))
		}
	}
}

func elements[T abi.Lane](b *buffer, row int) []T { return unsafe.Slice((*T)(b.row(row)), b.width) }

func join[T abi.Wide, R abi.Index](s *sweep, hub sched.Hub) {
	values, second := &s.partials[0], &s.partials[len(s.partials)-1]
	total, fold := elements[T](values, hub.FirstPiece), s.main.body.Fold
	for piece := hub.FirstPiece + 1; piece < hub.FirstPiece+hub.Pieces; piece++ {
		for i, x := range elements[T](values, piece) {
			switch old := total[i]; fold {
			case abi.FoldSum:
				total[i] += x
			case abi.FoldMax:
				total[i] = abi.Greatest(old, x)
			case abi.FoldMin:
				total[i] = abi.Least(old, x)
			case abi.FoldArgMax, abi.FoldArgMin:
				if stays := fold == abi.FoldArgMax && x <= old || fold == abi.FoldArgMin && x >= old; !stays && !math.IsNaN(float64(old)) {
					total[i] = x
					elements[R](second, hub.FirstPiece)[i] = elements[R](second, piece)[i] + R((piece-hub.FirstPiece)*s.piece)
				}
			default:
				// The product of all factors but a zero one is 0 in a piece that has no zero.
				if total[i] *= x; fold == abi.FoldProdOthers {
					others := &elements[T](second, hub.FirstPiece)[i]
					*others = *others*x + old*elements[T](second, piece)[i]
				}
			}
		}
	}
	for i := 0; s.mode&abi.Average != 0 && i < len(total); i++ {
		total[i] /= T(s.rows.Degree(hub.Row))
	}
}
