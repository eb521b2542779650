package train

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/nn"
)

// exported is a network from PyTorch.
type exported struct {
	*model.Trainer
	data      *Dataset
	signature signature
	seed      uint64
	// sparse is set if the features are best taken so, and allEntries once a batch has had them all.
	sparse     *sparseMatrix
	allEntries *model.Sparse
}

// NewExported returns a trainer for the model that a loader has read a data set for.
func NewExported(l *Loader, o Options) (*Trainer, error) {
	d, m := &l.data, l.Model
	if err := l.checkBatches(o); err != nil {
		return nil, err
	}
	weights, err := o.weightsFor(d, l.signature.width)
	if err != nil {
		return nil, err
	}
	n := &exported{data: d, signature: l.signature, seed: o.Seed}
	n.Trainer, err = m.NewTrainer(model.TrainerConfig{
		Loss: d.Loss, Weights: weights, Output: l.Output, Threads: o.Threads,
		Trim: o.Fanouts != nil, Varies: o.Fanouts != nil || d.Task == Graphs,
	})
	if err != nil {
		return nil, err
	}
	n.SetSeed(0)
	if in, isTaken := l.signature.find(features); isTaken {
		if sparse := sparseOf(d.Features); sparse != nil && m.TakesSparse(in.Name) {
			n.sparse = sparse
		}
	}
	return newTrainer(d, n, m.Store(), l.signature.rows, o)
}

// checkBatches finds what keeps a model from taking parts of the data set.
func (l *Loader) checkBatches(o Options) error {
	d, isCut := &l.data, l.data.Task == Graphs || o.Fanouts != nil
	if o.Fanouts != nil && d.Graph == nil {
		return errors.New("--fanouts needs a model with one list of edges")
	}
	hasNodeRows := false
	for _, in := range l.signature.inputs {
		per, axis := d.columns[in.Name].per, 0
		isOfNodes := in.role == features || in.role == nodeNumbers || per == perNode
		hasNodeRows = hasNodeRows || isOfNodes
		if isPairs(in.Port) {
			axis = 1
		}
		varies := isCut && (isOfNodes || per == perEdge || in.role == edgeList) ||
			d.Task == Links && (in.role == pairList || in.role == edgeList)
		switch {
		case isCut && in.role == ownFile && isPairs(in.Port):
			return fmt.Errorf("the model has a further list of edges, %s, so it can train only on the whole graph", in.Name)
		case varies && in.Dims[axis] >= 0 && (isCut || in.role == pairList || !l.keepsEdges(in.Dims[axis])):
			return fmt.Errorf("the model was exported for exactly %d entries in %s, and batches differ in size; "+
				"export it with dynamic_shapes={%q: {%d: Dim.AUTO}, ...}", in.Dims[axis], in.Name, in.Name, axis)
		}
	}
	if isCut && !hasNodeRows {
		return errors.New("the model has no input with a row for each node, such as x or n_id, so it cannot tell " +
			"which nodes a batch has")
	}
	return nil
}

// keepsEdges reports whether all parts of a link task see so many.
func (l *Loader) keepsEdges(count int) bool {
	return len(l.data.views[Training].edges) == count && len(l.data.views[Test].edges) == count
}

// SetSeed adds the run's own, since the model's store has none.
func (n *exported) SetSeed(seed uint64) { n.Trainer.SetSeed(n.seed<<32 + seed) }

func (n *exported) gradients() nn.Gradients { return n }

type exportedBatch struct {
	trainer *model.Trainer
	model.Batch
}

func (b exportedBatch) learn(ctx context.Context) (float64, error) {
	return b.trainer.Gradient(ctx, b.Batch)
}

func (b exportedBatch) score(ctx context.Context) (*ndarray.Array, error) {
	return b.trainer.Scores(ctx, b.Batch)
}

