package serving

import (
	"context"
	"errors"
	"math"
	"slices"
	"unsafe"

	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/compute/engine"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/topology"
	"github.com/edgewise/edgewise/internal/live"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/internal/sys/mapped"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/unroll"
)

// request is a predictor's memory for one prediction at a time.
type request struct {
	*Predictor
	neighbourhood
	runner *flow.Runner
	// given holds the constants that the runner has, and taken the bytes that it has asked for.
	given *constants
	taken int64
	// targets holds each one's number in the neighbourhood.
	targets []int32
	inputs  []input
	// rows lists those that are being gathered.
	rows []int
}

// input holds what the graph had for a feed.
type input struct {
	integers []int32
	// data is a table's own, or else the rows that were gathered.
	data, gathered []byte
	dims           []int
	entries        entries
}

// Holds implements flow.Holder.
func (*request) Holds(*topology.Graph) bool { return false }

var errMemory = fault.TooLarge(errors.New("the prediction needs more memory than its limit"))

// Predict writes a row for each of the nodes. It appends to sampled the places of those that rest on a sample of edges.
func (p *Predictor) Predict(ctx context.Context, out []byte, sampled, nodes []int) (_ []int, err error) {
	if ctx == nil {
		return nil, errors.New("the context is nil")
	}
	r, isUsed := p.idle.Take(nil)
	if isUsed {
		err = r.predict(ctx, out, nodes)
	}
	// What earlier predictions have left must not count against this one.
	if !isUsed || errors.Is(err, errMemory) {
		if r, err = p.newRequest(); err != nil {
			return nil, err
		}
		err = r.predict(ctx, out, nodes)
	}
	if errors.Is(err, errMemory) {
		return nil, errMemory
	}

	defer p.idle.Put(r)
	for i := 0; err == nil && r.fanout > 0 && i < len(nodes); i++ {
		if r.nodes[0].isInexact[r.targets[i]] {
			sampled = append(sampled, i)
		}
	}
	return sampled, err
}

func (p *Predictor) newRequest() (_ *request, err error) {
	r := &request{Predictor: p, neighbourhood: newNeighbourhood(len(p.kinds), p.routes)}
	r.inputs = make([]input, len(p.feeds))
	r.runner, err = engine.NewRebindingRunner(p.program.Program, r.admit)
	return r, err
}

func (r *request) admit(bytes int) error {
	if r.taken += int64(bytes); r.limits.Bytes > 0 && r.taken > r.limits.Bytes {
		return errMemory
	}
	return nil
}

func (r *request) predict(ctx context.Context, out []byte, nodes []int) (err error) {
	defer mapped.Arm().Catch(&err)
	reading, err := r.collect(ctx, nodes)
	if err != nil {
		return err
	}
	defer reading.End()
	defer r.forget()

	if err := r.feed(); err != nil {
		return err
	}
	if err := r.runner.Run(ctx, r.limits.Threads); err != nil {
		return err
	}

	base, dims := r.runner.Output(0)
	size := strided.Product(r.outputRow) * r.outputType.Size()
	results := unsafe.Slice((*byte)(base), dims[0]*size)
	for i, target := range r.targets {
		copy(out[i*size:], results[int(target)*size:][:size])
	}
	return nil
}

// forget lets go of the graph's memory, which a table leaves behind when it grows.
func (r *request) forget() {
	r.runner.Release()
	for i := range r.inputs {
		r.inputs[i].data = nil
	}
}

// collect halves the edges of the largest hubs until the neighbourhood is within the limit, if it may.
func (r *request) collect(ctx context.Context, nodes []int) (live.Reading, error) {
	for fanout := 0; ; {
		if err := ctx.Err(); err != nil {
			return live.Reading{}, err
		}
		reading := r.graph.Lock()
		largest, err := r.read(ctx, nodes, fanout)
		r.graph.Unlock()
		if err == nil {
			return reading, nil
		}

		reading.End()
		if fanout = min(largest/2, r.limits.Edges); fanout == 0 || !r.limits.SamplesHubs {
			return live.Reading{}, err
		}
	}
}

// read takes all that it needs of one state of the graph. If that has too many edges, it returns the most of one node.
func (r *request) read(ctx context.Context, nodes []int, fanout int) (largest int, err error) {
	if err := index.Check("nodes", nodes, r.Kind().Count()); err != nil {
		return 0, err
	}
	r.targets = r.start(r.targets[:0], nodes, fanout)
	total := 0
	for level := range r.levels {
		added, most := r.measure(level)
		total, largest = total+added, max(largest, most)
		if r.limits.Edges > 0 && total > r.limits.Edges || total >= math.MaxInt32 {
			return largest, graph.ErrTooManyEdges
		}
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		r.grow(level, added)
	}
	if fanout > 0 {
		r.markInexact(r.hops)
	}

	for i := range r.feeds {
		switch f, in := &r.feeds[i], &r.inputs[i]; f.What {
		case unroll.Data:
			in.data = r.tables[i].Data()
		case unroll.Rows:
			in.integers = in.integers[:0]
			for _, member := range r.members(f.Set) {
				in.integers = append(in.integers, r.tables[i].Row(member))
			}
		case unroll.Degrees, unroll.Loops:
			in.integers = r.appendTallies(in.integers[:0], f)
		default:
		}
	}
	return 0, nil
}

