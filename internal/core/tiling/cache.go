package tiling

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
)

// Reach is how far the vector code prefetches.
type Reach struct {
	ahead int
	relay bool
}

// NewReach looks further for narrow rows, which go by faster. Rows from memory may be relayed.
func NewReach(k *abi.Code, calls []Call, fromMemory bool) Reach {
	const usual = 16
	if len(calls) == 0 {
		return Reach{}
	}
	mostBytes := 12 << 10 / min(len(calls), 3) // What one tile fetches for the next task must outlast the others.
	columns, bytes := calls[0].Width*k.Tiles[calls[0].Shape].Runs(), 0
	for _, port := range k.Inputs {
		if port.GathersRows() {
			bytes += columns * port.Type.Size()
		}
	}
	relay := fromMemory && bytes >= abi.Line
	bytes = max(bytes, abi.Line)
	return Reach{max(min(usual+usual*abi.Line/bytes, mostBytes/bytes), 2), relay}
}

// Distance returns Args.Ahead and the mode for a call whose streams go on for so many positions past its own.
func (r Reach) Distance(positions, lookahead int, relays bool) (ahead int, mode abi.Mode) {
	if ahead = lookahead * r.ahead; r.relay && relays && ahead+abi.RelayLead <= positions {
		mode = abi.Relay
	}
	return min(ahead, positions), mode
}

// Prefetch moves a call of the vector code to the twin of its tile that prefetches least, but no less than fetch.
func (c *Call) Prefetch(k *abi.Code, fetch abi.Fetch) {
	for next := c.Shape + 1; next < len(k.Tiles) && k.Tiles[next].Fetch != abi.FetchAll && k.Tiles[next].Fetch <= fetch; next++ {
		c.Shape = next
	}
}

// CanBypass reports whether calls of the vector code write an output once, in aligned stretches of so many bytes.
func CanBypass(k *abi.Code, calls []Call, base uintptr, stride, stretch int) bool {
	if !k.IsVector() || k.Ignores&abi.Bypass != 0 || base%abi.Line != 0 {
		return false
	}
	return !slices.ContainsFunc(calls, func(c Call) bool {
		shape := k.Tiles[c.Shape]
		columns, size := c.Width*shape.Runs(), k.Output.Type.Size()
		// Rows of one vector, side by side, fill lines together.
		isDense := shape.Vectors == 1 && columns*size == stride && k.Output.Access == abi.Sequential
		isWhole := isDense || (c.Out|columns*size|stride)%max(stretch, shape.Lanes*size) == 0
		return c.Mode != 0 || !isWhole || columns != shape.Vectors*shape.Lanes
	})
}
