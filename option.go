package edgewise

import (
	"context"
	"fmt"

	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/compute/engine"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/ndarray"
)

// An Option changes one call or one plan. Giving it to an operation that has no use for it is an error.
type Option struct {
	name string
	kind optionKind
	set  func(*settings)
	// lacksArray is true if the option was given nil.
	lacksArray bool
}

// optionKind has a bit for each group of options that only some operations take.
type optionKind uint8

const (
	oneShotOption optionKind = 1 << iota
	planOption
	fillOption
	mappingOption
	winnersOption
	weightsOption
	dropoutOption
)

type settings struct {
	engine.Options
	ctx  context.Context
	into *ndarray.Array
}

func gather(options []Option, allowed optionKind) (settings, error) {
	var s settings
	for _, o := range options {
		switch {
		case o.kind&^allowed != 0:
			return s, fmt.Errorf("the option %s does not apply here", o.name)
		case o.lacksArray:
			return s, fmt.Errorf("the option %s has a nil array", o.name)
		case o.set != nil:
			o.set(&s)
		}
	}
	return s, nil
}

// Threads sets the most goroutines that work at once. The default, 0, is
// GOMAXPROCS. Small work stays on the calling goroutine.
func Threads(n int) Option { return Option{name: "Threads", set: func(s *settings) { s.Threads = n }} }

// Into makes a one-shot call write its result to out, and return out.
func Into(out *ndarray.Array) Option {
	return Option{name: "Into", kind: oneShotOption, lacksArray: out == nil, set: func(s *settings) { s.into = out }}
}

// Context makes a one-shot call stop soon after ctx ends. It then returns the
// context's error, and its outputs are undefined.
func Context(ctx context.Context) Option {
	return Option{name: "Context", kind: oneShotOption, set: func(s *settings) { s.ctx = ctx }}
}

// Fill sets the result of [Reduce] or [Apply] in rows that no edge reaches.
func Fill(value float64) Option {
	return Option{name: "Fill", kind: fillOption, set: func(s *settings) { s.Fill = &value }}
}

// OutputMapping gives the result numRows rows, and sends what belongs to
// destination n (edge n, for [Apply]) to row mapping[n]. An entry of -1 drops
// it. Destinations that share a row are reduced together; edges may not share
// one. The mapping is copied.
func OutputMapping[I graph.Index](numRows int, mapping []I) Option {
	rows := index.Copy(mapping)
	set := func(s *settings) { s.OutputMapping, s.OutputRows = rows, numRows }
	return Option{name: "OutputMapping", kind: mappingOption, set: set}
}

// Winners makes [Max] or [Min] also write the number of the edge that gave each
// element, or -1 where there is none. edges is an int64 array of the result's shape.
func Winners(edges *ndarray.Array) Option {
	set := func(s *settings) { s.Winners = raw(edges) }
	return Option{name: "Winners", kind: winnersOption, lacksArray: edges == nil, set: set}
}

// Weights makes [Attend] also write each edge's weight for each head, before dropout.
func Weights(weights *ndarray.Array) Option {
	set := func(s *settings) { s.Weights = raw(weights) }
	return Option{name: "Weights", kind: weightsOption, lacksArray: weights == nil, set: set}
}

// Dropout makes [Attend] zero each weight with the given probability, and scale
// the others to keep the mean. The choice depends only on the seed, the edge's
// number and the head. See also [Plan.SetSeed].
func Dropout(rate float64, seed uint64) Option {
	return Option{name: "Dropout", kind: dropoutOption, set: func(s *settings) { s.Dropout, s.Seed = rate, seed }}
}

// ForTraining tells a plan that Backward will follow Forward. [Max], [Min] and
// [Prod] then save what their gradients need, which Backward otherwise computes
// in a pass of its own.
func ForTraining() Option {
	return Option{name: "ForTraining", kind: planOption, set: func(s *settings) { s.Keep = true }}
}
