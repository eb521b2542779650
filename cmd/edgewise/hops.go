package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/workload"
	"github.com/edgewise/edgewise/ndarray"
)

// compute runs the kernel for each hop, and then any gradients.
func (r *reduction) compute(ctx context.Context, device workload.Device) ([]output, error) {
	var arrays []*ndarray.Array
	for _, in := range r.operands {
		arrays = append(arrays, in.Values)
	}
	plan, err := device.PlanNamed(r.graph, r.name, arrays, r.gradOut != nil)
	if err != nil {
		return nil, err
	}
	dims := plan.OutputShape()
	if r.hops > 1 && (r.graph.IsBipartite() || !slices.Equal(dims, arrays[r.hopSide()].Shape())) {
		return nil, errors.New("--hops needs a graph that is not bipartite, and a result with the shape of the source operand")
	}
	if err := r.reserveOutputs(dims); err != nil {
		return nil, err
	}
	result, err := r.propagate(ctx, plan, arrays)
	if err != nil {
		return nil, err
	}
	table := &formats.Table{Values: result, Columns: r.resultColumns(strided.Product(dims[1:]))}
	outputs := []output{{path: r.out, name: "out", table: table, label: r.label(r.resultTarget())}}
	if r.gradOut == nil {
		return outputs, nil
	}

	grads := make([]*ndarray.Array, len(arrays))
	for side, in := range r.operands {
		if r.gradPaths[side] == "" {
			continue
		}
		if grads[side], err = r.allocate(in.Values.DType(), in.Values.Shape()...); err != nil {
			return nil, err
		}
		table := &formats.Table{Values: grads[side], Columns: in.Names}
		outputs = append(outputs, output{path: r.gradPaths[side], name: "grad_" + sides[side], table: table, label: r.label(in.target)})
	}
	gradOut := r.gradOut.Values
	if r.gradOut.Format.HasColumns() && gradOut.Size() == result.Size() { // A table has two axes, whatever it stands for.
		if gradOut, err = gradOut.Reshape(dims...); err != nil {
			return nil, err
		}
	}
	if err := plan.Backward(ctx, gradOut, grads...); err != nil {
		return nil, err
	}
	for side, grad := range grads {
		if grad != nil {
			err = cmp.Or(err, r.checkResult("the gradient of --"+sides[side], grad, append(arrays, gradOut)...))
		}
	}
	return outputs, err
}

func (r *reduction) reserveOutputs(dims []int) error {
	t := r.operands[0].Values.DType()
	if r.allHops {
		dims = append(slices.Clone(dims), r.hops)
	}
	err := r.reserve(r.out, t, dims)
	for side, in := range r.operands {
		if r.gradPaths[side] != "" {
			err = cmp.Or(err, r.reserve(r.gradPaths[side], t, in.Values.Shape()))
		}
	}
	return err
}

// propagate returns the last hop, or all of them with each row's hops side by side.
func (r *reduction) propagate(
	ctx context.Context, plan workload.Plan, arrays []*ndarray.Array,
) (result *ndarray.Array, err error) {
	t, dims := arrays[0].DType(), plan.OutputShape()
	var all *ndarray.Array
	if r.allHops {
		if all, err = r.allocate(t, slices.Insert(slices.Clone(dims), 1, r.hops)...); err != nil {
			return nil, err
		}
	}
	r.begin(r.name.String(), r.hops)
	var turns [2]*ndarray.Array
	for hop := range r.hops {
		if out := &turns[hop%2]; r.allHops {
			*out, err = all.Index(1, hop)
		} else if *out == nil {
			*out, err = r.allocate(t, dims...)
		}
		if result = turns[hop%2]; err == nil {
			err = plan.Forward(ctx, result, arrays...)
		}
		if err == nil {
			err = r.checkResult("the result", result, arrays...)
		}
		if err != nil {
			return nil, err
		}
		arrays = slices.Clone(arrays)
		arrays[r.hopSide()] = result
		r.step()
	}
	if r.allHops {
		return all.Reshape(dims[0], r.hops*strided.Product(dims[1:]))
	}
	return result, nil
}

// resultColumns takes the names of an operand that is as wide as a hop's result.
func (r *reduction) resultColumns(width int) []string {
	i := slices.IndexFunc(r.operands, func(in *input) bool { return len(in.Names) == width })
	if i < 0 || r.name.Op == "dot" {
		return nil
	}
	if !r.allHops {
		return r.operands[i].Names
	}
	var names []string
	for hop := range r.hops {
		for _, name := range r.operands[i].Names {
			names = append(names, fmt.Sprintf("%s_hop%d", name, hop+1))
		}
	}
	return names
}
