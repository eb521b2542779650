package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/ndarray"
)

// readOperands gives the kernel its operands: in one dtype, and with a row for each node or edge of the final graph.
func (r *reduction) readOperands() error {
	var files []*input
	for side, target := range r.name.Targets {
		if r.operands = append(r.operands, &input{path: r.paths[side], target: target}); r.paths[side] != "" {
			files = append(files, r.operands[side])
		}
	}
	if r.gradOutPath != "" {
		r.gradOut = &input{path: r.gradOutPath, target: r.resultTarget()}
		files = append(files, r.gradOut)
	}
	if err := cmp.Or(r.load(files), checkColumnOrder(files)); err != nil {
		return err
	}
	if r.normalization == "sym" && r.selfLoops {
		if err := r.keepLastLoops(); err != nil {
			return err
		}
	}
	t, err := r.commonType(files)
	if err == nil {
		err = r.weighCopy()
	}
	for side := 0; side < len(r.operands) && err == nil; side++ {
		if r.operands[side].target == abi.Edge {
			err = r.finishEdgeOperand(side)
		}
	}
	for _, in := range append(files, r.operands...) {
		if err == nil && in.Values.DType() != t {
			err = r.convert(in, t)
		}
	}
	return err
}

// checkColumnOrder keeps a kernel from combining columns that have each other's names.
func checkColumnOrder(files []*input) error {
	for i, a := range files {
		for _, b := range files[:i] {
			if a.Table != nil && b.Table != nil && !slices.Equal(a.Columns, b.Columns) && slices.Equal(slices.Sorted(slices.Values(a.Columns)), slices.Sorted(slices.Values(b.Columns))) {
				return fmt.Errorf("%s and %s have the same columns in another order; --columns puts those of nodes in one", b.path, a.path)
			}
		}
	}
	return nil
}

func (r *reduction) convert(in *input, t ndarray.DType) error {
	converted, err := r.allocate(t, in.Values.Shape()...)
	if err == nil {
		err = ndarray.Copy(converted, in.Values, ndarray.Threads(r.threads))
	}
	if err != nil {
		return err
	}
	if err := strided.CheckConverted(raw(converted), raw(in.Values)); err != nil {
		return fmt.Errorf("%s: %w; choose a wider --dtype", cmp.Or(in.path, "the weights in "+r.graphPath), err)
	}
	in.Values = converted
	return nil
}

func (r *reduction) commonType(files []*input) (ndarray.DType, error) {
	var first *input
	for _, in := range files {
		switch t := dtype.Type(in.Values.DType()); {
		case t.IsComplex():
			return 0, fmt.Errorf("%s holds complex numbers, want real ones", in.path)
		case in.format.HasColumns() || !t.IsFloat() || r.dtype != "":
		case first == nil:
			first = in
		case first.Values.DType() != in.Values.DType():
			return 0, fmt.Errorf("%s is %v and %s is %v; choose one with --dtype", first.path, first.Values.DType(), in.path, t)
		}
	}
	if first != nil {
		return first.Values.DType(), nil
	}
	return r.floatType(ndarray.F64), nil
}

// weighCopy turns copy_u into u_mul_e, for --normalize to have weights to work on.
func (r *reduction) weighCopy() (err error) {
	if r.normalization == "" || slices.Contains(r.name.Targets, abi.Edge) {
		return nil
	}
	weights := &input{target: abi.Edge}
	if !r.given("weight-col") {
		if _, err := r.edges.Weights(); err == nil {
			r.note(r.graphPath, fmt.Sprintf("%v ignores the file's weights; u_mul_e uses them", r.name))
		}
		weights.Table = new(formats.Table)
		weights.Values, err = ndarray.Ones(ndarray.F64, len(r.edges.Src))
	}
	r.name.Op, r.name.Targets, r.operands = "mul", []abi.Target{abi.Src, abi.Edge}, append(r.operands, weights)
	return err
}

func (r *reduction) finishEdgeOperand(side int) (err error) {
	in := r.operands[side]
	if in.Table == nil {
		in.Table = new(formats.Table)
		if in.Values, err = r.fileWeights(r.normalization != ""); errors.Is(err, formats.ErrNoWeights) {
			return fmt.Errorf("%v needs --%s, or weights in the graph: %w", r.name, sides[side], err)
		}
	}
	if err == nil {
		in.Values, err = r.extend(in.Values)
	}
	if err == nil && r.normalization != "" {
		in.Values, err = r.normalize(r.normalization, in.Values)
	}
	return err
}
