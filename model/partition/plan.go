package partition

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/core/tensorfile"
	"github.com/edgewise/edgewise/internal/frontend/aten"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/internal/sys/opened"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/cut"
)

var errNotOpen = fault.New("partition: the file is nil, or not open")

// MaxPartitions is the most that a plan may have.
const MaxPartitions = 1 << 14

// Graph says how a graph is stored, and how to divide it.
type Graph struct {
	// NodeShards and EdgeShards name the files, for messages. Elsewhere a shard is its place in one of these lists.
	NodeShards, EdgeShards []string
	// Partitions is their number. A hash of its id gives each node one.
	Partitions int
}

// A Plan is a model cut into steps. All workers of a job must make theirs from the same arguments.
// It is safe to share between goroutines.
type Plan struct {
	graph   Graph
	cut     *cut.Plan
	weights map[*tensor.Node]weight
	// seed starts each block's checksum, so that one of a different plan is refused.
	seed uint32
}

type weight struct {
	data []byte
	dims []int
}

var errNoPlan = fault.New("partition: the plan is nil, or not from Cut or Propagate")

func (p *Plan) valid() bool { return p != nil && p.cut != nil }

// Cut plans the named output of a file of torch.export.save, or the first one for an empty name. The file may be closed
// afterwards. The output must have a row for each node, and the model at most one edge list and one kind of nodes.
func Cut(model *formats.File, output string, g Graph) (*Plan, error) {
	if model.Format() == 0 {
		return nil, errNotOpen
	}
	name, tensors := opened.Tensors(model)
	p, err := cutModel(tensors, output, g)
	if err != nil {
		return nil, fault.Errorf("%s: %w", name, err)
	}
	return p, nil
}

func cutModel(tensors *tensorfile.File, output string, g Graph) (*Plan, error) {
	m, err := aten.Lower(tensors)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, result := range m.Results {
		names = append(names, result.Name)
	}
	if output == "" {
		output = names[0]
	}
	if !slices.Contains(names, output) {
		known := aten.Printable(strings.Join(names, ", "))
		return nil, fmt.Errorf("there is no output %q; the model has %s", output, known)
	}

	p, err := newPlan(aten.Nodes(m.Arguments), m.Results[slices.Index(names, output)].Node, g)
	if err != nil {
		return nil, err
	}
	for _, w := range m.DistinctWeights() {
		data, err := w.Tensor.Elements(w.Node.Storage)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", w.Node.Name, err)
		}
		p.weights[w.Node] = weight{data, w.Tensor.Dims}
		p.seed = crc32.Update(p.seed, checksums, data)
	}
	return p, nil
}

func newPlan(arguments []*tensor.Node, output *tensor.Node, g Graph) (*Plan, error) {
	if g.Partitions < 1 || g.Partitions > MaxPartitions {
		return nil, fmt.Errorf("there are %d partitions, want 1 to %d", g.Partitions, MaxPartitions)
	}
	steps, err := cut.Cut(arguments, output, g.Partitions > 1)
	if err != nil {
		return nil, fmt.Errorf("it cannot be cut into partitions: %w", err)
	}

	g.NodeShards = slices.Clone(g.NodeShards)
	g.EdgeShards = slices.Clone(g.EdgeShards)
	p := &Plan{graph: g, cut: steps, weights: map[*tensor.Node]weight{}}
	p.seed = crc32.Checksum(fmt.Append(nil, p, output.Storage, len(g.NodeShards), len(g.EdgeShards)), checksums)
	return p, nil
}

// Steps returns their number, which is at least 2.
func (p *Plan) Steps() int {
	if !p.valid() {
		return 0
	}
	return len(p.cut.Steps)
}

// Senders returns the earlier steps whose blocks a step may get, in ascending order. Only step 0 gets those of shards,
// and blocks of the kind [Rows] come only from the step before.
func (p *Plan) Senders(step int) (senders []int) {
	for from := 0; from < step && step < p.Steps(); from++ {
		if from <= 1 || from == step-1 || p.cut.Steps[from].Carries[step] != nil {
			senders = append(senders, from)
		}
	}
	return senders
}

// String lists the inputs, and what each step receives. Its wording may change.
func (p *Plan) String() string {
	if !p.valid() {
		return "no plan"
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%d steps on %d partitions\n", p.Steps(), p.graph.Partitions)
	for _, in := range p.cut.NodeInputs {
		fmt.Fprintf(&text, "nodes have %s, of width %d\n", in.Name, in.Width)
	}
	for _, in := range p.cut.EdgeInputs {
		fmt.Fprintf(&text, "edges have %s, of width %d\n", in.Name, in.Width)
	}
	for number, step := range p.cut.Steps[1:] {
		fmt.Fprintf(&text, "step %d gets %d bytes for each of its nodes, and %d for each source elsewhere\n",
			number+1, rowBytes(step.Carried), rowBytes(step.Far[cut.Pulled]))
	}
	if p.cut.Pushes {
		fmt.Fprintf(&text, "folding a hub's edges at their sources takes %d bytes for each partition that does it\n",
			p.cut.FarBytes[cut.Pushed])
	}
	return text.String()
}

// rowBytes adds up the rows of some values that are not shared.
func rowBytes(values []*cut.Value) (bytes int) {
	for _, v := range values {
		if !v.IsShared {
			bytes += v.Bytes
		}
	}
	return bytes
}
