package tensor

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/edgewise/edgewise/internal/core/flow"
)

// Size is a polynomial of atoms: integers that only a run knows. Its terms are sorted, and nil is 0.
type Size []Term

// Term is a factor times some atoms.
type Term struct {
	Factor int
	Of     []*Node
}

// One is the length of an axis that broadcasts.
var One = Fixed(1)

// Fixed returns a constant.
func Fixed(n int) Size {
	if n == 0 {
		return nil
	}
	return Size{{Factor: n}}
}

// FixedShape returns a shape without symbols.
func FixedShape(lengths ...int) (dims []Size) {
	for _, length := range lengths {
		dims = append(dims, Fixed(length))
	}
	return dims
}

// ByID orders nodes so that each comes after those that it needs.
func ByID(a, b *Node) int { return cmp.Compare(a.ID, b.ID) }

func (s Size) normal() (sum Size) {
	const mostTerms = 32
	slices.SortStableFunc(s, func(a, b Term) int { return slices.CompareFunc(a.Of, b.Of, ByID) })
	for _, t := range s {
		if last := len(sum) - 1; last >= 0 && slices.Equal(sum[last].Of, t.Of) {
			sum[last].Factor += t.Factor
		} else {
			sum = append(sum, t)
		}
	}
	sum = slices.DeleteFunc(sum, func(t Term) bool { return t.Factor == 0 })
	if len(sum) == 0 {
		return nil
	}
	if len(sum) > mostTerms || slices.ContainsFunc(sum, func(t Term) bool { return len(t.Of) > mostAxes }) {
		Fail("the formula of a size is too long")
	}
	return sum
}

// Plus is s + t.
func (s Size) Plus(t Size) Size {
	switch {
	case s == nil:
		return t
	case t == nil:
		return s
	}
	return slices.Concat(s, t).normal()
}

// Minus is s - t.
func (s Size) Minus(t Size) Size { return s.Plus(t.Times(Fixed(-1))) }

// Times is s * t.
func (s Size) Times(t Size) (product Size) {
	switch {
	case s.IsOne():
		return t
	case t.IsOne():
		return s
	}
	for _, a := range s {
		for _, b := range t {
			x, y := math.Abs(float64(a.Factor)), math.Abs(float64(b.Factor))
			if min(x, y) > 1 && x*y > math.MaxInt/2 {
				Fail("a size is too large")
			}
			of := slices.Concat(a.Of, b.Of)
			slices.SortFunc(of, ByID)
			product = append(product, Term{a.Factor * b.Factor, of})
		}
	}
	if len(product) == 1 && len(product[0].Of) <= mostAxes {
		return product
	}
	return product.normal()
}

// Over returns s / t, if that is a polynomial which long division finds.
func (s Size) Over(t Size) (quotient Size, isExact bool) {
	leading := func(s Size) Term {
		return slices.MaxFunc(s, func(a, b Term) int { return cmp.Compare(len(a.Of), len(b.Of)) })
	}
	for steps := len(s) + 1; s != nil; steps-- {
		if t == nil || steps == 0 || leading(s).Factor%leading(t).Factor != 0 {
			return nil, false
		}
		part := Term{leading(s).Factor / leading(t).Factor, slices.Clone(leading(s).Of)}
		for _, atom := range leading(t).Of {
			i := slices.Index(part.Of, atom)
			if i < 0 {
				return nil, false
			}
			part.Of = slices.Delete(part.Of, i, i+1)
		}
		quotient = quotient.Plus(Size{part})
		s = s.Minus(t.Times(Size{part}))
	}
	return quotient, t != nil
}

// Constant returns the value of a size without atoms.
func (s Size) Constant() (n int, isFixed bool) {
	if len(s) == 1 && len(s[0].Of) == 0 {
		return s[0].Factor, true
	}
	return 0, s == nil
}

// IsOpen reports whether the size has atoms.
func (s Size) IsOpen() bool {
	_, isFixed := s.Constant()
	return !isFixed
}

// Equal reports whether two sizes are the same in every run.
func (s Size) Equal(t Size) bool {
	return slices.EqualFunc(s, t, func(a, b Term) bool { return a.Factor == b.Factor && slices.Equal(a.Of, b.Of) })
}

