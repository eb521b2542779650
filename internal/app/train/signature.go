package train

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
)

// A role says what a batch gives an input of a model.
type role uint8

const (
	// ownFile is an array under the input's name.
	ownFile role = iota
	features
	edgeList
	pairList
	// These are a pairList as two vectors.
	pairSources
	pairDestinations
	nodeNumbers
	// nodeOwners is PyG's batch, and nodeOffsets its ptr.
	nodeOwners
	nodeOffsets
	nodeCount
	exampleCount
)

type input struct {
	model.Port
	role role
}

// A signature is what a model takes and gives.
type signature struct {
	inputs []input
	// rows and width are the output's. Each is -1 if it may vary.
	rows, width int
	dtype       ndarray.DType
}

// builtIn is that of a stack of layers, which gets the width that the data ask for.
var builtIn = signature{rows: -1, width: -1, dtype: ndarray.F32, inputs: []input{
	{model.Port{Name: "features", DType: ndarray.F32, Dims: []int{-1, -1}}, features},
	{model.Port{Name: "edges", DType: ndarray.I64, Dims: []int{2, -1}}, edgeList},
}}

var (
	pairsName   = regexp.MustCompile(`label|pair|link|candidate|query|supervision`)
	numbersName = regexp.MustCompile(`^(n_id|(node_)?(ids?|idx|index|indices)|nodes)$`)
	ownersName  = regexp.MustCompile(`^(batch|graph)(_(index|idx|ids?|vec|vector))?$`)
	sourcesName = regexp.MustCompile(`^(src|sources?|row|heads?|u)(_(ids?|idx|index|nodes))?$`)
	targetsName = regexp.MustCompile(`^(dst|targets?|col|tails?|v)(_(ids?|idx|index|nodes))?$`)
	nodesName   = regexp.MustCompile(`node`)
)

func isPairs(p model.Port) bool { return p.DType == ndarray.I64 && len(p.Dims) == 2 && p.Dims[0] == 2 }

// signatureOf reads each input's role from its shape and its name. The task may be empty.
func signatureOf(m *model.Trainable, output string, task Task) (s signature, err error) {
	outputs := m.Outputs()
	i := slices.IndexFunc(outputs, func(p model.Port) bool { return p.Name == output || output == "" })
	if i < 0 || len(outputs[i].Dims) == 0 {
		return s, fmt.Errorf("the model has no output %s with a row for each example; edgewise info lists them", output)
	}
	if outputs[i].DType == ndarray.I64 {
		return s, fmt.Errorf("the output %s holds integers, and has no gradient; export the scores", outputs[i].Name)
	}
	s.rows, s.width, s.dtype = outputs[i].Dims[0], 1, outputs[i].DType
	for _, n := range outputs[i].Dims[1:] {
		if s.width *= n; n < 0 {
			return s, fmt.Errorf("the width of the output %s varies, want one that is fixed", outputs[i].Name)
		}
	}

	var lists []int
	for i, p := range m.Inputs() {
		s.inputs = append(s.inputs, input{p, roleOf(p)})
		if isPairs(p) && s.inputs[i].role == ownFile {
			lists = append(lists, i)
		}
	}
	if _, hasPairs := s.find(pairList); task == Links && !hasPairs && len(lists) == 2 && s.width <= 1 {
		s.inputs[lists[1]].role, lists = pairList, lists[:1]
	}
	for _, i := range lists {
		if len(lists) == 1 || s.inputs[i].Name == "edge_index" {
			s.inputs[i].role = edgeList
		}
	}
	s.findPairEnds()
	return s, s.checkPairs()
}

// findPairEnds needs a list of edges beside them, or they would be the edges themselves.
func (s signature) findPairEnds() {
	named := func(pattern *regexp.Regexp) int {
		return slices.IndexFunc(s.inputs, func(in input) bool {
			return in.DType == ndarray.I64 && len(in.Dims) == 1 && pattern.MatchString(itemName(in.Name))
		})
	}
	if src, dst := named(sourcesName), named(targetsName); min(src, dst) >= 0 && s.takes(edgeList) {
		s.inputs[src].role, s.inputs[dst].role = pairSources, pairDestinations
	}
}

// decodes reports whether the model scores pairs itself.
func (s signature) decodes() bool { return s.takes(pairList) || s.takes(pairSources) }

func roleOf(p model.Port) role {
	switch name := itemName(p.Name); {
	case name == "x" || name == "features":
		return features
	case p.DType != ndarray.I64:
	case isPairs(p) && pairsName.MatchString(name):
		return pairList
	case len(p.Dims) == 0 && nodesName.MatchString(name):
		return nodeCount
	case len(p.Dims) == 0:
		return exampleCount
	case len(p.Dims) > 1:
	case ownersName.MatchString(name):
		return nodeOwners
	case name == "ptr":
		return nodeOffsets
	case numbersName.MatchString(name):
		return nodeNumbers
	}
	return ownFile
}

func (s signature) checkPairs() error {
	pairs := slices.DeleteFunc(slices.Clone(s.inputs), func(in input) bool { return in.role != pairList })
	if len(pairs) > 1 {
		return fmt.Errorf("both %s and %s look like pairs to score; export a model that takes positives and "+
			"negatives in one list, or the encoder alone", pairs[0].Name, pairs[1].Name)
	}
	return nil
}

func (s signature) find(r role) (in input, isFound bool) {
	if i := slices.IndexFunc(s.inputs, func(in input) bool { return in.role == r }); i >= 0 {
		return s.inputs[i], true
	}
	return input{}, false
}

func (s signature) takes(r role) bool {
	_, isFound := s.find(r)
	return isFound
}

// settleTask returns the given one, or else the one that the inputs are for.
func (s signature) settleTask(given Task) (Task, error) {
	switch {
	case s.decodes() && cmp.Or(given, Links) != Links:
		return "", errors.New("the model takes pairs of nodes to score, which is for --task link")
	case s.decodes():
		return Links, nil
	case given == "" && (s.takes(nodeOwners) || s.takes(nodeOffsets)):
		return Graphs, nil
	case given == Graphs && s.width > 0 && s.rows != 1 && !s.takes(nodeOwners) && !s.takes(nodeOffsets):
		return "", errors.New("the model has no input called batch or ptr, so it cannot pool the nodes of each graph")
	}
	return cmp.Or(given, Nodes), nil
}
