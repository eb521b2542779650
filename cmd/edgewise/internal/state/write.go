//go:build !wasm

package state

import (
	"encoding/binary"
	"fmt"
	"runtime/debug"

	"go.etcd.io/bbolt"

	"github.com/edgewise/edgewise/internal/live"
)

// endsBytes is the width of an added edge: its source and its destination, in 32 bits each.
const endsBytes = 8

// Write returns once the commit would survive a power cut. If it fails, the state is as it was, unless the error is
// [ErrUncertain]. The caller must then write no more.
func (s *Store) Write(c *Commit) error {
	if s.db == nil {
		if err := s.create(); err != nil {
			return err
		}
	}
	if err := s.checkInPlace(); err != nil {
		return err
	}

	id, err := s.write(c)
	if err != nil && s.mayHold(id) {
		return fmt.Errorf("%w: %w", ErrUncertain, err)
	}
	return err
}

// write also returns the id of its transaction, or 0 if it has begun none.
func (s *Store) write(c *Commit) (id int, err error) {
	defer catchDamage(debug.SetPanicOnFault(true), &err)
	err = s.db.Update(func(tx *bbolt.Tx) error {
		id = tx.ID()
		t := newTransaction(tx)
		t.writeAll(c)
		return t.finish()
	})
	return id, err
}

// mayHold is false only if the database is sure to be without a transaction.
// Its last step may fail after it has taken effect.
func (s *Store) mayHold(id int) bool {
	var latest int
	err := s.db.View(func(tx *bbolt.Tx) error {
		latest = tx.ID()
		return nil
	})
	return id > 0 && (err != nil || latest >= id)
}

func (t *transaction) writeAll(c *Commit) {
	added := map[*live.Kind]int{}
	for i := range c.Changes {
		p := &c.Changes[i]
		t.writeChange(p)
		if ids := c.IDs[p.Kind]; p.Op == live.AddNodes && ids != nil {
			for node, id := range ids[added[p.Kind]:][:p.Count] {
				t.replace(idsPrefix+p.Kind.Name, p.Serial(node), nil, []byte(id))
			}
			added[p.Kind] += p.Count
		}
	}

	receipts := t.array(receiptsName, receiptBytes)
	for i, r := range c.Receipts {
		receipts.set(c.FirstReceipt+int64(i), r.bytes())
	}
	for i := range c.Receipts {
		if oldest := c.FirstReceipt + int64(i) - MostReceipts; oldest >= 0 {
			receipts.remove(oldest)
		}
	}
}

func (t *transaction) writeChange(p *live.Planned) {
	switch p.Op {
	case live.AddNodes:
		nodes := t.array(nodesPrefix+p.Kind.Name, 0)
		for i := range p.Len() {
			nodes.set(p.Serial(i), nil)
		}
	case live.AddEdges:
		edges := t.array(edgesPrefix+p.Relation.Name, endsBytes)
		var ends [endsBytes]byte
		for i := range p.Len() {
			binary.LittleEndian.PutUint32(ends[:], uint32(p.Src[i]))
			binary.LittleEndian.PutUint32(ends[4:], uint32(p.Dst[i]))
			edges.set(p.Serial(i), ends[:])
		}
	case live.RemoveEdges:
		t.writeRemoval(p)
	default:
	}

	for _, v := range p.Features {
		table, _ := p.Set().Table(v.Name()) // The batch has found it.
		rows := t.features(table)
		for i := range p.Len() {
			rows.set(p.Serial(i), v.Bytes()[i*table.RowBytes:][:table.RowBytes])
		}
	}
}

func (t *transaction) features(table *live.Table) *array {
	return t.array(featuresPrefix+table.Name, table.RowBytes)
}

func (t *transaction) writeRemoval(p *live.Planned) {
	r := p.Relation
	for i := range p.Len() {
		serial := p.Serial(i)
		if serial < int64(r.Initial()) {
			t.array(removedPrefix+r.Name, 0).set(serial, nil)
		} else {
			t.array(edgesPrefix+r.Name, endsBytes).remove(serial)
		}
		for _, table := range r.Tables {
			t.features(table).remove(serial)
		}
	}
}
