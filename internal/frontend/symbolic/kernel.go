package symbolic

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/kernelname"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/elementwise"
	"github.com/edgewise/edgewise/internal/tensor/operation"
	"github.com/edgewise/edgewise/shape"
)

// The names of the messages, as in the table of kernels.
const (
	CopyOp = kernelname.Copy
	AddOp  = "add"
	SubOp  = "sub"
	MulOp  = "mul"
	DivOp  = "div"
	DotOp  = "dot"
)

var messageFormulas = map[string]*expr.Expr{
	CopyOp: first,
	AddOp:  expr.Add(first, second),
	SubOp:  expr.Sub(first, second),
	MulOp:  expr.Mul(first, second),
	DivOp:  expr.Div(first, second),
	DotOp:  expr.Mul(first, second),
}

// Kernel is a binary reduce.
type Kernel struct {
	Message string
	Reducer abi.Reducer
	// Targets has an entry for each operand. A mapping may be absent, and is otherwise from index.Copy.
	Targets       []abi.Target
	Mappings      [2]index.List
	OutputMapping index.List
	OutputRows    int
	Fill          *float64
}

// Op returns the kernel as an op on a graph.
func (k Kernel) Op() Op {
	name := kernelname.Name{Op: k.Message, Targets: k.Targets, Reducer: k.Reducer}
	return Op{Name: name.String(), Infer: k.infer, Build: k.build}
}

// resultAxis returns what the result has a row for, before any mapping.
func (k Kernel) resultAxis() abi.Target {
	if k.Reducer == abi.None {
		return abi.Edge
	}
	return abi.Dst
}

func (k Kernel) infer(in []Type, graph shape.Bounds) (Type, error) {
	err := sameFloats(in...)
	for i, t := range in {
		if k.Mappings[i].Absent() || t.rank() == 0 {
			err = cmp.Or(err, CheckRows(t, k.Targets[i], graph))
		} else {
			err = cmp.Or(err, checkMapping(k.operandName(i), k.Mappings[i], k.Targets[i], graph, 0, t.Bounds[0].Max))
		}
	}
	if err != nil {
		return Type{}, err
	}

	row, err := messageRow(in)
	if err != nil {
		return Type{}, err
	}
	if k.Message == DotOp && len(row) > 0 {
		row[len(row)-1] = shape.Fixed(1)
	}
	rows := graph[k.resultAxis()]
	if !k.OutputMapping.Absent() {
		rows = shape.Fixed(k.OutputRows)
		err = k.checkOutputMapping(graph)
	}
	return in[0].WithBounds(append(shape.Bounds{rows}, row...)...), err
}

func (k Kernel) operandName(i int) string {
	if len(k.Targets) == 1 {
		return "operand"
	}
	return [...]string{"lhs", "rhs"}[i]
}

func messageRow(in []Type) (shape.Bounds, error) {
	lhs, rhs := in[0].Bounds, in[len(in)-1].Bounds
	row, err := shape.BroadcastBounds(lhs[1:], rhs[1:])
	if err != nil {
		return nil, fmt.Errorf("the rows of shapes %v and %v do not broadcast", lhs, rhs)
	}
	return row, nil
}

// checkMapping wants an entry for each of the target's, from the lowest up to the number of rows.
func checkMapping(name string, mapping index.List, target abi.Target, graph shape.Bounds, lowest, rows int) error {
	if !MayEqual(shape.Fixed(mapping.Len()), graph[target]) {
		return fmt.Errorf("%s mapping has %d entries, want one for each of the graph's %v %s",
			name, mapping.Len(), graph[target], nouns[target])
	}
	_, err := mapping.Within(name+" mapping", lowest, rows, true)
	return err
}

func (k Kernel) checkOutputMapping(graph shape.Bounds) error {
	err := checkMapping("output", k.OutputMapping, k.resultAxis(), graph, index.Skip, k.OutputRows)
	if err != nil || k.Reducer != abi.None {
		return err
	}
	edgeOf := map[int]int{}
	for edge, row := range k.OutputMapping.Ints() {
		if other, isTaken := edgeOf[row]; isTaken && row != index.Skip {
			return fmt.Errorf("output mapping sends edges %d and %d to row %d, "+
				"but per-edge results may not share a row", other, edge, row)
		}
		edgeOf[row] = edge
	}
	return nil
}

