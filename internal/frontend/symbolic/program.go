package symbolic

import (
	"fmt"

	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/lower"
	"github.com/edgewise/edgewise/internal/tensor/passes"
	"github.com/edgewise/edgewise/shape"
)

// Mode says which derivative a program computes.
type Mode uint8

// The modes of package autodiff.
const (
	Primal Mode = iota
	ForwardMode
	ReverseMode
	HessianVector
)

// Options says how a function is prepared for sessions.
type Options struct {
	Mode Mode
	// ConstantParameters gives no captured parameter a derivative.
	ConstantParameters bool
	// KeepsRowGradients lets [Scope.Lookup] keep a table's gradient by row.
	KeepsRowGradients bool
	// WithoutPrimal drops the work that only the function's value needs.
	WithoutPrimal bool
	// OwnBuffers gives each value memory of its own.
	OwnBuffers bool
}

// Program is a function with its derivative, compiled. It is immutable.
type Program struct {
	*lower.Compiled
	Leaves  []*Leaf
	Callees []*Callee
	// Sources says where a run finds each of the compiled program's inputs.
	Sources []Source
	// ValueType is the type of the function's value.
	ValueType Type
	Results

	scope *Scope
	// valueDims is the shape of the value, in the scope's builder.
	valueDims []tensor.Size
	// atomBounds has the bounds of atoms in the compiled program's builder.
	atomBounds map[*tensor.Node]shape.Dim
}

// Output is the place of a result among the compiled program's outputs, or None.
type Output int

// None stands for a result that the program does not have.
const None Output = -1

// Results says which of a program's outputs is which.
type Results struct {
	// Value is the function's value, and Tangent its change in forward mode.
	Value, Tangent Output
	// OfLeaves has an entry for each leaf.
	OfLeaves []LeafResults
}

// LeafResults holds the outputs that belong to a leaf.
type LeafResults struct {
	// Written is what the function writes to the leaf.
	Written Output
	// Shadow is the leaf's gradient, the tangent of what is written to it, or its part of a Hessian's product.
	Shadow  Output
	Lookups []RowGradient
}

// RowGradient holds the index of one lookup in a table, and the gradient of the rows that were looked up.
type RowGradient struct {
	Index, Gradient Output
	IndexType       Type
}

// Role says what an input of a program is.
type Role uint8

const (
	// LeafArray is the array of an argument or a parameter.
	LeafArray Role = iota
	// LeafShadow is the shadow of such an array.
	LeafShadow
	// Seed is the gradient of the function's value.
	Seed
	// EdgeList is a graph.
	EdgeList
	// Integers come from [Program.Bind].
	Integers
)

// Source says where a run finds an input.
type Source struct {
	Role  Role
	Leaf  int
	Graph GraphKey

	compute func(Arguments) ([]int64, error)
	// where is the op that has asked for the integers.
	where string
	// traced is the input in the scope's builder.
	traced *tensor.Node
}

// Prepare traces a function, differentiates it and compiles it.
func Prepare(f func(*Scope) Value, arguments []Declaration, o Options) (p *Program, err error) {
	s := newScope(tensor.NewBuilder())
	s.numArgs = len(arguments)
	s.keepsRowGradients = o.KeepsRowGradients
	if o.ConstantParameters {
		s.parameterActivity = Constant
	}
	for _, d := range arguments {
		if d.IsGraph {
			s.graphCounts = append(s.graphCounts, d.Bounds...)
		}
	}
	for i, d := range arguments {
		s.declare(&Leaf{Declaration: d, Name: fmt.Sprint("argument ", i)})
	}

	value, err := s.trace(f)
	if err != nil {
		return nil, err
	}
	if o.Mode != Primal && !value.DType.IsFloat() {
		return nil, fmt.Errorf("%s: the result is not a float, so it has no derivative", value.node.Where)
	}

	defer tensor.Catch(&err)
	p = &Program{Leaves: s.leaves, Callees: s.callees, ValueType: value.Type, scope: s, valueDims: value.node.Dims}
	d := newDerivation(s, o)
	p.Results = d.results(value.node)
	return p, p.compile(d)
}

// trace runs the function, after which the scope takes no more operations.
func (s *Scope) trace(f func(*Scope) Value) (*array, error) {
	value := s.resolve(f(s))
	s.isClosed = true
	return value, s.err
}

// compile leaves out the inputs that no output reads, so that no run has to provide them.
func (p *Program) compile(d *derivation) (err error) {
	live := d.copyInto(tensor.NewBuilder(), false)
	outputs := tensor.Each(d.outputs, live.Node)
	live.addChecks()

	// A seed's shape is checked even if nothing else needs its lengths.
	for _, in := range live.builder.Inputs {
		p.Sources = append(p.Sources, live.sources[in])
		if in.DependsOn == flow.Seeded {
			outputs = append(outputs, in.Count().Atoms()...)
		}
	}
	p.atomBounds = live.atomBounds
	p.Compiled, err = passes.Compile(live.builder, outputs, d.passes)
	return err
}

// Memory returns the number of a session's buffers, and the bytes that they can grow to.
func (p *Program) Memory() (buffers, peakBytes int) {
	largest := map[int]float64{}
	for array := len(p.Inputs); array < len(p.Arrays); array++ {
		n, slot := p.Nodes[array], p.Arrays[array].Slot
		largest[slot] = max(largest[slot], float64(boundsOf(n.Count(), p.atomBounds).Max)*float64(n.Storage.Size()))
	}
	var total float64
	for _, bytes := range largest {
		total += bytes
	}
	return len(largest), saturate(total)
}
