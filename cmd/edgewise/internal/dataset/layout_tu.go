package dataset

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/sys/memory"
	"github.com/edgewise/edgewise/ndarray"
)

// This file lists a TUDataset, and gives the arrays that PyG makes of it with use_node_attr and use_edge_attr.

const tuEdgesSuffix = "_A.txt"

// A tuDataset is the files NAME_A.txt, NAME_graph_indicator.txt and so on.
type tuDataset struct {
	*Catalog
	// files holds them by what follows the data set's name.
	files map[string]*Item
	// owners holds the graph of each node.
	owners []int
}

// tuEdges are the edges without loops, sorted and each listed once.
type tuEdges struct {
	src, dst []int
	// places holds the place among them of each row of the file, or NoRow for a loop.
	places []int
}

func tuEdgeFiles(folder string) []string {
	return slices.DeleteFunc(filesIn(folder), func(path string) bool { return !strings.HasSuffix(path, tuEdgesSuffix) })
}

// isTU wants a second file, since the name of the edges alone may be chance.
func isTU(folder string) bool {
	return slices.ContainsFunc(tuEdgeFiles(folder), func(path string) bool {
		prefix := strings.TrimSuffix(path, tuEdgesSuffix)
		return firstFile("", prefix+"_graph_indicator.txt", prefix+"_graph_labels.txt") != ""
	})
}

func (c *Catalog) listTU(folder string) (isFound bool, err error) {
	raw := findRaw(folder, isTU)
	if raw == "" || isProcessed(folder) {
		return false, nil
	}
	all := tuEdgeFiles(raw)
	if len(all) > 1 {
		return true, fmt.Errorf("%s has several data sets, with %s; give each a folder", raw, listNames(all))
	}

	d := &tuDataset{Catalog: c, files: map[string]*Item{}}
	prefix := strings.TrimSuffix(all[0], "A.txt")
	for _, path := range filesIn(raw) {
		if rest, isOwn := strings.CutPrefix(path, prefix); isOwn && strings.HasSuffix(rest, ".txt") {
			d.files[stemOf(rest)] = c.bareItem(path)
			d.files[stemOf(rest)].Name = stemOf(rest)
		}
	}
	if d.files["graph_indicator"] == nil {
		return true, fmt.Errorf("%sgraph_indicator.txt is missing, which says what graph each node is in", prefix)
	}
	return true, d.list()
}

func (d *tuDataset) list() (err error) {
	indicator := d.files["graph_indicator"]
	d.owners, err = d.Numbers(indicator)
	if err != nil {
		return err
	}
	for node, graph := range d.owners {
		if graph < 1 {
			return fmt.Errorf("%v has %d in line %d, want graphs that count from 1", indicator, graph, node+1)
		}
		d.owners[node]--
	}
	d.addComputed("batch", Owner{}, indicator, func() (*ndarray.Array, error) {
		return ndarray.From(Recast[int64](d.owners))
	})

	if source := cmp.Or(d.files["node_attributes"], d.files["node_labels"]); source != nil {
		d.addComputed("x", Owner{}, source, func() (*ndarray.Array, error) { return d.features("node", len(d.owners)) })
	}
	d.addOnes(len(d.owners), indicator)
	d.addEdges()
	d.addLabels()
	for _, name := range []string{"node_attributes", "node_labels", "graph_attributes", "graph_labels"} {
		if it := d.files[name]; it != nil {
			d.Items = append(d.Items, it)
		}
	}
	return nil
}

func (d *tuDataset) addEdges() {
	edges := sync.OnceValues(d.readEdges)
	read := func() (src, dst []int, err error) {
		e, err := edges()
		return slices.Clone(e.src), slices.Clone(e.dst), err
	}
	reader := sizedEdges{read, len(d.owners), len(d.owners)}
	d.Items = append(d.Items, &Item{Name: edgeIndexName, Path: d.files["a"].Path, Reader: reader})

	if source := cmp.Or(d.files["edge_attributes"], d.files["edge_labels"]); source != nil {
		d.addComputed("edge_attr", Owner{}, source, func() (*ndarray.Array, error) {
			e, err := edges()
			if err != nil {
				return nil, err
			}
			return d.edgeFeatures(e)
		})
	}
}

