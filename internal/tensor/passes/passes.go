// Package passes rewrites a tensor program so that it runs faster, and hands it to the scheduler.
//
// Every front end goes through the one list in this file. A program with derivatives goes through it twice:
// [BeforeGradient] runs the passes that keep each value's gradient, and [Compile] runs on the finished program.
//
// A pass changes only rounding, and may not cost accuracy. guard.go has the rules for that.
package passes

import (
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/formula"
	"github.com/edgewise/edgewise/internal/tensor/lower"
)

type node = tensor.Node

// Options says what a program is for. The zero value suits any program on the CPU.
type Options struct {
	Target lower.Target
	// OwnBuffers gives each array memory of its own.
	OwnBuffers bool
	// MayRestart allows rewrites that need a guard, and so gives the program a fallback.
	// A program with gradients must not set it, since a guard vouches only for values.
	MayRestart bool
	// BF16 rounds rows to bfloat16 before they are gathered, and the factors of products where the CPU gains by that.
	BF16 bool
	// Weights lists inputs that seldom change. For [Compile], those of floats become constants: a step that reads
	// nothing else depends only on flow.Once. The program must have no gradients.
	Weights []*tensor.Node
	// Lookups lists the inputs that are rows of a larger table.
	Lookups []Lookup

	// Sparse, if set, replaces an input by its nonzero entries. [BeforeGradient] does that.
	Sparse *Sparse
	// Trim is for a sample. [BeforeGradient] then keeps only the rows that the outputs depend on.
	Trim bool
	// Neighbourhood, if set, has the program compute a few nodes. The outputs must come from [Distribute].
	Neighbourhood Neighbourhood
	// IsForPartitions makes the gathered bytes the only cost, since those cross the network.
	// Products then move before all gathers that they narrow, in f64 where they would need a guard.
	// Nothing else moves to the nodes, since a tile may have more nodes than edges.
	IsForPartitions bool
	// Kernel and ReadsOutputs are those of [lower.Options]. A kernel's widths are open and its results have no guards,
	// so its products stay on the side of a sum where they are written.
	Kernel       *formula.Graph
	ReadsOutputs bool
}

// A Neighbourhood knows the graph that a model reads. Package unroll has the implementation.
type Neighbourhood interface {
	// Unroll turns outputs on the whole graph into those on the neighbourhood, in the builder that is compiled.
	Unroll(outputs []*tensor.Node) []*tensor.Node
	// IsSparse reports whether an unrolled node is features with few nonzero entries. Entries adds inputs for those.
	IsSparse(rows *tensor.Node) bool
	Entries(rows *tensor.Node) *Sparse
}

// A pass is one row of the list.
type pass struct {
	name  string
	run   func(*program)
	phase phase
	// isWanted is nil for a pass that every program gets.
	isWanted func(*program) bool
}

// A phase is a set of the two runs of the list.
type phase uint8

const (
	beforeGradient phase = 1 << iota
	final
)

var list = []pass{
	{"distribute products", distributeProducts, beforeGradient | final, (*program).hasWholeGraph},
	{"read sparse input", readSparse, beforeGradient, func(p *program) bool { return p.Sparse != nil }},
	{"trim", trim, beforeGradient, func(p *program) bool { return p.Trim }},
	{"unroll", unroll, final, func(p *program) bool { return p.Neighbourhood != nil }},
	{"move products", moveProducts, beforeGradient | final, func(p *program) bool { return !p.isKernel() }},
	{"shorten attention's gradient", shortenAttention, beforeGradient, nil},
	// A fallback does without the next pass, since each request would have to find the entries for it.
	{"read sparse rows", readSparseRows, final, func(p *program) bool { return p.Neighbourhood != nil && p.mayGuard }},
	{"hoist maps", hoistMaps, final, func(p *program) bool { return p.hasWholeGraph() && !p.IsForPartitions }},
	{"divide last", divideLast, final, func(p *program) bool { return p.mayGuard }},
	{"fold scales", foldScales, final, nil},
	{"multiply bf16", multiplyBF16, final, func(p *program) bool { return p.BF16 }},
	{"gather bf16", gatherBF16, final, func(p *program) bool { return p.BF16 }},
	{"look up rows", lookUpRows, final, func(p *program) bool { return len(p.Lookups) > 0 }},
	{"gather padding", gatherPadding, final, func(p *program) bool { return p.Trim }},
	{"expand products", expandProducts, final, func(p *program) bool { return p.Target == lower.GPU }},
	{"join outer products", onOutputs(formula.JoinOuters), final, (*program).isKernel},
	{"unroll sums", onOutputs(formula.UnrollSums), final, (*program).isKernel},
	{"sum winners", onOutputs(formula.SumWinners), final, (*program).hasWinners},
	{"regroup formulas", regroupFormulas, final, (*program).isKernel},
}

