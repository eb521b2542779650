package space

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/kit"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/frontend/einsum"
)

// This file turns a stage in index notation into a kernel. One index runs along its vectors,
// and the executor calls it for each value of the others.

func (c scripter) addKernel(step *Step, s *einsum.Stage, by abi.Target) {
	k := candidate{natural: accesses{}, formula: formula{name: c.stem(s), access: accesses{}, flat: s.IsFlat, factor: s.Factor}}
	varies, how := c.chooseRuns(step, s)
	k.contracts = step.Inner == "" || c.Source.Contracts(s)
	k.value = s.Term.Rewrite(func(n *expr.Expr) *expr.Expr {
		if n.Op != expr.OpVar {
			return n
		}
		element, role := c.Source.Element(n), abi.Role(n.Name)
		if k.reach(role, element.Array, by); element.Op != einsum.Argument {
			k.wide = append(k.wide, role)
		}
		if n.Integer {
			return expr.IntVar(n.Name, !varies(element))
		}
		return expr.Var(n.Name, !varies(element))
	})
	c.chooseOp(step, &k, s, by)

	isPlain := func(e einsum.Element) bool {
		return (e.Target < abi.Shared || e.Op == einsum.Parameter || e.Op == einsum.Length) && slices.Equal(e.At, einsum.Counting(len(e.At)))
	}
	step.IsPlain = (step.Op == program.Map || step.Op == program.Fold) && by != abi.Shared && len(s.Ranges()) <= 1 &&
		!slices.ContainsFunc(c.Source.Elements(s.Term), func(e einsum.Element) bool { return !isPlain(e) })
	if s.Factor != 0 && step.IsPlain {
		step.Op, c.function.Scatters = program.Scatter, true
	}
	step.Variants = c.variants(k)
	for _, v := range step.Variants {
		c.noteUse(v.Of, how)
	}
}

// chooseRuns returns the test for the elements that vary along them.
func (c scripter) chooseRuns(step *Step, s *einsum.Stage) (varies func(einsum.Element) bool, how use) {
	if inner, found := c.Source.Inner(s); found {
		step.Inner = inner.String()
		if fixed := s.Ranges()[inner].Root().Fixed; fixed > 0 {
			how.fixed = []int{fixed}
		}
		how.hasOpenWidth, how.hasHeads = how.fixed == nil, how.fixed == nil && c.Source.Score != nil
		return func(e einsum.Element) bool { return slices.Contains(e.At, inner) }, how
	}
	// The heads of a scalar lie side by side, unless a call may give one for them all.
	isApart := func(e einsum.Element) bool { return len(e.At) > 0 || e.Op == einsum.Argument && e.IsShared() }
	written := einsum.Element{Array: s.Written()}
	if len(s.Ranges()) > 0 || slices.ContainsFunc(append(c.Source.Elements(s.Term), written), isApart) || s.Op == einsum.Total && !s.IsLookup {
		return func(einsum.Element) bool { return false }, how
	}
	step.Inner, how.isAcrossHeads = kit.AcrossHeads, !s.IsFlat
	return func(e einsum.Element) bool { return e.Op == einsum.Argument || e.Op >= einsum.State }, how
}

// reach notes how a sweep reads an array.
func (c *candidate) reach(role abi.Role, a *einsum.Array, by abi.Target) {
	switch isScratch := a.IsLocal() && a.Target == abi.Edge && (by != abi.Src || !a.IsKept()); {
	case by == abi.Shared || a.IsShared() || a.Op == einsum.Rank || isScratch:
		c.access[role], c.natural[role] = abi.Sequential, abi.Sequential
	case !a.IsLookup:
		c.meet(role, a.Target, by)
	}
}

func (c scripter) chooseOp(step *Step, k *candidate, s *einsum.Stage, by abi.Target) {
	contract, combine := expr.Sum, expr.Add
	if s.Op == einsum.Peak {
		contract, combine, step.IsPeak = expr.Peak, expr.Max, true
	}
	old := input(abi.Old, k.contracts)
	switch {
	case s.Op == einsum.Total:
		step.Op, k.value, k.scatter, k.wide = program.Total, combine(old, k.value), s.IsLookup, append(k.wide, abi.Old)
		k.reach(abi.Old, s.Array, by)
	case s.Over != nil && !c.Source.Contracts(s):
		step.Op, k.value, k.wide = program.Accumulate, combine(old, k.value), append(k.wide, abi.Old)
		k.access[abi.Old], k.natural[abi.Old] = abi.Sequential, abi.Sequential
	case s.Over != nil:
		k.value = contract(k.value)
	case s.IsFlat:
		step.Op = program.Flat
	}
	if s.Op == einsum.Fold {
		if step.Op, step.Reducer, k.fold = program.Fold, s.Reducer, reducers[s.Reducer].fold; s.States[1] != nil {
			k.fold = reducers[s.Reducer].saving
		}
	}
}

func (s *Subset) noteUse(f *Family, how use) {
	for _, bodies := range f.Bodies {
		for _, b := range bodies {
			old := s.uses[b]
			s.uses[b] = use{
				old.hasHeads || how.hasHeads, old.isAcrossHeads || how.isAcrossHeads,
				old.hasOpenWidth || how.hasOpenWidth, append(old.fixed, how.fixed...),
			}
		}
	}
}

// sender returns the kernel of program.Send, which takes whole rows.
func (c scripter) sender(s *einsum.Stage) []Variant {
	variants := c.each([]formula{{
		name: "send", value: expr.Add(vector(abi.Old), vector(abi.Value)), scatter: true,
		wide: []abi.Role{abi.Old, abi.Value}, access: accesses{abi.Value: abi.Ordered},
	}})
	isShort := func(w *einsum.Width) bool { return w.Root().Fixed > 0 }
	c.noteUse(variants[0].Of, use{hasOpenWidth: true, isAcrossHeads: s.Widths == nil || slices.ContainsFunc(s.Widths, isShort)})
	return variants
}
