package model

import (
	"slices"

	"github.com/edgewise/edgewise/internal/compute/engine"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/frontend/aten"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/loss"
	"github.com/edgewise/edgewise/internal/tensor/passes"
)

// layout is all that a trainer's program depends on.
type layout struct {
	isTraining, hasRows, hasPairs bool
	sparse                        string
	// lookups has the name of each, in quotes.
	lookups string
}

// A role is one of the inputs that a trainer adds to the model's.
type role uint8

const (
	rowsRole role = iota
	pairsRole
	targetsRole
	weightsRole
	seedRole
	hollowRole
	placesRole
	valuesRole
	numRoles
)

// A trainingPass gives the scores, or in training the loss, each parameter's gradient, and new values for some weights.
type trainingPass struct {
	pass
	inputs  [numRoles]*tensor.Node
	lookups []passes.Lookup
	// isReached marks the parameters that the loss depends on, and updated holds the places of those weights.
	isReached []bool
	updated   []int
}

var losses = map[Loss]func(scores, targets, weights *tensor.Node) *tensor.Node{
	CrossEntropy: loss.CrossEntropy, BCEWithLogits: loss.BinaryCrossEntropy, BPR: loss.PairwiseRanking,
	MSE: loss.SquaredError, L1: loss.AbsoluteError,
}

var integers = tensor.TypesOf(dtype.I64)

// objective adds a trainer's nodes to a model's.
type objective struct {
	*aten.Model
	inputs [numRoles]*tensor.Node
}

func (t *Trainer) compile(l layout, lookups []Lookup) (p *trainingPass, err error) {
	t.model.lock.Lock()
	defer t.model.lock.Unlock()
	defer tensor.Catch(&err)
	o := &objective{Model: t.graphFor(l)}
	defer o.Branch()()
	o.Module, o.inputs[seedRole] = "", o.Seed

	p = &trainingPass{pass: pass{compiled: t.model.compiled}}
	outputs := []*tensor.Node{o.scores(t, l)}
	for i, w := range o.Weights {
		if next := o.Updates[w.Node]; next != nil {
			p.updated = append(p.updated, i)
			outputs = append(outputs, next)
		}
	}
	options := passes.Options{Trim: t.config.Trim, MayRestart: !l.isTraining}
	if l.sparse != "" {
		options.Sparse = o.sparse(l.sparse)
	}
	outputs = passes.BeforeGradient(outputs, options)
	if l.isTraining {
		loss := o.loss(t.config, outputs[0])
		var gradients []*tensor.Node
		gradients, p.isReached = o.gradients(loss, t.parameters)
		outputs = slices.Concat([]*tensor.Node{loss}, gradients, outputs[1:])
	}

	for _, given := range lookups {
		p.lookups = append(p.lookups, o.lookUp(given.Name, outputs))
	}
	options.Lookups = p.lookups
	p.inputs = o.inputs
	p.program, err = passes.Compile(o.Builder, outputs, options)
	if err != nil {
		return nil, err
	}
	if t.config.Varies && l.isTraining {
		p.runner, err = engine.NewRebindingRunner(p.program.Program, func(int) error { return nil })
	}
	return p, err
}

func (t *Trainer) graphFor(l layout) *aten.Model {
	switch {
	case !l.isTraining:
		return t.model.graph
	case t.config.Trim && l.sparse == "":
		return t.model.sampled
	}
	return t.model.training
}

// asMatrix takes all axes after the rows as one.
func asMatrix(n *tensor.Node) *tensor.Node { return n.Reshape(n.Rows(), tensor.Count(n.Inner())) }

func (o *objective) scores(t *Trainer, l layout) *tensor.Node {
	out := o.Results[t.output].Node
	if t.config.Loss.takesLogits() && !l.hasPairs {
		out = o.Logits(t.output)
	}
	out = asMatrix(out)

	switch {
	case l.hasRows && l.hasPairs:
		tensor.Fail("the batch has both Rows and Pairs, want one of them")
	case l.hasRows:
		o.inputs[rowsRole] = o.Input("Batch.Rows", integers, o.Symbol("the scored rows"))
		return out.Take(tensor.Index{Entries: o.inputs[rowsRole]})
	case l.hasPairs:
		return o.dotProducts(out, asMatrix(o.Results[t.dstOutput].Node))
	}
	return out
}

