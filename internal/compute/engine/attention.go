package engine

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/generated"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/exec"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/core/topology"
	"github.com/edgewise/edgewise/shape"
)

var attentionStages = exec.Stages{program.Softmax: exec.Softmax, program.Dropout: exec.Dropout}

// NewSoftmax plans an edge softmax, with a head for each element of a row.
func NewSoftmax(g *topology.Graph, scores *strided.Array, opts Options) (*Plan, error) {
	p := &Plan{graph: g}
	if err := p.takeOperands([]Operand{{Array: scores, Target: abi.Edge}}, "scores"); err != nil {
		return nil, err
	}
	host, err := newHost(g, opts, &generated.AllHelpers, &attentionStages, scores.Type())
	if err := cmp.Or(err, p.addOutput(scores.Dims(), abi.Edge)); err != nil {
		return nil, err
	}
	p.attach(&program.EdgeSoftmax{Signature: p.signature()}, host, opts)
	return p, p.prepare(opts)
}

// Score says how attention scores an edge.
type Score struct {
	// Dot selects Src·Dst/√depth + Bias. Otherwise it is leaky(Src + Dst + Bias).
	Dot      bool
	Src, Dst *strided.Array
	// Bias counts if Biased is set.
	Bias   *strided.Array
	Biased bool
	Slope  float64
}

// CheckRate returns an error unless the number is a chance of dropping out.
func CheckRate(rate float64) error {
	if rate >= 0 && rate <= 1 {
		return nil
	}
	return fmt.Errorf("dropout rate is %v, want from 0 to 1", rate)
}

// AttentionNames returns what errors call the operands of attention.
func AttentionNames(dot bool) []string {
	if dot {
		return []string{"key", "query", "value", "bias"}
	}
	return []string{"source score", "destination score", "value", "bias"}
}

// Operands returns those of attention with this score, in the order of its plan.
func (s Score) Operands(value *strided.Array) []Operand {
	operands := []Operand{{Array: s.Src}, {Array: s.Dst, Target: abi.Dst}, {Array: value}}
	if s.Biased {
		operands = append(operands, Operand{Array: s.Bias, Target: abi.Edge})
	}
	return operands
}

// NewAttention plans fused attention.
func NewAttention(g *topology.Graph, score Score, value *strided.Array, opts Options) (*Plan, error) {
	p := &Plan{graph: g}
	if err := p.takeOperands(score.Operands(value), AttentionNames(score.Dot)...); err != nil {
		return nil, err
	}
	host, err := newHost(g, opts, &generated.AllHelpers, &attentionStages, value.Type())
	dims := slices.Concat(shape.Shape{g.Count(abi.Dst)}, value.Dims()[1:])
	if err := cmp.Or(err, CheckRate(opts.Dropout), p.addOutput(dims, abi.Dst)); err != nil {
		return nil, err
	}
	heads, depth, err := p.measureHeads(score.Dot)
	if err == nil && opts.Weights != nil {
		err = p.addWeights(opts.Weights, heads)
	}
	if err != nil {
		return nil, err
	}

	a := program.NewAttention(p.signature(), score.Dot, heads)
	a.Rate = opts.Dropout
	p.attach(a, host, opts)
	if score.Dot {
		score.Slope = program.Temperature(depth)
	}
	p.exec.Buffer(a.Parameters[0]).SetFloat(0, score.Slope)
	return p, p.prepare(opts)
}

// measureHeads finds the numbers of heads and of a key's columns, and checks the operands against them.
func (p *Plan) measureHeads(dot bool) (heads, depth int, err error) {
	src, dst := p.inputs[program.SrcOperand], p.inputs[program.DstOperand]
	if heads, _, err = splitHeads(p.inputs[program.ValueOperand]); err != nil {
		return 0, 0, err
	}
	perHead := p.inputs[program.BiasOperand:]
	if dot {
		var keyHeads int
		keyHeads, depth, err = splitHeads(src)
		switch {
		case err != nil:
		case keyHeads != heads:
			err = fmt.Errorf("key has %d heads, want %d like value", keyHeads, heads)
		case !slices.Equal(src.dims[1:], dst.dims[1:]):
			err = fmt.Errorf("query has rows of shape %v, want %v like key", dst.dims[1:], src.dims[1:])
		}
	} else {
		perHead = append([]*slot{src, dst}, perHead...)
	}
	for _, s := range perHead {
		err = cmp.Or(err, checkOnePerHead(s.name, s.dims, s.dims[0], heads))
	}
	return heads, depth, err
}

func splitHeads(s *slot) (heads, width int, err error) {
	switch len(s.dims) {
	case 2:
		return 1, s.dims[1], nil
	case 3:
		return s.dims[1], s.dims[2], nil
	}
	return 0, 0, fmt.Errorf("%s has shape %v, want (nodes, heads, width) or (nodes, width)", s.name, s.dims)
}

func checkOnePerHead(name string, dims shape.Shape, rows, heads int) error {
	want := shape.Shape{rows, heads, 1}
	isPrefix := len(dims) > 0 && len(dims) <= len(want) && slices.Equal(dims, want[:len(dims)])
	if !isPrefix || len(dims) == 1 && heads != 1 {
		const format = "%s has shape %v, want %v or %v: one number for each head of value"
		return fmt.Errorf(format, name, dims, want[:2], want)
	}
	return nil
}

func (p *Plan) addWeights(weights *strided.Array, heads int) error {
	const name = "weights"
	if err := checkOperand(name, weights, "value", p.inputs[program.ValueOperand].array); err != nil {
		return err
	}
	if err := checkOnePerHead(name, weights.Dims(), p.graph.Count(abi.Edge), heads); err != nil {
		return err
	}
	p.extra = newInput(name, weights, abi.Edge)
	return p.extra.checkWritable(weights)
}
