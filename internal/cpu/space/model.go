package space

import (
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/frontend/aten"
	"github.com/edgewise/edgewise/internal/tensor/lower"
	"github.com/edgewise/edgewise/internal/tensor/passes"
)

// Model is an exported one, with the variants of each of its loops.
type Model struct {
	*aten.Model
	Compiled *lower.Compiled
	Variants [][]Variant
}

// NewModelSubset plans the package of a model, which decides its own types.
func NewModelSubset(m *aten.Model, c Choices) (*Subset, error) {
	options := passes.Options{Target: lower.Generator, MayRestart: true}
	compiled, err := passes.Compile(m.Builder, aten.Nodes(m.Results), options)
	if err != nil {
		return nil, err
	}
	if c.Types = compiled.SweepTypes(); c.Types == nil {
		c.Types = []dtype.Type{dtype.F32}
	}
	s := NewSubset(c)
	s.Model = &Model{Model: m, Compiled: compiled}
	for i, l := range compiled.Loops {
		// A longer run takes several tiles, like one of open length.
		const longestTile = 48
		how := use{hasOpenWidth: l.Length == 0 || l.Length > longestTile}
		if l.Length > 0 && !l.IsFlat {
			how.fixed = []int{l.Length}
		}
		variants := s.loop(l, fmt.Sprint("stage", i))
		for _, v := range variants {
			s.noteUse(v.Of, how)
		}
		s.Model.Variants = append(s.Model.Variants, variants)
	}
	return s, nil
}

func (m *Model) multiplies() bool {
	return m != nil && slices.ContainsFunc(m.Compiled.Steps, func(s flow.Step) bool {
		return s.Sweep != nil && slices.ContainsFunc(s.Sweep.Stages, func(s flow.Stage) bool { return s.Op.IsProduct() })
	})
}

// loop also returns the hot variants for one input that happens to come in order.
func (k *Kernels) loop(l lower.Loop, name string) []Variant {
	c := candidate{formula: formula{name: name, fold: l.Fold, value: l.Formula, contracts: l.Formula.Contracts(), flat: l.IsFlat}}
	c.narrow = l.WritesHalf
	c.access, c.natural = accesses{abi.Old: abi.Sequential}, accesses{}
	for i, access := range l.Access {
		c.access[flow.Role(i)], c.natural[flow.Role(i)] = access, abi.Sequential
		if l.ReadsHalf && i > 0 || l.WritesHalf {
			c.wide = append(c.wide, flow.Role(i))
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

// modelLoops returns the library's. Most have the bodies of other kernels, and the rest get only the types that models have.
func (k *Kernels) modelLoops() (all [][]Variant) {
	k.types, k.indices = ProductTypes, []dtype.Type{dtype.I32}
	for i, l := range lower.Repertoire() {
		l.IsFlat = l.Fold == abi.NoFold && !l.Formula.Contracts() && !slices.Contains(l.Access, abi.Gathered)
		if name := fmt.Sprint("model", i); l.ReadsHalf || l.WritesHalf {
			all = append(all, k.halfLoop(l, name))
		} else {
			all = append(all, k.loop(l, name))
		}
	}
	return all
}

// halfLoop offers kernels of bfloat16 to a model that computes in f32.
func (k *Kernels) halfLoop(l lower.Loop, name string) []Variant {
	defer func(types []dtype.Type) { k.types = types }(k.types)
	k.types = []dtype.Type{dtype.BF16}
	variants := k.loop(l, name)
	for i, v := range variants {
		family := &Family{Name: k.unique(v.Of.Name + "_half")}
		family.Bodies[dtype.F32][0] = v.Of.Bodies[dtype.BF16][0]
		variants[i].Of, k.Families = family, append(k.Families, family)
	}
	return variants
}
