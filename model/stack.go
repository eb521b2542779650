package model

import (
	"slices"

	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/frontend/aten"
	"github.com/edgewise/edgewise/internal/frontend/symbolic"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/nn"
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

// stackLowering traces a stack of package nn into graphs like those of an exported model.
type stackLowering struct {
	stack    *nn.Model
	isPooled bool
	// weights holds the arrays that the first trace has captured. They have the same inputs in all graphs.
	weights []*ndarray.Array
}

// The arguments of a stack's trace.
const featuresArg, graphArg = 0, 1

func (l *stackLowering) trainable() (*Trainable, error) {
	evaluation, err := l.lower(aten.Evaluation, 1)
	if err != nil {
		return nil, err
	}
	c, err := withWeights(evaluation, l.stack.Store(), l.weights)
	if err != nil {
		return nil, err
	}
	c.shareWeights()

	m := &Trainable{Model: c.newModel(0, nil)}
	m.training, err = l.lower(aten.Training, 1)
	if err != nil {
		return nil, err
	}
	// With a graph for each layer, the stack expects blocks, and aggregates before it multiplies.
	m.sampled, err = l.lower(aten.Training, len(l.stack.Settings().Layers))
	return m, err
}

func (l *stackLowering) lower(mode aten.Mode, graphs int) (g *aten.Model, err error) {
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

	for _, a := range l.weights {
		l.addWeight(g, a)
	}
	if mode == aten.Training {
		g.Seed = g.Input("the seed", integers)
	}
	whole := symbolic.Whole{
		Builder: g.Builder,
		Arguments: []symbolic.WholeArgument{
			featuresArg: {Node: x, DType: dtype.F32},
			graphArg:    {Graph: symbolic.EdgesOf(edges, nodes, nodes)},
		},
		Capture: func(a *strided.Array) *tensor.Node { return l.capture(g, (*ndarray.Array)(a)) },
		Seed:    g.Seed,
	}
	out, err := whole.Trace(func(s *symbolic.Scope) symbolic.Value {
		return symbolic.Value(l.forward((*autodiff.Scope)(s), mode, graphs))
	})
	if err != nil {
		return nil, err
	}
	if l.isPooled {
		out = meanPool(out, tensor.Index{Entries: batch}, numGraphs.AsSize())
	}
	g.Results = []aten.Port{{Name: "out", Type: dtype.F32, Node: out}}
	return g, nil
}

// forward gives the stack its one graph so many times.
func (l *stackLowering) forward(s *autodiff.Scope, mode aten.Mode, graphs int) autodiff.Value {
	scope := nn.Inference(s)
	if mode == aten.Training {
		scope = nn.Training(s)
	}
	return l.stack.Forward(scope, s.Arg(featuresArg), slices.Repeat([]autodiff.Graph{s.Graph(graphArg)}, graphs)...)
}

// capture returns the input for an array that the stack reads.
func (l *stackLowering) capture(g *aten.Model, a *ndarray.Array) *tensor.Node {
	if !slices.Contains(l.weights, a) {
		l.weights = append(l.weights, a)
		l.addWeight(g, a)
	}
	return g.Weights[slices.Index(l.weights, a)].Node
}

// addWeight makes a constant of an array that is not in the store.
func (l *stackLowering) addWeight(g *aten.Model, a *ndarray.Array) {
	store := l.stack.Store()
	names := store.Names()
	var w aten.Weight
	if i := slices.IndexFunc(names, func(name string) bool { return store.Tensor(name) == a }); i >= 0 {
		w = aten.Weight{Port: aten.Port{Name: names[i]}, IsParameter: true, IsInStateDict: true}
	}
	w.Type = dtype.F32
	w.Node = g.Input(w.Name, tensor.TypesOf(dtype.F32), tensor.FixedShape(a.Shape()...)...)
	g.Weights = append(g.Weights, w)
}

// meanPool gives zeros for a graph without nodes.
func meanPool(rows *tensor.Node, owners tensor.Index, graphs tensor.Size) *tensor.Node {
	sum := func(n *tensor.Node) *tensor.Node { return n.Fold(flow.Add, owners, graphs, 0) }
	sizes := sum(rows.Filled(1, rows.Rows(), tensor.One))
	return sum(rows).Over(sizes.Apply(flow.Max, rows.Number(1)))
}
