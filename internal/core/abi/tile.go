package abi

import "slices"

// Tile is the shape of the registers in which a vector loop holds its result.
//
// With Span 0 it is Vectors registers of Lanes columns each, within one run.
// The last register ends at the last column and may overlap the one before,
// so no load or store strays outside a row. If IsMasked, it leaves out lanes instead.
//
// Otherwise each run must be exactly Span registers long, and the tile covers
// Vectors/Span whole runs that lie side by side.
type Tile struct {
	Vectors, Lanes, Span int
	Fetch                Fetch
	IsMasked             bool
}

// Fetch is how much of a row a tile prefetches. It affects only speed.
type Fetch uint8

// A tile that prefetches less follows its twin with FetchAll in Vector.Tiles.
const (
	// FetchAll touches every line, and the last byte in case the row straddles one more.
	FetchAll Fetch = iota
	// FetchLines is for rows that start on a line.
	FetchLines
	// FetchEnds touches the first and the last line, which is enough for rows in the last-level cache.
	FetchEnds
)

// Covers reports whether a tile within one run can be width columns wide.
func (t Tile) Covers(width int) bool {
	least := max(t.Vectors-1, 1) * t.Lanes
	if t.IsMasked {
		least = (t.Vectors-1)*t.Lanes + 1
	}
	return t.Span == 0 && least <= width && width <= t.Vectors*t.Lanes
}

// Runs returns how many runs the tile touches.
func (t Tile) Runs() int {
	if t.Span == 0 {
		return 1
	}
	return t.Vectors / t.Span
}

// NextTile picks the smallest tile that takes all the remaining columns of a
// run. Failing that it takes a power of two, which keeps later tiles on cache lines.
func (v *Vector) NextTile(remaining int) (tile, width int) {
	best := -1
	for i, t := range v.Tiles {
		if t.Covers(remaining) && (best < 0 || t.Vectors < v.Tiles[best].Vectors) {
			best = i
		}
	}
	if best >= 0 {
		return best, remaining
	}
	for i, t := range v.Tiles {
		columns := t.Vectors * t.Lanes
		isPowerOfTwo := t.Vectors&(t.Vectors-1) == 0
		if t.Span == 0 && isPowerOfTwo && width < columns && columns < remaining {
			best, width = i, columns
		}
	}
	// Leave a whole vector, where less would have to go column by column.
	t, rest := v.Tiles[best], remaining-width
	if rest < t.Lanes && t.Vectors > 1 && !slices.ContainsFunc(v.Tiles, func(t Tile) bool { return t.Covers(rest) }) {
		width = remaining - t.Lanes
	}
	return best, width
}
