package symbolic_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/topology"
	"github.com/edgewise/edgewise/internal/frontend/symbolic"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/internal/testutil/irtest"
	"github.com/edgewise/edgewise/shape"
)

var some = shape.UpTo(100)

func array(bounds ...shape.Dim) symbolic.Declaration {
	return symbolic.Declaration{Type: symbolic.Type{DType: dtype.F32, Bounds: bounds}}
}

var anyGraph = symbolic.Declaration{Type: symbolic.Type{Bounds: shape.Bounds{some, some, some}}, IsGraph: true}

var sumOfSources = symbolic.Kernel{Message: symbolic.CopyOp, Reducer: abi.Sum, Targets: []abi.Target{abi.Src}}.Op()

// residual is x + the sum of its sources, for the arguments graph and x.
func residual(s *symbolic.Scope) symbolic.Value {
	return symbolic.Elementwise("Add").Apply(s.Arg(1), sumOfSources.ApplyOn(s.Graph(0), s.Arg(1)))
}

func wantIR(t *testing.T, out *tensor.Node, want string) {
	t.Helper()
	want = strings.TrimSpace(strings.ReplaceAll(want, "\t", ""))
	if got := strings.TrimSpace(tensor.Print(out)); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestSymbolsThatMeetBecomeOne(t *testing.T) {
	arguments := []symbolic.Declaration{anyGraph, array(some, shape.Fixed(4)), array(some)}
	p := expect.Must(symbolic.Prepare(residual, arguments, symbolic.Options{}))
	wantIR(t, p.Nodes[p.Outputs[p.Value]], `
		argument 1: f32[S0, 4] = input
		argument 0: int64[2, E0] = input
		%0: int64[1, E0] = slice(argument 0) axis 0 from 0
		%1: int64[E0] = reshape(%0)
		%2: f32[E0, 4] = take(argument 1, %1)
		%3: int64[1, E0] = slice(argument 0) axis 0 from 1
		%4: int64[E0] = reshape(%3)
		%5: f32[S0, 4] = fold(%2, %4) add
		%6: f32[S0, 4] = argument 1 + %5
		return %6`)
	isUnused := func(s symbolic.Source) bool { return s.Role == symbolic.LeafArray && s.Leaf == 2 }
	if len(p.Inputs) != 4 || slices.ContainsFunc(p.Sources, isUnused) {
		t.Errorf("the inputs are %v, want two symbols and the first two arguments", p.Inputs)
	}
}

// arguments has a graph without edges, and the shape of the second leaf.
type arguments struct {
	sources, destinations int
	dims                  []int
}

func (a arguments) Dims(int) []int { return a.dims }

func (a arguments) Graph(int) *topology.Graph {
	return topology.New(a.sources, a.destinations, index.Make(0, false), index.Make(0, false), true)
}

func TestABindingChecksEachOpOnItsExactShapes(t *testing.T) {
	declared := []symbolic.Declaration{anyGraph, array(some, shape.Fixed(4))}
	p := expect.Must(symbolic.Prepare(residual, declared, symbolic.Options{WithoutPrimal: true}))
	if got := expect.Must(p.Bind(arguments{5, 5, []int{5, 4}})).ValueDims; !slices.Equal(got, []int{5, 4}) {
		t.Errorf("the value has the shape %v", got)
	}
	for want, a := range map[string]arguments{
		"copy_u_sum: shape (6, 4) does not have a row for each of the graph's 5 sources": {5, 5, []int{6, 4}},
		"Add: shapes (5, 4) and (3, 4) do not broadcast":                                 {5, 3, []int{5, 4}},
		"not fixed and so cannot broadcast":                                              {5, 1, []int{5, 4}},
	} {
		_, err := p.Bind(a)
		expect.Error(t, err, "symbolic_test.go:", want)
	}
}

func TestAWholeGraphGetsItsLoopsInTheIR(t *testing.T) {
	g := irtest.NewGraph()
	whole := symbolic.Whole{Builder: g.Builder, Arguments: []symbolic.WholeArgument{
		{Graph: symbolic.EdgesOf(g.List, g.Nodes, g.Nodes)},
		{Node: g.Floats("x", g.Nodes, 4), DType: dtype.F32},
	}}
	inputs := len(g.Inputs)
	out := expect.Must(whole.Trace(func(s *symbolic.Scope) symbolic.Value {
		return sumOfSources.ApplyOn(s.Graph(0).WithSelfLoops(), s.Arg(1))
	}))
	dst := out.Index().Entries
	if len(g.Inputs) != inputs || dst.Op != tensor.OpConcat || dst.Args[1] != g.Iota(g.Nodes) {
		t.Errorf("got\n%s", tensor.Print(out))
	}

	opaque := &symbolic.Opaque{Name: "mine", Has: [symbolic.NumPasses]bool{symbolic.Forward: true}}
	_, err := whole.Trace(func(s *symbolic.Scope) symbolic.Value { return opaque.Op().Apply(s.Arg(1)) })
	expect.Error(t, err, "mine", "cannot be served")
}

func TestAnInlinedProgramMayDecideItsOwnSize(t *testing.T) {
	g := irtest.NewGraph()
	x := g.Floats("x", g.Nodes, 1)
	positive := x.Take(tensor.Index{Entries: irtest.ReLU(x).Convert(dtype.Bool).Nonzero()})
	inlined := symbolic.Inlined{Name: "model", Inputs: []*tensor.Node{x}, Result: positive}
	prepare := func(d symbolic.Declaration) (*symbolic.Program, error) {
		f := func(s *symbolic.Scope) symbolic.Value { return inlined.Op().Apply(s.Arg(0)) }
		o := symbolic.Options{Mode: symbolic.ReverseMode, WithoutPrimal: true}
		return symbolic.Prepare(f, []symbolic.Declaration{d}, o)
	}

	p := expect.Must(prepare(array(shape.Fixed(7), shape.Fixed(1))))
	if want := "f32(0..7, 1)"; p.ValueType.String() != want || p.Value == symbolic.None {
		t.Errorf("the value is %v, output %d; want %s, and an output that tells its length", p.ValueType, p.Value, want)
	}
	_, err := prepare(array(shape.Fixed(7), shape.Fixed(2)))
	expect.Error(t, err, "x has the shape (7, 2)")

	inlined.NoGradient = errors.New("gradients are switched off")
	_, err = prepare(array(shape.Fixed(7), shape.Fixed(1)))
	expect.Error(t, err, "gradients are switched off")
}

func TestOnlyATableThatIsLookedUpKeepsItsGradientByRow(t *testing.T) {
	table := expect.Must(strided.New(dtype.F32, []int{1000, 4}))
	rows := []symbolic.Declaration{{Type: symbolic.Type{DType: dtype.I32, Bounds: shape.Bounds{some}}}}
	for _, isAlsoWhole := range []bool{false, true} {
		f := func(s *symbolic.Scope) symbolic.Value {
			sum := symbolic.Elementwise("Add").Apply(s.Lookup(table, s.Arg(0)), s.Lookup(table, s.Arg(0)))
			if isAlsoWhole {
				s.Param(table)
			}
			return sum
		}
		o := symbolic.Options{Mode: symbolic.ReverseMode, KeepsRowGradients: true}
		results := expect.Must(symbolic.Prepare(f, rows, o)).OfLeaves[1]
		hasShadow, hasRows := results.Shadow != symbolic.None, len(results.Lookups) == 2
		if hasShadow != isAlsoWhole || hasRows == isAlsoWhole {
			t.Errorf("with the whole table %v, the results are %+v", isAlsoWhole, results)
		}
	}
}
