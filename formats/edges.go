package formats

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/edgewise/edgewise/graph"
)

// Edges is a graph as a file lists it. A matrix entry (row, column) is the edge row → column.
type Edges struct {
	Src, Dst []int
	// NumSrc and NumDst are a matrix's shape. For a list, both are the highest node plus one.
	NumSrc, NumDst int
	// IDs holds each node's name in the file, with [EdgeOptions.Relabel].
	IDs []string
	// Notes says what was skipped or guessed.
	Notes []string

	weights    []float64
	weightsErr error
}

// ErrNoWeights is what [Edges.Weights] wraps if the file has none.
var ErrNoWeights = errors.New("the edges have no weights")

// Weights returns each edge's weight. A fault in the weights is reported only here, so that it does not stop those who need none.
func (e *Edges) Weights() ([]float64, error) {
	if e == nil {
		return nil, ErrNoWeights
	}
	if e.weightsErr != nil {
		return nil, e.weightsErr
	}
	return e.weights, nil
}

// Graph returns the graph of the edges. It is bipartite if NumSrc and NumDst differ.
func (e *Edges) Graph() (*graph.Graph, error) {
	switch {
	case e == nil:
		return nil, errors.New("formats: the edges are nil")
	case e.NumSrc != e.NumDst:
		return graph.NewBipartite(e.NumSrc, e.NumDst, e.Src, e.Dst)
	}
	return graph.New(e.NumSrc, e.Src, e.Dst)
}

// EdgeOptions says how to read edges. The zero value suits most files.
type EdgeOptions struct {
	TextOptions
	// These choose a text file's columns, by name or by number from 1. By
	// default they have usual names such as source, target and weight, or come in that order.
	SrcColumn, DstColumn, WeightColumn string
	// Relabel takes ids as text, and numbers them from 0 in sorted order.
	Relabel bool
	// Fill, if set, stands for a weight that is blank or NaN.
	Fill *float64
	// Member names the array in an archive. By default it is edge_index, edges or the only one.
	Member string
	Axis   EdgeAxis
}

// EdgeAxis says along which axis an array lists its edges. Only a 2 × 2 array needs it.
type EdgeAxis uint8

// The choices.
const (
	DetectAxis EdgeAxis = iota
	// EdgePerRow is the shape (edges, 2).
	EdgePerRow
	// EdgePerColumn is PyG's shape, (2, edges).
	EdgePerColumn
)

// Edges reads an edge list, a sparse matrix, or an array of node numbers.
func (f *File) Edges(o EdgeOptions) (e *Edges, err error) {
	switch {
	case f.Format() == 0:
		return nil, errNotOpen
	case f.format == Text:
		e, err = f.readEdgeList(o)
	case o.SrcColumn+o.DstColumn+o.WeightColumn != "":
		err = fmt.Errorf("it is a %v file, which has no columns for EdgeOptions.SrcColumn, EdgeOptions.DstColumn or EdgeOptions.WeightColumn", f.format)
	case f.format == MatrixMarket || f.format == SparseNpz:
		e, err = f.readSparse()
	default:
		e, err = f.readEdgeArrays(o)
	}
	if err == nil && o.Relabel && f.format != Text {
		err = e.relabel()
	}
	if err != nil {
		return nil, f.fail(err)
	}
	if nodes, limit := max(e.NumSrc, e.NumDst), f.options.maxNodes(len(e.Src)); nodes > limit {
		return nil, f.fail(tooManyNodes(nodes, limit))
	}
	if e.weights == nil && e.weightsErr == nil {
		e.weightsErr = ErrNoWeights
	}
	e.weightsErr = f.fail(e.weightsErr)
	return e, nil
}

func tooManyNodes(nodes, limit int) error {
	return fmt.Errorf("the ids ask for %d nodes, beyond the limit of %d; use EdgeOptions.Relabel for sparse ids, or raise Options.MaxNodes", nodes, limit)
}

// count gives a list as many nodes as it needs.
func (e *Edges) count() {
	if len(e.Src) > 0 {
		e.NumSrc = max(slices.Max(e.Src), slices.Max(e.Dst)) + 1
		e.NumDst = e.NumSrc
	}
}

func (e *Edges) relabel() error {
	if e.NumSrc != e.NumDst {
		return fmt.Errorf("the matrix is %d × %d, and EdgeOptions.Relabel needs one set of nodes", e.NumSrc, e.NumDst)
	}
	var table nameTable
	var name []byte
	for _, list := range [][]int{e.Src, e.Dst} {
		for i, node := range list {
			name = strconv.AppendInt(name[:0], int64(node), 10)
			list[i] = table.number(name)
		}
	}
	e.name(&table)
	return nil
}

func (e *Edges) name(table *nameTable) {
	e.IDs = append([]string{}, table.sort(e.Src, e.Dst)...)
	e.NumSrc, e.NumDst = len(e.IDs), len(e.IDs)
}
