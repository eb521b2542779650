package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/binding"
	"github.com/edgewise/edgewise/cmd/edgewise/internal/dataset"
	"github.com/edgewise/edgewise/cmd/edgewise/internal/signature"
	"github.com/edgewise/edgewise/model"
)

// This file describes a data set, and what a model wants of one.

func (in *inspector) inspectData() error {
	catalog, err := in.openData()
	if err != nil {
		return err
	}
	set, err := catalog.Load(catalog.Everything())
	if err := errors.Join(err, catalog.Close()); err != nil {
		return err
	}
	if len(catalog.Paths) == 0 {
		return fmt.Errorf("%s has no edges, features or labels; edgewise train --help shows how they are laid out", in.data)
	}

	in.report = append(in.report, [][]string{{"data set", in.data}})
	for k, kind := range set.Kinds {
		name := cmp.Or(kind.Name, "nodes")
		in.add(name, describeKind(kind))
		if features := set.Columns[2*k]; features != nil {
			in.add("  features", describeColumn(features))
		}
		in.addLabels(set.Columns[2*k+1])
	}
	if set.Graphs != nil {
		in.add("graphs", fmt.Sprint(set.Graphs.Count))
		in.addLabels(set.Columns[len(set.Columns)-1])
	}
	for _, list := range set.Lists {
		if list == nil {
			continue
		}
		ends := ""
		if from := set.Kinds[list.From].Name; from != "" {
			ends = fmt.Sprintf(" from %s to %s", from, set.Kinds[list.To].Name)
		}
		in.add(cmp.Or(list.Name, "edges"), fmt.Sprintf("%d edges%s", len(list.Src), ends))
	}
	return nil
}

func (in *inspector) addLabels(labels *dataset.Column) {
	if labels != nil {
		in.add("  labels", fmt.Sprintf("%s, %d missing", describeColumn(labels), len(labels.Blank)))
	}
}

func describeKind(kind *dataset.Kind) string {
	if len(kind.IDs) == 0 {
		return fmt.Sprint(kind.Count, " nodes")
	}
	return fmt.Sprintf("%d nodes, with ids such as %.60q", kind.Count, kind.IDs[0])
}

func describeColumn(c *dataset.Column) string {
	switch {
	case c.Words != nil:
		return fmt.Sprintf("%d words (%s)", len(c.Words), dataset.Listed(c.Words))
	case c.Names != nil:
		return fmt.Sprintf("width %d (%s)", c.Width(), dataset.Listed(c.Names))
	}
	return fmt.Sprint("width ", c.Width())
}

func (in *inspector) inspectModel(s source) error {
	m, err := model.LoadFrom(s.File)
	if err != nil {
		return err
	}
	sig, err := signature.Of(m)
	if err != nil {
		return err
	}
	for i, name := range binding.Names(sig) {
		in.add("--input "+printable(name), describeInput(sig, sig.Inputs[i]))
	}
	in.models[len(in.report)-1] = "\n" + m.String()
	return nil
}

func printable(name string) string { return dataset.Listed([]string{name}) }

func describeInput(s *signature.Signature, in signature.Input) string {
	kind := func(k int) string {
		if len(s.Kinds) == 1 {
			return printable(cmp.Or(s.Kinds[k].Name, "node"))
		}
		return printable(cmp.Or(s.Kinds[k].Name, fmt.Sprint("node of kind ", k+1)))
	}
	var row string
	switch in.Rows.Place {
	case signature.Nodes:
		row = kind(in.Rows.Of)
	case signature.Edges:
		r := s.Relations[in.Rows.Of]
		row = fmt.Sprintf("edge from %s to %s", kind(r.Src), kind(r.Dst))
	case signature.Pairs:
		r := s.Pairs[in.Rows.Of]
		row = fmt.Sprintf("pair of %s and %s", kind(r.Src), kind(r.Dst))
	case signature.Graphs:
		row = "graph"
	default:
		return "the same for all rows"
	}
	return map[signature.Role]string{
		signature.Column:       "a row for each ",
		signature.List:         "the ends of each ",
		signature.Sources:      "the source of each ",
		signature.Destinations: "the destination of each ",
		signature.Owners:       "the graph of each ",
		signature.Offsets:      "where each graph has its first ",
		signature.Count:        "a count of each ",
	}[in.Role] + row
}
