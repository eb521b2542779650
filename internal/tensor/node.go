// Package tensor describes a whole model as a graph of a few primitive operations, and differentiates it.
//
// Nodes are immutable, and equal ones are the same pointer. Their first axis is their rows, which
// sweeps go over. So the constructors move the axis of nodes or edges to the front, and back in a view.
package tensor

import (
	"fmt"
	"iter"
	"slices"
	"strconv"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
)

// Node is an array.
type Node struct {
	*Builder
	// ID is greater than that of each node that this one needs.
	ID int
	Op Op
	Types
	Dims []Size
	Args []*Node
	// DependsOn has a bit for each change after which the node must be computed again.
	DependsOn flow.Changes
	// Where is the module that first made the node.
	Where string
	View  View

	// The remaining exported fields are attributes. The table of ops says which of them an op uses.

	// Name is an input's name, and Position is its place among the builder's inputs.
	Name     string
	Position int
	// IsFrozen marks an input of floats that stays the same from run to run.
	IsFrozen bool
	// Value is a number's value, and Size is a length's, or the rows that ranks are counted for.
	Value float64
	Size  Size
	// Formula is what a map computes, with an [Arg] for each operand.
	Formula *expr.Expr
	// Function is what integers are computed with, or how a reduction or a fold combines elements.
	Function flow.Function
	// Axis is the axis that an op works along.
	Axis int
	// Order holds, for each axis of a permutation, the operand's axis.
	Order []int
	// A slice takes every Stride-th place from Start on.
	Start  Size
	Stride int
	// Wraps lets a negative entry of an index count from the end.
	Wraps bool
	// Fill is the value of a fold's rows that no entry names.
	Fill float64
	// Transposed is true if a product's matrices are stored with their last two axes exchanged.
	Transposed bool
	// IsBF16 lets a product round its factors to bfloat16.
	IsBF16 bool
	// Descending reverses the order of a sort.
	Descending bool
	// Complaint is the error of a check that fails.
	Complaint string
	// Limit is how many times as large as its results a guard allows a row's terms to be.
	Limit float64
	// Rate is the chance that an element of a mask is zero.
	Rate float64
	// Callee is the function of a call, and Result says which of the function's results the node is.
	Callee *Callee
	Result int
	// IsFirstOrder marks a surrogate whose proxy gives only the first derivative.
	IsFirstOrder bool

	// isNatural is true of integers that cannot be negative.
	isNatural bool
	// readsFrozen is true of a frozen input, and of all that depends on one.
	readsFrozen bool
}

// Builder makes the nodes of one model. Its methods report bad operands through [Fail].
type Builder struct {
	Inputs []*Node
	// Checks must all hold, whichever results are wanted.
	Checks []*Node
	// Module is the Where of new nodes.
	Module string
	// SkipsUntakenBranches keeps the infinities of a branch that a select does not take out of all derivatives.
	// That is what a Go function with an if means, whereas PyTorch gives NaN.
	SkipsUntakenBranches bool

	masked    map[*Node]bool
	known     map[string]*Node
	regrouped map[regrouping]*Node
}

// NewBuilder returns a builder without nodes.
func NewBuilder() *Builder {
	return &Builder{known: map[string]*Node{}, regrouped: map[regrouping]*Node{}}
}

type failure struct{ error }

// Fail leaves for the nearest [Catch], which spares each constructor an error result.
func Fail(format string, args ...any) { panic(failure{fmt.Errorf(format, args...)}) }

// Catch must be deferred.
func Catch(err *error) {
	switch thrown := recover().(type) {
	case nil:
	case failure:
		*err = thrown.error
	default:
		panic(thrown)
	}
}

// The limits keep a damaged file from taking all the time or memory.
const mostNodes, mostAxes = 200_000, flow.MostAxes

