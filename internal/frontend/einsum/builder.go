package einsum

import (
	"fmt"
	"maps"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/tensor/formula"
)

var zero, one = expr.Const(0), expr.Const(1)

// A Builder knows the arrays that the variables of its expressions read.
type Builder struct {
	names    map[string]bool
	elements map[string]Element
	// defined finds an array by its definition, and counters one by its width.
	defined  map[string]*Array
	counters map[counter]*Array
	indices  Index
}

type counter struct {
	op    Op
	width *Width
}

// NewBuilder returns a builder without arrays.
func NewBuilder() *Builder {
	const beyondDefinitions = 100
	return &Builder{
		names:    map[string]bool{},
		elements: map[string]Element{},
		defined:  map[string]*Array{},
		counters: map[counter]*Array{},
		indices:  beyondDefinitions,
	}
}

// NewIndex returns an index that no expression has yet.
func (b *Builder) NewIndex() Index {
	b.indices++
	return b.indices
}

// Add numbers the array's name if another has it.
func (b *Builder) Add(a Array) *Array {
	stem := a.Name
	for n := 2; b.names[a.Name]; n++ {
		a.Name = fmt.Sprint(stem, n)
	}
	b.names[a.Name] = true
	return &a
}

// Read returns an element of the array.
func (b *Builder) Read(a *Array, at ...Index) *expr.Expr {
	name := a.Name
	for _, i := range at {
		name += "[" + i.String() + "]"
	}
	b.elements[name] = Element{a, at}
	return expr.Var(name, false)
}

// Element returns what a variable reads.
func (b *Builder) Element(v *expr.Expr) Element { return b.elements[v.Name] }

// Elements lists all that an expression reads itself.
func (b *Builder) Elements(e *expr.Expr) (all []Element) {
	for _, v := range e.Find(expr.OpVar) {
		all = append(all, b.Element(v))
	}
	return all
}

// Length returns a width as a number.
func (b *Builder) Length(w *Width) *expr.Expr {
	if fixed := w.Root().Fixed; fixed > 0 {
		return expr.Const(float64(fixed))
	}
	return b.Read(b.counter(Length, "length", w))
}

// Position returns an index as a number.
func (b *Builder) Position(w *Width, i Index) *expr.Expr {
	if i.IsConstant() {
		return expr.Const(float64(^i))
	}
	return b.Read(b.counter(Position, "position", w), i)
}

func (b *Builder) counter(op Op, name string, w *Width) *Array {
	key := counter{op, w.Root()}
	if b.counters[key] == nil {
		a := Array{Name: name, Op: op, Target: abi.Shared, Over: w}
		if op == Position {
			a.Widths = []*Width{w}
			a.Over = nil
		}
		b.counters[key] = b.Add(a)
	}
	return b.counters[key]
}

// Where is yes where two indices along a width meet, and no elsewhere.
func (b *Builder) Where(w *Width, i, j Index, yes, no *expr.Expr) *expr.Expr {
	if i == j {
		return yes
	}
	return formula.Simplify(expr.Select(expr.Equal(b.Position(w, i), b.Position(w, j)), yes, no))
}

// Substitute replaces some indices, all at once.
func (b *Builder) Substitute(e *expr.Expr, from, to []Index) *expr.Expr {
	return e.Rewrite(func(n *expr.Expr) *expr.Expr {
		if n.Op != expr.OpVar {
			return formula.Simplify(n)
		}
		element := b.Element(n)
		at := slices.Clone(element.At)
		for axis, i := range at {
			if k := slices.Index(from, i); k >= 0 {
				at[axis] = to[k]
			}
		}
		if element.Op == Position {
			return b.Position(element.Widths[0], at[0])
		}
		return b.Read(element.Array, at...)
	})
}

// Free returns the indices that an expression varies with in ascending order, and their widths.
func (b *Builder) Free(e *expr.Expr) (indices []Index, widths []*Width) {
	widthOf := map[Index]*Width{}
	for _, element := range b.Elements(e) {
		for axis, i := range element.At {
			if !i.IsConstant() {
				widthOf[i] = element.Widths[axis]
			}
		}
	}
	indices = slices.Sorted(maps.Keys(widthOf))
	for _, i := range indices {
		widths = append(widths, widthOf[i])
	}
	return indices, widths
}

func (b *Builder) varies(e *expr.Expr, i Index) bool {
	return slices.ContainsFunc(b.Elements(e), func(element Element) bool { return slices.Contains(element.At, i) })
}

// define returns an element of the array with the given op and term, which has an axis for each
// free index but over. An array with the same definition serves again.
func (b *Builder) define(a Array, over Index) *expr.Expr {
	free, widths := b.Free(a.Term)
	all := free
	if k := slices.Index(free, over); k >= 0 && a.Over != nil {
		free = slices.Delete(free, k, k+1)
		widths = slices.Delete(widths, k, k+1)
		all = append(slices.Clone(free), over)
	}
	a.Term = b.Substitute(a.Term, all, Counting(len(all)))
	a.Widths = widths
	key := fmt.Sprint(a.Op, a.Term)
	if b.defined[key] == nil {
		b.defined[key] = b.Add(a)
	}
	return b.Read(b.defined[key], free...)
}

// Needed returns the arrays that the roots read, directly or not, and the roots. Each follows those that it reads.
func (b *Builder) Needed(roots ...*Array) (all []*Array) {
	seen := map[*Array]bool{}
	var visit func(*Array)
	visit = func(a *Array) {
		if seen[a] {
			return
		}
		seen[a] = true
		if a.IsDefined() {
			for _, element := range b.Elements(a.Term) {
				visit(element.Array)
			}
		}
		all = append(all, a)
	}
	for _, root := range roots {
		visit(root)
	}
	return all
}

// Sources returns the arrays that an expression reads, directly or not.
func (b *Builder) Sources(e *expr.Expr) []*Array {
	all := b.Needed(&Array{Op: Map, Term: e})
	return all[:len(all)-1]
}
