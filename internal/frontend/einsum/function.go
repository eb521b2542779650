package einsum

import (
	"strings"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/expr"
)

// A Function is a message with its reducers.
type Function struct {
	*Builder
	Operands, Parameters []*Array
	// Widths lists the distinct ones that a call gives, and WidthNames names them.
	Widths     []*Width
	WidthNames []string
	// IsPlain is true if no column meets another but in a sum. All slices then have one width.
	IsPlain bool

	// Message is what one edge computes, and Score its score under a softmax.
	Message *Array
	Score   *expr.Expr
	// Results has an array for each reducer. Seeds and Gradients are the arguments for theirs and the operands'.
	Results, Seeds, Gradients []*Array
	Reducers                  []abi.Reducer

	saved map[*Array]Saved
}

// Reduce gives the function its results.
func (f *Function) Reduce(reducers ...abi.Reducer) {
	f.Message.Term = WithoutZeros(f.Message.Term)
	term := f.Message.Term
	if f.Score != nil {
		f.Score = WithoutZeros(f.Score)
		term = expr.Mul(term, f.softmax(f.Score))
	}
	var results []*Array
	for _, r := range reducers {
		result := &Array{Name: "out", Op: Fold, Target: abi.Dst, Widths: f.Message.Widths, Term: term, Reducer: r}
		if r == abi.None {
			result.Op, result.Target = Map, abi.Edge
		}
		if name := r.String(); len(reducers) > 1 {
			result.Name += strings.ToUpper(name[:1]) + name[1:]
		}
		results = append(results, result)
	}
	f.Reducers = reducers
	f.factor(results)
	f.setResults(results)
}

func (f *Function) setResults(results []*Array) {
	f.Results, f.Seeds, f.Gradients = results, nil, nil
	for _, r := range results {
		r.Into = f.argumentLike(r, r.Name)
		f.Seeds = append(f.Seeds, f.argumentLike(r, "d_"+r.Into.Name))
	}
	for _, o := range f.Operands {
		f.Gradients = append(f.Gradients, f.argumentLike(o, "d_"+o.Name))
	}
}

func (b *Builder) argumentLike(a *Array, name string) *Array {
	return b.Add(Array{Name: name, Target: a.Target, IsLookup: a.IsLookup, Widths: a.Widths})
}

// Saved holds what the derivatives of a reducer read.
type Saved struct {
	// Scale is one over the degree, and Won the condition that an edge is the winner.
	Scale, Won *expr.Expr
	// Product and Others are the states of abi.FoldProdOthers.
	Product, Others *expr.Expr
}

// Weigh multiplies a change by the slope of the result in one edge's message. Under max and min, only the winner has one.
func (s Saved) Weigh(r abi.Reducer, change, message *expr.Expr) (weighed, where *expr.Expr) {
	switch r {
	case abi.Mean:
		return expr.Mul(change, s.Scale), nil
	case abi.Max, abi.Min:
		return change, s.Won
	case abi.Prod:
		return expr.Mul(change, expr.Select(expr.Equal(message, zero), s.Others, expr.Div(s.Product, message))), nil
	default:
		return change, nil
	}
}

// savedOf adds the arrays that a fold's derivatives read, once.
func (f *Function) savedOf(fold *Array) Saved {
	if s, known := f.saved[fold]; known {
		return s
	}
	var s Saved
	saving := &Array{Op: Fold, Target: abi.Dst, Widths: fold.Widths, Term: fold.Term, Reducer: fold.Reducer}
	state := func(i int, name string, isInteger bool) *expr.Expr {
		saving.States[i] = f.Add(Array{Name: name, Op: State, Target: abi.Dst, Widths: fold.Widths, IsInteger: isInteger, Of: saving})
		return f.Whole(saving.States[i])
	}
	switch fold.Reducer {
	case abi.Mean:
		s.Scale = f.given(Array{Name: "scale", Op: InverseDegree, Target: abi.Dst})
	case abi.Max, abi.Min:
		s.Won = expr.Equal(state(1, "winner", true), f.given(Array{Name: "rank", Op: Rank, Target: abi.Edge, IsInteger: true}))
	case abi.Prod:
		s.Product, s.Others = state(0, "all", false), state(1, "others", false)
	default:
	}
	if f.saved == nil {
		f.saved = map[*Array]Saved{}
	}
	f.saved[fold] = s
	return s
}

// given reads the one array of a kind that the graph itself gives.
func (b *Builder) given(a Array) *expr.Expr {
	key := counter{op: a.Op}
	if b.counters[key] == nil {
		b.counters[key] = b.Add(a)
	}
	return b.Read(b.counters[key])
}

// first returns the condition that holds in the column from which a peak takes its value.
func (b *Builder) first(peak *Array) *expr.Expr {
	over := Index(len(peak.Widths))
	position := b.Position(peak.Over, over)
	candidates := expr.Select(expr.Equal(peak.Term, b.Whole(peak)), negate(position), identities[expr.OpMax])
	return expr.Equal(negate(position), b.Peak(over, peak.Over, candidates))
}
