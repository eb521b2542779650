package dataset

import (
	"slices"

	"github.com/edgewise/edgewise/ndarray"
)

// A Request says what is to be loaded. All names are in the form that [Normal] gives.
type Request struct {
	Kinds   []KindRequest
	Lists   []ListRequest
	Columns []ColumnRequest
	Splits  []SplitRequest

	// LeavesSizes passes on arrays without ids whatever their sizes are, for a model that checks them itself.
	LeavesSizes bool
	// MayShareNodes makes the second kind the first, unless the first list turns out to be bipartite.
	MayShareNodes bool
}

// A KindRequest asks for a kind of node.
type KindRequest struct {
	// Name is empty if the caller has none. The lists and columns then tell which kind of the data is meant.
	Name string
	// Count, if set, is the number of nodes, which then have no ids.
	Count *int
	// OwnerNames, if set, asks for [Kind.Owners], and lists further names of their column or file.
	OwnerNames []string
	// MayLackOwners lets the data have only one graph, or edges between their graphs.
	MayLackOwners bool
}

// A ListRequest asks for edges or pairs.
type ListRequest struct {
	// Names are what the relation or the file may be called, with the likeliest first.
	// Item, if set, takes their place.
	Names []string
	Item  *Item
	// From and To are places among the kinds.
	From, To int
	// TakesAny accepts the only relation between From and To, under whatever name.
	TakesAny bool
	// IsReversed turns the file's edges around.
	IsReversed bool
	// IsPairs says that the list passes no messages. Pairs bring in no nodes, and get no opposites.
	IsPairs    bool
	IsOptional bool
}

// A Fallback says what a column is made of, if nothing has its name.
type Fallback uint8

const (
	// NoFallback needs a file or a column of that name.
	NoFallback Fallback = iota
	// Features takes the table's numbers, except for ids, labels, splits, and what other columns take.
	Features
	// Weights takes the weights of the edges' file.
	Weights
)

// A ColumnRequest asks for an array.
type ColumnRequest struct {
	// Names are what the file or the table's column may be called, with the likeliest first.
	Names []string
	// FieldNames are further ones, which count only in the tables and items that belong to the rows.
	FieldNames []string
	// Item, if set, is the file that has the column.
	Item *Item
	Rows Rows
	// DType is the type that text is read in. Arrays keep their own.
	DType ndarray.DType
	// Width is the number of values in a row, or 0 for any.
	Width    int
	Fallback Fallback
	// IsPartial allows blanks, words and missing rows, as labels have them.
	IsPartial bool
	// IsWholeTable takes all numbers of the Item, whatever their columns are called.
	IsWholeTable bool
	IsOptional   bool
	// MayBeOfOthers drops an optional array with another number of rows, since its name does not say what it lies on.
	MayBeOfOthers bool
}

func (r ColumnRequest) allNames() []string { return slices.Concat(r.Names, r.FieldNames) }

// A SplitRequest asks which rows are for training, for validation and for the test.
type SplitRequest struct {
	Rows Rows
	// MayBeOfOthers is for rows that a flat folder's split is not usually meant for. It takes only a mask that fits.
	MayBeOfOthers bool
}

// AddList returns the place of a further list.
func (r *Request) AddList(list ListRequest) int {
	r.Lists = append(r.Lists, list)
	return len(r.Lists) - 1
}

// AddColumn returns the place of a further column.
func (r *Request) AddColumn(column ColumnRequest) int {
	r.Columns = append(r.Columns, column)
	return len(r.Columns) - 1
}

// A MissingError says that the data have nothing for a list or a column that is not optional.
type MissingError struct {
	// List and Column are places in the request. The one that is not meant is -1.
	List, Column int
	message      string
}

func (e *MissingError) Error() string { return e.message }
