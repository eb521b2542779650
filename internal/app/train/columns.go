package train

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/ndarray"
)

// otherNames lists what the files of PyG's usual inputs are also called.
var otherNames = map[string][]string{
	"edge_attr":   {"edge_features", "edge_feat"},
	"edge_weight": {"edge_weights", "weights"},
	"edge_type":   {"edge_types"},
}

func namesOf(in input) []string {
	name := itemName(in.Name)
	return append([]string{name}, otherNames[name]...)
}

// takesFileWeights reports whether an input gets the weights in the file of the edges.
func (l *Loader) takesFileWeights(in input) bool {
	isNumber := len(in.Dims) == 1 || len(in.Dims) == 2 && in.Dims[1] == 1
	name := itemName(in.Name)
	isOfEdges := strings.Contains(name, "edge") || strings.Contains(name, "weight")
	return in.role == ownFile && in.DType != ndarray.I64 && isNumber && isOfEdges && !l.has(namesOf(in)...)
}

// readColumns reads the inputs that have a file of their own.
func (l *Loader) readColumns() error {
	l.data.columns = map[string]column{}
	for _, in := range l.signature.inputs {
		mayHaveFile := in.role == nodeNumbers || in.role == nodeOwners && l.data.Task != Graphs
		if in.role != ownFile && (!mayHaveFile || !l.has(namesOf(in)...)) {
			continue
		}
		a, err := l.readColumn(in)
		if err == nil {
			a, err = conform(a, in.Port)
		}
		if err != nil {
			return fmt.Errorf("reading the model's input %s: %w", in.Name, err)
		}
		c := column{a, l.unitOf(in, a)}
		if c.per == perNothing && l.data.Graph != nil && strings.HasPrefix(in.Name, "edge_") && !isPairs(in.Port) {
			return fmt.Errorf("%s has %d rows, want one for each of the %d edges", in.Name, rowsOf(a), l.data.Graph.NumEdges())
		}
		l.data.columns[in.Name] = c
		if in.role == nodeOwners {
			l.data.owners, _ = ndarray.Data[int64](a) // It has just been given that type.
		}
	}
	return nil
}

func (l *Loader) readColumn(in input) (*ndarray.Array, error) {
	if l.edges != nil && l.takesFileWeights(in) {
		weights, err := l.edges.Weights()
		if err != nil {
			return nil, fmt.Errorf("there is no %s.*, and %w", itemName(in.Name), err)
		}
		return ndarray.From(weights)
	}
	it, err := l.find(namesOf(in)...)
	if err != nil {
		return nil, err
	}
	if !isPairs(in.Port) {
		return l.array(it)
	}
	edges, err := l.pairsIn(it)
	if err != nil {
		return nil, err
	}
	return pairArray(edges.Src, edges.Dst)
}

// unitOf goes by the number of rows, and by the name where that leaves a doubt.
func (l *Loader) unitOf(in input, a *ndarray.Array) unit {
	d, rows := &l.data, rowsOf(a)
	var fitting []unit
	if rows == d.numNodes {
		fitting = append(fitting, perNode)
	}
	if d.Graph != nil && rows == d.Graph.NumEdges() {
		fitting = append(fitting, perEdge)
	}
	if d.Task == Graphs && rows == d.numExamples() {
		fitting = append(fitting, perGraph)
	}
	switch {
	case len(fitting) == 0 || len(in.Dims) == 0 || isPairs(in.Port):
		return perNothing
	case slices.Contains(fitting, perEdge) && strings.Contains(itemName(in.Name), "edge"):
		return perEdge
	}
	return fitting[0]
}

// pairArray has the shape [2, pairs].
func pairArray(src, dst []int) (*ndarray.Array, error) {
	return ndarray.From(recast[int64](slices.Concat(src, dst)), 2, len(src))
}
