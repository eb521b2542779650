package dataset

import (
	"fmt"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/ndarray"
)

// A Relation is named as in PyG. The kinds are empty in a data set that does not name its only kind.
type Relation struct{ Src, Name, Dst string }

func (r Relation) String() string {
	if r.Src == "" {
		return r.Name
	}
	return r.Src + "__" + r.Name + "__" + r.Dst
}

// An Owner is the kind, the relation or the graphs that an item belongs to.
// The zero Owner leaves that to the model, as a flat folder does.
type Owner struct {
	Place    Place
	Kind     string
	Relation Relation
}

// An Item is a file of a data set, or a member of an archive.
type Item struct {
	// Name says what the item holds, such as x, y, edge_index or train, in the form that [Normal] gives.
	// It is empty for the owner's own table, whose columns have names. That of a relation lists its edges.
	Name         string
	Owner        Owner
	Path, Member string

	// Header and FirstNode, if set, are what the layout knows about the file. They take the options' place.
	Header    formats.Header
	FirstNode *int
	// Reader, if set, gives the content in place of the file, for a layout that must compute or filter it.
	Reader Reader
}

// A Reader gives the content of an item. A *formats.File is a Reader.
type Reader interface {
	Format() formats.Format
	Heading(formats.TextOptions) (formats.Heading, error)
	Table(formats.TableOptions) (*formats.Table, error)
	Edges(formats.EdgeOptions) (*formats.Edges, error)
}

// ItemAt returns the item for FILE or FILE:NAME.
func ItemAt(name, argument string) *Item {
	path, member := Locate(argument)
	return &Item{Name: Normal(name), Path: path, Member: member}
}

func (it *Item) String() string {
	if it.Member == "" {
		return it.Path
	}
	return it.Path + ":" + it.Member
}

// isSame reports whether two items have the same content.
func (it *Item) isSame(other *Item) bool {
	if it.Reader != nil || other.Reader != nil {
		return it == other
	}
	return it.Path == other.Path && it.Member == other.Member
}

func (c *Catalog) reader(it *Item) (Reader, error) {
	if it.Reader != nil {
		return it.Reader, nil
	}
	return c.open(it.Path)
}

func (it *Item) textOptions(o formats.TextOptions) formats.TextOptions {
	if it.Header != formats.DetectHeader {
		o.Header = it.Header
	}
	return o
}

// Heading describes the header of an item that is text or Parquet.
func (c *Catalog) Heading(it *Item) (formats.Heading, error) {
	return c.heading(it, c.options.Table.TextOptions)
}

func (c *Catalog) heading(it *Item, o formats.TextOptions) (formats.Heading, error) {
	r, err := c.reader(it)
	if err != nil || !r.Format().HasColumns() {
		return formats.Heading{}, err
	}
	heading, err := r.Heading(it.textOptions(o))
	c.hasLabelColumn = c.hasLabelColumn || exactColumn(heading.Names, c.Labels()) != ""
	return heading, err
}

// table drops the options that only a file with columns takes.
func (c *Catalog) table(it *Item, o formats.TableOptions) (*formats.Table, error) {
	r, err := c.reader(it)
	if err != nil {
		return nil, err
	}
	if !r.Format().HasColumns() {
		o = formats.TableOptions{}
	}
	o.Member = it.Member
	o.TextOptions = it.textOptions(o.TextOptions)
	return r.Table(o)
}

// Array reads an item as plain numbers, in the order of its rows.
func (c *Catalog) Array(it *Item) (*ndarray.Array, error) {
	o := formats.TableOptions{TextOptions: c.options.Table.TextOptions, DType: ndarray.F64}
	table, err := c.table(it, o)
	if err != nil {
		return nil, err
	}
	return table.Values, nil
}

// Numbers reads an item of whole numbers, in row-major order.
func (c *Catalog) Numbers(it *Item) ([]int, error) {
	a, err := c.Array(it)
	if err != nil {
		return nil, err
	}
	values, err := Integers(a)
	if err != nil {
		return nil, fmt.Errorf("%v: %w", it, err)
	}
	return Recast[int](values), nil
}

// HoldsPairs reports whether an item lists pairs of nodes, and not single ones.
// An item that cannot be read does not, and whoever reads it next gets the error.
func (c *Catalog) HoldsPairs(it *Item) bool {
	heading, err := c.heading(it, c.options.Edges.TextOptions)
	if err != nil || heading.ID != "" || heading.Src != "" {
		return heading.Src != ""
	}
	a, err := c.Array(it)
	if err != nil {
		return false
	}
	dims := a.Shape()
	return len(dims) == 2 && (dims[0] == 2 && dims[1] > 1 || dims[1] == 2)
}
