package train

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/binding"
	"github.com/edgewise/edgewise/cmd/edgewise/internal/dataset"
	"github.com/edgewise/edgewise/cmd/edgewise/internal/signature"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
)

// A Task says what the examples are.
type Task string

// The tasks. Edges is for a model with an output on the edges that pass its messages.
const (
	Nodes  Task = "node"
	Edges  Task = "edge"
	Links  Task = "link"
	Graphs Task = "graph"
)

// A Part is the training, validation or test set.
type Part = dataset.Part

// The parts.
const (
	Training   = dataset.Training
	Validation = dataset.Validation
	Test       = dataset.Test
	numParts   = dataset.NumParts
)

// Config says what is to be learnt. What it leaves open follows from the model and the data.
type Config struct {
	Task Task
	Loss model.Loss
	// Output names the model's output that is trained.
	Output string
	// Relation names the one whose links are predicted.
	Relation string
	// TimeColumn names the edges' column of times, or is "none".
	TimeColumn string
	// Inputs are assignments NAME=FILE, for the model's inputs, the labels or the split.
	Inputs []string
}

// A Problem is a model's inputs, and examples to learn from: nodes, edges, pairs of nodes, or small graphs.
type Problem struct {
	Config
	// Parts lists the examples of each.
	Parts [numParts][]int

	// model is nil for a stack, which is built once the widths are known.
	model *model.Trainable
	data  *binding.Binding
	// output is the place of the trained output. dstOutput is the output for the destinations of an encoder's pairs.
	output, dstOutput int
	labels
	// links is nil unless the examples are links or edges.
	links *links
}

// Prepare loads what a model needs from a data set. A nil model stands for a built-in stack.
func Prepare(m *model.Trainable, catalog *dataset.Catalog, c Config) (p *Problem, err error) {
	p = &Problem{Config: c, model: m}
	s := stackSignature(c.Task)
	if m != nil {
		s, err = signature.Of(m.Model)
		if err != nil {
			return nil, err
		}
	}
	if err := p.bind(s, catalog); err != nil {
		return nil, err
	}
	if err := p.chooseOutput(); err != nil {
		return nil, err
	}
	if err := p.settleTask(); err != nil {
		return nil, err
	}

	if p.Task == Links || p.Task == Edges {
		err = p.loadLinks()
	} else {
		err = p.loadExamples()
	}
	if err != nil && m == nil && c.Task == "" && catalog.HasGraphs() {
		err = fmt.Errorf("%w; for labels of whole graphs, give --task graph", err)
	}
	if err := cmp.Or(err, catalog.CheckLabelColumn()); err != nil {
		return nil, err
	}
	p.noteWhatIsIgnored()
	return p, p.checkClasses()
}

func (p *Problem) note(about, format string, args ...any) {
	p.data.Catalog.Note(cmp.Or(about, "the data"), fmt.Sprintf(format, args...))
}

// bind also takes the assignments that are for no input: labels, splits and lists of links.
func (p *Problem) bind(s *signature.Signature, catalog *dataset.Catalog) error {
	b, others, err := binding.New(s, catalog, binding.InBatches, p.Inputs)
	if err != nil {
		return err
	}
	p.data = b
	if p.model == nil { // A stack's inputs have no names of the user's choosing, so the usual ones keep their order.
		b.Request.Columns[0].Names = dataset.FeatureNames
		b.Request.Lists[0].Names = dataset.EdgeNames
	}
	for _, a := range others {
		it := dataset.ItemAt(a.Name, a.File)
		replaced, isKnown := replacedBy(it.Name)
		if !isKnown {
			return fmt.Errorf("%w, and training also takes labels, split, train, val, test and their like",
				b.NoInput(a))
		}
		catalog.Replace(it, replaced)
		if err := catalog.Unpack(it); err != nil {
			return err
		}
	}
	return nil
}

// replacedBy returns a test for the items that one of the given name takes the place of.
func replacedBy(name string) (isReplaced func(other string) bool, isKnown bool) {
	isSplit := func(name string) bool {
		_, isPart := dataset.PartNames.Find(name)
		return isPart || slices.Contains(dataset.SplitNames, name)
	}
	if slices.Contains(dataset.SplitNames, name) {
		return isSplit, true
	}
	for _, patterns := range []dataset.PartPatterns{dataset.PartNames, partPairs, partNegatives, partLabels} {
		if part, isFound := patterns.Find(name); isFound {
			return patterns[part].MatchString, true
		}
	}
	for _, names := range [][]string{
		dataset.LabelNames, dataset.TimeNames, dataset.EdgeNames, dataset.PairNames, pairLabelNames, {"batch", "ptr"},
	} {
		if slices.Contains(names, name) {
			return func(other string) bool { return slices.Contains(names, other) }, true
		}
	}
	return nil, false
}

func (p *Problem) chooseOutput() error {
	outputs := p.data.Outputs
	p.output = slices.IndexFunc(outputs, func(out signature.Output) bool { return out.Name == p.Output })
	if p.Output == "" { // A model that scores pairs may return its embeddings first.
		isOnPairs := func(out signature.Output) bool { return out.Rows.Place == signature.Pairs }
		p.output = max(slices.IndexFunc(outputs, isOnPairs), 0)
	}
	if p.output < 0 {
		return fmt.Errorf("the model has no output %s; edgewise info lists them", p.Output)
	}
	p.dstOutput = p.output
	switch out := outputs[p.output]; {
	case len(out.Dims) == 0:
		return fmt.Errorf("the model has no output %s with a row for each example; edgewise info lists them", p.Output)
	case out.DType == ndarray.I64:
		return fmt.Errorf("the output %s holds integers, and has no gradient; export the scores", out.Name)
	case p.model != nil && slices.Contains(out.Dims[1:], -1):
		return fmt.Errorf("the width of the output %s varies, want one that is fixed", out.Name)
	}
	return nil
}

