package program

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/edgewise/edgewise/internal/core/abi"
)

var opNames = [NumOps]string{"map", "fold", "scatter", "softmax", "dropout", "winners"}

// String has a line for each sweep, and under it one for each stage:
//
//	by v
//		weights[e, 8] = softmax(scores), scratch, in scores
func (p *Program) String() string {
	var lines []string
	for _, sweep := range p.Sweeps {
		lines = append(lines, "by "+sweep.Last().By.String())
		for _, s := range sweep {
			lines = append(lines, "\t"+s.String())
		}
	}
	return strings.Join(lines, "\n")
}

func (s *Stage) String() string {
	var written, inputs []string
	for _, v := range []*Value{s.Out, s.States[0], s.States[1]} {
		if v != nil {
			written = append(written, v.Name+"["+v.Axis.String()+", "+strconv.Itoa(v.Width)+"]")
		}
	}
	for _, use := range s.In {
		inputs = append(inputs, use.Value.Name)
	}
	line := strings.Join(written, ", ") + " = " + opNames[s.Op]
	if s.Helper != abi.NoHelper {
		line += " " + s.Helper.String()
	}
	line += "(" + strings.Join(inputs, ", ") + ")"

	out := cmp.Or(s.Out, s.States[1])
	if out.Kind == Scratch {
		line += ", scratch"
	}
	if out.Home != nil {
		line += ", in " + out.Home.Name
	}
	return line
}
