package symbolic

import (
	"cmp"
	"fmt"
	"unsafe"

	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/exec"
	"github.com/edgewise/edgewise/internal/core/topology"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/shape"
)

// Dropout zeroes each element with the given chance, and scales up the others. The number tells masks apart.
func Dropout(rate float64, number uint64) Op {
	infer := func(in []Type, _ shape.Bounds) (Type, error) {
		return in[0], cmp.Or(checkRate(rate), sameFloats(in[0]))
	}
	return Op{Name: "Dropout", Infer: infer, Build: func(c *Context) *tensor.Node {
		return c.In[0].Times(c.mask(c.In[0], rate, number))
	}}
}

func checkRate(rate float64) error {
	if rate >= 0 && rate <= 1 {
		return nil
	}
	return fmt.Errorf("dropout rate is %v, want from 0 to 1", rate)
}

// mask returns a factor for each element of a node.
// In a session those are the factors of the kernels' attention, so that both give the same results for a seed.
func (c *Context) mask(like *tensor.Node, rate float64, number uint64) *tensor.Node {
	if c.IsWhole() {
		return c.scope.whole.mask(like, rate, number)
	}
	passes := Passes{Forward: func(a *Arrays) error {
		// A large odd factor gives neighbouring steps unrelated masks.
		seed := number + a.Seed*exec.SplitMixIncrement
		if a.Out[0].Type() == dtype.F64 {
			drawMask[float64](a.Out[0], rate, seed)
		} else {
			drawMask[float32](a.Out[0], rate, seed)
		}
		return nil
	}}
	bind := func(*topology.Graph) (Passes, error) { return passes, nil }
	callee := &Callee{Of: &Opaque{Name: "DropoutMask", Bind: bind}, Results: []dtype.Type{like.Storage}}
	return c.Call(c.scope.addCallee(callee, nil), 0, inIR(like.Storage), like.Dims)
}

func drawMask[T abi.Wide](mask *strided.Array, rate float64, seed uint64) {
	factors, dims := unsafe.Slice((*T)(mask.Base()), mask.Size()), mask.Dims()
	if len(factors) > 0 {
		abi.Set(factors, 1)
		exec.DropoutMask(factors, strided.Product(dims[min(1, len(dims)):]), rate, seed)
	}
}