// add returns the node that is equal to n, which may be new.
func (b *Builder) add(wanted Node) *Node {
	// Most nodes are known already, and those should cost no allocation.
	var room [128]byte
	key := wanted.appendKey(room[:0])
	if known := b.known[string(key)]; known != nil {
		return known
	}
	n := wanted
	if len(b.known) >= mostNodes || len(n.Dims) > mostAxes {
		Fail("the model has more than %d operations, or a tensor with more than %d axes", mostNodes, mostAxes)
	}
	n.Builder = b
	n.ID = len(b.known)
	n.Where = b.Module
	if n.View.Base == nil {
		n.View = View{Base: &n, Strides: Contiguous(n.Dims), KeepsRows: true}
	}
	b.known[string(key)] = &n
	n.findDependencies()
	return &n
}

// appendKey appends a text that is the same for two nodes exactly if they compute the same.
func (n *Node) appendKey(key []byte) []byte {
	key = append(key, byte(n.Op), byte(n.Type), byte(n.Storage))
	for _, length := range n.Dims {
		key = length.appendKey(key)
		key = append(key, ',')
	}
	for a := range ops[n.Op].uses.each() {
		key = append(key, ';')
		if text, isSet := n.describe(a, Size.String); isSet {
			key = append(key, text...)
		}
	}
	for _, arg := range n.Args {
		key = strconv.AppendInt(append(key, ' '), int64(arg.ID), 10)
	}
	return key
}

// ValueArgs returns the operands that the node's value comes from, which leaves out a surrogate's proxy.
func (n *Node) ValueArgs() []*Node {
	if n.Op == OpSurrogate {
		return n.Args[:1]
	}
	return n.Args
}

// Sizes yields all sizes that a node has: any among its attributes, and its shape.
func (n *Node) Sizes() iter.Seq[Size] {
	return func(yield func(Size) bool) {
		n.HasSize(func(size Size) bool { return !yield(size) })
	}
}

// HasSize reports whether one of [Node.Sizes] passes a test.
func (n *Node) HasSize(test func(Size) bool) bool {
	return test(n.Size) || test(n.Start) || slices.ContainsFunc(n.Dims, test)
}

// AppendAtoms appends the atoms of [Node.Sizes] to a list.
func (n *Node) AppendAtoms(atoms []*Node) []*Node {
	for size := range n.Sizes() {
		for _, t := range size {
			atoms = append(atoms, t.Of...)
		}
	}
	return atoms
}

func (n *Node) findDependencies() {
	n.DependsOn |= flow.Once
	n.readsFrozen = n.IsFrozen
	for _, operand := range n.ValueArgs() {
		n.dependOn(operand)
	}
	for size := range n.Sizes() {
		if length, isFixed := size.Constant(); isFixed && length < 0 && n.Op != OpLength {
			Fail("a tensor would have the shape %v", n.Dims)
		}
		for _, atom := range size.Atoms() {
			n.dependOn(atom)
		}
	}
	// What reads both weights and indices, as an embedding does, is a model's own work and no part of its graph.
	// It may then share sweeps with the other layers, and new weights leave the steps on the graph alone.
	if n.readsFrozen && n.DependsOn != flow.Once {
		n.DependsOn |= flow.Always
	}
	n.DependsOn = n.DependsOn.Latest()
}

func (n *Node) dependOn(other *Node) {
	n.DependsOn |= other.DependsOn
	n.readsFrozen = n.readsFrozen || other.readsFrozen
}

// Input adds an argument or a weight.
func (b *Builder) Input(name string, t Types, dims ...Size) *Node {
	if t.IsInteger() {
		return b.input(name, t, dims, flow.ChangeOf(len(b.Inputs)))
	}
	return b.input(name, t, dims, flow.Always)
}

// SeedInput adds an input of floats that only a derivative reads: an output's gradient, or an input's tangent.
// All that depends on a seed runs after the rest of the program, and can run again with other seeds.
// The shape may have any sizes.
func (b *Builder) SeedInput(name string, t Types, dims ...Size) *Node {
	return b.input(name, t, dims, flow.Seeded)
}

