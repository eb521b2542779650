package space

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/core/kit"
	"github.com/edgewise/edgewise/internal/core/program"
)

// shortWay returns a marked function as a built-in one without a gradient, or nil if it is not that simple: its result
// must be one plain fold of vectors. A binary that calls only such functions does without package flow.
func shortWay(f *Function) *Function {
	source := f.Marked.Source
	p := f.Marked.Forward
	if !source.IsPlain || len(source.Message.Widths) != 1 || len(p.Steps) != 1 || p.Steps[0].Sweep == nil {
		return nil
	}
	sweep := p.Steps[0].Sweep
	if len(sweep.Stages) != 1 || sweep.Stages[0].Op != program.Fold {
		return nil
	}

	// The program takes the settings just before the operands, and a built-in function just after them.
	operands, settings := len(source.Operands), len(source.Parameters)
	firstFloat := slices.IndexFunc(p.Inputs, func(in flow.Input) bool { return in.Type.IsFloat() })
	stage := sweep.Stages[0]
	roles := map[abi.Role]abi.Role{}
	for i, use := range stage.In {
		input := sweep.Values[use.Value].Array - firstFloat
		roles[flow.Role(i)] = kit.Role((input + operands) % (operands + settings))
	}
	form := f.Forms[0]
	form.Settings = settings
	form.Reducer = source.Reducers[0]
	for _, v := range p.Variants[stage.Kernel] {
		v.Roles = slices.Clone(v.Roles)
		for i, role := range v.Roles {
			v.Roles[i] = roles[role]
		}
		form.Forward = append(form.Forward, v)
	}
	return &Function{Name: f.Name, Forms: []Form{form}}
}
