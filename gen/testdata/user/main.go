// The program of a user who has marked a function, and calls what is not generated yet.
package main

import "example.com/user/kernels"

//edgewise:kernel mean src=x dst=y
func apart(out, x, y []float32, scale float32) {
	for i := range out {
		out[i] = scale * (x[i] - y[i])
	}
}

func main() {
	g, err := kernels.FromCSC(3, 3, []int32{0, 1, 3, 3}, []int32{0, 2, 1})
	x, sums, maxima, means := []float32{1, 10, 100}, make([]float32, 3), make([]float32, 3), make([]float32, 3)
	for _, err := range []error{err, kernels.UMulESum(g, sums, x, []float32{2, 1, 3}, 1), kernels.UMulESumGrad(g, means, nil, x, x, x, 1),
		kernels.CopyUMax(g, maxima, x, 1, kernels.Threads(2)), kernels.Apart(g, means, x, x, 2, 1)} {
		if err != nil {
			panic(err)
		}
	}
	println(int(sums[1]), int(maxima[1]), int(means[1]))
}
