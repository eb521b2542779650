//go:build !wasm

package state

import (
	"encoding/binary"
	"iter"

	"github.com/cespare/xxhash/v2"
	"go.etcd.io/bbolt"
)

// A transaction reads or writes buckets whose keys are numbers. It keeps its first error.
//
// The store has no checksums for its pages. So the header holds the sum of a hash of each entry.
type transaction struct {
	tx       *bbolt.Tx
	checksum uint64
	arrays   map[string]*array
	err      error
}

func newTransaction(tx *bbolt.Tx) *transaction {
	checksum := binary.LittleEndian.Uint64(tx.Bucket(headerBucket).Get(checksumKey))
	return &transaction{tx: tx, checksum: checksum, arrays: map[string]*array{}}
}

func (t *transaction) fail(err error) {
	if t.err == nil {
		t.err = err
	}
}

// finish is for a transaction that has written.
func (t *transaction) finish() error {
	for _, a := range t.arrays {
		a.flush()
	}
	t.fail(t.tx.Bucket(headerBucket).Put(checksumKey, binary.LittleEndian.AppendUint64(nil, t.checksum)))
	return t.err
}

func (t *transaction) bucketNames(yield func(string) bool) {
	c := t.tx.Cursor()
	for name, _ := c.First(); name != nil; name, _ = c.Next() {
		if string(name) != string(headerBucket) && !yield(string(name)) {
			return
		}
	}
}

func hashOf(bucket string, key int64, value []byte) uint64 {
	var d xxhash.Digest
	d.ResetWithSeed(xxhash.Sum64String(bucket) + uint64(key))
	_, _ = d.Write(value) // It never fails.
	return d.Sum64()
}

// keyOf sorts as the number does.
func keyOf(number int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(number)) }

// entries yields a bucket's entries in the order of their keys. A bucket that is missing has none.
func (t *transaction) entries(bucket string) iter.Seq2[int64, []byte] {
	return func(yield func(int64, []byte) bool) {
		b := t.tx.Bucket([]byte(bucket))
		if b == nil {
			return
		}
		c := b.Cursor()
		for key, value := c.First(); key != nil && yield(int64(binary.BigEndian.Uint64(key)), value); {
			key, value = c.Next()
		}
	}
}

func (t *transaction) get(bucket string, key int64) []byte {
	if b := t.tx.Bucket([]byte(bucket)); b != nil {
		return b.Get(keyOf(key))
	}
	return nil
}

// replace takes the value that the key has had. Nil stands for no entry.
func (t *transaction) replace(bucket string, key int64, old, value []byte) {
	if old == nil && value == nil {
		return
	}
	b, err := t.tx.CreateBucketIfNotExists([]byte(bucket))
	if err != nil {
		t.fail(err)
		return
	}
	b.FillPercent = 0.9 // Most keys come after all others.

	if old != nil {
		t.checksum -= hashOf(bucket, key, old)
	}
	if value == nil {
		t.fail(b.Delete(keyOf(key)))
		return
	}
	t.checksum += hashOf(bucket, key, value)
	t.fail(b.Put(keyOf(key), value))
}
