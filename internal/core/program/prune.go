package program

import "slices"

// Prune is for a kit.Script, which states the stages of all gradients. It drops the stages that no wanted value
// depends on, and makes scratch of what only its own sweep reads.
func (p *Program) Prune(wanted []*Value) {
	live := slices.Clone(wanted)
	for i := len(p.Sweeps) - 1; i >= 0; i-- {
		readLater := len(live)
		for j := len(p.Sweeps[i]) - 1; j >= 0; j-- {
			s := p.Sweeps[i][j]
			if !slices.Contains(live, s.Written()) {
				p.Sweeps[i] = slices.Delete(p.Sweeps[i], j, j+1)
				continue
			}
			if s.IsLocal() && !slices.Contains(live[:readLater], s.Out) {
				s.Out.Kind = Scratch
			}
			for _, use := range s.In {
				live = append(live, use.Value)
			}
		}
	}
	p.Sweeps = slices.DeleteFunc(p.Sweeps, func(s Sweep) bool { return len(s) == 0 })
}
