package einsum

import (
	"cmp"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/expr"
)

// A Sweep takes a few hundred edges at a time through its stages. One by abi.Shared takes the rows that they write.
type Sweep struct {
	By     abi.Target
	Stages []*Stage
}

// Schedule returns the sweeps that compute the outputs:
//
//  1. what needs no edge, once for each node or row of a table;
//  2. by destination, all but the sources' gradients, and the scalars that those read;
//  3. by source, those gradients, with any vectors computed again, unless the sweep before does better to send them;
//  4. the gradients of shared operands and tables, from their totals.
func (b *Builder) Schedule(outputs []*Array) (sweeps []Sweep) {
	stages := b.cut(outputs)
	var early, byDst, bySrc, scattered []*Stage
	for _, s := range stages {
		switch {
		case s.IsLocal() && s.domain() != eachEdge:
			early = append(early, s)
		case s.isRecomputed():
		case s.Target != abi.Src:
			byDst = append(byDst, s)
		case s.Factor != 0:
			scattered = append(scattered, s)
		default:
			bySrc = append(bySrc, s)
		}
	}
	sweeps = overRows(early)
	if b.sendingPays(b.withVectors(byDst, stages), b.withVectors(bySrc, stages)) {
		for _, s := range bySrc {
			term, send := b.sending(s)
			byDst, stages = append(byDst, term, send), append(stages, term, send)
		}
		bySrc = nil
	}
	byDst, bySrc = b.withVectors(byDst, stages), b.withVectors(bySrc, stages)
	sweeps = append(sweeps, Sweep{b.order(byDst, bySrc), byDst}, Sweep{abi.Src, bySrc})
	for _, s := range scattered {
		sweeps = append(sweeps, Sweep{abi.Src, b.withVectors([]*Stage{s}, stages)})
	}
	sweeps = append(sweeps, overRows(b.deliverTotals(byDst))...)
	return slices.DeleteFunc(sweeps, func(s Sweep) bool { return len(s.Stages) == 0 })
}

// isRecomputed reports whether the stage belongs to each sweep that reads it, since to keep it would take edges × width.
func (s *Stage) isRecomputed() bool { return s.IsLocal() && s.domain() == eachEdge && !s.IsKept() }

// sendingPays weighs a sweep by source against adding to the sources' rows from the other. Its unit is gathering a node's row.
func (b *Builder) sendingPays(byDst, bySrc []*Stage) bool {
	const edgeRow, scalar, sentRow, sentPoint, margin, costOfRow, product = 1.5, 0.5, 2.5, 1, 0.5, 24.0, 4
	var gathering, sending float64
	seen := map[*Array]bool{}
	for _, s := range bySrc {
		switch isTwice := slices.ContainsFunc(byDst, func(other *Stage) bool { return other.Array == s.Array }); {
		case s.Shortcut != nil:
			return false
		case s.Into != nil && slices.ContainsFunc(s.Widths, func(w *Width) bool { return w.Root().Fixed == 0 }):
			sending += sentRow
		case s.Into != nil:
			sending += sentPoint
		case isTwice && s.Op == Product:
			gathering += product
		case isTwice:
			gathering += float64(cost(s.Term)) / costOfRow
		}
		for _, e := range b.Elements(s.Term) {
			switch {
			case seen[e.Array] || e.Target != abi.Dst && e.Target != abi.Edge || e.Op == Rank || e.IsLocal() && e.Target == abi.Edge && !e.IsKept():
			case len(e.Widths) == 0:
				gathering += scalar
			case e.Target == abi.Edge:
				gathering += edgeRow
			default:
				gathering++
			}
			seen[e.Array] = true
		}
	}
	// A sweep that sends moves on to another copy of its totals with each task, so matrices would leave the cache.
	return gathering > sending+margin && !slices.ContainsFunc(byDst, func(s *Stage) bool { return s.Op == Outer })
}

// sending splits a fold by source into its term, and the stage that sends that.
func (b *Builder) sending(fold *Stage) (term, send *Stage) {
	term = &Stage{Array: b.Add(Array{Name: "sent", Op: Map, Target: abi.Edge, Widths: fold.Widths}), Term: fold.Term, Over: fold.Over}
	return term, &Stage{Array: fold.Array, Term: b.Whole(term.Array), IsSent: true}
}

