package ndarray

import (
	"fmt"
	"math"
	"math/rand/v2"
	"unsafe"

	"github.com/edgewise/edgewise/internal/compute/strided"
)

// Ones returns a new array of ones.
func Ones(t DType, dims ...int) (*Array, error) { return Full(t, 1, dims...) }

// Full returns a new array with the value in every element.
func Full(t DType, value float64, dims ...int) (*Array, error) {
	return into(t, dims, func(dst *Array) error { return dst.Fill(value) })
}

// ZerosLike returns a new array of zeros with a's dtype and shape.
func ZerosLike(a *Array) (*Array, error) {
	return a.transform("ZerosLike", func(*Array) error { return nil })
}

// OnesLike returns a new array of ones with a's dtype and shape.
func OnesLike(a *Array) (*Array, error) {
	return a.transform("OnesLike", func(dst *Array) error { return dst.Fill(1) })
}

// Fill sets every element to the value.
func (a *Array) Fill(value float64) error { return Copy(a, Scalar(value)) }

// FillUniform sets a float array to numbers drawn evenly from low to high. The
// same seed gives the same numbers, in row-major order, on every machine.
func (a *Array) FillUniform(seed uint64, low, high float64) error {
	if ordered := low <= high && !math.IsInf(high-low, 0); !ordered {
		return fail("FillUniform", fmt.Errorf("the range is from %v to %v, want finite and ascending", low, high))
	}
	// The conversions keep the compiler from fusing operations on some machines.
	return a.draw("FillUniform", seed, func(r *rand.Rand) float64 { return low + float64(r.Float64()*(high-low)) })
}

// FillNormal is [Array.FillUniform] for a normal distribution.
func (a *Array) FillNormal(seed uint64, mean, deviation float64) error {
	if valid := deviation >= 0; !valid {
		return fail("FillNormal", fmt.Errorf("the deviation is %v, want 0 or more", deviation))
	}
	return a.draw("FillNormal", seed, func(r *rand.Rand) float64 { return mean + float64(r.NormFloat64()*deviation) })
}

func (a *Array) draw(op string, seed uint64, next func(*rand.Rand) float64) error {
	if err := checkOutput(a); err != nil {
		return fail(op, err)
	}
	t := a.raw().Type()
	source := rand.New(rand.NewPCG(seed, 0))
	contiguous := a.IsContiguous()
	if !t.IsFloat() {
		return fail(op, fmt.Errorf("the dtype is %v, want a float type", t))
	}
	for i := range a.Size() {
		if contiguous {
			strided.StoreFloat(unsafe.Add(a.raw().Base(), i*t.Size()), t, next(source))
		} else {
			strided.StoreFloat(a.raw().Element(i), t, next(source))
		}
	}
	return nil
}
