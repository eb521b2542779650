package main

import (
	"errors"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/binding"
	"github.com/edgewise/edgewise/cmd/edgewise/internal/dataset"
	"github.com/edgewise/edgewise/cmd/edgewise/internal/signature"
	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/workload"
	"github.com/edgewise/edgewise/ndarray"
)

// This file reads the inputs of an exported model, and names the rows of its outputs.

// withBinding lists the data, and closes their files after use.
func (x *execution) withBinding(use func(*binding.Binding) error) error {
	s, err := signature.Of(x.model)
	if err != nil {
		return err
	}
	catalog, err := x.openData()
	if err != nil {
		return err
	}
	b, others, err := binding.New(s, catalog, x.use, x.assignments)
	if err == nil && others != nil {
		err = b.NoInput(others[0])
	}
	if err == nil {
		err = use(b)
	}
	x.read = rolesOf(catalog, x.read)
	return errors.Join(err, catalog.Close())
}

// readInputs also returns the gradient of an output, if there is a file for it.
func (x *execution) readInputs(output int) (gradient *ndarray.Array, err error) {
	err = x.withBinding(func(b *binding.Binding) (err error) {
		x.bound = b
		out, place := b.Outputs[output], -1
		if x.gradOut != "" {
			place = b.Request.AddColumn(gradientRequest(b, out, x.gradOut))
		}
		if err := b.Load(); err != nil {
			return err
		}
		if x.inputs, err = x.arguments(b, out); err != nil || place < 0 {
			return err
		}
		gradient, err = binding.Fit(b.Set.Columns[place], out.Port)
		return err
	})
	return gradient, err
}

func gradientRequest(b *binding.Binding, out signature.Output, path string) dataset.ColumnRequest {
	wanted := dataset.ColumnRequest{
		Names: []string{dataset.Normal(out.Name)}, Item: dataset.ItemAt(out.Name, path), DType: out.DType, IsWholeTable: true,
	}
	if out.Rows.Place == signature.Nodes {
		wanted.Rows = b.RowsOf(out.Rows)
	}
	return wanted
}

func (x *execution) arguments(b *binding.Binding, out signature.Output) ([]workload.Argument, error) {
	x.begin("building the graph", unknownSteps)
	whole, err := b.Whole()
	if err != nil {
		return nil, err
	}
	for r, g := range whole.Graphs {
		if g == nil {
			continue
		}
		if err := x.reorder.apply(x.console, b.Relations[r].Name, g); err != nil {
			return nil, err
		}
		if out.Rows != (signature.Rows{Place: signature.Edges, Of: r}) { // Only naming its rows would need the list.
			b.Set.Lists[r].DropEdges()
		}
	}
	return b.Arguments(whole)
}

// kindOf returns the nodes or the graphs that an output has a row for, or nil.
func (x *execution) kindOf(out signature.Output) *dataset.Kind {
	switch out.Rows.Place {
	case signature.Nodes:
		return x.bound.Set.Kinds[out.Rows.Of]
	case signature.Graphs:
		return x.bound.Set.Graphs
	}
	return nil
}

// idsOf returns those that go beside an output: of its rows, or else of the only kind of node.
func (x *execution) idsOf(out signature.Output) []string {
	if kind := x.kindOf(out); kind != nil && kind.IDs != nil {
		return kind.IDs
	}
	if kinds := x.bound.Set.Kinds; len(kinds) == 1 && (x.given("relabel") || x.given("ids-out")) {
		return kinds[0].IDs
	}
	return nil
}

// label names an output's rows. A pair or an edge gets the ids of its ends, if they have ids.
func (x *execution) label(out signature.Output) func(*formats.Table) error {
	if kind := x.kindOf(out); kind != nil {
		return byIDs(kind)
	}
	rows := x.bound.RowsOf(out.Rows)
	if rows.Place != dataset.Edges {
		return nil
	}
	list := x.bound.Set.Lists[rows.Of]
	from, to := x.bound.Set.Kinds[list.From], x.bound.Set.Kinds[list.To]
	return func(t *formats.Table) error {
		dims := t.Values.Shape()
		if from.IDs == nil && to.IDs == nil && list.Opposites == 0 || len(dims) == 0 || dims[0] != len(list.Src) {
			return nil
		}
		t.IDs, t.DstIDs = make([]string, dims[0]), make([]string, dims[0])
		for row, src := range list.Src {
			t.IDs[row] = from.ID(src)
			t.DstIDs[row] = to.ID(list.Dst[row])
		}
		if t.Values.Size() == dims[0] {
			t.Columns = []string{"score"}
		}
		return nil
	}
}
