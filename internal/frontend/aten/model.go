// Package aten turns the graph of a model that PyTorch exported into the IR of package tensor.
//
// The ops come in families, which rules.go lists. They keep PyTorch's meaning, gradients included.
package aten

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/core/tensorfile"
	"github.com/edgewise/edgewise/internal/tensor"
)

// Model is a graph with the names of its inputs and results.
type Model struct {
	*tensor.Builder
	Arguments, Results []Port
	Weights            []Weight
	// Samples holds a length that each symbol may have, by its number among the inputs.
	Samples map[int]int
	Learning

	// examples holds the length that each of PyTorch's symbols had in the export.
	examples map[string]int
}

// Port is an argument or a result. Type is PyTorch's type for the value.
type Port struct {
	Name string
	Type dtype.Type
	Node *tensor.Node
	// Path leads to the value through the containers that the model takes or returns.
	// An argument's path starts with its name.
	Path []Step
	// IsCount marks an argument that is a Python int, and no tensor.
	IsCount bool
	// EndsInSoftmax marks a result that holds the chances of classes.
	EndsInSoftmax bool
	// cutOff is the module that has switched off a result's gradients, if any has.
	cutOff string
}

// Dims has -1 for an axis whose length may vary.
func (p Port) Dims() []int {
	dims := make([]int, p.Node.Rank())
	for axis, size := range p.Node.Dims {
		dims[axis], _ = size.Constant()
		if size.IsOpen() {
			dims[axis] = -1
		}
	}
	return dims
}

// inputTypes takes f32 for a narrower float type. A run checks that integers fit theirs.
func (p Port) inputTypes() tensor.Types {
	if p.Type.IsFloat() {
		return tensor.TypesOf(p.Type.Wide())
	}
	return tensor.TypesOf(p.Type)
}

// IsEdgeList reports whether the port is two rows of integers.
func (p Port) IsEdgeList() bool { return p.Type != dtype.Bool && p.Node.IsEdgeList() }

// Weight is an input that comes with the model. Tied weights have the same node.
type Weight struct {
	Port
	Tensor *tensorfile.Tensor
	// Only a parameter has a gradient, and only parameters and persistent buffers are in a state dict.
	IsParameter, IsInStateDict bool
	isFrozen                   bool
}

// Lower reads an exported model.
func Lower(f *tensorfile.File) (*Model, error) { return LowerFor(f, Inference) }

// LowerFor is [Lower] in any mode. The arguments and the weights have the same numbers in all.
func LowerFor(f *tensorfile.File, mode Mode) (m *Model, err error) {
	if f == nil || f.Program == nil {
		return nil, errors.New("it holds no graph; write the model with torch.export.save")
	}
	p, err := parse(f.Program)
	if err != nil {
		return nil, err
	}
	if unknown := findUnknown(&p.Module.Graph); unknown != nil {
		return nil, fmt.Errorf("the model has what Edgewise cannot run: %s", strings.Join(unknown, "; "))
	}
	defer tensor.Catch(&err)
	e := &entry{program: p, file: f, symbols: map[string]tensor.Size{}}
	e.Model = &Model{Builder: tensor.NewBuilder(), Samples: map[int]int{}, examples: map[string]int{}}
	e.mode = mode
	s := newScope(e.Model, &p.Module.Graph)
	paths := p.argumentPaths()
	for i, spec := range p.Module.Signature.Inputs {
		_, isArgument := spec["user_input"]
		_, isConstant := spec["constant_input"]
		var path []Step
		if (isArgument || isConstant) && len(paths) > 0 {
			path = paths[0]
			paths = paths[1:]
		}
		e.addInput(s, p.Module.Graph.Inputs[i], spec, path)
	}
	if mode != Inference {
		e.freeze()
	}
	s.run()
	e.addOutputs(s)
	e.refuseCachedGraph()
	return e.Model, nil
}

// entry makes the arguments, the weights and the results of a model.
type entry struct {
	*Model
	program *program
	file    *tensorfile.File
	symbols map[string]tensor.Size
}

func (e *entry) addInput(s *scope, arg argument, spec map[string]inputSpec, path []Step) {
	name := arg.inner().Name
	if name == "" {
		return // The graph has a constant argument built in.
	}
	port := Port{Name: name, Type: s.typeOf(arg), Path: path, IsCount: arg.SymInt != nil}
	_, isArgument := spec["user_input"]
	if isArgument {
		e.addArgument(&port, s.Tensors[name])
	} else {
		e.addWeight(&port, spec, s.Tensors[name])
	}
	v := &variable{node: port.Node, dtype: port.Type, isWeight: !isArgument}
	if !isArgument && spec["parameter"].Parameter == "" {
		v = e.addBuffer(port.Name, v)
	}
	v.isNumber = isNumber(arg)
	if isArgument {
		v.node = v.node.Convert(port.Type)
	}
	s.variables[name] = v
}

