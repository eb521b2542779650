package dataset

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/ndarray"
)

// This file has what the layouts share whose nodes go by numbers: OGB's, TUDataset's and PyG's.

// bareText is how OGB and TUDataset write numbers.
var bareText = formats.TextOptions{Header: formats.WithoutHeader, Separator: ',', Decimal: '.'}

// A bareTable is a file of numbers with neither a header nor ids, so that nothing about it has to be guessed.
type bareTable func() (*formats.File, error)

func (c *Catalog) bareItem(path string) *Item {
	return &Item{Path: path, Reader: bareTable(func() (*formats.File, error) { return c.open(path) })}
}

// sparseItem is bareItem for labels of several tasks. It writes NaN into their blanks, since package formats
// takes a last column that starts with many blanks for a spreadsheet's spare commas.
func (c *Catalog) sparseItem(path string) *Item {
	if !strings.Contains(firstLine(path), ",") {
		return c.bareItem(path)
	}
	write := func() (text []byte, err error) {
		err = c.readAllRecords(path, ',', func(cells []string) (err error) {
			for i, cell := range cells {
				cells[i] = cmp.Or(cell, "NaN")
			}
			text, err = appendRecord(text, cells)
			return err
		})
		return text, err
	}
	return &Item{Path: path, Reader: bareTable(newTextReader(path, write))}
}

// Format implements [Reader].
func (bareTable) Format() formats.Format { return formats.Text }

// Heading implements [Reader].
func (bareTable) Heading(formats.TextOptions) (formats.Heading, error) { return formats.Heading{}, nil }

// Table implements [Reader].
func (t bareTable) Table(o formats.TableOptions) (*formats.Table, error) {
	file, err := t()
	if err != nil {
		return nil, err
	}
	o.TextOptions = bareText
	o.IDColumn = cmp.Or(o.IDColumn, noIDs)
	return file.Table(o)
}

// Edges implements [Reader].
func (t bareTable) Edges(o formats.EdgeOptions) (*formats.Edges, error) {
	file, err := t()
	if err != nil {
		return nil, err
	}
	o.TextOptions = bareText
	return file.Edges(o)
}

// storedEdges reads an item's edges whatever the user's options are, since the layout knows how they are written.
func (c *Catalog) storedEdges(it *Item, axis formats.EdgeAxis) (src, dst []int, err error) {
	r, err := c.reader(it)
	if err != nil {
		return nil, nil, err
	}
	e, err := r.Edges(formats.EdgeOptions{Member: it.Member, Axis: axis, Layout: formats.EdgeList, FirstNode: new(0)})
	if err != nil {
		return nil, nil, err
	}
	return e.Src, e.Dst, nil
}

// sizedEdges are the edges of a data set that states how many nodes it has.
type sizedEdges struct {
	EdgeReader
	numSrc, numDst int
}

// Edges implements [Reader].
func (r sizedEdges) Edges(o formats.EdgeOptions) (*formats.Edges, error) {
	e, err := r.EdgeReader.Edges(o)
	if err != nil {
		return nil, err
	}
	e.NumSrc = r.numSrc
	e.NumDst = r.numDst
	e.Sized = true
	return e, nil
}

// offsets hold the first node or edge of each graph, and then the number of all.
type offsets []int

// offsetsOf adds up the sizes of graphs. The source is for errors.
func offsetsOf(sizes []int, source *Item) (offsets, error) {
	all := make(offsets, 1, len(sizes)+1)
	for _, size := range sizes {
		if size < 0 || all.total()+size < 0 {
			return nil, fmt.Errorf("%v has the size %d, want a count from 0 up", source, size)
		}
		all = append(all, all.total()+size)
	}
	return all, nil
}

// readSizes reads an item with the size of each graph.
func (c *Catalog) readSizes(it *Item) (offsets, error) {
	sizes, err := c.Numbers(it)
	if err != nil {
		return nil, err
	}
	return offsetsOf(sizes, it)
}

func (o offsets) graphs() int { return len(o) - 1 }

func (o offsets) total() int { return o[len(o)-1] }

// asOneGraph returns the offsets for a list that is already numbered through all graphs.
func (o offsets) asOneGraph() offsets { return offsets{0, o.total()} }

