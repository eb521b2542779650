// Package einsum holds a user's message in index notation, which is how the front end for Go reads loops:
// as arrays, each of whose elements is a formula of other arrays' elements, perhaps summed over an index.
// [Function.Lower] turns such a message into the tensor IR.
package einsum

import (
	"strconv"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/expr"
)

// A Width is the length of an axis.
type Width struct {
	// Fixed is the length of a Go array, and otherwise 0. Least covers the constant indices.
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
	a = a.Root()
	b = b.Root()
	fixed := max(a.Fixed, b.Fixed)
	least := max(a.Least, b.Least, fixed)
	if fixed != 0 && least > fixed || a.Fixed*b.Fixed != 0 && a.Fixed != b.Fixed {
		return false
	}
	a.Fixed = fixed
	a.Least = least
	if a != b {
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
	const letters = "ijklmn"
	switch {
	case i.IsConstant():
		return strconv.Itoa(int(^i))
	case int(i) < len(letters):
		return letters[i : i+1]
	}
	return "i" + strconv.Itoa(int(i))
}

// Op says where an array's elements come from.
type Op uint8

// Map, Sum, Peak and Product define the array by its term.
const (
	// Argument is a slice of the caller's, and Parameter a float.
	Argument Op = iota
	Parameter
	// Length is a width as a number, and Position counts along one.
	Length
	Position
	// Carried stands for what a loop's earlier rounds have left in a variable.
	Carried

	// Map is the term itself.
	Map
	// Sum and Peak add the term, or take its maximum, over one more index.
	Sum
	Peak
	// Product is a Sum of a shared or looked-up matrix times a vector.
	Product
)

// An Array has the given axes for each edge and head.
type Array struct {
	Name string
	Op   Op
	// Target says whose rows an argument has. Beyond abi.Shared, each shared operand or table is a target of its own.
	Target   abi.Target
	IsLookup bool
	Widths   []*Width

	// Term has an index for each of the widths, and one more for Over.
	Term *expr.Expr
	Over *Width
}

// IsDefined reports whether the array's term gives its elements.
func (a *Array) IsDefined() bool { return a.Term != nil }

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