// dotProducts returns a score for each of the batch's pairs.
func (o *objective) dotProducts(sources, destinations *tensor.Node) *tensor.Node {
	if !sources.Dims[1].Equal(destinations.Dims[1]) {
		tensor.Fail("the outputs for the pairs' sources and destinations have the widths %v and %v, want the same",
			sources.Dims[1], destinations.Dims[1])
	}
	pairs := o.Input("Batch.Pairs", integers, tensor.Fixed(2), o.Symbol("the pairs"))
	o.inputs[pairsRole] = pairs
	src := tensor.Index{Entries: pairs.Select(0, nil)}
	dst := tensor.Index{Entries: pairs.Select(0, tensor.One)}
	return sources.Take(src).Times(destinations.Take(dst)).Sum(1)
}

// sparse adds the inputs for an argument's nonzero entries.
func (o *objective) sparse(name string) *passes.Sparse {
	i := slices.IndexFunc(o.Arguments, func(p aten.Port) bool { return p.Name == name })
	if i < 0 || o.Arguments[i].Node.IsInteger() || o.Arguments[i].Node.Rank() != 2 ||
		o.Arguments[i].Node.Dims[1].IsOpen() {
		tensor.Fail("there is no input %q that is a matrix of floats with a fixed width", name)
	}
	dense := o.Arguments[i].Node
	entries := o.Symbol("the entries")
	places := o.Input("Sparse.Places", integers, tensor.Fixed(2), entries)
	values := o.Input("Sparse.Values", dense.Types, entries)
	o.inputs[hollowRole] = dense
	o.inputs[placesRole] = places
	o.inputs[valuesRole] = values

	rows, columns := places.Select(0, nil), places.Select(0, tensor.One)
	return &passes.Sparse{Dense: dense, Rows: rows, Columns: columns, Values: values}
}

// lookUp gives an argument's place to a table and a list of its rows.
func (o *objective) lookUp(name string, outputs []*tensor.Node) passes.Lookup {
	i := slices.IndexFunc(o.Arguments, func(p aten.Port) bool { return p.Name == name })
	if i < 0 || !passes.CanLookUp(o.Arguments[i].Node, outputs) {
		tensor.Fail("there is no input %.40q that can be looked up in a table", name)
	}
	input := o.Arguments[i].Node
	if o.Inputs[input.Position] != input {
		tensor.Fail("the input %s is given twice", name)
	}
	return passes.NewLookup(input)
}

func (o *objective) loss(c TrainerConfig, scores *tensor.Node) *tensor.Node {
	rows := scores.Rows()
	columns := scores.Dims[1]
	width, isFixed := columns.Constant()
	switch {
	case !isFixed:
		tensor.Fail("the width of the model's output varies, want the same number of scores for each target")
	case len(c.Weights) > 0 && len(c.Weights) != width:
		tensor.Fail("there are %d weights, want one for each of the %d scores in a row", len(c.Weights), width)
	case c.Loss == BPR && width != 1:
		tensor.Fail("the model gives %d scores for each row, and the loss bpr compares single scores", width)
	case c.Loss == BPR:
		o.inputs[targetsRole] = o.Input("Batch.Targets", integers, tensor.Fixed(2), o.Symbol("the comparisons"))
		return losses[c.Loss](scores, o.inputs[targetsRole], nil)
	}
	floats := tensor.TypesOf(scores.Storage)
	weights := scores.Number(1)
	if len(c.Weights) > 0 {
		weights = o.Input("the weights", floats, columns)
		o.inputs[weightsRole] = weights
	}

	dims := []tensor.Size{o.Symbol("the targets"), columns}
	types := floats
	if c.Loss == CrossEntropy {
		dims, types = dims[:1], integers
	}
	isSame := o.Length(rows).Compute(flow.Equal, o.Length(dims[0]))
	isSame.Check("the model's scores and the targets differ in their rows")
	targets := o.Input("Batch.Targets", types, dims...)
	o.inputs[targetsRole] = targets
	return losses[c.Loss](scores, targets.Reshape(targets.With(0, rows)...), weights)
}

// gradients takes the places of the parameters among the weights.
func (o *objective) gradients(loss *tensor.Node, parameters []int) (gradients []*tensor.Node, isReached []bool) {
	var leaves []*tensor.Node
	for _, i := range parameters {
		leaves = append(leaves, o.Weights[i].Node)
	}
	gradients = tensor.Gradient([]*tensor.Node{loss}, []*tensor.Node{loss.Number(1)}, leaves)
	for _, gradient := range gradients {
		value, isConstant := gradient.Constant()
		isReached = append(isReached, !isConstant || value != 0)
	}
	return gradients, isReached
}
