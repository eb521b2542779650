package user

import (
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"example.com/user/kernels"
)

// marked is a function, its generated kernel, and a letter for each of its
// parameters: o for the result, v for a vector, s for a scalar and p for a parameter.
type marked struct {
	function, kernel any
	letters          string
}

var functions = []marked{
	{branches, kernels.Branches[float64], "ovsp"}, {normalised, kernels.Normalised[float64], "vv"}, {hinge, kernels.Hinge[float64], "vvv"},
	{scalars, kernels.Scalars[float64], "sss"}, {constantRows, kernels.Spread[float64], "ovs"}, {steep, kernels.Steep[float64], "ov"},
}

// On a graph of one edge, every reducer gives what the Go function itself does.
func TestKernelsMeanWhatTheirFunctionsDo(t *testing.T) {
	g, _ := kernels.NewGraph(1, []int{0}, []int{0})
	random := rand.New(rand.NewPCG(1, 1))
	for number, m := range functions {
		for _, width := range []int{1, 2, 5, 8, 13, 16, 37, 64} {
			want := make([]float64, width)
			var direct, operands, parameters []reflect.Value
			for _, letter := range m.letters {
				row := make([]float64, map[bool]int{true: width, false: 1}[letter == 'v'])
				for i := range row {
					row[i] = 3*random.Float64() - 1.5
				}
				switch letter {
				case 'o':
					direct = append(direct, reflect.ValueOf(want))
				case 'v':
					direct, operands = append(direct, reflect.ValueOf(row)), append(operands, reflect.ValueOf(row))
				case 's':
					direct, operands = append(direct, reflect.ValueOf(row[0])), append(operands, reflect.ValueOf(row))
				default:
					direct, parameters = append(direct, reflect.ValueOf(row[0])), append(parameters, reflect.ValueOf(row[0]))
				}
			}
			if results := reflect.ValueOf(m.function).Call(direct); !strings.Contains(m.letters, "o") && results[0].CanFloat() {
				want = []float64{results[0].Float()}
			} else if len(results) > 0 {
				want = results[0].Interface().([]float64)
			}
			got := make([]float64, len(want))
			args := slices.Concat([]reflect.Value{reflect.ValueOf(g), reflect.ValueOf(got)}, operands, parameters, []reflect.Value{reflect.ValueOf(width)})
			if err := reflect.ValueOf(m.kernel).Call(args)[0]; !err.IsNil() {
				t.Fatal(err)
			}
			if !slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) <= 1e-10*max(1, math.Abs(b)) }) {
				t.Errorf("function %d at width %d gives %v, want %v", number, width, got, want)
			}
		}
	}
}

func TestNoNaNFromWhatIsNotTaken(t *testing.T) {
	g, _ := kernels.NewGraph(1, []int{0}, []int{0})
	grad := make([]float64, 3)
	if err := kernels.SteepGrad(g, grad, []float64{1, 1, 1}, []float64{-2, 0, 1}, 3); err != nil || !slices.Equal(grad, []float64{0, 250, 0}) {
		t.Errorf("got %v and error %v", grad, err)
	}
}
