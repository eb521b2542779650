package edgewise_test

import (
	"context"
	"fmt"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/ndarray"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func Example() {
	g, _ := graph.New(3, []int{0, 1, 2}, []int{2, 2, 0}) // 0→2, 1→2, 2→0
	x, _ := ndarray.From([]float32{1, 2, 3, 4, 5, 6}, 3, 2)
	w, _ := ndarray.From([]float32{1, 10, 100})

	y, err := edgewise.Reduce(g, edgewise.Sum, edgewise.Mul(edgewise.Src(x), edgewise.Edge(w)))
	if err != nil {
		panic(err)
	}
	values, _ := ndarray.Data[float32](y)
	fmt.Println(values)
	// Output: [500 600 0 0 31 42]
}

func ExampleApply() {
	g := must(graph.New(2, []int{0, 1}, []int{1, 1}))
	x := must(ndarray.From([]float32{1, 2, 3, 4}, 2, 2))

	scores := must(edgewise.Apply(g, edgewise.Dot(edgewise.Src(x), edgewise.Dst(x))))
	fmt.Println(scores.Shape(), must(ndarray.Data[float32](scores)))
	// Output: (2, 1) [11 25]
}

func ExamplePlan() {
	ctx, g := context.Background(), must(graph.New(3, []int{0, 1}, []int{2, 2}))
	x, gradX := must(ndarray.From([]float32{5, 7, 0})), must(ndarray.Zeros(ndarray.F32, 3))

	plan := must(edgewise.PlanReduce(g, edgewise.Max, edgewise.Src(x), edgewise.ForTraining()))
	y := must(plan.NewOutput())
	if err := plan.Forward(ctx, y); err != nil {
		panic(err)
	}
	if err := plan.Backward(ctx, must(ndarray.From([]float32{1, 1, 1})), gradX); err != nil {
		panic(err)
	}
	fmt.Println(must(ndarray.Data[float32](y)), must(ndarray.Data[float32](gradX)))
	// Output: [0 0 7] [0 1 0]
}

func ExampleAttend() {
	g := must(graph.NewBipartite(2, 1, []int{0, 1}, []int{0, 0}))
	keys, query := must(ndarray.From([]float32{1, 0, 0, 1}, 2, 2)), must(ndarray.From([]float32{3, 3}, 1, 2))
	values := must(ndarray.From([]float32{10, 20}, 2, 1))

	y := must(edgewise.Attend(g, edgewise.ScaledDot(keys, query), values))
	fmt.Println(must(ndarray.Data[float32](y)))
	// Output: [15]
}

// An embedding bag sums rows of a table, chosen by id, within each segment.
func ExampleMapped() {
	table := must(ndarray.From([]float32{1, 10, 100}, 3, 1))
	bags, ids := must(graph.FromLengths([]int{3, 0, 1})), []int{2, 0, 2, 1}

	sums := must(edgewise.Reduce(bags, edgewise.Sum, edgewise.Mapped(edgewise.Edge(table), ids)))
	fmt.Println(must(ndarray.Data[float32](sums)))
	// Output: [201 0 10]
}
