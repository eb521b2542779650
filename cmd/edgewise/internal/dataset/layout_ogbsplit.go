package dataset

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/sys/memory"
)

// This file lists the splits of the Open Graph Benchmark.

const ogbSplitFolder = "split"

func ogbSplits(raw string) string { return filepath.Join(outerFolder(raw), ogbSplitFolder) }

// listOGBSplit adds the split in a folder. Without a folder, it takes the only split that the download has.
func (c *Catalog) listOGBSplit(raw, folder string) error {
	if folder == "" {
		all := foldersIn(ogbSplits(raw))
		switch {
		case len(all) == 0:
			return nil
		case len(all) > 1:
			return fmt.Errorf("%s has the splits %s; choose one by its folder, as in --data %s",
				ogbSplits(raw), listNames(all), all[0])
		}
		folder = all[0]
	}

	owner := Owner{}
	if ogbFile(raw, "graph-label") != "" || firstFile(raw, "graph-label.npz") != "" {
		owner.Place = Graphs
	}
	if path := firstFile(folder, "split_dict.pt"); path != "" {
		return c.listSplitDict(path, owner)
	}
	before := len(c.Items)
	if err := c.listParts(folder, owner); err != nil {
		return err
	}
	for _, inner := range foldersIn(folder) {
		if err := c.listParts(inner, nodesOf(filepath.Base(inner))); err != nil {
			return err
		}
	}
	if len(c.Items) == before {
		return fmt.Errorf("%s has none of train.csv.gz, train.pt and split_dict.pt", folder)
	}
	return nil
}

func (c *Catalog) listParts(folder string, owner Owner) error {
	for _, it := range c.tablesIn(folder) {
		if !isPartName(it.Name) {
			continue
		}
		it.Owner = owner
		c.Items = append(c.Items, it)
		if err := c.Unpack(it); err != nil {
			return err
		}
	}
	return nil
}

// listSplitDict adds members such as train, train.paper for a kind, and train.edge for links.
func (c *Catalog) listSplitDict(path string, owner Owner) error {
	items, err := c.membersOf(path)
	if err != nil {
		return err
	}
	kinds := c.KindNames()
	var links [NumParts][]*Item
	for _, it := range items {
		name, field, _ := strings.Cut(it.Member, ".")
		part, isPart := PartNames.Find(Normal(name))
		it.Name = Normal(name)
		switch {
		case !isPart:
		case field == "":
			it.Owner = owner
			c.Items = append(c.Items, it)
		case slices.Contains(kinds, field):
			it.Owner = nodesOf(field)
			c.Items = append(c.Items, it)
		default:
			it.Name = Normal(field)
			links[part] = append(links[part], it)
		}
	}
	for part, name := range []string{"train", "valid", "test"} {
		c.addLinks(name, links[part])
	}
	return nil
}

// holdsLinks reports whether a member of a part's archive holds OGB's links.
func holdsLinks(it *Item) bool {
	return strings.HasPrefix(it.Name, "edge") || it.Name == "source_node" || it.Name == "head"
}

// addLinks adds the fields of one part as valid_edge, valid_edge_neg, valid_year and so on.
func (c *Catalog) addLinks(part string, fields []*Item) {
	if head := takeItem(&fields, "head"); head != nil {
		c.addRefusal(part+"_edge", head, fmt.Errorf("%s holds the triples of a knowledge graph, which are ranked "+
			"for each relation; only links between pairs of nodes can be trained on", head.Path))
		return
	}

	sources := takeItem(&fields, "source_node")
	for _, it := range fields {
		switch {
		case it.Name == "edge" || it.Name == "edge_neg":
			it.Reader = ogbPairs{c.files[it.Path]}
		case sources != nil && it.Name == "target_node":
			it = c.Zip(sources, it)
			it.Name = "edge"
		case sources != nil && it.Name == "target_node_neg":
			it = &Item{Name: "edge_neg", Path: it.Path, Member: it.Member, Reader: c.negativePairs(sources, it)}
		}
		it.Name = part + "_" + it.Name
		c.Items = append(c.Items, it)
	}
}

// ogbPairs reads links without the weights beside them, which count how often a link occurs and are no labels.
type ogbPairs struct{ *formats.File }

// Edges implements [Reader]. OGB has a link in each row, which settles an array of 2 × 2.
func (r ogbPairs) Edges(o formats.EdgeOptions) (*formats.Edges, error) {
	stored, err := r.Array(o.Member)
	if err != nil {
		return nil, err
	}
	if dims := stored.Shape(); len(dims) == 2 && dims[1] == 2 && o.Axis == formats.DetectAxis {
		o.Axis = formats.EdgePerRow
	}
	e, err := r.File.Edges(o)
	if err != nil {
		return nil, err
	}
	return &formats.Edges{
		Src: e.Src, Dst: e.Dst, NumSrc: e.NumSrc, NumDst: e.NumDst, Bipartite: e.Bipartite,
		IDs: e.IDs, DstIDs: e.DstIDs,
	}, nil
}

// negativePairs pairs each source with all the destinations in its row.
func (c *Catalog) negativePairs(sources, destinations *Item) EdgeReader {
	return func() (src, dst []int, err error) {
		nodes, err := c.Numbers(sources)
		if err != nil {
			return nil, nil, err
		}
		dst, err = c.Numbers(destinations)
		switch {
		case err != nil || len(dst) == 0:
			return nil, nil, err
		case len(nodes) == 0 || len(dst)%len(nodes) != 0:
			return nil, nil, fmt.Errorf("%v has %d nodes, want a row of them for each of the %d sources",
				destinations, len(dst), len(nodes))
		}
		src, err = memory.Make[int](len(dst))
		if err != nil {
			return nil, nil, fmt.Errorf("%v: %w", destinations, err)
		}
		perSource := len(dst) / len(nodes)
		for pair := range src {
			src[pair] = nodes[pair/perSource]
		}
		return src, dst, nil
	}
}
