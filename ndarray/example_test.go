package ndarray_test

import (
	"fmt"

	"github.com/edgewise/edgewise/ndarray"
)

func Example() {
	x, _ := ndarray.From([]float32{1, 2, 3, 4, 5, 6}, 2, 3)
	transposed, _ := x.Permute()
	gram, _ := x.MatMul(transposed)

	if err := ndarray.Sub(gram, gram, ndarray.Scalar(14)); err != nil { // in place
		panic(err)
	}
	fmt.Println(gram)
	// Output:
	// f32(2, 2)
	// [[0 18]
	//  [18 63]]
}

func ExampleScaledAdd() {
	weights, _ := ndarray.From([]float32{1, 2})
	gradient, _ := ndarray.From([]float32{4, -4})

	err := ndarray.ScaledAdd(weights, ndarray.Times(1), weights, ndarray.Times(-0.25), gradient)
	fmt.Println(weights, err)
	// Output: f32(2) [0 3] <nil>
}
