package live

import (
	"encoding/binary"
	"slices"

	"github.com/edgewise/edgewise/internal/core/dtype"
)

// A Tag picks the members whose row in a table of single integers has one value. The zero Tag picks all.
type Tag struct {
	Table *Table
	Value int64
}

// HoldsTags reports whether a [Tag] can go by the table.
func (t *Table) HoldsTags() bool { return t.Type == dtype.I64 && t.RowBytes == t.Type.Size() }

// Picks is for a caller that holds the lock, or has begun a batch.
func (t Tag) Picks(member int32) bool {
	return t.Table == nil || t.isIn(t.Table.data[int(t.Table.Row(member))*t.Table.RowBytes:])
}

// PicksIn is Picks for a member of a snapshot.
func (t Tag) PicksIn(s *Snapshot, member int32) bool {
	return t.Table == nil || t.isIn(s.Row(t.Table, member))
}

func (t Tag) isIn(row []byte) bool { return int64(binary.NativeEndian.Uint64(row)) == t.Value }

// AddTo returns some features with the rows that give so many new members the tag.
func (t Tag) AddTo(features []Values, count int) []Values {
	if t.Table == nil {
		return features
	}
	return append(slices.Clip(features), ValuesOf(t.Table.Name, slices.Repeat([]int64{t.Value}, count), nil))
}
