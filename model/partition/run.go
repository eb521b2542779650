package partition

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/internal/tensor/cut"
	"github.com/edgewise/edgewise/ndarray"
)

// Task is one step of one partition, with the data of the blocks that were sent to it.
type Task struct {
	Step, Partition int
	// Held has the blocks of the kinds [Input] and [State], and Rows the others. Each is read once, and Held first.
	// Either may be nil if there are none. They are not changed, and must not change during the call.
	Held, Rows iter.Seq[[]byte]
}

// Result is the output for a partition's nodes, in the order of their shards and rows.
type Result struct {
	// Integers holds the ids if all of the graph's are int64, and otherwise Strings does. The other is nil.
	Integers []int64
	Strings  []string
	// Output has the shape [nodes, width], and the type f32, f64 or i64.
	Output *ndarray.Array
}

// Run does a task. Each partition needs each step, even if it has no nodes. Only the last step has a result.
//
// A repeated id, or an edge to an unknown one, is an error that names its shard and its row. In text, that is the line.
func (p *Plan) Run(ctx context.Context, t Task, send func(Block) error) (*Result, error) {
	out, err := p.newOutbox(ctx, send)
	if err != nil {
		return nil, fault.Invalid(err)
	}
	if t.Step < 0 || t.Step >= p.Steps() || t.Partition < 0 || t.Partition >= p.graph.Partitions {
		return nil, fault.Errorf("there is no step %d of partition %d in the plan", t.Step, t.Partition)
	}

	w := &work{
		outbox: out, number: t.Step, partition: t.Partition, step: p.cut.Steps[t.Step], stream: orNone(t.Rows),
		store: map[*cut.Value][]byte{}, folds: map[*cut.Value]*accumulator{},
	}
	result, err := w.run(orNone(t.Held))
	err = cmp.Or(fault.Foreign(w.err), fault.Invalid(err))
	if err != nil {
		return nil, err
	}
	return result, nil
}

func orNone(blocks iter.Seq[[]byte]) iter.Seq[[]byte] {
	if blocks == nil {
		return func(func([]byte) bool) {}
	}
	return blocks
}

// work is a task in progress.
type work struct {
	*outbox
	number, partition int
	step              *cut.Step
	inbox             inbox
	stream            iter.Seq[[]byte]

	nodes     int
	ids       []byte
	directory directory
	tiles     [cut.Own + 1][]tile
	borders   [cut.Own][]border
	edges     edgeList

	// store holds the rows of each value that the step has so far.
	store map[*cut.Value][]byte
	folds map[*cut.Value]*accumulator
	// kept holds the far rows of each tile, if a later pass needs them again.
	kept [cut.Own]map[tileName][]byte
}

func (w *work) run(held iter.Seq[[]byte]) (_ *Result, err error) {
	w.inbox, err = w.plan.receive(held, w.number, w.partition)
	if err != nil {
		return nil, err
	}
	load := w.loadState
	if w.number == 0 {
		load = w.loadShards
	}
	if err := load(); err != nil {
		return nil, err
	}
	w.directory = nil

	for pass := range w.step.Passes {
		if err := cmp.Or(w.err, w.runPass(pass)); err != nil {
			return nil, err
		}
	}
	if w.isLast() {
		return w.result()
	}
	return nil, w.handOn()
}

func (w *work) isLast() bool { return w.number == w.plan.Steps()-1 }

func (w *work) loadShards() error {
	if err := w.loadNodes(); err != nil {
		return err
	}
	return w.arrangeEdges()
}

