package binding

import (
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/dataset"
	"github.com/edgewise/edgewise/cmd/edgewise/internal/signature"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/workload"
	"github.com/edgewise/edgewise/ndarray"
)

// A Batch is a part of the data set, with its nodes numbered anew.
type Batch struct {
	// Nodes holds each kind's, and Edges each relation's, by their numbers in the data set. Nil is all of them.
	Nodes, Edges [][]int
	// Graphs has a graph for each relation.
	Graphs []*graph.Graph

	// Src and Dst, if set, are the pairs to score. PairRows are their rows in the data set's list.
	Src, Dst, PairRows []int

	// Members, if set, lists the small graphs. Owners then holds, for each kind, each node's place in Members.
	Members []int
	Owners  [][]int64
	// NumTargets, if positive, is the number of first nodes that the others were sampled for.
	NumTargets int
}

// A Buffer holds a batch's rows of one input, in memory that the next batch uses again.
type Buffer struct {
	memory  *ndarray.Array
	numbers []int64
}

// Numbers returns a list as a vector.
func (b *Buffer) Numbers(list []int) (*ndarray.Array, error) {
	b.numbers = slices.Grow(b.numbers[:0], len(list))[:len(list)]
	for i, number := range list {
		b.numbers[i] = int64(number)
	}
	return ndarray.From(b.numbers)
}

// Arguments returns all inputs that the data set gives for a batch.
func (b *Binding) Arguments(batch *Batch) (arguments []workload.Argument, _ error) {
	for i, in := range b.Inputs {
		if b.isLeftOut(in.Rows) {
			continue
		}
		argument, err := b.Argument(i, batch, new(Buffer))
		if err != nil {
			return nil, err
		}
		arguments = append(arguments, argument)
	}
	return arguments, nil
}

// Argument returns one input for a batch.
func (b *Binding) Argument(i int, batch *Batch, buffer *Buffer) (a workload.Argument, err error) {
	in := b.Inputs[i]
	a.Name = in.Name
	switch {
	case b.arrays[i] != nil:
		a.Array, err = buffer.take(b.arrays[i], batch.rowsOf(in))
	case in.Role == signature.List && in.Rows.Place == signature.Edges && batch.Graphs[in.Rows.Of] != nil:
		a.Graph = batch.Graphs[in.Rows.Of]
	case isPartOfList(in):
		a.Array, err = b.ends(in, batch)
	case in.Role == signature.Count:
		a.Array, err = ndarray.Full(ndarray.I64, float64(b.count(in.Rows, batch)))
	case in.Role == signature.Owners:
		a.Array, err = ndarray.From(b.owners(in.Rows.Of, batch))
	case in.Role == signature.Offsets:
		a.Array, err = b.offsets(in, batch)
	default:
		a.Array, err = buffer.Numbers(b.nodes(in.Rows.Of, batch))
	}
	return a, err
}

// Table returns the whole array of an input that comes from the data set, or else nil.
func (b *Binding) Table(i int) *ndarray.Array { return b.arrays[i] }

// HasEdgeColumns reports whether an input has a row for each edge of a relation. If not, a batch needs no Edges for it.
func (b *Binding) HasEdgeColumns(relation int) bool {
	for i, in := range b.Inputs {
		if b.arrays[i] != nil && in.Rows.Place == signature.Edges && in.Rows.Of == relation {
			return true
		}
	}
	return false
}

// rowsOf returns the rows that the batch has of an input's column, or nil for all.
func (batch *Batch) rowsOf(in signature.Input) []int {
	if in.Role == signature.Offsets || in.Role == signature.Count {
		return nil
	}
	switch in.Rows.Place {
	case signature.Nodes:
		return batch.Nodes[in.Rows.Of]
	case signature.Edges:
		return batch.Edges[in.Rows.Of]
	case signature.Pairs:
		return batch.PairRows
	case signature.Graphs:
		return batch.Members
	default:
		return nil
	}
}

