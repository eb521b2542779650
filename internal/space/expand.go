package space

import (
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/dtype"
)

// Program is the expanded kernel space.
type Program struct {
	// Table lacks Kernels and Vector, which the emitters write from Bodies.
	Table  abi.Table
	Bodies []*Body
}

// Expand enumerates every combination, and gives equal ones the same body.
func Expand() (*Program, error) {
	x := expander{hot: map[string]bool{}}
	for _, f := range hotFormulas() {
		x.hot[f.signature()] = true
	}
	var table abi.Table
	for _, o := range ops {
		table.Ops = append(table.Ops, o.describe())
	}

	// Forward passes go first, so that a shared body takes its plainest name.
	table.Slots = make([]uint16, abi.Key{Op: len(ops)}.Slot())
	for _, forward := range []bool{true, false} {
		for key := range abi.Keys(len(ops), dtype.F32, dtype.I32) {
			if forward != (key.Pass == abi.Forward) {
				continue
			}
			entry, err := x.entry(key)
			if err != nil {
				return nil, err
			}
			table.Slots[key.Slot()] = entry
		}
	}

	helpers, err := helperFormulas()
	if err != nil {
		return nil, err
	}
	for helper, formulas := range helpers {
		for _, f := range formulas {
			table.Helpers[helper] = append(table.Helpers[helper], x.variant(f, abi.Compute, f.form))
		}
	}
	table.Entries, table.Variants, table.Families = x.entries.items, x.variants.items, x.families.items
	return &Program{Table: table, Bodies: x.bodies.items}, nil
}

type expander struct {
	hot      map[string]bool
	entries  pool[[]uint16]
	variants pool[abi.Variant]
	families pool[abi.Family]
	bodies   pool[*Body]
}

func (x *expander) entry(key abi.Key) (uint16, error) {
	offered, err := candidates(key)
	if err != nil {
		return 0, err
	}
	var variants []uint16
	for _, c := range offered {
		general := x.variant(c.formula, c.stage, c.form)
		for _, access := range []accesses{c.natural, c.scalarsInOrder()} {
			if special := c.with(access); x.hot[special.signature()] {
				if v := x.variant(special, c.stage, c.form); v != general && !slices.Contains(variants, v) {
					variants = append(variants, v)
				}
			}
		}
		variants = append(variants, general)
	}
	return x.entries.add(fmt.Sprint(variants), func() []uint16 { return variants }), nil
}

func (x *expander) variant(f formula, stage abi.Stage, form abi.Form) uint16 {
	_, roles := f.canonical()
	v := abi.Variant{Stage: stage, Form: form, Family: int(x.family(f, roles)), Roles: roles, Factor: f.factor}
	return x.variants.add(fmt.Sprint(v), func() abi.Variant { return v })
}

func (x *expander) family(f formula, roles []abi.Role) uint16 {
	signature := f.signature()
	return x.families.add(fmt.Sprint(signature, f.narrow, f.wideInputs(roles)), func() (family abi.Family) {
		for d, data := range dtype.Floats {
			for i, index := range dtype.Indices {
				body := f.instantiate(data, index, x.hot[signature])
				family[d][i] = x.bodies.add(body.identity(), func() *Body { return body })
			}
		}
		return family
	})
}

// pool numbers distinct items in the order in which they first come.
type pool[T []uint16 | abi.Variant | abi.Family | *Body] struct {
	items   []T
	numbers map[string]uint16
}

func (p *pool[T]) add(identity string, build func() T) uint16 {
	number, known := p.numbers[identity]
	if !known {
		if p.numbers == nil {
			p.numbers = map[string]uint16{}
		}
		number = uint16(len(p.items))
		p.numbers[identity] = number
		p.items = append(p.items, build())
	}
	return number
}
