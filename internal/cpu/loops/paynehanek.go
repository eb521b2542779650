package loops

import (
	"math"

	"github.com/edgewise/edgewise/internal/core/abi"
)

// Large angles are rare, so all the sines of a tile share one subroutine that reduces them, after the return.
// It takes and gives its values on the stack, and restores the registers that it borrows.

// angleFrame is the subroutine's part of the stack.
type angleFrame struct {
	// The subroutine replaces rest and quadrant in the lanes where the angle is large.
	angle, rest, quadrant Address
	// caller is the index of the label to return to, since a Machine has no call.
	caller   Address
	borrowed [8]Address
}

// angleCalls holds the labels of one tile's subroutine.
type angleCalls struct {
	entry   Label
	returns []Label
}

func (k *kernel) newAngleFrame() *angleFrame {
	vector := func() Address { return k.Local(k.VectorBytes()) }
	f := &angleFrame{angle: vector(), rest: vector(), quadrant: vector(), caller: k.Local(8)}
	for i := range f.borrowed {
		f.borrowed[i] = vector()
	}
	return f
}

// reduceLargeAngles corrects the results of reduceAngle in the lanes of isLarge. It overwrites isLarge.
func (k *kernel) reduceLargeAngles(x, r, quadrant, isLarge Vector) {
	if k.angleFrame == nil {
		k.angleFrame = k.newAngleFrame()
	}
	if k.angleCalls.entry == "" {
		k.angleCalls.entry = k.newLabel("payne_hanek")
		k.coldPaths = append(k.coldPaths, k.angleSubroutine)
	}
	call := k.newLabel("large_angle")
	back := k.newLabel("large_angle_done")
	reduced := k.newLabel("reduced")
	caller := len(k.angleCalls.returns)
	frame := k.angleFrame
	k.angleCalls.returns = append(k.angleCalls.returns, back)

	k.uninterrupted(func(m Machine) {
		m.JumpIfAny(isLarge, call)
		m.Place(reduced)
	})
	k.coldPaths = append(k.coldPaths, func() {
		k.Place(call)
		k.MoveVector(frame.angle, x)
		k.MoveVector(frame.rest, r)
		k.MoveVector(frame.quadrant, quadrant)
		k.Move(k.scratch, Immediate(caller))
		k.Jump(k.angleCalls.entry)
		k.Place(back)
		k.MoveVector(r, frame.rest)
		k.MoveVector(quadrant, frame.quadrant)
		k.Jump(reduced)
	})
}

func (k *kernel) angleSubroutine() {
	// A borrowed register may be a constant's, and a rare path deserves none for its own constants.
	pinned, wanted := k.pinned, k.wanted
	k.pinned = nil
	defer func() { k.pinned, k.wanted = pinned, wanted }()

	frame := k.angleFrame
	k.Place(k.angleCalls.entry)
	k.Move(frame.caller, k.scratch)
	for i, home := range frame.borrowed {
		k.MoveVector(home, Vector(i+1))
	}
	reduction := payneHanek{kernel: k, x: 1, high: 2, low: 3, quarters: 4, product: 5, term: 6, a: 7, b: 8}
	reduction.emit()
	for i, home := range frame.borrowed {
		k.MoveVector(Vector(i+1), home)
	}
	for caller, back := range k.angleCalls.returns[1:] {
		k.JumpIf(frame.caller, Equal, Immediate(caller+1), back)
	}
	k.Jump(k.angleCalls.returns[0])
}

// payneHanek emits Payne and Hanek's reduction in floating point. It sums x/(2π) without its whole turns:
//
//	for i := 0; x is not negligible; i++ {
//		product, term := x * chunk[i], exactly
//		high, low += fraction(product) + fraction(term)
//		move the whole quarters from high to quarters
//		x /= 2^chunkBits
//	}
//
// The sum is exact for as long as later terms can cancel it. Further rounds leave a finished lane as it is.
type payneHanek struct {
	*kernel
	x, high, low, quarters, product, term Vector
	// a and b are temporaries.
	a, b Vector
}

func (p payneHanek) digits() int { return int(expFormats[p.body.Wide()].mantissaBits) + 1 }

// chunkBits is short enough that the fraction of a product's rounding error is exact.
func (p payneHanek) chunkBits() int { return p.digits() - 2 }

// negligibleBits says that an x below 2^-negligibleBits adds a small part of an ulp at most.
func (p payneHanek) negligibleBits() int {
	return sineFormats[p.body.Wide()].closestBits + p.digits() + 1
}

// chunks declares the digits of 1/(2π) that the largest angle needs, as floats between 0 and 1.
func (p payneHanek) chunks() Address {
	t := p.body.Wide()
	count := (int(expFormats[t].exponentBias)+1+p.negligibleBits())/p.chunkBits() + 1
	words := make([]uint64, (count*t.Size()+7)/8)
	for i := range count {
		chunk := 0.0
		for bit := range p.chunkBits() {
			place := 64 + i*p.chunkBits() + bit
			chunk += math.Ldexp(float64(abi.TurnsPerRadian[place/64]>>(63-place%64)&1), -1-bit)
		}
		offset := i * t.Size()
		words[offset/8] |= p.bitsOf(chunk) << (offset % 8 * 8)
	}
	return p.Data("turns_per_radian_"+t.String(), words)
}

