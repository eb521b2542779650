package aten

import (
	"encoding/json"
	"slices"
	"strings"
)

// This file reads how the arguments and the results of a model are nested in Python's containers.

// Container is a sort of container.
type Container uint8

// A Record has fields. It is a named tuple, a data class, or the arguments of the call.
const (
	Sequence Container = iota
	Dictionary
	Record
)

// Step leads from a container to one of its entries.
type Step struct {
	In       Container
	Position int
	// Key has the parts of a dictionary's key, which are several for a tuple, or the name of a field.
	Key []string
}

// tree is PyTorch's description of nested containers.
type tree struct {
	Type string `json:"type"`
	// Context is the JSON of a dictionary's keys.
	Context  json.RawMessage `json:"context"`
	Children []tree          `json:"children_spec"`
}

func parseTree(text string) (root tree, isValid bool) {
	var version int
	err := json.Unmarshal([]byte(text), &[2]any{&version, &root})
	return root, err == nil
}

// resultPaths has a path for each value that the model returns, None included.
func (p *program) resultPaths() [][]Step {
	root, isValid := parseTree(p.Module.Calls[0].Signature.Results)
	if !isValid {
		return nil
	}
	return p.leaves(root, nil)
}

// argumentPaths has a path for each value that the model takes, constants included.
func (p *program) argumentPaths() (paths [][]Step) {
	signature := p.Module.Calls[0].Signature
	root, isValid := parseTree(signature.Arguments)
	if !isValid || len(root.Children) != 2 {
		return nil
	}

	positional, keywords := root.Children[0], root.Children[1]
	for i, child := range positional.Children {
		step := Step{In: Sequence, Position: i}
		if i < len(signature.ArgumentNames) {
			step = Step{In: Record, Position: i, Key: []string{signature.ArgumentNames[i]}}
		}
		paths = append(paths, p.leaves(child, []Step{step})...)
	}
	for _, path := range p.leaves(keywords, nil) {
		if len(path) > 0 {
			path[0].In = Record
			path[0].Position += len(positional.Children)
		}
		paths = append(paths, path)
	}
	return paths
}

// leaves returns the paths that lead on from a tree to each of its leaves.
func (p *program) leaves(t tree, path []Step) (paths [][]Step) {
	if t.Type == "" {
		return [][]Step{slices.Clone(path)}
	}
	container, keys := p.keys(t)
	for i, child := range t.Children {
		step := Step{In: Sequence, Position: i}
		if i < len(keys) {
			step = Step{In: container, Position: i, Key: keys[i]}
		}
		paths = append(paths, p.leaves(child, append(path, step))...)
	}
	return paths
}

// keys returns the keys of a dictionary of any class, or the fields of a record.
func (p *program) keys(t tree) (Container, [][]string) {
	var withDefault struct {
		Keys []json.RawMessage `json:"dict_context"`
	}
	if json.Unmarshal(t.Context, &withDefault) == nil {
		return Dictionary, partsOfEach(withDefault.Keys)
	}

	var text string
	if json.Unmarshal(t.Context, &text) != nil {
		return Sequence, nil
	}
	if tuple, isNamed := p.Module.NamedTuples[text]; isNamed {
		return Record, slices.Collect(slices.Chunk(tuple.Fields, 1))
	}
	// A data class lists the fields that it has, and then those that are None.
	var fields [][]string
	isDictionary := strings.HasSuffix(strings.ToLower(t.Type), "dict")
	if !isDictionary && json.Unmarshal([]byte(text), &fields) == nil && len(fields) == 2 {
		return Record, slices.Collect(slices.Chunk(fields[0], 1))
	}
	var keys []json.RawMessage
	if json.Unmarshal([]byte(text), &keys) != nil {
		return Sequence, nil
	}
	return Dictionary, partsOfEach(keys)
}

func partsOfEach(keys []json.RawMessage) (all [][]string) {
	for _, key := range keys {
		all = append(all, parts(key))
	}
	return all
}

// parts returns the strings of a key. It writes a number as JSON does.
func parts(key json.RawMessage) []string {
	var text string
	if json.Unmarshal(key, &text) == nil {
		return []string{text}
	}
	var tuple []json.RawMessage
	if json.Unmarshal(key, &tuple) != nil {
		return []string{string(key)}
	}
	return slices.Concat(partsOfEach(tuple)...)
}
