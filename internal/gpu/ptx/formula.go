package ptx

import (
	"fmt"
	"math"
	"slices"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/tensor/series"
)

// expand leaves only the nodes that an evaluator knows.
// The device's own exponential and logarithm have no specified bits, so those become series too.
func expand(formula *expr.Expr, t dtype.Type) *expr.Expr {
	return series.ExpandElementary(series.Expand(formula.Lower(), t), t)
}

// evaluator emits straight-line code for formulas. It emits no instruction twice, so the elements of a vector share
// what they have in common. Each instruction names its rounding, which keeps the driver from fusing any two.
type evaluator struct {
	*builder
	class class
	known map[string]operand
}

func (b *builder) newEvaluator(c class) *evaluator { return &evaluator{b, c, map[string]operand{}} }

// once is compute for an instruction that may have been emitted before.
func (v *evaluator) once(c class, instruction string, sources ...operand) operand {
	key := classes[c].prefix + instruction + string(join(sources))
	if v.known[key] == "" {
		v.known[key] = v.compute(c, instruction, sources...)
	}
	return v.known[key]
}

func (v *evaluator) arithmetic(instruction string, sources ...operand) operand {
	return v.once(v.class, instruction+v.class.suffix(), sources...)
}

func (v *evaluator) compare(relation string, x, y operand) operand {
	return v.once(predicate, "setp."+relation+v.class.suffix(), x, y)
}

func (v *evaluator) constant(value float64) operand {
	return v.arithmetic("mov", floatConstant(v.class, value))
}

func (v *evaluator) choose(condition, yes, no operand) operand {
	return v.arithmetic("selp", yes, no, condition)
}

// evaluate returns the register with an expanded formula's value, given the registers of its variables.
func (v *evaluator) evaluate(formula *expr.Expr, variables map[string]operand) operand {
	values := map[string]operand{}
	for _, n := range expr.Nodes(formula) {
		if n.Op == expr.OpVar {
			values[n.String()] = variables[n.Name]
			continue
		}
		args := make([]operand, len(n.Args))
		for i, arg := range n.Args {
			args[i] = values[arg.String()]
		}
		values[n.String()] = v.node(n, args)
	}
	return values[formula.String()]
}

var (
	instructions = map[expr.Op]string{
		expr.OpNeg: "neg", expr.OpAbs: "abs", expr.OpSqrt: "sqrt.rn",
		expr.OpAdd: "add.rn", expr.OpSub: "sub.rn", expr.OpMul: "mul.rn", expr.OpDiv: "div.rn",
	}
	relations = map[expr.Op]string{expr.OpEqual: "eq", expr.OpLess: "lt", expr.OpExceeds: "gtu"}
)

func (v *evaluator) node(n *expr.Expr, args []operand) operand {
	if instruction := instructions[n.Op]; instruction != "" {
		return v.arithmetic(instruction, args...)
	}
	if relation := relations[n.Op]; relation != "" {
		return v.compare(relation, args[0], args[1])
	}
	switch n.Op {
	case expr.OpConst:
		return v.constant(n.Value)
	case expr.OpAnd:
		return v.once(predicate, "and.pred", args...)
	case expr.OpSelect:
		return v.choose(args[0], args[1], args[2])
	case expr.OpMax:
		return v.extreme("lt", n, args)
	case expr.OpMin:
		return v.extreme("gt", n, args)
	case expr.OpFloor:
		return v.arithmetic("cvt.rmi"+v.class.suffix(), args[0])
	case expr.OpCopySign:
		return v.arithmetic("copysign", args[1], args[0])
	case expr.OpAddProduct:
		return v.arithmetic("fma.rn", args[1], args[2], args[0])
	case expr.OpPolynomial:
		return v.polynomial(args[0], args[1:])
	case expr.OpMantissa:
		return v.mantissa(args[0])
	case expr.OpExponent:
		return v.exponent(args[0])
	case expr.OpLdexp:
		return v.ldexp(args[0], args[1])
	case expr.OpMod:
		return v.modulo(args[0], args[1])
	case expr.OpSin:
		return v.sine(args[0], 0)
	case expr.OpCos:
		return v.sine(args[0], 1)
	default:
		panic(fmt.Sprintf("ptx: %v was not expanded", n))
	}
}

// extreme keeps the first argument unless it loses or the second is NaN. The device's own max drops a NaN.
func (v *evaluator) extreme(loses string, n *expr.Expr, args []operand) operand {
	takesSecond := v.compare(loses, args[0], args[1])
	if second := n.Args[1]; second.Op != expr.OpConst || math.IsNaN(second.Value) {
		takesSecond = v.once(predicate, "or.pred", takesSecond, v.compare("nan", args[1], args[1]))
	}
	return v.choose(takesSecond, args[1], args[0])
}