func (p payneHanek) emit() {
	// An infinity or a NaN would never become negligible, and has its result already.
	p.loadLargeAngles(p.x, p.a)
	p.Zero(p.high)
	p.Zero(p.low)
	p.Zero(p.quarters)
	p.Locate(p.scratch, p.chunks())

	round := p.newLabel("chunk")
	p.Place(round)
	p.Broadcast(p.a, Address{Base: p.scratch})
	p.Apply(p.product, Mul, p.x, p.a)
	p.Apply(p.term, Xor, p.product, p.signBit())
	p.Apply(p.term, AddProduct, p.x, p.a)
	p.addFraction(p.product)
	p.moveQuarters()
	p.addFraction(p.term)

	p.Change(p.scratch, Plus, Immediate(p.body.Wide().Size()))
	p.Apply(p.x, Mul, p.x, p.number(math.Ldexp(1, -p.chunkBits())))
	p.Apply(p.a, Exceeds, p.x, p.number(math.Ldexp(1, -p.negligibleBits())))
	p.Apply(p.x, And, p.x, p.a)
	p.JumpIfAny(p.a, round)
	p.storeResults()
}

// loadLargeAngles gives size the magnitudes of the finite large angles, and 0 in the other lanes.
func (p payneHanek) loadLargeAngles(size, spare Vector) {
	p.MoveVector(size, p.angleFrame.angle)
	p.Apply(size, And, size, p.magnitudeBits())
	p.Apply(spare, IsLess, size, p.number(math.Inf(1)))
	p.Apply(size, And, size, spare)
	p.Apply(spare, Exceeds, size, p.number(sineFormats[p.body.Wide()].largeAngle))
	p.Apply(size, And, size, spare)
}

// addFraction adds a term less a nearby integer to high and low. It overwrites the term.
func (p payneHanek) addFraction(term Vector) {
	// The offset keeps a tiny negative term from becoming 1 - ε, which would be rounded.
	p.Apply(p.a, Add, term, p.number(0.25))
	p.Floor(p.a, p.a)
	p.Apply(term, Sub, term, p.a)

	// Knuth's TwoSum gives the sum, and its error goes to low.
	sum, part := p.a, p.b
	p.Apply(sum, Add, p.high, term)
	p.Apply(part, Sub, sum, p.high)
	p.Apply(term, Sub, term, part)
	p.Apply(part, Sub, sum, part)
	p.Apply(part, Sub, p.high, part)
	p.Apply(term, Add, term, part)
	p.Apply(p.low, Add, p.low, term)

	// Dekker's FastTwoSum makes low small again.
	p.Apply(p.high, Add, sum, p.low)
	p.Apply(part, Sub, p.high, sum)
	p.Apply(p.low, Sub, p.low, part)
}

// moveQuarters leaves high within an eighth of a turn, in the lanes that are not finished.
func (p payneHanek) moveQuarters() {
	n := p.a
	rounder := p.number(expFormats[p.body.Wide()].rounder())
	p.MoveVector(n, rounder)
	p.Apply(n, AddProduct, p.high, p.number(4))
	p.Apply(n, Sub, n, rounder)
	p.Apply(p.b, Exceeds, p.x, p.number(0))
	p.Apply(n, And, n, p.b)
	p.Apply(p.high, SubProduct, n, p.number(0.25))
	p.Apply(p.quarters, Add, p.quarters, n)
}

// storeResults turns the sum into radians, and gives it and the quarters the angle's sign.
func (p payneHanek) storeResults() {
	frame, quarterTurn := p.angleFrame, sineFormats[p.body.Wide()].quarterTurn
	rest, sign, isLarge := p.low, p.product, p.x
	p.Apply(rest, Mul, p.low, p.number(4*quarterTurn[0]))
	p.Apply(rest, AddProduct, p.high, p.number(4*quarterTurn[1]))
	p.Apply(rest, AddProduct, p.high, p.number(4*quarterTurn[0]))

	p.MoveVector(sign, frame.angle)
	p.Apply(sign, And, sign, p.signBit())
	p.Apply(rest, Xor, rest, sign)
	p.Apply(p.quarters, Xor, p.quarters, sign)
	p.Apply(p.quarters, Add, p.quarters, p.number(expFormats[p.body.Wide()].rounder()))

	p.loadLargeAngles(isLarge, p.a)
	p.Apply(isLarge, Exceeds, isLarge, p.number(0))
	p.storeWhere(isLarge, frame.rest, rest)
	p.storeWhere(isLarge, frame.quadrant, p.quarters)
}

func (p payneHanek) storeWhere(mask Vector, home Address, value Vector) {
	p.MoveVector(p.a, home)
	p.Select(p.a, mask, value, p.a)
	p.MoveVector(home, p.a)
}
