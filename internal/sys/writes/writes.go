// Package writes tells those who cache what they derive from some arrays whether the arrays may have changed.
package writes

import "sync/atomic"

// Log follows the writes to a set of arrays. The zero Log has seen none. It is safe to share between goroutines.
type Log struct {
	count    atomic.Uint64
	isShared atomic.Bool
}

// Note counts a write by the arrays' owner.
func (l *Log) Note() { l.count.Add(1) }

// Count returns the number of writes that have been noted.
func (l *Log) Count() uint64 { return l.count.Load() }

// Share records that an array has left its owner. From then on, only its elements tell whether it has changed.
func (l *Log) Share() { l.isShared.Store(true) }

// IsShared reports whether anyone can write an array without a note.
func (l *Log) IsShared() bool { return l.isShared.Load() }

// Handle holds a Log. A public type can embed it without showing users a field or a method.
type Handle struct{ log *Log }

// NewHandle returns a handle with a new Log.
func NewHandle() Handle { return Handle{new(Log)} }

func (h Handle) open() *Log { return h.log }

// Open returns the Log of a type that embeds a Handle.
func Open(holder interface{ open() *Log }) *Log { return holder.open() }
