package formats

import (
	"errors"
	"fmt"
	"math"

	"github.com/edgewise/edgewise/internal/dtype"
	"github.com/edgewise/edgewise/ndarray"
)

// readEdgeArrays reads one array of pairs, or the arrays src and dst.
func (f *File) readEdgeArrays(o EdgeOptions) (*Edges, error) {
	src, dst, err := f.readEnds(o)
	if err != nil {
		return nil, err
	}
	e := &Edges{}
	if e.Src, err = counts("sources", src); err != nil {
		return nil, err
	}
	if e.Dst, err = counts("destinations", dst); err != nil {
		return nil, err
	}
	if len(e.Src) != len(e.Dst) {
		return nil, fmt.Errorf("there are %d sources and %d destinations, want as many of each", len(e.Src), len(e.Dst))
	}
	e.count()
	if name := f.firstMember("edge_weight", "weight", "weights"); name != "" {
		e.weights, e.weightsErr = f.readWeights(name, len(e.Src))
	}
	return e, nil
}

func (f *File) readEnds(o EdgeOptions) (src, dst *ndarray.Array, err error) {
	var pairs *ndarray.Array
	switch srcName, dstName := f.firstMember(srcKeys...), f.firstMember(dstKeys...); {
	case f.members == nil:
		pairs, err = f.readNpy()
	case o.Member != "":
		pairs, err = f.member(o.Member)
	case srcName != "" && dstName != "":
		if src, err = f.member(srcName); err == nil {
			dst, err = f.member(dstName)
		}
		return src, dst, err
	default:
		pairs, err = f.member(f.firstMember("edge_index", "edges"))
	}
	if err != nil {
		return nil, nil, err
	}
	axis, err := pairAxis(pairs, o.Axis)
	if err != nil {
		return nil, nil, err
	}
	if src, err = pairs.Index(axis, 0); err == nil {
		dst, err = pairs.Index(axis, 1)
	}
	return src, dst, err
}

// pairAxis returns the axis that has a source and a destination.
func pairAxis(pairs *ndarray.Array, given EdgeAxis) (int, error) {
	dims := pairs.Shape()
	perColumn := len(dims) == 2 && dims[0] == 2 && given != EdgePerRow
	perRow := len(dims) == 2 && dims[1] == 2 && given != EdgePerColumn
	switch {
	case perColumn && perRow:
		if x, err := floats(pairs); err != nil || x[1] == x[2] {
			return 0, err
		}
		return 0, errors.New("the array is 2 × 2, so its edges may be its rows or its columns; say which with EdgeOptions.Axis")
	case perColumn:
		return 0, nil
	case perRow:
		return 1, nil
	}
	return 0, fmt.Errorf("the array has shape %v, want %s", dims, map[EdgeAxis]string{
		DetectAxis: "(2, edges) or (edges, 2)", EdgePerRow: "(edges, 2)", EdgePerColumn: "(2, edges)"}[given])
}

// counts returns the elements of a vector, which must be whole numbers from 0 up.
func counts(name string, a *ndarray.Array) ([]int, error) {
	if t := dtype.Type(a.DType()); len(a.Shape()) != 1 || !t.IsInteger() && !t.IsFloat() {
		return nil, fmt.Errorf("the %s are %v%v, want a vector of whole numbers", name, t, a.Shape())
	}
	all := make([]int, a.Size())
	bad := func(i int, value string) error {
		return fmt.Errorf("entry %d of the %s is %s, want a whole number from 0 up", i, name, value)
	}
	if dtype.Type(a.DType()).IsFloat() {
		values, err := floats(a)
		for i, x := range values {
			var ok bool
			if all[i], ok = wholeNumber(x); !ok {
				return nil, bad(i, fmt.Sprint(x))
			}
		}
		return all, err
	}
	wide, err := a.Convert(ndarray.I64)
	if err != nil {
		return nil, err
	}
	values, err := ndarray.Data[int64](wide)
	for i, n := range values {
		if all[i] = int(n); n < 0 || n >= math.MaxInt {
			return nil, bad(i, fmt.Sprint(n))
		}
	}
	return all, err
}

func (f *File) readWeights(member string, edges int) ([]float64, error) {
	a, err := f.member(member)
	if err != nil {
		return nil, err
	}
	if a.Size() != edges {
		return nil, fmt.Errorf("member %q has shape %v, want one number for each of the %d edges", member, a.Shape(), edges)
	}
	return floats(a)
}