func (w *work) loadState() error {
	count, err := w.inbox.take(label{topic: nodeCount})
	w.nodes = (&reader{data: count}).int()
	if err == nil && (w.number == 1 || w.isLast()) {
		w.ids, err = w.inbox.take(label{topic: nodeIDs})
	}
	if err == nil && w.number == 1 {
		err = w.resolveArrivals()
	}

	// The second step has just made the pulled tiles and the pushed borders.
	for at := cut.Pulled; at <= cut.Own && err == nil; at++ {
		if w.plan.needsTiles(w.number, at) && (w.number > 1 || at != cut.Pulled) {
			err = w.loadTiles(at)
		}
		if err == nil && w.plan.needsBorders(w.number, at) && (w.number > 1 || at != cut.Pushed) {
			err = w.loadBorders(at)
		}
	}
	for i := 0; i < len(w.step.Carried) && err == nil; i++ {
		w.store[w.step.Carried[i]], err = w.inbox.take(label{topic: carried, number: i})
	}
	if err != nil {
		return err
	}
	return w.loadSpills()
}

// loadSpills joins the partial results that the step before has left.
func (w *work) loadSpills() error {
	for i, v := range w.plan.cut.Steps[w.number-1].Spills {
		fold, err := w.fold(v)
		if err != nil {
			return err
		}
		for _, from := range w.sharers(v) {
			partial, err := w.inbox.take(label{topic: spilled, from: from, number: i})
			if err != nil {
				return err
			}
			fold.addWide(nil, partial)
		}
	}
	return nil
}

// sharers returns the partitions that have a part in the same rows of a value.
func (w *work) sharers(v *cut.Value) (partitions []int) {
	for partition := range w.plan.graph.Partitions {
		if v.IsShared || partition == w.partition {
			partitions = append(partitions, partition)
		}
	}
	return partitions
}

func (w *work) fold(v *cut.Value) (a *accumulator, err error) {
	if w.folds[v] == nil {
		w.folds[v], err = newAccumulator(v, w.nodes)
	}
	return w.folds[v], err
}

// handOn sends what later steps need.
func (w *work) handOn() error {
	for _, step := range slices.Sorted(maps.Keys(w.step.Carries)) {
		for _, v := range w.step.Carries[step] {
			number := slices.Index(w.plan.cut.Steps[step].Carried, v)
			w.send(step, w.partition, label{topic: carried, number: number}, w.store[v])
		}
	}
	for i, v := range w.step.Spills {
		fold, err := w.fold(v)
		if err != nil {
			return err
		}
		for _, to := range w.sharers(v) {
			w.send(w.number+1, to, label{topic: spilled, from: w.partition, number: i}, fold.data)
		}
	}

	var message []byte
	for at, values := range w.plan.cut.Steps[w.number+1].Far {
		for i := 0; i < len(w.borders[at]) && len(values) > 0; i++ {
			b := w.borders[at][i]
			message = message[:0]
			for _, v := range values {
				message = appendRows(message, w.store[v], v.Bytes, b.nodes)
			}
			w.send(w.number+1, b.peer, label{farRows, w.partition, b.number, at}, message)
		}
	}
	return nil
}

func (w *work) result() (_ *Result, err error) {
	r := new(Result)
	output := w.plan.cut.Output
	switch rows := w.store[output]; output.Type {
	case dtype.I64:
		r.Output, err = ndarray.From(elementsOf[int64](rows), w.nodes, output.Width)
	case dtype.F64:
		r.Output, err = ndarray.From(elementsOf[float64](rows), w.nodes, output.Width)
	default:
		r.Output, err = ndarray.From(elementsOf[float32](rows), w.nodes, output.Width)
	}
	if err != nil {
		return nil, err
	}

	for range w.inbox.about(stringIDs) {
		r.Strings = make([]string, 0, w.nodes)
		for node := range w.eachID {
			r.Strings = append(r.Strings, node.String())
		}
		return r, nil
	}
	r.Integers = make([]int64, 0, w.nodes)
	for node := range w.eachID {
		n, err := strconv.ParseInt(node.String(), 10, 64)
		if err != nil {
			return nil, fmt.Errorf("the id %.80q is no integer: %w", node, errMissing)
		}
		r.Integers = append(r.Integers, n)
	}
	return r, nil
}
