// Package train fits a model to a data set, for the command and the benchmarks.
//
// A [Loader] reads the data set. Its task cuts it into batches, and a [Trainer] takes
// those through a network, which is either built from layers or exported by PyTorch.
package train

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
)

// A Task says what the examples are.
type Task string

// The tasks.
const (
	Nodes  Task = "node"
	Links  Task = "link"
	Graphs Task = "graph"
)

// A Part is one of a split.
type Part int

// The parts.
const (
	Training Part = iota
	Validation
	Test
	numParts
)

func (p Part) String() string { return [...]string{"train", "val", "test"}[p] }

// Dataset is a graph with features, and examples to learn from: its nodes, pairs of them, or the small graphs in it.
type Dataset struct {
	Task Task
	Loss model.Loss
	// Graph and Features are nil if the model takes none.
	Graph    *graph.Graph
	Features *ndarray.Array
	// Labels holds each example's class for cross-entropy, and is negative for one without.
	Labels []int64
	// Targets has a row for each example otherwise, in the type that the model computes in.
	Targets                 *ndarray.Array
	Train, Validation, Test []int64

	// columns holds the model's other inputs, by their names.
	columns  map[string]column
	numNodes int
	// owners holds each node's graph.
	owners []int64
	links
}

// A column is an array with a row for each of something.
type column struct {
	*ndarray.Array
	per unit
}

type unit uint8

const (
	perNothing unit = iota
	perNode
	perEdge
	perGraph
)

// Classes returns the highest label plus one.
func (d *Dataset) Classes() int { return int(slices.Max(d.Labels)) + 1 }

// Width returns the number of scores that an example needs.
func (d *Dataset) Width() int {
	if d.Loss == model.CrossEntropy {
		return d.Classes()
	}
	return d.Targets.Shape()[1]
}

// String gives the sizes.
func (d *Dataset) String() string {
	text := fmt.Sprint(d.numNodes, " nodes")
	switch {
	case d.Graph != nil:
		text = fmt.Sprint("a ", d.Graph)
	case d.numNodes == 0:
		text = fmt.Sprint(len(d.columns), " arrays")
	}
	if d.Task != Nodes {
		text += fmt.Sprintf(", %d %ss to train on", len(d.Train), d.Task)
	}
	if d.Loss == model.CrossEntropy {
		text += fmt.Sprintf(", %d classes", d.Classes())
	}
	return text
}

func (d *Dataset) numExamples() int {
	if d.Loss == model.CrossEntropy {
		return len(d.Labels)
	}
	return d.Targets.Shape()[0]
}

func (d *Dataset) part(p Part) *[]int64 { return [...]*[]int64{&d.Train, &d.Validation, &d.Test}[p] }

// targetsOf returns the labels or the targets of some examples.
func (d *Dataset) targetsOf(examples []int64) (*ndarray.Array, error) {
	if d.Loss != model.CrossEntropy {
		return ndarray.Take(d.Targets, examples)
	}
	return ndarray.From(pick(d.Labels, examples))
}

func pick[T any, I graph.Index](from []T, places []I) []T {
	picked := make([]T, len(places))
	for i, place := range places {
		picked[i] = from[place]
	}
	return picked
}

func recast[To, From graph.Index](numbers []From) []To {
	cast := make([]To, len(numbers))
	for i, n := range numbers {
		cast[i] = To(n)
	}
	return cast
}

func upTo[I graph.Index](n int) []I {
	numbers := make([]I, n)
	for i := range numbers {
		numbers[i] = I(i)
	}
	return numbers
}

// Communities returns a seeded data set. Most edges stay within a class, and
// features are so noisy that a model must use them to do well.
func Communities() (*Dataset, error) {
	const nodes, classes, width, degree, loyalty, noise = 2000, 5, 32, 4, 0.8, 2.5
	random := rand.New(rand.NewPCG(1, 2))
	d := &Dataset{Task: Nodes, Loss: model.CrossEntropy, numNodes: nodes}
	var src, dst []int
	features := make([]float32, nodes*width)
	for node := range nodes {
		d.Labels = append(d.Labels, int64(node%classes))
		for column := range width {
			if features[node*width+column] = float32(noise * random.NormFloat64()); column%classes == node%classes {
				features[node*width+column]++
			}
		}
		for range degree {
			other := random.IntN(nodes)
			if random.Float64() < loyalty {
				other += node%classes - other%classes
			}
			src, dst = append(src, node, other), append(dst, other, node)
		}
		part := [...]*[]int64{&d.Train, &d.Validation, &d.Test, &d.Test}[4*node/nodes]
		*part = append(*part, int64(node))
	}
	var graphErr, featuresErr error
	d.Graph, graphErr = graph.New(nodes, src, dst)
	d.Features, featuresErr = ndarray.From(features, nodes, width)
	return d, errors.Join(graphErr, featuresErr)
}
