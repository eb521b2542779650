package program

import (
	"cmp"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
)

// AfterPass sees each program after each pass, if it is set. Tests set it to run [Program.Check].
var AfterPass func(pass string, p *Program)

// Optimise readies a program that must write the given values.
func (p *Program) Optimise(wanted []*Value) {
	p.done("build")
	p.prune(wanted)
	if p.done("prune"); p.joinStages != nil {
		p.joinStages(p)
	}
}

func (p *Program) done(pass string) {
	if AfterPass != nil {
		AfterPass(pass, p)
	}
}

func fuseAndShare(p *Program) {
	p.fuse()
	p.done("fuse")
	p.share()
	p.done("share")
}

// prune drops the stages that nothing wanted depends on.
func (p *Program) prune(wanted []*Value) {
	live := slices.Clone(wanted)
	for i := len(p.Sweeps) - 1; i >= 0; i-- {
		for j := len(p.Sweeps[i]) - 1; j >= 0; j-- {
			s := p.Sweeps[i][j]
			if !slices.Contains(live, s.Written()) {
				p.Sweeps[i] = slices.Delete(p.Sweeps[i], j, j+1)
				continue
			}
			for _, use := range s.In {
				live = append(live, use.Value)
			}
		}
	}
	p.Sweeps = slices.DeleteFunc(p.Sweeps, func(s Sweep) bool { return len(s) == 0 })
}

// fuse lets a sweep by destination go on for as long as its stages write temporaries of edges.
// A fold ends it, since the pieces of a hub have no result until all are done.
func (p *Program) fuse() {
	var fused []Sweep
	isOpen := false
	for _, sweep := range p.Sweeps {
		s := sweep[0]
		if isOpen && s.By == abi.Dst {
			fused[len(fused)-1] = append(fused[len(fused)-1], s)
		} else {
			fused = append(fused, sweep)
		}
		isOpen = s.Written().Kind == Temporary && s.Written().Axis == abi.Edge
	}
	p.Sweeps = fused

	for i, sweep := range p.Sweeps {
		for _, s := range sweep[:len(sweep)-1] {
			if !isRead(s.Out, p.Sweeps[i+1:]...) {
				s.Out.Kind = Scratch
			}
		}
	}
}

func isRead(v *Value, sweeps ...Sweep) bool {
	for _, sweep := range sweeps {
		for _, s := range sweep {
			if slices.ContainsFunc(s.In, func(use Use) bool { return use.Value == v }) {
				return true
			}
		}
	}
	return false
}

// share gives a temporary of edges the memory of one that its sweep has read for the last time.
func (p *Program) share() {
	for i, sweep := range p.Sweeps {
		var free []*Value
		for j, s := range sweep {
			for _, use := range s.In {
				if v := use.Value; v.isShareable() && !isRead(v, sweep[j+1:]) && !isRead(v, p.Sweeps[i+1:]...) {
					free = append(free, v)
				}
			}
			out := s.Written()
			fits := func(v *Value) bool { return out.isShareable() && v.Kind == out.Kind && v.Width == out.Width }
			if k := slices.IndexFunc(free, fits); k >= 0 {
				out.Home = cmp.Or(free[k].Home, free[k])
				free = slices.Delete(free, k, k+1)
			}
		}
	}
}

func (v *Value) isShareable() bool {
	return v.Axis == abi.Edge && (v.Kind == Temporary || v.Kind == Scratch)
}
