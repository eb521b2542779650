// Package symbolic is the front end for packages autodiff and nn. It runs a Go function on symbolic values, and each
// operation adds its nodes to the tensor IR at once.
//
// The package adds what the IR does not have: arguments that are known only within bounds, errors that name the
// user's line, and a record of which arrays are written or have a derivative.
package symbolic
