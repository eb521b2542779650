package program

import (
	"cmp"
	"errors"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
)

// Check returns the first breach of the rules that the executor relies on.
func (p *Program) Check() error {
	// holds says which value each piece of memory has now, and writtenIn in which sweep it got it.
	holds, writtenIn := map[*Value]*Value{}, map[*Value]int{}
	for i, sweep := range p.Sweeps {
		for j, s := range sweep {
			problem := s.checkAlone()
			if !p.isJoint {
				problem = cmp.Or(problem, s.checkRows(), sweep.checkPlace(j))
			}
			for _, use := range s.In {
				switch v := use.Value; {
				case v.Kind != Temporary && v.Kind != Scratch || v.Width == 0:
				case holds[cmp.Or(v.Home, v)] != v:
					problem = v.Name + " is not written yet, or overwritten"
				case v.Kind == Scratch && writtenIn[v] != i:
					problem = v.Name + " is scratch of another sweep"
				}
			}
			if _, isTwice := writtenIn[s.Written()]; isTwice && !p.isJoint {
				problem = "it is written twice"
			}
			if problem != "" {
				return errors.New(s.Written().Name + ": " + problem + "\n" + p.String())
			}
			holds[cmp.Or(s.Written().Home, s.Written())], writtenIn[s.Written()] = s.Written(), i
		}
	}
	return nil
}

func (s *Stage) checkAlone() (problem string) {
	out := s.Written()
	switch runsKernel := s.Op <= Scatter; {
	case runsKernel && (s.Helper == abi.NoHelper) == (len(s.Variants) == 0):
		return "it needs either a helper or variants"
	case out.Kind > State:
		return "it is not for a stage to write"
	case out.Home != nil && (out.Home.Kind != out.Kind || out.Home.Width != out.Width):
		return "it does not fit its home"
	}
	for _, use := range s.In {
		if use.Offsets != nil && s.Runs.Offsets != nil && len(use.Offsets) != len(s.Runs.Offsets) {
			return use.Value.Name + " has other runs"
		}
	}
	for _, v := range s.Variants {
		for _, role := range v.Roles {
			if (role != abi.Old || s.Op < NumOps) && !slices.ContainsFunc(s.In, func(use Use) bool { return use.Role == role }) {
				return "it has no " + string(role)
			}
		}
	}
	return ""
}

// checkRows and checkPlace are for a sweep that is not joint.
func (s *Stage) checkRows() (problem string) {
	switch out := s.Written(); {
	case out.Axis != abi.Edge && out.Axis != s.By:
		return "its rows are not what the edges are sorted by"
	case out.Axis == abi.Edge && out.Kind != Argument && s.By != abi.Dst:
		return "a temporary of edges must be in the order of the destinations"
	}
	return ""
}

func (s Sweep) checkPlace(i int) (problem string) {
	isSoftmax := func(stage *Stage) bool { return stage.Op == Softmax }
	switch {
	case len(s) > 1 && s[i].By != abi.Dst:
		return "only a sweep by destination has several stages"
	case i+1 < len(s) && !s[i].Written().isShareable():
		return "only the last stage of a sweep may fold, or write an argument"
	case isSoftmax(s[i]) && slices.ContainsFunc(s[:i], isSoftmax):
		return "a sweep has one softmax"
	}
	return ""
}
