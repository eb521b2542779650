package edgewise

import (
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/compute/engine"
	"github.com/edgewise/edgewise/internal/core/topology"
	"github.com/edgewise/edgewise/ndarray"
)

// Softmax normalises scores, which has a row for each edge, over the edges into
// each destination. Each element of a row is a head of its own. To normalise
// over the edges out of each source, pass g.Reverse().
//
// A score of -Inf gives the weight 0, even if all of a destination's do.
func Softmax(g *graph.Graph, scores *ndarray.Array, options ...Option) (*ndarray.Array, error) {
	return softmax(scores).once(g, options)
}

// PlanSoftmax prepares [Softmax]. The plan's one operand is the scores.
func PlanSoftmax(g *graph.Graph, scores *ndarray.Array, options ...Option) (*Plan, error) {
	return softmax(scores).plan(g, options)
}

// SegmentSoftmax normalises the rows of scores within their segments, which
// come from [graph.FromLengths] or [graph.FromGroups]. It is [Softmax] on that graph.
func SegmentSoftmax(segments *graph.Graph, scores *ndarray.Array, options ...Option) (*ndarray.Array, error) {
	return Softmax(segments, scores, options...)
}

func softmax(scores *ndarray.Array) operation {
	call := engine.Call{Operands: []engine.Operand{Edge(scores).operand}}
	return operation{"Softmax", 0, call, func(g *topology.Graph, o engine.Options) (*engine.Plan, error) {
		return engine.NewSoftmax(g, raw(scores), o)
	}}
}

// A Score says how much attention each head pays to an edge (u, v).
type Score struct{ score engine.Score }

// Additive is GAT's score, leakyReLU(src[u] + dst[v]), with the given slope
// below zero. Both arrays have the shape (nodes, heads) or (nodes, heads, 1).
func Additive(src, dst *ndarray.Array, slope float64) Score {
	return Score{engine.Score{Src: raw(src), Dst: raw(dst), Slope: slope}}
}

// ScaledDot is a transformer's score, key[u]·query[v] / √depth. Both arrays have
// the shape (nodes, heads, depth), or (nodes, depth) for one head.
func ScaledDot(key, query *ndarray.Array) Score {
	return Score{engine.Score{Dot: true, Src: raw(key), Dst: raw(query)}}
}

// WithBias adds a number for each edge and head: inside the leaky ReLU, as GAT
// does with edge features, or after the scaling. A bias of -Inf masks its edge.
func (s Score) WithBias(bias *ndarray.Array) Score {
	s.score.Bias, s.score.Biased = raw(bias), true
	return s
}

// Attend sums the sources' values into each destination, weighted by the
// softmax of the scores. value has the shape (sources, heads, width), or
// (sources, width) for one head. Nothing is stored for each edge.
func Attend(g *graph.Graph, score Score, value *ndarray.Array, options ...Option) (*ndarray.Array, error) {
	return attend(score, value).once(g, options)
}

// PlanAttend prepares [Attend]. The plan's operands are the score's two arrays,
// the value, and the bias if there is one.
func PlanAttend(g *graph.Graph, score Score, value *ndarray.Array, options ...Option) (*Plan, error) {
	return attend(score, value).plan(g, options)
}

func attend(score Score, value *ndarray.Array) operation {
	const options = weightsOption | dropoutOption
	call := engine.Call{IsDot: score.score.Dot, Slope: score.score.Slope, Operands: score.score.Operands(raw(value))}
	return operation{"Attend", options, call, func(g *topology.Graph, o engine.Options) (*engine.Plan, error) {
		return engine.NewAttention(g, score.score, raw(value), o)
	}}
}
