package space

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/expr"
)

// This file keeps a user's assembly short enough to review. A unit has few
// tiles, and more for the widths that the user names.

// use is what is known of the runs that programs give a body.
type use struct {
	// hasHeads is for attention, whose runs are short, and isShort for a run of a few numbers for each head.
	hasHeads, isShort bool
	// hasOpenWidth is true if a call chooses the length of some run, and fixed lists the other lengths.
	hasOpenWidth bool
	fixed        []int
}

// trim sets the tiles of a unit that works on the user's rows.
func (u *Unit) trim(widths []int, how use) {
	const mostNodes = 64
	all := u.Tiles
	u.Tiles = nil
	isCompiled := how.isShort || how.fixed != nil || u.flat
	if isCompiled && !how.hasOpenWidth {
		widths = nil
	}
	for _, width := range slices.Concat(widths, how.fixed) {
		u.addWidth(all, width)
	}
	if how.hasHeads {
		u.keep(u.headTiles(), func(abi.Tile) bool { return true })
	}
	if how.isShort {
		u.keep(all, func(t abi.Tile) bool { return t.Vectors*t.Lanes*u.Wide().Size() <= 32 })
	}

	// Each further call for a row would repeat its sums and its gathering. Arithmetic bounds a heavy body anyway.
	switch isHeavy := len(expr.Nodes(u.Value)) > mostNodes; {
	case u.IsHot && u.Output.Uniform:
		u.keepSizes(all, 256, 128)
	case u.IsHot:
		u.keepSizes(all, 512, 256, 128, 64)
	case u.Output.Uniform:
		u.keepSizes(all)
	case u.flat && !isHeavy:
		u.keepSizes(all, 128, 64)
	case isCompiled && !how.hasOpenWidth:
		u.keepSizes(all, 64)
	case u.has(expr.OpSum) || !isHeavy && len(u.Steps) == 1:
		u.add(u.whole(u.vectorsIn(256)))
		u.keepSizes(all, 64)
	case isHeavy:
		u.keepSizes(all, 64)
	default:
		u.keepSizes(all, 256, 128, 64)
	}
	if !u.IsHot {
		mostOperations := 512
		if u.ISA == abi.AVX512 {
			// The only narrower tile is one masked register, which takes several times as long for a wide row.
			mostOperations *= 2
		}
		u.Tiles = slices.DeleteFunc(u.Tiles, func(t abi.Tile) bool {
			return t.Vectors > max(u.vectorsIn(64), 2) && t.Vectors*len(expr.Nodes(u.Value)) > mostOperations
		})
		u.Ignores |= abi.PrefetchFar
	}
	// Only blocks resume, and they are for one wide input.
	isWide := func(p abi.Port) bool { return !p.Uniform && p.Access != abi.Ordered }
	if i := slices.IndexFunc(u.Inputs, isWide); slices.ContainsFunc(u.Inputs[i+1:], isWide) {
		u.Ignores |= abi.Resume
	}
}

// addWidth adds the tiles that take a row of the width, or several heads of it, without a loop.
func (u *Unit) addWidth(all []abi.Tile, width int) {
	const longestUnrolled = 64
	lanes := u.lanes()
	u.keep(all, func(t abi.Tile) bool { return t.Runs() > 1 && t.Span*lanes == width })
	switch vectors := (width + lanes - 1) / lanes; {
	case u.has(expr.OpSum) && width%lanes == 0 && vectors <= longestUnrolled:
		u.add(abi.Tile{Vectors: vectors, Lanes: lanes, Span: vectors})
	case u.Output.Uniform:
	case width < lanes:
		u.keep(all, func(t abi.Tile) bool { return t.Covers(width) })
	default:
		u.add(u.whole(vectors))
	}
}

// trimHelper sets those of a unit that moves results, or works on one number for each head. It may leave none.
func (u *Unit) trimHelper(h abi.Helper, hasHeads bool) {
	all := u.Tiles
	u.Tiles = nil
	u.Ignores |= abi.PrefetchFar
	if u.Output.Access != abi.Sequential {
		u.Ignores |= abi.Bypass
	}
	switch isInOrder := !u.readsIndices(); {
	case u.ISA == abi.AVX512:
	case h == abi.Copy && isInOrder:
		u.keepSizes(all, 256, 128, 64) // These are the widths of slabs.
	case !movesRows(h) || hasHeads || isInOrder || u.Data != u.Wide():
		u.keep(all, func(t abi.Tile) bool { return hasHeads && t.Vectors*t.Lanes*u.Wide().Size() <= 32 })
		u.keepSizes(all, 64)
	case h == abi.Copy:
		u.Tiles = []abi.Tile{column} // It lines up or scatters single numbers.
	}
}

// trimScatter sets the tiles of a helper that puts whole rows of edges in their places.
func (u *Unit) trimScatter(widths []int) {
	all := u.Tiles
	u.Tiles = nil
	u.Ignores |= abi.PrefetchFar
	for _, width := range widths {
		u.addWidth(all, width)
	}
	u.keepSizes(all, 256, 64)
}

// movesRows reports whether a helper only copies, rounds or adds results. Every package has those helpers.
func movesRows(h abi.Helper) bool { return slices.Contains(rowMovers, h) }

var rowMovers = []abi.Helper{abi.NoHelper, abi.Copy, abi.Store, abi.StoreAdd, abi.Widen}

// keepSizes keeps the tiles of so many bytes, and those without which some width would go column by column.
func (u *Unit) keepSizes(all []abi.Tile, bytes ...int) {
	u.keep(all, func(t abi.Tile) bool {
		isNarrowest := !u.Output.Uniform && t == u.whole(2) && u.ISA == abi.NEON || t == u.whole(1) && t.IsMasked
		return isNarrowest || t.Lanes == u.lanes() && t.Runs() == 1 && (t.Span > 0) == u.Output.Uniform &&
			slices.Contains(bytes, t.Vectors*VectorBytes(u.ISA))
	})
	if slices.Contains(all, column) {
		u.Tiles = append(slices.DeleteFunc(u.Tiles, func(t abi.Tile) bool { return t == column }), column)
	}
}

func (u *Unit) keep(all []abi.Tile, wanted func(abi.Tile) bool) {
	for _, t := range all {
		if t.Fetch == abi.FetchAll && wanted(t) && !slices.Contains(u.Tiles, t) {
			u.Tiles = append(u.Tiles, t)
		}
	}
}

// add takes a tile that the library may not have, if its states leave a register.
func (u *Unit) add(t abi.Tile) {
	if !slices.Contains(u.Tiles, t) && (u.Output.Uniform || t.Vectors*len(u.Steps) < u.registers()-1) {
		u.Tiles = append(u.Tiles, t)
	}
}
