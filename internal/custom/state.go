package custom

import (
	"go/ast"
	"go/types"
	"maps"

	"github.com/edgewise/edgewise/internal/expr"
)

// value is what a variable holds while a function is interpreted.
type value interface{ describe() string }

// number is a float. Unless it is uniform, it belongs to the loop at that depth.
type number struct {
	*expr.Expr
	depth int
}

// vector is a slice, whose elements are in the state.
type vector struct {
	id        int
	isOperand bool
}

// truth is a bool, as the way to choose between two expressions.
type truth struct {
	choose  func(yes, no *expr.Expr) *expr.Expr
	uniform bool
	depth   int
}

// column is the index of the loop at a depth, and length the number of columns.
type (
	column int
	length struct{}
)

// total is a float from outside a loop that the loop adds to. It holds what one column adds.
type total struct{ term *expr.Expr }

func (number) describe() string { return "a float" }
func (vector) describe() string { return "a slice" }
func (truth) describe() string  { return "a bool" }
func (column) describe() string { return "the index of a column" }
func (length) describe() string { return "a length" }
func (total) describe() string  { return "a sum in progress" }

// state is the variables along one path through a function.
type state struct {
	variables map[types.Object]value
	vectors   map[vector]*expr.Expr
	results   []value
}

func newState() *state {
	return &state{variables: map[types.Object]value{}, vectors: map[vector]*expr.Expr{}}
}

func (s *state) clone() *state {
	return &state{maps.Clone(s.variables), maps.Clone(s.vectors), s.results}
}

// merge makes s, the path on which the test holds, the outcome of both paths. It fails if they leave different slices in one place.
func (s *state) merge(test truth, other *state, depth int) (ok bool) {
	ok = true
	either := func(yes, no value) value {
		switch a := yes.(type) {
		case number:
			if b, is := no.(number); is && !a.Same(b.Expr) {
				return number{test.choose(a.Expr, b.Expr), depth}
			}
		case total:
			if b, is := no.(total); is {
				return total{test.choose(a.term, b.term)}
			}
		case truth:
			if b, is := no.(truth); is && !a.choose(expr.Const(1), zero).Same(b.choose(expr.Const(1), zero)) {
				return truth{func(x, y *expr.Expr) *expr.Expr { return test.choose(a.choose(x, y), b.choose(x, y)) }, test.uniform && a.uniform && b.uniform, depth}
			}
		case vector:
			b, is := no.(vector)
			ok = ok && (!is || a == b)
		}
		return yes
	}
	for object, no := range other.variables {
		if yes, both := s.variables[object]; both {
			no = either(yes, no)
		}
		s.variables[object] = no
	}
	for v, no := range other.vectors {
		if yes, both := s.vectors[v]; both {
			no = test.choose(yes, no)
		}
		s.vectors[v] = no
	}
	results := make([]value, min(len(s.results), len(other.results)))
	for i := range results {
		results[i] = either(s.results[i], other.results[i])
	}
	s.results = results
	return ok
}

// forget drops the variables that were declared in a stretch of code, whose next run starts afresh.
func (s *state) forget(scope ast.Node) {
	maps.DeleteFunc(s.variables, func(o types.Object, _ value) bool { return within(o, scope) })
}

func within(o types.Object, scope ast.Node) bool {
	return scope.Pos() <= o.Pos() && o.Pos() < scope.End()
}
