package main

import (
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/ndarray"
)

func raw(a *ndarray.Array) *strided.Array { return (*strided.Array)(a) }

func isFinite(a *ndarray.Array) bool { return raw(a).NextNonFinite(0) < 0 }

// checkOverflow refuses a result that is not finite, unless the inputs already were not.
func checkOverflow(what string, result *ndarray.Array, inputs ...*ndarray.Array) error {
	at := raw(result).NextNonFinite(0)
	if at < 0 || slices.ContainsFunc(inputs, func(a *ndarray.Array) bool { return !isFinite(a) }) {
		return nil
	}
	return fmt.Errorf("row %d of %s overflows %v", raw(result).RowOf(at), what, result.DType())
}

// checkResult is checkOverflow for a kernel, whose divisor may be 0 by right.
func (r *reduction) checkResult(what string, result *ndarray.Array, inputs ...*ndarray.Array) error {
	err := checkOverflow(what, result, inputs...)
	if err == nil || r.name.Op == "div" && hasZero(inputs[1]) {
		return nil
	}
	if result.DType() != ndarray.F64 {
		err = fmt.Errorf("%w; choose a wider --dtype", err)
	}
	return err
}

func hasZero(a *ndarray.Array) bool {
	for i := range a.Size() {
		if strided.LoadFloat(raw(a).Element(i), raw(a).Type()) == 0 {
			return true
		}
	}
	return false
}
