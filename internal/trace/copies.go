package trace

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/trace/abstract"
	"github.com/edgewise/edgewise/shape"
)

type (
	// Copy makes its input contiguous.
	Copy struct {
		likeFirst
		copying
	}
	// Convert changes the dtype: to that of a second input, if it has one.
	Convert struct {
		To dtype.Type
		copying
	}
	// StopGradient is a copy that is constant.
	StopGradient struct{ likeFirst }
	// Assign copies its first input, which must be like its second.
	Assign struct{ copying }
)

func (Copy) String() string         { return "Copy" }
func (Convert) String() string      { return "Convert" }
func (StopGradient) String() string { return "StopGradient" }
func (Assign) String() string       { return "Set" }

func (c Convert) infer(in []Tensor, _ shape.Bounds) (Tensor, error) {
	if len(in) > 1 {
		c.To = in[1].Type
	}
	if !c.To.Valid() || c.To != in[0].Type && (c.To.IsComplex() || in[0].Type.IsComplex()) {
		return Tensor{}, fmt.Errorf("%v does not convert to %v", in[0].Type, c.To)
	}
	return abstract.Tensor(c.To, in[0].Bounds), nil
}

func (Assign) infer(in []Tensor, _ shape.Bounds) (Tensor, error) {
	if in[0].Type != in[1].Type || !slices.EqualFunc(in[0].Bounds, in[1].Bounds, mayEqual) {
		return Tensor{}, fmt.Errorf("the value is %v, want %v like its target", in[0], in[1])
	}
	return in[1], nil
}

type copying struct{}

func (copying) tangent(b *Builder, n *Node, t []*Node) *Node { return b.convert(t[0], n.Type) }

func (copying) adjoint(b *Builder, n, grad *Node, _ []bool) []*Node {
	return []*Node{b.convert(grad, n.Inputs[0].Type)}
}

func (b *Builder) convert(x *Node, to dtype.Type) *Node {
	if x == nil || x.Type == to {
		return x
	}
	return b.Add(Convert{To: to}, x)
}

// OwnMemory returns x in a buffer of the program's, as results must be.
func (b *Builder) OwnMemory(x *Node) *Node {
	if x.IsView() || x.IsExternal() {
		return b.Add(Copy{}, x)
	}
	return x
}

// These constants read only the shapes of their inputs.
type (
	// Number is a scalar with its input's dtype, or without one in f64.
	Number struct{ Value float64 }
	// Full is an array like its input.
	Full struct {
		Value float64
		likeFirst
	}
	// Length is that of an axis of its second input, as a scalar with the dtype of its first.
	Length struct{ Axis int }
	// DropoutMask holds dropout's factors, in the wide type. For a row of heads for each edge they are attention's.
	DropoutMask struct {
		Rate float64
		Seed uint64
	}
)

func (n Number) String() string    { return fmt.Sprint(n.Value) }
func (f Full) String() string      { return fmt.Sprint("Full of ", f.Value) }
func (Length) String() string      { return "Length" }
func (DropoutMask) String() string { return "DropoutMask" }

func (Number) infer(in []Tensor, _ shape.Bounds) (Tensor, error) {
	if len(in) == 0 {
		return abstract.Tensor(dtype.F64, nil), nil
	}
	return withBounds(in[0], nil), nil
}

func (Length) infer(in []Tensor, _ shape.Bounds) (Tensor, error) { return withBounds(in[0], nil), nil }

func (d DropoutMask) infer(in []Tensor, _ shape.Bounds) (Tensor, error) {
	return abstract.Tensor(in[0].Type.Wide(), in[0].Bounds), cmp.Or(checkRate(d.Rate), sameFloats(in[0]))
}

func checkRate(rate float64) error {
	if rate >= 0 && rate <= 1 {
		return nil
	}
	return fmt.Errorf("dropout rate is %v, want from 0 to 1", rate)
}

func (b *Builder) number(x float64, like *Node) *Node { return b.AddShaped(Number{x}, 0, like) }

// Concat puts its inputs side by side.
type Concat struct{ Axis int }

func (Concat) String() string { return "Concat" }

func (c Concat) infer(in []Tensor, _ shape.Bounds) (Tensor, error) {
	axis, err := checkAxis(c.Axis, in[0], 0)
	if err != nil {
		return Tensor{}, err
	}
	var total shape.Dim
	for _, t := range in {
		if t.Type != in[0].Type || len(t.Bounds) != len(in[0].Bounds) ||
			!slices.EqualFunc(withAxis(t, axis, in[0].Bounds[axis]).Bounds, in[0].Bounds, mayEqual) {
			return Tensor{}, fmt.Errorf("%v and %v differ in more than axis %d", in[0], t, axis)
		}
		total = shape.Dim{Min: total.Min + t.Bounds[axis].Min, Max: total.Max + t.Bounds[axis].Max}
	}
	return withAxis(in[0], axis, total), nil
}

func (c Concat) tangent(b *Builder, n *Node, t []*Node) *Node {
	return b.Add(c, b.allOrZeros(t, n.Inputs)...)
}

func (c Concat) adjoint(b *Builder, n, grad *Node, _ []bool) (parts []*Node) {
	for i := range n.Inputs {
		inputs := append([]*Node{grad}, n.Inputs[:i+1]...)
		parts = append(parts, b.AddShaped(Part{Axis: Wrap(c.Axis, n.rank())}, 1, inputs...))
	}
	return parts
}

// Embed puts its first input into zeros shaped like its second, from Start on along an axis.
type Embed struct {
	Axis, Start int
	likeSecond
	linear
}

func (Embed) String() string { return "Embed" }
