package space

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/kernelname"
	"github.com/edgewise/edgewise/internal/core/kit"
)

// Message is what one edge of a built-in kernel computes, with its reducer.
type Message struct {
	// Value reads the operands as the variables that [Variable] names.
	Value    *expr.Expr
	Operands []kit.Array
	// Scalar is true if the result is one number, not a vector.
	Scalar  bool
	Reducer abi.Reducer
}

// Variable returns a message's operand i.
func Variable(i int, scalar bool) *expr.Expr { return input(kit.Role(i), scalar) }

func (m Message) result() kit.Array {
	result := kit.Array{Name: "out", Target: abi.Dst, Axes: axes(m.Scalar)}
	if m.Reducer == abi.None {
		result.Target = abi.Edge
	}
	return result
}

// Ops describes the built-in ops, for kernelname.
func Ops() (described []*abi.Op) {
	for number, o := range ops {
		d := o.describe()
		d.Number = number
		described = append(described, &d)
	}
	return described
}

// AddBuiltIn adds one of DGL's kernels, with each way for its operands to broadcast.
func (s *Subset) AddBuiltIn(name kernelname.Name) error {
	o := ops[0]
	names := []string{"x"}
	if name.Op != kernelname.Copy {
		o = ops[slices.IndexFunc(ops, func(o op) bool { return o.name == name.Op })]
		names = []string{"lhs", "rhs"}
	}
	forms := o.forms(abi.UpTo2)
	if o.describe().Contracts {
		forms = forms[:1]
	}
	var messages []Message
	for _, form := range forms {
		m := Message{Reducer: name.Reducer}
		scalars := [...]bool{form == abi.ScalarVector, form == abi.VectorScalar}
		for i, target := range name.Targets {
			m.Operands = append(m.Operands, kit.Array{Name: names[i], Target: target, Axes: axes(scalars[i])})
		}
		m.Value = o.message(Variable(0, scalars[0]), Variable(1, scalars[1]))
		m.Scalar = m.Value.Uniform
		messages = append(messages, m)
	}
	formula := strings.NewReplacer("in0[i]", names[0]+"["+name.Targets[0].String()+"]", "in1[i]",
		"rhs["+name.Targets[len(names)-1].String()+"]", "sum(", "the sum over the columns of (")
	doc := describeResult(name.Reducer, "out", formula.Replace(messages[0].Value.String())) + " " +
		describeShapes(append([]kit.Array{messages[0].result()}, messages[0].Operands...), oneWidth, nil)
	if len(messages) > 1 {
		doc += " Either operand may be a scalar for each row instead."
	}
	return s.addMessages(&Function{Name: exported(name.String()), Doc: doc}, name.String(), messages)
}

// axes returns the axes of an array in a function of one width.
func axes(isScalar bool) []int {
	if isScalar {
		return nil
	}
	return []int{0}
}

// exported turns u_mul_e_sum into UMulESum.
func exported(name string) (camel string) {
	for word := range strings.SplitSeq(name, "_") {
		camel += strings.ToUpper(word[:1]) + word[1:]
	}
	return camel
}

func describeResult(r abi.Reducer, out, formula string) string {
	if r == abi.None {
		return fmt.Sprintf("sets %s[e] to %s, for each edge e from u to v.", out, formula)
	}
	noun := [...]string{"sum", "mean", "maximum", "minimum", "product"}[r]
	return fmt.Sprintf("sets %s[v] to the %s of %s, over the edges e from u to v.", out, noun, formula)
}

var oneWidth = []kit.Axis{{Name: "width"}}

func describeShapes(arrays []kit.Array, widths []kit.Axis, tables []abi.Target) string {
	var parts []string
	for _, a := range arrays {
		var lengths []string
		for _, axis := range a.Axes {
			lengths = append(lengths, widths[axis].Name)
		}
		part := a.Name + " has " + strings.Join(lengths, " × ") + " numbers"
		if a.Axes == nil {
			part = a.Name + " has one number"
		}
		switch {
		case a.Target < abi.Shared:
			part += " for each " + [...]string{"source", "destination", "edge"}[a.Target]
		case slices.Contains(tables, a.Target):
			part += " for each row, and " + a.Name + "Index the row of each edge"
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, "; ") + "."
}

func (s *Subset) addMessages(f *Function, symbol string, messages []Message) error {
	for _, m := range messages {
		form := Form{Message: m, Results: []kit.Array{m.result()}}
		form.Forward = s.variants(m.candidate(symbol+"_out", m.Value, reducers[m.Reducer].fold, m.result()))
		if !s.ForwardOnly {
			if err := s.derive(&form, symbol); err != nil {
				return err
			}
		}
		for _, d := range form.Derivatives {
			f.Scatters = f.Scatters || d[0].Factor != 0
		}
		f.Forms = append(f.Forms, form)
		s.hasMean = s.hasMean || m.Reducer == abi.Mean
	}
	s.Functions = append(s.Functions, f)
	return nil
}

// derive adds the code that computes any winners or products again, and that of each gradient.
func (s *Subset) derive(f *Form, symbol string) error {
	r := reducers[f.Reducer]
	if r.saving != abi.NoFold {
		f.Saving = s.variants(f.candidate(symbol+"_states", f.Value, r.saving, f.result()))
	}
	for i, o := range f.Operands {
		term, err := gradient(f.Reducer, f.Value, Variable(i, o.Axes == nil), f.Scalar)
		if err != nil {
			return err
		}
		c := f.candidate(fmt.Sprint(symbol, "_d", i), cmp.Or(term, zero), abi.FoldSum, o)
		if r.winnersOnly {
			c.factor = constantFactor(c.value)
		}
		f.Derivatives = append(f.Derivatives, s.variants(c))
	}
	return nil
}

// candidate computes a value into an array, in the order of the edges that program.Message chooses for that.
func (m Message) candidate(name string, value *expr.Expr, fold abi.Fold, out kit.Array) candidate {
	c := candidate{natural: accesses{}}
	c.formula = formula{name: name, value: value, fold: fold, contracts: out.Axes == nil, access: accesses{}}
	c.wide = []abi.Role{abi.Scale, abi.Product, abi.Others}

	targets := map[abi.Role]abi.Target{}
	result := m.result().Target
	for _, role := range []abi.Role{abi.Grad, abi.Scale, abi.Product, abi.Others, abi.Winner} {
		targets[role] = result
	}
	readsDst := result == abi.Dst
	for i, o := range m.Operands {
		targets[kit.Role(i)] = o.Target
		readsDst = readsDst || o.Target == abi.Dst
	}
	by := out.Target
	if by == abi.Edge {
		c.fold = abi.NoFold
		if c.contracts && readsDst {
			by = abi.Dst
		}
	}
	for role, target := range targets {
		c.noteAccess(role, target, by)
	}
	c.access[abi.Rank] = abi.Sequential
	return c
}

// noteAccess notes how a sweep reads an argument.
// On a graph that is sorted by destination, edges and destinations come in order.
func (c *candidate) noteAccess(role abi.Role, target, by abi.Target) {
	inOrder := [abi.NumTargets]abi.Access{abi.Src: abi.Ordered, abi.Dst: abi.Ordered, abi.Edge: abi.Sequential}
	if target == by {
		c.access[role] = inOrder[target]
	}
	if target == by || target != abi.Src && by != abi.Src {
		c.natural[role] = inOrder[target]
	}
}
