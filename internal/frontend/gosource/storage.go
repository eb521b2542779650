package gosource

import (
	"go/types"
	"slices"

	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/frontend/einsum"
)

// storage is the memory of a float, an array or a slice.
type storage struct {
	name   string
	widths []*einsum.Width
	// formals holds an index for each axis. Within a loop whose rounds each keep to their own part, one is the loop's.
	formals []einsum.Index
	// number tells which storages are older than a loop.
	number             int
	isOperand, isValue bool
}

// access is a read or a write of one element.
type access struct {
	*storage
	at      []einsum.Index
	isWrite bool
}

// newStorage is all zeros.
func (in *interpreter) newStorage(name string, widths []*einsum.Width, st *state) view {
	in.storages++
	s := &storage{name: name, widths: widths, number: in.storages}
	for range widths {
		s.formals = append(s.formals, in.NewIndex())
	}
	st.contents[s] = zero
	return view{storage: s}
}

// axes returns the widths of those that have no index yet, and rest their formal indices.
func (v view) axes() []*einsum.Width { return v.widths[len(v.at):] }
func (v view) rest() []einsum.Index  { return v.formals[len(v.at):] }

// isArray reports whether the view is all of a float or an array.
func (v view) isArray() bool { return v.storage != nil && v.isValue && v.at == nil }

func (v view) with(at ...einsum.Index) view { return view{v.storage, slices.Concat(v.at, at)} }

func (in *interpreter) element(v view, at []einsum.Index, st *state) *expr.Expr {
	v = v.with(at...)
	in.accesses = append(in.accesses, access{v.storage, v.at, false})
	if slices.Equal(v.formals, v.at) {
		return st.contents[v.storage]
	}
	return in.Substitute(st.contents[v.storage], v.formals, v.at)
}

// load returns a view without axes as its number.
func (in *interpreter) load(v view, st *state) value {
	if len(v.axes()) > 0 {
		return v
	}
	return number{in.element(v, nil, st)}
}

// store sets all of a view to x, which may vary with the view's formal indices.
func (in *interpreter) store(v view, x *expr.Expr, st *state) {
	v = v.with(v.rest()...)
	in.accesses = append(in.accesses, access{v.storage, v.at, true})
	old := st.contents[v.storage]
	if !slices.Equal(v.formals, v.at) {
		x = in.atFormals(x, v)
	}
	for axis, i := range v.at {
		x = in.Where(v.widths[axis], v.formals[axis], i, x, old)
	}
	st.contents[v.storage] = x
}

// atFormals makes x read what a loop carries in the element that it goes to by that element's formal
// indices. Where it is stored these are the same, and a loop can then tell that it adds to the element.
func (in *interpreter) atFormals(x *expr.Expr, v view) *expr.Expr {
	return x.Rewrite(func(n *expr.Expr) *expr.Expr {
		if e := in.Element(n); n.Op == expr.OpVar && in.carriers[e.Array] == v.storage && slices.Equal(e.At, v.at) {
			return in.Read(e.Array, v.formals...)
		}
		return n
	})
}

// copyInto reports whether the two have the same axes.
func (in *interpreter) copyInto(to view, from value, st *state) bool {
	source, isView := from.(view)
	if x := in.asNumber(from); x != nil {
		in.store(to, x, st)
		return len(to.axes()) == 0
	}
	if !isView || !slices.EqualFunc(to.axes(), source.axes(), einsum.Unify) {
		return false
	}
	in.store(to, in.element(source, to.rest(), st), st)
	return true
}

// hold returns what a new variable of the type holds. It copies floats and arrays, as Go does.
func (in *interpreter) hold(name string, t types.Type, v value, st *state) value {
	f, ok := floatsOf(t)
	// A type parameter passes for a float, but may stand for anything.
	rows, isView := v.(view)
	if _, isTruth := v.(truth); !ok || !f.isValue || isTruth || isView && len(rows.axes()) != len(f.widths) {
		return v
	}
	own := in.newStorage(name, f.widths, st)
	own.isValue = true
	if v != nil {
		in.copyInto(own, v, st)
	}
	return own
}

// asNumber returns nil for a slice or a bool.
func (in *interpreter) asNumber(v value) *expr.Expr {
	switch v := v.(type) {
	case number:
		return v.Expr
	case column:
		return in.Position(v.width, v.index)
	case length:
		return in.Length(v.width)
	}
	return nil
}
