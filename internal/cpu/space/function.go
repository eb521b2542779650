package space

import (
	"errors"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/kit"
	"github.com/edgewise/edgewise/internal/core/program"
)

// Choices says what a user's package has.
type Choices struct {
	Types, Indices []dtype.Type
	// Widths get loops without a remainder.
	Widths []int
	// Autodiff adds an op for each of the user's own messages.
	ForwardOnly, Autodiff bool
	// BF16 is passes.Options.BF16, for a model.
	BF16 bool
	// ISAs lists the instruction sets that get assembly.
	ISAs []abi.ISA
}

// Multiplies takes the place of package kit's own list of MatMul's inner loops.
const Multiplies = "kit_multiplies"

// The symbols that take the place of package kit's own on amd64.
const (
	XGETBV = "kit_xgetbv"
	CPUID  = "kit_cpuid"
)

// Subset is the code of a user's package.
type Subset struct {
	Choices
	*Kernels
	Functions []*Function
	Helpers   Helpers
	// Model is set in a package without functions.
	Model *Model

	// needed says which helpers the package's programs name themselves.
	needed  [abi.NumHelpers]bool
	hasMean bool
	// uses holds what the programs do with a body.
	uses map[*Body]use
}

// Function is an operation with its gradient.
type Function struct {
	Name string
	// Doc goes on from the name.
	Doc        string
	Parameters []string
	// Composite is set if the function is one of the Composites.
	Composite string
	// Marked is set for a user's own message.
	Marked *Marked
	// Short, if set, computes the result of such a message the way that a built-in function does.
	Short *Function
	// Scatters is true if it has a stage of program.Scatter.
	Scatters bool
	Forms    []Form
	// Tangent is set for one that is an op of autodiff, with derivatives.
	Tangent *Function
}

// Form is a kit.Form whose variants are still to be emitted. Only a built-in message has any, and a Value.
type Form struct {
	Message
	Results         []kit.Array
	Settings        int
	Forward, Saving []Variant
	Derivatives     [][]Variant
}

// Operands returns their names.
func (f *Function) Operands() (names []string) {
	for _, o := range f.Forms[0].Operands {
		names = append(names, o.Name)
	}
	return names
}

// NewSubset starts a package without functions.
func NewSubset(c Choices) *Subset {
	has := func(b *Body, isa abi.ISA) bool {
		return slices.Contains(c.ISAs, isa) && (isa != abi.AVX512 || b.gainsByWidth() || b.choosesOften())
	}
	s := &Subset{Choices: c, Kernels: newKernels(c.Types, c.Indices, has), uses: map[*Body]use{}}
	s.isBrief = true
	return s
}

// HasComposite reports whether the package has a softmax or attention.
func (s *Subset) HasComposite() bool {
	return slices.ContainsFunc(s.Functions, func(f *Function) bool { return f.Composite != "" })
}

func (s *Subset) programs() (all []*Program) {
	if s.Model != nil {
		all = append(all, s.Model.Program)
	}
	for _, f := range s.Functions {
		all = append(all, f.Marked.Programs()...)
		if f.Tangent != nil {
			all = append(all, f.Tangent.Marked.Programs()...)
		}
	}
	return all
}

// Products returns the code that the package needs for matrix products. Without any, it has no Types.
func (s *Subset) Products() (p Products) {
	multiplies := slices.ContainsFunc(StageOps(s.programs()...), program.Op.IsProduct)
	for _, t := range s.Types {
		if multiplies && !slices.Contains(p.Types, t.Wide()) {
			p.Types = append(p.Types, t.Wide())
		}
	}
	for _, compiled := range s.programs() {
		p.provideFor(&compiled.Program)
	}
	return p
}

// Finish adds the helpers that the functions need, and leaves each body only the loops that pay for their lines.
func (s *Subset) Finish() error {
	formulas, err := helperFormulas()
	helpers := map[*Body]abi.Helper{}
	for h := range abi.NumHelpers {
		first := len(s.Bodies)
		if s.needed[h] || movesRows(h) && s.Model == nil || h == abi.Divide && s.hasMean {
			s.Helpers[h] = s.each(formulas[h])
		}
		for _, b := range s.Bodies[first:] {
			helpers[b] = h
		}
	}
	firstRare := len(s.Bodies)
	scattersRows := slices.ContainsFunc(s.programs(), (*Program).scattersRows)
	for _, f := range s.Functions {
		if f.Marked != nil && s.Autodiff && !s.ForwardOnly {
			tangent, failure := s.compileMarked(f.Name, f.Marked.Source, true)
			f.Tangent = tangent
			err = errors.Join(err, failure)
		}
	}
	for i, b := range s.Bodies {
		for _, u := range b.Units {
			switch h, isHelper := helpers[b]; {
			case i >= firstRare:
				u.Tiles = nil
			case isHelper && b.Output.Access != abi.Sequential && scattersRows && u.ISA != abi.AVX512:
				u.trimScatter(s.Widths)
			case isHelper && !b.IsHot && !b.Output.Uniform:
				u.trimHelper(h, s.HasComposite())
			default:
				u.trim(s.Widths, s.uses[b])
			}
			if !s.hasMean {
				u.Ignores |= abi.Average
			}
		}
		b.Units = slices.DeleteFunc(b.Units, func(u *Unit) bool { return u.Tiles == nil })
	}
	return err
}
