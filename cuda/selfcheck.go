package cuda

import (
	"cmp"
	"fmt"
	"math"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/ndarray"
)

// This file is the check with which a device opens. It would catch a driver that compiles our kernels wrongly.

// checkAgainstCPU covers a fold with a hub, a sum across lanes, and shared memory with several rounds.
func (d *Device) checkAgainstCPU() (err error) {
	const nodes, edges, heads, width = 12, 600, 2, 16
	src, dst := make([]int, edges), make([]int, edges)
	for i := range src {
		src[i] = i * 7 % nodes
		dst[i] = i % 2 * (i % (nodes - 1))
	}
	hostGraph, err := graph.New(nodes, src, dst)
	if err != nil {
		return err
	}
	hostX, err := ndarray.Zeros(ndarray.F32, nodes, heads, width)
	if err == nil {
		err = hostX.FillUniform(1, -1, 1)
	}
	if err != nil {
		return err
	}

	g, err := d.UploadGraph(hostGraph)
	if err != nil {
		return err
	}
	x, err := d.Upload(hostX)
	defer func() { err = cmp.Or(err, g.Close(), x.Close()) }()
	if err != nil {
		return err
	}

	from := edgewise.Src(hostX)
	to := edgewise.Dst(hostX)
	return cmp.Or(
		compare("a mean", outcomeOf(edgewise.Reduce(hostGraph, edgewise.Mean, edgewise.Mul(from, to))),
			outcomeOf(Reduce(g, edgewise.Mean, Mul(Src(x), Dst(x))))),
		compare("a maximum", outcomeOf(edgewise.Reduce(hostGraph, edgewise.Max, from)),
			outcomeOf(Reduce(g, edgewise.Max, Src(x)))),
		compare("attention", outcomeOf(edgewise.Attend(hostGraph, edgewise.ScaledDot(hostX, hostX), hostX)),
			outcomeOf(Attend(g, ScaledDot(x, x), x))),
	)
}

// outcome is what a call has returned.
type outcome[A interface{ *Array | *ndarray.Array }] struct {
	array A
	err   error
}

func outcomeOf[A *Array | *ndarray.Array](array A, err error) outcome[A] {
	return outcome[A]{array, err}
}

func compare(name string, cpu outcome[*ndarray.Array], gpu outcome[*Array]) error {
	// The elements are at most 1, and the two devices add them in different orders.
	const tolerance = 1e-4
	if err := cmp.Or(cpu.err, gpu.err); err != nil {
		return err
	}
	downloaded, err := gpu.array.Download()
	if err := cmp.Or(err, gpu.array.Close()); err != nil {
		return err
	}
	got, gotErr := ndarray.Data[float32](downloaded)
	want, wantErr := ndarray.Data[float32](cpu.array)
	for i := range min(len(got), len(want)) {
		if difference := math.Abs(float64(got[i] - want[i])); difference > tolerance || math.IsNaN(difference) {
			return fmt.Errorf("element %d of %s is %v on the GPU, and %v on the CPU", i, name, got[i], want[i])
		}
	}
	return cmp.Or(gotErr, wantErr)
}
