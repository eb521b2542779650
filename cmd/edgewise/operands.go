package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/dataset"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/ndarray"
)

// readOperands gives the kernel its operands: in one dtype, and with a row for each node or edge of the final graph.
func (r *reduction) readOperands() error {
	for side, target := range r.name.Targets {
		r.operands = append(r.operands, &input{path: r.paths[side], target: target, isOptional: true})
	}
	isWeighed := r.normalization != "" && !slices.Contains(r.name.Targets, abi.Edge)
	if isWeighed && r.given("weight-col") {
		r.weighCopy(&input{target: abi.Edge})
	}
	files := slices.Clone(r.operands)
	if r.gradOutPath != "" {
		r.gradOut = &input{path: r.gradOutPath, target: r.resultTarget()}
		files = append(files, r.gradOut)
	}
	if err := r.load(files); err != nil {
		return err
	}
	files = slices.DeleteFunc(files, func(in *input) bool { return in.Column == nil })
	if err := checkColumnOrder(files); err != nil {
		return err
	}

	if isWeighed && !r.given("weight-col") {
		if r.weightsErr == nil {
			r.note(r.source, fmt.Sprintf("%v ignores the file's weights; u_mul_e uses them", r.name))
		}
		ones, err := r.unitWeights()
		if err != nil {
			return err
		}
		r.weighCopy(&input{Column: ones, target: abi.Edge})
	}
	return r.finishOperands(files)
}

func (r *reduction) finishOperands(files []*input) error {
	if r.normalization == "sym" && r.selfLoops {
		if err := r.keepLastLoops(); err != nil {
			return err
		}
	}
	t, err := r.commonType(files)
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
			haveSameNames := slices.Equal(slices.Sorted(slices.Values(a.Names)), slices.Sorted(slices.Values(b.Names)))
			if haveSameNames && !slices.Equal(a.Names, b.Names) {
				return fmt.Errorf("%s and %s have the same columns in another order; --columns puts those of nodes in one",
					b.Source, a.Source)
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
		return fmt.Errorf("%s: %w; choose a wider --dtype", in.Source, err)
	}
	in.Values = converted
	return nil
}

func (r *reduction) commonType(files []*input) (ndarray.DType, error) {
	var first *input
	for _, in := range files {
		switch t := dtype.Type(in.Values.DType()); {
		case t.IsComplex():
			return 0, fmt.Errorf("%s holds complex numbers, want real ones", in.Source)
		case in.Format.HasColumns() || !t.IsFloat() || r.dtype != "":
		case first == nil:
			first = in
		case first.Values.DType() != in.Values.DType():
			return 0, fmt.Errorf("%s is %v and %s is %v; choose one with --dtype",
				first.Source, first.Values.DType(), in.Source, t)
		}
	}
	if first != nil {
		return first.Values.DType(), nil
	}
	return r.floatType(ndarray.F64), nil
}

// weighCopy turns copy_u into u_mul_e, for --normalize to have weights to work on.
func (r *reduction) weighCopy(weights *input) {
	r.name.Op = "mul"
	r.name.Targets = []abi.Target{abi.Src, abi.Edge}
	r.operands = append(r.operands, weights)
}

func (r *reduction) unitWeights() (c *dataset.Column, err error) {
	c = &dataset.Column{Source: "the weights of 1"}
	c.Values, err = ndarray.Ones(ndarray.F64, r.numListed)
	return c, err
}

func (r *reduction) finishEdgeOperand(side int) (err error) {
	in := r.operands[side]
	if in.Column == nil {
		cause := cmp.Or(r.weightsErr, errors.New("its only further column holds labels"))
		if r.normalization == "" {
			return fmt.Errorf("%v needs --%s, or weights in the graph: %w", r.name, sides[side], cause)
		}
		r.note(r.source, "every edge gets the weight 1, since "+strings.TrimPrefix(cause.Error(), r.source+": "))
		if in.Column, err = r.unitWeights(); err != nil {
			return err
		}
	}
	in.Values, err = r.extend(in.Values)
	if err == nil && r.normalization != "" {
		in.Values, err = r.normalize(r.normalization, in.Values)
	}
	return err
}
