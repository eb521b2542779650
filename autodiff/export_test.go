package autodiff

import "github.com/edgewise/edgewise/internal/tensor/schedule"

// Schedule lets tests ask what a program stores.
func (p *Program) Schedule() *schedule.Schedule { return p.compiled.Schedule }