// numberThrough takes one end of the edges of graphs that each count from 0, and numbers each graph's nodes
// after the nodes of the graphs before.
func numberThrough(ends []int, edges, nodes offsets) error {
	switch {
	case edges.graphs() != nodes.graphs():
		return fmt.Errorf("the data set counts the edges of %d graphs, and the nodes of %d",
			edges.graphs(), nodes.graphs())
	case edges.total() != len(ends):
		return fmt.Errorf("there are %d edges, and the data set counts %d", len(ends), edges.total())
	}
	for graph := range edges.graphs() {
		size := nodes[graph+1] - nodes[graph]
		for edge := edges[graph]; edge < edges[graph+1]; edge++ {
			if ends[edge] < 0 || ends[edge] >= size {
				return fmt.Errorf("edge %d has the node %d, and its graph has only %d nodes", edge, ends[edge], size)
			}
			ends[edge] += nodes[graph]
		}
	}
	return nil
}

// joinedEdges returns the reader of an item whose graphs each count from 0.
func (c *Catalog) joinedEdges(it *Item, edges, from, to offsets) sizedEdges {
	axis := formats.EdgePerColumn
	if it.Member == "" {
		axis = formats.DetectAxis
	}
	read := func() (src, dst []int, err error) {
		src, dst, err = c.storedEdges(it, axis)
		if err != nil {
			return nil, nil, err
		}
		if err := cmp.Or(numberThrough(src, edges, from), numberThrough(dst, edges, to)); err != nil {
			return nil, nil, fmt.Errorf("%v: %w", it, err)
		}
		return src, dst, nil
	}
	return sizedEdges{read, from.total(), to.total()}
}

// addSizes adds num_nodes for a kind, and batch if there are several graphs. They replace any stored ones.
func (c *Catalog) addSizes(kind string, nodes offsets, source *Item) error {
	if err := checkCount(nodes.total()); err != nil {
		return fmt.Errorf("%v: %w", source, err)
	}
	c.addComputed(countName, nodesOf(kind), source, func() (*ndarray.Array, error) {
		return ndarray.From([]int64{int64(nodes.total())})
	})
	if nodes.graphs() < 2 {
		return nil
	}
	c.addComputed("batch", nodesOf(kind), source, func() (*ndarray.Array, error) {
		owners := make([]int64, nodes.total())
		for graph := range nodes.graphs() {
			for node := nodes[graph]; node < nodes[graph+1]; node++ {
				owners[node] = int64(graph)
			}
		}
		return ndarray.From(owners)
	})
	return nil
}

// addComputed adds an array that messages call by its source, in the place of any item of that name and owner.
func (c *Catalog) addComputed(name string, owner Owner, source *Item, read ArrayReader) {
	c.Items = slices.DeleteFunc(c.Items, func(it *Item) bool { return it.Name == name && it.Owner == owner })
	c.Items = append(c.Items, &Item{Name: name, Owner: owner, Path: source.Path, Member: source.Member, Reader: read})
}

// addOnes gives the nodes of small graphs a feature if they have none, so that a model can learn from the structure.
func (c *Catalog) addOnes(nodes int, source *Item) {
	if c.has(FeatureNames...) {
		return
	}
	c.addComputed("x", Owner{}, source, func() (*ndarray.Array, error) {
		c.Note(c.Path, "the nodes have no features, so each gets a single 1")
		return ndarray.Ones(ndarray.F32, nodes, 1)
	})
}

// addRefusal adds an item that fails only when it is read, so that the rest of the data set stays of use.
func (c *Catalog) addRefusal(name string, source *Item, reason error) {
	c.Items = append(c.Items, &Item{Name: name, Path: source.Path, Member: source.Member, Reader: refusal{reason}})
}

type refusal struct{ reason error }

// Format implements [Reader].
func (refusal) Format() formats.Format { return formats.Npy }

// Heading implements [Reader].
func (r refusal) Heading(formats.TextOptions) (formats.Heading, error) {
	return formats.Heading{}, r.reason
}

// Table implements [Reader].
func (r refusal) Table(formats.TableOptions) (*formats.Table, error) { return nil, r.reason }

// Edges implements [Reader].
func (r refusal) Edges(formats.EdgeOptions) (*formats.Edges, error) { return nil, r.reason }
