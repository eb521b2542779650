package schedule

import (
	"maps"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/internal/tensor"
)

// String lists the steps, with the names that [tensor.Print] gives the nodes:
//
//	sweep over E rows, grouped by dst
//	    compute %0: f32[E, 4] = take(x, src)
//	    store %1: f32[N, 4] = fold(%0, dst) add
//
// It leaves out the steps that only write a constant.
func (s *Schedule) String() string {
	p := tensor.PrinterOf(s.wanted...)
	var text strings.Builder
	for _, step := range s.Steps {
		if step.IsSweep() {
			writeSweep(&text, p, step)
			continue
		}
		for _, n := range step.Stored {
			if n.Op != tensor.OpNumber && n.Op != tensor.OpLength {
				text.WriteString(p.Line(n) + "\n")
			}
		}
	}
	return text.String()
}

func writeSweep(text *strings.Builder, p *tensor.Printer, step *Step) {
	text.WriteString("sweep over " + p.Size(step.Rows()) + " rows")
	if step.Group != nil {
		text.WriteString(", grouped by " + p.Name(step.Group.Index().Entries))
	}
	text.WriteString("\n")

	verbs := map[*tensor.Node]string{}
	for _, r := range step.Reads {
		if r.IsComputed {
			verbs[r.Node] = "compute"
		}
	}
	for _, n := range step.Stored {
		verbs[n] = "store"
	}
	for _, n := range slices.SortedFunc(maps.Keys(verbs), tensor.ByID) {
		text.WriteString("    " + verbs[n] + " " + p.Line(n) + "\n")
	}
}
