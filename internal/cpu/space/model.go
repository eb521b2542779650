package space

import (
	"errors"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/frontend/aten"
	"github.com/edgewise/edgewise/internal/tensor/lower"
	"github.com/edgewise/edgewise/internal/tensor/passes"
)

// Model is an exported model with its program.
type Model struct {
	*aten.Model
	Program *Program
	// BF16 is that of the [Choices].
	BF16 bool
}

// NewModelSubset plans the package of a model, which decides its own types.
func NewModelSubset(m *aten.Model, c Choices) (*Subset, error) {
	options := passes.Options{Target: lower.Generator, MayRestart: true, BF16: c.BF16}
	for _, weight := range m.DistinctWeights() {
		options.Weights = append(options.Weights, weight.Node)
	}
	compiled, err := passes.Compile(m.Builder, aten.Nodes(m.Results), options)
	if err != nil {
		return nil, err
	}
	c.Types = compiled.SweepTypes()
	if c.BF16 && !slices.Contains(c.Types, dtype.F32) {
		return nil, errors.New("it computes nothing in f32, and only that can be rounded to bf16")
	}
	if c.Types == nil {
		c.Types = []dtype.Type{dtype.F32}
	}
	s := NewSubset(c)
	// A model's products run at AVX-512's clock anyway, and the rows of a small graph wait for no memory.
	s.has = func(b *Body, isa abi.ISA) bool {
		return slices.Contains(c.ISAs, isa) && (isa != abi.AVX512 || b.allowsWidth())
	}
	s.Model = &Model{Model: m, Program: s.addProgram(compiled, "stage", false), BF16: c.BF16}
	return s, nil
}

// modelLoops returns the library's.
// Most have the bodies of other kernels, and the rest get only the types that models have.
func (k *Kernels) modelLoops() (all [][]Variant) {
	k.types = ProductTypes
	k.indices = []dtype.Type{dtype.I32}
	for i, l := range lower.Repertoire() {
		l.IsFlat = l.Fold == abi.NoFold && !l.Formula.Contracts() && !slices.Contains(l.Access, abi.Gathered)
		all = append(all, k.modelLoop(l, fmt.Sprint("model", i)))
	}
	return all
}

// modelLoop is loop, but offers kernels of bfloat16 to a program that computes in f32.
func (k *Kernels) modelLoop(l lower.Loop, name string) []Variant {
	if !l.ReadsHalf && !l.WritesHalf {
		return k.loop(l, name)
	}
	defer func(types []dtype.Type) { k.types = types }(k.types)
	k.types = []dtype.Type{dtype.BF16}
	variants := k.loop(l, name)
	for i, v := range variants {
		family := &Family{Name: k.unique(v.Of.Name + "_half")}
		family.Bodies[dtype.F32][0] = v.Of.Bodies[dtype.BF16][0]
		variants[i].Of = family
		k.Families = append(k.Families, family)
	}
	return variants
}
