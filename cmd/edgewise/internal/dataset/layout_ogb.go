package dataset

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/ndarray"
)

// This file lists the graphs of the Open Graph Benchmark, in CSV files or in npz.

// ogbNames holds the usual names of OGB's arrays.
var ogbNames = map[string]string{
	"edge":         edgeIndexName,
	"node_feat":    "x",
	"node_label":   "y",
	"graph_label":  "y",
	"edge_feat":    "edge_attr",
	"edge_reltype": "edge_type",
	"edge_year":    "edge_time",
	// The download of ogbn-proteins has this file under its former name.
	"species": "node_species",
}

const (
	edgeIndexName = "edge_index"
	ogbNodeSizes  = "num_nodes_list"
	ogbEdgeSizes  = "num_edges_list"
	ogbGraphLabel = "graph_label"
)

var ogbLabelArchives = []string{"node-label.npz", "graph-label.npz"}

// An ogbGraph collects the sizes that a download states.
type ogbGraph struct {
	*Catalog
	raw   string
	nodes map[string]offsets
}

func ogbFile(folder, stem string) string { return firstFile(folder, stem+".csv.gz", stem+".csv") }

// isOGB wants a file that only OGB has. A file data.npz needs OGB's labels or splits as a further sign.
func isOGB(raw string) bool {
	hasSplits := baseName(raw) == rawFolder && isFolder(ogbSplits(raw))
	hasArchive := firstFile(raw, "data.npz") != "" && (hasSplits || firstFile(raw, ogbLabelArchives...) != "")
	return hasArchive || firstFile(raw, "num_nodes_dict.npz") != "" || ogbFile(raw, "num-node-dict") != "" ||
		ogbFile(raw, "num-node-list") != "" && ogbFile(raw, "edge") != ""
}

// listOGB also takes the folder of one split, which chooses that split.
func (c *Catalog) listOGB(folder string) (isFound bool, err error) {
	raw := findRaw(folder, isOGB)
	split := ""
	if above := filepath.Join(folder, ".."); raw == "" && baseName(above) == ogbSplitFolder {
		raw = findRaw(filepath.Join(above, ".."), isOGB)
		split = folder
	}
	if raw == "" {
		return false, nil
	}

	if isProcessed(folder) {
		err = c.listProcessed(folder)
	} else {
		err = (&ogbGraph{c, raw, map[string]offsets{}}).list()
	}
	if err != nil {
		return true, err
	}
	return true, c.listOGBSplit(raw, split)
}

func (g *ogbGraph) list() error {
	switch {
	case ogbFile(g.raw, "num-node-dict") != "":
		return g.listKindsInText()
	case firstFile(g.raw, "num_nodes_dict.npz") != "":
		return g.listKindsInArchives()
	case ogbFile(g.raw, "edge") != "":
		return g.listOneKind(g.tablesIn(g.raw), "num_node_list", "num_edge_list")
	}

	var items []*Item
	for _, name := range append([]string{"data.npz"}, ogbLabelArchives...) {
		if path := firstFile(g.raw, name); path != "" {
			members, err := g.membersOf(path)
			if err != nil {
				return err
			}
			items = append(items, members...)
		}
	}
	return g.listOneKind(items, ogbNodeSizes, ogbEdgeSizes)
}

// listOGBArchive lists a file data.npz that is given by itself.
func (c *Catalog) listOGBArchive(path string) error {
	items, err := c.membersOf(path)
	if err != nil {
		return err
	}
	return (&ogbGraph{c, path, map[string]offsets{}}).listOneKind(items, ogbNodeSizes, ogbEdgeSizes)
}

// membersOf returns an item for each member of an archive, under the member's name.
func (c *Catalog) membersOf(path string) (items []*Item, err error) {
	file, err := c.open(path)
	if err != nil {
		return nil, err
	}
	for _, member := range file.Members() {
		items = append(items, &Item{Name: Normal(member), Path: path, Member: member})
	}
	return items, nil
}

