package tiling

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
)

// Prefetching is how far ahead the vector code prefetches.
type Prefetching struct {
	ahead int
	// mayLookFar is true if abi.PrefetchFar can gain anything.
	mayLookFar bool
}

// NewPrefetching looks further for narrow rows, which go by faster. Rows from memory may be prefetched twice.
func NewPrefetching(k *abi.Code, calls []Call, fromMemory bool) Prefetching {
	const usual = 16
	if len(calls) == 0 {
		return Prefetching{}
	}
	mostBytes := 12 << 10 / min(len(calls), 3) // What one tile fetches for the next task must outlast the others.
	columns := calls[0].Width * k.Tiles[calls[0].Shape].Runs()
	bytes := 0
	for _, port := range k.Inputs {
		if port.GathersRows() {
			bytes += columns * port.Type.Size()
		}
	}
	mayLookFar := fromMemory && bytes >= abi.Line
	bytes = max(bytes, abi.Line)
	return Prefetching{max(min(usual+usual*abi.Line/bytes, mostBytes/bytes), 2), mayLookFar}
}

// Distance returns Args.Ahead and the mode for a call whose streams go on for so many positions past its own.
func (p Prefetching) Distance(positions, lookahead int, looksFar bool) (ahead int, mode abi.Mode) {
	ahead = lookahead * p.ahead
	if p.mayLookFar && looksFar && ahead+abi.FarLead <= positions {
		mode = abi.PrefetchFar
	}
	return min(ahead, positions), mode
}

// Prefetch moves a call of the vector code to the twin of its tile that prefetches least, but no less than fetch.
func (c *Call) Prefetch(k *abi.Code, fetch abi.Fetch) {
	for _, twin := range k.Tiles[c.Shape+1:] {
		if twin.Fetch == abi.FetchAll || twin.Fetch != fetch && fetch != abi.FetchEnds {
			return
		}
		c.Shape++
	}
}

// CanBypass reports whether calls of the vector code write an output once, in aligned stretches of so many bytes.
func CanBypass(k *abi.Code, calls []Call, base uintptr, stride, stretch int) bool {
	if !k.IsVector() || k.Ignores&abi.Bypass != 0 || base%abi.Line != 0 {
		return false
	}
	return !slices.ContainsFunc(calls, func(c Call) bool {
		shape := k.Tiles[c.Shape]
		columns := c.Width * shape.Runs()
		size := k.Output.Type.Size()
		// Rows of one vector, side by side, fill lines together.
		isDense := shape.Vectors == 1 && columns*size == stride && k.Output.Access == abi.Sequential
		isWhole := isDense || (c.Out|columns*size|stride)%max(stretch, shape.Lanes*size) == 0
		return c.Mode != 0 || !isWhole || columns != shape.Vectors*shape.Lanes
	})
}

// Share is a part of the last-level cache, in sixteenths.
type Share int

// An array within SlabShare stays there beside the indices and the output, and an array beyond SpillShare does not.
// An array beyond SmallShare pushes others out.
const (
	ScalarShare Share = 1
	SmallShare  Share = 2
	SlabShare   Share = 6
	SpillShare  Share = 7
	WholeCache  Share = 16
)

// Holds reports whether some rows fit the share.
func (s Share) Holds(caches *abi.Caches, rows, rowBytes int) bool {
	return float64(rows)*float64(max(rowBytes, 1)) <= float64(caches.Last/int(WholeCache)*int(s))
}
