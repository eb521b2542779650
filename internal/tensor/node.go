// Package tensor describes a whole model as a graph of a few primitive operations, and differentiates it.
//
// Nodes are immutable, and equal ones are the same pointer. Their first axis is their rows, which
// sweeps go over. So the constructors move the axis of nodes or edges to the front, and back in a view.
package tensor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
)

// Op is the kind of a node. Each has a constructor, which gives its meaning.
type Op uint8

// Those from OpReshape on are views, which compute nothing.
const (
	OpInput Op = iota
	OpNumber
	OpLength
	OpIota
	OpMap
	OpCompute
	OpConvert
	OpCopy
	OpConcat
	OpReduce
	OpTake
	OpFold
	OpProduct
	OpOuter
	OpNonzero
	OpSort
	OpScan
	OpCheck
	OpGuard
	OpMask

	OpReshape
	OpPermute
	OpBroadcast
	OpSlice
	OpSurrogate
)

// Node is an array.
type Node struct {
	*Builder
	// ID is greater than that of each node that this one needs.
	ID int
	Op Op
	Types
	Dims   []Size
	Args   []*Node
	Causes flow.Changes
	// Where is the module that first made it.
	Where string
	View  View

	Formula  *expr.Expr
	Function flow.Function
	// Axis is also an input's number, and a slice's step is Stride.
	Axis, Stride int
	Order        []int
	// Size is a length's value, or where a slice starts.
	Size Size
	// Value is a number's, a mask's rate, or that of a fold's rows without entries.
	Value float64
	// Text names an input, or says what a check demands.
	Text string
	// Flag lets an index count from the end, makes a sort descend, or transposes a product's matrices.
	Flag bool

	// isNatural is true of integers that cannot be negative.
	isNatural bool
	// isRounded is true of floats that have the rounding errors of a product.
	isRounded bool
}

// Builder makes the nodes of one model. Its methods report bad operands through [Fail].
type Builder struct {
	Inputs []*Node
	// Checks must all hold, whichever results are wanted.
	Checks []*Node
	// Module is the Where of new nodes.
	Module string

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
func (b *Builder) add(n Node) *Node {
	var key strings.Builder
	fmt.Fprint(&key, n.Op, n.Types, n.Dims, n.Function, n.Axis, n.Stride, n.Order, n.Size, n.Value, n.Flag, n.Text)
	if n.Formula != nil {
		fmt.Fprint(&key, " ", n.Formula)
	}
	for _, arg := range n.Args {
		fmt.Fprint(&key, " ", arg.ID)
	}
	if known := b.known[key.String()]; known != nil {
		return known
	}
	if len(b.known) >= mostNodes || len(n.Dims) > mostAxes {
		Fail("the model has more than %d operations, or a tensor with more than %d axes", mostNodes, mostAxes)
	}
	n.Builder, n.ID, n.Where, b.known[key.String()] = b, len(b.known), b.Module, &n
	if n.View.Base == nil {
		n.View = View{Base: &n, Strides: Contiguous(n.Dims), KeepsRows: true}
	}
	n.findCauses()
	n.findRounding()
	return &n
}

func (n *Node) findCauses() {
	operands := n.Args
	if n.Op == OpSurrogate {
		operands = operands[:1]
	}
	n.Causes |= flow.Once
	for _, operand := range operands {
		n.Causes |= operand.Causes
	}
	for _, size := range append([]Size{n.Size}, n.Dims...) {
		if length, isFixed := size.Constant(); isFixed && length < 0 && n.Op != OpLength {
			Fail("a tensor would have the shape %v", n.Dims)
		}
		for _, atom := range size.Atoms() {
			n.Causes |= atom.Causes
		}
	}
	if n.Causes&flow.Always != 0 {
		n.Causes = flow.Always
	}
}

// Input adds an argument or a weight.
func (b *Builder) Input(name string, t Types, dims ...Size) *Node {
	causes := flow.Always
	if t.IsInteger() {
		causes = flow.ChangeOf(len(b.Inputs))
	}
	n := b.add(Node{Op: OpInput, Text: name, Axis: len(b.Inputs), Types: t, Dims: dims, Causes: causes})
	b.Inputs = append(b.Inputs, n)
	return n
}

// Symbol adds a length that the arguments decide.
func (b *Builder) Symbol(name string) Size {
	n := b.Input(name, integers)
	n.isNatural = true
	return n.AsSize()
}

// InputLike adds one that must have the shape and the storage of a node. It is the last of the inputs, after any new symbols.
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
	inputs, checks := slices.Clone(b.Inputs), slices.Clone(b.Checks)
	return func() { b.Inputs, b.Checks = inputs, checks }
}

// IsSymbol reports whether the node came from [Builder.Symbol].
func (n *Node) IsSymbol() bool { return n.Op == OpInput && n.isNatural }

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
	for n.Op >= OpReshape && n.Op <= OpBroadcast {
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
