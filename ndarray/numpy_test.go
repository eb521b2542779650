package ndarray

import (
	"bytes"
	"compress/gzip"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"slices"
	"testing"

	"github.com/edgewise/edgewise/internal/core/dtype"
)

// encoded and step are written by testdata/make_chains.py.
type encoded struct {
	DType, Bytes string
	Shape        []int
}

type step struct {
	Op            string
	Ints          []int
	Result, Other encoded
}

func (e encoded) array() *Array {
	t, _ := dtype.Parse(e.DType)
	a := must(Zeros(DType(t), e.Shape...))
	copy(a.raw().Bytes(), must(hex.DecodeString(e.Bytes)))
	return a
}

var (
	binaryMethods = map[string]func(*Array, Operand) (*Array, error){
		"Add": (*Array).Add, "Sub": (*Array).Sub, "Mul": (*Array).Mul, "Div": (*Array).Div,
		"Mod": (*Array).Mod, "Hypot": (*Array).Hypot, "Minimum": (*Array).Minimum, "Maximum": (*Array).Maximum,
	}
	unaryMethods = map[string]func(*Array) (*Array, error){
		"ReLU": (*Array).ReLU, "Sigmoid": (*Array).Sigmoid, "Tanh": (*Array).Tanh, "Exp": (*Array).Exp, "Log": (*Array).Log, "Sqrt": (*Array).Sqrt,
		"LeakyReLU": func(a *Array) (*Array, error) { return a.LeakyReLU(0.25) },
		"ELU":       func(a *Array) (*Array, error) { return a.ELU(0.25) },
	}
	axisMethods = map[string]func(*Array, int) (*Array, error){
		"Sum": (*Array).Sum, "Mean": (*Array).Mean, "Max": (*Array).Max, "ArgMax": (*Array).ArgMax, "ExpandDims": (*Array).ExpandDims,
	}
)

func (s step) apply(a *Array) (*Array, error) {
	n := s.Ints
	switch s.Op {
	case "Start":
		return s.Result.array(), nil
	case "Slice":
		return a.Slice(n[0], n[1], n[2])
	case "Index":
		return a.Index(n[0], n[1])
	case "Permute":
		return a.Permute(n...)
	case "Squeeze":
		return a.Squeeze()
	case "BroadcastTo":
		return a.BroadcastTo(n...)
	case "Reshape":
		dims, isView := n[:len(n)-1], n[len(n)-1] == 1
		if _, err := a.Reshape(dims...); (err == nil) != isView {
			return nil, fmt.Errorf("NumPy makes a view: %v, but the error is %w", isView, err)
		}
		if !isView {
			a = must(a.Clone())
		}
		return a.Reshape(dims...)
	case "Assign":
		a = must(a.Clone())
		return a, Copy(must(a.Slice(n[0], n[1], n[2])), s.Other.array())
	case "Concat":
		return Concat(n[0], a, s.Other.array())
	case "Take":
		return Take(a, n)
	case "Convert":
		return a.Convert(s.Result.array().DType())
	}
	if method := binaryMethods[s.Op]; method != nil {
		return method(a, s.Other.array())
	}
	if method := axisMethods[s.Op]; method != nil {
		return method(a, n[0])
	}
	return unaryMethods[s.Op](a)
}

// agrees allows floats a few roundings: of the result, or for a sum of its terms.
func (s step) agrees(before, got, want *Array) bool {
	if got.DType() != want.DType() || !slices.Equal(got.Shape(), want.Shape()) {
		return false
	}
	if !got.raw().Type().IsFloat() {
		return bytes.Equal(must(got.Clone()).raw().Bytes(), want.raw().Bytes())
	}
	roundings, terms := map[DType]float64{F64: 0x1p-50, F32: 0x1p-21, F16: 0x1p-10}[got.DType()], 0.0
	if s.Op == "Sum" || s.Op == "Mean" {
		for _, x := range floats(before) {
			if !math.IsNaN(x) && !math.IsInf(x, 0) {
				terms = max(terms, math.Abs(x))
			}
		}
	}
	return slices.EqualFunc(floats(got), floats(want), func(x, y float64) bool {
		return x == y || math.IsNaN(x) && math.IsNaN(y) || !math.IsInf(y, 0) && math.Abs(x-y) <= roundings*max(math.Abs(y), terms, 0x1p-120)
	})
}

func TestChainsMatchNumPy(t *testing.T) {
	onEveryPath(t, func(t *testing.T) {
		seen := map[string]int{}
		file := must(gzip.NewReader(bytes.NewReader(must(os.ReadFile("testdata/chains.jsonl.gz")))))
		for decoder := json.NewDecoder(file); decoder.More(); {
			var chain []step
			check(t, decoder.Decode(&chain))
			var a *Array
			for _, s := range chain {
				got, err := s.apply(a)
				want := s.Result.array()
				if seen[s.Op]++; err != nil || !s.agrees(a, got, want) {
					t.Fatalf("%s%v of %v\nand %v\ngives %v, %v\nwant %v", s.Op, s.Ints, a, s.Other.array(), got, err, want)
				}
				// Views carry on as they are. Computed floats take NumPy's bits, so that errors do not add up.
				if a = got; binaryMethods[s.Op] != nil || unaryMethods[s.Op] != nil || s.Op == "Sum" || s.Op == "Mean" {
					a = want
				}
			}
		}
		if len(seen) != 32 {
			t.Errorf("the chains have %d kinds of step, want 32: %v", len(seen), seen)
		}
	})
}