// polynomial uses Horner's rule.
func (v *evaluator) polynomial(x operand, coefficients []operand) operand {
	last := len(coefficients) - 1
	sum := coefficients[last]
	for _, c := range slices.Backward(coefficients[:last]) {
		sum = v.arithmetic("fma.rn", sum, x, c)
	}
	return sum
}

// floatFormat describes the bits of a class of floats.
type floatFormat struct {
	words              class
	signed             string
	mantissaBits, bias int
	sqrtHalf           uint64
}

var floatFormats = map[class]floatFormat{
	f32: {b32, ".s32", 23, 127, uint64(math.Float32bits(math.Sqrt2 / 2))},
	f64: {b64, ".s64", 52, 1023, math.Float64bits(math.Sqrt2 / 2)},
}

// aboveSqrtHalf subtracts the bits of √½, so that the exponent's field counts from there.
func (v *evaluator) aboveSqrtHalf(x operand) operand {
	f := floatFormats[v.class]
	return v.once(f.words, "sub"+f.signed, v.once(f.words, "mov"+f.words.suffix(), x), hexadecimal(f.sqrtHalf))
}

func (v *evaluator) mantissa(x operand) operand {
	f := floatFormats[v.class]
	fraction := v.once(f.words, "and"+f.words.suffix(), v.aboveSqrtHalf(x), hexadecimal(1<<f.mantissaBits-1))
	return v.once(v.class, "mov"+f.words.suffix(), v.once(f.words, "add"+f.signed, fraction, hexadecimal(f.sqrtHalf)))
}

func (v *evaluator) exponent(x operand) operand {
	f := floatFormats[v.class]
	n := v.once(f.words, "shr"+f.signed, v.aboveSqrtHalf(x), integer(f.mantissaBits))
	return v.once(v.class, "cvt.rn"+v.class.suffix()+f.signed, n)
}

// ldexp multiplies by two powers of two, since one could be out of range.
func (v *evaluator) ldexp(x, exponent operand) operand {
	f := floatFormats[v.class]
	n := v.once(f.words, "cvt.rzi"+f.signed+v.class.suffix(), exponent)
	half := v.once(f.words, "shr"+f.signed, n, "1")
	for _, part := range []operand{half, v.once(f.words, "sub"+f.signed, n, half)} {
		biased := v.once(f.words, "add"+f.signed, part, integer(f.bias))
		power := v.once(f.words, "shl"+f.words.suffix(), biased, integer(f.mantissaBits))
		x = v.arithmetic("mul.rn", x, v.once(v.class, "mov"+f.words.suffix(), power))
	}
	return x
}

// modulo is long division, in which each subtraction is exact:
//
//	for step = |y|; 2*step <= rest; { step *= 2 }
//	for ; step >= |y|; step /= 2 { if rest >= step { rest -= step } }
func (v *evaluator) modulo(x, y operand) operand {
	suffix := v.class.suffix()
	zero := v.constant(0)
	infinity := v.constant(math.Inf(1))
	size, divisor := v.arithmetic("abs", x), v.arithmetic("abs", y)
	isDefined := v.both(v.compare("lt", size, infinity), v.compare("gt", divisor, zero))
	rest, step := v.copyOf(v.class, size), v.copyOf(v.class, divisor)
	holds := func(relation string, a, b operand) operand {
		return v.compute(predicate, "setp."+relation+suffix, a, b)
	}

	v.when(v.both(isDefined, v.compare("le", divisor, size)), func() {
		v.while(func() operand { return holds("le", v.compute(v.class, "add.rn"+suffix, step, step), rest) }, func() {
			v.emit("add.rn"+suffix, step, step, step)
		})
		// Testing the rest ends the loop before a subnormal step could be rounded.
		v.while(func() operand { return holds("ge", rest, divisor) }, func() {
			v.emitIf(holds("ge", rest, step), "sub.rn"+suffix, rest, rest, step)
			v.emit("mul.rn"+suffix, step, step, floatConstant(v.class, 0.5))
		})
	})

	signed := v.arithmetic("copysign", x, rest)
	signsDiffer := v.once(predicate, "xor.pred", v.compare("lt", signed, zero), v.compare("lt", y, zero))
	result := v.choose(signsDiffer, v.arithmetic("add.rn", signed, y), signed)
	result = v.choose(v.compare("eq", rest, zero), v.arithmetic("copysign", y, zero), result)
	return v.choose(isDefined, result, v.constant(math.NaN()))
}
