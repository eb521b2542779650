package state

import "encoding/binary"

// MostReceipts is the number of the latest ones that are kept.
const MostReceipts = 1 << 20

// A Receipt records an update that came with an idempotency key.
type Receipt struct {
	// Key and Request are hashes.
	Key     [16]byte
	Request [8]byte
	// Size is the number of nodes or edges that the update's set had after it.
	Size int64
}

const receiptBytes = 16 + 8 + 8

func (r Receipt) bytes() []byte {
	row := append(make([]byte, 0, receiptBytes), r.Key[:]...)
	return binary.LittleEndian.AppendUint64(append(row, r.Request[:]...), uint64(r.Size))
}

func receiptIn(row []byte) Receipt {
	return Receipt{Key: [16]byte(row), Request: [8]byte(row[16:]), Size: int64(binary.LittleEndian.Uint64(row[24:]))}
}

// Receipts holds the latest ones in memory. The zero value is empty.
type Receipts struct {
	// ring has the receipts from the serial first on, and then wraps around.
	ring        []Receipt
	first, next int64
	// places finds a receipt by the first half of its key. Keys that share that half are too rare to matter.
	places map[[8]byte]int32
}

// Find returns the receipt with a key.
func (r *Receipts) Find(key [16]byte) (_ Receipt, isKnown bool) {
	place, isKnown := r.places[[8]byte(key[:])]
	if !isKnown || r.ring[place].Key != key {
		return Receipt{}, false
	}
	return r.ring[place], true
}

// Next returns the serial that the next one gets.
func (r *Receipts) Next() int64 { return r.next }

// Add forgets the oldest one if there are too many.
func (r *Receipts) Add(receipt Receipt) {
	if r.places == nil {
		r.places = map[[8]byte]int32{}
	}
	place := int32((r.next - r.first) % MostReceipts)
	if int(place) == len(r.ring) {
		r.ring = append(r.ring, receipt)
	} else {
		delete(r.places, [8]byte(r.ring[place].Key[:]))
		r.ring[place] = receipt
	}
	r.places[[8]byte(receipt.Key[:])] = place
	r.next++
}

// Bytes estimates their memory.
func (r *Receipts) Bytes() int64 {
	const perPlace = 32
	return int64(cap(r.ring))*receiptBytes + int64(len(r.places))*perPlace
}
