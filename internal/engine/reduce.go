package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/dtype"
	"github.com/edgewise/edgewise/internal/half"
	"github.com/edgewise/edgewise/internal/index"
	"github.com/edgewise/edgewise/internal/strided"
	"github.com/edgewise/edgewise/internal/topology"
	"github.com/edgewise/edgewise/shape"
)

// Operand is an array with a row for each source, destination or edge.
type Operand struct {
	Array  *strided.Array
	Target abi.Target
	// Mapping, from index.Copy, holds the row to read in place of each of those.
	Mapping index.List
}

// side is a checked operand.
type side struct {
	*slot
	grad    *slot
	role    abi.Role
	target  abi.Target
	mapping index.List
	// offsets holds where each run starts in its rows.
	offsets []int
	// These are built when they are first wanted.
	gradient runner
	tangent  *pass
}

// runner is a pass, or something that stands in for one.
type runner interface {
	run(ctx context.Context, out *buffer, accumulate bool) error
}

// reduction is DGL's binary reduce.
type reduction struct {
	*env
	*slots
	key    abi.Key
	layout layout
	sides  []*side

	// result is what the output has a row for, before outputMapping.
	result        abi.Target
	outputMapping index.List
	// groups has a row for each of the output's.
	groups topology.Grouping
	fill   float64

	// plain only computes. saving also fills the states that gradients read.
	plain  runner
	saving *pass
	symbol string
	// stateIsFresh is true if the latest forward pass was a saving one.
	stateIsFresh bool
	winners      *pass
}

// NewReduce plans the named op. It takes the operands that the op reads, lhs first.
func NewReduce(g *topology.Graph, opName string, reducer abi.Reducer, operands []Operand, opts Options) (*Plan, error) {
	names := []string{"lhs", "rhs"}
	if len(operands) == 1 {
		names[0] = "operand"
	}
	for i, o := range operands {
		if err := checkOperand(names[i], o.Array, names[0], operands[0].Array); err != nil {
			return nil, err
		}
	}
	e, err := newEnv(g, operands[0].Array.Type(), opts)
	if err != nil {
		return nil, err
	}
	r := &reduction{env: e, result: abi.Dst}
	r.key = abi.Key{DType: e.data, Index: e.index, Op: e.catalog.OpNamed(opName), Reducer: reducer}
	if reducer == abi.None {
		r.result = abi.Edge
	}
	if err := r.takeOperands(names, operands); err != nil {
		return nil, err
	}
	if err := r.shapeOutput(opts); err != nil {
		return nil, err
	}
	if err := r.planForward(opts); err != nil {
		return nil, err
	}
	return e.newPlan(r.slots, r, opts), nil
}

var targetNouns = [abi.NumTargets]string{abi.Src: "source node", abi.Dst: "destination node", abi.Edge: "edge"}

func checkRows(g *topology.Graph, name string, a *strided.Array, target abi.Target) error {
	if rows, want := a.Dims()[0], g.Count(target); rows != want {
		return fmt.Errorf("%s has %d rows, want %d: one for each %s", name, rows, want, targetNouns[target])
	}
	return nil
}

// checkMapping returns the mapping in the graph's index type.
func checkMapping(g *topology.Graph, name string, mapping index.List, target abi.Target, lowest, rows int) (index.List, error) {
	if want := g.Count(target); mapping.Len() != want {
		return index.List{}, fmt.Errorf("%s has %d entries, want %d: one for each %s", name, mapping.Len(), want, targetNouns[target])
	}
	if index.NeedsWide(rows) && !g.Wide() {
		return index.List{}, fmt.Errorf("%s leads to %d rows, which needs a graph with int64 indices", name, rows)
	}
	return mapping.Within(name, lowest, rows, g.Wide())
}

func (r *reduction) takeOperands(names []string, operands []Operand) (err error) {
	op := r.catalog.Ops[r.key.Op]
	for i, o := range operands {
		s := &side{slot: newInput(names[i], o.Array, o.Target == abi.Edge), role: abi.LHS, target: o.Target}
		if o.Mapping.Absent() {
			err = checkRows(r.graph, s.name, o.Array, o.Target)
		} else {
			s.mapping, err = checkMapping(r.graph, s.name+" mapping", o.Mapping, o.Target, 0, s.dims[0])
		}
		if err != nil {
			return err
		}
		if i == 1 || !op.UsesLHS {
			s.role = abi.RHS
		}
		r.sides = append(r.sides, s)
	}
	lhs, rhs := r.sides[0], r.sides[len(r.sides)-1]
	if r.layout, err = newLayout(lhs.dims[1:], rhs.dims[1:], op.Contracts); err != nil {
		return err
	}
	if len(r.sides) == 2 && r.layout.length == 1 && r.layout.ndim == abi.NoBroadcast && !op.Contracts {
		// Two scalars fit any form, and this one has the tuned loops.
		r.layout.form, r.layout.ndim = abi.VectorScalar, abi.UpTo2
	}
	lhs.offsets, rhs.offsets = r.layout.lhs, r.layout.rhs
	r.key.LHS, r.key.RHS, r.key.NDim = lhs.target, rhs.target, r.layout.ndim
	return nil
}

