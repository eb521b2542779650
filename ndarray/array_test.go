package ndarray

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat"
)

func TestBadInputNamesItsCauseAndChangesNothing(t *testing.T) {
	a, ints := must(From([]float32{1, 2, 3, 4, 5, 6}, 2, 3)), must(From([]int32{4, 0}))
	square, flat := must(a.Slice(1, 0, 2)), must(a.Reshape(-1))
	frozen, stretched := must(must(a.ReadOnly().Permute()).Permute()), must(must(a.Index(0, 0)).BroadcastTo(2, 3))
	only := func(_ *Array, err error) error { return err }
	_, wrongType := At[float64](a, 0, 0)
	_, notContiguous := Data[float32](square)
	_, frozenData := Data[float32](frozen)
	touch := func(values []float32) error { clear(values); return nil }

	for _, c := range []struct {
		err  error
		want string
	}{
		{only(Zeros(F32, 2, -1)), "axis 1 is negative"},
		{only(Zeros(F32, math.MaxInt, 2, 0)), "overflows"},
		{only(Zeros(F64, math.MaxInt/4)), "too large"},
		{only(Zeros(99, 1)), "unknown dtype(99)"},
		{only(Zeros(F32, make([]int, 33)...)), "33 axes"},
		{only(From([]int8{1, 2, 3}, 2, 2)), "got 3 values, want 4"},
		{only(Full(U8, 256, 1)), "256, which uint8 cannot hold"},
		{only(Full(I64, 0x1p63, 1)), "cannot hold"},
		{only(ZerosLike(nil)), "nil"},
		{only(a.Slice(2, 0, 1)), "axis 2 is out of range"},
		{only(a.Slice(1, 2, 4)), "[2:4] is out of range"},
		{only(a.Index(-3, 0)), "axis -3 is out of range"},
		{only(a.Index(0, 2)), "index 2 is out of range"},
		{only(a.Reshape(4, -1)), "cannot hold the 6 elements"},
		{only(a.Reshape(-1, -1)), "cannot hold"},
		{only(a.Reshape(0, -1)), "cannot hold"},
		{only(square.Reshape(4)), "without a copy"},
		{only(a.ExpandDims(3)), "axis 3 is out of range"},
		{only(a.Squeeze(1)), "has length 3, want 1"},
		{only(a.Permute(0, 0)), "each of the 2 axes once"},
		{only(a.Permute(0, 1, 2)), "each of the 2 axes once"},
		{only(a.BroadcastTo(3)), "does not broadcast"},
		{only(a.BroadcastTo(-1, 2, 3)), "negative"},
		{only(a.BroadcastTo(math.MaxInt, 2, 3)), "overflows"},
		{only(a.BroadcastAxis(0, 4)), "has length 2, want 1"},
		{only((*Array)(nil).Permute()), "nil"},
		{only(Concat(0, a, square)), "array 1 is f32(2, 2), want f32(2, 3)"},
		{only(Concat(0)), "at least one"},
		{only(Take(a, []int{0, 2})), "rows[1] is 2"},
		{only(a.Convert(C64)), "f32 does not convert to complex64"},
		{only(a.Add(square)), "shapes (2, 3) and (2, 2) do not broadcast on axis -1"},
		{only(a.Sum(2)), "axis 2 is out of range"},
		{only(must(Zeros(F32, 0)).Max(0)), "is empty"},
		{only(ints.Mean(0)), "int32 is not supported"},
		{only(ints.Exp()), "int32 is not supported"},
		{only(a.MatMul(a)), "want (m, k) and (k, n)"},
		{wrongType, "dtype f32, want f64"},
		{notContiguous, "not contiguous"},
		{frozenData, "read-only"},

		{Add(a, a, nil), "the second input is nil"},
		{Add(nil, a, a), "the output is nil"},
		{Add(a, a, ints), "dtype int32, want f32"},
		{Add(square, a, a), "does not broadcast to the output's (2, 2)"},
		{Add(square, square, must(square.Permute())), "partly overlaps the second input"},
		{Add(a, stretched, Scalar(1)), "partly overlaps the first input"},
		{Add(a, a, a, Threads(-1)), "threads is -1"},
		{Add(ints, ints, Scalar(0.5)), "int32 cannot hold"},
		{Div(ints, Scalar(8), ints), "division by zero"},
		{Mod(ints, ints, Scalar(0)), "division by zero"},
		{ScaledAdd(must(flat.Slice(0, 1, 4)), Scale{}, must(flat.Slice(0, 0, 3)), Scale{}, stretched), "partly overlaps"},
		{ScaledAdd(a, TimesArray(a), a, Scale{}, a), "the scale a has 6 elements"},
		{ScaledAdd(a, Scale{}, a, TimesArray(nil), a), "the scale b has 0 elements"},
		{AddN(a, []*Array{a, a, square}), "term 2"},
		{Copy(must(flat.Slice(0, 1, 6)), must(flat.Slice(0, 0, 5))), "partly overlaps"},
		{CopyFlat(a, ints), "2 elements, want 6"},
		{MatMul(square, square, square), "overlaps a"},
		{MatMul(a, random(F32, 1, 2, 2), random(F32, 1, 2, 2)), "the output has shape (2, 3), want (2, 2)"},
		{Sum(flat, random(F32, 1, 6, 2), 0), "the output is f32(6), want f32(2)"},
		{Sum(must(a.Index(0, 0)), a, 0), "overlaps"},
		{Set(a, float32(0), 2, 0), "out of range"},
		{a.FillUniform(1, 1, 0), "want finite and ascending"},
		{ints.FillNormal(1, 0, 1), "want a float type"},
	} {
		if c.err == nil || !strings.Contains(c.err.Error(), c.want) {
			t.Errorf("got error %v, want one with %q", c.err, c.want)
		}
	}
	other := random(F32, 1, 2, 3)
	for _, dst := range []*Array{frozen, stretched, must(must(a.Slice(0, 0, 1)).BroadcastAxis(0, 2))} {
		for i, err := range []error{
			dst.Fill(0), dst.FillNormal(1, 0, 1), Set(dst, float32(0), 0, 0), Modify(dst, touch), Copy(dst, other), CopyFlat(dst, other),
			Mul(dst, other, other), Exp(dst, other), AddN(dst, nil), ScaledAdd(dst, Scale{}, other, Scale{}, other),
			Sum(dst, random(F32, 1, 2, 3, 4), 2), MatMul(dst, random(F32, 1, 2, 2), other),
		} {
			if err == nil || !strings.Contains(err.Error(), "read-only") {
				t.Errorf("write %d to a read-only view returned %v", i, err)
			}
		}
	}
	if got := fmt.Sprint(floats(a), floats(ints)); got != "[1 2 3 4 5 6] [4 0]" {
		t.Errorf("failed calls left %s", got)
	}
}

