// Package binding gives a model its inputs from a data set, for running, training and serving alike.
//
// The model's [signature.Signature] says what each input lies on. [New] turns that into a [dataset.Request], and
// [Binding.Argument] takes the rows of a [Batch] out of what was loaded.
package binding

import (
	"errors"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/dataset"
	"github.com/edgewise/edgewise/cmd/edgewise/internal/signature"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/workload"
	"github.com/edgewise/edgewise/ndarray"
)

// A Binding joins a model's inputs to a data set.
type Binding struct {
	*signature.Signature
	Catalog *dataset.Catalog
	// Request has the signature's kinds, and then its relations and its pairs as lists.
	// The caller may add to it before [Binding.Load].
	Request dataset.Request
	Set     *dataset.Set

	use Use
	// given has the file that the user has named for each input, or nil.
	given []*dataset.Item
	// columns has each input's place among the request's columns, or -1.
	columns []int
	// arrays has each column in the form that its input takes.
	arrays []*ndarray.Array
	// isPlain marks the lists whose two vectors pass as they are.
	isPlain []bool
}

// A Use says how the model is going to get the data.
type Use uint8

// The uses.
const (
	// AsGiven passes arrays as PyTorch would take them, if they all come from assignments.
	AsGiven Use = iota
	// InBatches needs to know each array's rows.
	InBatches
	// WithoutPairs is AsGiven for a server, which gets the pairs and their columns with each request.
	WithoutPairs
)

// New makes the request for a model's inputs. Each assignment is NAME=FILE.
// New also returns the assignments that name no input.
func New(s *signature.Signature, c *dataset.Catalog, use Use, assignments []string) (*Binding, []Assignment, error) {
	b := &Binding{Signature: s, Catalog: c, use: use}
	b.Request.LeavesSizes = use != InBatches && c.Path == ""
	others, err := b.assign(assignments)
	if err != nil {
		return nil, nil, err
	}
	for _, kind := range s.Kinds {
		b.Request.Kinds = append(b.Request.Kinds, dataset.KindRequest{Name: kind.Name})
	}
	if err := b.requestLists(); err != nil {
		return nil, nil, err
	}
	b.requestColumns()
	return b, others, nil
}

// isLeftOut reports whether the rows are pairs that the data set is not to give.
func (b *Binding) isLeftOut(rows signature.Rows) bool {
	return b.use == WithoutPairs && rows.Place == signature.Pairs
}

// ListOf returns the place among the request's lists of a relation's edges, or of some pairs.
func (b *Binding) ListOf(rows signature.Rows) int {
	if rows.Place == signature.Pairs {
		return len(b.Relations) + rows.Of
	}
	return rows.Of
}

// RowsOf translates rows of the model's signature into rows of the data set.
func (b *Binding) RowsOf(rows signature.Rows) dataset.Rows {
	switch rows.Place {
	case signature.Nodes:
		return dataset.Rows{Place: dataset.Nodes, Of: rows.Of}
	case signature.Edges, signature.Pairs:
		if list := b.ListOf(rows); !b.isPlain[list] {
			return dataset.Rows{Place: dataset.Edges, Of: list}
		}
	case signature.Graphs:
		return dataset.Rows{Place: dataset.Graphs}
	default:
	}
	return dataset.Rows{}
}

// Load reads the data set.
func (b *Binding) Load() (err error) {
	b.Set, err = b.Catalog.Load(b.Request)
	if err != nil {
		return b.explain(err)
	}
	b.arrays = make([]*ndarray.Array, len(b.Inputs))
	for i, in := range b.Inputs {
		c := b.Column(i)
		if c == nil {
			if err := b.checkNodeNumbers(i); err != nil {
				return err
			}
			continue
		}
		b.arrays[i], err = Fit(c, in.Port)
		if err != nil {
			return err
		}
		c.Values = b.arrays[i] // Only one copy is kept.
	}
	return nil
}

// Column returns the column that an input takes, or nil.
func (b *Binding) Column(input int) *dataset.Column {
	if b.columns[input] < 0 {
		return nil
	}
	return b.Set.Columns[b.columns[input]]
}

// explain says which input the data lack.
func (b *Binding) explain(err error) error {
	missing, isMissing := errors.AsType[*dataset.MissingError](err)
	if !isMissing {
		return err
	}
	i := slices.Index(b.columns, missing.Column)
	if missing.List >= 0 {
		i = slices.IndexFunc(b.Inputs, func(in signature.Input) bool {
			return isPartOfList(in) && b.ListOf(in.Rows) == missing.List
		})
	}
	switch {
	case i < 0:
		return err
	case b.Catalog.Path == "":
		return fmt.Errorf("the input %s is missing; give --input %[1]s=FILE, or --data", b.NameOf(i))
	}
	return fmt.Errorf("the input %s is missing: %w; --input %[1]s=FILE gives it", b.NameOf(i), err)
}

// checkNodeNumbers makes sure that an embedding has a row for each node.
func (b *Binding) checkNodeNumbers(i int) error {
	in := b.Inputs[i]
	if in.Role != signature.Column || in.TableRows == 0 || b.isLeftOut(in.Rows) {
		return nil
	}
	if count := b.Set.Count(b.RowsOf(in.Rows)); count > in.TableRows {
		return fmt.Errorf("%s gets the numbers of %d nodes, and the model's embedding has %d rows",
			b.NameOf(i), count, in.TableRows)
	}
	return nil
}

// Whole returns the batch that has all of the data set.
func (b *Binding) Whole() (*Batch, error) {
	batch := &Batch{
		Nodes:  make([][]int, len(b.Kinds)),
		Edges:  make([][]int, len(b.Relations)),
		Graphs: make([]*graph.Graph, len(b.Relations)),
	}
	for r := range b.Relations {
		list := b.Set.Lists[r]
		if list == nil || list.Raw != nil {
			continue
		}
		g, err := b.Set.Graph(list)
		if err != nil {
			return nil, err
		}
		batch.Graphs[r] = g
	}
	return batch, nil
}

// Constants loads only the inputs that pass a test, as arrays that lie on nothing.
func (b *Binding) Constants(isWanted func(signature.Input) bool) (arguments []workload.Argument, _ error) {
	for i, in := range b.Inputs {
		if !isWanted(in) || b.columns[i] < 0 {
			continue
		}
		wanted := b.Request.Columns[b.columns[i]]
		wanted.Rows = dataset.Rows{}
		wanted.IsOptional = false
		set, err := b.Catalog.Load(dataset.Request{Columns: []dataset.ColumnRequest{wanted}})
		if err != nil {
			return nil, err
		}
		values, err := Fit(set.Columns[0], in.Port)
		if err != nil {
			return nil, err
		}
		arguments = append(arguments, workload.Argument{Name: in.Name, Array: values})
	}
	return arguments, nil
}
