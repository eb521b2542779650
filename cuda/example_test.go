package cuda_test

import (
	"fmt"
	"log"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/cuda"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/ndarray"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// This prints [500 600 0 0 31 42] on a machine with a GPU.
func Example() {
	device := must(cuda.Open(0))
	g := must(device.UploadGraph(must(graph.New(3, []int{0, 1, 2}, []int{2, 2, 0}))))
	x := must(device.Upload(must(ndarray.From([]float32{1, 2, 3, 4, 5, 6}, 3, 2))))
	w := must(device.Upload(must(ndarray.From([]float32{1, 10, 100}))))

	y := must(cuda.Reduce(g, edgewise.Sum, cuda.Mul(cuda.Src(x), cuda.Edge(w))))
	fmt.Println(must(ndarray.Data[float32](must(y.Download()))))
	if err := device.Close(); err != nil {
		log.Fatal(err)
	}
}
