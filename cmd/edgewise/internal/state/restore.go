//go:build !wasm

package state

import (
	"encoding/binary"
	"errors"
	"runtime/debug"

	"go.etcd.io/bbolt"

	"github.com/edgewise/edgewise/internal/live"
)

// Restore brings the graph of the store's origin to the stored state.
func (s *Store) Restore(g *live.Graph) (_ *Restored, err error) {
	r := &Restored{IDs: IDs{}}
	if s.db == nil {
		return r, nil
	}
	defer catchDamage(debug.SetPanicOnFault(true), &err)
	err = s.db.View(func(tx *bbolt.Tx) error { return newTransaction(tx).restore(g, r) })
	if errors.Is(err, live.ErrInconsistent) {
		return nil, damaged(err.Error())
	}
	if err != nil {
		return nil, err
	}

	// A new mapping lets go of the pages that have been read.
	if err := s.db.Close(); err != nil {
		return nil, err
	}
	return r, s.openDatabase()
}

func (t *transaction) restore(g *live.Graph, r *Restored) error {
	if err := t.verify(); err != nil {
		return err
	}
	for _, k := range g.Kinds() {
		if err := t.restoreNodes(g, k); err != nil {
			return err
		}
		for _, id := range t.entries(idsPrefix + k.Name) {
			r.IDs[k] = append(r.IDs[k], string(id))
		}
	}
	for _, relation := range g.Relations() {
		if err := t.restoreEdges(g, relation); err != nil {
			return err
		}
	}

	for serial, row := range t.array(receiptsName, receiptBytes).rows {
		if r.Receipts.ring == nil {
			r.Receipts = Receipts{first: serial, next: serial}
		}
		r.Receipts.Add(receiptIn(row))
	}
	return nil
}

func (t *transaction) restoreNodes(g *live.Graph, k *live.Kind) error {
	count := k.Initial()
	for range t.array(nodesPrefix+k.Name, 0).rows {
		count++
	}
	if err := g.RestoreNodes(k, count); err != nil {
		return err
	}
	return t.restoreRows(g, &k.Set)
}

func (t *transaction) restoreEdges(g *live.Graph, r *live.Relation) error {
	added := func(yield func(live.Edge) bool) {
		for serial, ends := range t.array(edgesPrefix+r.Name, endsBytes).rows {
			src, dst := binary.LittleEndian.Uint32(ends), binary.LittleEndian.Uint32(ends[4:])
			if !yield(live.Edge{Serial: serial, Src: int32(src), Dst: int32(dst)}) {
				return
			}
		}
	}
	if err := g.RestoreEdges(r, t.array(removedPrefix+r.Name, 0).indices, added); err != nil {
		return err
	}
	return t.restoreRows(g, &r.Set)
}

func (t *transaction) restoreRows(g *live.Graph, s *live.Set) error {
	for _, table := range s.Tables {
		if err := g.RestoreRows(table, t.features(table).rows); err != nil {
			return err
		}
	}
	return nil
}
