package kit

import (
	"context"
	"math"
	"runtime"
)

// An Option changes one call.
type Option struct {
	kind    optionKind
	number  int
	fill    float64
	ctx     context.Context
	strides [mostSlices]int
}

type optionKind uint8

const (
	threadsOption optionKind = iota + 1
	headsOption
	stridesOption
	fillOption
	accumulateOption
)

// Threads lets up to n goroutines work at once, or GOMAXPROCS for 0. By default
// a call stays on its caller's. The results have the same bits either way.
func Threads(n int) Option { return Option{kind: threadsOption, number: n} }

// Context makes the call stop soon after ctx ends. It then returns the context's error, and its outputs are undefined.
func Context(ctx context.Context) Option { return Option{ctx: ctx} }

// Heads divides each row into n heads of the call's width. A scalar is then one
// number for each head, and a sum over the columns stays within a head.
func Heads(n int) Option { return Option{kind: headsOption, number: n} }

// Strides gives the elements from the start of one row to that of the next, for
// each slice argument in order. A slice with the stride 0 has no gaps, and only
// such a one can be a scalar in place of a whole row.
func Strides(strides ...int) Option {
	o := Option{kind: stridesOption, number: len(strides)}
	copy(o.strides[:], strides)
	if strides == nil {
		o.number = -1
	}
	return o
}

// Fill sets the result for a destination without edges. By default it is 0, or 1 for a product.
func Fill(value float64) Option { return Option{kind: fillOption, fill: value} }

// Accumulate adds to the outputs in place of overwriting them. One slice may then be given for several gradients.
func Accumulate() Option { return Option{kind: accumulateOption} }

func (c *call) apply(o *Option) {
	switch o.kind {
	case threadsOption:
		c.key.threads = o.number
		if o.number == 0 {
			c.key.threads = runtime.GOMAXPROCS(0)
		}
	case headsOption:
		c.key.layout.Heads = o.number
	case stridesOption:
		c.strides = o.number
		for i, stride := range o.strides {
			c.slices[i].stride = stride
		}
	case fillOption:
		c.key.layout.Fill = math.Float64bits(o.fill)
		c.key.layout.HasFill = true
	case accumulateOption:
		c.adds = true
	}
	if o.ctx != nil {
		c.ctx = o.ctx
	}
}
