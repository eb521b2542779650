//go:build !wasm

package state

import (
	"errors"
	"fmt"
	"io/fs"
	"runtime/debug"

	"go.etcd.io/bbolt"
)

// This file turns a damaged database into an error. The store trusts its pages.

func damaged(reason string) error { return fmt.Errorf("%s is damaged: %s", databaseName, reason) }

func damagedUnlessSystem(err error) error {
	if _, isSystem := errors.AsType[*fs.PathError](err); isSystem {
		return err
	}
	return damaged(err.Error())
}

// catchDamage must be deferred. The store panics over a damaged page, and faults beyond the end of a file that was cut.
func catchDamage(panicsOnFault bool, err *error) {
	debug.SetPanicOnFault(panicsOnFault)
	if thrown := recover(); thrown != nil {
		*err = damaged(fmt.Sprint(thrown))
	}
}

// checkInlineBuckets finds a small bucket whose only page is no leaf. A cursor would descend into it for ever.
func checkInlineBuckets(tx *bbolt.Tx) error {
	return tx.ForEach(func(name []byte, b *bbolt.Bucket) error {
		if b == nil || b.Root() == 0 && b.Stats().InlineBucketInuse == 0 {
			return damaged(fmt.Sprintf("the bucket %.60q cannot be read", name))
		}
		return nil
	})
}

// verify reads every entry and every page.
func (t *transaction) verify() error {
	var sum uint64
	for name := range t.bucketNames {
		// A search reads the pages above an entry too, and a fault there can still be caught.
		for key := range t.entries(name) {
			sum += hashOf(name, key, t.get(name, key))
		}
	}
	if sum != t.checksum {
		return damaged("its checksum is wrong")
	}
	return checkPages(t.tx)
}

// checkPages finds a wrong list of free pages, which would make later commits write over entries.
func checkPages(tx *bbolt.Tx) (failure error) {
	// The store's own check would take memory for each page that a wrong length claims.
	pages := int(tx.Size() / pageBytes)
	for id := 0; id < pages; id++ {
		page, err := tx.Page(id)
		if err != nil {
			return err
		}
		if page.Type != "free" {
			id += page.OverflowCount
		}
		if id >= pages {
			return damaged("a page runs past the end")
		}
	}

	for err := range tx.Check(bbolt.WithKVStringer(lengthStringer{})) {
		failure = damaged(fmt.Sprintf("%.200v", err))
	}
	return failure
}

// lengthStringer does not read a damaged key or value, which may reach beyond the file.
type lengthStringer struct{}

func (lengthStringer) KeyToString(key []byte) string     { return fmt.Sprint(len(key), " bytes") }
func (lengthStringer) ValueToString(value []byte) string { return fmt.Sprint(len(value), " bytes") }
