package aten

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/internal/tensor"
)

// This file makes the results of a model, and names them.

func (e *entry) addResults(s *scope) {
	e.Module = ""
	keys := e.program.resultKeys()
	leaf := -1
	for i, spec := range e.program.Module.Signature.Outputs {
		out := s.Outputs[i]
		change, changesBuffer := spec["buffer_mutation"]
		if changesBuffer && !e.keepsTrack(change.Buffer) {
			tensor.Fail("the model %s", changesWeights)
		}
		if _, isResult := spec["user_output"]; !isResult {
			continue
		}
		leaf++
		if out.None || out.String != nil {
			continue
		}

		v := s.lookUp(out)
		port := Port{Type: v.dtype, Node: v.read().Convert(tensor.TypesOf(v.dtype).Storage)}
		if leaf < len(keys) {
			port.Name = keys[leaf]
		}
		port.EndsInSoftmax = s.endsInSoftmax(out)
		port.cutOff = s.cutOff(out)
		e.Results = append(e.Results, port)
	}
	if e.Results == nil {
		tensor.Fail("the model returns nothing")
	}
	nameResults(e.Results)
}

// nameResults calls those without a key out, or out0, out1 and so on. It makes all names differ.
func nameResults(results []Port) {
	var taken []string
	for i := range results {
		name := results[i].Name
		switch {
		case name != "":
		case len(results) == 1:
			name = "out"
		default:
			name = fmt.Sprint("out", i)
		}
		for slices.Contains(taken, name) {
			name += "_"
		}
		results[i].Name = name
		taken = append(taken, name)
	}
}

// tree is the nesting of the containers that a model returns.
type tree struct {
	Type string `json:"type"`
	// Context is the JSON of a dictionary's keys.
	Context  json.RawMessage `json:"context"`
	Children []tree          `json:"children_spec"`
}

// resultKeys has a name for each value that the model returns, None included. One in no dictionary has an empty name.
func (p *program) resultKeys() []string {
	var version int
	var root tree
	if json.Unmarshal([]byte(p.Module.Calls[0].Signature.Results), &[2]any{&version, &root}) != nil {
		return nil
	}
	return root.leaves(nil, false)
}

// leaves joins the keys and the positions that lead to each leaf with dots.
func (t tree) leaves(path []string, hasKey bool) (names []string) {
	switch {
	case t.Type == "" && hasKey:
		return []string{strings.Join(path, ".")}
	case t.Type == "":
		return []string{""}
	}
	keys := t.keys()
	for i, child := range t.Children {
		step := fmt.Sprint(i)
		if i < len(keys) {
			step = keyText(keys[i])
		}
		names = append(names, child.leaves(append(slices.Clip(path), step), hasKey || i < len(keys))...)
	}
	return names
}

// keys returns those of a dictionary of any class, and nil for another container.
func (t tree) keys() []json.RawMessage {
	var withDefault struct {
		Keys []json.RawMessage `json:"dict_context"`
	}
	if json.Unmarshal(t.Context, &withDefault) == nil {
		return withDefault.Keys
	}
	var text string
	var keys []json.RawMessage
	if json.Unmarshal(t.Context, &text) != nil || json.Unmarshal([]byte(text), &keys) != nil {
		return nil
	}
	return keys
}

// keyText writes a tuple as PyG writes a relation, with two underscores between its parts.
func keyText(key json.RawMessage) string {
	var text string
	if json.Unmarshal(key, &text) == nil {
		return text
	}
	var tuple []json.RawMessage
	if json.Unmarshal(key, &tuple) != nil {
		return string(key)
	}
	var parts []string
	for _, part := range tuple {
		parts = append(parts, keyText(part))
	}
	return strings.Join(parts, "__")
}
