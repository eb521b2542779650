package serving

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/live"
	"github.com/edgewise/edgewise/internal/tensor/unroll"
)

// A cache keeps the results of each layer of a model's encoder, for all nodes.
//
// A row is fresh if it is right for the graph at the cache's moment. Whatever reads a stale row is stale too.
type cache struct {
	graph  *live.Graph
	layers []*layer
	// layerOf holds the layer that writes each table.
	layerOf map[*live.Table]*layer

	// owner has room for one caller, who may read and change everything below. Unlike a mutex, it heeds a context.
	owner chan struct{}
	// scans is held for reading by those who go through a table after they have ceased to be the owner.
	scans sync.RWMutex

	isFollowing atomic.Bool
	// moment is the place in the graph's history up to which rows have been marked.
	moment int64
	// pauseAt is when the owner should let updates go on, provided that it has computed something in its turn.
	pauseAt     time.Time
	hasComputed bool
	tally
	// visited holds the nodes that one round of marking has gone beyond.
	visited map[visit]bool
}

// tally counts the rows that have ever been marked stale, and those that have been computed.
type tally struct{ marked, computed int64 }

type layer struct {
	*program
	// kept has a table for each of the program's results.
	kept    []*live.Table
	readers []reader
	// holdsCandidates is true if rankings scan any of the tables.
	holdsCandidates bool
	// featureLevels holds, for each kind, the last level whose features the program reads, or -1.
	featureLevels []int

	isStale    []bool
	staleCount int
	// pending lists all stale nodes, and perhaps others. The readers have not yet heard of the newly stale ones.
	pending, newlyStale []int32
	chunk               []int
}

// A reader is a later layer that reads a layer's rows, up to a level of its own neighbourhoods.
type reader struct {
	*layer
	level int
}

func (p *Predictor) newCache(s *unroll.Schema) (*cache, error) {
	c := &cache{
		graph:   p.graph,
		layerOf: map[*live.Table]*layer{},
		owner:   make(chan struct{}, 1),
		visited: map[visit]bool{},
	}
	for _, described := range s.Decoder.Layers {
		program, err := p.newProgram(s, described.Outputs)
		if err != nil {
			return nil, err
		}
		l := &layer{program: program}
		c.findReads(l)
		for _, in := range described.Kept {
			t, err := live.Detached(in.Name, in.Storage, rowDims(in))
			if err != nil {
				return nil, err
			}
			p.tables[in] = t
			c.layerOf[t] = l
			l.kept = append(l.kept, t)
		}
		c.layers = append(c.layers, l)
	}
	return c, nil
}

func (c *cache) findReads(l *layer) {
	l.featureLevels = slices.Repeat([]int{-1}, len(l.kinds))
	for i, f := range l.feeds {
		if f.What != unroll.Rows || f.OnEdges {
			continue
		}
		if earlier := c.layerOf[l.tableOf[i]]; earlier != nil {
			earlier.readers = append(earlier.readers, reader{l, f.Level})
		} else {
			l.featureLevels[f.Kind] = max(l.featureLevels[f.Kind], f.Level)
		}
	}
}

func (c *cache) bytes() (bytes int64) {
	const perMark = 1 + 4
	for _, l := range c.layers {
		perNode := perMark
		for _, t := range l.kept {
			perNode += t.RowBytes
		}
		bytes += int64(perNode) * int64(c.graph.Size(&l.kinds[l.kind].Set))
	}
	return bytes
}

// errPause leaves a function that has held updates back for long enough. The rows that it has computed stay.
var errPause = errors.New("updates are waiting")

// firstTurn is how long updates wait for the cache, unless they undo its work as fast as it is done.
const firstTurn = 4 * time.Millisecond

// read calls a function that refreshes and reads rows, on one state of the graph that is no older than the call.
// It may call it several times, with updates in between.
func (c *cache) read(ctx context.Context, use func() error) error {
	if ctx == nil {
		return errNoContext
	}
	turn := firstTurn
	var before tally
	for round := 0; ; round++ {
		err := c.whileFrozen(ctx, func() error {
			if round > 0 && 2*(c.marked-before.marked) > c.computed-before.computed {
				turn *= 2
			}
			before = c.tally
			c.pauseAt = time.Now().Add(turn)
			c.hasComputed = false
			return use()
		})
		if !errors.Is(err, errPause) {
			return err
		}
		runtime.Gosched()
	}
}

