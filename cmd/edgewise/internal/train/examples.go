package train

import (
	"fmt"
	"math"
	"slices"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/dataset"
	"github.com/edgewise/edgewise/cmd/edgewise/internal/signature"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/ndarray"
)

// This file loads the examples that are rows of the model's output: nodes or graphs.

// A candidate is an output that may be the one to train, with the places of its labels and its split in the request.
type candidate struct{ output, labels, split int }

func (p *Problem) loadExamples() error {
	request := &p.data.Request
	if p.Task == Graphs {
		for k := range request.Kinds {
			request.Kinds[k].OwnerNames = append([]string{}, request.Kinds[k].OwnerNames...)
			request.Kinds[k].MayLackOwners = false
		}
	}
	candidates, err := p.requestLabels()
	if err != nil {
		return err
	}
	if err := p.data.Load(); err != nil {
		return err
	}

	set := p.data.Set
	i := slices.IndexFunc(candidates, func(c candidate) bool { return set.Columns[c.labels] != nil })
	if i < 0 {
		return fmt.Errorf("%s has no labels for its %ss: no file labels.* or y.*, and no column %s; "+
			"--label-col names another", p.data.Catalog.Path, p.Task, p.labelName())
	}
	chosen := candidates[i]
	p.output = chosen.output
	p.dstOutput = chosen.output
	if err := p.readLabels(set.Columns[chosen.labels]); err != nil {
		return fmt.Errorf("reading the labels: %w", err)
	}
	return p.split(set.Splits[chosen.split])
}

func (p *Problem) labelName() string {
	if names := p.data.Catalog.Labels(); len(names) == 1 {
		return names[0]
	}
	return "label"
}

// requestLabels asks for the labels of each kind that the model has an output for, since only one kind may have any.
func (p *Problem) requestLabels() (candidates []candidate, _ error) {
	var requested []dataset.Rows
	for i, out := range p.data.Outputs {
		rows := p.rowsOf(out)
		isOther := p.Output == "" && p.Task == Nodes && out.Rows.Place == signature.Nodes && out.DType != ndarray.I64
		if i != p.output && (!isOther || i < p.output) || slices.Contains(requested, rows) {
			continue
		}
		labels, err := p.labelRequest(rows, i == p.output)
		if err != nil {
			return nil, err
		}
		request := &p.data.Request
		candidates = append(candidates, candidate{i, request.AddColumn(labels), len(request.Splits)})
		request.Splits = append(request.Splits, dataset.SplitRequest{Rows: rows, MayBeOfOthers: i != p.output})
		requested = append(requested, rows)
	}
	return candidates, nil
}

// rowsOf takes an output to lie on nodes, unless the program shows otherwise.
func (p *Problem) rowsOf(out signature.Output) dataset.Rows {
	switch {
	case p.Task == Graphs:
		return dataset.Rows{Place: dataset.Graphs}
	case out.Rows.Place == signature.Shared:
		return dataset.Rows{Place: dataset.Nodes}
	}
	return p.data.RowsOf(out.Rows)
}

func (p *Problem) labelRequest(rows dataset.Rows, takesFiles bool) (dataset.ColumnRequest, error) {
	catalog := p.data.Catalog
	wanted := dataset.ColumnRequest{
		FieldNames: catalog.Labels(), Rows: rows, DType: ndarray.F64, IsPartial: true, IsOptional: true,
	}
	if !takesFiles {
		return wanted, nil
	}
	if slices.Equal(wanted.FieldNames, dataset.LabelNames) {
		wanted.Names = dataset.LabelNames
		return wanted, nil
	}

	// The column that the user has named may be in the file of labels, or in the table of the features.
	it, err := catalog.Find(dataset.Owner{}, dataset.LabelNames...)
	if it == nil || err != nil {
		return wanted, err
	}
	heading, err := catalog.Heading(it)
	if slices.ContainsFunc(heading.Names, func(name string) bool {
		return dataset.Normal(name) == wanted.FieldNames[0]
	}) {
		wanted.Item = it
	}
	return wanted, err
}

func (p *Problem) readLabels(c *dataset.Column) error {
	if err := p.checkIsNoInput(c); err != nil {
		return err
	}
	a, err := answersIn(c)
	if err != nil {
		return err
	}
	if err := p.checkIsNoFeature(a, c); err != nil {
		return err
	}
	return p.setLabels(a)
}

// checkIsNoFeature finds a column of the features that repeats the labels under another name.
func (p *Problem) checkIsNoFeature(a answers, labels *dataset.Column) error {
	const fewestAlike = 30
	labelled := slices.DeleteFunc(dataset.UpTo(labels.NumRows()), func(row int) bool {
		return math.IsNaN(a.values[row])
	})
	if a.columns != 1 || len(labelled) < fewestAlike {
		return nil
	}
	for i, in := range p.data.Inputs {
		c := p.data.Column(i)
		if c == nil || p.data.RowsOf(in.Rows) != p.rowsOf(p.trained()) || len(c.Values.Shape()) != 2 {
			continue
		}
		features := (*strided.Array)(c.Values)
		for column := range c.Width() {
			differs := func(row int) bool {
				feature := strided.LoadFloat(features.Element(row*c.Width()+column), features.Type())
				return float32(feature) != float32(a.values[row])
			}
			switch {
			case c.Values.DType() == ndarray.I64 || slices.ContainsFunc(labelled, differs):
			case len(c.Names) == c.Width() && !p.data.Catalog.HasChosenColumns():
				return fmt.Errorf("the column %s of %s repeats the labels, "+
					"so the model would see what it is tested on; --label-col or --columns leaves it out",
					c.Names[column], c.Source)
			default:
				p.note(c.Source, "column %d repeats the labels, so the model sees what it is tested on", column+1)
			}
		}
	}
	return nil
}

// checkIsNoInput keeps a model from reading the answers that it is tested on.
func (p *Problem) checkIsNoInput(labels *dataset.Column) error {
	for i := range p.data.Inputs {
		if c := p.data.Column(i); c != nil && c.Source == labels.Source {
			return fmt.Errorf("the model's input %s would get %s, and so see the labels that it is tested on",
				p.data.NameOf(i), labels.Source)
		}
	}
	return nil
}
