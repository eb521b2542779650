// Package workload runs kernels by name, for the command and the benchmarks.
package workload

import (
	"fmt"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/kernelname"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/runtime"
)

var (
	targets = [abi.NumTargets]func(*ndarray.Array) edgewise.Operand{
		abi.Src: edgewise.Src, abi.Dst: edgewise.Dst, abi.Edge: edgewise.Edge,
	}
	binary = map[string]func(lhs, rhs edgewise.Operand) edgewise.Message{
		"add": edgewise.Add, "sub": edgewise.Sub, "mul": edgewise.Mul, "div": edgewise.Div, "dot": edgewise.Dot,
	}
)

// Parse reads a kernel's name.
func Parse(text string) (kernelname.Name, error) {
	catalog, err := runtime.Catalog()
	if err != nil {
		return kernelname.Name{}, err
	}
	return kernelname.Parse(text, catalog.Ops)
}

// Names returns every kernel's name.
func Names() (names []string) {
	catalog, _ := runtime.Catalog() // The ops are there even if the choice of instructions is wrong.
	for _, name := range kernelname.All(catalog.Ops) {
		names = append(names, name.String())
	}
	return names
}

// PlanNamed plans the kernel, given an array for each of its targets.
func PlanNamed(
	g *graph.Graph, name kernelname.Name, operands []*ndarray.Array, options ...edgewise.Option,
) (*edgewise.Plan, error) {
	lhs := targets[name.Targets[0]](operands[0])
	var message edgewise.Message = lhs
	if name.Op != kernelname.Copy {
		combine, exported := binary[name.Op]
		if !exported {
			return nil, fmt.Errorf("the op %s has no constructor in package edgewise", name.Op)
		}
		message = combine(lhs, targets[name.Targets[1]](operands[1]))
	}
	if name.Reducer == abi.None {
		return edgewise.PlanApply(g, message, options...)
	}
	return edgewise.PlanReduce(g, edgewise.Reducer(name.Reducer), message, options...)
}
