package space

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/expr"
	"github.com/edgewise/edgewise/internal/kernelname"
	"github.com/edgewise/edgewise/internal/kit"
)

// Message is what one edge computes, with its reducer.
type Message struct {
	// Value reads the operands and then the parameters as the variables that [Variable] names.
	Value      *expr.Expr
	Operands   []kit.Array
	Parameters []string
	// Scalar is true if the result is one number, not a vector.
	Scalar  bool
	Reducer abi.Reducer
}

// Variable returns a message's operand or parameter i.
func Variable(i int, scalar bool) *expr.Expr { return expr.Var(fmt.Sprint("in", i), scalar) }

func (m Message) result() kit.Array {
	result := kit.Array{Name: "out", Kind: kit.Output, Target: abi.Dst}
	if m.Reducer == abi.None {
		result.Target = abi.Edge
	}
	if m.Scalar {
		result.Shape = kit.Scalar
	}
	return result
}

// Ops describes the built-in ops, for kernelname.
func Ops() (described []abi.Op) {
	for _, o := range ops {
		described = append(described, o.describe())
	}
	return described
}

// AddBuiltIn adds one of DGL's kernels, with each way for its operands to broadcast.
func (s *Subset) AddBuiltIn(name kernelname.Name) error {
	o, names := ops[0], []string{"x"}
	if name.Op != kernelname.Copy {
		o, names = ops[slices.IndexFunc(ops, func(o op) bool { return o.name == name.Op })], []string{"lhs", "rhs"}
	}
	forms := o.forms(abi.UpTo2)
	if o.describe().Contracts {
		forms = forms[:1]
	}
	var messages []Message
	for _, form := range forms {
		m, scalars := Message{Reducer: name.Reducer}, [...]bool{form == abi.ScalarVector, form == abi.VectorScalar}
		for i, target := range name.Targets {
			m.Operands = append(m.Operands, kit.Array{Name: names[i], Target: target, Shape: shapeOf(scalars[i])})
		}
		m.Value = o.message(Variable(0, scalars[0]), Variable(1, scalars[1]))
		m.Scalar = m.Value.Uniform
		messages = append(messages, m)
	}
	formula := strings.NewReplacer("in0[i]", names[0]+"["+name.Targets[0].String()+"]", "in1[i]", "rhs["+name.Targets[len(names)-1].String()+"]", "sum(", "the sum over the columns of (")
	doc := describeResult(messages[0], formula.Replace(messages[0].Value.String()))
	if len(messages) > 1 {
		doc += " Either operand may be a scalar for each row instead."
	}
	return s.addMessages(&Function{Name: exported(name.String()), Doc: doc}, name.String(), messages)
}

// AddCustom adds a user's message. source is the name of the function that it came from.
func (s *Subset) AddCustom(name, source string, m Message) error {
	return s.addMessages(&Function{Name: name, Doc: describeResult(m, "the message "+source), IsCustom: true}, strings.ToLower(name), []Message{m})
}

func shapeOf(scalar bool) kit.Shape {
	if scalar {
		return kit.Scalar
	}
	return kit.Vector
}

// exported turns u_mul_e_sum into UMulESum.
func exported(name string) (camel string) {
	for word := range strings.SplitSeq(name, "_") {
		camel += strings.ToUpper(word[:1]) + word[1:]
	}
	return camel
}

func describeResult(m Message, formula string) string {
	text := fmt.Sprintf("sets out[e] to %s, for each edge e from u to v.", formula)
	if m.Reducer != abi.None {
		noun := [...]string{"sum", "mean", "maximum", "minimum", "product"}[m.Reducer]
		text = fmt.Sprintf("sets out[v] to the %s of %s, over the edges e from u to v.", noun, formula)
	}
	return text + " " + describeShapes(append([]kit.Array{m.result()}, m.Operands...))
}

func describeShapes(arrays []kit.Array) string {
	var parts []string
	for _, a := range arrays {
		row := map[kit.Shape]string{kit.Vector: "width numbers", kit.Scalar: "one number"}[a.Shape]
		parts = append(parts, fmt.Sprintf("%s has %s for each %s", a.Name, row, [...]string{"source", "destination", "edge"}[a.Target]))
	}
	return strings.Join(parts, "; ") + "."
}

