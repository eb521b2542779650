package serving

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/live"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/unroll"
)

// request is a program's memory for one neighbourhood at a time.
type request struct {
	*program
	*runner
	neighbourhood
	// collected is the most memory that a neighbourhood has taken.
	collected int
	// targets holds each target's number in the neighbourhood.
	targets []int32
	inputs  []input
	// rows lists the rows that are being gathered.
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

func (g *program) newRequest() (_ *request, err error) {
	r := &request{program: g, neighbourhood: newNeighbourhood(len(g.kinds), g.routes)}
	r.inputs = make([]input, len(g.feeds))
	r.runner, err = g.newRunner()
	return r, err
}

// compute runs the program on the neighbourhood that has been collected.
func (r *request) compute(ctx context.Context) error {
	defer r.forget()
	if err := r.feed(); err != nil {
		return err
	}
	return r.run(ctx)
}

// forget lets go of the graph's memory, which a table leaves behind when it grows.
func (r *request) forget() {
	r.Release()
	for i := range r.inputs {
		r.inputs[i].data = nil
	}
}

// collect halves the edges of the largest hubs until the neighbourhood has no more than so many, if it may.
// The rows that it has found last until the caller ends the reading.
func (r *request) collect(ctx context.Context, nodes []int, mostEdges int) (live.Reading, error) {
	for fanout := 0; ; {
		if err := ctx.Err(); err != nil {
			return live.Reading{}, err
		}
		reading := r.graph.Lock()
		largest, err := r.read(ctx, nodes, fanout, mostEdges)
		r.graph.Unlock()
		if err == nil {
			return reading, nil
		}

		reading.End()
		fanout = min(largest/2, mostEdges)
		if fanout == 0 || !r.limits.SamplesHubs || !errors.Is(err, fault.ErrTooManyEdges) {
			return live.Reading{}, err
		}
	}
}

// read takes all that it needs of one state of the graph. If that has too many edges, it returns the most of one node.
func (r *request) read(ctx context.Context, nodes []int, fanout, mostEdges int) (largest int, err error) {
	if err := index.Check("nodes", nodes, r.kinds[r.kind].Count()); err != nil {
		return 0, err
	}
	r.targets = r.start(r.targets[:0], r.kind, nodes, fanout)
	total := 0
	for level := range r.levels {
		added, most := r.measure(level)
		total += added
		largest = max(largest, most)
		if mostEdges > 0 && total > mostEdges || total >= math.MaxInt32 {
			return largest, fault.ErrTooManyEdges
		}
		if err := cmp.Or(ctx.Err(), r.admitNeighbourhood(total)); err != nil {
			return 0, err
		}
		r.grow(level, added)
	}
	if err := r.admitNeighbourhood(total); err != nil {
		return 0, err
	}
	if fanout > 0 {
		r.markInexact(r.hops)
	}

	for i := range r.feeds {
		switch f, in := &r.feeds[i], &r.inputs[i]; f.What {
		case unroll.Data:
			in.data = r.tableOf[i].Data()
		case unroll.Rows:
			in.integers = in.integers[:0]
			for _, member := range r.members(f.Set) {
				in.integers = append(in.integers, r.tableOf[i].Row(member))
			}
		case unroll.Degrees, unroll.Loops:
			in.integers = r.appendTallies(in.integers[:0], f)
		default:
		}
	}
	return 0, nil
}

// admitNeighbourhood counts so many edges, and the nodes so far, against the limit on memory.
func (r *request) admitNeighbourhood(edges int) error {
	const perEdge, perNode, perArrayEntry = 16, 48, 4
	bytes := perEdge * edges
	for i := range r.nodes {
		bytes += perNode*len(r.nodes[i].IDs) + perArrayEntry*r.nodes[i].ArrayLen()
	}
	more := max(bytes-r.collected, 0)
	r.collected += more
	return r.admit(more)
}

// feed gives the runner its inputs.
func (r *request) feed() error {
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
			flow.SetIntegers(r.Runner, i, []int{len(r.members(f.Set))}, nil)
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
			r.SetFloats(i, unsafe.Pointer(unsafe.SliceData(values)), []int{len(values)})
		case unroll.Entries: // It comes before the lists.
			rows, data := r.input(unroll.Rows, f.Of, f.Set).integers, r.input(unroll.Data, f.Of, unroll.Set{}).data
			r.inputs[i].entries.find(data, r.tableOf[i].RowBytes/r.tableOf[i].Type.Size(), rows)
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
	flow.SetIntegers(r.Runner, feed, list, []int{len(list)})
}

// feedTable lends floats as they lie. Other rows it gathers, since the runner copies all integers that it gets.
func (r *request) feedTable(feed int) error {
	t, in := r.tableOf[feed], &r.inputs[feed]
	data := in.data
	if t.Type == dtype.I64 || t.Read != nil {
		if err := r.gather(feed, data); err != nil {
			return err
		}
		data = in.gathered
	}

	in.dims = append(append(in.dims[:0], len(data)/t.RowBytes), t.Dims...)
	r.SetElements(feed, data, in.dims)
	return nil
}

func (r *request) gather(feed int, data []byte) error {
	t, in := r.tableOf[feed], &r.inputs[feed]
	in.gathered = in.gathered[:0]
	for i := range r.feeds {
		if r.feeds[i].What != unroll.Rows || r.tableOf[i] != t {
			continue
		}
		rows := r.inputs[i].integers
		first := len(in.gathered) / t.RowBytes
		bytes := (first + len(rows)) * t.RowBytes
		if err := r.admit(max(bytes-cap(in.gathered), 0)); err != nil {
			return err
		}
		in.gathered = slices.Grow(in.gathered, bytes-len(in.gathered))[:bytes]

		r.rows = r.rows[:0]
		for k, row := range rows {
			r.rows = append(r.rows, int(row))
			rows[k] = int32(first + k)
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
