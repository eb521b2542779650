package tiling

import "github.com/edgewise/edgewise/internal/core/abi"

// Reach is how far the vector code prefetches.
type Reach struct {
	ahead int
	relay bool
}

// NewReach looks further for narrow rows, which go by faster. Rows from memory are relayed.
func NewReach(k *abi.Code, calls []Call, fromMemory bool) Reach {
	const usual, mostBytes = 16, 12 << 10
	if len(calls) == 0 {
		return Reach{}
	}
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

// Within returns Args.Ahead and the mode for a call whose streams go on for so many positions past its own.
func (r Reach) Within(positions int) (ahead int, mode abi.Mode) {
	if r.relay && r.ahead+abi.RelayLead <= positions {
		mode = abi.Relay
	}
	return min(r.ahead, positions), mode
}

// Prefetch moves a call of the vector code to the twin of its tile that prefetches least, but no less than fetch.
func (c *Call) Prefetch(k *abi.Code, fetch abi.Fetch) {
	for next := c.Shape + 1; next < len(k.Tiles) && k.Tiles[next].Fetch != abi.FetchAll && k.Tiles[next].Fetch <= fetch; next++ {
		c.Shape = next
	}
}

// CanBypass reports whether calls of the vector code write each cache line of an output whole and once.
func CanBypass(k *abi.Code, calls []Call, base uintptr, stride int) bool {
	for i := range calls {
		c, shape := &calls[i], k.Tiles[calls[i].Shape]
		columns := c.Width * shape.Runs()
		bytes := columns * k.Output.Type.Size()
		// Rows of one vector, side by side, fill lines together.
		whole := (c.Out|bytes|stride)%abi.Line == 0 || shape.Vectors == 1 && bytes == stride
		if c.Mode != 0 || !whole || columns != shape.Vectors*shape.Lanes {
			return false
		}
	}
	return k.Ignores&abi.Bypass == 0 && base%abi.Line == 0
}