// IsOne is Equal for 1.
func (s Size) IsOne() bool { return s.Equal(One) }

// AtMost reports whether s ≤ t is known to hold.
func (s Size) AtMost(t Size) bool {
	return !slices.ContainsFunc(t.Minus(s), func(t Term) bool {
		return t.Factor < 0 || slices.ContainsFunc(t.Of, func(atom *Node) bool { return !atom.isNatural })
	})
}

// isLarge reports whether a factor is beyond any length, so that arithmetic with the size might wrap around.
func (s Size) isLarge() bool {
	return slices.ContainsFunc(s, func(t Term) bool { return math.Abs(float64(t.Factor)) > math.MaxInt32 })
}

// Substitute replaces each atom.
func (s Size) Substitute(replace func(atom *Node) Size) (sum Size) {
	if !s.IsOpen() {
		return s
	}
	for _, t := range s {
		product := Fixed(t.Factor)
		for _, atom := range t.Of {
			product = product.Times(replace(atom))
		}
		sum = sum.Plus(product)
	}
	return sum
}

// Atoms lists the size's atoms, perhaps twice.
func (s Size) Atoms() (atoms []*Node) {
	for _, t := range s {
		atoms = append(atoms, t.Of...)
	}
	return atoms
}

// String calls an atom that is no symbol by its node's number.
func (s Size) String() string {
	if n, isFixed := s.Constant(); isFixed {
		return strconv.Itoa(n)
	}
	return s.Format(func(atom *Node) string { return "n" + strconv.Itoa(atom.ID) })
}

// appendKey appends a text that only equal sizes share.
func (s Size) appendKey(key []byte) []byte {
	for _, t := range s {
		key = strconv.AppendInt(append(key, '+'), int64(t.Factor), 10)
		for _, atom := range t.Of {
			key = strconv.AppendInt(append(key, '*'), int64(atom.ID), 10)
		}
	}
	return key
}

// Format writes the size with the given names for its atoms.
func (s Size) Format(name func(*Node) string) string {
	var terms []string
	for _, t := range s {
		var factors []string
		if t.Factor != 1 || len(t.Of) == 0 {
			factors = append(factors, strconv.Itoa(t.Factor))
		}
		for _, atom := range t.Of {
			factors = append(factors, name(atom))
		}
		terms = append(terms, strings.Join(factors, "*"))
	}
	return cmp.Or(strings.ReplaceAll(strings.Join(terms, "+"), "+-", "-"), "0")
}

// SameShape is Equal for each axis.
func SameShape(a, b []Size) bool { return slices.EqualFunc(a, b, Size.Equal) }

// Count returns the product of some lengths.
func Count(dims []Size) Size {
	count := One
	for _, n := range dims {
		count = count.Times(n)
	}
	return count
}

// Contiguous returns the strides of an array without gaps.
func Contiguous(dims []Size) []Size {
	strides, stride := make([]Size, len(dims)), One
	for axis, n := range slices.Backward(dims) {
		strides[axis] = stride
		stride = stride.Times(n)
	}
	return strides
}

// Length is a size as an integer without axes.
func (b *Builder) Length(s Size) *Node {
	return b.add(Node{Op: OpLength, Types: integers, Size: s, isNatural: Size(nil).AtMost(s)})
}

// Integer is Length for a constant.
func (b *Builder) Integer(n int) *Node { return b.Length(Fixed(n)) }

// AsSize is the reverse of Length, for any integer of one element.
func (n *Node) AsSize() Size {
	if n.source().Op == OpLength {
		return n.source().Size
	}
	return Size{{1, []*Node{n.ToInteger().Reshape().Stored()}}}
}

// Combine applies a function of integers to two sizes.
func (b *Builder) Combine(f flow.Function, s, t Size) Size {
	return b.Length(s).Compute(f, b.Length(t)).AsSize()
}

// Require makes sure that two sizes are equal: now if it can, and otherwise in each run.
func (b *Builder) Require(s, t Size) {
	if s.Equal(t) {
		return
	}
	if difference, isFixed := s.Minus(t).Constant(); isFixed && difference != 0 {
		Fail("the sizes %v and %v should be equal", s, t)
	}
	b.Length(s).Compute(flow.Equal, b.Length(t)).Check("two tensors that should have the same length do not")
}