// whileFrozen calls a function as the owner, with the marks up to date.
func (c *cache) whileFrozen(ctx context.Context, use func() error) error {
	select {
	case c.owner <- struct{}{}:
		defer func() { <-c.owner }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := c.followBackwards(); err != nil {
		return err
	}
	c.graph.Freeze()
	defer c.graph.Thaw()
	if err := c.catchUp(); err != nil {
		return err
	}
	return use()
}

// A chunk is small enough for the caches of the CPU, and for updates to get their turn soon.
const chunkNodes, chunkEdges = 1 << 10, 1 << 15

// refresh makes a layer's rows fresh for some nodes.
func refresh[I index.Int](ctx context.Context, c *cache, l *layer, nodes []I) error {
	l.chunk = l.chunk[:0]
	edges := 0
	for _, node := range nodes {
		if !l.isStale[node] {
			continue
		}
		l.chunk = append(l.chunk, int(node))
		edges += l.degree(int32(node))
		if len(l.chunk) < chunkNodes && edges < chunkEdges {
			continue
		}
		if err := c.compute(ctx, l, l.chunk); err != nil {
			return err
		}
		l.chunk = l.chunk[:0]
		edges = 0
	}
	return c.compute(ctx, l, l.chunk)
}

// refreshAll makes all rows of a layer fresh.
func (c *cache) refreshAll(ctx context.Context, l *layer) error {
	for l.staleCount > 0 {
		next := l.pending[max(len(l.pending)-16*chunkNodes, 0):]
		if err := refresh(ctx, c, l, next); err != nil {
			return err
		}
		l.pending = l.pending[:len(l.pending)-len(next)]
	}
	l.pending = l.pending[:0]
	return nil
}

// refreshAmong makes the rows of some nodes fresh, and leaves the others until they are read.
func (c *cache) refreshAmong(ctx context.Context, l *layer, among *Subset) error {
	l.pending = slices.DeleteFunc(l.pending, func(node int32) bool { return !l.isStale[node] })
	var stale []int32
	for _, node := range l.pending {
		if among.Has(int(node)) {
			stale = append(stale, node)
		}
	}
	return refresh(ctx, c, l, stale)
}

// degree counts the edges that the layer follows from a target.
func (l *layer) degree(node int32) (edges int) {
	for r := range l.eachRoute {
		if r.levels > 0 && r.from == l.kind {
			edges += len(r.relation.Edges(r.end, node))
		}
	}
	return edges
}

// compute refreshes what some nodes read, and then their own rows. It takes fewer at once if memory is short.
func (c *cache) compute(ctx context.Context, l *layer, nodes []int) error {
	if len(nodes) == 0 {
		return nil
	}
	err := l.requests.with(func(r *request) error {
		const anyNumberOfEdges = 0 // The work is kept, and one hub must not fail every ranking.
		reading, err := r.collect(ctx, nodes, anyNumberOfEdges)
		if err != nil {
			return err
		}
		defer reading.End()
		if err := c.refreshInputs(ctx, r); err != nil {
			return err
		}
		if c.hasComputed && time.Now().After(c.pauseAt) {
			return errPause
		}
		if err := r.compute(ctx); err != nil {
			return err
		}
		c.store(l, r)
		return nil
	})
	if !errors.Is(err, errMemory) || len(nodes) == 1 {
		return err
	}
	if err := c.compute(ctx, l, nodes[:len(nodes)/2]); err != nil {
		return err
	}
	return c.compute(ctx, l, nodes[len(nodes)/2:])
}

func (c *cache) refreshInputs(ctx context.Context, r *request) error {
	for i := range r.feeds {
		f, earlier := &r.feeds[i], c.layerOf[r.tableOf[i]]
		if f.What != unroll.Rows || earlier == nil || earlier.staleCount == 0 {
			continue
		}
		if err := refresh(ctx, c, earlier, r.members(f.Set)); err != nil {
			return err
		}
	}
	return nil
}

// store keeps the results of a request.
func (c *cache) store(l *layer, r *request) {
	targets := r.members(unroll.Set{Kind: l.kind})
	if l.holdsCandidates {
		c.scans.Lock()
		defer c.scans.Unlock()
	}
	for i, t := range l.kept {
		results := r.result(i)
		data := t.Data()
		for own, node := range targets {
			copy(data[int(node)*t.RowBytes:][:t.RowBytes], results[own*t.RowBytes:])
		}
	}
	for _, node := range targets {
		if l.isStale[node] {
			l.isStale[node] = false
			l.staleCount--
		}
	}
	c.computed += int64(len(targets))
	c.hasComputed = true
}
