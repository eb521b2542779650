package autodiff_test

import (
	"testing"

	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/ndarray"
)

func TestGatherAndScatter(t *testing.T) {
	run := func(f func(x, index value) value, x, index array) (array, error) {
		args := []autodiff.Arg{autodiff.ArrayArg(x), autodiff.ArrayArg(index)}
		program, err := autodiff.Prepare(func(s scope) value { return f(s.Arg(0), s.Arg(1)) }, autodiff.Reverse, args)
		if err != nil {
			return nil, err
		}
		return program.NewSession().Run(t.Context(), args...)
	}
	scatter := func(x, index value) value { return x.Scatter(index, 4) }
	for _, dtype := range []ndarray.DType{ndarray.F32, ndarray.F64, ndarray.F16, ndarray.BF16} {
		matrix := func(values ...float64) array {
			return must(must(ndarray.From(values, len(values)/2, 2)).Convert(dtype))
		}
		x := matrix(1, 2, 3, 4, 5, 6)
		for _, index := range []array{must(ndarray.From([]int32{2, 0, 2})), must(ndarray.From([]int64{2, 0, 2}))} {
			expect.Close(t, "gathered", must(run(value.Gather, x, index)), matrix(5, 6, 1, 2, 5, 6), 0)
			expect.Close(t, "scattered", must(run(scatter, x, index)), matrix(3, 4, 0, 0, 6, 8, 0, 0), 0)
		}
	}
	for _, index := range []array{
		must(ndarray.From([]int32{0, 4, 0})), must(ndarray.From([]int64{0, -1, 0})), vector(0, 1, 0), must(ndarray.From([]int32{0, 1, 0}, 3, 1)),
	} {
		for _, f := range []func(x, index value) value{scatter, func(x, index value) value { return x.Gather(index) }} {
			_, err := run(f, random(1, 3, 2), index)
			expect.Error(t, err, "rows_test.go:", "index")
		}
	}
}
