// Package formats reads and writes the files that graphs and arrays come in.
package formats
