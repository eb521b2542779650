// Package train fits a model to a data set, for the command and the benchmarks.
//
// [Prepare] makes a [Problem]: the model's inputs, the examples with their labels, and a split that keeps the held-out
// ones from the model. A [Trainer] cuts the examples into batches, and takes those through a model.Trainer.
// The built-in stacks and exported models differ only in where that model comes from.
package train