// tablesIn returns an item for each file in a folder, under the file's name. OGB's CSV files have no header.
func (c *Catalog) tablesIn(folder string) (items []*Item) {
	for _, path := range filesIn(folder) {
		it := &Item{Path: path}
		switch name := strings.TrimSuffix(path, ".gz"); {
		case strings.HasSuffix(name, "-label.csv"):
			it = c.sparseItem(path)
		case strings.HasSuffix(name, ".csv"):
			it = c.bareItem(path)
		}
		it.Name = stemOf(path)
		// A file that was inflated may still have its original beside it.
		if !slices.ContainsFunc(items, func(other *Item) bool { return other.Path+".gz" == path }) {
			items = append(items, it)
		}
	}
	return items
}

// takeItem removes the item with one of some names from a list, and returns that item or nil.
func takeItem(items *[]*Item, names ...string) *Item {
	i := slices.IndexFunc(*items, func(it *Item) bool { return slices.Contains(names, it.Name) })
	if i < 0 {
		return nil
	}
	it := (*items)[i]
	*items = slices.Delete(*items, i, i+1)
	return it
}

func (g *ogbGraph) listOneKind(items []*Item, nodeSizesName, edgeSizesName string) error {
	nodeSizes := takeItem(&items, nodeSizesName)
	edgeSizes := takeItem(&items, edgeSizesName)
	edges := takeItem(&items, "edge", edgeIndexName)
	if nodeSizes == nil || edgeSizes == nil || edges == nil {
		return fmt.Errorf("%s lacks one of the edges, %s and %s, which all of OGB's data sets have",
			g.raw, nodeSizesName, edgeSizesName)
	}
	nodes, err := g.readSizes(nodeSizes)
	if err != nil {
		return err
	}
	counts, err := g.readSizes(edgeSizes)
	if err != nil {
		return err
	}

	g.addAll(items, Owner{})
	if nodes.graphs() > 1 {
		g.addOnes(nodes.total(), nodeSizes)
	}
	// Package formats has already numbered the nodes through all graphs.
	g.addEdges(Relation{}, edges, counts.asOneGraph(), nodes.asOneGraph(), nodes.asOneGraph())
	return g.addSizes("", nodes, nodeSizes)
}

// addAll adds each item under OGB's name and under the usual name, since a model's input may have either.
func (g *ogbGraph) addAll(items []*Item, owner Owner) {
	for _, it := range items {
		it.Owner = owner
		if it.Name == ogbGraphLabel {
			it.Owner = Owner{Place: Graphs}
		}
		g.Items = append(g.Items, it)
		usual := ogbNames[it.Name]
		if usual != "" && !slices.ContainsFunc(items, func(other *Item) bool { return other.Name == usual }) {
			alias := *it
			alias.Name = usual
			g.Items = append(g.Items, &alias)
		}
	}
}

func (g *ogbGraph) addEdges(r Relation, stored *Item, edges, from, to offsets) {
	reader := g.joinedEdges(stored, edges, from, to)
	read := reader.EdgeReader
	reader.EdgeReader = func() (src, dst []int, err error) {
		src, dst, err = read()
		isDecided := g.options.Undirected || g.options.Edges.Direction != formats.DetectDirection
		if err == nil && r.Src == r.Dst && !isDecided && isOneWay(src, dst, from.total()) {
			g.Note(stored.Path, "the edges are listed one way only; OGB's loaders add the opposites for "+
				"most data sets, and --undirected does so here")
		}
		return src, dst, err
	}
	it := &Item{Name: edgeIndexName, Path: stored.Path, Member: stored.Member, Reader: reader}
	if r.Name != "" {
		it.Owner = Owner{Place: Edges, Relation: r}
	}
	g.Items = append(g.Items, it)
}

// isOneWay reports whether no edge has an opposite. Of a long list, it judges by evenly spaced edges.
func isOneWay(src, dst []int, nodes int) bool {
	const mostSampled = 1 << 14
	opposites := map[[2]int]bool{}
	isSource := make([]bool, nodes)
	for edge := 0; edge < len(src); edge += len(src)/mostSampled + 1 {
		if src[edge] != dst[edge] {
			opposites[[2]int{dst[edge], src[edge]}] = true
			isSource[dst[edge]] = true
		}
	}
	for edge, from := range src {
		if isSource[from] && opposites[[2]int{from, dst[edge]}] {
			return false
		}
	}
	return len(opposites) > 0
}

func (g *ogbGraph) addKind(kind string, sizes *Item) (err error) {
	g.nodes[kind], err = g.readSizes(sizes)
	if err != nil {
		return err
	}
	return g.addSizes(kind, g.nodes[kind], sizes)
}

