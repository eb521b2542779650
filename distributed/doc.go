// Package distributed scores every node of a graph on Apache Beam, with a model from PyG or by plain propagation.
//
//	scores, err := distributed.Score(ctx, s, distributed.Job{
//		Model: "model.pt2", Nodes: "nodes-*.parquet", Edges: "edges-*.parquet", Partitions: 64,
//	})
//	err = distributed.Write(ctx, s, "scores", scores)
//
// Package partition of Edgewise does the work, and Beam moves its blocks: there is one CoGroupByKey for each step.
// Paths go through Beam's file systems, of which only the local one is imported here. All workers must reach them.
package distributed
