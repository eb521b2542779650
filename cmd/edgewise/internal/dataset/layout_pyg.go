package dataset

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/ndarray"
)

// This file lists what PyG's InMemoryDataset saves.

// pygSettings are the files in which PyG notes how it has processed the data.
var pygSettings = []string{"pre_filter.pt", "pre_transform.pt"}

// processedFiles returns the archives of graphs in a folder that PyG has written.
func processedFiles(folder string) []string {
	if path := firstFile(folder, "data.pt"); path != "" {
		return []string{path}
	}
	if firstFile(folder, pygSettings...) == "" {
		return nil
	}
	return slices.DeleteFunc(filesIn(folder), func(path string) bool {
		return filepath.Ext(path) != ".pt" || slices.Contains(pygSettings, filepath.Base(path))
	})
}

// isProcessed reports whether the user has named PyG's own copy of a data set, and not its download.
func isProcessed(folder string) bool {
	return strings.HasPrefix(baseName(folder), processedFolder) && len(processedFiles(folder)) > 0
}

// listPyG leaves a folder that itself has data.pt to the flat layout, which also takes the files beside the archive.
func (c *Catalog) listPyG(folder string) (isFound bool, err error) {
	if len(ownFiles(folder)) > 0 {
		return false, nil
	}
	for _, processed := range []string{folder, filepath.Join(outerFolder(folder), processedFolder)} {
		if len(processedFiles(processed)) > 0 {
			return true, c.listProcessed(processed)
		}
	}
	return false, nil
}

func (c *Catalog) listProcessed(folder string) error {
	files := processedFiles(folder)
	if len(files) > 1 {
		return fmt.Errorf("%s has the archives %s; choose one, as in --data %s", folder, listNames(files), files[0])
	}
	return c.listArchive(files[0])
}

// A collation is an archive in which several graphs lie side by side, and each counts its nodes from 0.
type collation struct {
	*Catalog
	// slices holds PyG's offsets for each array, under the array's name and owner.
	slices []*Item
	// sizes holds the number of nodes in each graph, for the kinds that state it.
	sizes []*Item
}

// nodeArrays are the arrays by which PyG counts the nodes of a graph.
var nodeArrays = []string{"x", "feat", "pos", "batch", "node_type", "n_id", "z"}

// join numbers the nodes through all graphs, as PyG's Batch does.
func (c *collation) join(items []*Item) error {
	kinds := c.KindNames()
	if len(kinds) == 0 {
		kinds = []string{""}
	}
	nodes := map[string]offsets{}
	for _, kind := range kinds {
		source, err := c.countNodes(kind, nodes)
		if err == nil {
			err = c.addSizes(kind, nodes[kind], source)
		}
		if err != nil {
			return err
		}
		if kind == "" && nodes[kind].graphs() > 1 {
			c.addOnes(nodes[kind].total(), source)
		}
	}

	for _, it := range items {
		// PyG takes an array for node numbers if it has such a name.
		if !strings.Contains(it.Name, "index") && it.Name != "face" {
			continue
		}
		if err := c.joinIndex(it, nodes); err != nil {
			return err
		}
	}
	return nil
}

// countNodes sets a kind's offsets, and returns the item that they come from.
func (c *collation) countNodes(kind string, nodes map[string]offsets) (source *Item, err error) {
	owner := nodesOf(kind)
	if i := slices.IndexFunc(c.sizes, func(it *Item) bool { return it.Owner == owner }); i >= 0 {
		nodes[kind], err = c.readSizes(c.sizes[i])
		return c.sizes[i], err
	}
	for _, name := range nodeArrays {
		source = c.slicesOf(name, owner)
		if source != nil {
			nodes[kind], err = c.readSlices(source)
			return source, err
		}
	}
	for _, it := range c.slices {
		if it.Owner == owner && strings.Contains(it.Name, "node") {
			nodes[kind], err = c.readSlices(it)
			return it, err
		}
	}
	return nil, fmt.Errorf("%s does not say how many %ss each of its graphs has; set num_nodes in each before saving",
		c.slices[0].Path, (&Kind{Name: kind}).noun())
}

func (c *collation) slicesOf(name string, owner Owner) *Item {
	i := slices.IndexFunc(c.slices, func(it *Item) bool { return it.Name == name && it.Owner == owner })
	if i < 0 {
		return nil
	}
	return c.slices[i]
}

func (c *collation) readSlices(it *Item) (offsets, error) {
	starts, err := c.Numbers(it)
	if err != nil {
		return nil, err
	}
	if len(starts) == 0 || starts[0] != 0 || !slices.IsSorted(starts) {
		return nil, fmt.Errorf("%v does not rise from 0, so it cannot say where each graph starts", it)
	}
	return starts, nil
}

// joinIndex gives an array of node numbers a reader that numbers them through all graphs.
func (c *collation) joinIndex(it *Item, nodes map[string]offsets) error {
	stored := *it
	source := c.slicesOf(it.Name, it.Owner)
	if source == nil {
		it.Reader = refusal{fmt.Errorf("%v has no slices that say which graph each of its numbers is in", it)}
		return nil
	}
	entries, err := c.readSlices(source)
	if err != nil {
		return err
	}

	from := nodes[""]
	to := from
	if it.Owner.Place == Edges {
		from = nodes[it.Owner.Relation.Src]
		to = nodes[it.Owner.Relation.Dst]
	}
	if from == nil { // Among several kinds, PyG renumbers only the arrays of relations.
		return nil
	}
	it.Reader = joinedIndex{
		sizedEdges: c.joinedEdges(&stored, entries, from, to),
		read:       func() (*ndarray.Array, error) { return c.readIndex(&stored, entries, from, to) },
	}
	return nil
}

// readIndex numbers the first row as sources, and any others as destinations.
func (c *collation) readIndex(it *Item, entries, from, to offsets) (*ndarray.Array, error) {
	stored, err := c.Array(it)
	if err != nil || stored.Size() == 0 {
		return stored, err
	}
	wide, err := Integers(stored)
	if err != nil {
		return nil, fmt.Errorf("%v: %w", it, err)
	}
	numbers := Recast[int](wide)
	nodes := from
	for row := range slices.Chunk(numbers, max(entries.total(), 1)) {
		if err := numberThrough(row, entries, nodes); err != nil {
			return nil, fmt.Errorf("%v: %w", it, err)
		}
		nodes = to
	}
	return ndarray.From(Recast[int64](numbers), stored.Shape()...)
}

// A joinedIndex serves as a list of edges or as a plain array, since only the model knows which it is.
type joinedIndex struct {
	sizedEdges
	read ArrayReader
}

// Table implements [Reader].
func (r joinedIndex) Table(o formats.TableOptions) (*formats.Table, error) { return r.read.Table(o) }

// firstMask returns the reader of a mask that may hold several splits. The longer axis runs along the nodes.
func (c *Catalog) firstMask(it Item) ArrayReader {
	return func() (*ndarray.Array, error) {
		masks, err := c.Array(&it)
		if err != nil {
			return nil, err
		}
		dims := masks.Shape()
		if len(dims) != 2 || min(dims[0], dims[1]) < 2 {
			return masks, nil
		}
		axis := 1
		if dims[0] < dims[1] {
			axis = 0
		}
		c.Note(it.String(), fmt.Sprintf("it holds %d splits, of which the first is taken", dims[axis]))
		return masks.Index(axis, 0)
	}
}
