package abi

import (
	"slices"

	"github.com/edgewise/edgewise/internal/dtype"
)

// Func is the code of a kernel.
type Func func(*Args)

// Kernel describes one body, which may serve many table entries.
type Kernel struct {
	// Symbol names the portable function; the vector one adds "_avx2".
	Symbol string
	Fold   Fold
	// Inputs describes Args.In, and Output describes Args.Out[0].
	Inputs []Port
	Output Port
	// Tiles lists the shapes for which the vector code has a loop. It is empty if there is no vector code.
	Tiles []Tile
	// Bypasses is true if the vector code honours Bypass.
	Bypasses bool
	Portable Func
}

// NextTile picks the smallest tile that takes all the remaining columns of a
// run. Failing that it takes a power of two, which keeps later tiles on cache lines.
func (k *Kernel) NextTile(remaining int) (tile, width int) {
	best := -1
	for i, t := range k.Tiles {
		if t.Covers(remaining) && (best < 0 || t.Vectors < k.Tiles[best].Vectors) {
			best = i
		}
	}
	if best >= 0 {
		return best, remaining
	}
	best = slices.IndexFunc(k.Tiles, func(t Tile) bool {
		return t.Span == 0 && t.Vectors&(t.Vectors-1) == 0 && t.Vectors*t.Lanes < remaining
	})
	return best, k.Tiles[best].Vectors * k.Tiles[best].Lanes
}

// Invoke is where the scheduler can stop a goroutine, as it cannot inside
// assembly. Its stack check is the point of it.
//
//go:noinline
func Invoke(kernel Func, args *Args) { kernel(args) }

// Port describes how a kernel touches one array.
type Port struct {
	Type dtype.Type
	// Uniform is true for one element per run, and false for one per column.
	Uniform bool
	Access  Access
}

// GathersRows reports whether the port has more than one number to fetch from anywhere.
func (p Port) GathersRows() bool { return p.Access == Gathered && !p.Uniform }

// Access is how a position leads to a row.
type Access uint8

// Each access is a special case of the one before it.
const (
	// Gathered rows come from a stream, and are prefetched.
	Gathered Access = iota
	// Ordered rows come from an ascending stream, which the CPU prefetches itself.
	Ordered
	// Sequential rows are numbered as the positions are.
	Sequential
)

// Fold is how a kernel combines the values of one row's edges.
type Fold uint8

// The folds from FoldArgMax on keep a second state, which gradients need.
const (
	// NoFold writes one row for each position.
	NoFold Fold = iota
	FoldSum
	FoldMax
	FoldMin
	FoldProd
	// FoldArgMax and FoldArgMin also keep the winning edge's rank within its row.
	FoldArgMax
	FoldArgMin
	// FoldProdOthers also keeps the product of all factors but a zero one.
	FoldProdOthers
)

// Resumes reports whether kernels with this fold honour Resume.
func (f Fold) Resumes() bool { return f == FoldSum || f == FoldMax || f == FoldMin }

// Tile is the shape of the registers in which a vector loop holds its result.
//
// With Span 0 it is Vectors registers of Lanes columns each, within one run.
// The last register ends at the last column and may overlap the one before,
// so no load or store is masked and none strays outside a row.
//
// Otherwise each run must be exactly Span registers long, and the tile covers
// Vectors/Span whole runs that lie side by side.
type Tile struct {
	Vectors, Lanes, Span int
	Fetch                Fetch
}

// Fetch is how much of a row a tile prefetches. It affects only speed.
type Fetch uint8

// A tile that prefetches less follows its twin with FetchAll in Kernel.Tiles.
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
	return t.Span == 0 && max(t.Vectors-1, 1)*t.Lanes <= width && width <= t.Vectors*t.Lanes
}

// Runs returns how many runs the tile touches.
func (t Tile) Runs() int {
	if t.Span == 0 {
		return 1
	}
	return t.Vectors / t.Span
}
