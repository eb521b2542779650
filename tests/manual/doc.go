// Package manual runs the examples of the pages under docs.
//
// A block of Go that starts with "package main" is built, and run if it ends in an "// Output:" comment. In a block
// of the kind "console", each line after "$ " is run by sh, and the other lines are its output. In both outputs "..."
// stands for any text, and decimals may differ in their last digits.
//
// The files in testdata come from the Python examples, through testdata/make.py.
package manual
