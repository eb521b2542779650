package aten

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/internal/tensor"
)

// This file makes the results of a model, and names them.

func (e *entry) addOutputs(s *scope) {
	e.Module = ""
	paths := e.program.resultPaths()
	leaf := -1
	for i, spec := range e.program.Module.Signature.Outputs {
		out := s.Outputs[i]
		change, changesBuffer := spec["buffer_mutation"]
		if changesBuffer {
			e.mutate(change.Buffer, s.lookUp(out))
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
		if leaf < len(paths) {
			port.Path = paths[leaf]
			port.Name = nameOf(port.Path)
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

// nameResults calls the results without a key out, or out0, out1 and so on. It makes all names differ.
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

// nameOf joins the steps of a path with dots, and writes a tuple as PyG writes a relation, with two underscores between
// its parts. A value that is in no dictionary has an empty name.
func nameOf(path []Step) string {
	if !slices.ContainsFunc(path, func(s Step) bool { return s.In == Dictionary }) {
		return ""
	}
	var steps []string
	for _, s := range path {
		if s.In == Dictionary {
			steps = append(steps, strings.Join(s.Key, "__"))
		} else {
			steps = append(steps, fmt.Sprint(s.Position))
		}
	}
	return strings.Join(steps, ".")
}
