package gosource

import (
	"go/ast"
	"go/types"
	"maps"
	"slices"

	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/frontend/einsum"
)

// value is what an expression has while a function is interpreted.
type value interface{ describe() string }

// number is a float, or an integer that is neither an index nor a length.
type number struct{ *expr.Expr }

// view is a slice or an array: a storage, with the indices of its first axes given. A variable that is
// a float is a view without axes, so that loops treat all that they change alike.
type view struct {
	*storage
	at []einsum.Index
}

// truth is a bool, as the way to choose between two expressions.
type truth struct {
	choose func(yes, no *expr.Expr) *expr.Expr
}

// column is the index of a loop.
type column struct {
	index einsum.Index
	width *einsum.Width
}

// length is the length of an axis.
type length struct{ width *einsum.Width }

func (number) describe() string { return "a number" }
func (view) describe() string   { return "a slice" }
func (truth) describe() string  { return "a bool" }
func (column) describe() string { return "the index of a column" }
func (length) describe() string { return "a length" }

// state is the variables along one path through a function.
type state struct {
	variables map[types.Object]value
	// contents holds each storage's element at its formal indices.
	contents map[*storage]*expr.Expr
	results  []value
}

func newState() *state {
	return &state{variables: map[types.Object]value{}, contents: map[*storage]*expr.Expr{}}
}

func (s *state) clone() *state {
	return &state{maps.Clone(s.variables), maps.Clone(s.contents), s.results}
}

// merge makes st, the path on which the test holds, the outcome of both paths.
// It fails if they leave different slices, indices or lengths in one variable that is older than the test.
func (in *interpreter) merge(test truth, st, other *state, older map[types.Object]value) (ok bool) {
	for s, no := range other.contents {
		if yes, both := st.contents[s]; both {
			no = test.choose(yes, no)
		}
		st.contents[s] = no
	}
	ok = true
	for object, no := range other.variables {
		if older[object] != nil {
			var fits bool
			no, fits = either(test, st.variables[object], no)
			ok = ok && fits
		}
		st.variables[object] = no
	}
	results := make([]value, min(len(st.results), len(other.results)))
	for i := range results {
		yes, _ := st.results[i].(view)
		// A returned array is a copy of its own.
		if no, _ := other.results[i].(view); yes.isArray() && no.isArray() {
			st.contents[yes.storage] = test.choose(st.contents[yes.storage], in.element(no, yes.formals, st))
			results[i] = yes
			continue
		}
		var fits bool
		results[i], fits = either(test, st.results[i], other.results[i])
		ok = ok && fits
	}
	st.results = results
	return ok
}

func either(test truth, yes, no value) (_ value, fits bool) {
	switch a := yes.(type) {
	case number:
		if b, is := no.(number); is {
			return number{test.choose(a.Expr, b.Expr)}, true
		}
	case truth:
		if b, is := no.(truth); is && !isSame(a, b) {
			return truth{func(x, y *expr.Expr) *expr.Expr { return test.choose(a.choose(x, y), b.choose(x, y)) }}, true
		}
	}
	return yes, isSame(yes, no)
}

func isSame(a, b value) bool {
	switch a := a.(type) {
	case number:
		b, is := b.(number)
		return is && a.Same(b.Expr)
	case truth:
		b, is := b.(truth)
		return is && a.choose(one, zero).Same(b.choose(one, zero))
	case view:
		b, is := b.(view)
		return is && a.storage == b.storage && slices.Equal(a.at, b.at)
	case length:
		b, is := b.(length)
		return is && einsum.Unify(a.width, b.width)
	}
	return a == b
}

// forget drops the variables that were declared in a stretch of code, whose next run starts afresh.
func (s *state) forget(scope ast.Node) {
	maps.DeleteFunc(s.variables, func(o types.Object, _ value) bool {
		return scope.Pos() <= o.Pos() && o.Pos() < scope.End()
	})
}