// relationCalled reads a name such as author___writes___paper. The source is for errors.
func (g *ogbGraph) relationCalled(name, source string) (Relation, error) {
	parts := strings.Split(name, "___")
	if len(parts) != 3 || g.nodes[parts[0]] == nil || g.nodes[parts[2]] == nil || parts[1] == "" {
		return Relation{}, fmt.Errorf("%s: want a name like author___writes___paper, with two of the kinds "+
			"whose nodes the data set counts", source)
	}
	return Relation{parts[0], parts[1], parts[2]}, nil
}

func (g *ogbGraph) addRelation(r Relation, edges, sizes *Item) error {
	counts, err := g.readSizes(sizes)
	if err == nil {
		g.addEdges(r, edges, counts, g.nodes[r.Src], g.nodes[r.Dst])
	}
	return err
}

func (g *ogbGraph) listKindsInText() error {
	if err := g.readNodeDict(); err != nil {
		return err
	}
	for _, name := range []string{"node-feat", "node-label"} {
		for _, folder := range foldersIn(filepath.Join(g.raw, name)) {
			g.addAll(g.tablesIn(folder), nodesOf(filepath.Base(folder)))
		}
	}
	if labels := takeItem(new(g.tablesIn(g.raw)), ogbGraphLabel); labels != nil {
		g.addAll([]*Item{labels}, Owner{})
	}

	for _, folder := range foldersIn(filepath.Join(g.raw, "relations")) {
		r, err := g.relationCalled(filepath.Base(folder), folder)
		if err != nil {
			return err
		}
		items := g.tablesIn(folder)
		edges := takeItem(&items, "edge")
		sizes := takeItem(&items, "num_edge_list")
		if edges == nil || sizes == nil {
			return fmt.Errorf("%s lacks edge.csv.gz or num-edge-list.csv.gz", folder)
		}
		if err := g.addRelation(r, edges, sizes); err != nil {
			return err
		}
		g.addAll(items, Owner{Place: Edges, Relation: r})
	}
	return nil
}

// readNodeDict reads a table with a column for each kind, and a row for each graph.
func (g *ogbGraph) readNodeDict() error {
	path := ogbFile(g.raw, "num-node-dict")
	o := formats.TableOptions{TextOptions: bareText, IDColumn: noIDs, DType: ndarray.F64}
	o.Header = formats.WithHeader
	table, err := g.table(&Item{Path: path}, o)
	if err != nil {
		return err
	}
	for column, kind := range table.Columns {
		read := func() (*ndarray.Array, error) { return table.Values.Index(1, column) }
		if err := g.addKind(kind, &Item{Path: path, Reader: ArrayReader(read)}); err != nil {
			return err
		}
	}
	return nil
}

// listKindsInArchives reads archives that each have one array for each kind, or for each relation.
func (g *ogbGraph) listKindsInArchives() error {
	kinds, err := g.membersOf(filepath.Join(g.raw, "num_nodes_dict.npz"))
	if err != nil {
		return err
	}
	for _, sizes := range kinds {
		if err := g.addKind(sizes.Member, sizes); err != nil {
			return err
		}
	}
	for _, path := range filesIn(g.raw) {
		if filepath.Ext(path) != ".npz" || strings.HasPrefix(stemOf(path), "num_") {
			continue
		}
		items, err := g.membersOf(path)
		if err != nil {
			return err
		}
		for _, it := range items {
			it.Name = strings.TrimSuffix(stemOf(path), dictSuffix)
			if err := g.addKeyed(it); err != nil {
				return err
			}
		}
	}
	return nil
}

// addKeyed adds an array whose member is named after its kind or its relation.
func (g *ogbGraph) addKeyed(it *Item) error {
	if it.Name == ogbGraphLabel || g.nodes[it.Member] != nil {
		g.addAll([]*Item{it}, nodesOf(it.Member))
		return nil
	}
	r, err := g.relationCalled(it.Member, it.String())
	switch {
	case err != nil:
		return err
	case it.Name == edgeIndexName:
		return g.addRelation(r, it, &Item{Path: filepath.Join(g.raw, "num_edges_dict.npz"), Member: it.Member})
	}
	g.addAll([]*Item{it}, Owner{Place: Edges, Relation: r})
	return nil
}
