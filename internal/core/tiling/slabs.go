package tiling

import (
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/index"
)

// BurstBytes is how much of each row is packed at once, and so the widest slab.
// Memory is slow at moving shorter pieces.
const BurstBytes = 256

// SlabBytes returns the width of the slabs in which a fold should gather an array's rows, or 0 if slabs would not pay.
// With isTrial, it is enough that they may pay.
func SlabBytes(caches *abi.Caches, stream index.List, rows, rowBytes int, isTrial bool) int {
	// Packing pays if each row is gathered often enough. At the lower bound it
	// pays only for an array beyond a fast cache, whose results need no unpacking.
	const leastReuse, ampleReuse = 8, 20
	needsAmpleReuse := caches.SlowLast || WholeCache.Holds(caches, rows, rowBytes) || rowBytes%abi.Line != 0
	share := SlabShare
	switch {
	case SpillShare.Holds(caches, rows, rowBytes) || stream.Len()/leastReuse < rows || IsLocal(stream, rows):
		return 0
	case isTrial:
		share *= 2
	case needsAmpleReuse && stream.Len()/ampleReuse < rows:
		return 0
	}
	for bytes := BurstBytes; bytes >= abi.Line; bytes /= 2 {
		if 2*bytes <= rowBytes && share.Holds(caches, rows, bytes) {
			return bytes
		}
	}
	return 0
}

// IsLocal reports whether nearby positions mostly read nearby rows, as in a
// mesh or a well-ordered graph. Such rows are in the cache without any help.
func IsLocal(stream index.List, rows int) bool {
	const samples, apart = 512, 256
	near := 0
	for i := 0; i < samples && stream.Len() > apart; i++ {
		position := i * ((stream.Len() - apart) / samples)
		if distance := stream.At(position+apart) - stream.At(position); max(distance, -distance) < rows/16 {
			near++
		}
	}
	return near > samples/2
}
