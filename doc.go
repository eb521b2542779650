// Package edgewise runs message passing on graphs.
//
// For every edge, a [Message] combines up to two rows, each taken from the
// edge's source, its destination or the edge itself. [Reduce] folds the messages
// into their destinations, and [Apply] keeps one for each edge:
//
//	y, err := edgewise.Reduce(g, edgewise.Sum, edgewise.Mul(edgewise.Src(x), edgewise.Edge(w)))
//
// [Softmax] normalises scores over each node's edges, and [Attend] scores,
// normalises and aggregates in one pass. Each operation also has a [Plan],
// which allocates nothing per call and computes gradients.
//
// Operands share one dtype: f32, f64, f16 or bf16. The last two are computed
// in float32 and rounded once. On one machine, results have the same bits for
// every thread count and every run.
//
// Bad input returns an error and leaves all outputs untouched. Outputs are
// overwritten, and may not overlap an input.
package edgewise
