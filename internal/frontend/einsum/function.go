package einsum

import (
	"strings"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/tensor/formula"
)

// A Function is a message with its reducers.
type Function struct {
	*Builder
	Operands, Parameters []*Array
	// Widths lists the distinct widths that a call gives, and WidthNames names them.
	Widths     []*Width
	WidthNames []string
	// IsPlain is true if no column meets another but in a sum. All slices then have one width.
	IsPlain bool

	// Message is what one edge computes, and Score its score under a softmax.
	Message *Array
	Score   *expr.Expr
	// Results describes the result of each reducer.
	Results  []*Array
	Reducers []abi.Reducer
}

// Arrays returns the message and all that the message and the score read.
func (f *Function) Arrays() []*Array {
	return f.Needed(f.Message, &Array{Op: Map, Term: f.Score})
}

// Reduce gives the function its results.
func (f *Function) Reduce(reducers ...abi.Reducer) {
	f.Message.Term = formula.WithoutZeros(f.Message.Term)
	if f.Score != nil {
		f.Score = formula.WithoutZeros(f.Score)
	}
	f.Reducers = reducers
	for _, r := range reducers {
		result := &Array{Name: "out", Target: abi.Dst, Widths: f.Message.Widths}
		if r == abi.None {
			result.Target = abi.Edge
		}
		if name := r.String(); len(reducers) > 1 {
			result.Name += strings.ToUpper(name[:1]) + name[1:]
		}
		f.Results = append(f.Results, result)
	}
}
