package space

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/expr"
)

// hotFormulas are where real models spend their time. They get variants
// that know their accesses and, with 32-bit indices, a loop for every tile size.
func hotFormulas() []formula {
	x := vector(abi.LHS)
	y := vector(abi.RHS)
	w := scalar(abi.RHS)
	return []formula{
		{fold: abi.FoldSum, value: x},
		{fold: abi.FoldSum, value: x, access: accesses{abi.LHS: abi.Sequential}},
		{fold: abi.FoldMax, value: x},
		{fold: abi.FoldMax, value: x, access: accesses{abi.LHS: abi.Sequential}},
		{fold: abi.FoldMin, value: x},
		{fold: abi.FoldSum, value: expr.Mul(x, w)},
		{fold: abi.FoldSum, value: expr.Mul(x, w), access: accesses{abi.RHS: abi.Sequential}},
		{value: dot(x, y), contracts: true},
		{value: dot(x, y), contracts: true, access: accesses{abi.RHS: abi.Ordered}},
		{value: expr.Mul(dot(x, y), scalar(abi.Scale)), contracts: true,
			access: accesses{abi.RHS: abi.Ordered, abi.Scale: abi.Sequential}},
	}
}

// column is the tile that takes any width. For a sum over the columns, it loops.
var column = abi.Tile{Vectors: 1, Lanes: 1}

// whole returns the tile of so many whole vectors.
func (u *Unit) whole(vectors int) abi.Tile {
	return abi.Tile{Vectors: vectors, Lanes: u.lanes(), IsMasked: u.ISA == abi.AVX512}
}

// heads returns the tile of so many runs of the given bytes, or of none if they are no whole vectors.
func (u *Unit) heads(runs, bytes int) []abi.Tile {
	span := bytes / VectorBytes(u.ISA)
	if span == 0 || !u.Output.Uniform && runs*span > u.registers()-4 || u.Output.Uniform && runs > u.lanes() {
		return nil
	}
	return []abi.Tile{{Vectors: runs * span, Lanes: u.lanes(), Span: span}}
}

// tiles lists the loops of the unit, the widest first.
func (u *Unit) tiles() (tiles []abi.Tile) {
	if u.Output.Uniform {
		return u.contractingTiles()
	}
	// One vector of such a function keeps the CPU busy.
	if u.flat && u.hasLongSeries() {
		tiles = append(tiles, u.whole(1))
		if u.ISA != abi.AVX512 {
			tiles = append(tiles, column)
		}
		return tiles
	}
	// Two vectors can do the work of one by lying on top of each other, which rare types settle for.
	isCommon := u.IsHot || u.flat || u.Index == dtype.I32 && u.Data == u.Wide() || u.ISA == abi.AVX512
	hasEverySize := u.IsHot && !u.RoundsFold() && u.Index == dtype.I32 && (u.ISA != abi.NEON || u.Data == dtype.F32)
	for vectors := u.widestTile(); vectors > 0; vectors-- {
		if hasEverySize || vectors&(vectors-1) == 0 && (vectors > 1 || isCommon) {
			tiles = append(tiles, u.whole(vectors))
		}
	}
	if u.ISA != abi.AVX512 {
		// Two overlapping part-vectors cover a run that is shorter than a vector.
		// The rarest bodies take the shortest by column.
		for part := u.lanes() / 2; part > 2 || part == 2 && (u.IsHot || u.Index == dtype.I32); part /= 2 {
			tiles = append(tiles, abi.Tile{Vectors: 2, Lanes: part})
		}
		tiles = append(tiles, column)
	}

	// Arm spends an instruction on the address of a last register that overlaps, so the usual widths go without.
	if u.ISA == abi.NEON && hasEverySize {
		tiles = slices.Concat(tiles, u.heads(1, 256), u.heads(1, 128))
	}

	// Attention heads are short runs, each with its own weight.
	if (u.IsHot || u.takesHeads) && slices.ContainsFunc(u.Inputs, func(p abi.Port) bool { return p.Uniform }) {
		tiles = append(tiles, u.headTiles()...)
	}
	return tiles
}

// headTiles lists those that take several short runs at a time.
func (u *Unit) headTiles() (tiles []abi.Tile) {
	switch {
	case u.has(expr.OpPeak):
		return nil
	case u.Output.Uniform:
		return slices.Concat(u.heads(4, 32), u.heads(4, 64), u.heads(4, 128))
	case u.ISA == abi.AVX512:
		tiles = slices.Concat(u.heads(8, 64), u.heads(4, 128), u.heads(2, 256))
	}
	return slices.Concat(tiles, u.heads(2, 128), u.heads(4, 64), u.heads(8, 32), u.heads(2, 64), u.heads(4, 32))
}

// widestTile returns how many registers each state may fill, leaving enough for the expression.
func (u *Unit) widestTile() int {
	switch {
	case u.takesHeads:
		return 8
	case u.flat && u.hasSeries():
		return max(u.vectorsIn(64), 2)
	case u.flat || len(u.Steps) > 1 || u.has(expr.OpSelect) && (u.Index != dtype.I32 || len(u.Inputs) > 3):
		// Arithmetic bounds these bodies, or they are rare, so a wider tile would only add code.
		return max(u.vectorsIn(128), 4)
	case !u.IsHot:
		return u.vectorsIn(256)
	case u.ISA == abi.AVX512:
		return 16
	case u.ISA == abi.NEON:
		return u.registers() - 4
	case u.Fold == abi.FoldSum && u.Value.Op == expr.OpVar && u.Inputs[0].Type == u.Wide():
		return u.registers() // It adds straight from memory.
	default:
		return u.registers() - 2
	}
}

// contractingTiles has one loop for runs of any length. A hot body also has
// unrolled ones for common lengths, which sum four short runs at a time.
func (u *Unit) contractingTiles() (tiles []abi.Tile) {
	if u.IsHot || u.takesHeads {
		tiles = slices.Concat(u.headTiles(), u.heads(1, 256), u.heads(1, 512), u.heads(1, 128), u.heads(1, 64))
	}
	return append(tiles, column)
}

// withTwins follows a hot body's tiles of one, two and four cache lines with twins that prefetch less.
func (u *Unit) withTwins(tiles []abi.Tile) (all []abi.Tile) {
	if !u.IsHot || u.Index != dtype.I32 || u.Inputs[0].Access != abi.Gathered {
		return tiles
	}
	for _, t := range tiles {
		all = append(all, t)
		bytes := t.Vectors * t.Lanes * u.Inputs[0].Type.Size()
		if t.Runs() == 1 && (bytes == abi.Line || bytes == 2*abi.Line || bytes == 4*abi.Line) {
			t.Fetch = abi.FetchLines
			all = append(all, t)
		}
		if t.Fetch == abi.FetchLines && bytes == 4*abi.Line {
			t.Fetch = abi.FetchEnds
			all = append(all, t)
		}
	}
	return all
}
