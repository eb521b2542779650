package einsum

import (
	"slices"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/testutil/expect"
)

func TestWidthsUnifyOnlyIfTheyCanBeEqual(t *testing.T) {
	for _, c := range []struct {
		a, b Width
		want bool
	}{
		{Width{}, Width{Fixed: 3}, true},
		{Width{Least: 3}, Width{Fixed: 3}, true},
		{Width{Least: 4}, Width{Fixed: 3}, false},
		{Width{Fixed: 2}, Width{Fixed: 3}, false},
	} {
		if got := Unify(&c.a, &c.b); got != c.want || (c.a.Root() == c.b.Root()) != c.want {
			t.Errorf("unifying %v and %v gives %v, want %v", c.a, c.b, got, c.want)
		}
	}
}

func TestOnlyAShortSumIsWrittenOut(t *testing.T) {
	for length, want := range map[int]string{3: "x[0] + x[1] + x[2]", 5: "sum", 0: "sum"} {
		b := NewBuilder()
		w := &Width{Fixed: length}
		i := b.NewIndex()
		sum := b.Sum(i, w, b.Read(b.Add(Array{Name: "x", Widths: []*Width{w}}), i))
		// An expression prints an index of its own after each variable.
		if got := strings.ReplaceAll(sum.String(), "[i]", ""); got != want {
			t.Errorf("a sum over the length %d is %s, want %s", length, got, want)
		}
	}
}

// newScaled returns the message x[i] * s, for a source's row and a shared scalar.
func newScaled(reducers ...abi.Reducer) *Function {
	w := new(Width)
	f := &Function{Builder: NewBuilder(), Widths: []*Width{w}, WidthNames: []string{"width"}}
	x := f.Add(Array{Name: "x", Target: abi.Src, Widths: f.Widths})
	s := f.Add(Array{Name: "s", Target: abi.Shared + 1})
	f.Operands = []*Array{x, s}
	f.Message = &Array{Op: Map, Widths: f.Widths, Term: expr.Mul(f.Read(x, 0), f.Read(s))}
	f.Reduce(reducers...)
	return f
}

func TestInputsComeInTheOrderThatKitSetsThem(t *testing.T) {
	l := newScaled(abi.Mean, abi.Max).Lower(dtype.F32)
	l.Tangent(true)
	l.Gradient(2)
	var got []string
	for _, in := range l.Inputs {
		got = append(got, in.Name)
	}
	want := "sources destinations edges heads heads_of_s width graph x s x_change s_change gradOut0 gradOut1"
	if !slices.Equal(got, strings.Fields(want)) {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestEachReducerGivesGradientsLikeTheOperands(t *testing.T) {
	for reducer := range abi.NumReducers {
		l := newScaled(reducer).Lower(dtype.F64)
		gradients := l.Gradient(len(l.Operands))
		expect.NoError(t, tensor.Verify(gradients...))
		for i, gradient := range gradients {
			_, isConstant := gradient.Constant()
			if isConstant || !tensor.SameShape(gradient.Dims, l.Operands[i].Dims) {
				t.Errorf("under %v, gradient %d is\n%s", reducer, i, tensor.Print(gradient))
			}
		}
	}
}
