package aten

import (
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/tensorfile"
)

// This file writes the archive of a graph from a text like the one that PyTorch prints:
//
//	x: f32[N, 4]
//	weight: f32[3, 4] parameter
//	y: f32[N, 3] = linear(input=x, weight=weight)
//	return y
//
// A line without an op declares an argument, a parameter or a buffer. All tensors are contiguous.

type object = map[string]any

var (
	declarationSyntax = regexp.MustCompile(`(\w+): (\w+)\[([^\]]*)\]`)
	callSyntax        = regexp.MustCompile(` = (\w+)\((.*)\)$`)
	argumentSyntax    = regexp.MustCompile(`(\w+)=(\[[^\]]*\]|[^,]+)`)
	typeNumbers       = map[string]int{"u8": 1, "i32": 4, "i64": 5, "f16": 6, "f32": 7, "f64": 8, "bool": 12}
)

// exampleLength is the length that each symbol had in the export.
const exampleLength = 5

type archiveWriter struct {
	inputs, outputs, inputSpecs, outputSpecs, nodes []object

	values  object
	weights map[string]*tensorfile.Tensor
}

func archiveOf(text string) *tensorfile.File {
	w := &archiveWriter{values: object{}, weights: map[string]*tensorfile.Tensor{}}
	for line := range strings.Lines(strings.TrimSpace(text)) {
		w.addLine(strings.TrimSpace(line))
	}
	graph := object{"inputs": w.inputs, "outputs": w.outputs, "nodes": w.nodes, "tensor_values": w.values}
	program, err := json.Marshal(object{
		"schema_version": object{"major": 8},
		"graph_module": object{
			"graph":             graph,
			"signature":         object{"input_specs": w.inputSpecs, "output_specs": w.outputSpecs},
			"module_call_graph": []object{{}},
		},
	})
	if err != nil {
		panic(err)
	}
	return &tensorfile.File{Program: program, Tensors: w.weights}
}

func items(list string) []string { return strings.Fields(strings.ReplaceAll(list, ",", " ")) }

func reference(name string) object { return object{"as_tensor": object{"name": name}} }

func (w *archiveWriter) addLine(line string) {
	if names, isReturn := strings.CutPrefix(line, "return "); isReturn {
		for _, name := range items(names) {
			w.outputs = append(w.outputs, reference(name))
			w.outputSpecs = append(w.outputSpecs, object{"user_output": object{}})
		}
		return
	}
	call := callSyntax.FindStringSubmatch(line)
	var results []object
	for _, declaration := range declarationSyntax.FindAllStringSubmatch(line, -1) {
		name := declaration[1]
		lengths := w.declare(name, declaration[2], items(declaration[3]))
		results = append(results, reference(name))
		if call == nil {
			w.addInput(name, strings.TrimSpace(strings.TrimPrefix(line, declaration[0])), lengths)
		}
	}
	if call == nil {
		return
	}
	var arguments []object
	for _, argument := range argumentSyntax.FindAllStringSubmatch(call[2], -1) {
		arguments = append(arguments, object{"name": argument[1], "arg": encode(argument[2])})
	}
	w.nodes = append(w.nodes, object{
		"target": "torch.ops.aten." + call[1] + ".default", "inputs": arguments, "outputs": results,
		"metadata": object{"nn_module_stack": "L__self__,conv,torch_geometric.nn.Conv"},
	})
}

// declare records a tensor's type, and returns its shape in the export.
func (w *archiveWriter) declare(name, elementType string, dims []string) (lengths []int) {
	sizes, strides := make([]object, len(dims)), make([]object, len(dims))
	lengths = make([]int, len(dims))
	stride := 1
	for axis, dim := range slices.Backward(dims) {
		length, err := strconv.Atoi(dim)
		sizes[axis] = object{"as_int": length}
		if err != nil {
			length = exampleLength
			formula := fmt.Sprintf("Symbol('%s', integer=True)", dim)
			sizes[axis] = object{"as_expr": object{"expr_str": formula, "hint": object{"as_int": length}}}
		}
		lengths[axis] = length
		strides[axis] = object{"as_int": stride}
		stride *= length
	}
	w.values[name] = object{
		"dtype": typeNumbers[elementType], "sizes": sizes, "strides": strides,
		"layout": tensorfile.DenseLayout, "requires_grad": true,
	}
	return lengths
}

// addInput takes the kind "parameter" or "buffer" for a weight, whose elements are never read.
func (w *archiveWriter) addInput(name, kind string, lengths []int) {
	w.inputs = append(w.inputs, reference(name))
	if kind == "" {
		w.inputSpecs = append(w.inputSpecs, object{"user_input": object{}})
		return
	}
	w.inputSpecs = append(w.inputSpecs, object{kind: object{kind + "_name": name}})
	bytes := int64(dtype.F32.Size())
	for _, length := range lengths {
		bytes *= int64(length)
	}
	open := func() (io.ReadCloser, error) { return nil, io.EOF }
	w.weights[name] = tensorfile.NewTensor(dtype.F32, lengths, nil, bytes, open, tensorfile.UsualLimit(bytes))
}

// encode takes a Python literal, a tensor's name, or a list of integers or of names.
func encode(text string) object {
	if list, isList := strings.CutPrefix(text, "["); isList {
		var integers []int
		if json.Unmarshal([]byte(text), &integers) == nil {
			return object{"as_ints": integers}
		}
		var tensors []object
		for _, name := range items(strings.TrimSuffix(list, "]")) {
			tensors = append(tensors, object{"name": name})
		}
		return object{"as_tensors": tensors}
	}
	if n, err := strconv.Atoi(text); err == nil {
		return object{"as_int": n}
	}
	if x, err := strconv.ParseFloat(text, 64); err == nil {
		return object{"as_float": x}
	}
	switch {
	case text == "True" || text == "False":
		return object{"as_bool": text == "True"}
	case strings.HasPrefix(text, "'"):
		return object{"as_string": strings.Trim(text, "'")}
	}
	return reference(text)
}
