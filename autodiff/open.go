package autodiff

import (
	"fmt"

	"github.com/edgewise/edgewise/internal/trace"
)

func init() {
	trace.Open = func(program fmt.Stringer) trace.Traced {
		p := program.(*Program)
		t := trace.Traced{Value: p.value}
		for _, l := range p.leaves[:p.numArgs] {
			t.Arguments = append(t.Arguments, l.initial)
		}
		for _, l := range p.leaves[p.numArgs:] {
			t.Parameters = append(t.Parameters, trace.Parameter{Node: l.initial, Array: raw(l.parameter)})
		}
		return t
	}
}
