package cuda

import (
	"cmp"
	"fmt"

	"github.com/edgewise/edgewise/internal/compute/engine"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/gpu/executor"
	"github.com/edgewise/edgewise/internal/gpu/ptx"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/internal/tensor"
)

// This file makes the inputs of a plan's programs, and notes where a run finds each.

// description is a plan's operation in the primitives of package tensor.
type description struct {
	builder *tensor.Builder
	// lengths has the value of each symbol. Symbols keep the numbers of rows out of the kernels.
	lengths map[*tensor.Node]int
	// edges counts the edges that reach the result. kept lists them, unless all edges do.
	edges tensor.Size
	kept  index.List
	// destinationCount is one symbol for all that has a row for each, so that a fold can read such a row once.
	destinationCount tensor.Size

	indices map[*executor.List]*tensor.Node
	// ownLists come from mappings, and are freed with the plan.
	ownLists []*executor.List
	// leaves has the input of each operand.
	leaves []*tensor.Node
	// codes has a ptx.EdgeCode for each edge, and mask has dropout's factors. A node is nil if there is no need.
	codes, mask derived
}

// derived is an input that the plan itself fills.
type derived struct {
	node   *tensor.Node
	memory executor.Buffer
}

// takeOperands lets the CPU's plan check the operands, so that both devices accept the same calls.
func (p *Plan) takeOperands(
	operands []Operand, names []string, check func([]engine.Operand) (*engine.Plan, error),
) error {
	var placeholders []engine.Operand
	for i, o := range operands {
		if err := o.array.check(names[i], p.device); err != nil {
			return err
		}
		placeholder := engine.Operand{Array: o.array.placeholder(), Target: o.target, Mapping: o.mapping}
		placeholders = append(placeholders, placeholder)
		p.operands = append(p.operands, o.array)
	}
	checked, err := check(placeholders)
	if err != nil {
		return err
	}
	_, p.outputDims = checked.Output()
	for _, a := range p.operands {
		if err := executor.CheckRows(a.dims[0], p.outputDims[0]); err != nil {
			return err
		}
	}

	p.dtype = p.operands[0].dtype
	p.names = names[:len(operands)]
	p.builder = tensor.NewBuilder()
	p.leaves = make([]*tensor.Node, len(operands))
	p.lengths = map[*tensor.Node]int{}
	p.indices = map[*executor.List]*tensor.Node{}
	p.edges = p.length(p.graph.NumEdges())
	p.destinationCount = p.length(p.graph.NumDst())
	return nil
}

// length returns a new symbol with the given value.
func (d *description) length(value int) tensor.Size {
	size := d.builder.Symbol(fmt.Sprint("length", len(d.lengths)))
	d.lengths[size.Atoms()[0]] = value
	return size
}

func (d *description) keepEdges(numbers index.List) {
	d.kept = numbers
	d.edges = d.length(numbers.Len())
}

// dimsOf returns the shape of an input in numbers.
func (d *description) dimsOf(input *tensor.Node) []int {
	dims := make([]int, input.Rank())
	for axis, size := range input.Dims {
		dims[axis], _ = size.Constant()
		if size.IsOpen() {
			dims[axis] = d.lengths[size.Atoms()[0]]
		}
	}
	return dims
}

func (p *Plan) floats() dtype.Type { return dtype.Type(p.dtype) }

// addInput adds an input that is stored in the given type.
func (d *description) addInput(name string, t dtype.Type, dims ...tensor.Size) *tensor.Node {
	return d.builder.Input(name, tensor.Types{Type: t, Storage: t}, dims...)
}