// overRows makes a sweep for each target. All may read what is computed only once, so that comes first.
func overRows(stages []*Stage) (sweeps []Sweep) {
	place := func(s *Stage) abi.Target { return s.Target - abi.Shared }
	slices.SortStableFunc(stages, func(a, b *Stage) int { return cmp.Compare(place(a), place(b)) })
	for i, s := range stages {
		if i == 0 || s.Target != stages[i-1].Target {
			sweeps = append(sweeps, Sweep{By: abi.Shared})
		}
		last := &sweeps[len(sweeps)-1]
		last.Stages = append(last.Stages, s)
	}
	return sweeps
}

// withVectors returns copies of the roots and of the vectors that they read, in the order of all stages.
func (b *Builder) withVectors(roots, all []*Stage) (sweep []*Stage) {
	readers := map[*Array][]*Stage{}
	for _, original := range slices.Backward(all) {
		s, own := *original, readers[original.Array]
		switch {
		case s.isRecomputed() && len(own) == 1 && !own[0].IsSent && b.inline(&s, own[0], all):
		case slices.Contains(roots, original) || s.isRecomputed() && own != nil:
			sweep, own = append(sweep, &s), []*Stage{&s}
		default:
			continue
		}
		for _, element := range b.Elements(original.Term) {
			if !slices.Contains(readers[element.Array], own[0]) {
				readers[element.Array] = append(readers[element.Array], own[0])
			}
		}
	}
	slices.Reverse(sweep)
	return sweep
}

// inline puts a vector's term in the place of its one reading, if that computes no element twice.
func (b *Builder) inline(s, reader *Stage, all []*Stage) bool {
	isRead := func(e Element) bool { return e.Array == s.Array }
	isPeakOfIt := func(other *Stage) bool {
		return other.Op == Peak && slices.ContainsFunc(b.Elements(other.Term), isRead)
	}
	readings := slices.DeleteFunc(b.Elements(reader.Term), func(e Element) bool { return !isRead(e) })
	if s.Op != Map || reader.Op == Product || reader.Op == Outer || reader.Factor != 0 || slices.ContainsFunc(all, isPeakOfIt) ||
		len(readings) != 1 || !slices.Equal(readings[0].At, Counting(len(reader.Ranges()))) {
		return false
	}
	reader.Term = reader.Term.Rewrite(func(n *expr.Expr) *expr.Expr {
		if n.Same(b.Whole(s.Array)) {
			return s.Term
		}
		return n
	})
	return true
}

// order takes the edges as they come if nothing needs them sorted. Small results are
// cheaper to scatter than the destinations' rows are to gather, though.
func (b *Builder) order(sweep, later []*Stage) abi.Target {
	reads := func(stages []*Stage, is func(Element) bool) bool {
		return slices.ContainsFunc(stages, func(s *Stage) bool { return slices.ContainsFunc(b.Elements(s.Term), is) })
	}
	folds := slices.ContainsFunc(sweep, func(s *Stage) bool { return s.Op == Fold && !s.IsSent })
	writesRows := slices.ContainsFunc(sweep, func(s *Stage) bool { return s.Into != nil && s.Target == abi.Edge && len(s.Widths) > 0 })
	if folds || reads(later, func(e Element) bool { return e.IsKept() }) ||
		!writesRows && reads(sweep, func(e Element) bool { return e.Target == abi.Dst }) {
		return abi.Dst
	}
	return abi.Edge
}

// deliverTotals gives each total an array of its own, and returns the stages that add these up into the gradients.
func (b *Builder) deliverTotals(sweep []*Stage) (late []*Stage) {
	for _, s := range sweep {
		if s.Op != Total && s.Op != Outer {
			continue
		}
		i := slices.IndexFunc(late, func(other *Stage) bool { return other.Into == s.Into })
		if i < 0 {
			gradient := &Array{Op: Map, Target: s.Target, IsLookup: s.IsLookup, Widths: s.Widths, Into: s.Into}
			i, late = len(late), append(late, &Stage{Array: gradient, Term: zero})
		}
		total := *s.Array
		total.Name, total.Into = "all_"+s.Into.Name, nil
		s.Array = b.Add(total)
		late[i].Term = add(late[i].Term, b.Whole(s.Array))
	}
	return late
}
