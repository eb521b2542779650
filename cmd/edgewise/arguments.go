package main

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/app/workload"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
)

// This file reads the inputs of an exported model.

// argument is one of them with its file.
type argument struct {
	model.Port
	input
}

func (a *argument) isEdgeList() bool {
	return a.DType == ndarray.I64 && len(a.Dims) == 2 && a.Dims[0] == 2
}

func (x *execution) assign() ([]*argument, error) {
	ports := x.model.Inputs()
	arguments := make([]*argument, len(ports))
	for _, assignment := range x.assignments {
		name, path, _ := strings.Cut(assignment, "=")
		i := slices.Index(portNames(ports), name)
		switch {
		case path == "":
			return nil, fmt.Errorf("--input is %q, want NAME=FILE", assignment)
		case i < 0:
			return nil, fmt.Errorf("there is no input %q; the model has %q", name, portNames(ports))
		case arguments[i] != nil:
			return nil, fmt.Errorf("the input %s is given twice", name)
		}
		if arguments[i] = (&argument{ports[i], input{path: path, target: abi.Src}}); strings.HasPrefix(name, "edge_") {
			arguments[i].target = abi.Edge
		}
		x.read = append(x.read, role{path: locate(path).path, holds: "the input " + name})
	}
	if i := slices.Index(arguments, nil); i >= 0 {
		return nil, fmt.Errorf("the input %s is missing; give --input %[1]s=FILE", ports[i].Name)
	}
	return arguments, nil
}

func (x *execution) readInputs() error {
	arguments, err := x.assign()
	if err != nil {
		return err
	}
	lists := slices.DeleteFunc(slices.Clone(arguments), func(a *argument) bool { return !a.isEdgeList() })
	tables := slices.DeleteFunc(arguments, (*argument).isEdgeList)
	var named []*input
	for _, a := range tables {
		isInGraphFile := slices.ContainsFunc(lists, func(list *argument) bool { return list.path == a.path })
		if err := x.with(a.path, func(s source) error { return x.readArgument(s, a, isInGraphFile) }); err != nil {
			return err
		}
		if a.IDs != nil && a.target != abi.Edge {
			named = append(named, &a.input)
		}
	}
	if err := x.readLists(lists, named); err != nil {
		return err
	}
	for _, a := range tables {
		if named != nil && a.IDs == nil && a.target != abi.Edge && !slices.Equal(x.ids, named[0].IDs) {
			return fmt.Errorf("%s has no ids, and so its rows cannot be matched with those of %s", a.path, named[0].path)
		}
		values, err := a.fitted()
		if err != nil {
			return fmt.Errorf("%s: %w", a.path, err)
		}
		x.inputs = append(x.inputs, workload.Argument{Name: a.Name, Array: values})
	}
	return nil
}

// withMember takes an archive's array of the input's own name, unless another is named.
func (s source) withMember(name string) source {
	if s.member == "" && slices.Contains(s.Members(), name) {
		s.member = name
	}
	return s
}

func (x *execution) readArgument(s source, a *argument, isInGraphFile bool) (err error) {
	if s = s.withMember(a.Name); isInGraphFile && s.member == "" {
		a.target, a.Table, x.graphPath, x.graphFormat = abi.Edge, new(formats.Table), a.path, s.Format()
		if x.edges, err = s.Edges(relabelledIfText(s, x.edgeFlags())); err == nil {
			a.Values, err = x.fileWeights(false)
		}
		return err
	}
	if x.dtype = "f64"; a.DType == ndarray.F32 {
		x.dtype = "f32"
	}
	a.Table, err = x.readTable(s, a.target != abi.Edge)
	return err
}

// relabelledIfText is for reading only the weights, whatever the ids are.
func relabelledIfText(s source, o formats.EdgeOptions) formats.EdgeOptions {
	o.Relabel = o.Relabel || s.Format().HasColumns() && o.FirstNode == nil
	return o
}