func TestNewArraysAreAligned(t *testing.T) {
	for data := F32; data <= C128; data++ {
		for n := range 70 {
			if a := must(Zeros(data, n)); uintptr(a.raw().Base())%64 != 0 || len(a.raw().Bytes()) != n*data.Size() {
				t.Fatalf("%d elements of %v start at %p", n, data, a.raw().Base())
			}
		}
	}
}

func TestViewsShareMemory(t *testing.T) {
	values := []int16{1, 2, 3, 4, 5, 6}
	a := must(From(values, 2, 3))
	transposed, failure := must(a.Permute()), errors.New("stop")
	check(t, Set(transposed, int16(9), 2, 0))
	check(t, must(a.Index(1, 0)).Fill(7))
	if err := Modify(transposed, func(v []int16) error { v[3] = -1; return failure }); !errors.Is(err, failure) {
		t.Errorf("Modify returned %v", err)
	}
	if want := []int16{7, 2, 9, 7, -1, 6}; !slices.Equal(values, want) || must(At[int16](a, 1, 2)) != 6 {
		t.Errorf("got %v, want %v", values, want)
	}
	check(t, Read(a.ReadOnly(), func(v []int16) error {
		if &v[0] != &values[0] {
			t.Error("Read copied a contiguous array")
		}
		return nil
	}))
	flat := must(Zeros(F64, 6))
	if check(t, CopyFlat(flat, transposed)); flat.String() != "f64(6) [7 7 2 -1 9 6]" {
		t.Errorf("CopyFlat gives %v", flat)
	}
}

func TestRandomFills(t *testing.T) {
	const n = 100_000
	a, transposed := must(Zeros(F64, n/10, 10)), must(must(Zeros(F64, 10, n/10)).Permute())
	check(t, errors.Join(a.FillNormal(7, 3, 2), transposed.FillNormal(7, 3, 2)))
	if !slices.Equal(floats(a), floats(transposed)) || slices.Equal(floats(random(F64, 1, 4)), floats(random(F64, 2, 4))) {
		t.Error("the numbers do not depend on the seed alone")
	}
	uniform := floats(random(F32, 1, n))
	mean, deviation := stat.MeanStdDev(floats(a), nil)
	if math.Abs(mean-3) > 0.03 || math.Abs(deviation-2) > 0.03 || math.Abs(slices.Min(uniform)+1) > 1e-3 || math.Abs(slices.Max(uniform)-1) > 1e-3 {
		t.Errorf("normal: %v ± %v; uniform: from %v to %v", mean, deviation, slices.Min(uniform), slices.Max(uniform))
	}
}

func TestString(t *testing.T) {
	for want, a := range map[string]*Array{
		"<nil>":                                nil,
		"f16() 0.5":                            must(Full(F16, 0.5)),
		"bool(0, 2) []":                        must(Zeros(Bool, 0, 2)),
		"uint8(2000) [1 1 1 ... 1 1 1]":        must(Ones(U8, 2000)),
		"int8(2, 1, 2)\n[[[0 0]]\n\n [[0 0]]]": must(Zeros(I8, 2, 1, 2)),
	} {
		if got := a.String(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
