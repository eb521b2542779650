// Package state stores how a server's graph differs from its input files. docs/serving.md describes the format.
//
// It holds the differences themselves, and no history of them. An edge that was added and removed again leaves nothing.
package state

import (
	"errors"

	"github.com/edgewise/edgewise/internal/live"
)

// A Commit is some updates that are stored together.
type Commit struct {
	Changes []live.Planned
	// IDs has the ids of the new nodes, in their order.
	IDs IDs
	// Receipts get the serials from FirstReceipt on.
	Receipts     []Receipt
	FirstReceipt int64
}

// Restored is what a state holds beside the graph.
type Restored struct {
	// IDs has the ids of the nodes that were added.
	IDs      IDs
	Receipts Receipts
}

// ErrHeld is for a folder that another server has locked.
var ErrHeld = errors.New("another server holds it")

// ErrUncertain is for a write that has failed too late to be taken back. A restart finds all of it or none.
var ErrUncertain = errors.New("the disk has failed while an update was being confirmed")

// ErrOtherOrigin is for a state whose inputs have changed.
var ErrOtherOrigin = errors.New("its updates continue other inputs")

// The name of each bucket but the header is one of these prefixes and the name of a kind, a relation or a table.
const (
	nodesPrefix    = "nodes/"
	idsPrefix      = "ids/"
	edgesPrefix    = "edges/"
	removedPrefix  = "removed/"
	featuresPrefix = "features/"
	receiptsName   = "receipts"
)