func (d *tuDataset) readEdges() (tuEdges, error) {
	it := d.files["a"]
	src, dst, err := d.storedEdges(it, formats.DetectAxis)
	if err != nil {
		return tuEdges{}, err
	}
	for row := range src {
		if min(src[row], dst[row]) < 1 || max(src[row], dst[row]) > len(d.owners) {
			return tuEdges{}, fmt.Errorf("%v has the edge %d, %d, want nodes from 1 to %d as in %v",
				it, src[row], dst[row], len(d.owners), d.files["graph_indicator"])
		}
	}

	rows := UpTo(len(src))
	compare := func(a, b int) int { return cmp.Or(cmp.Compare(src[a], src[b]), cmp.Compare(dst[a], dst[b])) }
	slices.SortFunc(rows, compare)
	e := tuEdges{places: slices.Repeat([]int{NoRow}, len(src))}
	for i, row := range rows {
		if src[row] == dst[row] {
			continue
		}
		if i == 0 || compare(rows[i-1], row) != 0 {
			e.src = append(e.src, src[row]-1)
			e.dst = append(e.dst, dst[row]-1)
		}
		e.places[row] = len(e.src) - 1
	}
	if dropped := len(src) - len(e.src); dropped > 0 {
		d.Note(it.Path, fmt.Sprintf("%d loops and repeated edges are left out, as in PyG", dropped))
	}
	return e, nil
}

// edgeFeatures adds up the rows of an edge that is listed several times.
func (d *tuDataset) edgeFeatures(e tuEdges) (*ndarray.Array, error) {
	listed, err := d.features("edge", len(e.places))
	if err != nil {
		return nil, err
	}
	values, err := ndarray.Data[float32](listed)
	if err != nil {
		return nil, err
	}
	width := listed.Shape()[1]
	sums := make([]float32, len(e.src)*width)
	for row, place := range e.places {
		for i := 0; i < width && place != NoRow; i++ {
			sums[place*width+i] += values[row*width+i]
		}
	}
	return ndarray.From(sums, len(e.src), width)
}

// features returns the attributes of the nodes or the edges, and then a one-hot vector for each column of labels.
func (d *tuDataset) features(of string, rows int) (*ndarray.Array, error) {
	var blocks []*ndarray.Array
	for _, it := range []*Item{d.files[of+"_attributes"], d.files[of+"_labels"]} {
		if it == nil {
			continue
		}
		table, err := d.table(it, formats.TableOptions{DType: ndarray.F64, Fill: d.options.Table.Fill})
		if err != nil {
			return nil, err
		}
		if rowsOf(table.Values) != rows {
			return nil, fmt.Errorf("%v has %d rows, want %d: one for each %s", it, rowsOf(table.Values), rows, of)
		}
		block, err := table.Values.Convert(ndarray.F32)
		if it.Name == of+"_labels" {
			block, err = oneHot(table.Values)
		}
		if err != nil {
			return nil, fmt.Errorf("%v: %w", it, err)
		}
		blocks = append(blocks, block)
	}
	return ndarray.Concat(1, blocks...)
}

// oneHot gives each column of a matrix a place for each number from its lowest to its highest.
func oneHot(labels *ndarray.Array) (*ndarray.Array, error) {
	rows := rowsOf(labels)
	if rows == 0 {
		return labels.Convert(ndarray.F32)
	}
	var blocks []*ndarray.Array
	for i := range labels.Shape()[1] {
		column, err := labels.Index(1, i)
		if err != nil {
			return nil, err
		}
		classes, err := Integers(column)
		if err != nil {
			return nil, err
		}
		lowest := slices.Min(classes)
		width := int(slices.Max(classes)-lowest) + 1
		const bytesPerValue = 3 * 4 // The block is copied twice.
		if err := memory.Check(width, rows*bytesPerValue); err != nil {
			return nil, fmt.Errorf("one-hot vectors for %d labels: %w", width, err)
		}
		values := make([]float32, rows*width)
		for row, class := range classes {
			values[row*width+int(class-lowest)] = 1
		}
		block, err := ndarray.From(values, rows, width)
		if err != nil {
			return nil, err
		}
		blocks = append(blocks, block)
	}
	return ndarray.Concat(1, blocks...)
}

// addLabels prefers the targets of a regression, and numbers classes from 0 in sorted order.
func (d *tuDataset) addLabels() {
	owner := Owner{Place: Graphs}
	if targets := d.files["graph_attributes"]; targets != nil {
		d.Items = append(d.Items, &Item{Name: "y", Owner: owner, Path: targets.Path, Reader: targets.Reader})
		return
	}
	it := d.files["graph_labels"]
	if it == nil {
		return
	}
	d.addComputed("y", owner, it, func() (*ndarray.Array, error) {
		stored, err := d.Array(it)
		if err != nil {
			return nil, err
		}
		labels, err := Integers(stored)
		if err != nil {
			return nil, fmt.Errorf("%v: %w", it, err)
		}
		classes := slices.Compact(slices.Sorted(slices.Values(labels)))
		for i, label := range labels {
			class, _ := slices.BinarySearch(classes, label)
			labels[i] = int64(class)
		}
		if len(labels) == rowsOf(stored) {
			return ndarray.From(labels)
		}
		return ndarray.From(labels, stored.Shape()...)
	})
}
