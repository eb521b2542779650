// Package autodiff differentiates whole programs of graph kernels and array operations.
//
// A program is an ordinary Go function over symbolic values. Its operations
// return no errors: [Prepare] reports the first, with its file and line.
// Prepare traces the function once, differentiates it, and compiles it as
// a model is compiled. The [Program] that results is immutable, and each goroutine runs it
// through a [Session] of its own:
//
//	program, err := autodiff.Prepare(loss, autodiff.Reverse, args)
//	session := program.NewSession()
//	value, err := session.Gradient(ctx, args...) // session.Grad(w) is now the gradient of w
//
// The length of an axis may be known only within bounds. Such an axis never
// broadcasts: where it meets another, the two must be equal in every run.
package autodiff
