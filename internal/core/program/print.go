package program

import (
	"slices"
	"strconv"
	"strings"

	"github.com/edgewise/edgewise/internal/core/abi"
)

// String has a line for each sweep, and under it one for each stage:
//
//	by v
//		weights[e, 8] = softmax(scores), scratch, in scores
//
// Values without a name are numbered as they appear.
func (p *Program) String() string {
	var out printer
	var lines []string
	for _, sweep := range p.Sweeps {
		if len(sweep) == 0 {
			lines = append(lines, "empty")
			continue
		}
		lines = append(lines, "by "+sweep.By().String())
		for _, s := range sweep {
			lines = append(lines, "\t"+out.stage(s))
		}
	}
	return strings.Join(lines, "\n")
}

// printer remembers the values that it has numbered.
type printer struct{ unnamed []*Value }

func (p *printer) name(v *Value) string {
	switch {
	case v == nil:
		return "nil"
	case v.Name != "":
		return v.Name
	case !slices.Contains(p.unnamed, v):
		p.unnamed = append(p.unnamed, v)
	}
	return "%" + strconv.Itoa(slices.Index(p.unnamed, v))
}

func (p *printer) stage(s *Stage) string {
	var inputs, written []string
	for _, use := range s.In {
		inputs = append(inputs, p.name(use.Value))
	}
	for _, v := range []*Value{s.Out, s.States[0], s.States[1]} {
		if v != nil {
			written = append(written, p.name(v)+"["+v.Axis.String()+", "+strconv.Itoa(v.Width)+"]")
		}
	}
	line := strings.Join(written, ", ") + " = " + s.Op.String()
	if s.Helper != abi.NoHelper {
		line += " " + s.Helper.String()
	}
	line += "(" + strings.Join(inputs, ", ") + ")"

	out := s.Written()
	if out != nil && out.Kind == Scratch {
		line += ", scratch"
	}
	if out != nil && out.Home != nil {
		line += ", in " + p.name(out.Home)
	}
	return line
}
