package program

import (
	"slices"
	"testing"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/testutil/expect"
)

// kernel returns a variant whose ports all have one element for each column.
func kernel(roles ...abi.Role) []abi.Variant {
	k := &abi.Kernel{Inputs: make([]abi.Port, len(roles))}
	return []abi.Variant{{Family: &abi.Family{dtype.F32: {k}}, Roles: roles}}
}

// The stages of the program that model returns.
const (
	gathering = iota
	multiplying
	folding
	sending
	totalling
	outer
)

// model returns a sweep of nameless values, as the tensor compiler makes them.
func model() *Program {
	unnamed := func(kind Kind, axis abi.Target, width int) *Value {
		return &Value{Kind: kind, Axis: axis, Type: dtype.F32, Width: width}
	}
	rows, products := unnamed(Scratch, abi.Edge, 4), unnamed(Scratch, abi.Edge, 3)
	read := func(v *Value) []Use { return []Use{{Role: abi.Value, Value: v}} }
	copying, adding := kernel(abi.Value), kernel(abi.Value, abi.Old)
	sweep := Sweep{
		gathering:   {Op: Map, Variants: copying, In: read(unnamed(Argument, abi.Src, 4)), Out: rows},
		multiplying: {Op: Product, In: append(read(unnamed(Argument, abi.Shared, 12)), read(rows)...), Out: products},
		folding:     {Op: Fold, Variants: copying, In: read(products), Out: unnamed(Argument, abi.Dst, 3)},
		sending:     {Op: Send, Variants: adding, In: read(products), Out: unnamed(Argument, abi.Src, 3)},
		totalling:   {Op: Total, Variants: adding, In: read(products), Out: unnamed(Argument, abi.Shared, 3)},
		outer:       {Op: Outer, In: append(read(rows), read(products)...), Out: unnamed(Argument, abi.Shared, 12)},
	}
	for _, s := range sweep {
		s.By = abi.Dst
		s.Runs = OneRun(s.Out.Width)
	}
	return &Program{Sweeps: []Sweep{sweep}}
}

func TestAProgramWithProductsPrintsItself(t *testing.T) {
	checkText(t, model(), `by v
	%1[e, 4] = map(%0), scratch
	%3[e, 3] = product(%2, %1), scratch
	%4[v, 3] = fold(%3)
	%5[u, 3] = send(%3)
	%6[all, 3] = total(%3)
	%7[all, 12] = outer(%1, %3)`)
}

func TestTheCheckerFindsEachBreach(t *testing.T) {
	softmaxOf := func(v *Value) *Stage {
		return &Stage{Op: Softmax, By: abi.Dst, In: []Use{{Value: v}}, Out: v.Like("", Scratch)}
	}
	for want, breach := range map[string]func(p *Program, s Sweep){
		"has no stage":             func(p *Program, _ Sweep) { p.Add(nil) },
		"op is unknown":            func(_ *Program, s Sweep) { s[folding].Op = NumOps },
		"writes nothing":           func(_ *Program, s Sweep) { s[folding].Out = nil },
		"an input is nil":          func(_ *Program, s Sweep) { s[folding].In[0].Value = nil },
		"takes 2 inputs":           func(_ *Program, s Sweep) { s[outer].In = nil },
		"a helper or variants":     func(_ *Program, s Sweep) { s[folding].Helper = abi.Copy },
		"takes no kernel":          func(_ *Program, s Sweep) { s[outer].Helper = abi.Copy },
		"old, which is no input":   func(_ *Program, s Sweep) { s[folding].Variants = s[sending].Variants },
		"no stage may write":       func(_ *Program, s Sweep) { s[folding].Out.Kind = Parameter },
		"does not fit its home":    func(_ *Program, s Sweep) { s[multiplying].Out.Home = s[gathering].Out },
		"may write scratch":        func(_ *Program, s Sweep) { s[folding].Out.Kind = Scratch },
		"only a fold has states":   func(_ *Program, s Sweep) { s[gathering].States[1] = s[folding].Out },
		"shared value or a table":  func(_ *Program, s Sweep) { s[totalling].Out.Axis = abi.Dst },
		"by their numbers":         func(_ *Program, s Sweep) { s[gathering].By = abi.Shared },
		"must be an argument":      func(_ *Program, s Sweep) { s[totalling].Out.Kind = Temporary },
		"a send goes from scratch": func(_ *Program, s Sweep) { s[sending].Out.Axis = abi.Dst },
		"edges are sorted by":      func(_ *Program, s Sweep) { s[folding].Out.Axis = abi.Src },
		"a row for each edge":      func(_ *Program, s Sweep) { s[gathering].Out.Axis = abi.Src },
		"has other runs":           func(_ *Program, s Sweep) { s[folding].In[0].Offsets = []int{0, 1} },
		"beyond the output's row":  func(_ *Program, s Sweep) { s[gathering].Runs.Length++ },
		"beyond the row of the":    func(_ *Program, s Sweep) { s[folding].In[0].Offsets = []int{1} },
		"does not divide":          func(_ *Program, s Sweep) { s[multiplying].Runs.Offsets = make([]int, 3) },
		"matrix does not fit":      func(_ *Program, s Sweep) { s[outer].Out.Width = 96 },
		"sort the edges alike":     func(_ *Program, s Sweep) { s[totalling].By = abi.Edge },
		"until the sweep ends":     func(_ *Program, s Sweep) { s[totalling].In[0].Value = s[sending].Out },
		"a sweep of its own":       func(_ *Program, s Sweep) { s[folding].Op = Scatter },
		"is not written yet":       func(p *Program, s Sweep) { p.Sweeps[0] = s[multiplying:] },
		"scratch of another sweep": func(p *Program, s Sweep) { p.Sweeps = []Sweep{s[:folding], s[folding:]} },
		"output is written twice":  func(p *Program, s Sweep) { p.Add(s[:folding]) },
		"columns of the output":    func(p *Program, s Sweep) { p.Sweeps[0] = append(s, s[folding]) },
		"come before a softmax":    func(p *Program, s Sweep) { p.Sweeps[0] = append(s, softmaxOf(s[gathering].Out)) },
		"order of the destinations": func(_ *Program, s Sweep) {
			s[gathering].Out.Kind = Temporary
			s[gathering].By = abi.Edge
		},
		"or overwritten": func(p *Program, s Sweep) {
			inPlace := softmaxOf(s[gathering].Out)
			inPlace.Out.Home = s[gathering].Out
			p.Sweeps[0] = slices.Insert(s, multiplying, inPlace)
		},
	} {
		p := model()
		breach(p, p.Sweeps[0])
		expect.Error(t, p.Check(), want)
	}
}

func TestStagesMayWritePartsOfOneValue(t *testing.T) {
	p := model()
	first := p.Sweeps[0][gathering]
	second := *first
	first.Runs = Runs{2, []int{0}}
	second.Runs = Runs{2, []int{2}}
	p.Sweeps[0] = slices.Insert(p.Sweeps[0], multiplying, &second)
	expect.NoError(t, p.Check())
	if sweep := p.Sweeps[0]; !sweep[:2].Shares(first) || sweep.Shares(sweep[len(sweep)-1]) {
		t.Error("Shares misses the other part of a value, or finds a reader of the last value")
	}
}
