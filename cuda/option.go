package cuda

import (
	"context"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/compute/engine"
	"github.com/edgewise/edgewise/internal/core/index"
)

// An Option changes one call or one plan, like the option of the same name in package edgewise.
// Giving it to an operation that has no use for it is an error.
type Option struct {
	name string
	set  func(*settings)
	// arrays has the array that the option was given, if it takes any.
	arrays []*Array
}

type settings struct {
	engine.Options
	ctx context.Context
	// report takes the winners or the weights.
	into, report *Array
}

// newSettings fails for an option whose name is not among the allowed ones.
func newSettings(d *Device, options []Option, allowed []string) (settings, error) {
	// The CPU's plan only checks the call, so it need not choose any kernels.
	s := settings{Options: engine.Options{Threads: 1, Once: true, ChecksOnly: true}}
	for _, o := range options {
		if o.set == nil {
			continue
		}
		if !slices.Contains(allowed, o.name) {
			return s, fmt.Errorf("the option %s does not apply here", o.name)
		}
		for _, a := range o.arrays {
			if err := a.check("the array of the option "+o.name, d); err != nil {
				return s, err
			}
		}
		o.set(&s)
	}
	return s, nil
}

// Into makes a one-shot call write its result to out, and return out.
func Into(out *Array) Option {
	return Option{"Into", func(s *settings) { s.into = out }, []*Array{out}}
}

// Context makes a one-shot call stop before its next kernel once ctx has ended.
func Context(ctx context.Context) Option {
	return Option{name: "Context", set: func(s *settings) { s.ctx = ctx }}
}

// Fill sets the result of [Reduce] or [Apply] in rows that no edge reaches.
func Fill(value float64) Option {
	return Option{name: "Fill", set: func(s *settings) { s.Fill = &value }}
}

// OutputMapping gives the result numRows rows, and sends what belongs to destination n (edge n, for [Apply]) to row
// mapping[n]. An entry of -1 drops it. The mapping is copied.
func OutputMapping[I graph.Index](numRows int, mapping []I) Option {
	rows := index.Copy(mapping)
	set := func(s *settings) {
		s.OutputMapping = rows
		s.OutputRows = numRows
	}
	return Option{name: "OutputMapping", set: set}
}

// Winners makes Max or Min also write the number of the edge that gave each element, or -1 where there is none.
// edges is an int64 array of the result's shape.
func Winners(edges *Array) Option {
	set := func(s *settings) {
		s.report = edges
		s.Winners = edges.placeholder()
	}
	return Option{"Winners", set, []*Array{edges}}
}

// Weights makes [Attend] also write each edge's weight for each head, before dropout.
func Weights(weights *Array) Option {
	set := func(s *settings) {
		s.report = weights
		s.Weights = weights.placeholder()
	}
	return Option{"Weights", set, []*Array{weights}}
}

// Dropout makes [Attend] zero each weight with the given probability, and scale the others to keep the mean.
// It drops the same weights as on the CPU. See also [Plan.SetSeed].
func Dropout(rate float64, seed uint64) Option {
	set := func(s *settings) {
		s.Dropout = rate
		s.Seed = seed
	}
	return Option{name: "Dropout", set: set}
}

// ForTraining tells a plan that Backward will follow Forward. Max, Min and Prod then save what their gradients need.
func ForTraining() Option {
	return Option{name: "ForTraining", set: func(s *settings) { s.Keep = true }}
}
