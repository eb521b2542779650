package flow

import (
	"errors"
	"math"
	"strconv"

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

func (r *Runner) runOnIntegers(s *Step) {
	if s.Op == Check {
		r.runCheck(s)
		return
	}
	switch out := whole[int64](r, s.Out[0]); s.Op {
	case Copy:
		if len(out) > 0 {
			r.copyView(out, &s.In[0], 0, r.length(s.In[0].Offset))
		}
	case Iota:
		count(out)
	case Compute:
		r.compute(s.Function, out, elements[int64](r, &s.In[0]), elements[int64](r, &s.In[1]))
	case Take:
		r.takeIntegers(s, out, elements[int64](r, &s.In[0]), elements[int64](r, &s.In[1]))
	case Fold:
		r.foldIntegers(s, out, elements[int64](r, &s.In[0]), elements[int64](r, &s.In[1]))
	case Reduce:
		r.reduce(s, out, elements[int64](r, &s.In[0]))
	default:
		r.nonzero(out, elements[int64](r, &s.In[0]))
	}
}

func (r *Runner) copyView(out []int64, v *View, axis, first int) {
	from := whole[int64](r, v.Array)
	length := r.length(v.Dims[axis])
	stride := r.length(v.Strides[axis])
	if !r.demand(length > 0 && len(out)%length == 0 && first+r.times(length-1, stride) < len(from)) {
		return
	}
	inner := len(out) / length
	if inner == 1 {
		for i := range out {
			out[i] = from[first+i*stride]
		}
		return
	}
	for i := 0; i < length && r.demand(axis+1 < len(v.Dims)); i++ {
		r.copyView(out[i*inner:][:inner], v, axis+1, first+i*stride)
	}
}

// compute repeats an operand of one element.
func (r *Runner) compute(f Function, out, a, b []int64) {
	if len(out) == 0 || !r.demand((len(a) == 1 || len(a) == len(out)) && (len(b) == 1 || len(b) == len(out))) {
		return
	}
	for i := 0; f.Divides() && i < len(b); i++ {
		if b[i] == 0 {
			r.fail(errors.New("an integer is divided by zero"))
			return
		}
	}
	if f == Less && len(a) == len(out) && len(b) == 1 { // Each sample's indices are cut this way.
		for i, x := range a {
			out[i] = abi.Select[int64](x < b[0], 1, 0)
		}
		return
	}
	stepA, stepB := min(len(a)-1, 1), min(len(b)-1, 1)
	// Masks of self-loops are made of these, for each edge.
	switch f {
	case Equal:
		for i := range out {
			out[i] = abi.Select[int64](a[i*stepA] == b[i*stepB], 1, 0)
		}
	case Sub:
		for i := range out {
			out[i] = a[i*stepA] - b[i*stepB]
		}
	default:
		for i := range out {
			out[i] = f.Apply(a[i*stepA], b[i*stepB])
		}
	}
}

// row returns the one that an entry of an index leads to, or -1.
func (r *Runner) row(s *Step, entry int64, rows int) int {
	if entry < 0 && s.Wraps && entry >= -int64(rows) {
		entry += int64(rows)
	}
	if entry < 0 || entry >= int64(rows) {
		r.fail(outOfRange(s.Text, entry, rows))
		return -1
	}
	return int(entry)
}

func outOfRange(origin string, entry int64, rows int) error {
	if origin != "" {
		origin = " from " + origin
	}
	return errors.New("the index " + strconv.FormatInt(entry, 10) + origin + " is out of range for " +
		strconv.Itoa(rows) + " rows")
}

func (r *Runner) takeIntegers(s *Step, out, table, entries []int64) {
	rows := r.length(s.In[0].Dims[0])
	width := len(out) / max(len(entries), 1)
	if !r.demand(len(table) == rows*width || len(entries) == 0) {
		return
	}
	for i, entry := range entries {
		if width == 1 && uint64(entry) < uint64(len(table)) {
			out[i] = table[entry]
			continue
		}
		row := r.row(s, entry, rows)
		if row < 0 {
			return
		}
		for column := 0; column < width; column++ {
			out[i*width+column] = table[row*width+column]
		}
	}
}

// foldIntegers leaves the function's identity in a row that no entry leads to.
func (r *Runner) foldIntegers(s *Step, out, x, entries []int64) {
	rows := r.arrays[s.Out[0]].dims[0]
	width := len(x) / max(len(entries), 1)
	abi.Set(out, s.Function.Identity())
	if !r.demand(len(out) == rows*width || len(entries) == 0 || rows == 0) {
		return
	}
	for i, entry := range entries {
		row := r.row(s, entry, rows)
		if row < 0 {
			return
		}
		for column := 0; column < width; column++ {
			out[row*width+column] = s.Function.Apply(out[row*width+column], x[i*width+column])
		}
	}
}

func (r *Runner) reduce(s *Step, out, x []int64) {
	length, inner := r.axes(s)
	abi.Set(out, s.Function.Identity())
	if !r.demand(len(x) == len(out)*length) {
		return
	}
	if len(out) == 1 && (s.Function == Add || s.Function == Max) {
		out[0] = reduceAll(s.Function, x)
		return
	}
	for i := range out {
		first := i/inner*length*inner + i%inner
		for k := 0; k < length; k++ {
			out[i] = s.Function.Apply(out[i], x[first+k*inner])
		}
	}
}

// reduceAll is for Add and Max, which each sample's indices go through.
func reduceAll(f Function, x []int64) int64 {
	result := f.Identity()
	if f == Add {
		for _, value := range x {
			result += value
		}
		return result
	}
	for _, value := range x {
		result = max(result, value)
	}
	return result
}

func (r *Runner) nonzero(places, mask []int64) {
	found := 0
	for i, x := range mask {
		if x != 0 && r.demand(found < len(places)) {
			places[found] = int64(i)
			found++
		}
	}
	r.demand(found == len(places))
}
