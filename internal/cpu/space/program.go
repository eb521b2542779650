package space

import (
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/lower"
	"github.com/edgewise/edgewise/internal/tensor/schedule"
)

// Program is a compiled model or marked function, with the variants of each of its loops.
type Program struct {
	*lower.Compiled
	Variants [][]Variant
}

// addProgram gives each loop its kernels, whose symbols start with the stem.
// Attention has short runs, one for each head.
func (s *Subset) addProgram(compiled *lower.Compiled, stem string, isAttention bool) *Program {
	// A longer run takes several tiles, like a run of open length.
	const longestTile = 48
	p := &Program{Compiled: compiled}
	for i, l := range compiled.Loops {
		how := use{isShort: l.IsShort && !l.IsFlat}
		how.hasOpenWidth = l.Length == 0 && !l.IsShort || l.Length > longestTile
		how.hasHeads = isAttention && how.hasOpenWidth
		if l.Length > 0 && !l.IsFlat {
			how.fixed = []int{l.Length}
		}
		variants := s.modelLoop(l, fmt.Sprint(stem, i))
		for _, v := range variants {
			s.noteUse(v.Of, how)
		}
		p.Variants = append(p.Variants, variants)
	}
	return p
}

func (s *Subset) noteUse(f *Family, how use) {
	for _, bodies := range f.Bodies {
		for _, b := range bodies {
			all := s.uses[b]
			all.hasHeads = all.hasHeads || how.hasHeads
			all.isShort = all.isShort || how.isShort
			all.hasOpenWidth = all.hasOpenWidth || how.hasOpenWidth
			all.fixed = append(all.fixed, how.fixed...)
			s.uses[b] = all
		}
	}
}

// scattersRows reports whether a sweep that sorts its edges stores a vector for each of them.
func (p *Program) scattersRows() bool {
	isStoredBySorted := func(n *tensor.Node) bool {
		return slices.ContainsFunc(p.Schedule.Steps, func(step *schedule.Step) bool {
			return step.Group != nil && slices.Contains(step.Stored, n)
		})
	}
	return slices.ContainsFunc(p.Schedule.StoredMessages(), isStoredBySorted)
}

// StageOps lists the ops of the stages of some programs, in ascending order.
func StageOps(programs ...*Program) (ops []program.Op) {
	for _, p := range programs {
		for _, step := range p.Steps {
			for i := 0; step.Sweep != nil && i < len(step.Sweep.Stages); i++ {
				ops = append(ops, step.Sweep.Stages[i].Op)
			}
		}
	}
	slices.Sort(ops)
	return slices.Compact(ops)
}

// loop also returns the hot variants for one input that happens to come in order.
func (k *Kernels) loop(l lower.Loop, name string) []Variant {
	c := candidate{natural: accesses{}}
	c.formula = formula{
		name:      name,
		fold:      l.Fold,
		value:     l.Formula,
		contracts: l.Formula.Contracts(),
		flat:      l.IsFlat,
		narrow:    l.WritesHalf,
		scatter:   l.Scatters,
		factor:    l.Factor,
		access:    accesses{},

		takesHeads: l.TakesHeads,
	}
	if !l.Scatters {
		c.access[abi.Old] = abi.Sequential
	}
	if l.IsWide != nil {
		c.wide = append(c.wide, abi.Old)
	}
	for i, access := range l.Access {
		role := flow.Role(i)
		c.access[role] = access
		c.natural[role] = abi.Sequential
		if l.ReadsHalf && i > 0 || l.WritesHalf || l.IsWide != nil && l.IsWide[i] {
			c.wide = append(c.wide, role)
		}
	}
	all := k.variants(c)
	for i := 0; i < len(l.Access) && c.contracts; i++ {
		c.natural = accesses{flow.Role(i): abi.Ordered}
		special := k.variants(c)
		all = slices.Insert(all, len(all)-1, special[:len(special)-1]...)
	}
	return all
}