func (p *Problem) trained() signature.Output { return p.data.Outputs[p.output] }

// decodes reports whether the model scores pairs itself.
func (p *Problem) decodes() bool { return p.trained().Rows.Place == signature.Pairs }

// width returns the number of the model's scores for each example, or -1 if that is to follow from the labels.
func (p *Problem) width() int {
	switch {
	case p.Task == Links && !p.decodes(): // An encoder's score is a dot product.
		return 1
	case slices.Contains(p.trained().Dims[1:], -1):
		return -1
	}
	width := 1
	for _, length := range p.trained().Dims[1:] {
		width *= length
	}
	return width
}

// onlyTasks has the task that an output's rows allow. An output on nodes serves for nodes and for links.
var onlyTasks = map[signature.Place]Task{signature.Edges: Edges, signature.Pairs: Links, signature.Graphs: Graphs}

// settleTask goes by what the output's rows stand for.
func (p *Problem) settleTask() error {
	out := p.trained()
	natural := onlyTasks[out.Rows.Place]
	isOneRow := out.Rows.Place == signature.Shared && out.Dims[0] == 1
	if isOneRow {
		natural = Graphs
	}
	p.Task = cmp.Or(p.Task, natural, Nodes)

	if err := p.checkPairs(); err != nil {
		return err
	}
	switch {
	case natural == Links && p.Task != Links:
		return errors.New("the model takes pairs of nodes to score, which is for --task link")
	case natural != "" && p.Task != natural:
		return fmt.Errorf("the output %s has a row for each %s, which is for --task %[2]s", out.Name, natural)
	case natural == "" && p.Task == Graphs:
		return errors.New("the model has no input called batch or ptr by which it pools the nodes of each graph")
	case natural == "" && p.Task == Edges:
		return fmt.Errorf("the output %s has no row for each edge; --task link scores pairs of nodes", out.Name)
	case len(p.data.Kinds) == 0:
		return errors.New("the model has no input with a row for each node")
	case p.Relation != "" && p.Task != Links:
		return errors.New("--relation is for --task link")
	case p.Loss == model.BPR && p.Task != Links:
		return errors.New("--loss bpr ranks links, so it is for --task link")
	}
	return nil
}

// checkPairs makes sure that the model's inputs on pairs are one list, which a batch can fill.
func (p *Problem) checkPairs() error {
	var names []string
	roles := map[signature.Role]int{}
	for i, in := range p.data.Inputs {
		if in.Rows.Place == signature.Pairs && in.Role != signature.Column && in.Role != signature.Count {
			names = append(names, p.data.NameOf(i))
			roles[in.Role]++
		}
	}
	hasTwoEnds := len(names) == 2 && roles[signature.Sources] == 1 && roles[signature.Destinations] == 1
	isOneList := len(p.data.Pairs) == 1 && (hasTwoEnds || len(names) == 1 && roles[signature.List] == 1)
	switch {
	case names == nil:
		return nil
	case !isOneList:
		return fmt.Errorf("the model picks the rows to score by %s; export one that takes positives and negatives "+
			"in one list of pairs, or the encoder alone", strings.Join(names, " and "))
	case !p.decodes():
		return fmt.Errorf("the model takes the pairs %s, and its output %s has no row for each",
			names[0], p.trained().Name)
	}
	return nil
}

func (p *Problem) noteWhatIsIgnored() {
	outputs := p.data.Outputs
	if len(outputs) > 1 && p.Output == "" && p.dstOutput == p.output {
		p.note("the model", "%s is trained, of %d outputs; --output picks another",
			outputs[p.output].Name, len(outputs))
	}
	for r := range p.data.Relations {
		list := p.data.Set.Lists[r]
		isOnEdges := func(in signature.Input) bool {
			return in.Role == signature.Column && in.Rows == signature.Rows{Place: signature.Edges, Of: r}
		}
		if list != nil && list.WeightsErr == nil && !list.IsDerived && !slices.ContainsFunc(p.data.Inputs, isOnEdges) {
			p.note(list.Source, "the model ignores the file's weights")
		}
	}
}

// String gives the sizes.
func (p *Problem) String() string {
	set := p.data.Set
	var sizes []string
	for k, kind := range set.Kinds {
		name := ""
		if len(set.Kinds) > 1 {
			name = cmp.Or(kind.Name, fmt.Sprint("kind ", k+1)) + " "
		}
		sizes = append(sizes, fmt.Sprintf("%d %snodes", kind.Count, name))
	}
	edges := 0
	for _, list := range set.Lists[:len(p.data.Relations)] {
		if list != nil {
			edges += len(list.Src)
		}
	}

	text := fmt.Sprintf("a graph with %s and %d edges", strings.Join(sizes, ", "), edges)
	if p.Task != Nodes {
		text += fmt.Sprintf(", %d %ss to train on", len(p.Parts[Training]), p.Task)
	}
	return text + p.labels.String()
}
