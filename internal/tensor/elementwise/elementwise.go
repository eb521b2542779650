// Package elementwise is the table of the element-wise functions that the front ends offer.
//
// A row gives a function's formula and its spellings. Its derivatives, vector code, portable Go and PTX all follow from
// the formula, so a new function is one row of [Functions], and one reference in this package's test.
package elementwise

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/expr"
)

// Function is a row of the table.
type Function struct {
	// Name is the name of the method or function in packages autodiff and ndarray, where they have it.
	Name string
	// One of Unary and Binary builds the formula.
	Unary  func(x *expr.Expr) *expr.Expr
	Binary func(x, y *expr.Expr) *expr.Expr
	// Parameter is set if the second argument is a number that configures the function, such as a slope.
	Parameter Parameter

	// ATen lists the ops, separated by spaces, that are this function of floats and nothing more.
	// An op that also takes integers or attributes has a rule of its own in package aten.
	ATen string
	// Math is the function's name in Go's package math, if marked functions may call it.
	Math string
}

// Parameter has the name and the default that PyTorch gives a function's parameter.
type Parameter struct {
	Name    string
	Default float64
}

// Arity returns the number of arguments, which includes the parameter.
func (f *Function) Arity() int {
	if f.Unary != nil {
		return 1
	}
	return 2
}

// Of returns the function's formula. It takes [Function.Arity] arguments.
func (f *Function) Of(args ...*expr.Expr) *expr.Expr {
	if f.Unary != nil {
		return f.Unary(args[0])
	}
	return f.Binary(args[0], args[1])
}

// Named returns the row of a name that the source code spells out. It panics if the table has no such row.
func Named(name string) *Function {
	f := find(func(f Function) bool { return f.Name == name })
	if f == nil {
		panic("elementwise: no function is called " + name)
	}
	return f
}

// InMath returns the row for a function of Go's package math, or nil.
func InMath(name string) *Function {
	return find(func(f Function) bool { return f.Math != "" && f.Math == name })
}

func find(matches func(Function) bool) *Function {
	if i := slices.IndexFunc(Functions, matches); i >= 0 {
		return &Functions[i]
	}
	return nil
}
