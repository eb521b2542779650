package dataset

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// This file lists the members of npz, safetensors and PyTorch's files.

// dictSuffix ends the name of a dict with an array for each kind or relation, such as x_dict.
const dictSuffix = "_dict"

// listArchive adds the members of a whole data set. Those like user.x and user__buys__item.edge_index have owners.
func (c *Catalog) listArchive(path string) error {
	file, err := c.open(path)
	if err != nil {
		return err
	}
	members := file.Members()
	switch {
	case len(members) == 0 && path == c.Path:
		return fmt.Errorf("%s is a %v file, want a folder, or an archive with members such as x and edge_index",
			path, file.Format())
	case slices.Contains(members, ogbNodeSizes) && slices.Contains(members, ogbEdgeSizes):
		return c.listOGBArchive(path)
	case slices.Contains(members, "1.edge_index"):
		return fmt.Errorf("%s holds a list of graphs; save them as one, with PyG's InMemoryDataset.save", path)
	}

	graphs := collation{Catalog: c}
	var items []*Item
	for _, member := range members {
		key, isSlices := strings.CutPrefix(member, "slices.")
		it := memberItem(key)
		it.Path = path
		it.Member = member
		switch {
		case isSlices:
			graphs.slices = append(graphs.slices, it)
		case it.Name == countName && strings.HasSuffix(member, "_num_nodes"):
			graphs.sizes = append(graphs.sizes, it)
		default:
			items = append(items, it)
		}
	}
	c.addMembers(items)
	if graphs.slices == nil {
		return nil
	}
	return graphs.join(items)
}

func (c *Catalog) addMembers(items []*Item) {
	for _, it := range items {
		if isPartName(it.Name) && strings.Contains(it.Name, "mask") {
			it.Reader = c.firstMask(*it)
		}
		if it.Owner.Place == Edges {
			it.FirstNode = new(0)
		}
	}
	c.Items = append(c.Items, items...)
}

// memberItem returns the name and the owner that the keys of a member stand for.
func memberItem(keys string) *Item {
	owner, field, hasOwner := strings.Cut(keys, ".")
	_, isInTuple := plainNumber(owner)
	switch {
	case !hasOwner, isPartName(Normal(owner)):
		return &Item{Name: Normal(keys)}
	case isInTuple:
		return memberItem(field)
	case slices.Contains(SplitNames, owner):
		return &Item{Name: Normal(keys[strings.LastIndexByte(keys, '.')+1:])}
	case strings.HasSuffix(owner, dictSuffix):
		dict := owner
		owner = field
		field = strings.TrimSuffix(dict, dictSuffix)
	}

	relation, err := parseRelation(owner)
	if err == nil && relation.Src != "" {
		return &Item{Name: Normal(field), Owner: Owner{Place: Edges, Relation: relation}}
	}
	return &Item{Name: Normal(field), Owner: nodesOf(owner)}
}

var archiveEndings = []string{".pt", ".pth", ".npz", ".safetensors"}

// Unpack replaces an archive of a split by its members: split.npz by train, val and test, and valid.pt
// with OGB's members by valid_edge and valid_edge_neg. Any other item stays.
func (c *Catalog) Unpack(it *Item) error {
	isSplit := slices.Contains(SplitNames, it.Name)
	isPart := isPartName(it.Name) && slices.Contains(archiveEndings, strings.ToLower(filepath.Ext(it.Path)))
	if !isSplit && !isPart || it.Member != "" {
		return nil
	}
	members, err := c.membersOf(it.Path)
	if err != nil || len(members) == 0 || isPart && !slices.ContainsFunc(members, holdsLinks) {
		return err
	}

	c.Items = slices.DeleteFunc(c.Items, func(other *Item) bool { return other == it })
	for _, member := range members {
		member.Owner = it.Owner
	}
	if isPart {
		c.addLinks(it.Name, members)
	} else {
		c.addMembers(members)
	}
	return nil
}
