package expr

import "math"

// These formulas round a float32 to a 16-bit type, to nearest even, and leave it a float32.

// RoundToF16 rounds to IEEE 754's binary16.
func RoundToF16(a *Expr) *Expr {
	const droppedBits, leastNormal, overflows = 13, 0x1p-14, 65520
	size := Abs(a)
	// One unit in the last place of 0.5 is the least subnormal number, so the addition does the rounding.
	subnormal := Sub(Add(size, Const(0.5)), Const(0.5))
	rounded := Select(Less(size, Const(leastNormal)), subnormal, dropBits(size, droppedBits))
	rounded = Select(Less(size, Const(overflows)), rounded, Mul(size, Const(math.Inf(1))))
	return Select(Less(Const(0), a), rounded, Select(Equal(a, Const(0)), a, Neg(rounded)))
}

// RoundToBF16 rounds to bfloat16.
func RoundToBF16(a *Expr) *Expr {
	const droppedBits, leastNormal, shifter, scale = 16, 0x1p-126, 0x1.8p-110, 0x1p32
	size := Abs(a)
	subnormal := Sub(Add(a, Const(shifter)), Const(shifter))
	// A large number is scaled down meanwhile, since splitting it would overflow.
	isLarge := Less(Const(1), size)
	rounded := dropBits(Select(isLarge, Mul(a, Const(1/scale)), a), droppedBits)
	rounded = Select(isLarge, Mul(rounded, Const(scale)), rounded)
	rounded = Select(Less(size, Const(leastNormal)), subnormal, rounded)
	return Select(And(Less(Const(0), size), Less(size, Const(math.Inf(1)))), rounded, a)
}

// dropBits is Veltkamp's splitting. Its one product is exact, so fusing that into the sum changes nothing.
func dropBits(a *Expr, bits int) *Expr {
	spread := Add(Mul(a, Const(math.Ldexp(1, bits))), a)
	return Sub(spread, Sub(spread, a))
}
