package dataset

import (
	"fmt"
	"os"
	"slices"

	"github.com/edgewise/edgewise/formats"
)

// A Catalog lists the items of a data set.
type Catalog struct {
	// Path is the folder or the archive. It is empty if all items are given one by one.
	Path  string
	Items []*Item
	// Paths lists the files that have been opened.
	Paths []string

	options Options
	files   map[string]*formats.File
	// hasLabelColumn says that a header so far has had a name for labels.
	hasLabelColumn bool
}

// Open lists a folder or an archive. Without a path, the catalog is empty.
func Open(path string, options Options) (*Catalog, error) {
	c := &Catalog{Path: path, options: options, files: map[string]*formats.File{}}
	if path == "" {
		return c, nil
	}
	if err := c.list(); err != nil {
		_ = c.Close() // The first error says more.
		return nil, err
	}
	return c, nil
}

func (c *Catalog) list() error {
	info, err := os.Stat(c.Path)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return c.listArchive(c.Path)
	}
	for _, list := range layouts {
		if isFound, err := list(c, c.Path); isFound || err != nil {
			return err
		}
	}
	if err := c.listKinds(c.Path); err != nil {
		return err
	}
	return c.listFlat(c.Path)
}

// Replace adds an item, and drops the items whose names pass a test.
func (c *Catalog) Replace(it *Item, isReplaced func(name string) bool) {
	c.Items = slices.DeleteFunc(c.Items, func(old *Item) bool { return isReplaced(old.Name) })
	c.Items = slices.Insert(c.Items, 0, it)
}

// KindNames returns the names of the kinds of node, in sorted order. A flat folder has none.
func (c *Catalog) KindNames() (kinds []string) {
	for _, it := range c.Items {
		kinds = append(kinds, it.Owner.Kind, it.Owner.Relation.Src, it.Owner.Relation.Dst)
	}
	slices.Sort(kinds)
	return slices.DeleteFunc(slices.Compact(kinds), func(kind string) bool { return kind == "" })
}

// Relations returns the relations that have a list of edges. A flat folder has none.
func (c *Catalog) Relations() (relations []Relation) {
	for _, it := range c.Items {
		if it.listsEdges() && !slices.Contains(relations, it.Owner.Relation) {
			relations = append(relations, it.Owner.Relation)
		}
	}
	return relations
}

func (it *Item) listsEdges() bool {
	return it.Owner.Place == Edges && (it.Name == "" || slices.Contains(EdgeNames, it.Name))
}

// Matching returns the items of an owner, and the items without an owner, whose names pass a test.
func (c *Catalog) Matching(owner Owner, matches func(name string) bool) (found []*Item) {
	for _, it := range c.Items {
		if (it.Owner == owner || it.Owner == Owner{}) && it.Name != "" && matches(it.Name) {
			found = append(found, it)
		}
	}
	return found
}

// Find returns the item with the first of the names that any has, or nil.
// An item of the owner comes before one without any.
func (c *Catalog) Find(owner Owner, names ...string) (*Item, error) {
	for _, wanted := range []Owner{owner, {}} {
		for _, name := range names {
			found := c.called(wanted, name)
			if len(found) > 1 {
				return nil, fmt.Errorf("%s has %d files named %s.*, want one: %v and %v",
					c.Path, len(found), name, found[0], found[1])
			}
			if len(found) == 1 {
				return found[0], nil
			}
		}
	}
	return nil, nil
}

func (c *Catalog) called(owner Owner, name string) (found []*Item) {
	for _, it := range c.Items {
		if it.Owner == owner && it.Name == name {
			found = append(found, it)
		}
	}
	return found
}

func (c *Catalog) has(names ...string) bool {
	return slices.ContainsFunc(c.Items, func(it *Item) bool { return slices.Contains(names, it.Name) })
}

// ownTable returns the table of a kind, of a relation or of the graphs, or nil.
func (c *Catalog) ownTable(owner Owner) (*Item, error) {
	found := c.called(owner, "")
	switch {
	case owner == Owner{} || len(found) == 0:
		return nil, nil
	case len(found) > 1:
		return nil, fmt.Errorf("both %v and %v are the table of the same rows, want one", found[0], found[1])
	}
	return found[0], nil
}

// edgesOf returns the item that lists a relation's edges.
func (c *Catalog) edgesOf(r Relation) (*Item, error) {
	owner := Owner{Place: Edges, Relation: r}
	if table, err := c.ownTable(owner); table != nil || err != nil {
		return table, err
	}
	return c.Find(owner, EdgeNames...)
}
