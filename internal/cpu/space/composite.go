package space

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/exec"
	"github.com/edgewise/edgewise/internal/core/kit"
	"github.com/edgewise/edgewise/internal/core/program"
)

// The operations that are put together from helpers.
const (
	Softmax           = "edge_softmax"
	AdditiveAttention = "additive_attention"
	DotAttention      = "dot_attention"
)

// Composites lists them.
var Composites = []string{Softmax, AdditiveAttention, DotAttention}

// AddComposite adds one of the Composites.
func (s *Subset) AddComposite(name string) {
	const attends = "sets out[v] to the sum of value[u] over the edges e from u to v, weighted by the softmax of "
	f := &Function{Name: exported(name), Composite: name}
	switch name {
	case Softmax:
		f.Doc = "sets out to the softmax of each column of scores over each destination's edges. " +
			"A score of -Inf masks its edge."
		scores := Message{
			Operands: []kit.Array{{Name: "scores", Target: abi.Edge, Axes: axes(false)}}, Reducer: abi.None,
		}
		f.Forms = []Form{{Message: scores, Results: []kit.Array{scores.result()}}}
	case AdditiveAttention:
		f.Doc = attends + "leakyReLU(src[u] + dst[v] + bias[e])."
		f.Parameters = []string{"slope"}
		f.attend("src", "dst", axes(true))
	default:
		f.Doc = attends + "key[u]·query[v]/√width + bias[e]."
		f.attend("key", "query", axes(false))
	}
	f.Doc += " " + describeShapes(slices.Concat(f.Forms[0].Results, f.Forms[0].Operands), oneWidth, nil)
	s.Functions = append(s.Functions, f)

	describe := map[string]kit.Describer{
		Softmax: kit.EdgeSoftmax, AdditiveAttention: kit.AdditiveAttention, DotAttention: kit.DotAttention,
	}[name]
	for _, form := range f.Forms {
		s.need(describe(&kit.Form{Results: form.Results, Operands: form.Operands}, kit.Layout{Heads: 1}))
	}
}

// attend gives the function attention's forms, with a bias and without.
func (f *Function) attend(src, dst string, ends []int) {
	f.Doc += " The bias may be nil, and -Inf in it masks an edge."
	for _, isAbsent := range []bool{false, true} {
		operands := []kit.Array{
			{Name: src, Target: abi.Src, Axes: ends}, {Name: dst, Target: abi.Dst, Axes: ends},
			{Name: "value", Target: abi.Src, Axes: axes(false)}, {Name: "bias", Target: abi.Edge, IsAbsent: isAbsent},
		}
		m := Message{Operands: operands}
		f.Forms = append(f.Forms, Form{Message: m, Results: []kit.Array{m.result()}})
	}
}

// need notes the helpers of an operation's programs.
func (s *Subset) need(o program.Operation) {
	var p program.Program
	o.Forward(&p)
	if !s.ForwardOnly {
		o.(program.Differentiable).Gradient(&p,
			program.Request{Wanted: slices.Repeat([]bool{true}, len(o.Arrays().Operands))})
	}
	for _, stage := range slices.Concat(p.Sweeps...) {
		s.needed[stage.Helper] = true
	}
	for _, h := range exec.SoftmaxHelpers {
		s.needed[h] = true
	}
}