// take needs a contiguous array. Without a list it returns the whole.
func (b *Buffer) take(whole *ndarray.Array, rows []int) (taken *ndarray.Array, err error) {
	if rows == nil {
		return whole, nil
	}
	dims := whole.Shape()
	if b.memory == nil || b.memory.Shape()[0] < len(rows) {
		dims[0] = len(rows) + len(rows)/4
		b.memory, err = ndarray.Zeros(whole.DType(), dims...)
		if err != nil {
			return nil, err
		}
	}
	from, to := (*strided.Array)(whole).Bytes(), (*strided.Array)(b.memory).Bytes()
	size := strided.Product(dims[1:]) * whole.DType().Size()
	for i, row := range rows {
		copy(to[i*size:][:size], from[row*size:])
	}
	return b.memory.Slice(0, 0, len(rows))
}

// ends returns a list as an array, or one of its ends.
func (b *Binding) ends(in signature.Input, batch *Batch) (*ndarray.Array, error) {
	list := b.Set.Lists[b.ListOf(in.Rows)]
	var src, dst []int
	switch {
	case in.Rows.Place == signature.Pairs && batch.Src != nil:
		src, dst = batch.Src, batch.Dst
	case in.Rows.Place == signature.Edges && batch.Graphs[in.Rows.Of] != nil:
		src, dst = batch.Graphs[in.Rows.Of].Edges()
	case list.Raw != nil:
		return list.Raw, nil
	default:
		src, dst = list.Src, list.Dst
	}

	switch in.Role {
	case signature.Sources:
		return ndarray.From(dataset.Recast[int64](src))
	case signature.Destinations:
		return ndarray.From(dataset.Recast[int64](dst))
	default:
		return PairArray(src, dst)
	}
}

// PairArray has the shape [2, pairs].
func PairArray(src, dst []int) (*ndarray.Array, error) {
	ends := make([]int64, 2*len(src))
	for pair := range src {
		ends[pair] = int64(src[pair])
		ends[len(src)+pair] = int64(dst[pair])
	}
	return ndarray.From(ends, 2, len(src))
}

// nodes returns the numbers that a batch's nodes of one kind have in the data set.
func (b *Binding) nodes(kind int, batch *Batch) []int {
	if batch.Nodes[kind] != nil {
		return batch.Nodes[kind]
	}
	return dataset.UpTo(b.Set.Kinds[kind].Count)
}

// NumNodes returns the number of a batch's nodes of one kind.
func (b *Binding) NumNodes(kind int, batch *Batch) int {
	if batch.Nodes[kind] != nil {
		return len(batch.Nodes[kind])
	}
	return b.Set.Kinds[kind].Count
}

func (b *Binding) count(rows signature.Rows, batch *Batch) int {
	switch {
	case rows.Place == signature.Nodes:
		return b.NumNodes(rows.Of, batch)
	case rows.Place == signature.Edges:
		return batch.Graphs[rows.Of].NumEdges()
	case rows.Place == signature.Pairs && batch.Src != nil:
		return len(batch.Src)
	case rows.Place == signature.Pairs:
		return b.Set.Count(b.RowsOf(rows))
	case batch.Members != nil:
		return len(batch.Members)
	case b.Set.Graphs != nil:
		return max(b.Set.Graphs.Count, 1)
	case rows.Place == signature.Graphs:
		return 1
	case batch.NumTargets > 0: // It is NeighborLoader's batch_size.
		return batch.NumTargets
	}
	return b.NumNodes(0, batch)
}

func (b *Binding) owners(kind int, batch *Batch) []int64 {
	switch {
	case batch.Members != nil:
		return batch.Owners[kind]
	case batch.Nodes[kind] != nil:
		return dataset.Pick(b.Set.Kinds[kind].Owners, batch.Nodes[kind])
	}
	return b.Set.Kinds[kind].Owners
}

// offsets returns where each graph's nodes start.
func (b *Binding) offsets(in signature.Input, batch *Batch) (*ndarray.Array, error) {
	owners := b.owners(in.Rows.Of, batch)
	if !slices.IsSorted(owners) {
		return nil, fmt.Errorf("the input %s needs the nodes in the order of their graphs", in.Name)
	}
	offsets := make([]int64, b.count(signature.Rows{Place: signature.Graphs}, batch)+1)
	for _, owner := range owners {
		offsets[owner+1]++
	}
	for i := 1; i < len(offsets); i++ {
		offsets[i] += offsets[i-1]
	}
	return ndarray.From(offsets)
}
