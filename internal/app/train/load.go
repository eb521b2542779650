package train

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
)

// A Loader reads what a model needs from the files of a folder, by their names and whatever their extensions.
type Loader struct {
	// Model is nil for a stack of layers. Output names the one of its outputs that is trained, if not the first.
	Model  *model.Trainable
	Output string
	// Task and Loss follow from the model and the labels, unless they are set.
	Task Task
	Loss model.Loss

	Limits formats.Options
	Edges  formats.EdgeOptions
	// Features also gives the other tables their TextOptions.
	Features formats.TableOptions
	// Note, if set, is told what was skipped or guessed.
	Note func(path string, notes ...string)
	// Paths lists the files that have been read.
	Paths []string

	data      Dataset
	signature signature
	source    string
	items     []item
	edges     *formats.Edges
}

// The names of the items, with Edgewise's first and then PyG's.
var (
	edgeNames  = []string{"edges", "edge_index"}
	labelNames = []string{"labels", "y", "targets"}
)

// Load is [Loader.Load] with only limits.
func Load(folder string, limits formats.Options) (*Dataset, error) {
	return (&Loader{Limits: limits}).Load(folder)
}

// Load reads a folder or an archive. Without one, it takes [Communities].
func (l *Loader) Load(source string) (d *Dataset, err error) {
	l.signature = builtIn
	if l.Model != nil {
		if l.signature, err = signatureOf(l.Model, l.Output, l.Task); err != nil {
			return nil, err
		}
		if outputs := l.Model.Outputs(); len(outputs) > 1 && l.Output == "" {
			l.note("the model", fmt.Sprintf("%s is trained, the first of %d outputs; --output picks another",
				outputs[0].Name, len(outputs)))
		}
	}
	if l.data.Task, err = l.signature.settleTask(l.Task); err != nil {
		return nil, err
	}
	if source == "" {
		return l.builtInData()
	}

	if err := l.list(source); err != nil {
		return nil, err
	}
	l.settleFeatures()
	examples := map[Task]func() error{Nodes: l.readNodes, Links: l.readLinks, Graphs: l.readGraphs}[l.data.Task]
	for _, read := range []func() error{l.readFeatures, l.readEdges, examples, l.readColumns} {
		if err := read(); err != nil {
			return nil, err
		}
	}
	return &l.data, nil
}

func (l *Loader) builtInData() (*Dataset, error) {
	task := l.data.Task
	if l.Model != nil || task == Graphs || l.Loss != "" {
		return nil, errors.New("it needs --data, since the built-in graph has only the classes of nodes, and their links")
	}
	d, err := Communities()
	if err != nil || task == Nodes {
		return d, err
	}
	l.source = "the built-in graph"
	l.data = Dataset{Task: task, Graph: d.Graph, Features: d.Features, numNodes: d.numNodes}
	return &l.data, l.readLinks()
}

func (l *Loader) note(about string, notes ...string) {
	if l.Note != nil {
		l.Note(about, notes...)
	}
}

func (l *Loader) firstNode() int { return *cmp.Or(l.Edges.FirstNode, new(0)) }

// readRows reads a table whose rows are in the order of the nodes, edges or graphs.
func (l *Loader) readRows(it item, file *formats.File, o formats.TableOptions) (*formats.Table, error) {
	if !file.Format().HasColumns() {
		o = formats.TableOptions{Member: it.member}
	}
	table, err := file.Table(o)
	if err != nil {
		return nil, err
	}
	l.note(it.path, table.Notes...)
	for row, id := range table.IDs {
		if id != strconv.Itoa(row+l.firstNode()) && (table.IDs[0] != "0" || id != strconv.Itoa(row)) {
			return nil, fmt.Errorf("%s: row %d has the id %.40q, but rows in the order of the nodes are needed here; "+
				"EdgeOptions.FirstNode says where they start", it.path, row, id)
		}
	}
	return table, nil
}

// plainTable is how all but the features are read as text. A fill would make up classes.
func (l *Loader) plainTable() formats.TableOptions {
	return formats.TableOptions{TextOptions: l.Features.TextOptions, DType: ndarray.F64}
}

// settleFeatures gives them to a first input under any name, unless it has a file of its own.
func (l *Loader) settleFeatures() {
	inputs := l.signature.inputs
	if !l.signature.takes(features) && len(inputs) > 0 && inputs[0].role == ownFile && !l.has(itemName(inputs[0].Name)) {
		inputs[0].role = features
	}
}

func (l *Loader) readFeatures() error {
	in, isTaken := l.signature.find(features)
	if !isTaken {
		return nil
	}
	names := []string{itemName(in.Name), "features"}
	if l.Model != nil && names[0] != "x" || l.has("edge_index") {
		names = append(names, "x")
	}
	it, err := l.find(names...)
	if err != nil {
		return err
	}

	o := l.Features
	if o.DType = in.DType; in.DType == ndarray.I64 {
		o.DType = ndarray.F64
	}
	a, err := l.arrayWith(it, o)
	if err == nil && (a.Size() == 0 || len(a.Shape()) == 0) {
		err = fmt.Errorf("they have shape %v, want (nodes, width)", a.Shape())
	}
	if err == nil {
		l.data.Features, err = conform(a, in.Port)
	}
	if err != nil {
		return fmt.Errorf("reading the features: %w", err)
	}
	l.data.numNodes = l.data.Features.Shape()[0]
	return nil
}

