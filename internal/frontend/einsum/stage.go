package einsum

import (
	"cmp"
	"slices"

	"github.com/edgewise/edgewise/internal/core/expr"
)

// A Stage computes an array by one kernel.
type Stage struct {
	*Array
	// Term and Over take the place of the array's own.
	Term *expr.Expr
	Over *Width
	// IsFlat is true if the term has only parameters, and local scalars with the stage's own rows.
	IsFlat bool
	// IsSent marks a fold by source in a sweep that is not. Its term is a local like it.
	IsSent bool
}

// Ranges returns the width of each index of the term.
func (s *Stage) Ranges() []*Width { return (&Array{Widths: s.Widths, Over: s.Over}).indexWidths() }

// Written returns an array that the stage writes.
func (s *Stage) Written() *Array { return cmp.Or(s.States[1], s.Into, s.Array) }

// Inner returns the index along which a kernel's vectors lie. It must be the last of each array that has it.
func (b *Builder) Inner(s *Stage) (inner Index, found bool) {
	elements := append(b.Elements(s.Term), Element{At: Counting(len(s.Widths))})
	for _, i := range slices.Backward(Counting(len(s.Ranges()))) {
		isAcross := func(e Element) bool { return slices.Contains(e.At[:max(len(e.At)-1, 0)], i) }
		if !slices.ContainsFunc(elements, isAcross) {
			return i, true
		}
	}
	return 0, false
}

// Contracts reports whether the stage sums along its vectors, or takes their maximum.
func (b *Builder) Contracts(s *Stage) bool {
	inner, found := b.Inner(s)
	return found && int(inner) == len(s.Widths)
}

// Format writes a stage as a formula.
func (b *Builder) Format(s *Stage) string {
	term := s.Term.Rewrite(func(n *expr.Expr) *expr.Expr {
		if n.Op == expr.OpVar {
			return expr.Var(n.Name, true)
		}
		return n
	}).String()
	switch {
	case s.Op == Peak:
		term = "the maximum of " + term
	case s.Over != nil:
		term = "the sum of " + term
	}
	if s.Op >= Fold {
		term = "the " + s.Reducer.String() + " over edges of " + term
	}
	return b.Whole(s.Written()).Name + " = " + term
}
