package serve

import (
	"crypto/sha256"
	"encoding/binary"
	"net/http"

	"github.com/cespare/xxhash/v2"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/state"
)

// receiptFor returns nil for a request without an idempotency key.
func receiptFor(header http.Header, u *update) (*state.Receipt, error) {
	keys := header.Values("Idempotency-Key")
	switch {
	case len(keys) == 0:
		return nil, nil
	case len(keys) > 1 || keys[0] == "":
		return nil, badRequest("want one Idempotency-Key that is not empty")
	}
	key := sha256.Sum256([]byte(keys[0]))
	r := &state.Receipt{Key: [16]byte(key[:])}
	binary.LittleEndian.PutUint64(r.Request[:], u.digest())
	return r, nil
}

// digest goes by what the update does, since a client that sends it again may write its JSON in another way.
// Receipts store the digest, so it is a part of the state's format.
func (u *update) digest() uint64 {
	var message []byte
	addNumbers := func(numbers ...int) {
		message = binary.AppendUvarint(message, uint64(len(numbers)))
		for _, n := range numbers {
			message = binary.AppendVarint(message, int64(n))
		}
	}
	addText := func(text string) {
		addNumbers(len(text))
		message = append(message, text...)
	}

	for _, c := range u.changes {
		addText(c.Set().Name)
		addNumbers(int(c.Op), c.Count, len(c.Features))
		addNumbers(c.Nodes...)
		addNumbers(c.Src...)
		addNumbers(c.Dst...)
		if c.Among.Table != nil {
			addNumbers(int(c.Among.Value))
		}
		for _, v := range c.Features {
			addText(v.Name())
			message = binary.LittleEndian.AppendUint64(message, xxhash.Sum64(v.Bytes()))
		}
	}
	for i := range u.ids {
		addText(u.newID(i))
	}
	return xxhash.Sum64(message)
}

var errReusedKey = refuse(http.StatusUnprocessableEntity, "the Idempotency-Key has come with another update before")
