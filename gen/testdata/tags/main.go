// This program prints, for each call, the tag that leaves out its types and the error that it gets.
package main

import (
	"fmt"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/ndarray"
)

func main() {
	narrow, _ := graph.New(2, []int{0, 1}, []int{1, 1})
	wide, _ := graph.New(2, []int{0, 1}, []int{1, 1}, graph.Int64Indices())
	for t, tag := range map[ndarray.DType]string{
		ndarray.F32: "<nil>", ndarray.F64: "edgewise_nof64", ndarray.F16: "edgewise_nohalf", ndarray.BF16: "edgewise_nohalf",
	} {
		report := func(_ *ndarray.Array, err error) { fmt.Printf("%s: %v\n", tag, err) }
		x, _ := ndarray.Zeros(t, 2, 1)
		report(edgewise.Reduce(narrow, edgewise.Sum, edgewise.Src(x)))
		report(edgewise.Softmax(narrow, x))
		report(edgewise.Attend(narrow, edgewise.ScaledDot(x, x), x))
		report(x.Add(x))
		report(x.Exp())
		if t == ndarray.F32 {
			tag = "edgewise_noint64"
			report(edgewise.Reduce(wide, edgewise.Sum, edgewise.Src(x)))
		}
	}
}
