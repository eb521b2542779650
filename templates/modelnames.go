package templates

import (
	"fmt"
	"go/token"
	"math"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"github.com/dave/jennifer/jen"

	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/core/sweep"
	"github.com/edgewise/edgewise/internal/tensor"
)

// This file names the arrays and the lengths of a model's run, and writes the expressions that are made of them.

// namespace hands out distinct names.
type namespace map[string]bool

// newMembers returns the namespace of a run's fields and methods, with those that every run has.
func newMembers() namespace {
	names := namespace{"state": true, "bind": true, "forward": true, "idle": true, "run": true}
	for method := range reflect.TypeFor[*sweep.State]().Methods() {
		names[method.Name] = true
	}
	return names
}

// add turns convs.0.bias into convs_0_bias, and numbers a name from its second use on.
func (n namespace) add(text string) string {
	isGap := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	stem := strings.Join(strings.FieldsFunc(text, isGap), "_")
	if !token.IsIdentifier(stem) {
		stem = "x_" + stem
	}
	name := stem
	for number := 2; n[name]; number++ {
		name = fmt.Sprint(stem, "_", number)
	}
	n[name] = true
	return name
}

// member is a field of the run, or of the constants that all runs share.
type member struct {
	name, comment string
	kind          *jen.Statement
	isShared      bool
}

func (m *member) code() *jen.Statement { return jen.Id("r").Dot(m.name) }

func (m *member) address() *jen.Statement { return jen.Op("&").Add(m.code()) }

func (w *runWriter) addMember(name string, kind *jen.Statement, comment string) *member {
	m := &member{name: w.names.add(name), kind: kind, comment: comment}
	w.members = append(w.members, m)
	return m
}

// read returns a member's value. What loading has written and a run reads is shared.
func (w *runWriter) read(m *member, array int) *jen.Statement {
	m.isShared = m.isShared || w.isConstant[array] && !w.isLoading
	return m.code()
}

// arrayMember returns the field of an array, which has the name that the comments on stages use.
func (w *runWriter) arrayMember(number int) *member {
	if w.arrays[number] == nil {
		n := w.Nodes[number]
		name := fmt.Sprint("a", number)
		if n.Op == tensor.OpInput && !n.IsSymbol() {
			name = n.Name
		}
		w.arrays[number] = w.addMember(name, jen.Index().Add(goType(n.Storage)), w.Shape(n.Dims))
	}
	return w.arrays[number]
}

func (w *runWriter) array(number int) *jen.Statement { return w.read(w.arrayMember(number), number) }

// lengthMember returns the field that holds a symbol, or a length that the data decide.
func (w *runWriter) lengthMember(atom *tensor.Node) *member {
	number := slices.Index(w.Nodes, atom)
	if w.lengths[number] == nil {
		w.lengths[number] = w.addMember(w.Shape([]tensor.Size{atom.AsSize()}), jen.Int(), "")
	}
	return w.lengths[number]
}

// symbolic returns a size in terms of the nodes that it is made of.
func (w *runWriter) symbolic(s flow.Size) (size tensor.Size) {
	for _, t := range s {
		term := tensor.Term{Factor: t.Factor}
		for _, array := range t.Of {
			term.Of = append(term.Of, w.Nodes[array])
		}
		size = append(size, term)
	}
	return size
}

func (w *runWriter) count(dims []flow.Size) tensor.Size {
	count := tensor.One
	for _, size := range dims {
		count = count.Times(w.symbolic(size))
	}
	return count
}

// polynomial writes a size, given the code of each of its atoms.
func polynomial(s tensor.Size, atom func(*tensor.Node) *jen.Statement) *jen.Statement {
	if len(s) == 0 {
		return jen.Lit(0)
	}
	sum := jen.Null()
	for i, t := range s {
		if i > 0 {
			sum.Op("+")
		}
		if t.Factor != 1 || t.Of == nil {
			sum.Lit(t.Factor)
		}
		for k, of := range t.Of {
			if k > 0 || t.Factor != 1 {
				sum.Op("*")
			}
			sum.Add(atom(of))
		}
	}
	return sum
}

// length writes a size as an int.
func (w *runWriter) length(s tensor.Size) *jen.Statement {
	return polynomial(s, func(atom *tensor.Node) *jen.Statement {
		return w.read(w.lengthMember(atom), slices.Index(w.Nodes, atom))
	})
}

// integer writes a size that is no length as an int64, which may be large or wrap around.
func (w *runWriter) integer(s flow.Size) *jen.Statement {
	return polynomial(w.symbolic(s), func(atom *tensor.Node) *jen.Statement {
		if atom.IsSymbol() {
			return jen.Int64().Call(w.lengthMember(atom).code())
		}
		return fromSweep("Scalar").Call(w.array(slices.Index(w.Nodes, atom)))
	})
}

func (w *runWriter) size(s flow.Size) *jen.Statement { return w.length(w.symbolic(s)) }

func (w *runWriter) sizes(all []flow.Size) (codes []jen.Code) {
	for _, s := range all {
		codes = append(codes, w.size(s))
	}
	return codes
}

// elements writes a contiguous view as a slice.
func (w *runWriter) elements(v flow.View) *jen.Statement {
	count := w.count(v.Dims)
	if v.Offset == nil && count.Equal(w.Nodes[v.Array].Count()) {
		return w.array(v.Array)
	}
	return fromSweep("Part").Call(w.array(v.Array), w.size(v.Offset), w.length(count))
}

// number writes a float64, also if no literal can.
func number(x float64) *jen.Statement {
	switch {
	case math.IsNaN(x):
		return jen.Qual("math", "NaN").Call()
	case math.IsInf(x, 0):
		return jen.Qual("math", "Inf").Call(jen.Lit(int(math.Copysign(1, x))))
	case x == 0 && math.Signbit(x):
		return jen.Qual("math", "Copysign").Call(jen.Lit(0), jen.Lit(-1))
	}
	return jen.Lit(x)
}
