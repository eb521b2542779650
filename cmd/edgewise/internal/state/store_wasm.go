package state

import (
	"errors"

	"github.com/edgewise/edgewise/internal/live"
)

// A Store cannot be opened under WebAssembly, which can neither map nor lock a file.
type Store struct{}

// Open always fails.
func Open(string, Origin) (*Store, error) { return nil, errors.ErrUnsupported }

// Restore always fails.
func (*Store) Restore(*live.Graph) (*Restored, error) { return nil, errors.ErrUnsupported }

// Write always fails.
func (*Store) Write(*Commit) error { return errors.ErrUnsupported }

// Close has nothing to release.
func (*Store) Close() error { return nil }
