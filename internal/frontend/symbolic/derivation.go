package symbolic

import (
	"cmp"
	"slices"

	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/lower"
	"github.com/edgewise/edgewise/internal/tensor/passes"
	"github.com/edgewise/edgewise/shape"
)

// stage is a builder with what is known of its inputs and atoms.
type stage struct {
	builder    *tensor.Builder
	sources    map[*tensor.Node]Source
	atomBounds map[*tensor.Node]shape.Dim
	// representative leads from a symbol to the one that takes its place in a copy.
	representative func(*tensor.Node) *tensor.Node
}

// stageCopy copies nodes from one stage into a new one, as they are asked for.
type stageCopy struct {
	stage
	*tensor.Substitution
	from stage
}

func (from stage) copyInto(b *tensor.Builder, keepsGradients bool) *stageCopy {
	c := &stageCopy{from: from, stage: stage{
		builder:        b,
		sources:        map[*tensor.Node]Source{},
		atomBounds:     map[*tensor.Node]shape.Dim{},
		representative: func(n *tensor.Node) *tensor.Node { return n },
	}}
	c.Substitution = b.Substitute(c.replace)
	c.KeepsGradients = keepsGradients
	return c
}

// replace copies the inputs, and the atoms that have bounds. It leaves all other nodes to be rebuilt.
func (c *stageCopy) replace(n *tensor.Node) (made *tensor.Node) {
	bounds, hasBounds := c.from.atomBounds[n]
	if n.Op != tensor.OpInput && !hasBounds {
		return nil
	}
	var dims []tensor.Size
	for _, size := range n.Dims {
		dims = append(dims, c.Size(size))
	}

	switch {
	case n.Op != tensor.OpInput:
		made = c.builder.Rebuild(n, tensor.Each(n.Args, c.Node), c.Size)
	case c.from.representative(n) != n:
		return c.Node(c.from.representative(n))
	case n.IsSymbol():
		made = c.builder.Symbol(n.Name).Atoms()[0]
	case n.DependsOn == flow.Seeded:
		made = c.builder.SeedInput(n.Name, n.Types, dims...)
	default:
		made = c.builder.Input(n.Name, n.Types, dims...)
	}
	if hasBounds {
		c.atomBounds[made] = bounds
	}
	if source, isKnown := c.from.sources[n]; isKnown {
		source.traced = cmp.Or(source.traced, n)
		c.sources[made] = source
	}
	return made
}

func (c *stageCopy) addChecks() {
	for _, check := range c.from.builder.Checks {
		c.Check(check)
	}
}

// derivation adds a mode's derivative to a copy of the traced nodes, in which equal symbols are one.
type derivation struct {
	*stageCopy
	scope   *Scope
	options Options
	passes  passes.Options
	outputs []*tensor.Node
}

func newDerivation(s *Scope, o Options) *derivation {
	traced := stage{builder: s.builder, sources: s.sources, atomBounds: s.atomBounds, representative: s.representative}
	return &derivation{
		stageCopy: traced.copyInto(tensor.NewBuilder(), true),
		scope:     s,
		options:   o,
		passes:    passes.Options{Target: lower.Library, OwnBuffers: o.OwnBuffers},
	}
}

func (d *derivation) output(n *tensor.Node) Output {
	if n == nil {
		return None
	}
	d.outputs = append(d.outputs, n)
	return Output(len(d.outputs) - 1)
}

// variable is a leaf that has a derivative.
type variable struct {
	*Leaf
	// before is the leaf's input, and after is what the function writes to it, or nil.
	before, after *tensor.Node
	results       *LeafResults
}

