// Package partition runs a model on a graph that is too large for one machine, a partition of its nodes at a time.
//
// It has no scheduler and no transport. Its functions turn shards and blocks into further blocks, each addressed to
// one step of one partition, and an engine such as Apache Beam delivers them:
//
//  1. [Plan.SplitNodes] and [Plan.SplitEdges] read each shard.
//  2. [Plan.Run] does each step for each partition, once the shards and all earlier steps are done.
//  3. The last step returns the output for the partition's nodes.
//
// A call may be repeated after a failure. Blocks may come in any order, and one that comes twice counts once.
// They are for passing within a job: their layout may change with any version.
//
// Errors over a model, a shard or a block match edgewise.ErrInvalid, or edgewise.ErrTooLarge.
package partition
