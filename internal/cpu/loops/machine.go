// Package loops writes the vector code of kernels: their tiles, tails, prefetching and resuming.
// It knows no instruction set, and speaks to one through a [Machine].
package loops

import "github.com/edgewise/edgewise/internal/core/dtype"

// A Machine appends instructions to one function. Destinations come first. Vector
// arithmetic is in the float type that the machine was made for.
type Machine interface {
	Layout
	Control
	Scalars
	Vectors
}

// Layout says what a machine has, and places data.
type Layout interface {
	// Registers counts the general and the vector registers, which are numbered from 1.
	Registers() (general, vector int)
	VectorBytes() int
	// Local reserves bytes on the stack.
	Local(bytes int) Address
	// Data declares read-only words, once for each name.
	Data(name string, words []uint64) Address
}

// Control is the flow of a function.
type Control interface {
	Comment(text string)
	Place(Label)
	Jump(Label)
	JumpIf(a Operand, c Condition, b Operand, to Label)
	// JumpIfBits jumps if whether the byte has any of the bits is as wanted.
	JumpIfBits(at Address, bits int, wanted bool, to Label)
	// JumpIfAny jumps if a comparison holds in any lane. It may overwrite the mask.
	JumpIfAny(mask Vector, to Label)
	// CountDown takes step off the counter, and jumps if that leaves it positive.
	CountDown(counter Register, step int, to Label)
	Return()
	// Mark returns a function that takes back all instructions from here on.
	Mark() (rewind func())
}

// Scalars is the arithmetic of addresses and counters.
type Scalars interface {
	// Argument loads the function's one pointer.
	Argument(to Register)
	Move(to, from Operand)
	// Change is to = to op x.
	Change(to Register, op IntegerOp, x Operand)
	// MultiplyAdd is to = to*factor + term.
	MultiplyAdd(to Register, factor, term Operand)
	Increment(Register)
	Negate(Register)
	Scale(to Register, from Address, factor int)
	Locate(to Register, at Address)
	// LoadIndex zero-extends, since indices are never negative.
	LoadIndex(to Register, at Address, t dtype.Type)
	// Prefetch brings a line into the cache of the given level, 1 or 2.
	Prefetch(at Address, level int)
}

// Vectors is the work on columns.
type Vectors interface {
	// MoveVector takes a whole vector to or from anywhere, and Copy goes between registers.
	MoveVector(to, from Operand)
	Copy(to, from Vector)
	Zero(Vector)
	// Broadcast fills each lane with a float from memory, or with a register's integer as a float.
	Broadcast(to Vector, from Operand)
	// LoadFactor reads a float for AddScaled.
	LoadFactor(to Vector, at Address)
	// MaskTail chooses the first lanes, for a machine that is given masked tiles.
	MaskTail(count, spare Register)
	// Load reads exactly so many elements, widened. A single one fills every lane.
	Load(to Vector, at Address, t dtype.Type, lanes int, s Supply)
	// Narrow rounds each vector to nearest even if t has 16 bits, and packs it for Store or Stream.
	Narrow(vectors []Vector, t dtype.Type, s Supply)
	// Store writes exactly so many bytes, and Stream does so past the caches.
	Store(at Address, from Vector, bytes int)
	Stream(at Address, from Vector, bytes int)

	// Apply is to = a op b.
	Apply(to Vector, op VectorOp, a Vector, b Operand)
	Sqrt(to Vector, x Operand)
	Floor(to, x Vector)
	// Extreme is the Max or Min of a and b. It is a on a tie, and NaN if either is.
	// The spare vector is 0 if b is a constant.
	Extreme(to Vector, op VectorOp, a Operand, b, spare Vector, s Supply)
	Select(to, mask Vector, yes Operand, no Vector)
	// SumLanes leaves the sum of x's lanes in all of them.
	SumLanes(x Vector, s Supply)
	// SumFour leaves each vector's sum in a lane of the first, and overwrites the others.
	SumFour(vectors [4]Vector, s Supply)
	// LoadRows reads 16 bytes from each address, into one part of the vector each.
	LoadRows(to Vector, rows ...Address)
	// Interleave alternates the lanes of a and b within each 16 bytes. Only low may be a or b.
	Interleave(low, high, a, b Vector)
}

// A Supply lends a machine what an operation needs beyond its operands.
type Supply interface {
	Take() Vector
	Give(...Vector)
	// Constant returns a register or an address that holds the words, repeated to fill a vector.
	Constant(name string, words ...uint64) Operand
}

// An Operand is a [Register], a [Vector], an [Address] or an [Immediate].
type Operand interface{ isOperand() }

type (
	// Register is a general register, or 0 for none.
	Register int
	// Vector is a vector register, or 0 for none.
	Vector int
	// Immediate is a small number. Beside a shift it counts bits.
	Immediate int
	// Label is a place in a function.
	Label string
)

// Address is Base + Index*Scale + Offset. Without a Base it is in the named data, or else on the stack.
type Address struct {
	Base, Index   Register
	Scale, Offset int
	Data          string
	// IsTail limits an access to the lanes that [Vectors.MaskTail] chose.
	IsTail bool
}

func (Register) isOperand()  {}
func (Vector) isOperand()    {}
func (Address) isOperand()   {}
func (Immediate) isOperand() {}

func (a Address) plus(bytes int) Address {
	a.Offset += bytes
	return a
}

func inMemory(o Operand) bool {
	_, is := o.(Address)
	return is
}

// A Condition compares two signed integers.
type Condition uint8

// The conditions.
const (
	Equal Condition = iota
	NotEqual
	Less
	LessOrEqual
	Greater
	GreaterOrEqual
)

// An IntegerOp combines two general registers.
type IntegerOp uint8

// The operations.
const (
	Plus IntegerOp = iota
	Minus
	Times
	Masked
)

// A VectorOp combines two vectors a and b, lane by lane.
type VectorOp uint8

// The operations. A comparison sets all bits of a lane where it holds.
const (
	Add VectorOp = iota
	Sub
	Mul
	Div
	// Max and Min are for clamping b: they are NaN if it is.
	Max
	Min

	// These round once: to += a*b, to -= a*b, and to = to*a + b.
	AddProduct
	SubProduct
	Horner
	// AddScaled is AddProduct for an a from LoadFactor.
	AddScaled
	// Ldexp is a * 2^b for a whole number b. Only AVX-512 has it.
	Ldexp

	IsEqual
	IsLess
	// Exceeds is !(a <= b), and SameBits takes a lane for an integer.
	Exceeds
	SameBits

	And
	// AndNot is b where a has no bit.
	AndNot
	Or
	Xor

	// These take a lane for an integer.
	AddBits
	SubBits
	ShiftLeft
	ShiftRight
)

// IsComparison reports whether the operation gives a mask.
func (op VectorOp) IsComparison() bool {
	return op == IsEqual || op == IsLess || op == Exceeds || op == SameBits
}