// addOperand returns the operand's row for each edge, with the given shape.
func (p *Plan) addOperand(number int, o Operand, row []int) *tensor.Node {
	isInOrder := o.target == abi.Edge && o.mapping.Absent() && p.kept.Absent()
	dims := []tensor.Size{p.edges}
	switch {
	case o.target == abi.Dst && o.mapping.Absent():
		dims[0] = p.destinationCount
	case !isInOrder:
		dims[0] = p.length(o.array.dims[0])
	}
	for _, length := range row {
		dims = append(dims, tensor.Fixed(length))
	}
	p.leaves[number] = p.addInput(p.names[number], p.floats(), dims...)
	if isInOrder {
		return p.leaves[number].Widened()
	}
	return p.leaves[number].Take(p.rowsOf(o.target, o.mapping))
}

// rowsOf returns the index that leads each edge to its row. The mapping may be absent.
func (p *Plan) rowsOf(target abi.Target, mapping index.List) tensor.Index {
	var list *executor.List
	if target != abi.Edge && mapping.Absent() && p.kept.Absent() {
		list = p.graph.ends[target]
	} else {
		nodes := p.graph.host.Rows(target)
		list = executor.NewList(index.Build(p.keptEdges(), false, func(i int) int {
			return mapping.Map(nodes.Map(p.kept.Map(i)))
		}))
		p.ownLists = append(p.ownLists, list)
	}
	if p.indices[list] == nil {
		p.indices[list] = p.addInput("index", dtype.I64, p.edges)
	}
	return tensor.Index{Entries: p.indices[list]}
}

func (d *description) keptEdges() int { return d.lengths[d.edges.Atoms()[0]] }

func (p *Plan) addCodes() (*tensor.Node, error) {
	if p.graph.NumEdges() > ptx.MostCodedEdges {
		return nil, fault.TooLarge(fmt.Errorf("on a GPU, max and min take at most %d edges", ptx.MostCodedEdges))
	}
	p.codes.node = p.addInput("codes", p.floats().Wide(), p.edges)
	return p.codes.node, nil
}

// fillCodes uploads the edges' codes when a program first reads them.
func (p *Plan) fillCodes() error {
	if p.codes.memory.Address != 0 {
		return nil
	}
	words := p.floats().Wide().Size() / 4
	codes := make([]uint32, words*p.keptEdges())
	for i := range p.keptEdges() {
		codes[words*i] = ptx.EdgeCode(p.kept.Map(i))
	}
	return executor.Fill(p.device.raw(), &p.codes.memory, codes)
}

func (p *Plan) addMask(heads int) *tensor.Node {
	p.mask.node = p.addInput("mask", p.floats().Wide(), p.edges, tensor.Fixed(heads), tensor.One)
	return p.mask.node
}

func (p *Plan) drawMask(seed uint64) error {
	if p.mask.node == nil {
		return nil
	}
	dims := p.dimsOf(p.mask.node)
	t := p.mask.node.Storage
	count := dims[0] * dims[1]
	if err := p.device.raw().Reserve(&p.mask.memory, count*t.Size()); err != nil {
		return err
	}
	kernel := ptx.DropoutMask(t, dims[1], p.settings.Dropout)
	return p.device.raw().RunForEach(kernel, count, uint64(p.mask.memory.Address), seed)
}

// setInputs gives a runner the inputs that all of the plan's programs have.
func (p *Plan) setInputs(r *executor.Runner) {
	for symbol, value := range p.lengths {
		flow.SetIntegers(r.Host, symbol.Position, []int{value}, nil)
	}
	for list, input := range p.indices {
		r.SetList(input.Position, list)
	}
	for i, leaf := range p.leaves {
		r.SetFloats(leaf.Position, p.operands[i].address, p.dimsOf(leaf))
	}
	for _, d := range []*derived{&p.codes, &p.mask} {
		if d.node != nil {
			r.SetFloats(d.node.Position, d.memory.Address, p.dimsOf(d.node))
		}
	}
}

func (d *description) free() error {
	err := cmp.Or(d.codes.memory.Free(), d.mask.memory.Free())
	for _, list := range d.ownLists {
		err = cmp.Or(err, list.Free())
	}
	return err
}
