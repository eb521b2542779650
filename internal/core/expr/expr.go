// Package expr is the small expression type from which every kernel is
// emitted and every derivative is derived.
//
// An expression gives the value in one column of one edge. It is uniform if
// that value is the same in all columns of the run.
package expr

import (
	"crypto/sha256"
	"fmt"
	"slices"
)

// Expr is an immutable node. Two expressions are the same if their Strings are.
type Expr struct {
	Op   Op
	Args []*Expr
	// Name belongs to OpVar and Value to OpConst.
	Name  string
	Value float64
	// Uniform is true if all columns have one value.
	Uniform bool
	// Integer marks ranks, which are only compared for equality and selected.
	Integer bool

	text string
}

// Var reads an input.
func Var(name string, uniform bool) *Expr {
	return finish(Expr{Op: OpVar, Name: name, Uniform: uniform})
}

// IntVar reads an input of ranks.
func IntVar(name string, uniform bool) *Expr {
	return finish(Expr{Op: OpVar, Name: name, Uniform: uniform, Integer: true})
}

// Const is a number.
func Const(value float64) *Expr { return finish(Expr{Op: OpConst, Value: value, Uniform: true}) }

// Neg is -a.
func Neg(a *Expr) *Expr { return node(OpNeg, a) }

// Add is a + b.
func Add(a, b *Expr) *Expr { return node(OpAdd, a, b) }

// Sub is a - b.
func Sub(a, b *Expr) *Expr { return node(OpSub, a, b) }

// Mul is a * b.
func Mul(a, b *Expr) *Expr { return node(OpMul, a, b) }

// Div is a / b, a true division.
func Div(a, b *Expr) *Expr { return node(OpDiv, a, b) }

// Max is the greater of a and b: a on a tie, and NaN if either is.
func Max(a, b *Expr) *Expr { return node(OpMax, a, b) }

// Min is the lesser of a and b: a on a tie, and NaN if either is.
func Min(a, b *Expr) *Expr { return node(OpMin, a, b) }

// Exp is e to the power a.
func Exp(a *Expr) *Expr { return node(OpExp, a) }

// Expm1 is e^a - 1 for a <= 0, accurate near zero.
func Expm1(a *Expr) *Expr { return node(OpExpm1, a) }

// Log is the natural logarithm.
func Log(a *Expr) *Expr { return node(OpLog, a) }

// Sigmoid is 1 / (1 + e^-a). Emitters need it lowered.
func Sigmoid(a *Expr) *Expr { return node(OpSigmoid, a) }

// Tanh is the hyperbolic tangent. Emitters need it lowered.
func Tanh(a *Expr) *Expr { return node(OpTanh, a) }

// Abs is |a|.
func Abs(a *Expr) *Expr { return node(OpAbs, a) }

// Sqrt is the square root.
func Sqrt(a *Expr) *Expr { return node(OpSqrt, a) }

// FlatSqrt is Sqrt with the slope 0 at 0, so that a norm has a gradient there. Emitters need it lowered.
func FlatSqrt(a *Expr) *Expr { return node(OpFlatSqrt, a) }

// Hypot is √(a² + b²). Emitters need it lowered.
func Hypot(a, b *Expr) *Expr { return node(OpHypot, a, b) }

// Leaky is b where a is positive, and b times a constant slope elsewhere. Emitters need it lowered.
func Leaky(a, b, slope *Expr) *Expr { return node(OpLeaky, a, b, slope) }

// ELU is a where it is positive, and e^a - 1 times a constant alpha elsewhere. Emitters need it lowered.
func ELU(a, alpha *Expr) *Expr { return node(OpELU, a, alpha) }

// Mod is the exact remainder of a / b with the sign of b, as in Python.
func Mod(a, b *Expr) *Expr { return node(OpMod, a, b) }

// Sum adds a over all columns of the run. It is uniform.
func Sum(a *Expr) *Expr { return node(OpSum, a) }

// Peak is the greatest a in the run, or NaN if any is. It is uniform, and has no derivative.
func Peak(a *Expr) *Expr { return node(OpPeak, a) }

// Contracts reports whether the node takes all columns of the run.
func (e *Expr) Contracts() bool { return e.Op.Contracts() }

// Equal is the condition a == b.
func Equal(a, b *Expr) *Expr { return node(OpEqual, a, b) }

// Less is the condition a < b.
func Less(a, b *Expr) *Expr { return node(OpLess, a, b) }

// Exceeds is the condition !(a <= b), which also holds if either is NaN.
func Exceeds(a, b *Expr) *Expr { return node(OpExceeds, a, b) }

// And holds if both conditions do.
func And(a, b *Expr) *Expr { return node(OpAnd, a, b) }

// Select is yes where the condition holds, and no elsewhere.
func Select(condition, yes, no *Expr) *Expr { return node(OpSelect, condition, yes, no) }

func node(op Op, args ...*Expr) *Expr {
	varies := slices.ContainsFunc(args, func(a *Expr) bool { return !a.Uniform })
	isInteger := op == OpSelect && args[1].Integer
	return finish(Expr{Op: op, Args: args, Uniform: op.Contracts() || !varies, Integer: isInteger})
}

func finish(e Expr) *Expr {
	// Written out, a formula that reuses its parts grows exponentially.
	const longest = 500
	e.text = format(&e)
	if len(e.text) > longest {
		e.text = fmt.Sprintf("formula_%.12x", sha256.Sum256([]byte(e.text)))
	}
	return &e
}

// Commutes reports whether the node's two arguments may swap places.
func (e *Expr) Commutes() bool { return e.Op.Commutes() }

// Same reports whether two expressions have the same structure.
func (e *Expr) Same(other *Expr) bool { return e.text == other.text }

// Swapped returns the node with its two arguments exchanged.
func (e *Expr) Swapped() *Expr { return node(e.Op, e.Args[1], e.Args[0]) }
