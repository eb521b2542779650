package space

import (
	"slices"

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/dtype"
	"github.com/edgewise/edgewise/internal/expr"
)

// The vector unit for which tiles are sized.
const (
	VectorBytes     = 32
	VectorRegisters = 16
)

// hotFormulas are where real models spend their time. They get variants
// that know their accesses and, with 32-bit indices, a loop for every tile size.
func hotFormulas() []formula {
	x, y, w := vector(abi.LHS), vector(abi.RHS), scalar(abi.RHS)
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

// tiles lists the loops of the body's vector code.
func (b *Body) tiles(hot, flat bool) []abi.Tile {
	if len(b.Value.Find(expr.OpMod)) > 0 {
		return nil // An exact remainder takes a loop of its own for each element.
	}
	lanes := VectorBytes / b.Wide().Size()
	if b.Output.Uniform {
		return contractingTiles(lanes, hot)
	}
	// Two vectors can do the work of one by lying on top of each other, which rare types settle for.
	common := hot || flat || b.Index == dtype.I32 && b.Data == b.Wide()
	var tiles []abi.Tile
	for vectors := b.widestTile(hot, flat); vectors > 0; vectors-- {
		if hot && b.Index == dtype.I32 || vectors&(vectors-1) == 0 && (vectors > 1 || common) {
			tiles = append(tiles, abi.Tile{Vectors: vectors, Lanes: lanes})
		}
	}
	// Two overlapping part-vectors cover a run that is shorter than a vector. The rarest bodies take the shortest by column.
	for part := lanes / 2; part > 2 || part == 2 && (hot || b.Index == dtype.I32); part /= 2 {
		tiles = append(tiles, abi.Tile{Vectors: 2, Lanes: part})
	}
	tiles = append(tiles, abi.Tile{Vectors: 1, Lanes: 1})

	// Attention heads are short runs, each with its own weight.
	if hot && slices.ContainsFunc(b.Inputs, func(p abi.Port) bool { return p.Uniform }) {
		for _, span := range []int{4, 2, 1} {
			tiles = append(tiles, abi.Tile{Vectors: 8, Lanes: lanes, Span: span})
		}
		tiles = append(tiles, abi.Tile{Vectors: 4, Lanes: lanes, Span: 2}, abi.Tile{Vectors: 4, Lanes: lanes, Span: 1})
	}
	return tiles
}

// widestTile returns how many registers each state may fill, leaving enough for the expression.
func (b *Body) widestTile(hot, flat bool) int {
	switch {
	case flat && len(b.Value.Find(expr.OpExp))+len(b.Value.Find(expr.OpExpm1))+len(b.Value.Find(expr.OpLog)) > 0:
		return 2
	case flat || len(b.Steps) > 1 || len(b.Value.Find(expr.OpSelect)) > 0 && (b.Index != dtype.I32 || len(b.Inputs) > 3):
		return VectorRegisters / 4 // Arithmetic bounds these, or they are rare, so a wider tile would only add code.
	case !hot:
		return VectorRegisters / 2
	case b.Fold == abi.FoldSum && b.Value.Op == expr.OpVar && b.Inputs[0].Type == b.Wide():
		return VectorRegisters // It adds straight from memory.
	default:
		return VectorRegisters - 2
	}
}

// contractingTiles has one loop for runs of any length. A hot body also has
// unrolled ones for common lengths, which sum four short runs at a time.
func contractingTiles(lanes int, hot bool) []abi.Tile {
	var tiles []abi.Tile
	if hot {
		for _, span := range []int{1, 2, 4} {
			tiles = append(tiles, abi.Tile{Vectors: 4 * span, Lanes: lanes, Span: span})
		}
		for _, span := range []int{8, 16, 4, 2} {
			tiles = append(tiles, abi.Tile{Vectors: span, Lanes: lanes, Span: span})
		}
	}
	return append(tiles, abi.Tile{Vectors: 1, Lanes: 1})
}

// withTwins follows a hot body's tiles of one, two and four cache lines with twins that prefetch less.
func (b *Body) withTwins(tiles []abi.Tile, hot bool) (all []abi.Tile) {
	const line = 64
	if !hot || b.Index != dtype.I32 || b.Inputs[0].Access != abi.Gathered {
		return tiles
	}
	for _, t := range tiles {
		all = append(all, t)
		bytes := t.Vectors * t.Lanes * b.Inputs[0].Type.Size()
		if t.Runs() == 1 && (bytes == line || bytes == 2*line || bytes == 4*line) {
			t.Fetch = abi.FetchLines
			all = append(all, t)
		}
		if t.Fetch == abi.FetchLines && bytes == 4*line {
			t.Fetch = abi.FetchEnds
			all = append(all, t)
		}
	}
	return all
}

// withWidths returns the tiles of a user's body. For each of the widths it has one that takes a whole run without a loop.
func (b *Body) withWidths(widths []int) []abi.Tile {
	const longestUnrolled, mostNodes = 64, 64
	lanes, tiles := VectorBytes/b.Wide().Size(), b.Tiles
	sums, heavy := len(b.Value.Find(expr.OpSum)) > 0, len(expr.Nodes(b.Value)) > mostNodes
	add := func(t abi.Tile) {
		if !slices.Contains(tiles, t) && (b.Output.Uniform || t.Vectors*len(b.Steps) < VectorRegisters) {
			tiles = append([]abi.Tile{t}, tiles...)
		}
	}
	// Arithmetic bounds a heavy body, so more tiles would only add code.
	if heavy {
		tiles = slices.DeleteFunc(tiles, func(t abi.Tile) bool { return t.Lanes > 1 && t != abi.Tile{Vectors: 2, Lanes: lanes} })
	}
	// Each further call for a row would repeat its sums and its gathering.
	if !b.Output.Uniform && (sums || !heavy) {
		add(abi.Tile{Vectors: VectorRegisters / 2, Lanes: lanes})
	}
	for _, width := range widths {
		if vectors := (width + lanes - 1) / lanes; sums && width%lanes == 0 && vectors <= longestUnrolled {
			add(abi.Tile{Vectors: vectors, Lanes: lanes, Span: vectors})
		} else if !b.Output.Uniform && vectors&(vectors-1) != 0 {
			add(abi.Tile{Vectors: vectors, Lanes: lanes})
		}
	}
	return tiles
}
