package ndarray

import (
	"cmp"
	"fmt"

	"github.com/edgewise/edgewise/generated"
	"github.com/edgewise/edgewise/internal/compute/strided"
)

// A Scale is a factor of [ScaledAdd]. The zero Scale is 1.
type Scale struct {
	given bool
	value float64
	array *strided.Array
}

// Times returns a constant scale.
func Times(factor float64) Scale { return Scale{given: true, value: factor} }

// TimesArray returns a scale that each call reads from a float array of one element.
func TimesArray(factor *Array) Scale { return Scale{given: true, array: factor.raw()} }

func (s Scale) read(name string) (float64, error) {
	switch {
	case !s.given:
		return 1, nil
	case s.array == nil:
		return s.value, nil
	case s.array.Size() != 1 || !s.array.Type().IsFloat():
		return 0, fmt.Errorf("the scale %s has %d elements of dtype %v, want one float",
			name, s.array.Size(), s.array.Type())
	}
	return strided.LoadFloat(s.array.Base(), s.array.Type()), nil
}

// ScaledAdd sets z to a·x + b·y in one pass, for the float types. z may be x or y.
// The scales are read before anything is written, and are not rounded to 16 bits.
func ScaledAdd(z *Array, a Scale, x *Array, b Scale, y *Array, options ...Option) error {
	const op = "ScaledAdd"
	first, firstErr := a.read("a")
	second, secondErr := b.read("b")
	if err := cmp.Or(firstErr, secondErr); err != nil {
		return fail(op, err)
	}
	return function{op, &generated.ArrayScaledAdd, [2]float64{first, second}}.apply(z, options, resolve(x), resolve(y))
}
