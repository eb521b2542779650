package live

import (
	"fmt"
	"math"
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

// Name returns the name of the features.
func (v Values) Name() string { return v.name }

// Bytes returns the rows.
func (v Values) Bytes() []byte { return v.bytes }

// Renamed returns the same rows under another name.
func (v Values) Renamed(name string) Values {
	v.name = name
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

	buffer memory.Buffer
	data   []byte
	// rows holds each member's row of the data. It is nil if that is the member's own number.
	rows []int32
	// The rows from used on have never been written. Readers of an even or an odd epoch may know of retired rows.
	used    int
	free    []int32
	retired [2][]int32
	// bytesInUse is a copy for readers, since a batch takes rows without the lock.
	bytesInUse int64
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

	t.rows = make([]int32, 0, withRoom(of.count))
	if err := t.extend(of.count); err != nil {
		return nil, err
	}
	copy(t.data, v.bytes)
	return t, nil
}

// Detached returns a table that is no part of a graph, for values that its owner computes. It has no rows yet.
func Detached(name string, t dtype.Type, dims []int) (*Table, error) {
	return newTable(&Set{Name: name}, ValuesIn(name, t, nil, dims).Lent(nil))
}

// Reserve makes room for so many rows in a table that nobody else uses meanwhile.
func (t *Table) Reserve(rows int) error {
	data, err := t.grown(rows)
	if err == nil {
		t.data = data
	}
	return err
}

// extend gives rows to the members up to a count, in a table that nobody reads yet.
func (t *Table) extend(count int) error {
	if err := t.Reserve(count); err != nil {
		return err
	}
	for ; t.used < count; t.used++ {
		t.rows = append(t.rows, int32(t.used))
	}
	t.measure()
	return nil
}

func (t *Table) measure() {
	t.bytesInUse = int64(t.used-len(t.free))*int64(t.RowBytes) + 4*int64(cap(t.rows))
}

// Data returns all rows, in use or not, for a reader that holds the lock.
func (t *Table) Data() []byte { return t.data }

// Row returns the row of a node or an edge, for a reader that holds the lock.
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

// grown returns the data with room for so many rows.
func (t *Table) grown(rows int) ([]byte, error) {
	if rows > most || rows > math.MaxInt/2/t.RowBytes {
		return nil, errTooMany
	}
	data, err := t.buffer.Grow(rows * t.RowBytes)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", t.Name, err)
	}
	return data[:len(data)/t.RowBytes*t.RowBytes], nil
}

// reserve makes room for so many more rows. Readers go on with the old data meanwhile.
func (g *Graph) reserve(t *Table, count int) error {
	needed := t.used + count - len(t.free)
	if needed <= len(t.data)/t.RowBytes {
		return nil
	}
	data, err := t.grown(needed)
	if err != nil {
		return err
	}
	g.state.Lock()
	defer g.publish()
	t.data = data
	return nil
}

// stage copies the values to rows that nobody knows of, and appends the numbers of those rows.
func (t *Table) stage(rows []int32, v Values) []int32 {
	for values := range slices.Chunk(v.bytes, t.RowBytes) {
		row := int32(t.used)
		if last := len(t.free) - 1; last >= 0 {
			row = t.free[last]
			t.free = t.free[:last]
		} else {
			t.used++
		}
		copy(t.data[int(row)*t.RowBytes:], values)
		rows = append(rows, row)
	}
	return rows
}

// assign gives a member a staged row. A new member comes after all others, or replaces a removed one.
func (t *Table) assign(member, row int32) {
	if int(member) == len(t.rows) {
		t.rows = append(t.rows, 0)
	}
	t.rows[member] = row
}

func (t *Table) retire(member int32, epoch uint) {
	t.retired[epoch%2] = append(t.retired[epoch%2], t.rows[member])
}