func (e *entry) addArgument(port *Port, meta tensorfile.Meta) {
	// The graph has the names in lower case.
	for _, written := range e.program.Module.Calls[0].Signature.ArgumentNames {
		if strings.ToLower(written) == port.Name {
			port.Name = written
		}
	}
	var dims []tensor.Size
	for axis, size := range meta.Sizes {
		if size.Symbolic == nil {
			dims = append(dims, tensor.Fixed(size.Constant))
		} else {
			dims = append(dims, e.symbol(size, axis == 1 && !port.Type.IsFloat(), port.Name, axis))
		}
	}
	port.Node = e.Input(Printable(port.Name), port.inputTypes(), dims...)
	e.Arguments = append(e.Arguments, *port)
}

var plainSymbol = regexp.MustCompile(`^Symbol\('(\w+)'[^()]*\)$`)

// symbol calls the lengths of edge lists E, E2 and so on, and the others N.
func (e *entry) symbol(described tensorfile.Integer, countsEdges bool, input string, axis int) tensor.Size {
	formula := described.Symbolic.Formula
	if size, isKnown := e.symbols[formula]; isKnown {
		return size
	}
	letter := "N"
	if countsEdges {
		letter = "E"
	}
	name := letter
	for n := 2; slices.ContainsFunc(e.Inputs, func(in *tensor.Node) bool { return in.Name == name }); n++ {
		name = fmt.Sprint(letter, n)
	}
	size := e.Symbol(name)
	const longestSample = 500
	sample := min(max(e.example(described), 2), longestSample)
	defer func() {
		e.symbols[formula] = size
		e.Samples[size.Atoms()[0].Position] = sample
	}()

	// PyTorch traced with lengths from 2 up, and takes shorter lengths as well.
	const mostLength = 1 << 31
	if match := plainSymbol.FindStringSubmatch(formula); match != nil {
		e.examples[match[1]] = e.example(described)
		bounds := e.program.Ranges[match[1]]
		complaint := fmt.Sprintf("the model was exported for axis %d of %s to be", axis, Printable(input))
		if least := int(min(bounds.Least, mostLength)); least > 2 {
			sample = max(sample, least)
			isLongEnough := e.Integer(least-1).Compute(flow.Less, e.Length(size))
			isLongEnough.Check(fmt.Sprintf("%s at least %d long", complaint, least))
		}
		if bounds.Most != nil && *bounds.Most < mostLength {
			most := int(max(*bounds.Most, 0))
			isShortEnough := e.Length(size).Compute(flow.Less, e.Integer(most+1))
			isShortEnough.Check(fmt.Sprintf("%s at most %d long", complaint, most))
		}
	}
	return size
}

func (e *entry) addWeight(port *Port, spec map[string]inputSpec, meta tensorfile.Meta) {
	port.Name = cmp.Or(spec["parameter"].Parameter, spec["buffer"].Buffer, spec["tensor_constant"].Constant, port.Name)
	w := Weight{Tensor: e.file.Tensors[port.Name]}
	w.IsParameter = spec["parameter"].Parameter != "" && port.Type.IsFloat()
	w.isFrozen = !meta.RequiresGrad
	w.IsInStateDict = w.Tensor != nil
	if w.Tensor == nil {
		w.Tensor = e.file.Constants[port.Name]
	}
	if w.Tensor == nil {
		tensor.Fail("the file has no tensor for the input %s of its graph", Printable(port.Name))
	}
	if _, err := w.Tensor.Count(); err != nil {
		tensor.Fail("%s: %w", Printable(port.Name), err)
	}
	agrees := func(n int, size tensorfile.Integer) bool { return n == size.Constant }
	if !slices.EqualFunc(w.Tensor.Dims, meta.Sizes, agrees) {
		tensor.Fail("%s has the shape %v, which is not the one in the graph", Printable(port.Name), w.Tensor.Dims)
	}
	isTied := func(other Weight) bool { return other.Tensor.Is(w.Tensor) && other.Type == port.Type }
	if tied := slices.IndexFunc(e.Weights, isTied); tied >= 0 {
		port.Node = e.Weights[tied].Node
	} else {
		port.Node = e.Input(Printable(port.Name), port.inputTypes(), fixed(w.Tensor.Dims)...)
	}
	w.Port = *port
	e.Weights = append(e.Weights, w)
}

func fixed(lengths []int) (dims []tensor.Size) {
	for _, n := range lengths {
		dims = append(dims, tensor.Fixed(n))
	}
	return dims
}

// DistinctWeights returns the weights, with only the first of each set of tied weights.
func (m *Model) DistinctWeights() (distinct []Weight) {
	for _, w := range m.Weights {
		if len(distinct) == 0 || w.Node.Position > distinct[len(distinct)-1].Node.Position {
			distinct = append(distinct, w)
		}
	}
	return distinct
}

// Nodes returns the node of each port.
func Nodes(ports []Port) (nodes []*tensor.Node) {
	for _, p := range ports {
		nodes = append(nodes, p.Node)
	}
	return nodes
}