// feed gives the runner its inputs.
func (r *request) feed() error {
	current, err := r.current()
	if err != nil {
		return err
	}
	current.set(r.runner, r.given)
	r.given = current

	// This comes first, since gathering changes the rows.
	for i := range r.feeds {
		if r.feeds[i].What == unroll.Data {
			if err := r.feedTable(i); err != nil {
				return err
			}
		}
	}
	for i := range r.feeds {
		switch f := &r.feeds[i]; f.What {
		case unroll.Count:
			flow.SetIntegers(r.runner, i, []int{len(r.members(f.Set))}, nil)
		case unroll.Near:
			r.setList(i, r.edges[f.End.List][f.End.Side].near[:len(r.members(f.Set))])
		case unroll.Far:
			r.setList(i, r.edges[f.End.List][f.End.Side].far[:len(r.members(f.Set))])
		case unroll.Rows, unroll.Degrees, unroll.Loops:
			r.setList(i, r.inputs[i].integers)
		case unroll.EntryRows:
			r.setList(i, r.entriesOf(f).rows)
		case unroll.EntryColumns:
			r.setList(i, r.entriesOf(f).columns)
		case unroll.EntryValues:
			values := r.entriesOf(f).values
			r.runner.SetFloats(i, unsafe.Pointer(unsafe.SliceData(values)), []int{len(values)})
		case unroll.Entries: // It comes before the lists.
			rows, data := r.input(unroll.Rows, f.Of, f.Set).integers, r.input(unroll.Data, f.Of, unroll.Set{}).data
			r.inputs[i].entries.find(data, r.tables[i].RowBytes/r.tables[i].Type.Size(), rows)
		default: // The runner takes a table's height from its shape.
		}
	}
	return nil
}

func (r *request) input(what unroll.What, of *tensor.Node, s unroll.Set) *input {
	return &r.inputs[slices.Index(r.feeds, unroll.Feed{What: what, Of: of, Set: s})]
}

func (r *request) entriesOf(f *unroll.Feed) *entries {
	return &r.input(unroll.Entries, f.Of, f.Set).entries
}

func (r *request) setList(feed int, list []int32) {
	flow.SetIntegers(r.runner, feed, list, []int{len(list)})
}

// feedTable lends floats as they lie. Other rows it gathers, since the runner copies all integers that it gets.
func (r *request) feedTable(feed int) error {
	t, in := r.tables[feed], &r.inputs[feed]
	data := in.data
	if t.Type == dtype.I64 || t.Read != nil {
		if err := r.gather(feed, data); err != nil {
			return err
		}
		data = in.gathered
	}

	in.dims = append(append(in.dims[:0], len(data)/t.RowBytes), t.Dims...)
	if base := unsafe.Pointer(unsafe.SliceData(data)); t.Type == dtype.I64 {
		flow.SetIntegers(r.runner, feed, unsafe.Slice((*int64)(base), len(data)/t.Type.Size()), in.dims)
	} else {
		r.runner.SetFloats(feed, base, in.dims)
	}
	return nil
}

func (r *request) gather(feed int, data []byte) error {
	t, in := r.tables[feed], &r.inputs[feed]
	in.gathered = in.gathered[:0]
	for i := range r.feeds {
		if r.feeds[i].What != unroll.Rows || r.tables[i] != t {
			continue
		}
		rows, first := r.inputs[i].integers, len(in.gathered)/t.RowBytes
		bytes := (first + len(rows)) * t.RowBytes
		if err := r.admit(max(bytes-cap(in.gathered), 0)); err != nil {
			return err
		}
		in.gathered = slices.Grow(in.gathered, bytes-len(in.gathered))[:bytes]

		r.rows = r.rows[:0]
		for k, row := range rows {
			r.rows, rows[k] = append(r.rows, int(row)), int32(first+k)
		}
		if err := readRows(t, data, r.rows, in.gathered[first*t.RowBytes:]); err != nil {
			return err
		}
	}
	return nil
}

func readRows(t *live.Table, data []byte, rows []int, to []byte) error {
	if t.Read != nil {
		return t.Read(rows, to)
	}
	for i, row := range rows {
		copy(to[i*t.RowBytes:], data[row*t.RowBytes:][:t.RowBytes])
	}
	return nil
}