// shapeOutput groups the edges by their row in the output, and makes the slots.
func (r *reduction) shapeOutput(opts Options) (err error) {
	if opts.OutputMapping.Absent() {
		r.groups = r.naturalGroups(r.result, r.catalog.Ops[r.key.Op].Contracts)
	} else if err := r.mapOutput(opts); err != nil {
		return err
	}
	var inputs []*slot
	for _, s := range r.sides {
		inputs = append(inputs, s.slot)
	}
	if r.slots, err = newSlots(inputs, slices.Concat(shape.Shape{r.groups.Rows}, r.layout.result), r.result == abi.Edge); err != nil {
		return err
	}
	for i, s := range r.sides {
		s.grad = r.grads[i]
	}
	return nil
}

// naturalGroups groups the edges by a target. Small per-edge results are
// cheaper to scatter than the destinations' rows are to gather.
func (r *reduction) naturalGroups(target abi.Target, smallResult bool) topology.Grouping {
	readsDst := r.result == abi.Dst || r.key.LHS == abi.Dst || r.key.RHS == abi.Dst
	if target == abi.Edge && smallResult && readsDst && r.layout.length > 1 {
		return r.graph.By(abi.Dst).PerEdge()
	}
	return r.graph.By(target)
}

func (r *reduction) mapOutput(opts Options) (err error) {
	if err := topology.CheckCount("the output mapping's number of rows", opts.OutputRows); err != nil {
		return err
	}
	r.outputMapping, err = checkMapping(r.graph, "output mapping", opts.OutputMapping, r.result, index.Skip, opts.OutputRows)
	if err != nil {
		return err
	}
	r.groups = r.graph.ByKey(r.outputRows(), opts.OutputRows)
	for row := 0; row < r.groups.Rows && r.result == abi.Edge; row++ {
		if first := r.groups.Offset(row); r.groups.Degree(row) > 1 {
			return fmt.Errorf("output mapping sends edges %d and %d to row %d, but per-edge results may not share a row",
				r.groups.Order.Map(first), r.groups.Order.Map(first+1), row)
		}
	}
	return nil
}

// outputRows returns each edge's row in the output, or index.Skip.
func (r *reduction) outputRows() index.List { return r.outputMapping.Take(r.graph.Rows(r.result)) }

func (r *reduction) planForward(opts Options) (err error) {
	switch {
	case opts.Fill != nil && r.data.Size() == 2:
		r.fill = float64(half.RoundToOdd(*opts.Fill))
	case opts.Fill != nil:
		r.fill = *opts.Fill
	case r.key.Reducer == abi.Prod:
		r.fill = 1
	}
	if opts.Primal != nil {
		r.saving, r.stateIsFresh = opts.Primal.op.(*reduction).saving, true
	}
	if opts.DerivativesOnly {
		return nil
	}
	if opts.Winners != nil {
		if r.key.Reducer != abi.Max && r.key.Reducer != abi.Min {
			return fmt.Errorf("winners were asked of the reducer %v, want max or min", r.key.Reducer)
		}
		r.extra = newSlot("winners", dtype.I64, r.output.dims, false)
		if err := r.extra.checkWritable(opts.Winners); err != nil {
			return err
		}
		r.extra.hold(opts.Winners)
	}
	if !r.savesState() || !opts.Keep && r.extra == nil {
		p := r.forwardPass(abi.Compute)
		r.plain = p.tuned()
		r.symbol = p.main.code.Name()
		return nil
	}
	if err := r.planSaving(); err != nil {
		return err
	}
	if r.symbol = r.saving.main.code.Name(); r.extra != nil {
		r.winners = r.winnersPass()
	}
	return nil
}

func (r *reduction) forwardPass(stage abi.Stage) *pass {
	p := r.newPass(r.groups, r.edgeBytes())
	given := roles{}
	for _, s := range r.sides {
		given[s.role] = p.readMapped(&s.buffer, s.target, s.mapping).from(s.offsets)
	}
	p.computeRows(r.catalog.Lookup(r.key, stage, r.layout.form), runs{r.layout.length, r.layout.out}, r.output.width, given)
	p.fill = r.fill
	if r.key.Reducer == abi.Mean {
		p.mode = abi.Average
	}
	return p
}

// computeRows is compute for a table entry, which may offer a map as well as a fold.
func (p *pass) computeRows(variants []abi.Code, r runs, width int, given roles) {
	perEdge := p.rows.Offsets.Absent()
	if !perEdge || r.revisits() {
		variants = slices.DeleteFunc(variants, func(c abi.Code) bool { return c.Fold == abi.NoFold })
	}
	p.compute(variants, r, width, given)
	if perEdge {
		p.inUserOrder()
	}
}

// edgeBytes estimates one edge's work by its widest row.
func (r *reduction) edgeBytes() int {
	widest := max(len(r.layout.out)*r.layout.length, r.output.width)
	for _, s := range r.sides {
		widest = max(widest, s.width)
	}
	return widest * r.wide.Size()
}

func (r *reduction) forward(ctx context.Context) error {
	if r.plain != nil {
		return r.plain.run(ctx, &r.output.buffer, false)
	}
	err := r.saving.run(ctx, &r.output.buffer, false)
	if r.stateIsFresh = err == nil; err != nil || r.winners == nil {
		return err
	}
	return r.winners.run(ctx, nil, false)
}

func (r *reduction) kernel() string { return r.symbol }