// fitted returns the values with the model's type, and as a vector or as a column as the model has them.
func (a *argument) fitted() (values *ndarray.Array, err error) {
	values = a.Values
	switch dims := values.Shape(); {
	case len(a.Dims) < 2 && len(dims) > len(a.Dims) && (slices.Max(dims) == values.Size() || values.Size() == 0):
		values, err = values.Reshape([]int{values.Size()}[:len(a.Dims)]...)
	case len(a.Dims) == 2 && len(dims) == 1 && a.Dims[1] == 1:
		values, err = values.Reshape(dims[0], 1)
	}
	if err != nil || values.DType() == a.DType && values.IsContiguous() || dtype.Type(values.DType()).IsComplex() {
		return values, err
	}
	if a.DType == ndarray.I64 && dtype.Type(values.DType()).IsFloat() {
		if err := checkWhole(values); err != nil {
			return nil, fmt.Errorf("%s takes integers, but %w", a.Name, err)
		}
	}
	return values.Convert(a.DType)
}

func checkWhole(a *ndarray.Array) error {
	const mostExact = 1 << 53
	wide, err := a.Convert(ndarray.F64)
	if err != nil {
		return err
	}
	values, err := ndarray.Data[float64](wide)
	if i := slices.IndexFunc(values, func(x float64) bool { return x != math.Trunc(x) || math.Abs(x) > mostExact }); i >= 0 {
		return fmt.Errorf("element %d is %v", i, values[i])
	}
	return err
}

func (x *execution) readLists(lists []*argument, named []*input) error {
	switch isJoined := named != nil || x.edgeOptions.Relabel; {
	case isJoined && len(lists) == 1:
		x.graphPath = lists[0].path
		if err := x.loadGraph(named); err != nil {
			return err
		}
		list, err := x.edgeList(lists[0].Name, x.graph)
		x.inputs = append(x.inputs, list)
		return err
	case isJoined:
		return errors.New("nodes can have ids only in a model with one edge list; --id-col none goes by the rows' order")
	}
	for _, a := range lists {
		err := x.with(a.path, func(s source) error {
			list, err := x.readList(s.withMember(a.Name), a.Name)
			x.inputs = append(x.inputs, list)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// readList takes two rows of integers as PyTorch would, without any guess.
func (x *execution) readList(s source, name string) (workload.Argument, error) {
	if !s.Format().HasColumns() && !slices.ContainsFunc([]string{"edge-per", "layout", "first-node"}, x.given) {
		if a, err := s.Array(s.member); err == nil && holdsPairs(a) && a.Shape()[0] == 2 {
			return x.asGraph(name, a)
		}
	}
	edges, err := x.readEdges(s, x.edgeFlags())
	if err != nil {
		return workload.Argument{}, err
	}
	g, err := edges.Graph()
	if err != nil {
		return workload.Argument{}, err
	}
	return x.edgeList(name, g)
}

func (x *execution) edgeList(name string, g *graph.Graph) (workload.Argument, error) {
	return workload.Argument{Name: name, Graph: g}, x.reorder.apply(x.console, name, g)
}

// asGraph leaves a list with entries that no graph has to the model, which says what is wrong with them.
func (x *execution) asGraph(name string, a *ndarray.Array) (_ workload.Argument, err error) {
	if a.DType() != ndarray.I64 || !a.IsContiguous() {
		if a, err = a.Convert(ndarray.I64); err != nil {
			return workload.Argument{}, err
		}
	}
	ends, err := ndarray.Data[int64](a)
	if err != nil || len(ends) == 0 || slices.Min(ends) < 0 || slices.Max(ends) >= math.MaxInt32 {
		return workload.Argument{Name: name, Array: a}, nil
	}
	g, err := graph.New(int(slices.Max(ends))+1, ends[:len(ends)/2], ends[len(ends)/2:])
	if err != nil {
		return workload.Argument{}, err
	}
	return x.edgeList(name, g)
}

func (x *execution) readGradient(of model.Port) (*ndarray.Array, error) {
	a := &argument{of, input{path: x.gradOut, target: abi.Edge}}
	x.read = append(x.read, role{path: locate(a.path).path, holds: "the gradient of the output"})
	if err := x.with(a.path, func(s source) error { return x.readArgument(s, a, false) }); err != nil {
		return nil, err
	}
	if a.IDs != nil && x.ids != nil && !slices.Equal(a.IDs, x.ids) {
		return nil, fmt.Errorf("%s must have its rows in the order of the output's", a.path)
	}
	return a.fitted()
}
