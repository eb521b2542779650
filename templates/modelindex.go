package templates

import (
	"fmt"
	"slices"

	"github.com/dave/jennifer/jen"

	"github.com/edgewise/edgewise/internal/core/flow"
)

// This file writes the statements that check and sort the indices of a model's sweeps. The first sweep that needs
// a list makes it, and only if the inputs that the list depends on have changed.

// indexChanges returns what the checked index of a value depends on.
func (w *runWriter) indexChanges(values ...flow.Value) flow.Changes {
	var all flow.Changes
	for _, v := range values {
		entries := w.Indices[v.Index].Entries
		all |= w.Nodes[entries.Array].DependsOn
		for _, size := range slices.Concat(entries.Dims, []flow.Size{entries.Offset, v.Height}) {
			for _, atom := range w.symbolic(size).Atoms() {
				all |= atom.DependsOn
			}
		}
	}
	return w.changesOf(all)
}

// indexWriter collects the statements that one sweep's indices need.
type indexWriter struct {
	*runWriter
	statements []statement
}

func (w *indexWriter) add(changes flow.Changes, method string, args ...jen.Code) {
	w.statements = append(w.statements, statement{changes, jen.Id("r").Dot(method).Call(args...)})
}

// index returns the field of a value's index, checked against the value's rows.
func (w *indexWriter) index(v flow.Value) *member {
	key := fmt.Sprint(v.Index, v.Height, v.Wraps)
	if known := w.indices[key]; known != nil {
		return known
	}
	described := w.Indices[v.Index]
	m := w.addMember(fmt.Sprint("i", v.Index), fromSweep("Index"), "")
	w.indices[key] = m
	bounds := w.bounds(v.Height, v.Wraps, described.Origin)
	if end := w.endOf(described.Entries); end != "" {
		edges := w.edgesMember(described.Entries.Array).address()
		w.add(w.indexChanges(v), "SetEnd", m.address(), edges, fromABI(end), bounds)
	} else {
		w.add(w.indexChanges(v), "SetIndex", m.address(), w.elements(described.Entries), bounds)
	}
	return m
}

// endOf returns Src or Dst for a row of an argument that is a graph, and otherwise nothing.
func (w *runWriter) endOf(entries flow.View) string {
	isGraph := func(p modelPort) bool { return p.IsEdgeList() && p.Node.Position == entries.Array }
	if !slices.ContainsFunc(w.inputs, isGraph) {
		return ""
	}
	switch edges := w.Nodes[entries.Array].Dims[1]; {
	case !w.count(entries.Dims).Equal(edges):
	case entries.Offset == nil:
		return "Src"
	case w.symbolic(entries.Offset).Equal(edges):
		return "Dst"
	}
	return ""
}

// sorted returns the field of the index that a sweep folds by.
func (w *indexWriter) sorted(by flow.Value) *member {
	m := w.index(by)
	if key := "sorted " + m.name; w.indices[key] == nil {
		w.indices[key] = m
		w.add(w.indexChanges(by), "Sort", m.address())
	}
	return m
}

// stream returns the address of a value's rows in the order of a sweep, which folds by a value unless that is nil.
func (w *indexWriter) stream(v flow.Value, by *flow.Value) *jen.Statement {
	entries := w.index(v)
	if by == nil {
		return entries.address().Dot("InOrder")
	}
	order := w.sorted(*by)
	key := entries.name + " by " + order.name
	if w.indices[key] == nil {
		w.indices[key] = w.addMember(key, fromSweep("Stream"), "")
		w.add(w.indexChanges(v, *by), "Reorder", w.indices[key].address(), entries.address(), order.address())
	}
	return w.indices[key].address()
}
