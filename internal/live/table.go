package live

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/sys/memory"
	"github.com/edgewise/edgewise/shape"
)

// Values are rows of features under a name.
type Values struct {
	name  string
	dtype dtype.Type
	// dims is the shape of a row. Only a new table needs it.
	dims   []int
	bytes  []byte
	isLent bool
	read   Reader
}

// A Reader fetches rows that kernels cannot read where they lie.
type Reader func(rows []int, to []byte) error

// Element is a type that features may have.
type Element interface{ float32 | float64 | int64 }

// ValuesOf refers to the elements.
func ValuesOf[T Element](name string, elements []T, dims []int) Values {
	t := dtype.I64
	switch any(T(0)).(type) {
	case float32:
		t = dtype.F32
	case float64:
		t = dtype.F64
	}
	bytes := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(elements))), len(elements)*t.Size())
	return ValuesIn(name, t, bytes, dims)
}

// ValuesIn refers to the memory of elements with the type of an [Element].
func ValuesIn(name string, t dtype.Type, bytes []byte, dims []int) Values {
	return Values{name: name, dtype: t, dims: dims, bytes: bytes}
}

// Lent returns values that a table uses in place, for a graph that is never updated. The reader may be nil.
func (v Values) Lent(read Reader) Values {
	v.isLent, v.read = true, read
	return v
}

// Table holds one row of features for each member of a set.
type Table struct {
	Name string
	Of   *Set
	Type dtype.Type
	// Dims is the shape of a row, and RowBytes its size.
	Dims     []int
	RowBytes int
	// Read, if set, takes the place of Data.
	Read Reader

	data []byte
	// rows holds each member's row of the data. It is nil if the data is lent.
	rows []int32
	// The rows from used on have never been written. Readers of an even or an odd epoch may know of the retired ones.
	used    int
	free    []int32
	retired [2][]int32
	// staged holds those that the present update has written.
	staged []int32
}

func newTable(of *Set, v Values) (*Table, error) {
	width, err := shape.Shape(v.dims).Size()
	switch {
	case v.name == "":
		return nil, fmt.Errorf("features of %q have no name", of.Name)
	case err != nil || width == 0:
		return nil, fmt.Errorf("a row of %s has the shape %v, want one with elements", v.name, v.dims)
	}
	if err := memory.Check(width, v.dtype.Size()); err != nil {
		return nil, fmt.Errorf("a row of %s: %w", v.name, err)
	}

	t := &Table{Name: v.name, Of: of, Type: v.dtype, Dims: slices.Clone(v.dims), RowBytes: width * v.dtype.Size()}
	if v.isLent {
		t.data, t.Read = v.bytes, v.read
		return t, nil
	}
	if err := t.check(v, of.count); err != nil {
		return nil, err
	}

	t.data, t.used = v.bytes, of.count
	if t.data, err = t.grown(withRoom(of.count)); err != nil {
		return nil, err
	}
	t.rows = make([]int32, of.count, withRoom(of.count))
	for member := range t.rows {
		t.rows[member] = int32(member)
	}
	return t, nil
}

// Data returns all rows, in use or not, for a reader that holds the lock.
func (t *Table) Data() []byte { return t.data }

// Row returns that of a node or an edge likewise.
func (t *Table) Row(member int32) int32 {
	if t.rows == nil {
		return member
	}
	return t.rows[member]
}

func (t *Table) check(v Values, count int) error {
	switch {
	case v.dtype != t.Type:
		return fmt.Errorf("%s has the type %v, want %v", t.Name, v.dtype, t.Type)
	case len(v.bytes)%t.RowBytes != 0 || len(v.bytes)/t.RowBytes != count:
		size := t.Type.Size()
		return fmt.Errorf("%s has %d numbers, want %d rows of %d", t.Name, len(v.bytes)/size, count, t.RowBytes/size)
	}
	return nil
}

// grown returns a copy of the data with room for so many rows.
func (t *Table) grown(rows int) ([]byte, error) {
	if rows > most {
		return nil, errTooMany
	}
	if err := memory.Check(rows, t.RowBytes); err != nil {
		return nil, fmt.Errorf("%s: %w", t.Name, err)
	}
	data := memory.Bytes(rows * t.RowBytes)
	copy(data, t.data[:t.used*t.RowBytes])
	return data, nil
}

// reserve makes room for so many more rows. Readers go on with the old data while it is copied.
func (g *Graph) reserve(t *Table, count int) error {
	needed := t.used + count - len(t.free)
	if needed <= len(t.data)/t.RowBytes {
		return nil
	}
	data, err := t.grown(needed + needed/4)
	if err != nil {
		return err
	}
	g.state.Lock()
	defer g.publish()
	t.data = data
	return nil
}

// stage copies the values to rows that nobody knows of.
func (t *Table) stage(v Values) {
	t.staged = t.staged[:0]
	for values := range slices.Chunk(v.bytes, t.RowBytes) {
		row := int32(t.used)
		if last := len(t.free) - 1; last >= 0 {
			row, t.free = t.free[last], t.free[:last]
		} else {
			t.used++
		}
		copy(t.data[int(row)*t.RowBytes:], values)
		t.staged = append(t.staged, row)
	}
}

// assign gives a member one of the staged rows. A new member comes after all others, or replaces a removed one.
func (t *Table) assign(member int32, staged int) {
	if int(member) == len(t.rows) {
		t.rows = append(t.rows, 0)
	}
	t.rows[member] = t.staged[staged]
}

func (t *Table) retire(member int32, epoch uint) {
	t.retired[epoch%2] = append(t.retired[epoch%2], t.rows[member])
}