func (k Kernel) build(c *Context) *tensor.Node {
	message := operation.Message{
		Formula:   messageFormulas[k.Message],
		Operands:  k.operandsOfEdges(c),
		Contracts: k.Message == DotOp,
	}
	if k.Reducer == abi.None && k.OutputMapping.Absent() {
		return operation.Apply(message).Result
	}

	r := operation.Reduction{Message: message, Groups: c.Graph.groups(), Reducer: k.Reducer}
	switch {
	case k.Fill != nil:
		r.Fill = *k.Fill
	case k.Reducer == abi.Prod:
		r.Fill = 1
	}
	if k.OutputMapping.Absent() {
		return c.reduce(r)
	}

	// What the mapping drops goes to one more row, which the entry -1 names.
	rows := tensor.Fixed(k.OutputRows)
	r.Index = c.mapped("output", k.OutputMapping, k.resultAxis())
	r.Index.Wraps = true
	r.Rows = rows.Plus(tensor.One)
	return c.reduce(r).Slice(0, nil, rows)
}

func (e *Edges) groups() operation.Groups {
	return operation.Groups{Index: e.Ends[abi.Dst], Rows: e.Nodes[abi.Dst]}
}

// operandsOfEdges gives each operand a row for each edge, with the axes of a message.
func (k Kernel) operandsOfEdges(c *Context) []*tensor.Node {
	row, _ := messageRow(c.Types) // Infer has accepted them.
	operands := make([]alignment, len(c.In))
	for i, x := range c.In {
		bounds := slices.Clone(c.Types[i].Bounds)
		for x.Rank() <= len(row) {
			x = x.Unsqueeze(1)
			bounds = slices.Insert(bounds, 1, shape.Fixed(1))
		}
		if k.Mappings[i].Absent() {
			x = c.ofEdges(x, k.Targets[i])
		} else {
			x = x.Take(c.mapped(k.operandName(i), k.Mappings[i], k.Targets[i]))
		}
		bounds[0] = c.Graph.bounds[abi.Edge]
		operands[i] = alignment{x, bounds}
	}
	return c.broadcast(append(shape.Bounds{c.Graph.bounds[abi.Edge]}, row...), 0, operands...)
}

// ofEdges returns each edge's row of an operand.
func (c *Context) ofEdges(x *tensor.Node, target abi.Target) *tensor.Node {
	x = c.WithRows(x, c.Graph.size(target))
	if target == abi.Edge {
		return x
	}
	return x.Take(c.Graph.Ends[target])
}

// mapped returns the index that leads each edge to its row through a mapping.
func (c *Context) mapped(name string, mapping index.List, target abi.Target) tensor.Index {
	if c.IsWhole() {
		tensor.Fail("%w", errOpaque)
	}
	entries := c.scope.integers(name+" mapping", c.Graph.size(target), func(Arguments) ([]int64, error) {
		return index.Entries[int64](mapping), nil
	})
	return tensor.Index{Entries: c.ofEdges(entries, target)}
}

// reduce has the kernels' meaning in a session. A whole graph gets the forms that PyG's models export, which the
// passes for samples and neighbourhoods know.
func (c *Context) reduce(r operation.Reduction) *tensor.Node {
	if !c.IsWhole() {
		return operation.Reduce(r).Result
	}
	switch messages := operation.Apply(r.Message).Result; r.Reducer {
	case abi.Max:
		return c.Graph.sharedExtreme(messages, flow.Max, r.Fill)
	case abi.Min:
		return c.Graph.sharedExtreme(messages, flow.Min, r.Fill)
	case abi.Mean:
		// The sum of a row without edges is the fill, which is then divided by 1.
		sums := messages.Fold(flow.Add, r.Index, r.Rows, r.Fill)
		return sums.Over(operation.WithRank(c.Graph.Degrees().Compute(flow.Max, c.Integer(1)), sums.Rank()))
	default:
		return operation.Reduce(r).Result
	}
}

// sharedExtreme shares the gradient of a maximum or a minimum among the edges that tie, as PyG does.
func (e *Edges) sharedExtreme(messages *tensor.Node, f flow.Function, fill float64) *tensor.Node {
	dst := e.Ends[abi.Dst]
	extremes := messages.Fold(f, dst, e.Nodes[abi.Dst], fill)
	hasWon := tensor.Map(elementwise.Indicator(expr.Equal(first, second)), messages, extremes.Take(dst)).Detach()
	winners := e.Sum(hasWon, abi.Dst).Apply(flow.Max, messages.Number(1))
	return extremes.Surrogate(e.Sum(messages.Times(hasWon), abi.Dst).Over(winners))
}
