package sim

// A typeKind says how the bits of a value are read.
type typeKind uint8

const (
	bitsKind typeKind = iota
	unsignedKind
	signedKind
	floatKind
	predicateKind
)

// A dataType is one of PTX's fundamental types.
type dataType struct {
	name string
	kind typeKind
	bits uint64
}

var (
	pred = dataType{".pred", predicateKind, 1}
	b8   = dataType{".b8", bitsKind, 8}
	b16  = dataType{".b16", bitsKind, 16}
	b32  = dataType{".b32", bitsKind, 32}
	b64  = dataType{".b64", bitsKind, 64}
	u8   = dataType{".u8", unsignedKind, 8}
	u16  = dataType{".u16", unsignedKind, 16}
	u32  = dataType{".u32", unsignedKind, 32}
	u64  = dataType{".u64", unsignedKind, 64}
	s8   = dataType{".s8", signedKind, 8}
	s16  = dataType{".s16", signedKind, 16}
	s32  = dataType{".s32", signedKind, 32}
	s64  = dataType{".s64", signedKind, 64}
	f32  = dataType{".f32", floatKind, 32}
	f64  = dataType{".f64", floatKind, 64}

	// Only cvt knows f16, whose values live in untyped registers.
	f16 = dataType{".f16", bitsKind, 16}
)

var (
	integerTypes = []dataType{u8, u16, u32, u64, s8, s16, s32, s64}
	// These types can be moved, selected and stored.
	wordTypes = []dataType{b16, b32, b64, u16, u32, u64, s16, s32, s64, f32, f64}
	allTypes  = append([]dataType{pred, b8, u8, s8}, wordTypes...)
)

func (t dataType) bytes() uint64 {
	return t.bits / 8
}

func (t dataType) isInteger() bool {
	return t.kind == unsignedKind || t.kind == signedKind
}

// extend widens the low bits of x to 64, by the sign if t has one.
func (t dataType) extend(x uint64) uint64 {
	shift := (64 - t.bits) % 64
	if t.kind == signedKind {
		return uint64(int64(x<<shift) >> shift)
	}
	return x << shift >> shift
}

// fits reports whether a register can be an operand of type t. Only ld, st and cvt accept a wider register.
func (t dataType) fits(register dataType, allowWider bool) bool {
	if register.bits != t.bits {
		return allowWider && register.bits > t.bits && t.kind != floatKind && register.kind != floatKind
	}
	return t.kind == register.kind || t.kind == bitsKind || register.kind == bitsKind ||
		t.isInteger() && register.isInteger()
}

// A stateSpace is one of PTX's kinds of memory.
type stateSpace uint8

const (
	globalSpace stateSpace = iota
	sharedSpace
	constantSpace
	parameterSpace
)

func (s stateSpace) String() string {
	return [...]string{"global", "shared", "const", "param"}[s]
}

// addressBits returns the width of the narrowest register that can hold an address in the space.
func (s stateSpace) addressBits() uint64 {
	if s == sharedSpace {
		return 32
	}
	return 64
}
