package tensor

import (
	"errors"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/core/expr"
)

// Verify returns the first breach of the IR's rules among the nodes that some outputs need.
// Constructors keep the rules, so a breach is a fault of the compiler and not of the user's program.
func Verify(outputs ...*Node) error {
	for _, n := range Needed(outputs, Dependencies) {
		for _, rule := range []func(*Node) error{verifyRow, verifyOperands, verifyTypes, verifyShape, verifyView} {
			if err := rule(n); err != nil {
				return fmt.Errorf("node %d, a %v of the shape %v: %w", n.ID, n.Op, n.Dims, err)
			}
		}
	}
	return nil
}

// verifyRow holds a node to its op's row in the table.
func verifyRow(n *Node) error {
	info := ops[n.Op]
	if len(n.Args) < info.minArgs || len(n.Args) > info.maxArgs {
		return fmt.Errorf("it has %d operands", len(n.Args))
	}
	for a := range (^info.uses).each() {
		if text, isSet := n.describe(a, Size.String); isSet {
			return fmt.Errorf("it has another op's attribute: %s", text)
		}
	}
	return nil
}

func verifyOperands(n *Node) error {
	for _, operand := range Dependencies(n) {
		switch {
		case operand.Builder != n.Builder:
			return fmt.Errorf("node %d belongs to another builder", operand.ID)
		case operand.ID >= n.ID:
			return fmt.Errorf("it needs the later node %d", operand.ID)
		case operand.Op.IsEffect():
			return fmt.Errorf("it reads a %v, which has no value", operand.Op)
		}
	}
	for size := range n.Sizes() {
		for _, atom := range size.Atoms() {
			if !atom.IsInteger() || atom.Rank() != 0 || atom.Op.IsView() {
				return fmt.Errorf("node %d is in a size, and is not one stored integer", atom.ID)
			}
		}
	}
	if n.Op != OpMap {
		return nil
	}
	isOperand := map[string]bool{}
	for i := range n.Args {
		isOperand[Arg(i).Name] = true
	}
	for _, variable := range n.Formula.Find(expr.OpVar) {
		if !isOperand[variable.Name] {
			return fmt.Errorf("its formula reads %s, which is no operand", variable.Name)
		}
	}
	return nil
}

func verifyTypes(n *Node) error {
	var values []*Node
	switch n.Op {
	case OpCompute, OpNonzero, OpIota, OpLength:
		if !n.IsInteger() {
			return errors.New("it is not of integers")
		}
		values = n.Args
	case OpMap, OpProduct, OpOuter:
		if n.IsInteger() {
			return errors.New("it is not of floats")
		}
		values = n.Args
	case OpConvert, OpSort, OpCheck, OpMask, OpCall:
	default:
		values = n.Args
	}

	if ops[n.Op].isIndexed && len(n.Args) == ops[n.Op].maxArgs {
		index := n.Args[len(n.Args)-1]
		if !index.IsInteger() || index.Rank() != 1 {
			return errors.New("its index is no list of integers")
		}
		values = n.Args[:len(n.Args)-1]
	}
	for _, operand := range values {
		if operand.wide().Storage != n.wide().Storage {
			return fmt.Errorf("it is stored as %v, and an operand as %v", n.Storage, operand.Storage)
		}
	}
	return nil
}

func verifyShape(n *Node) error {
	want, err := shapeFromOperands(n)
	if err == nil && !SameShape(want, n.Dims) {
		return fmt.Errorf("its operands give the shape %v", want)
	}
	return err
}

// shapeFromOperands takes from the node itself the lengths that its operands leave open.
func shapeFromOperands(n *Node) ([]Size, error) {
	if len(n.Args) == 0 {
		return n.Dims, nil
	}
	first := n.Args[0]
	if ops[n.Op].uses&attrAxis != 0 && (n.Axis < 0 || n.Axis >= min(n.Rank(), first.Rank())) {
		return nil, fmt.Errorf("it has no axis %d", n.Axis)
	}

	switch n.Op {
	case OpMap, OpCompute, OpConvert, OpCopy, OpSort, OpScan, OpSurrogate:
		if slices.ContainsFunc(n.Args, func(arg *Node) bool { return !SameShape(arg.Dims, first.Dims) }) {
			return nil, errors.New("its operands differ in shape")
		}
		return first.Dims, nil
	case OpConcat:
		var length Size
		for _, part := range n.Args {
			if part.Rank() != first.Rank() || !SameShape(part.With(n.Axis), first.With(n.Axis)) {
				return nil, errors.New("its parts differ in another axis")
			}
			length = length.Plus(part.Dims[n.Axis])
		}
		return first.With(n.Axis, length), nil
	case OpReduce:
		return first.With(n.Axis, One), nil
	case OpTake:
		return first.With(0, n.Index().Length()), nil
	case OpFold:
		if !first.Rows().Equal(n.Index().Length()) {
			return nil, errors.New("its index does not have an entry for each row")
		}
		return first.With(0, n.Rows()), nil
	case OpProduct:
		return shapeOfProduct(n)
	case OpPermute:
		if !slices.Equal(slices.Sorted(slices.Values(n.Order)), Axes(first.Rank())) {
			return nil, fmt.Errorf("%v is no order of its axes", n.Order)
		}
		return pick(first.Dims, n.Order), nil
	case OpBroadcast:
		fits := func(own, length Size) bool { return own.IsOne() || own.Equal(length) }
		if !slices.EqualFunc(first.Dims, n.Dims, fits) {
			return nil, fmt.Errorf("the shape %v does not broadcast to it", first.Dims)
		}
	case OpSlice:
		return first.With(n.Axis, n.Dims[n.Axis]), nil
	default:
	}
	return n.Dims, nil
}

func shapeOfProduct(n *Node) ([]Size, error) {
	vectors, matrices := n.Args[0], n.Args[1]
	if vectors.Rank() != 3 || matrices.Rank() != 4 || !matrices.IsContiguous() {
		return nil, errors.New("it needs vectors of three axes, and contiguous matrices of four")
	}
	depth, columns := matrices.Dims[2], matrices.Dims[3]
	if n.Transposed {
		depth, columns = columns, depth
	}
	if !depth.Equal(vectors.Dims[2]) {
		return nil, fmt.Errorf("its vectors have the length %v, and its matrices the depth %v", vectors.Dims[2], depth)
	}
	return vectors.With(2, columns), nil
}

func verifyView(n *Node) error {
	base := n
	if n.Op.IsView() {
		base = n.Args[0].View.Base
	}
	if n.View.Base != base || len(n.View.Strides) != n.Rank() {
		return errors.New("it does not lie where its view says")
	}
	return nil
}
