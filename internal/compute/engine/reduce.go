package engine

import (
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/generated"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/exec"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/core/topology"
	"github.com/edgewise/edgewise/internal/sys/memory"
	"github.com/edgewise/edgewise/shape"
)

// Operand is an array with a row for each source, destination or edge.
type Operand struct {
	Array  *strided.Array
	Target abi.Target
	// Mapping, from index.Copy, holds the row to read in place of each of those.
	Mapping index.List
}

// reduction is DGL's binary reduce: a message whose kernels are an entry of the table.
type reduction struct {
	program.Message
	op   *abi.Op
	key  abi.Key
	form abi.Form
}

var reduceStages = exec.Stages{program.Scatter: exec.Scatter, program.Winners: exec.Winners}

// NewReduce plans an op. It takes the operands that the op reads, lhs first.
func NewReduce(g *topology.Graph, op *abi.Op, reducer abi.Reducer, operands []Operand, opts Options) (*Plan, error) {
	p := &Plan{graph: g}
	if err := p.takeOperands(operands); err != nil {
		return nil, err
	}
	host, err := newHost(g, opts, &generated.MessageHelpers, &reduceStages, p.inputs[0].Type)
	if err != nil {
		return nil, err
	}
	lhs, rhs := p.inputs[0], p.inputs[len(p.inputs)-1]
	l, err := newLayout(lhs.dims[1:], rhs.dims[1:], op.Contracts)
	if err != nil {
		return nil, err
	}
	if lhs != rhs && l.length == 1 && l.ndim == abi.NoBroadcast && !op.Contracts {
		// Two scalars fit any form, and this one has the tuned loops.
		l.form, l.ndim = abi.VectorScalar, abi.UpTo2
	}
	if err := p.shapeResult(reducer, l.result, opts); err != nil {
		return nil, err
	}

	r := &reduction{op: op, form: l.form, key: abi.Key{Reducer: reducer, LHS: lhs.Axis, RHS: rhs.Axis, NDim: l.ndim}}
	r.Message = program.Message{
		Signature: p.signature(), Kernels: r, Reducer: reducer, Runs: program.Runs{Length: l.length, Offsets: l.out},
		Fill: opts.Fill, Saves: opts.Keep, InEdgeOrder: l.length <= 1,
	}
	if op.UsesLHS {
		r.Uses = append(r.Uses, program.Use{Role: abi.LHS, Value: lhs.Value, Offsets: l.lhs})
	}
	if op.UsesRHS {
		r.Uses = append(r.Uses, program.Use{Role: abi.RHS, Value: rhs.Value, Offsets: l.rhs})
	}
	r.Complete()
	p.attach(r, host, opts)
	if err := p.checkEdgesHaveOwnRows(); err != nil {
		return nil, err
	}
	return p, p.prepare(opts)
}

var targetNouns = [abi.NumTargets]string{abi.Src: "source node", abi.Dst: "destination node", abi.Edge: "edge"}

func checkRows(g *topology.Graph, name string, a *strided.Array, target abi.Target) error {
	if rows, want := a.Dims()[0], g.Count(target); rows != want {
		return fmt.Errorf("%s has %d rows, want %d: one for each %s", name, rows, want, targetNouns[target])
	}
	return nil
}

// setMapping checks the mapping, and gives it to the slot in the graph's index type.
func (s *slot) setMapping(g *topology.Graph, mapping index.List, lowest int) (err error) {
	name := s.name + " mapping"
	if want := g.Count(s.Axis); mapping.Len() != want {
		return fmt.Errorf("%s has %d entries, want %d: one for each %s", name, mapping.Len(), want, targetNouns[s.Axis])
	}
	if index.NeedsWide(s.Rows) && !g.Wide() {
		return fmt.Errorf("%s leads to %d rows, which needs a graph with int64 indices", name, s.Rows)
	}
	s.Mapping, err = mapping.Within(name, lowest, s.Rows, g.Wide())
	return err
}

// takeOperands checks them under the given names, or those of a binary reduce.
func (p *Plan) takeOperands(operands []Operand, names ...string) (err error) {
	if names == nil {
		names = [][]string{{"operand"}, {"lhs", "rhs"}}[len(operands)-1]
	}
	for i, o := range operands {
		if err := checkOperand(names[i], o.Array, names[0], operands[0].Array); err != nil {
			return err
		}
		p.inputs = append(p.inputs, newInput(names[i], o.Array, o.Target))
	}
	for i := 0; i < len(operands) && err == nil; i++ {
		if o := operands[i]; o.Mapping.Absent() {
			err = checkRows(p.graph, names[i], o.Array, o.Target)
		} else {
			err = p.inputs[i].setMapping(p.graph, o.Mapping, 0)
		}
	}
	return err
}

func (p *Plan) shapeResult(reducer abi.Reducer, row shape.Shape, opts Options) error {
	axis := abi.Dst
	if reducer == abi.None {
		axis = abi.Edge
	}
	rows := p.graph.Count(axis)
	if !opts.OutputMapping.Absent() {
		rows = opts.OutputRows
		if err := memory.CheckCount("the output mapping's number of rows", rows); err != nil {
			return err
		}
	}
	if err := p.addOutput(slices.Concat(shape.Shape{rows}, row), axis); err != nil {
		return err
	}
	if !opts.OutputMapping.Absent() {
		if err := p.output.setMapping(p.graph, opts.OutputMapping, index.Skip); err != nil {
			return err
		}
	}
	if opts.Winners == nil {
		return nil
	}
	if reducer != abi.Max && reducer != abi.Min {
		return fmt.Errorf("winners were asked of the reducer %v, want max or min", reducer)
	}
	p.extra = newSlot("winners", dtype.I64, p.output.dims, abi.Dst)
	p.extra.Mapping, p.extra.array = p.output.Mapping, opts.Winners
	return p.extra.checkWritable(opts.Winners)
}

func (p *Plan) checkEdgesHaveOwnRows() error {
	if p.output.Axis != abi.Edge || p.output.Mapping.Absent() {
		return nil
	}
	groups := p.exec.ResultGroups()
	for row := range groups.Rows {
		if first := groups.Offset(row); groups.Degree(row) > 1 {
			const format = "output mapping sends edges %d and %d to row %d, but per-edge results may not share a row"
			return fmt.Errorf(format, groups.Order.Map(first), groups.Order.Map(first+1), row)
		}
	}
	return nil
}

// Computing implements program.Kernels.
func (r *reduction) Computing(saves bool) []abi.Variant {
	if saves {
		return r.op.Forward(r.key, abi.ComputeAndSave, r.form)
	}
	return r.op.Forward(r.key, abi.Compute, r.form)
}

// Deriving implements program.Kernels.
func (r *reduction) Deriving(operand int) []abi.Variant {
	key := r.key
	if r.Uses[operand].Role == abi.RHS {
		key.Pass = abi.GradRHS
		return r.op.Gradient(key, abi.DeriveRHS, r.form)
	}
	key.Pass = abi.GradLHS
	return r.op.Gradient(key, abi.DeriveLHS, r.form)
}
