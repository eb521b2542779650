// Package ndarray holds the n-dimensional, row-major arrays that kernels read
// and write, and the dense operations between them.
//
// A function such as [Add] writes to its first argument, and allocates nothing.
// The method of the same name, [Array.Add], returns a new array. Inputs
// broadcast to the output's shape and must have its dtype. An output may be one
// of the inputs, element for element; any other overlap is an error.
//
// Views such as [Array.Slice] share memory with the array that they come from.
//
// Bad input returns an error and changes nothing. f16 and bf16 are computed in
// float32 and rounded once. On one machine, results have the same bits for every thread count.
package ndarray
