package dataset

import (
	"slices"

	"github.com/edgewise/edgewise/ndarray"
)

// HasGraphs reports whether the data say that they are small graphs.
func (c *Catalog) HasGraphs() bool {
	isOfGraphs := func(it *Item) bool { return it.Owner.Place == Graphs }
	return c.has(ownerNames...) || c.has(offsetsName) || slices.ContainsFunc(c.Items, isOfGraphs)
}

// Everything returns a request for all relations, and for each kind's features and labels.
// The columns of kind k are 2k and 2k + 1, and the labels of any small graphs come last.
func (c *Catalog) Everything() (r Request) {
	kinds := c.KindNames()
	isFlat := len(kinds) == 0
	if isFlat {
		kinds = []string{""}
	}
	for k, name := range kinds {
		r.Kinds = append(r.Kinds, KindRequest{Name: name})
		rows := Rows{Nodes, k}
		features := ColumnRequest{FieldNames: FeatureNames, Rows: rows, DType: ndarray.F32, Fallback: Features}
		labels := ColumnRequest{
			FieldNames: c.Labels(), Rows: rows, DType: ndarray.F64, IsPartial: true, MayBeOfOthers: true,
		}
		for _, column := range []ColumnRequest{features, labels} {
			column.IsOptional = true
			if len(kinds) == 1 {
				column.Names = column.FieldNames
			}
			r.AddColumn(column)
		}
	}

	if c.HasGraphs() {
		for k := range r.Kinds {
			r.Kinds[k].OwnerNames = []string{}
			r.Kinds[k].MayLackOwners = true
		}
		labels := r.Columns[1]
		labels.Names = c.Labels()
		labels.Rows = Rows{Place: Graphs}
		r.AddColumn(labels)
	}

	for _, relation := range c.Relations() {
		from, to := slices.Index(kinds, relation.Src), slices.Index(kinds, relation.Dst)
		r.AddList(ListRequest{Names: []string{Normal(relation.String())}, From: from, To: to})
	}
	if r.Lists == nil && len(kinds) == 1 {
		r.AddList(ListRequest{Names: EdgeNames, IsOptional: true})
	}
	return r
}
