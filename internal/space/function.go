package space

import (
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/dtype"
	"github.com/edgewise/edgewise/internal/expr"
	"github.com/edgewise/edgewise/internal/kit"
)

// Choices says what a user's package has.
type Choices struct {
	Types, Indices []dtype.Type
	// Widths get loops without a remainder.
	Widths []int
	// Autodiff adds an op for each of the user's own messages.
	ForwardOnly, Autodiff bool
}

// Subset is the kernels of a user's package.
type Subset struct {
	Choices
	Functions       []*Function
	Bodies          []*Body
	Store, StoreAdd Family
	// CPUCheck is the symbol that takes the place of package kit's hasVectorUnit.
	CPUCheck string

	hot    map[string]bool
	bodies pool[*Body]
}

// Family holds a body for each chosen type of data and index.
type Family [dtype.NumFloats][dtype.NumIndices]*Body

// Function is an operation with its gradient.
type Function struct {
	Name string
	// Doc goes on from the name.
	Doc        string
	Operands   []string
	Parameters []string
	// Messages holds the message of each form, unless the function is one of the Composites.
	Messages  []Message
	Composite string
	// IsCustom marks a user's own message.
	IsCustom          bool
	Forward, Gradient []Form
}

// Form is a kit.Form with bodies in place of kernels.
type Form struct {
	Arrays []kit.Array
	Passes []Pass
}

// Pass is a kit.Pass whose Variants are still to be emitted.
type Pass struct {
	kit.Pass
	Choices []Variant
	// Instead is kit.Pass.Shortcut.
	Instead *Pass
}

// Variant is a kit.Variant with bodies.
type Variant struct {
	In     []int
	Family Family
}

// NewSubset starts a package without functions.
func NewSubset(c Choices) *Subset {
	s := &Subset{Choices: c, CPUCheck: "kit_hasVectorUnit", hot: map[string]bool{}}
	for _, f := range hotFormulas() {
		s.hot[f.signature()] = true
	}
	value, old := vector(abi.Value), vector(abi.Old)
	store := formula{name: "store", value: value, narrow: true, flat: true, wide: []abi.Role{abi.Value}, access: accesses{abi.Value: abi.Sequential, abi.Old: abi.Sequential}}
	s.Store = s.family(store)
	store.name, store.value = "store_add", expr.Add(old, value)
	s.StoreAdd = s.family(store)
	return s
}

// MaxInputs returns the most arrays that one of the kernels reads.
func (s *Subset) MaxInputs() (most int) {
	for _, b := range s.Bodies {
		most = max(most, len(b.Inputs))
	}
	return most
}

func (s *Subset) family(f formula) (family Family) {
	for _, data := range s.Types {
		for _, index := range s.Indices {
			body := f.instantiate(data, index, s.hot[f.signature()])
			number := s.bodies.add(body.identity(), func() *Body { return s.adopt(body, f) })
			family[data][index-dtype.I32] = s.bodies.items[number]
		}
	}
	return family
}

// adopt gives a new body a symbol of its own, and the tiles for the chosen widths.
func (s *Subset) adopt(b *Body, f formula) *Body {
	for stem, n := b.Symbol, 2; slices.ContainsFunc(s.Bodies, func(other *Body) bool { return other.Symbol == b.Symbol }); n++ {
		b.Symbol = fmt.Sprint(stem, "_", n)
	}
	if !f.flat {
		b.Tiles, b.Bypasses = b.withWidths(s.Widths), !f.contracts
	}
	s.Bodies = append(s.Bodies, b)
	return b
}

// form builds one form of a function.
type form struct {
	Form
	subset *Subset
	// name goes into the symbols.
	name string
}

func (f *form) add(name string, kind kit.Kind, target abi.Target, shape kit.Shape) int {
	f.Arrays = append(f.Arrays, kit.Array{Name: name, Kind: kind, Target: target, Shape: shape})
	return len(f.Arrays) - 1
}

// binding gives each role its array.
type binding map[abi.Role]int

// pass adds a pass that computes the formula into the given arrays, and folds if they are by node.
func (f *form) pass(name string, value *expr.Expr, fold abi.Fold, roles binding, p kit.Pass) {
	out := f.Arrays[p.Out[0]]
	general := formula{name: f.name + "_" + name, value: value, fold: fold, contracts: out.Shape == kit.Scalar && !p.Flat, access: accesses{}}
	if out.Target == abi.Edge {
		general.fold = abi.NoFold
	}
	sorted := accesses{}
	for role, array := range roles {
		a := f.Arrays[array]
		if a.Kind > kit.Gradient {
			general.wide = append(general.wide, role)
		}
		switch {
		case a.Kind >= kit.Parameter || a.Target == abi.Edge && out.Target == abi.Edge:
			general.access[role] = abi.Sequential
		case a.Target == out.Target:
			general.access[role] = abi.Ordered
		}
		// On a graph that is sorted by destination, edges and destinations come in order.
		if sorted[role] = general.access[role]; out.Target != abi.Src && a.Target != abi.Src {
			sorted[role] = max(sorted[role], map[abi.Target]abi.Access{abi.Dst: abi.Ordered, abi.Edge: abi.Sequential}[a.Target])
		}
	}
	variants := []formula{general}
	if special := general.with(sorted); f.subset.hot[special.signature()] && special.signature() != general.signature() {
		variants = []formula{special, general}
	}
	pass := Pass{Pass: p}
	for _, variant := range variants {
		v := Variant{Family: f.subset.family(variant)}
		_, order := variant.canonical()
		for _, role := range order {
			v.In = append(v.In, roles[role])
		}
		pass.Choices = append(pass.Choices, v)
	}
	f.Passes = append(f.Passes, pass)
}

// addGradients starts a gradient's form: a gradient for each operand, that of the result, and the operands.
func (f *form) addGradients(result kit.Array, operands []kit.Array) (gradOut int) {
	for _, o := range operands {
		f.add("the gradient of "+o.Name, kit.Gradient, o.Target, o.Shape)
	}
	gradOut = f.add("gradOut", kit.Input, result.Target, result.Shape)
	f.Arrays = append(f.Arrays, operands...)
	return gradOut
}
