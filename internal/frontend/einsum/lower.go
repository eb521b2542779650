package einsum

import (
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/formula"
	"github.com/edgewise/edgewise/internal/tensor/operation"
)

// Lowered is a function in the tensor IR. Each array has the axes [rows, heads, its own...].
//
// The builder's inputs come in the order in which package kit sets them:
//
//  1. a symbol for each target: the sources, the destinations, the edges, the heads, and then the rows of each
//     table or the heads of each shared operand;
//  2. a symbol for each width that a call gives;
//  3. the edge list, the settings, and the index of each table;
//  4. the operands, and then any changes or seeds that [Lowered.Tangent] and [Lowered.Gradient] add.
type Lowered struct {
	*tensor.Builder
	formula.Graph
	Operands, Results []*tensor.Node
}

// lowering builds the nodes of one function. All its arithmetic is on the edges: passes move work to the nodes
// once the derivatives are taken, so that a row which no edge reads stays out of every gradient.
type lowering struct {
	*Lowered
	source *Function
	floats dtype.Type
	// counts has the symbol of each target.
	counts []tensor.Size
	widths map[*Width]tensor.Size
	inputs map[*Array]*tensor.Node
	keys   map[abi.Target]*tensor.Node
	// onEdges holds each array with a row for each edge.
	onEdges map[*Array]*tensor.Node
	// isScalarPart marks, by their text, the formulas without indices that some formula with indices reads.
	isScalarPart map[string]bool
}

// Lower returns the function's results in the given type of floats. It reports errors through tensor.Fail.
func (f *Function) Lower(floats dtype.Type) *Lowered {
	l := &lowering{
		Lowered: &Lowered{Builder: tensor.NewBuilder()},
		source:  f,
		floats:  floats,
		widths:  map[*Width]tensor.Size{},
		inputs:  map[*Array]*tensor.Node{},
		keys:    map[abi.Target]*tensor.Node{},
		onEdges: map[*Array]*tensor.Node{},
	}
	l.SkipsUntakenBranches = true
	l.findScalarParts()
	l.declareSizes()
	l.declareArguments()
	for _, r := range f.Reducers {
		l.Results = append(l.Results, l.reduce(r))
	}
	return l.Lowered
}

// reduce leaves 0 in a destination without edges. Package kit adds any other fill.
func (l *lowering) reduce(r abi.Reducer) *tensor.Node {
	message := l.term(l.source.Message.Term, l.source.Message.Widths, nil)
	if r == abi.None {
		return message.node()
	}
	groups := operation.Groups{Index: l.Dst, Rows: l.Destinations}
	if l.source.Score != nil {
		values := message.node()
		weights := operation.Softmax(l.term(l.source.Score, nil, nil).node(), groups).Result
		message.Formula = expr.Mul(tensor.Arg(0), tensor.Arg(1))
		message.Operands = []*tensor.Node{values, operation.WithRank(weights, values.Rank())}
	}
	return operation.Reduce(operation.Reduction{Message: message.Message, Groups: groups, Reducer: r}).Result
}

func (l *lowering) declareSizes() {
	for _, name := range []string{"sources", "destinations", "edges", "heads"} {
		l.counts = append(l.counts, l.Symbol(name))
	}
	l.Destinations = l.counts[abi.Dst]
	l.Heads = l.counts[abi.Shared]
	for _, o := range l.source.Operands {
		if o.IsLookup {
			l.counts = append(l.counts, l.Symbol("rows_of_"+o.Name))
		} else if o.Target > abi.Shared {
			l.counts = append(l.counts, l.Symbol("heads_of_"+o.Name))
		}
	}
	for i, w := range l.source.Widths {
		l.widths[w.Root()] = l.Symbol(l.source.WidthNames[i])
	}
}

func (l *lowering) declareArguments() {
	floats, integers := tensor.TypesOf(l.floats), tensor.TypesOf(dtype.I64)
	edges := l.Input("graph", integers, tensor.Fixed(2), l.edges())
	l.Src.Entries = edges.Select(0, nil)
	l.Dst.Entries = edges.Select(0, tensor.One)
	for _, p := range l.source.Parameters {
		l.inputs[p] = l.Input(p.Name, floats)
	}
	for _, o := range l.source.Operands {
		if o.IsLookup {
			l.keys[o.Target] = l.Input(o.Name+"Index", integers, l.edges())
		}
	}
	for _, o := range l.source.Operands {
		dims := l.shape(l.counts[o.Target], o.Widths)
		if o.Target > abi.Shared && !o.IsLookup {
			dims = slices.Delete(dims, 1, 2)
		}
		l.inputs[o] = l.Input(o.Name, floats, dims...)
		l.Operands = append(l.Operands, l.inputs[o])
	}
}

func (l *lowering) edges() tensor.Size { return l.counts[abi.Edge] }

func (l *lowering) width(w *Width) tensor.Size {
	if fixed := w.Root().Fixed; fixed > 0 {
		return tensor.Fixed(fixed)
	}
	size, isGiven := l.widths[w.Root()]
	if !isGiven {
		tensor.Fail("a loop goes over a length that no argument has")
	}
	return size
}

func (l *lowering) shape(rows tensor.Size, widths []*Width) []tensor.Size {
	dims := []tensor.Size{rows, l.Heads}
	for _, w := range widths {
		dims = append(dims, l.width(w))
	}
	return dims
}

// table returns a table, or a shared operand as a table of one row. The heads may share one set of numbers.
func (l *lowering) table(a *Array) *tensor.Node {
	if a.IsLookup {
		return l.inputs[a]
	}
	last := l.Length(l.counts[a.Target].Minus(tensor.One))
	ownHead := tensor.Index{Entries: l.Iota(l.Heads).Compute(flow.Min, last)}
	return l.inputs[a].Take(ownHead).Unsqueeze(0)
}

// argument returns the row of an operand that each edge reads.
func (l *lowering) argument(a *Array) *tensor.Node {
	switch {
	case a.Target == abi.Src:
		return l.inputs[a].Take(l.Src)
	case a.Target == abi.Dst:
		return l.inputs[a].Take(l.Dst)
	case a.Target == abi.Edge:
		return l.inputs[a]
	case a.IsLookup:
		return l.inputs[a].Take(tensor.Index{Entries: l.keys[a.Target]})
	}
	return l.table(a)
}

// Gradient adds an input for the gradient of each result, and returns the gradients of the first so many operands.
func (l *Lowered) Gradient(operands int) []*tensor.Node {
	var seeds []*tensor.Node
	for i, result := range l.Results {
		seeds = append(seeds, l.Input(fmt.Sprint("gradOut", i), tensor.TypesOf(result.Storage), result.Dims...))
	}
	return tensor.Gradient(l.Results, seeds, l.Operands[:operands])
}

// Tangent adds an input for the change of each operand, and makes the results' changes the results.
// If those are to be differentiated, their gradient is the change of the function's own gradient.
func (l *Lowered) Tangent(isDifferentiated bool) {
	if isDifferentiated {
		l.Results = tensor.ForHigherOrder(l.Results)
	}
	changes := tensor.Each(l.Operands, func(o *tensor.Node) *tensor.Node {
		return l.Input(o.Name+"_change", o.Types, o.Dims...)
	})
	l.Results = tensor.Tangent(l.Results, l.Operands, changes)
	l.Operands = append(l.Operands, changes...)
}
