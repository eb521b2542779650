// Package tests checks the whole library from outside: against the reference
// loops, against values from DGL, and against the rules of its documentation.
package tests