func (s *Subset) addMessages(f *Function, symbol string, messages []Message) error {
	f.Messages, f.Parameters = messages, messages[0].Parameters
	for _, o := range messages[0].Operands {
		f.Operands = append(f.Operands, o.Name)
	}
	for _, m := range messages {
		forward := &form{subset: s, name: symbol}
		forward.Arrays = append([]kit.Array{m.result()}, m.Operands...)
		p := kit.Pass{Out: []int{0}}
		switch m.Reducer {
		case abi.Mean:
			p.Mode = abi.Average
		case abi.Prod:
			p.Fill = 1
		default:
		}
		forward.pass("out", m.Value, reducers[m.Reducer].fold, forward.bind(m, 1), p)
		if f.Forward = append(f.Forward, forward.Form); s.ForwardOnly {
			continue
		}
		gradient := &form{subset: s, name: symbol}
		if err := gradient.derive(m); err != nil {
			return err
		}
		f.Gradient = append(f.Gradient, gradient.Form)
	}
	s.Functions = append(s.Functions, f)
	return nil
}

// bind adds the parameters, after operands that start at the given array.
func (f *form) bind(m Message, first int) binding {
	roles := binding{}
	for _, name := range m.Parameters {
		f.add(name, kit.Parameter, abi.Edge, kit.Single)
	}
	for i := range len(m.Operands) + len(m.Parameters) {
		roles[abi.Role(Variable(i, false).Name)] = first + i
	}
	return roles
}

// derive computes again any winners or products, so that a gradient needs nothing from the forward call.
func (f *form) derive(m Message) error {
	r, result := reducers[m.Reducer], m.result()
	gradOut := f.addGradients(result, m.Operands)
	roles := f.bind(m, gradOut+1)
	roles[abi.Grad] = gradOut
	state := func(role abi.Role) int {
		roles[role] = f.add(string(role), kit.Temporary, abi.Dst, result.Shape)
		return roles[role]
	}
	switch {
	case m.Reducer == abi.Mean:
		roles[abi.Scale] = f.add("scale", kit.InverseDegree, abi.Dst, kit.Single)
	case r.winnersOnly:
		roles[abi.Rank] = f.add("rank", kit.Rank, abi.Edge, kit.Single)
		f.pass("winners", m.Value, r.saving, roles, kit.Pass{Out: []int{state(abi.Value), state(abi.Winner)}})
	case m.Reducer == abi.Prod:
		f.pass("products", m.Value, r.saving, roles, kit.Pass{Out: []int{state(abi.Product), state(abi.Others)}})
	}
	terms := make([]*expr.Expr, len(m.Operands))
	for i, o := range m.Operands {
		term, err := r.gradient(m.Value, Variable(i, o.Shape == kit.Scalar), m.Scalar)
		if err != nil {
			return err
		}
		terms[i] = cmp.Or(term, zero)
	}
	// The edges' gradients go first, for the shortcuts to read.
	for _, byEdge := range []bool{true, false} {
		for i, o := range m.Operands {
			if byEdge == (o.Target == abi.Edge) {
				f.pass(fmt.Sprint("d", i), terms[i], abi.FoldSum, roles, kit.Pass{Out: []int{i}})
				f.addShortcut(i, terms)
			}
		}
	}
	return nil
}

// addShortcut lets a node's gradient add up that of an edge operand with the same term, which is cheaper than computing it again.
func (f *form) addShortcut(node int, terms []*expr.Expr) {
	own := f.Arrays[node]
	for edge, term := range terms {
		value := input(abi.Value, own.Shape == kit.Scalar)
		if terms[node].Same(negated(term)) {
			term, value = terms[node], expr.Neg(value)
		}
		if a := f.Arrays[edge]; own.Target != abi.Edge && a.Target == abi.Edge && a.Shape == own.Shape && term.Same(terms[node]) && len(term.Find(expr.OpVar)) > 1 {
			f.pass(fmt.Sprint("d", node, "_from_", edge), value, abi.FoldSum, binding{abi.Value: edge}, kit.Pass{Out: []int{node}})
			last := len(f.Passes) - 1
			shortcut := f.Passes[last]
			f.Passes, f.Passes[last-1].Instead = f.Passes[:last], &shortcut
			return
		}
	}
}

// negated puts the sign where package expr does in a gradient: inside its masks.
func negated(term *expr.Expr) *expr.Expr {
	switch {
	case term.Same(zero):
		return zero
	case term.Op == expr.OpSelect:
		return expr.Select(term.Args[0], negated(term.Args[1]), negated(term.Args[2]))
	}
	return expr.Neg(term)
}