func (b *Builder) input(name string, t Types, dims []Size, changes flow.Changes) *Node {
	n := b.add(Node{Op: OpInput, Name: name, Position: len(b.Inputs), Types: t, Dims: dims, DependsOn: changes})
	b.Inputs = append(b.Inputs, n)
	return n
}

// Symbol adds a length that the arguments decide.
func (b *Builder) Symbol(name string) Size {
	n := b.Input(name, integers)
	n.isNatural = true
	return n.AsSize()
}

// InputLike adds an input that must have the shape and the storage of a node.
// It is the last of the inputs, after any new symbols.
func (b *Builder) InputLike(name string, like *Node) *Node {
	dims := slices.Clone(like.Dims)
	for axis, size := range dims {
		if atoms := size.Atoms(); atoms != nil && (!atoms[0].IsSymbol() || !size.Equal(atoms[0].AsSize())) {
			dims[axis] = b.Symbol(name)
			b.Length(size).Compute(flow.Equal, b.Length(dims[axis])).Check(name + " has the wrong shape")
		}
	}
	return b.Input(name, like.wide(), dims...).Reshape(like.Dims...)
}

// Branch returns the function that forgets all changes to the inputs and checks since.
func (b *Builder) Branch() (back func()) {
	inputs := slices.Clone(b.Inputs)
	checks := slices.Clone(b.Checks)
	return func() {
		b.Inputs = inputs
		b.Checks = checks
	}
}

// In makes a module the Where of new nodes, and returns the function that goes back to the module before.
func (b *Builder) In(module string) (leave func()) {
	outer := b.Module
	b.Module = module
	return func() { b.Module = outer }
}

// IsSymbol reports whether the node came from [Builder.Symbol].
func (n *Node) IsSymbol() bool { return n.Op == OpInput && n.isNatural }

// ReadsFrozen reports whether the node depends on an input from [Builder.Freeze].
func (n *Node) ReadsFrozen() bool { return n.readsFrozen }

// IsNatural reports whether the node is known to hold no negative integer.
func (n *Node) IsNatural() bool { return n.isNatural }

// Float is a constant without axes, of a float type.
func (b *Builder) Float(t dtype.Type, value float64) *Node {
	return b.add(Node{Op: OpNumber, Types: TypesOf(t.Wide()), Value: round(value, t)})
}

// Number is a float constant for arithmetic with n.
func (n *Node) Number(value float64) *Node { return n.Float(n.floats(), value) }

func (n *Node) isConstant() bool {
	_, isKnown := n.Constant()
	return isKnown
}

// Constant returns the one value that all elements are known to have. [Node.AsSize] has a large integer exactly.
func (n *Node) Constant() (value float64, isKnown bool) {
	n = n.source()
	if length, isFixed := n.Size.Constant(); n.Op == OpLength {
		return float64(length), isFixed
	}
	return n.Value, n.Op == OpNumber
}

// source sees through the views that keep all elements.
func (n *Node) source() *Node {
	for ops[n.Op].keepsElements {
		n = n.Args[0]
	}
	return n
}

// Filled has one value throughout, and the storage of n.
func (n *Node) Filled(value int, dims ...Size) *Node {
	if n.IsInteger() {
		return n.Integer(value).Broadcast(dims...)
	}
	return n.Number(float64(value)).Broadcast(dims...)
}

// Rank returns the number of axes.
func (n *Node) Rank() int { return len(n.Dims) }

// Count returns the number of elements.
func (n *Node) Count() Size { return Count(n.Dims) }

// Rows returns the length of the first axis. A scalar is one row.
func (n *Node) Rows() Size { return Count(n.Dims[:min(n.Rank(), 1)]) }

// Inner returns the shape of a row.
func (n *Node) Inner() []Size { return n.Dims[min(n.Rank(), 1):] }

// With returns the shape with one axis changed.
func (n *Node) With(axis int, lengths ...Size) []Size {
	return slices.Concat(n.Dims[:axis], lengths, n.Dims[axis+1:])
}
