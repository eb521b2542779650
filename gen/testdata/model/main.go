// This program uses a generated GCN as a service would.
package main

import (
	"context"
	"fmt"

	"example.com/user/ranker"
)

var open = ranker.New

func main() {
	m, err := open()
	if err != nil {
		fmt.Println(err)
		return
	}
	g, _ := ranker.NewGraph(3, []int{0, 1}, []int{2, 2})
	x := make([]float32, 3*8)
	for _, in := range []ranker.Inputs{{X: x, EdgeIndex: g}, {X: x[1:], EdgeIndex: g}, {X: x[8:], EdgeIndex: g}, {X: x}} {
		out, err := m.Run(context.Background(), in)
		fmt.Printf("%.3f %v\n", out[:min(len(out), 2)], err)
	}
}
