package gpu

import (
	"cmp"
	"fmt"
	"testing"

	"github.com/edgewise/edgewise/cuda"
	"github.com/edgewise/edgewise/internal/compute/engine"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/gpu/executor"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/lower"
	"github.com/edgewise/edgewise/internal/tensor/passes"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/tests/conformance"
)

// This file tests the stages of models on programs of package tensor, against the CPU.

func inputLike(b *tensor.Builder, a *ndarray.Array) *tensor.Node {
	var dims []tensor.Size
	for _, length := range a.Shape() {
		dims = append(dims, tensor.Fixed(length))
	}
	return b.Input("x", tensor.TypesOf(dtype.Type(a.DType())), dims...)
}

// onBoth takes an array for each of the builder's inputs.
func onBoth(
	t *testing.T, d *cuda.Device, outputs []*tensor.Node, inputs ...*ndarray.Array,
) (cpu, gpu []*ndarray.Array) {
	b := outputs[0].Builder
	host := expect.Must(engine.NewRunner(expect.Must(passes.Compile(b, outputs, passes.Options{})).Program))
	for i, a := range inputs {
		engine.SetInput(host, i, (*strided.Array)(a))
	}
	expect.NoError(t, host.Run(t.Context(), 1))
	for i, out := range outputs {
		base, dims := host.Output(i)
		cpu = append(cpu, (*ndarray.Array)(strided.Wrap(base, out.Storage, dims)))
		gpu = append(gpu, conformance.Dirty(cpu[i].DType(), dims))
	}

	device := internals(d)
	expect.NoError(t, device.Do(func() (err error) {
		r := device.NewRunner(expect.Must(passes.Compile(b, outputs, passes.Options{Target: lower.GPU})))
		for i, a := range inputs {
			buffer := new(executor.Buffer)
			err = cmp.Or(err, executor.Fill(device, buffer, (*strided.Array)(a).Bytes()))
			r.SetFloats(i, buffer.Address, a.Shape())
		}
		err = cmp.Or(err, r.Run(t.Context()))
		for i := 0; i < len(gpu) && err == nil; i++ {
			address, _ := r.Output(i)
			err = device.Read((*strided.Array)(gpu[i]).Bytes(), address)
		}
		return err
	}))
	return cpu, gpu
}

// Eighths make these sums exact, so any difference is a fault.
func TestProductsAndTheirGradients(t *testing.T) {
	lengths := []int{0, 1, 3, 7, 8, 12, 20, 33, 64, 128, 400, 601}
	inShards(t, 160, 4, func(t *testing.T, d *cuda.Device, number int) {
		rng := conformance.Seeded(number)
		data, rows, heads := pick(rng, conformance.FloatTypes[:2]), 1+rng.IntN(150), 1+rng.IntN(2)
		depth, columns, matrices := pick(rng, lengths), pick(rng, lengths), pick(rng, []int{1, heads})
		b := tensor.NewBuilder()
		var arrays []*ndarray.Array
		input := func(dims ...int) *tensor.Node {
			arrays = append(arrays, conformance.ToArray(data, conformance.Eighths(rng, dims...)))
			return inputLike(b, arrays[len(arrays)-1])
		}
		x, y := input(rows, heads, depth), input(rows, heads, depth)
		u, v := input(1, matrices, depth, columns), input(1, matrices, columns, depth)
		bias, seed := input(columns), input(rows, heads, columns)

		// The sum of the products is scratch, since only the reduction reads it.
		sum := x.Product(u, nil).Plus(y.Product(v.Move(2, 3), nil)).Plus(bias)
		peaks := tensor.Map(expr.Max(tensor.Arg(0), tensor.Arg(1)), sum, sum.Reduce(flow.Add, 1))
		outputs := tensor.Gradient([]*tensor.Node{sum}, []*tensor.Node{seed}, []*tensor.Node{x, y, u, v, bias})
		cpu, gpu := onBoth(t, d, append(outputs, peaks), arrays...)
		for i := range cpu {
			name := fmt.Sprintf("result %d of %v times %v", i, x.Dims, u.Dims)
			expect.Close(t, name, gpu[i], cpu[i], 0)
		}
	})
}
