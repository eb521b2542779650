package space

import (
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
)

// Kernels collects the code of the library, or of a user's package. Equal formulas get the same bodies.
type Kernels struct {
	Families []*Family
	Bodies   []*Body

	types, indices []dtype.Type
	// has says whether a body gets code for an instruction set.
	has func(*Body, abi.ISA) bool
	// isBrief lets a formula that is hot itself do without special variants.
	isBrief  bool
	hot      map[string]bool
	families map[string]*Family
	bodies   map[string]*Body
	names    map[string]int
}

// Family holds a formula's body for each type of data and index that was asked for.
type Family struct {
	Name   string
	Bodies [dtype.NumFloats][dtype.NumIndices]*Body
}

// Variant is an abi.Variant whose family is still to be emitted.
type Variant struct {
	abi.Variant
	Of *Family
}

// Helpers is an abi.Helpers whose families are still to be emitted.
type Helpers [abi.NumHelpers][]Variant

func newKernels(types, indices []dtype.Type, has func(*Body, abi.ISA) bool) *Kernels {
	k := &Kernels{types: types, indices: indices, has: has, hot: map[string]bool{}}
	k.families = map[string]*Family{}
	k.bodies = map[string]*Body{}
	k.names = map[string]int{}
	for _, f := range hotFormulas() {
		k.hot[f.signature()] = true
	}
	return k
}

// variants returns a candidate's formula, after any hot ones that know more about its accesses.
func (k *Kernels) variants(c candidate) (all []Variant) {
	general := k.variant(c.formula, c.stage, c.form)
	for _, access := range []accesses{c.natural, c.scalarsInOrder()} {
		special := c.with(access)
		if !k.hot[special.signature()] || k.isBrief && k.hot[c.signature()] {
			continue
		}
		v := k.variant(special, c.stage, c.form)
		if !v.equals(general) && !slices.ContainsFunc(all, v.equals) {
			all = append(all, v)
		}
	}
	return append(all, general)
}

func (v Variant) equals(other Variant) bool {
	return v.Of == other.Of && v.Stage == other.Stage && v.Form == other.Form &&
		v.Factor == other.Factor && slices.Equal(v.Roles, other.Roles)
}

func (k *Kernels) variant(f formula, stage abi.Stage, form abi.Form) Variant {
	_, roles := f.canonical()
	v := abi.Variant{Roles: roles, Contracts: f.contracts, Factor: f.factor, Stage: stage, Form: form}
	return Variant{v, k.family(f, roles)}
}

// each returns a variant for each formula.
func (k *Kernels) each(formulas []formula) (all []Variant) {
	for _, f := range formulas {
		all = append(all, k.variant(f, abi.Compute, f.form))
	}
	return all
}

func (k *Kernels) family(f formula, roles []abi.Role) *Family {
	signature := f.signature()
	identity := fmt.Sprint(signature, f.narrow, f.wideInputs(roles))
	family := k.families[identity]
	if family == nil {
		family = &Family{Name: k.unique(f.stem(roles))}
		k.families[identity] = family
		k.Families = append(k.Families, family)
	}
	// A model in bf16 may ask for one formula in two types.
	for _, data := range k.types {
		for _, index := range k.indices {
			if body := &family.Bodies[data][index-dtype.I32]; *body == nil {
				*body = k.body(f.instantiate(data, index, k.hot[signature], k.has))
			}
		}
	}
	return family
}

// body returns the first body with the same code.
func (k *Kernels) body(b *Body) *Body {
	identity := b.identity()
	if k.bodies[identity] == nil {
		b.Symbol = k.unique(b.Symbol)
		k.bodies[identity] = b
		k.Bodies = append(k.Bodies, b)
	}
	return k.bodies[identity]
}

// unique numbers a name from its second use on.
func (k *Kernels) unique(name string) string {
	k.names[name]++
	if k.names[name] == 1 {
		return name
	}
	return fmt.Sprint(name, "_", k.names[name])
}

// MaxInputs returns the most arrays that one of the kernels reads.
func (k *Kernels) MaxInputs() (most int) {
	for _, b := range k.Bodies {
		most = max(most, len(b.Inputs))
	}
	return most
}