// results lists the outputs of the program.
func (d *derivation) results(traced *tensor.Node) Results {
	// The roots are the value, and then what is written to each leaf.
	roots := []*tensor.Node{d.Node(traced)}
	for _, l := range d.scope.leaves {
		if l.IsWritten() {
			roots = append(roots, d.Node(l.current.node))
		}
	}
	d.addChecks()
	if d.options.Mode != Primal {
		roots = passes.BeforeGradient(roots, d.passes)
	}
	if d.options.Mode == HessianVector {
		roots = tensor.ForHigherOrder(roots)
	}
	value, written := roots[0], roots[1:]

	r := Results{Value: None, Tangent: None, OfLeaves: make([]LeafResults, len(d.scope.leaves))}
	// Only the value itself can tell a length that the data decide.
	if !d.options.WithoutPrimal || slices.ContainsFunc(traced.Dims, dependsOnData) {
		r.Value = d.output(value)
	}
	var variables []variable
	for i, l := range d.scope.leaves {
		v := variable{Leaf: l, results: &r.OfLeaves[i]}
		*v.results = LeafResults{Written: None, Shadow: None}
		if l.IsWritten() {
			v.after, written = written[0], written[1:]
		}
		if !l.NoNeed {
			v.results.Written = d.output(v.after)
		}
		if l.Activity.HasDerivative() {
			v.before = d.Node(l.initial.node)
			variables = append(variables, v)
		}
	}

	switch d.options.Mode {
	case ForwardMode:
		r.Tangent = d.pushForward(value, variables)
	case ReverseMode:
		d.pullBack(value, variables, r.OfLeaves)
	case HessianVector:
		d.multiplyByHessian(value, variables)
	case Primal:
	}
	return r
}

func (d *derivation) seed(name string, like *tensor.Node, source Source) *tensor.Node {
	n := d.builder.SeedInput(name, tensor.TypesOf(like.Storage), like.Dims...)
	d.sources[n] = source
	return n
}

func (d *derivation) shadow(v variable) *tensor.Node {
	return d.seed("the shadow of "+v.Name, v.before, Source{Role: LeafShadow, Leaf: v.number})
}

// inputsWithShadows returns each variable's input, and the change that its shadow holds.
func (d *derivation) inputsWithShadows(variables []variable) (inputs, shadows []*tensor.Node) {
	for _, v := range variables {
		inputs = append(inputs, v.before)
		shadows = append(shadows, d.shadow(v))
	}
	return inputs, shadows
}

func (d *derivation) pushForward(value *tensor.Node, variables []variable) (tangent Output) {
	roots := []*tensor.Node{value}
	written := slices.DeleteFunc(slices.Clone(variables), func(v variable) bool { return v.after == nil })
	for _, v := range written {
		roots = append(roots, v.after)
	}
	inputs, shadows := d.inputsWithShadows(variables)
	changes := tensor.Tangent(roots, inputs, shadows)
	for i, v := range written {
		v.results.Shadow = d.output(changes[1+i])
	}
	return d.output(changes[0])
}

// pullBack starts from the value's seed, and from the shadow of each variable that is written.
func (d *derivation) pullBack(value *tensor.Node, variables []variable, results []LeafResults) {
	roots := []*tensor.Node{value}
	seeds := []*tensor.Node{d.seed("the seed", value, Source{Role: Seed})}
	var leaves []*tensor.Node
	for _, v := range variables {
		leaves = append(leaves, v.before)
		if v.after != nil {
			roots = append(roots, v.after)
			seeds = append(seeds, d.shadow(v))
		}
	}
	for _, l := range d.scope.leaves {
		for _, use := range l.lookups {
			leaves = append(leaves, d.Node(use.change))
		}
	}

	gradients := tensor.ReachedGradient(roots, seeds, leaves)
	for i, v := range variables {
		// The shadow of a written variable is replaced, so it needs zeros too.
		if gradients[i] == nil && v.after != nil {
			gradients[i] = v.before.Filled(0, v.before.Dims...)
		}
		v.results.Shadow = d.output(gradients[i])
	}
	gradients = gradients[len(variables):]
	for i, l := range d.scope.leaves {
		for k, use := range l.lookups {
			if gradients[k] != nil {
				kept := RowGradient{d.output(d.Node(use.index.node)), d.output(gradients[k]), use.index.Type}
				results[i].Lookups = append(results[i].Lookups, kept)
			}
		}
		gradients = gradients[len(l.lookups):]
	}
}

// multiplyByHessian is forward mode over the gradient of the value's sum.
func (d *derivation) multiplyByHessian(value *tensor.Node, variables []variable) {
	inputs, shadows := d.inputsWithShadows(variables)
	gradients := tensor.Gradient([]*tensor.Node{value}, []*tensor.Node{value.Filled(1, value.Dims...)}, inputs)
	for i, product := range tensor.Tangent(gradients, inputs, shadows) {
		variables[i].results.Shadow = d.output(product)
	}
}
