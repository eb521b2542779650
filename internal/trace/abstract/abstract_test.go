package abstract

import (
	"flag"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/shape"
)

// family draws three values that mostly have one structure, so that most joins succeed.
func family(t *rapid.T, depth int) (values [3]Value) {
	kind, rank := Kind(rapid.IntRange(0, min(2+depth, 3)).Draw(t, "kind")), rapid.IntRange(0, 2).Draw(t, "rank")
	var elements [][3]Value
	for i := 0; kind == KindSequence && i < rank; i++ {
		elements = append(elements, family(t, depth-1))
	}
	for i := range values {
		v := Value{Kind: kind}
		if kind == KindScalar || kind == KindTensor {
			v.Type = rapid.SampledFrom([]dtype.Type{dtype.F32, dtype.I64, AnyType}).Draw(t, "dtype")
		}
		if kind == KindScalar {
			v.Constant = rapid.SampledFrom([]*float64{nil, new(1.0), new(math.NaN())}).Draw(t, "constant")
		}
		axes := rank - rapid.IntRange(0, 7).Draw(t, "drops an axis")/7
		for kind == KindTensor && len(v.Bounds) < axes {
			low := rapid.IntRange(0, 4).Draw(t, "min")
			v.Bounds = append(v.Bounds, shape.Dim{Min: low, Max: low + rapid.IntRange(0, 2).Draw(t, "spread")})
		}
		for _, element := range elements {
			v.Elements = append(v.Elements, element[i])
		}
		values[i] = v
	}
	return values
}

// covers is written apart from Join, from the meaning of each field.
func covers(wide, v Value) bool {
	smallest := make(shape.Shape, len(v.Bounds))
	for axis, d := range v.Bounds {
		smallest[axis] = d.Min
	}
	return wide.Kind == v.Kind && (wide.Type == AnyType || wide.Type == v.Type) &&
		(wide.Constant == nil || v.Constant != nil && math.Float64bits(*wide.Constant) == math.Float64bits(*v.Constant)) &&
		wide.Bounds.Contains(smallest) && wide.Bounds.Contains(v.Bounds.Largest()) && slices.EqualFunc(wide.Elements, v.Elements, covers)
}

// joinAll folds from the left, and describes the result.
func joinAll(first Value, rest ...Value) string {
	for _, v := range rest {
		var err error
		if first, err = Join(first, v); err != nil {
			return "no join"
		}
	}
	return first.String()
}

func TestJoinIsASemilattice(t *testing.T) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "5000", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		values := family(t, 2)
		a, b, c := values[0], values[1], values[2]
		if joinAll(a, a) != a.String() {
			t.Fatalf("%v joins itself as %s", a, joinAll(a, a))
		}
		if joinAll(a, b) != joinAll(b, a) {
			t.Fatalf("%v and %v join as %s or %s", a, b, joinAll(a, b), joinAll(b, a))
		}
		if joinAll(a, b, c) != joinAll(b, c, a) {
			t.Fatalf("%v, %v and %v join as %s or %s", a, b, c, joinAll(a, b, c), joinAll(b, c, a))
		}
		if joined, err := Join(a, b); err == nil && (!covers(joined, a) || !covers(joined, b)) {
			t.Fatalf("%v does not cover %v and %v", joined, a, b)
		}
	})
}

func TestArgumentLists(t *testing.T) {
	tensor := func(t dtype.Type, dims ...int) Value { return Tensor(t, shape.Shape(dims).Bounds()) }
	joined, err := Join(
		Sequence(tensor(dtype.F32, 5, 2), tensor(dtype.I32, 3), Constant(dtype.F64, 1), Constant(dtype.F32, 1), tensor(dtype.F16), Value{}),
		Sequence(tensor(dtype.F32, 9, 2), tensor(dtype.I32), Constant(dtype.F64, 1), Constant(dtype.F32, 2), tensor(dtype.F64), Value{}))
	if want := "[f32(5..9, 2), int32(1..3), f64 1, f32, any(), none]"; err != nil || joined.String() != want {
		t.Errorf("got %v, %v; want %s", joined, err, want)
	}
	if want := "[f32(5..9, 2), none, f64, f32, any(), none]"; joined.Gradient().String() != want {
		t.Errorf("the gradient is %v, want %s", joined.Gradient(), want)
	}
	if bytes, err := joined.MaxBytes(); bytes != 72+12+8+4+16 || err != nil {
		t.Errorf("the greatest size is %d, %v", bytes, err)
	}

	huge := tensor(dtype.U8, math.MaxInt)
	_, overflow := Sequence(huge, huge).MaxBytes()
	_, ranks := Join(Sequence(Value{}, tensor(dtype.F32, 1, 2)), Sequence(Value{}, tensor(dtype.F32, 2)))
	_, kinds := Join(Scalar(dtype.F32), tensor(dtype.F32))
	for want, err := range map[string]error{"overflows": overflow, "element 1: shapes (1, 2) and (2) do not join": ranks, "f32 and f32() do not join": kinds} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got error %v, want one with %q", err, want)
		}
	}
}