func (n *exported) feed(b *batch, l *lane) (_ computation, err error) {
	given := model.Batch{Targets: b.targets}
	switch {
	case b.rows != nil:
		given.Rows, err = ndarray.From(b.rows)
	case b.src != nil && !n.signature.decodes():
		given.Pairs, err = pairArray(b.src, b.dst)
	}
	for i := 0; i < len(n.signature.inputs) && err == nil; i++ {
		switch in := n.signature.inputs[i]; {
		case in.role == edgeList:
			given.Inputs = append(given.Inputs, model.Graph(in.Name, b.graph))
		case in.role == features && n.sparse != nil:
			given.Sparse, err = n.entries(in.Name, b.nodes)
		default:
			var a *ndarray.Array
			a, err = n.array(in, b, l.room(in.Name))
			given.Inputs = append(given.Inputs, model.Array(in.Name, a))
		}
	}
	return exportedBatch{n.Trainer, given}, err
}

func (n *exported) entries(name string, nodes []int) (*model.Sparse, error) {
	if nodes == nil && n.allEntries != nil {
		return n.allEntries, nil
	}
	rows, columns, values := n.sparse.entries(nodes)
	s := &model.Sparse{Name: name, NumRows: n.countNodes(nodes)}
	var placesErr, valuesErr error
	s.Places, placesErr = ndarray.From(append(rows, columns...), 2, len(values))
	s.Values, valuesErr = ndarray.From(values)
	if nodes == nil {
		n.allEntries = s
	}
	return s, cmp.Or(placesErr, valuesErr)
}

func (n *exported) countNodes(nodes []int) int {
	if nodes == nil {
		return n.data.numNodes
	}
	return len(nodes)
}

func (n *exported) array(in input, b *batch, r *room) (*ndarray.Array, error) {
	if c, hasFile := n.data.columns[in.Name]; hasFile {
		if c.per == perGraph {
			return takeRows(r, c.Array, b.graphs)
		}
		return takeRows(r, c.Array, [...][]int{perNothing: nil, perNode: b.nodes, perEdge: b.edges}[c.per])
	}

	nodes := n.countNodes(b.nodes)
	switch in.role {
	case features:
		return takeRows(r, n.data.Features, b.nodes)
	case pairList:
		return pairArray(b.src, b.dst)
	case pairSources:
		return ndarray.From(recast[int64](b.src))
	case pairDestinations:
		return ndarray.From(recast[int64](b.dst))
	case nodeNumbers:
		if b.nodes == nil {
			return ndarray.From(upTo[int64](nodes))
		}
		return ndarray.From(recast[int64](b.nodes))
	case nodeCount:
		return ndarray.Full(ndarray.I64, float64(nodes))
	}
	return n.describeGraphs(in.role, b, nodes)
}

// describeGraphs takes a batch of nodes or links for one graph, unless the data set says otherwise.
func (n *exported) describeGraphs(r role, b *batch, nodes int) (*ndarray.Array, error) {
	isOne := b.graphs == nil
	switch {
	case r == nodeOwners && isOne:
		return ndarray.Zeros(ndarray.I64, nodes)
	case r == nodeOwners:
		return ndarray.From(b.owners)
	case r == nodeOffsets && isOne:
		return ndarray.From([]int64{0, int64(nodes)})
	case r == nodeOffsets:
		return ndarray.From(b.offsets)
	case !isOne:
		return ndarray.Full(ndarray.I64, float64(len(b.graphs)))
	case len(n.data.owners) > 0:
		return ndarray.Full(ndarray.I64, float64(slices.Max(n.data.owners)+1))
	case n.signature.takes(nodeOwners):
		return ndarray.Full(ndarray.I64, 1)
	case b.blocks != nil: // It is NeighborLoader's batch_size.
		return ndarray.Full(ndarray.I64, float64(b.blocks[len(b.blocks)-1].Graph.NumDst()))
	}
	return ndarray.Full(ndarray.I64, float64(nodes))
}
