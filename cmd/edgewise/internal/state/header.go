//go:build !wasm

package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"go.etcd.io/bbolt"
)

// version is the version of the format.
const version = "1"

// The header is a bucket with these keys.
var (
	headerBucket = []byte("header")
	versionKey   = []byte("version")
	originKey    = []byte("origin")
	checksumKey  = []byte("checksum")
)

func (s *Store) writeHeader(tx *bbolt.Tx) error {
	origin, err := json.Marshal(s.origin)
	if err != nil {
		return err
	}
	header, err := tx.CreateBucket(headerBucket)
	if err != nil {
		return err
	}
	return errors.Join(
		header.Put(versionKey, []byte(version)),
		header.Put(originKey, origin),
		header.Put(checksumKey, make([]byte, 8)))
}

func (s *Store) checkHeader(tx *bbolt.Tx) error {
	if err := checkInlineBuckets(tx); err != nil {
		return err
	}
	header := tx.Bucket(headerBucket)
	if header == nil || header.Get(versionKey) == nil {
		return damaged("it has no header")
	}
	if stored := string(header.Get(versionKey)); stored != version {
		return fmt.Errorf("it has the format %.20q, and this release reads only %s", stored, version)
	}

	stored := Origin{Digests: map[string]string{}}
	if err := json.Unmarshal(header.Get(originKey), &stored); err != nil {
		return damaged(err.Error())
	}
	if parts := s.origin.differences(stored); parts != nil {
		return fmt.Errorf("%w: %s differ from what was read out of %s",
			ErrOtherOrigin, strings.Join(parts, ", "), strings.Join(stored.Files, ", "))
	}
	return nil
}
