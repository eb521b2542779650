package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/edgewise/edgewise/internal/workload"
	"github.com/edgewise/edgewise/internal/workload/exchange"
	"github.com/edgewise/edgewise/internal/workload/synthetic"
	"github.com/edgewise/edgewise/ndarray"
)

// The kernels that need no graph.
const (
	matMul    = "matmul"
	scaledAdd = "scaled_add"
)

func product(m, k, n int) benchCase {
	return benchCase{name: fmt.Sprintf("MatMul, %d × %d × %d", m, k, n), Case: workload.Case{Kernel: matMul},
		shapes: [][]int{{m, k}, {k, n}, {m, n}}, peers: []peer{numpy, pytorch}, prepare: prepareDense}
}

func sum(n int) benchCase {
	return benchCase{name: fmt.Sprintf("ScaledAdd, %d elements", n), Case: workload.Case{Kernel: scaledAdd},
		shapes: [][]int{{n}, {n}, {n}}, peers: []peer{numpy}, prepare: prepareDense}
}

var denseCases = []benchCase{product(1024, 1024, 1024), product(170_000, 128, 128), sum(1 << 13), sum(1 << 25)}

// prepareDense has the scales of kernels.py.
func prepareDense(_ context.Context, a *arena, c benchCase, folder string) (call func() error, nodes int, err error) {
	arrays := make([]*ndarray.Array, len(c.shapes))
	for i, dims := range c.shapes {
		if arrays[i], err = synthetic.Features(ndarray.F32, uint64(i), dims...); err != nil {
			return nil, 0, err
		}
	}
	x, y, out, threads := arrays[0], arrays[1], arrays[2], ndarray.Threads(a.threads)
	call = func() error { return ndarray.ScaledAdd(out, ndarray.Times(0.9), x, ndarray.Times(0.1), y, threads) }
	if c.Kernel == matMul {
		call = func() error { return ndarray.MatMul(out, x, y, threads) }
	}
	files := map[string]*ndarray.Array{"operand0": x, "operand1": y, "result0": out}
	return call, 0, cmp.Or(call(), exchange.Save(folder, files))
}
