package executor

import (
	"cmp"
	"fmt"

	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/gpu/ptx"
	"github.com/edgewise/edgewise/internal/tensor/lower"
)

// Check fails for a program with a step that the device cannot run, and names that step's module.
// Only what depends on the graph alone may run on the host.
func Check(p *flow.Program) error {
	for i := range p.Steps {
		if err := checkStep(p, &p.Steps[i]); err != nil {
			return fmt.Errorf("%s: %w", cmp.Or(p.Steps[i].Where, "the top module"), err)
		}
	}
	if p.Fallback != nil {
		return Check(p.Fallback)
	}
	return nil
}

func checkStep(p *flow.Program, s *flow.Step) error {
	switch {
	case s.Op == flow.RunSweep:
		if addresses := countAddresses(s.Sweep); addresses > ptx.MostAddresses-mostInEpilogue {
			return fmt.Errorf("a GPU cannot run its sweep over %d arrays", addresses)
		}
	case s.DependsOn == flow.Always && s.Op != flow.Guard && !movesFloats(p, s):
		return fmt.Errorf("a GPU cannot run its %s, which depends on the features or the weights", describe(p, s))
	}
	return nil
}

// mostInEpilogue bounds the values of a sweep that becomes the epilogue of another.
const mostInEpilogue = 32

// countAddresses bounds the addresses that a sweep's kernel takes.
func countAddresses(s *flow.Sweep) int {
	const order = 1
	addresses := order
	indices := map[int]bool{}
	for _, v := range s.Values {
		if v.Place != flow.Scratch {
			addresses++
		}
		if isIndexed(v) {
			indices[v.Index] = true
		}
	}
	for _, stage := range s.Stages {
		if place := s.Values[stage.Out.Value].Place; place == flow.Folded || place == flow.Shared {
			addresses++
		}
	}
	return addresses + len(indices)
}

func describe(p *flow.Program, s *flow.Step) string {
	if s.Op == flow.Convert && !p.Arrays[s.Out[0]].Type.IsFloat() {
		return "conversion to integers"
	}
	return lower.StepName(s.Op)
}
