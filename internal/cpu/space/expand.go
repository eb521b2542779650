package space

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/expr"
)

// Library is the expanded kernel space. Its fields are those of abi.Table.
type Library struct {
	*Kernels
	Ops       []Op
	Slots     []uint16
	Helpers   Helpers
	Functions []ArrayFunction
	// Loops has the variants of each loop of package fuse.
	Loops [][]Variant
}

// Op is an abi.Op with its parts.
type Op struct {
	*abi.Op
	Forward, Gradient Part
}

// Part is an abi.Part whose variants are still to be emitted.
type Part struct {
	Entries  [][]uint16
	Variants []Variant
}

// libraryHas gives AVX2 to every body. A further set for all of them would double the source, so NEON
// and AVX-512 go to those that real models run, and NEON to all of the commonest types as well.
func libraryHas(b *Body, isa abi.ISA) bool {
	isCommon := b.IsHot || b.flat || b.isHelper || b.takesHeads
	switch isa {
	case abi.AVX512:
		return isCommon && b.Index == dtype.I32 && b.gainsByWidth()
	case abi.NEON:
		// A 16-bit type adds up its columns in the same order as f32, so that its results are those rounded.
		followsF32 := b.Data == dtype.F32 || b.Wide() == dtype.F32 && b.has(expr.OpSum)
		return isCommon || followsF32 && b.Index == dtype.I32
	default:
		return true
	}
}

// Expand enumerates every combination.
func Expand() (*Library, error) {
	l := &Library{Kernels: newKernels(dtype.Floats[:], dtype.Indices[:], libraryHas)}
	for _, o := range Ops() {
		l.Ops = append(l.Ops, Op{Op: o})
	}

	// Forward passes go first, so that a shared body takes its plainest name.
	l.Slots = make([]uint16, abi.Key{Op: len(ops)}.Slot())
	for _, forward := range []bool{true, false} {
		for key := range abi.Keys(len(ops), dtype.F32, dtype.I32) {
			if forward != (key.Pass == abi.Forward) {
				continue
			}
			if err := l.addEntry(key); err != nil {
				return nil, err
			}
		}
	}

	helpers, err := helperFormulas()
	for helper, formulas := range helpers {
		l.Helpers[helper] = l.each(formulas)
	}
	l.Functions = l.arrayFunctions()
	l.addRoundedSums()
	l.Loops = l.modelLoops()
	return l, err
}

// addRoundedSums gives the plain sums of 16-bit rows their twins. Only x86 is known to gain by those.
func (l *Library) addRoundedSums() {
	isX86 := func(b *Body, isa abi.ISA) bool { return isa != abi.NEON && libraryHas(b, isa) }
	plain := formula{name: "rounded", fold: abi.FoldSum, value: vector(abi.LHS)}
	rounded := plain
	rounded.narrow = true
	for _, data := range []dtype.Type{dtype.F16, dtype.BF16} {
		sum := l.body(plain.instantiate(data, dtype.I32, true, l.has))
		sum.Rounded = l.body(rounded.instantiate(data, dtype.I32, true, isX86))
	}
}

func (l *Library) addEntry(key abi.Key) error {
	part := &l.Ops[key.Op].Gradient
	if key.Pass == abi.Forward {
		part = &l.Ops[key.Op].Forward
	}
	offered, err := candidates(key)
	var entry []uint16
	for _, c := range offered {
		for _, v := range l.variants(c) {
			entry = append(entry, intern(&part.Variants, v, Variant.equals))
		}
	}
	l.Slots[key.Slot()] = intern(&part.Entries, entry, slices.Equal)
	return err
}

// intern returns an item's place in a list, to which it is added if it is new.
func intern[T Variant | []uint16](list *[]T, item T, equal func(a, b T) bool) uint16 {
	place := slices.IndexFunc(*list, func(other T) bool { return equal(item, other) })
	if place < 0 {
		place = len(*list)
		*list = append(*list, item)
	}
	return uint16(place)
}

// Types is a type of data with one of index. The library has files for each such pair.
type Types struct{ Data, Index dtype.Type }

// TagsWithout returns the build tags that leave out the pair's kernels.
func (t Types) TagsWithout() (tags []string) {
	for _, tag := range []string{abi.TagWithout(t.Data), abi.TagWithout(t.Index)} {
		if tag != "" {
			tags = append(tags, tag)
		}
	}
	return tags
}

// BodiesOf returns the bodies that the pair was the first to ask for. So no tag takes a body from another type.
func (l *Library) BodiesOf(t Types) []*Body {
	return slices.DeleteFunc(slices.Clone(l.Bodies), func(b *Body) bool { return t != Types{b.Data, b.Index} })
}
