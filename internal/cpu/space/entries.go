package space

import (
	"fmt"

	"github.com/edgewise/edgewise/internal/core/abi"
)

// candidate is a formula offered for one stage and form of a table entry.
type candidate struct {
	formula
	stage abi.Stage
	form  abi.Form
	// natural holds the accesses that the targets give on a sorted graph without mappings.
	natural accesses
}

// candidates returns the formulas of a table entry, maps before folds.
func candidates(key abi.Key) ([]candidate, error) {
	var all []candidate
	for _, form := range ops[key.Op].forms(key.NDim) {
		if key.Pass == abi.Forward {
			all = append(all, forward(key, form)...)
		}
		for _, pass := range []abi.Pass{abi.GradLHS, abi.GradRHS} {
			if key.Pass&pass == 0 {
				continue
			}
			gradients, err := backward(key, form, pass)
			if err != nil {
				return nil, fmt.Errorf("op %s: %w", ops[key.Op].name, err)
			}
			all = append(all, gradients...)
		}
	}
	return all, nil
}

func forward(key abi.Key, form abi.Form) []candidate {
	r := reducers[key.Reducer]
	m := ops[key.Op].message(operands(form))
	c := candidate{stage: abi.Compute, form: form, natural: naturalAccesses(key, abi.Dst)}
	c.formula = formula{name: ops[key.Op].name + "_" + form.String(), fold: r.fold, value: m, contracts: m.Uniform}
	switch {
	case key.Reducer == abi.None:
		return c.perEdge()
	case r.saving == abi.NoFold:
		return []candidate{c}
	}
	saving := c
	saving.stage = abi.ComputeAndSave
	saving.fold = r.saving
	return []candidate{c, saving}
}

// backward sums an operand's gradient terms, with the edges grouped by its rows.
func backward(key abi.Key, form abi.Form, pass abi.Pass) ([]candidate, error) {
	lhs, rhs := operands(form)
	v := lhs
	target := key.LHS
	stage := abi.DeriveLHS
	if pass == abi.GradRHS {
		v = rhs
		target = key.RHS
		stage = abi.DeriveRHS
	}
	r := reducers[key.Reducer]
	m := ops[key.Op].message(lhs, rhs)
	term, err := gradient(key.Reducer, m, v, m.Uniform)
	if term == nil {
		return nil, err
	}
	c := candidate{stage: stage, form: form, natural: naturalAccesses(key, target)}
	c.formula = formula{
		name:  fmt.Sprintf("d%v_%s_%v_%v", pass, ops[key.Op].name, form, key.Reducer),
		fold:  abi.FoldSum,
		value: term, contracts: v.Uniform,
		wide: []abi.Role{abi.Scale, abi.Product, abi.Others},
	}
	if r.winnersOnly {
		c.access = accesses{abi.Rank: abi.Sequential}
		c.natural[abi.Rank] = abi.Sequential
		c.factor = constantFactor(term)
	}
	if target == abi.Edge && (key.Reducer == abi.Sum || key.Reducer == abi.None) {
		return c.perEdge(), nil
	}
	return []candidate{c}, nil
}

// perEdge offers a sum's formula as a map too. The sum, over rows of at most
// one edge, remains for mappings and for gradients with outer broadcast axes.
func (c candidate) perEdge() []candidate {
	mapped := c
	mapped.fold = abi.NoFold
	return []candidate{mapped, c}
}

// naturalAccesses returns the access of each role when edges are grouped by the
// given target. Edges themselves are taken to be sorted by destination.
func naturalAccesses(key abi.Key, groupedBy abi.Target) accesses {
	byTarget := [abi.NumTargets]abi.Access{abi.Dst: abi.Ordered, abi.Edge: abi.Sequential}
	if groupedBy == abi.Src {
		byTarget = [abi.NumTargets]abi.Access{abi.Src: abi.Ordered}
	}
	result := abi.Dst
	if key.Reducer == abi.None {
		result = abi.Edge
	}
	return accesses{abi.LHS: byTarget[key.LHS], abi.RHS: byTarget[key.RHS], abi.Grad: byTarget[result]}
}
