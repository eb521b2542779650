package ptx

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/gpu/driver"
	"github.com/edgewise/edgewise/internal/gpu/sim"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/elementwise"
)

// These tests launch sweeps of float64 on the simulator. Folds and totals need joins, so package executor tests those.

func bytesOf(values []float64) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), 8*len(values))
}

func rowsOf(place Place, width int) Value {
	return Value{Place: place, Type: dtype.F64, Stride: width, Width: width, Alignment: anyAlignment}
}

// run launches a sweep of one stage, whose last value is its result and whose other values have the given elements.
func run(t *testing.T, stage Stage, values []Value, rows int, inputs ...[]float64) []float64 {
	t.Helper()
	k, err := Emit(Sweep{Type: dtype.F64, Values: values, Stages: []Stage{stage}}, Tuning{}, sharedLimit)
	if err != nil {
		t.Fatal(err)
	}
	tasks := (rows + k.TaskRows - 1) / k.TaskRows
	parameters := make([]uint64, k.Parameters)
	parameters[TasksParameter] = uint64(tasks)
	parameters[RowsParameter] = uint64(rows)
	parameters[TaskRowsParameter] = uint64(k.TaskRows)
	result := make([]float64, rows*values[len(inputs)].Width)

	device, err := driver.Open(sim.New(), 0)
	if err != nil {
		t.Fatal(err)
	}
	err = device.Do(func() (err error) {
		var address driver.Address
		for value, elements := range append(inputs, result) {
			address, err = device.Allocate(8 * len(elements))
			if err := errors.Join(err, device.Upload(address, bytesOf(elements))); err != nil {
				return err
			}
			if parameter := k.ValueParameters[value]; parameter != NoParameter {
				parameters[parameter] = uint64(address)
			}
		}
		kernel, err := device.Load(k.Text, k.Entry, k.SharedBytes)
		if err != nil {
			return err
		}
		if err := device.Launch(kernel, tasks*k.Splits, k.Threads, parameters); err != nil {
			return err
		}
		return device.Download(bytesOf(result), address)
	})
	if err := errors.Join(err, device.Close()); err != nil {
		t.Fatal(err)
	}
	return result
}

// smallIntegers have exact sums and products.
func smallIntegers(count int) []float64 {
	random := rand.New(rand.NewPCG(uint64(count), 1))
	numbers := make([]float64, count)
	for i := range numbers {
		numbers[i] = float64(random.IntN(19) - 9)
	}
	return numbers
}

func TestEachElementwiseFunctionHasItsValue(t *testing.T) {
	special := []float64{0, 0.3, -0.75, 1, -1, 2.5, -7, 45, 1e-300, 1e22, math.Inf(1), math.Inf(-1), math.NaN()}
	var xs, ys []float64
	for _, x := range special {
		xs = append(xs, slices.Repeat([]float64{x}, len(special))...)
		ys = append(ys, special...)
	}
	column := rowsOf(InOrder, 1)
	for _, f := range elementwise.Functions {
		formula := f.Of(tensor.Arg(0), tensor.Arg(1))
		stage := Stage{Op: Map, Formula: formula, In: []Use{Whole(0, 1), Whole(1, 1)}[:f.Arity()], Out: Whole(2, 1)}
		for i, got := range run(t, stage, []Value{column, column, column}, len(xs), xs, ys) {
			want := formula.Evaluate(map[string]float64{tensor.Arg(0).Name: xs[i], tensor.Arg(1).Name: ys[i]})
			isNear := got == want || math.Abs(got-want) < 1e-14*max(1, math.Abs(want))
			bothNaN := math.IsNaN(got) && math.IsNaN(want)
			if !isNear && !bothNaN {
				t.Errorf("%s(%v, %v) is %v, want %v", f.Name, xs[i], ys[i], got, want)
			}
		}
	}
}

func TestAMapFollowsItsStrides(t *testing.T) {
	const rows, height, width = 70, 3, 4
	x, bias := smallIntegers(rows*height*width), smallIntegers(height)
	dims := []int{height, width}
	stage := Stage{
		Op: Map, Formula: expr.Sub(tensor.Arg(0), tensor.Arg(1)),
		In:  []Use{{Value: 0, Dims: dims, Strides: []int{1, height}}, {Value: 1, Dims: dims, Strides: []int{1, 0}}},
		Out: Use{Value: 2, Dims: dims, Strides: []int{width, 1}},
	}
	values := []Value{rowsOf(InOrder, height*width), rowsOf(Shared, height), rowsOf(InOrder, height*width)}
	for i, got := range run(t, stage, values, rows, x, bias) {
		row, line, column := i/(height*width), i/width%height, i%width
		if want := x[row*height*width+column*height+line] - bias[line]; got != want {
			t.Fatalf("element %d is %v, want %v", i, got, want)
		}
	}
}

func TestReductionsTakeAxesOfAnyLength(t *testing.T) {
	const rows, heads = 9, 3
	for _, length := range []int{1, 2, 7, 32, 33, 130, 1001} {
		x := smallIntegers(rows * heads * length)
		for _, combine := range []abi.Fold{abi.FoldSum, abi.FoldMax} {
			stage := Stage{
				Op: Reduce, Formula: tensor.Arg(0), Combine: combine, Length: length,
				In: []Use{{Value: 0, Dims: []int{heads}, Strides: []int{length}, Step: 1}}, Out: Whole(1, heads),
			}
			for i, got := range run(t, stage, []Value{rowsOf(InOrder, heads*length), rowsOf(InOrder, heads)}, rows, x) {
				terms := x[i*length:][:length]
				want := 0.0
				for _, term := range terms {
					want += term
				}
				if combine == abi.FoldMax {
					want = slices.Max(terms)
				}
				if got != want {
					t.Fatalf("fold %d of %d terms: element %d is %v, want %v", combine, length, i, got, want)
				}
			}
		}
	}
}

func TestProductsOfAnySize(t *testing.T) {
	for _, size := range [][3]int{{1, 8, 1}, {37, 9, 5}, {20, 64, 32}, {5, 700, 6}} {
		rows, depth, columns := size[0], size[1], size[2]
		x, matrix := smallIntegers(rows*depth), smallIntegers(depth*columns)
		stage := Stage{
			Op: Product,
			In: []Use{
				{Value: 0, Dims: []int{1, depth}, Strides: []int{0, 1}},
				{Value: 1, Dims: []int{1, depth, columns}, Strides: []int{0, columns, 1}},
			},
			Out: Use{Value: 2, Dims: []int{1, columns}, Strides: []int{columns, 1}},
		}
		values := []Value{rowsOf(InOrder, depth), rowsOf(Shared, depth*columns), rowsOf(InOrder, columns)}
		for i, got := range run(t, stage, values, rows, x, matrix) {
			want := 0.0
			for k := range depth {
				want += x[i/columns*depth+k] * matrix[k*columns+i%columns]
			}
			if got != want {
				t.Fatalf("%v: element %d is %v, want %v", size, i, got, want)
			}
		}
	}
}
