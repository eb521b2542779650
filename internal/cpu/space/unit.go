package space

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/tensor/series"
)

// Unit is a body's code for one instruction set: an abi.Vector that is still to be emitted.
type Unit struct {
	*Body
	ISA abi.ISA
	// Value and Steps are the body's, with the functions of package math expanded.
	Value *expr.Expr
	Steps []*expr.Expr

	Tiles   []abi.Tile
	Ignores abi.Mode
	// Spills makes the code keep its values on the stack, for want of registers.
	Spills bool
}

// Architectures lists the instruction sets of each GOARCH, the best last.
var Architectures = map[string][]abi.ISA{"amd64": {abi.AVX2, abi.AVX512}, "arm64": {abi.NEON}}

// VectorBytes returns the size of a set's registers.
func VectorBytes(isa abi.ISA) int { return [...]int{abi.AVX2: 32, abi.AVX512: 64, abi.NEON: 16}[isa] }

// registers counts the registers that the loops may take. NEON needs two more to load operands into.
func (u *Unit) registers() int { return [...]int{abi.AVX2: 16, abi.AVX512: 32, abi.NEON: 30}[u.ISA] }

func (u *Unit) lanes() int { return VectorBytes(u.ISA) / u.Wide().Size() }

// vectorsIn returns how many registers hold so many bytes of the wide type.
func (u *Unit) vectorsIn(bytes int) int { return max(bytes/VectorBytes(u.ISA), 1) }

// Name returns the function's symbol.
func (u *Unit) Name() string { return u.Symbol + "_" + u.ISA.String() }

// UnitsOf returns the bodies' code for the given sets.
func UnitsOf(bodies []*Body, sets ...abi.ISA) (units []*Unit) {
	for _, b := range bodies {
		for _, u := range b.Units {
			if slices.Contains(sets, u.ISA) {
				units = append(units, u)
			}
		}
	}
	return units
}

func (b *Body) addUnit(isa abi.ISA) {
	if b.has(expr.OpMod) {
		return // An exact remainder takes a loop of its own for each element.
	}
	u := &Unit{Body: b, ISA: isa, Value: series.Expand(b.Value, b.Wide())}
	u.Steps = folds[b.Fold].step(u.Value)
	u.Tiles = u.withTwins(u.tiles())
	b.Units = append(b.Units, u)
	switch {
	case isa == abi.NEON: // Arm cores stop caching a stream of stores by themselves.
		u.Ignores = abi.Bypass | abi.PrefetchFar
	case b.Output.Uniform || b.Output.Access != abi.Sequential && !b.onlyMoves() || !b.IsHot && b.Fold != abi.NoFold:
		u.Ignores = abi.Bypass
	}
}

func (b *Body) onlyMoves() bool { return b.Value.Op == expr.OpVar }

// allowsWidth reports whether the body can have code for AVX-512.
func (b *Body) allowsWidth() bool {
	return b.Output.Access == abi.Sequential && (!b.flat || !b.Output.Uniform)
}

// gainsByWidth reports whether arithmetic bounds the body, so that AVX-512 makes it faster. The
// others wait for memory, and only lose by the lower clock that some CPUs run AVX-512 at.
func (b *Body) gainsByWidth() bool {
	const heavy = 12
	isShort := func(p abi.Port) bool { return p.Type.Size() == 2 }
	switch {
	case !b.allowsWidth():
		return false
	case b.takesHeads, !b.has(expr.OpSum) && (isShort(b.Output) || slices.ContainsFunc(b.Inputs, isShort)):
		return true
	}
	return b.hasSeries() || b.Fold != abi.NoFold && b.Fold != abi.FoldSum && b.Fold != abi.FoldProd ||
		len(expr.Nodes(b.Value)) > heavy
}

// choosesOften reports whether the body has several selects, as the gradient of a branch does.
// A select takes so many instructions that arithmetic then bounds the loop.
func (b *Body) choosesOften() bool {
	return b.Output.Access == abi.Sequential && len(b.Value.Find(expr.OpSelect)) > 1
}

// HasChains reports whether a column takes many instructions that wait for each other.
func (b *Body) HasChains() bool { return b.hasSeries() || b.has(expr.OpSqrt) && !b.flat }

func (b *Body) has(op expr.Op) bool { return len(b.Value.Find(op)) > 0 }

func (b *Body) hasSeries() bool     { return b.Value.Contains(expr.Op.IsSeries) }
func (b *Body) hasLongSeries() bool { return b.Value.Contains(expr.Op.IsLongSeries) }