// conform gives an array an input's type, and adds or drops a last axis of length 1.
func conform(a *ndarray.Array, p model.Port) (fitted *ndarray.Array, err error) {
	switch dims := a.Shape(); {
	case len(dims) == 1 && len(p.Dims) == 2:
		a, err = a.ExpandDims(1)
	case len(dims) == 2 && len(p.Dims) == 1 && dims[1] == 1:
		a, err = a.Squeeze(1)
	}
	if err != nil {
		return nil, err
	}
	// A batch has other rows than the file.
	agrees := func(got, want int) bool { return want < 0 || got == want }
	if dims := a.Shape(); len(dims) != len(p.Dims) || len(dims) > 0 && !slices.EqualFunc(dims[1:], p.Dims[1:], agrees) {
		want := strings.ReplaceAll(fmt.Sprint(p.Dims), "-1", "*")
		return nil, fmt.Errorf("the shape is %v, and the model's %s takes %s", dims, p.Name, want)
	}

	if p.DType == ndarray.I64 {
		values, err := integers(a)
		if err != nil {
			return nil, err
		}
		return ndarray.From(values, a.Shape()...)
	}
	if fitted, err = a.Convert(p.DType); err != nil {
		return nil, err
	}
	return fitted, strided.CheckConverted((*strided.Array)(fitted), (*strided.Array)(a))
}

// edgesIn reads a list of edges, or of pairs.
func (l *Loader) edgesIn(it item, o formats.EdgeOptions) (edges *formats.Edges, err error) {
	o.Member = it.member
	err = l.open(it, func(file *formats.File) (err error) {
		if edges, err = file.Edges(o); err == nil {
			l.note(it.path, edges.Notes...)
		}
		return err
	})
	return edges, err
}

func (l *Loader) readEdges() error {
	in, isTaken := l.signature.find(edgeList)
	if !isTaken && (l.data.Task != Links || !l.has(edgeNames...)) {
		return nil
	}
	names := edgeNames
	if name := itemName(in.Name); isTaken && !slices.Contains(names, name) {
		names = append([]string{name}, names...)
	}
	it, err := l.find(names...)
	if err != nil {
		return err
	}
	if l.edges, err = l.edgesIn(it, l.Edges); err == nil {
		err = l.makeGraph(it)
	}
	if err != nil {
		return fmt.Errorf("reading the edges: %w", err)
	}
	return nil
}

func (l *Loader) makeGraph(it item) (err error) {
	edges, d := l.edges, &l.data
	if _, err := edges.Weights(); err == nil && !slices.ContainsFunc(l.signature.inputs, l.takesFileWeights) {
		l.note(it.path, "the model ignores the file's weights")
	}
	if d.Features == nil {
		if d.numNodes, err = l.countNodes(); err != nil {
			return err
		}
	}
	switch nodes := d.numNodes; {
	case edges.Bipartite || edges.NumSrc != edges.NumDst:
		return errors.New("the graph is bipartite, want one set of nodes")
	case edges.NumSrc > nodes, edges.NumSrc < nodes && (edges.Sized || edges.IDs != nil):
		return fmt.Errorf("the graph has %d nodes, and the features %d rows; "+
			"if it counts its nodes from 1, set EdgeOptions.FirstNode to 1", edges.NumSrc, nodes)
	case edges.NumSrc < nodes:
		l.note(it.path, fmt.Sprintf("the last %d of the %d nodes have no edges", nodes-edges.NumSrc, nodes))
	}
	d.Graph, err = graph.New(d.numNodes, edges.Src, edges.Dst)
	return err
}

// countNodes is for a model without features, whose last nodes may have no edges.
func (l *Loader) countNodes() (int, error) {
	names := map[Task][]string{Nodes: labelNames, Graphs: ownerNames}[l.data.Task]
	if first := l.signature.inputs[0]; first.role == ownFile && !strings.Contains(itemName(first.Name), "edge") {
		names = []string{itemName(first.Name)}
	}
	if !l.has(names...) {
		return l.edges.NumSrc, nil
	}
	it, err := l.find(names...)
	if err != nil {
		return 0, err
	}
	a, err := l.array(it)
	return rowsOf(a), err
}

func rowsOf(a *ndarray.Array) int {
	if len(a.Shape()) == 0 {
		return a.Size()
	}
	return a.Shape()[0]
}

func (l *Loader) readNodes() error {
	if err := l.readTargets(labelNames...); err != nil {
		return err
	}
	d := &l.data
	if d.numNodes = cmp.Or(d.numNodes, d.numExamples()); d.numExamples() != d.numNodes {
		return fmt.Errorf("reading the labels: want a class, counted from 0, or a target for each of the %d nodes; got %d",
			d.numNodes, d.numExamples())
	}
	return l.readSplit()
}
