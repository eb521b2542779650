package nn

import (
	"unsafe"

	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/ndarray"
)

// Embedding is a table with a learned row for each id, like PyTorch's with sparse=True. Its tensor is weight.
// A step of training takes time for the rows that it uses, however many the table has.
type Embedding struct {
	store  *Store
	weight *ndarray.Array
}

// EmbeddingConfig describes an [Embedding].
type EmbeddingConfig struct{ Rows, Width int }

// NewEmbedding adds the layer's tensor to the store, drawn from the standard normal distribution.
func NewEmbedding(store *Store, c EmbeddingConfig) Embedding {
	weight := store.filled("weight", 0, c.Rows, c.Width)
	if weight != nil {
		store.fail("weight", weight.FillNormal(store.seedOf("weight"), 0, 1))
	}
	return Embedding{store, weight}
}

// Forward takes a vector of int32 or int64, and returns the row of each.
func (l Embedding) Forward(s *Scope, ids autodiff.Value) autodiff.Value {
	if !s.ready(l.store) {
		return autodiff.Value{}
	}
	return s.Lookup(l.weight, ids)
}

// usedRows is the part of a table that one step changes, side by side in arrays of its own.
type usedRows struct {
	// list holds the rows in the order of their first use, and places where each is in it.
	list   []int
	places map[int]int
	// room holds the gradient, and then the arrays of a state.
	room *ndarray.Array
}

const roomParts = 5

// sum adds up the gradients of each row. It returns nil if there are no lookups.
func (u *usedRows) sum(table *ndarray.Array, lookups rowGrads) (*ndarray.Array, error) {
	most, isUsed := 0, false
	for index := range lookups {
		most, isUsed = most+index.Size(), true
	}
	if !isUsed {
		return nil, nil
	}
	if err := u.reserve(table, most); err != nil {
		return nil, err
	}

	for index, grad := range lookups {
		if table.DType() == ndarray.F32 {
			addRows(u, index, elements[float32](grad))
		} else {
			addRows(u, index, elements[float64](grad))
		}
	}
	return u.part(0), nil
}

func (u *usedRows) reserve(table *ndarray.Array, rows int) (err error) {
	if !table.IsContiguous() {
		return fault.New("nn: a table of embeddings must be contiguous")
	}
	if u.room == nil || dim(u.room, 1) < rows {
		u.places = make(map[int]int, rows)
		u.room, err = ndarray.Zeros(table.DType(), roomParts, rows+rows/4, table.Size()/max(dim(table, 0), 1))
	}
	clear(u.places)
	return err
}

func addRows[T float](u *usedRows, index *ndarray.Array, grads []T) {
	sums, width := elements[T](u.room), dim(u.room, 2)
	for i := range index.Size() {
		row, grad := entry(index, i), grads[i*width:][:width]
		place, isKnown := u.places[row]
		if !isKnown {
			u.places[row] = len(u.list)
			copy(sums[len(u.list)*width:], grad)
			u.list = append(u.list, row)
			continue
		}
		for column, x := range grad {
			sums[place*width+column] += x
		}
	}
}

func entry(index *ndarray.Array, i int) int {
	if index.DType() == ndarray.I32 {
		return int(elements[int32](index)[i])
	}
	return int(elements[int64](index)[i])
}

// part returns one of the room's, with a row for each in the list.
func (u *usedRows) part(i int) *ndarray.Array {
	room, width := (*strided.Array)(u.room), dim(u.room, 2)
	base := unsafe.Add(room.Base(), i*dim(u.room, 1)*width*room.Type().Size())
	return (*ndarray.Array)(strided.Wrap(base, room.Type(), []int{len(u.list), width}))
}

func (u *usedRows) gather(table state) state {
	used := state{u.part(1), u.part(2), u.part(3), u.part(4)}
	u.exchange(table, used, func(inTable, own []byte) { copy(own, inTable) })
	return used
}

func (u *usedRows) scatter(table, used state) {
	u.exchange(table, used, func(inTable, own []byte) { copy(inTable, own) })
}

func (u *usedRows) exchange(table, used state, move func(inTable, own []byte)) {
	size := dim(u.room, 2) * u.room.DType().Size()
	pairs := [...][2]*ndarray.Array{{table.value, used.value}, {table.first, used.first}, {table.second, used.second}}
	for _, pair := range pairs {
		if pair[0] == nil {
			continue
		}
		all, own := (*strided.Array)(pair[0]).Bytes(), (*strided.Array)(pair[1]).Bytes()
		for place, row := range u.list {
			move(all[row*size:][:size], own[place*size:][:size])
		}
	}
}
