package partition

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/sys/columnar"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/internal/sys/opened"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/ndarray"
)

// Propagation folds the rows of each node's sources, several times over. The nodes' input is called x.
type Propagation struct {
	// Hops is from 1 to 100.
	Hops int
	// Width is the length of a row, which [Width] finds.
	Width int
	// DType is f32 or f64.
	DType ndarray.DType
	// Reduce is sum, which is the default, or mean, max or min. A node without edges gets zeros.
	Reduce string
	// Normalize may be row, to divide each message by its destination's number of incoming edges,
	// or sym, to divide it by the root of that at both ends.
	Normalize string
	// SelfLoops adds one to each node that lacks one. With sym, a node that has several keeps one.
	SelfLoops bool
}

const (
	featureName         = "x"
	mostHops, mostWidth = 100, 1 << 22
)

var reducers = map[string]flow.Function{"sum": flow.Add, "mean": flow.Add, "max": flow.Max, "min": flow.Min}

// Propagate plans a propagation in the place of a model.
func Propagate(o Propagation, g Graph) (*Plan, error) {
	o.Reduce = cmp.Or(o.Reduce, "sum")
	if err := o.check(); err != nil {
		return nil, fault.Invalid(err)
	}
	b := tensor.NewBuilder()
	x := b.Input(featureName, tensor.TypesOf(dtype.Type(o.DType)), b.Symbol("N"), tensor.Fixed(o.Width))
	edges := b.Input("edges", tensor.TypesOf(dtype.I64), tensor.Fixed(2), b.Symbol("E"))
	p, err := newPlan([]*tensor.Node{x, edges}, o.build(x, edges), g)
	return p, fault.Invalid(err)
}

func (o Propagation) check() error {
	switch _, isKnown := reducers[o.Reduce]; {
	case o.Hops < 1 || o.Hops > mostHops:
		return fmt.Errorf("there are %d hops, want 1 to %d", o.Hops, mostHops)
	case o.Width < 1 || o.Width > mostWidth:
		return fmt.Errorf("the width is %d, want 1 to %d", o.Width, mostWidth)
	case o.DType != ndarray.F32 && o.DType != ndarray.F64:
		return fmt.Errorf("the dtype is %v, want f32 or f64", o.DType)
	case !isKnown:
		return fmt.Errorf("the reducer is %q, want sum, mean, max or min", o.Reduce)
	case o.Normalize != "" && o.Normalize != "row" && o.Normalize != "sym":
		return fmt.Errorf("the normalisation is %q, want row or sym", o.Normalize)
	}
	return nil
}

func (o Propagation) build(x, edges *tensor.Node) *tensor.Node {
	src, dst := o.ends(edges, x.Rows())
	degree := x.Number(1).Broadcast(dst.Length()).Fold(flow.Add, dst, x.Rows(), 0).Unsqueeze(1)
	d := tensor.Arg(0)
	zero := expr.Const(0)
	one := expr.Const(1)
	inverse := tensor.Map(expr.Select(expr.Equal(d, zero), zero, expr.Div(one, d)), degree)

	before, after := x.Number(1), x.Number(1)
	switch o.Normalize {
	case "row":
		after = inverse
	case "sym":
		before = tensor.Map(expr.Sqrt(d), inverse)
		after = before
	}
	if o.Reduce == "mean" {
		after = after.Times(inverse)
	}
	for range o.Hops {
		x = x.Times(before).Take(src).Fold(reducers[o.Reduce], dst, x.Rows(), 0).Times(after)
	}
	return x
}

// ends returns the sources and the destinations, with any added self-loops.
func (o Propagation) ends(edges *tensor.Node, nodes tensor.Size) (src, dst tensor.Index) {
	src.Entries = edges.Select(0, nil)
	dst.Entries = edges.Select(0, tensor.One)
	if !o.SelfLoops {
		return src, dst
	}

	isLoop := src.Entries.Compute(flow.Equal, dst.Entries)
	none := edges.Integer(0)
	added := edges.Iota(nodes)
	if o.Normalize == "sym" {
		others := tensor.Index{Entries: isLoop.Compute(flow.Equal, none).Nonzero()}
		src.Entries = src.Entries.Take(others)
		dst.Entries = dst.Entries.Take(others)
	} else {
		looped := tensor.Index{Entries: dst.Entries.Take(tensor.Index{Entries: isLoop.Nonzero()})}
		loops := edges.Integer(1).Broadcast(looped.Length()).Fold(flow.Add, looped, nodes, 0)
		added = loops.Compute(flow.Equal, none).Nonzero()
	}
	src.Entries = tensor.Concat(0, src.Entries, added)
	dst.Entries = tensor.Concat(0, dst.Entries, added)
	return src, dst
}

// Width returns the width of the first row in a shard of nodes for a [Propagation], or 0 if it has no rows.
func Width(nodes *formats.File) (width int, err error) {
	found := errors.New("found")
	schema := columnar.Schema{Fields: []columnar.Field{{Name: featureName}}}
	if nodes.Format() == 0 {
		return 0, errNotOpen
	}
	err = opened.Records(nodes, schema, func(r *columnar.Record) error {
		width = len(r.Fields[0])
		return found
	})
	if errors.Is(err, found) {
		return width, nil
	}
	return 0, err
}
