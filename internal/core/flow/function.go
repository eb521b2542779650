package flow

import (
	"math"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
)

// Function is a function of two integers, or the way in which a fold combines rows. Truth values are 0 and 1.
type Function uint8

// Those up to Max also reduce. Quotient rounds down, and Remainder has the divisor's sign.
// Truncate is the quotient towards zero. A shift by a negative count is one by all bits.
const (
	Add Function = iota
	Mul
	Min
	Max
	Sub
	Quotient
	Remainder
	Power
	Equal
	Less
	And
	Or
	Xor
	Truncate
	ShiftLeft
	ShiftRight

	// Only a fold of floats has these. Mean divides each sum by the number of its terms.
	// ArgMin and ArgMax give the rank of each winner.
	Mean
	ArgMin
	ArgMax
)

var functionNames = [...]string{
	Add: "add", Mul: "mul", Min: "min", Max: "max", Sub: "sub", Quotient: "quotient", Remainder: "remainder",
	Power: "power", Equal: "equal", Less: "less", And: "and", Or: "or", Xor: "xor", Truncate: "truncate",
	ShiftLeft: "shift_left", ShiftRight: "shift_right", Mean: "mean", ArgMin: "argmin", ArgMax: "argmax",
}

func (f Function) String() string { return functionNames[f] }

// Divides reports whether the second operand must not be 0.
func (f Function) Divides() bool { return f == Quotient || f == Remainder || f == Truncate }

// Wrap returns the value that an integer type has for the low bits of x.
func Wrap(x int64, t dtype.Type) int64 {
	unused := 64 - 8*t.Size()
	if t.IsUnsigned() {
		return int64(uint64(x) << unused >> unused)
	}
	return x << unused >> unused
}

// Apply returns 0 for a division by zero.
func (f Function) Apply(a, b int64) int64 {
	switch f {
	case Add:
		return a + b
	case Mul:
		return a * b
	case Min:
		return min(a, b)
	case Max:
		return max(a, b)
	case Sub:
		return a - b
	case Quotient, Remainder, Truncate:
		return f.divide(a, b)
	case Power:
		return power(a, b)
	case Equal:
		return abi.Select[int64](a == b, 1, 0)
	case Less:
		return abi.Select[int64](a < b, 1, 0)
	case And:
		return a & b
	case Or:
		return a | b
	case ShiftLeft:
		return a << uint64(b)
	case ShiftRight:
		return a >> uint64(b)
	default:
		return a ^ b
	}
}

func (f Function) divide(a, b int64) int64 {
	if b == 0 {
		return 0
	}
	quotient := a / b
	rest := a % b
	if f != Truncate && rest != 0 && rest < 0 != (b < 0) {
		quotient--
		rest += b
	}
	return abi.Select(f == Remainder, rest, quotient)
}

func power(base, exponent int64) int64 {
	if exponent < 0 && base != 1 && base != -1 {
		return 0
	}
	result := int64(1)
	for bits := uint64(exponent); bits != 0; bits, base = bits>>1, base*base {
		result *= abi.Select(bits&1 == 1, base, 1)
	}
	return result
}

// Identity returns what a reduction starts from.
func (f Function) Identity() int64 {
	return [...]int64{Add: 0, Mul: 1, Min: math.MaxInt64, Max: math.MinInt64}[f]
}
