package autodiff

import (
	"fmt"
	"unsafe"

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/abstract"
	"github.com/edgewise/edgewise/internal/dtype"
	"github.com/edgewise/edgewise/internal/engine"
	"github.com/edgewise/edgewise/internal/strided"
	"github.com/edgewise/edgewise/shape"
)

// Dropout zeroes each element with the given chance, and scales up the others.
// [Session.SetSeed] varies the mask from run to run.
func (v Value) Dropout(rate float64, seed uint64) Value {
	return v.then(func(s *Scope, x *node) *node { return s.dropout(x, rate, seed) })
}

// dropout has the mask of fused attention, if x has a row of heads for each edge.
func (b *builder) dropout(x *node, rate float64, seed uint64) *node {
	mask := b.addShaped(&operator{
		name: "DropoutMask", constant: true,
		infer: func(in []tensor, _ shape.Bounds) (tensor, error) {
			if valid := rate >= 0 && rate <= 1; !valid {
				return tensor{}, fmt.Errorf("dropout rate is %v, want from 0 to 1", rate)
			}
			return abstract.Tensor(in[0].Type.Wide(), in[0].Bounds), sameFloats(in[0])
		},
		bind: func(s *site) (func() error, error) {
			if s.out.Type() == dtype.F64 {
				return func() error { return drawMask[float64](s.out, rate, s.vary(seed)) }, nil
			}
			return func() error { return drawMask[float32](s.out, rate, s.vary(seed)) }, nil
		},
	}, 0, x)
	likeX := copyOp("Convert", func(in []tensor, _ shape.Bounds) (tensor, error) { return in[1], nil })
	return b.mul(x, b.addShaped(likeX, 1, mask, x))
}

func drawMask[T abi.Wide](mask *strided.Array, rate float64, seed uint64) error {
	factors, dims := unsafe.Slice((*T)(mask.Base()), mask.Size()), mask.Dims()
	abi.Set(factors, 1)
	return engine.DropoutMask(factors, strided.Product(dims[min(1, len(dims)):]), rate, seed)
}

// vary mixes the session's seed in with a large odd factor, so that neighbouring steps get unrelated masks.
func (s *Session) vary(seed uint64) uint64 { return seed + s.runSeed*0x9e3779b97f4a7c15 }
