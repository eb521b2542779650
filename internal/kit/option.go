package kit

import (
	"context"
	"runtime"
)

// An Option changes one call.
type Option struct{ set func(*settings) }

type settings struct {
	ctx            context.Context
	threads, heads int
	strides        []int
	fill           *float64
	accumulate     bool
}

// Threads lets up to n goroutines work at once, or GOMAXPROCS for 0. By default
// a call stays on its caller's. The results have the same bits either way.
func Threads(n int) Option {
	return Option{func(s *settings) {
		if s.threads = n; n == 0 {
			s.threads = runtime.GOMAXPROCS(0)
		}
	}}
}

// Context makes the call stop soon after ctx ends. It then returns the context's error, and its outputs are undefined.
func Context(ctx context.Context) Option {
	return Option{func(s *settings) {
		if ctx != nil {
			s.ctx = ctx
		}
	}}
}

// Heads divides each row into n heads of the call's width. A scalar is then one
// number for each head, and a sum over the columns stays within a head.
func Heads(n int) Option { return Option{func(s *settings) { s.heads = n }} }

// Strides gives the elements from the start of one row to that of the next, for
// each slice argument in order. A slice with the stride 0 has no gaps, and only
// such a one can be a scalar in place of a whole row.
func Strides(strides ...int) Option { return Option{func(s *settings) { s.strides = strides }} }

// Fill sets the result for a destination without edges. By default it is 0, or 1 for a product.
func Fill(value float64) Option { return Option{func(s *settings) { s.fill = &value }} }

// Accumulate adds to the outputs in place of overwriting them. One slice may then be given for several gradients.
func Accumulate() Option { return Option{func(s *settings) { s.accumulate = true }} }
