package trace

import (
	"cmp"
	"fmt"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/shape"
)

// Each of these takes an array and then a list of row numbers, and is the other's adjoint.
type (
	// Gather picks rows.
	Gather struct{ linear }
	// Scatter adds up rows into as many as a third input has, or else Rows.
	Scatter struct {
		Rows int
		linear
	}
)

func (Gather) String() string  { return "Gather" }
func (Scatter) String() string { return "Scatter" }

func checkIndexing(array, index Tensor) error {
	switch {
	case len(index.Bounds) != 1 || index.Type != dtype.I32 && index.Type != dtype.I64:
		return fmt.Errorf("the index is %v, want one axis of int32 or int64", index)
	case len(array.Bounds) == 0:
		return fmt.Errorf("%v has no rows", array)
	}
	return nil
}

func (Gather) infer(in []Tensor, _ shape.Bounds) (Tensor, error) {
	if err := checkIndexing(in[0], in[1]); err != nil {
		return Tensor{}, err
	}
	return withAxis(in[0], 0, in[1].Bounds[0]), nil
}

func (Gather) adjoint(b *Builder, n, grad *Node, _ []bool) []*Node {
	return []*Node{b.AddShaped(Scatter{}, 2, grad, n.Inputs[1], n.Inputs[0])}
}

func (s Scatter) infer(in []Tensor, _ shape.Bounds) (Tensor, error) {
	switch err := cmp.Or(checkIndexing(in[0], in[1]), checkIndexing(in[len(in)/3*2], in[1]), sameFloats(in[0])); {
	case err != nil:
		return Tensor{}, err
	case !mayEqual(in[0].Bounds[0], in[1].Bounds[0]):
		return Tensor{}, fmt.Errorf("the index is %v, want an entry for each row of %v", in[1], in[0])
	case len(in) > 2:
		return withAxis(in[0], 0, in[2].Bounds[0]), nil
	case s.Rows < 0:
		return Tensor{}, fmt.Errorf("the result has %d rows, want 0 or more", s.Rows)
	}
	return withAxis(in[0], 0, shape.Fixed(s.Rows)), nil
}

func (Scatter) adjoint(b *Builder, n, grad *Node, _ []bool) []*Node {
	return []*Node{b.Add(Gather{}, grad, n.Inputs[1])}
}
