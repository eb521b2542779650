package serve

import (
	"encoding/binary"
	"io"
	"iter"
	"math"
	"slices"
	"unsafe"

	"github.com/parquet-go/parquet-go"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/live"
)

// A table is a Parquet file with a row for each of some nodes or edges.
// Parquet keeps ids as text, and all bits of a number.
type table struct {
	path string
	// The table has a row for each of the members that pass a test.
	members iter.Seq[int32]
	has     func(member int32) bool
	fields  []field
	// rowBytes estimates the size of a row.
	rowBytes int
}

type field struct {
	heading string
	node    parquet.Node
	// appendValues appends a member's values, for the column at a place in the schema.
	appendValues func(to parquet.Row, member int32, place int) parquet.Row
}

// addNodes adds a column that names a node for each member.
func (t *table) addNodes(heading string, k *kind, nodeOf func(member int32) int32) {
	const usualBytes = 16
	f := field{heading: heading, node: parquet.Leaf(parquet.Int64Type)}
	if k.ids != nil {
		f.node = parquet.Encoded(parquet.String(), &parquet.Plain)
	}
	f.appendValues = func(to parquet.Row, member int32, place int) parquet.Row {
		value := parquet.Int64Value(int64(nodeOf(member)))
		if k.ids != nil {
			id := mentionOf(k, int(nodeOf(member))).text
			value = parquet.ByteArrayValue(unsafe.Slice(unsafe.StringData(id), len(id)))
		}
		return append(to, value.Level(0, 0, place))
	}
	t.fields = append(t.fields, f)
	t.rowBytes += usualBytes
}

// addFeatures adds the columns that a set has, and that come from the data set.
func (t *table) addFeatures(snapshot *live.Snapshot, columns []*column, s *live.Set) {
	for _, c := range columns {
		for _, own := range c.tables {
			if own.Of == s && c.heading != "" {
				t.fields = append(t.fields, featureField(snapshot, c.heading, own))
				t.rowBytes += own.RowBytes
			}
		}
	}
}

// featureField has a list of numbers in each row, unless the row is one number without axes.
func featureField(snapshot *live.Snapshot, heading string, t *live.Table) field {
	leaf, valueOf := elementOf(t.Type)
	f := field{heading: heading, node: parquet.Leaf(leaf)}
	definition := 0
	if len(t.Dims) > 0 {
		f.node = parquet.List(f.node)
		definition = 1
	}
	f.appendValues = func(to parquet.Row, member int32, place int) parquet.Row {
		repetition := 0
		for element := range slices.Chunk(snapshot.Row(t, member), t.Type.Size()) {
			to = append(to, valueOf(element).Level(repetition, definition, place))
			repetition = 1
		}
		return to
	}
	return f
}

func elementOf(t dtype.Type) (parquet.Type, func([]byte) parquet.Value) {
	switch t {
	case dtype.F32:
		return parquet.FloatType, func(element []byte) parquet.Value {
			return parquet.FloatValue(math.Float32frombits(binary.NativeEndian.Uint32(element)))
		}
	case dtype.F64:
		return parquet.DoubleType, func(element []byte) parquet.Value {
			return parquet.DoubleValue(math.Float64frombits(binary.NativeEndian.Uint64(element)))
		}
	default:
		return parquet.Int64Type, func(element []byte) parquet.Value {
			return parquet.Int64Value(int64(binary.NativeEndian.Uint64(element)))
		}
	}
}

// groupBytes bounds a group of rows, which the writer holds in memory.
const groupBytes = 8 << 20

// orderedGroup keeps the order of its columns, where a group would sort them by their names.
type orderedGroup struct {
	parquet.Group
	fields []parquet.Field
}

func (g orderedGroup) Fields() []parquet.Field { return g.fields }

func (t *table) write(to io.Writer) error {
	var columns orderedGroup
	for _, f := range t.fields {
		columns.fields = append(columns.fields, parquet.Group{f.heading: f.node}.Fields()...)
	}
	w := parquet.NewWriter(to,
		parquet.NewSchema("table", columns), parquet.MaxRowsPerRowGroup(int64(groupBytes/t.rowBytes+1)))

	const bytesAtOnce = 32 << 10
	rows := make([]parquet.Row, bytesAtOnce/t.rowBytes+1)
	filled := 0
	for member := range t.members {
		if !t.has(member) {
			continue
		}
		rows[filled] = rows[filled][:0]
		for place, f := range t.fields {
			rows[filled] = f.appendValues(rows[filled], member, place)
		}
		filled++
		if filled < len(rows) {
			continue
		}
		if _, err := w.WriteRows(rows); err != nil {
			return err
		}
		filled = 0
	}
	if _, err := w.WriteRows(rows[:filled]); err != nil {
		return err
	}
	return w.Close()
}
