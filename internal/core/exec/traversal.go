package exec

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/core/sched"
	"github.com/edgewise/edgewise/internal/core/topology"
)

// traversal is an order of the edges, split into tasks. The passes of a sweep share one.
type traversal struct {
	*Plan
	// by is what rows sorts the edges by, unless a mapping decides.
	by    abi.Target
	rows  topology.Grouping
	split sched.Split
	// edgeBytes is what each edge touches, and piece the number of edges at which hubs are cut.
	edgeBytes, piece int
	numWorkers       int
	// adopted is set if a [Workspace] has adopted the traversal's sweep.
	adopted adoption
	// For the sake of later graphs, such a sweep has memory for mostPieces pieces of hubs.
	// It also takes edges that are sorted for unsorted ones, if takesAnyOrder is set.
	mostPieces    int
	takesAnyOrder bool
	// keepsScratch is true if the scratch of its earlier tasks suits the present ones.
	keepsScratch bool
}

// adoption hides a [Workspace] from the programs that have none.
type adoption interface {
	divideRows() (workers int)
	placeScratch(*Buffer)
}

// worker is the memory that one goroutine writes between kernel calls.
type worker struct {
	number int
	args   abi.Args
	// Args.Ends points at end32 or end64 for a piece of a hub.
	end32 int32
	end64 int64
	// task is for a job that makes up its own tasks.
	task sched.Task
	// touched keeps loads that only fill the cache from being optimised away.
	touched byte
	_       [abi.Line]byte // Keeps workers off each other's cache lines.
}

func (x *Plan) newTraversal(rows topology.Grouping, edgeBytes, piece int) *traversal {
	t := &traversal{Plan: x, rows: rows, edgeBytes: edgeBytes, piece: piece}
	t.divide()
	return t
}

// divide splits the rows into tasks, and makes sure that there are workers for them.
func (t *traversal) divide() {
	if t.adopted != nil {
		t.numWorkers = t.adopted.divideRows()
	} else {
		load := sched.Load{Bytes: t.edgeBytes, Piece: t.piece}
		t.numWorkers = t.split.Divide(t.rows.Rows, t.rows.Offset, load, t.host.Threads)
		t.mostPieces = t.split.Pieces
	}
	for len(t.workers) < t.numWorkers {
		t.workers = append(t.workers, &worker{number: len(t.workers)})
	}
}

// ResultGroups returns the edges of each row of the result.
func (x *Plan) ResultGroups() topology.Grouping {
	if result := x.arrays.Result; result.Mapping.Absent() {
		return x.graph.By(result.Axis)
	}
	return x.host.ByMapping(x, x.arrays.Result)
}

// groupFor sorts the edges by the rows that a sweep writes. Without rows of nodes, each edge is a group.
func (x *Plan) groupFor(stages program.Sweep) topology.Grouping {
	out := stages[0].Written()
	needsNodes := func(s *program.Stage) bool { return s.Op.WritesNodes() || s.Op == program.Softmax }
	switch {
	case stages[0].IsPlain && (!out.Mapping.Absent() || !x.arrays.Result.Mapping.Absent()):
		return x.host.ByMapping(x, out)
	case slices.ContainsFunc(stages, needsNodes):
		return x.graph.By(stages.By())
	}
	return x.graph.By(stages.By()).PerEdge()
}

// edgeBytesOf estimates the bytes that a sweep touches at each edge, which decide the size of its tasks.
func (x *Plan) edgeBytesOf(stages program.Sweep) int {
	if x.host.EdgeBytes != nil && slices.ContainsFunc(stages, func(s *program.Stage) bool { return !s.IsPlain }) {
		return x.host.EdgeBytes(stages)
	}
	// This weight makes tasks small enough for a softmax's scratch to stay in the first-level cache.
	const softmaxWeight = 8
	columns, softmaxColumns := 0, 0
	for _, s := range stages {
		if s.Op == program.Softmax {
			softmaxColumns = softmaxWeight * s.Out.Width
		}
		if len(stages) == 1 || slices.ContainsFunc(s.In, isArgument) {
			columns += widestRow(s)
		}
	}
	return max(columns, softmaxColumns) * x.wide.Size()
}

func isArgument(use program.Use) bool { return use.Value.Kind == program.Argument }

func widestRow(s *program.Stage) int {
	widest := max(len(s.Runs.Offsets)*s.Runs.Length, s.Written().Width)
	for _, use := range s.In {
		widest = max(widest, use.Value.Width)
	}
	return widest
}

// BytesOfAllRows is for a [Host]. It adds up the rows that a sweep meets at each edge.
// The rows of tables stay in the cache.
func BytesOfAllRows(stages program.Sweep) (bytes int) {
	var seen []*program.Value
	count := func(v *program.Value) {
		isTable := v.Axis == abi.Shared || !v.Mapping.Absent()
		if !isTable && !slices.Contains(seen, v) {
			seen = append(seen, v)
			bytes += v.Width * v.Type.Size()
		}
	}
	var hasProduct, hasOuter, hasTableOfMatrices bool
	for _, s := range stages {
		for _, use := range s.In {
			count(use.Value.Memory())
		}
		count(s.Written().Memory())
		if s.Op.IsProduct() {
			hasProduct = true
			hasOuter = hasOuter || s.Op == program.Outer
			hasTableOfMatrices = hasTableOfMatrices || !s.Out.Mapping.Absent() || !s.In[0].Value.Mapping.Absent()
		}
	}
	switch {
	case hasTableOfMatrices:
		// Each matrix of a table should find many of its edges in a task.
		return bytes / 2
	case hasProduct && stages.By() == abi.Edge:
		// A task gets whole tiles of rows, each of which counts as an edge and a row.
		fewestTiles := 2
		if hasOuter {
			fewestTiles = 8 // Each task loads and stores all of the matrix that it adds to.
		}
		rows := max(sched.TaskBytes/(2*max(bytes, 1))/abi.ProductRows, fewestTiles) * abi.ProductRows
		return sched.TaskBytes / (2 * rows)
	}
	return bytes
}
