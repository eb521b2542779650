package engine

import (
	"unsafe"

	"github.com/edgewise/edgewise/generated"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/core/topology"
	"github.com/edgewise/edgewise/runtime"
)

// NewRunner returns one that runs a program of the library's loops.
func NewRunner(p flow.Program) (*flow.Runner, error) { return newRunner(p, Options{}, allocate) }

// NewRebindingRunner is NewRunner for a graph that differs in each run. It fits its plans to that in place,
// and never to the caches. It asks admit before it takes so many more bytes for an array.
func NewRebindingRunner(p flow.Program, admit func(bytes int) error) (*flow.Runner, error) {
	return newRunner(p, Options{Once: true}, func(count, size int) ([]byte, error) {
		if err := admit(count * size); err != nil {
			return nil, err
		}
		return allocate(count, size)
	})
}

// NewDeviceRunner returns one that leaves the sweeps to a device.
func NewDeviceRunner(p *flow.Program, d flow.Device) *flow.Runner {
	return flow.NewDeviceRunner(p, d, allocate)
}

func newRunner(p flow.Program, opts Options, allocate func(count, size int) ([]byte, error)) (*flow.Runner, error) {
	types := p.SweepTypes()
	host, err := newHost(topology.Rows(0, false), opts, &generated.MessageHelpers, nil, types...)
	p.Kernels, host.Allocate = generated.Loops, allocate

	var products flow.Products
	for _, t := range types {
		products[t] = runtime.ProductCode(t, host.CPU.ISA)
	}
	return flow.NewRunner(&p, host, products), err
}

// SetInput takes a contiguous array of the input's float type, or of i32 or i64.
func SetInput(r *flow.Runner, input int, a *strided.Array) {
	switch a.Type() {
	case dtype.I64:
		flow.SetIntegers(r, input, unsafe.Slice((*int64)(a.Base()), a.Size()), a.Dims())
	case dtype.I32:
		flow.SetIntegers(r, input, unsafe.Slice((*int32)(a.Base()), a.Size()), a.Dims())
	default:
		r.SetFloats(input, a.Base(), a.Dims())
	}
}
