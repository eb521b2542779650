package signature

import (
	"slices"

	"github.com/edgewise/edgewise/internal/exported"
	"github.com/edgewise/edgewise/internal/frontend/aten"
	"github.com/edgewise/edgewise/internal/tensor/reach"
)

// This file names the kinds and the relations after the labels of the inputs and outputs.

// findColumnKeys turns keys into fields in each dict that has several entries for the same rows, such as
// {"age": ..., "income": ...}. Those keys name columns, and so no kind is called by them.
func findColumnKeys(labels []exported.Label, layout *reach.Layout) {
	type entry struct {
		dictionary string
		rows       *reach.Domain
	}
	keys := map[entry]string{}
	hasColumns := map[string]bool{}
	for i, l := range labels {
		if len(l.Key) != 1 {
			continue
		}
		e := entry{l.Dictionary, layout.Uses[i].Rows}
		other, isTaken := keys[e]
		if isTaken && other != l.Key[0] && e.rows != nil {
			hasColumns[l.Dictionary] = true
		}
		keys[e] = l.Key[0]
	}

	isEnd := map[string]bool{}
	for _, l := range labels {
		for _, kind := range exported.EndsOf(l.Key) {
			isEnd[kind] = true
		}
	}
	for i, l := range labels {
		if len(l.Key) != 1 || !hasColumns[l.Dictionary] || isEnd[l.Key[0]] {
			continue
		}
		if rows := layout.Uses[i].Rows; rows != nil && rows.Key == l.Key[0] {
			rows.Key = ""
		}
		labels[i] = exported.Label{Name: l.Name, Field: l.Key[0], IsField: true}
	}
}

func relationName(l exported.Label) string {
	switch {
	case len(l.Key) == 3:
		return l.Key[1]
	case len(l.Key) == 1:
		return l.Key[0]
	case l.IsField && l.Key == nil:
		return l.Field
	}
	return l.Name
}

// nameKindsByOutputs takes the keys of a dict that has an output for each of several kinds.
// Other dicts have keys such as "logits", which name no kind.
func (s *Signature) nameKindsByOutputs(results []aten.Port) {
	entries := map[string][]int{}
	var dictionaries []string
	for i, p := range results {
		if len(p.Path) == 0 || p.Path[len(p.Path)-1].In != aten.Dictionary {
			continue
		}
		dictionary := exported.ContainerOf(p.Path)
		if entries[dictionary] == nil {
			dictionaries = append(dictionaries, dictionary)
		}
		entries[dictionary] = append(entries[dictionary], i)
	}

	for _, dictionary := range dictionaries {
		names := map[int]string{}
		for _, i := range entries[dictionary] {
			key := results[i].Path[len(results[i].Path)-1].Key
			if rows := s.Outputs[i].Rows; rows.Place == Nodes && len(key) == 1 {
				names[rows.Of] = key[0]
			}
		}
		if len(names) < 2 || len(names) < len(entries[dictionary]) {
			continue
		}
		for kind, name := range names {
			isTaken := slices.ContainsFunc(s.Kinds, func(k Kind) bool { return k.Name == name })
			if s.Kinds[kind].Name == "" && !isTaken {
				s.Kinds[kind].Name = name
			}
		}
	}
}