// A program is the state of one run of the list.
type program struct {
	Options
	phase   phase
	outputs []*node

	mayGuard bool
	guards   []*node
	// isSample is true once the program computes each layer for fewer nodes than the layer before.
	isSample bool
	// rounded caches the results of isRounded.
	rounded map[*node]bool
}

func newProgram(outputs []*node, o Options, phase phase) *program {
	isSample := phase == final && (o.Trim || o.Neighbourhood != nil)
	return &program{Options: o, phase: phase, outputs: outputs, isSample: isSample, rounded: map[*node]bool{}}
}

func (p *program) hasWholeGraph() bool { return !p.isSample && !p.isKernel() }

func (p *program) isKernel() bool { return p.Kernel != nil }

func (p *program) hasWinners() bool { return formula.HasWinners(p.outputs) }

func (p *program) keepsGradients() bool { return p.phase == beforeGradient }

// roots returns all that the program computes, but for its checks.
func (p *program) roots() []*node { return slices.Concat(p.outputs, p.guards) }

// verifies makes [tensor.Verify] run after each pass. This package's tests set it, as does the tag edgewise_check.
var verifies bool

func (p *program) runList() {
	for _, pass := range list {
		if len(p.outputs) > 0 && pass.phase&p.phase != 0 && (pass.isWanted == nil || pass.isWanted(p)) {
			p.runPass(pass)
		}
	}
}

func (p *program) runPass(pass pass) {
	pass.run(p)
	if !verifies {
		return
	}
	if err := tensor.Verify(p.roots()...); err != nil {
		panic(fmt.Sprintf("after the pass %q: %v", pass.name, err))
	}
}

func onOutputs(rewrite func([]*node) []*node) func(*program) {
	return func(p *program) { p.outputs = rewrite(p.outputs) }
}

func regroupFormulas(p *program) { p.outputs = formula.Regroup(p.outputs, *p.Kernel) }

func unroll(p *program) { p.outputs = p.Neighbourhood.Unroll(p.outputs) }

// BeforeGradient returns equal outputs with equal derivatives, to which [tensor.Gradient] or [tensor.Tangent] can be
// applied. Their leaves must be inputs. It may replace the builder's checks, and reports errors through [tensor.Fail].
func BeforeGradient(outputs []*tensor.Node, o Options) []*tensor.Node {
	p := newProgram(outputs, o, beforeGradient)
	p.runList()
	return p.outputs
}

// Distribute runs only the first pass, for a caller that analyses a program before it compiles parts of it.
// The outputs lose their gradients.
func Distribute(outputs []*tensor.Node) []*tensor.Node {
	p := newProgram(outputs, Options{}, final)
	p.runPass(list[0])
	return p.outputs
}

// Rewrite is [Compile] without the scheduler, and so without guards. The outputs lose their gradients.
func Rewrite(outputs []*tensor.Node, o Options) []*tensor.Node {
	p := newProgram(outputs, o, final)
	p.runList()
	return p.outputs
}

// Compile returns the program that computes some outputs from all inputs of a builder.
func Compile(b *tensor.Builder, outputs []*tensor.Node, o Options) (_ *lower.Compiled, err error) {
	defer tensor.Catch(&err)
	checks := slices.Clone(b.Checks)
	defer func() { b.Checks = checks }()
	if len(o.Weights) > 0 {
		defer b.Branch()()
		outputs = freezeWeights(b, outputs, o.Weights)
	}

	p := newProgram(outputs, o, final)
	p.mayGuard = o.MayRestart
	p.runList()
	options := lower.Options{Target: o.Target, Guards: p.guards, OwnBuffers: o.OwnBuffers}
	options.Kernel = o.Kernel
	options.ReadsOutputs = o.ReadsOutputs
	if len(p.guards) > 0 {
		// Unrolling adds inputs, which both programs must have. So neither is scheduled until both are rewritten.
		options.Fallback, err = lower.Compile(b, Rewrite(outputs, o), lower.Options{Target: o.Target})
		if err != nil {
			return nil, err
		}
	}
	return lower.Compile(b, p.outputs, options)
}
