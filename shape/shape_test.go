package shape_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/shape"
)

// BroadcastBounds must give exactly the hull of what all concrete pairs give.
func TestBroadcastOfUnknownLengthsIsTight(t *testing.T) {
	var dims []shape.Dim
	for high := range 5 {
		for low := range high + 1 {
			dims = append(dims, shape.Dim{Min: low, Max: high})
		}
	}
	for _, a := range dims {
		for _, b := range dims {
			var results []int
			for x := a.Min; x <= a.Max; x++ {
				for y := b.Min; y <= b.Max; y++ {
					if x == y || y == 1 {
						results = append(results, x)
					} else if x == 1 {
						results = append(results, y)
					}
				}
			}
			got, err := shape.BroadcastBounds(shape.Bounds{a}, shape.Bounds{shape.Fixed(7), b})
			if (err != nil) != (results == nil) || err == nil && !slices.Equal(got, shape.Bounds{shape.Fixed(7), {Min: slices.Min(results), Max: slices.Max(results)}}) {
				t.Errorf("%v with %v gives %v, %v; want the hull of %v", a, b, got, err, results)
			}
		}
	}
}

func TestErrorsNameTheAxisAndBothShapes(t *testing.T) {
	_, broadcast := shape.Broadcast(shape.Shape{4, 2, 3}, shape.Shape{5, 1})
	_, negative := shape.Broadcast(shape.Shape{-1}, nil)
	_, ranks := shape.Join(shape.Bounds{shape.UpTo(9), shape.Fixed(2)}, shape.Bounds{shape.Fixed(3)})
	_, reversed := shape.Join(shape.Bounds{{Min: 3, Max: 2}}, nil)
	for want, err := range map[string]error{
		"shapes (4, 2, 3) and (5, 1) do not broadcast on axis -2":   broadcast,
		"shape (-1): axis 0 is negative":                            negative,
		"shapes (0..9, 2) and (3) do not join: only one has axis 1": ranks,
		"minimum above its maximum":                                 reversed,
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got error %v, want one with %q", err, want)
		}
	}
}

func ExampleJoin() {
	batches, err := shape.Join(shape.Shape{120, 16}.Bounds(), shape.Shape{75, 16}.Bounds())
	fmt.Println(batches, err, batches.Contains(shape.Shape{100, 16}), batches.Contains(shape.Shape{121, 16}))
	fmt.Println(shape.Join(nil, shape.Shape{4}.Bounds()))
	// Output:
	// (75..120, 16) <nil> true false
	// (1..4) <nil>
}
