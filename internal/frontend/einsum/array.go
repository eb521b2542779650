// Package einsum describes a user's message in index notation: as arrays, each
// of whose elements is a formula of other arrays' elements, perhaps summed over
// an index. It derives such a description, and cuts it into stages.
package einsum

import (
	"strconv"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/expr"
)

// A Width is the length of an axis.
type Width struct {
	// Fixed is that of a Go array, and otherwise 0. Least covers the constant indices.
	Fixed, Least int
	same         *Width
}

// Root stands for all the widths that are known to be equal.
func (w *Width) Root() *Width {
	for w.same != nil {
		w = w.same
	}
	return w
}

// Unify notes that two widths are equal, and reports whether they can be.
func Unify(a, b *Width) bool {
	a, b = a.Root(), b.Root()
	fixed, least := max(a.Fixed, b.Fixed), max(a.Least, b.Least, a.Fixed, b.Fixed)
	if fixed != 0 && least > fixed || a.Fixed*b.Fixed != 0 && a.Fixed != b.Fixed {
		return false
	}
	if a.Fixed, a.Least = fixed, least; a != b {
		b.same = a
	}
	return true
}

// An Index runs along an axis. Those of a definition count from 0.
type Index int

// At returns the index that stays at one column.
func At(column int) Index { return ^Index(column) }

// IsConstant reports whether the index is from [At]. Its complement is then the column.
func (i Index) IsConstant() bool { return i < 0 }

func (i Index) String() string {
	switch letters := "ijklmn"; {
	case i.IsConstant():
		return strconv.Itoa(int(^i))
	case int(i) < len(letters):
		return letters[i : i+1]
	}
	return "i" + strconv.Itoa(int(i))
}

// Op says where an array's elements come from.
type Op uint8

// Those from Map on define the array by its term.
const (
	// Argument is a slice of the caller's, and Parameter a float.
	Argument Op = iota
	Parameter
	// Length is a width as a number, and Position counts along one.
	Length
	Position
	// Rank is an edge's place among those of its destination, and InverseDegree one over their number.
	Rank
	InverseDegree
	// State is what a fold keeps for its derivatives.
	State
	// Carried stands for what a loop's earlier rounds have left in a variable.
	Carried

	// Map is the term itself.
	Map
	// Sum and Peak add the term, or take its maximum, over one more index.
	Sum
	Peak
	// Product is a Sum of a shared or looked-up matrix times a vector.
	Product
	// Softmax normalises the term over each destination's edges.
	Softmax
	// Fold reduces the term over the edges of each source or destination.
	Fold
	// Total adds the term over all edges, into a shared or looked-up array. Outer does so for two vectors' product.
	Total
	Outer
)

// An Array has a row for each of its target's, and in a row the given axes for each head.
type Array struct {
	Name string
	Op   Op
	// Beyond abi.Shared, each shared or looked-up operand is a target of its own.
	Target   abi.Target
	IsLookup bool
	Widths   []*Width
	// IsInteger marks ranks.
	IsInteger bool

	// Term has an index for each of the widths, and one more for Over.
	Term *expr.Expr
	Over *Width
	// Steps is how a softmax is computed from its term.
	Steps *expr.Expr
	// Into is the argument that the array goes to, if any.
	Into *Array

	Reducer abi.Reducer
	// States are those that a fold keeps in place of its result, and Of leads from each back to it.
	States [2]*Array
	Of     *Array
	// Factor is 1 or -1 for a fold of what the winners get, times that.
	Factor int
	// Shortcut, if set, is the same fold from the gradient of an edge operand.
	Shortcut *Array

	// isFactor marks a Map that exists for the sake of derivatives.
	isFactor bool
}

// IsShared reports whether all edges read the same row.
func (a *Array) IsShared() bool { return a.Target >= abi.Shared && !a.IsLookup }

// IsLocal reports whether the array is a step on the way from operands to a message, or back.
func (a *Array) IsLocal() bool { return a.Op >= Map && a.Op <= Softmax && a.Into == nil }

// IsKept reports whether a later sweep reads the array, in place of computing it again.
func (a *Array) IsKept() bool { return a.IsLocal() && a.Target == abi.Edge && len(a.Widths) == 0 }

// domain is what an expression must be computed once for.
type domain struct {
	target   abi.Target
	isLookup bool
}

var once, eachEdge = domain{target: abi.Shared}, domain{target: abi.Edge}

func (a *Array) domain() domain {
	switch {
	case a.Op == State || a.Op >= Softmax: // These take a sweep over the edges.
		return eachEdge
	case a.IsShared():
		return once
	}
	return domain{a.Target, a.IsLookup}
}

func (d domain) join(other domain) domain {
	switch {
	case d == once:
		return other
	case other == once || other == d:
		return d
	}
	return eachEdge
}

// An Element is what a variable of a term reads.
type Element struct {
	*Array
	At []Index
}

// Counting returns the indices 0 to n-1.
func Counting(n int) (indices []Index) {
	for i := range Index(n) {
		indices = append(indices, i)
	}
	return indices
}
