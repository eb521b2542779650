package model

import (
	"math"
	"slices"

	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/frontend/aten"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/trace"
	"github.com/edgewise/edgewise/internal/trace/layers"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/nn"
	"github.com/edgewise/edgewise/shape"
)

// NewTrainable returns the stack as a model with the inputs x [nodes, In] and edge_index [2, edges], and one output
// "out". With pooled it also takes batch [nodes] and a dynamic int num_graphs, and out is the mean of each graph's
// nodes. It shares the stack's weights: its Store is the stack's, so [nn.Model.Save] writes what has been trained.
func NewTrainable(stack *nn.Model, pooled bool) (*Trainable, error) {
	if stack.Store() == nil {
		return nil, fault.New("model: the stack is nil, or not from nn.NewModel or nn.LoadModel")
	}
	m, err := (&stackLowering{stack: stack, isPooled: pooled}).trainable()
	if err != nil {
		return nil, fault.Errorf("model: %w", err)
	}
	return m, nil
}

// stackLowering turns what package nn traces into graphs like those of an exported model.
type stackLowering struct {
	stack    *nn.Model
	isPooled bool
	// weights holds the arrays that the first trace has captured. All graphs number their weights in this order.
	weights []*ndarray.Array
}

// The arguments of a stack's trace.
const featuresArg, graphArg = 0, 1

func (l *stackLowering) trainable() (*Trainable, error) {
	evaluation, err := l.lower(aten.Evaluation, 1)
	if err != nil {
		return nil, err
	}
	c, err := compileForward(evaluation)
	if err != nil {
		return nil, err
	}
	c.store = l.stack.Store()
	c.weights = l.weights

	m := &Trainable{Model: c.newModel(0, nil)}
	m.training, err = l.lower(aten.Training, 1)
	if err != nil {
		return nil, err
	}
	// With a graph for each layer, the stack expects blocks, and aggregates before it multiplies.
	m.sampled, err = l.lower(aten.Training, len(l.stack.Settings().Layers))
	return m, err
}

// trace gives the stack its one graph so many times.
func (l *stackLowering) trace(mode aten.Mode, graphs int) (trace.Traced, error) {
	rows := shape.UpTo(math.MaxInt32)
	args := []autodiff.Arg{
		featuresArg: autodiff.BoundedArray(ndarray.F32, rows, shape.Fixed(l.stack.Settings().In)),
		graphArg:    autodiff.BoundedGraph(rows, rows, rows),
	}
	program, err := autodiff.Prepare(func(s *autodiff.Scope) autodiff.Value {
		scope := nn.Inference(s)
		if mode == aten.Training {
			scope = nn.Training(s)
		}
		return l.stack.Forward(scope, s.Arg(featuresArg), slices.Repeat([]autodiff.Graph{s.Graph(graphArg)}, graphs)...)
	}, autodiff.Primal, args)
	if err != nil {
		return trace.Traced{}, err
	}
	return trace.Open(program), nil
}

func (l *stackLowering) lower(mode aten.Mode, graphs int) (g *aten.Model, err error) {
	traced, err := l.trace(mode, graphs)
	if err != nil {
		return nil, err
	}
	defer tensor.Catch(&err)
	g = &aten.Model{Builder: tensor.NewBuilder()}
	argument := func(name string, t dtype.Type, dims ...tensor.Size) *tensor.Node {
		n := g.Input(name, tensor.TypesOf(t), dims...)
		g.Arguments = append(g.Arguments, aten.Port{Name: name, Type: t, Node: n})
		return n
	}
	nodes := g.Symbol("N")
	x := argument("x", dtype.F32, nodes, tensor.Fixed(l.stack.Settings().In))
	edges := argument("edge_index", dtype.I64, tensor.Fixed(2), g.Symbol("E"))
	var batch, numGraphs *tensor.Node
	if l.isPooled {
		batch = argument("batch", dtype.I64, nodes)
		numGraphs = argument("num_graphs", dtype.I64)
	}

	whole := trace.Whole{
		Values: l.addWeights(g, traced.Parameters),
		Graphs: map[int]*trace.Edges{graphArg: trace.EdgesOf(edges, nodes, nodes)},
		Rules:  layers.Rules,
	}
	whole.Values[traced.Arguments[featuresArg]] = x
	if mode == aten.Training {
		g.Seed = g.Input("the seed", integers)
		whole.Seed = g.Seed
	}
	out := whole.Lower(g.Builder, traced.Value)
	if l.isPooled {
		out = meanPool(out, tensor.Index{Entries: batch}, numGraphs.AsSize())
	}
	g.Results = []aten.Port{{Name: "out", Type: dtype.F32, Node: out}}
	return g, nil
}

// addWeights returns the input for each array that a trace has captured. Those outside the store are constants.
func (l *stackLowering) addWeights(g *aten.Model, captured []trace.Parameter) map[*trace.Node]*tensor.Node {
	if l.weights == nil {
		for _, p := range captured {
			l.weights = append(l.weights, (*ndarray.Array)(p.Array))
		}
	}
	names := map[*ndarray.Array]string{}
	for _, name := range l.stack.Store().Names() {
		names[l.stack.Store().Tensor(name)] = name
	}
	for _, a := range l.weights {
		name, isStored := names[a]
		n := g.Input(name, tensor.TypesOf(dtype.F32), trace.Fixed(a.Shape()...)...)
		port := aten.Port{Name: name, Type: dtype.F32, Node: n}
		g.Weights = append(g.Weights, aten.Weight{Port: port, IsParameter: isStored, IsInStateDict: isStored})
	}

	inputs := map[*trace.Node]*tensor.Node{}
	for _, p := range captured {
		inputs[p.Node] = g.Weights[slices.Index(l.weights, (*ndarray.Array)(p.Array))].Node
	}
	return inputs
}

// meanPool gives zeros for a graph without nodes.
func meanPool(rows *tensor.Node, owners tensor.Index, graphs tensor.Size) *tensor.Node {
	sum := func(n *tensor.Node) *tensor.Node { return n.Fold(flow.Add, owners, graphs, 0) }
	sizes := sum(rows.Filled(1, rows.Rows(), tensor.One))
	return sum(rows).Over(sizes.Apply(flow.Max, rows.Number(1)))
}
