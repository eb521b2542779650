package lower

import (
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/tensor"
)

// This file finds the maps that a product on the CPU can apply to its sums while those are in registers:
//
//	t1 = matmul(a, v)
//	t2 = matmul(b, w)       becomes    t2 = matmul(b, w)
//	t3 = t1 + bias                     t4 = max(matmul(a, v) + bias + t2, 0)
//	t4 = max(t3 + t2, 0)

// fusedProduct is gate(activation(product + bias + addend)) + residual. Any of the operands may be nil.
type fusedProduct struct {
	product, bias, addend, gate, residual *tensor.Node

	activation abi.Activation
	slope      float64
}

// isStillSum reports whether only terms have been added to the product.
func (f *fusedProduct) isStillSum() bool {
	return f.activation == abi.NoActivation && f.gate == nil && f.residual == nil
}

// asEpilogue returns the product that can compute a map, or nil.
func (s *sweep) asEpilogue(n *tensor.Node, at tensor.Index) *fusedProduct {
	if _, isGPU := s.target.(gpu); isGPU || s.isKernel() || n.Op != tensor.OpMap || n.Rank() == 0 {
		return nil
	}
	operand := func(e *expr.Expr) *tensor.Node {
		for i, arg := range n.Args {
			if e.Same(tensor.Arg(i)) {
				return arg
			}
		}
		return nil
	}
	switch e := n.Formula; {
	case e.Op == expr.OpAdd && len(n.Args) == 2:
		return s.fuseSum(operand(e.Args[0]), operand(e.Args[1]), at)
	case e.Op == expr.OpMax && e.Args[1].Same(zero):
		return s.fuseActivation(operand(e.Args[0]), abi.ReLU, 0, at)
	case e.Op == expr.OpLeaky && e.Args[2].Same(zero) && len(n.Args) == 2:
		return s.fuseGate(operand(e.Args[1]), operand(e.Args[0]), at)
	case e.Op == expr.OpLeaky && e.Args[0].Same(e.Args[1]) && isSlope(e.Args[2]):
		return s.fuseActivation(operand(e.Args[0]), abi.LeakyReLU, e.Args[2].Value, at)
	case e.Op == expr.OpSelect && testsSign(e.Args[0]) && e.Args[2].Same(zero) && len(n.Args) == 2:
		return s.fuseGate(operand(e.Args[1]), operand(e.Args[0].Args[0]), at)
	}
	return nil
}

// isSlope reports whether a formula is a number that is not 0 in any type of float.
func isSlope(e *expr.Expr) bool { return e.Op == expr.OpConst && float32(e.Value) != 0 }

func testsSign(e *expr.Expr) bool { return e.Op == expr.OpExceeds && e.Args[1].Same(zero) }

// hasRowsOfBase reports whether a node differs from its base only in how its rows are cut into axes.
func hasRowsOfBase(n *tensor.Node) bool {
	return n.View.KeepsRows && n.IsContiguous() && n.Count().Equal(n.View.Base.Count())
}

// asProduct returns the product that can compute an operand for the operand's one reader, or nil. It takes nil too.
func (s *sweep) asProduct(n *tensor.Node, at tensor.Index) *fusedProduct {
	if n == nil || !hasRowsOfBase(n) || !s.isPrivate(n.View.Base, at) {
		return nil
	}
	if base := n.View.Base; base.Op == tensor.OpProduct {
		return &fusedProduct{product: base}
	}
	return s.asEpilogue(n.View.Base, at)
}

func (s *sweep) fuseActivation(n *tensor.Node, kind abi.Activation, slope float64, at tensor.Index) *fusedProduct {
	f := s.asProduct(n, at)
	if f == nil || !f.isStillSum() {
		return nil
	}
	f.activation = kind
	f.slope = slope
	return f
}

func (s *sweep) fuseGate(n, gate *tensor.Node, at tensor.Index) *fusedProduct {
	f := s.asProduct(n, at)
	if f == nil || f.gate != nil || f.residual != nil || gate == nil || !s.isAtHand(gate, at) {
		return nil
	}
	f.gate = gate
	return f
}

// fuseSum takes a term for a residual only as a last resort, since no activation can follow a residual.
func (s *sweep) fuseSum(a, b *tensor.Node, at tensor.Index) *fusedProduct {
	if a == nil || b == nil {
		return nil
	}
	terms := [...]*tensor.Node{a, b}
	products := [...]*fusedProduct{s.asProduct(a, at), s.asProduct(b, at)}
	canAdd := func(i int) bool { return products[i] != nil || s.isAtHand(terms[i], at) }
	for i, f := range products {
		switch other := terms[1-i]; {
		case f == nil || !f.isStillSum():
		case f.bias == nil && isSharedRow(other):
			f.bias = other
			return f
		case f.addend == nil && canAdd(1-i):
			f.addend = other
			return f
		}
	}
	for i, f := range products {
		if f != nil && f.residual == nil && canAdd(1-i) {
			f.residual = terms[1-i]
			return f
		}
	}
	return nil
}

// isSharedRow reports whether all rows of a node are the same contiguous memory.
func isSharedRow(n *tensor.Node) bool {
	row := place{strides: n.View.Strides[1:]}
	return !n.View.KeepsRows && n.View.Strides[0] == nil && row.isContiguous(n.Inner())
}

// isAtHand reports whether a product can read a node's rows with no further stage, and without waiting for memory.
func (s *sweep) isAtHand(n *tensor.Node, at tensor.Index) bool {
	if !hasRowsOfBase(n) {
		return isSharedRow(n)
	}
	base := n.View.Base
	if known, isKnown := s.rows[rowKey{base, at.Entries}]; isKnown {
		return s.isInOrder(known) || s.isCheapToPick(known)
	}
	switch {
	case !s.scheduled.Computes(base, at):
		return at == inOrder && s.group == inOrder
	case base.Op == tensor.OpTake:
		return hasRowsOfBase(base.Args[0]) && staysInCache(base.Args[0].View.Base)
	}
	// The generator would make a private map a part of its reader's loop, where the library needs a stage either way.
	_, isLibrary := s.target.(library)
	return base.Op != tensor.OpMap || isLibrary || !s.isPrivate(base, at)
}
