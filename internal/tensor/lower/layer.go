package lower

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/flow"
)

// linkLayers marks the pairs of sweeps that the executor may run as one chain, a few rows at a time.
func (l *lowering) linkLayers(steps []*step) {
	for i := 1; i < len(steps); i++ {
		folds, reader := steps[i-1], steps[i]
		var links []int
		for _, n := range l.Schedule.Links(folds.scheduled, reader.scheduled) {
			links = append(links, l.arrays[n])
		}
		if links != nil && canChain(folds.Sweep, links) && canChain(reader.Sweep, links) {
			folds.Sweep.Links = links
		}
	}
}

// canChain reports whether a sweep's result is the same for any tasks, and whether it sees each link in one way.
func canChain(s *flow.Sweep, links []int) bool {
	isTable := func(v flow.Value) bool { return v.Place == flow.Table }
	isTotal := func(stage flow.Stage) bool { return s.Values[stage.Out.Value].Place == flow.Shared }
	isSeenTwice := func(array int) bool { return len(valuesOf(s, array)) != 1 }
	return !slices.ContainsFunc(s.Values, isTable) && !slices.ContainsFunc(s.Stages, isTotal) &&
		!slices.ContainsFunc(links, isSeenTwice)
}

// valuesOf lists the values through which a sweep sees an array.
func valuesOf(s *flow.Sweep, array int) (values []int) {
	for i, v := range s.Values {
		if v.Place != flow.Scratch && v.Array == array {
			values = append(values, i)
		}
	}
	return values
}
