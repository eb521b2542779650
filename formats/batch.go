package formats

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"
	"regexp"

	"github.com/edgewise/edgewise/ndarray"
)

// batch holds the sizes of the graphs in one of OGB's data sets, each of which numbers its nodes from 0.
type batch struct{ nodes, edges []int }

var ogbEdgeFile = regexp.MustCompile(`^edge\.csv(\.gz)?$`)

// findBatchBeside returns nil unless the file lies beside OGB's lists of several graphs.
func (f *File) findBatchBeside() (*batch, error) {
	if f.handle == nil || !ogbEdgeFile.MatchString(filepath.Base(f.name)) {
		return nil, nil
	}
	nodes, err := f.countsBeside("num-node-list")
	if err != nil || len(nodes) < 2 {
		return nil, err
	}
	edges, err := f.countsBeside("num-edge-list")
	return &batch{nodes, edges}, err
}

func (f *File) countsBeside(stem string) ([]int, error) {
	for _, extension := range []string{".csv.gz", ".csv"} {
		file, err := Open(filepath.Join(filepath.Dir(f.name), stem+extension), f.options)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		table, err := file.Table(TableOptions{DType: ndarray.F64, TextOptions: TextOptions{Header: WithoutHeader}})
		if err := cmp.Or(err, file.Close()); err != nil {
			return nil, err
		}
		column, err := table.Values.Reshape(-1)
		if err != nil {
			return nil, err
		}
		return file.counts(stem, column)
	}
	return nil, nil
}

// findBatchInside is findBatchBeside for OGB's data.npz.
func (f *File) findBatchInside() (*batch, error) {
	if f.firstMember("num_nodes_list") == "" {
		return nil, nil
	}
	nodes, err := f.memberCounts("num_nodes_list")
	if err != nil || len(nodes) < 2 {
		return nil, err
	}
	edges, err := f.memberCounts("num_edges_list")
	return &batch{nodes, edges}, err
}

// join numbers each graph's nodes after those of the graphs before.
func (b *batch) join(e *Edges) error {
	mismatch := fmt.Errorf("OGB's lists say that it holds %d graphs, but their numbers of nodes and edges do not fit it", len(b.nodes))
	if len(b.edges) != len(b.nodes) {
		return mismatch
	}
	firstNode, edge := 0, 0
	for i, nodes := range b.nodes {
		if b.edges[i] > len(e.Src)-edge || nodes > math.MaxInt-firstNode {
			return mismatch
		}
		for end := edge + b.edges[i]; edge < end; edge++ {
			if max(e.Src[edge], e.Dst[edge]) >= nodes {
				return mismatch
			}
			e.Src[edge] += firstNode
			e.Dst[edge] += firstNode
		}
		firstNode += nodes
	}
	if edge < len(e.Src) {
		return mismatch
	}
	e.NumSrc, e.NumDst, e.Sized = firstNode, firstNode, true
	e.note("OGB's lists say that it holds %d graphs, so the nodes of each are numbered after those before", len(b.nodes))
	return nil
}
