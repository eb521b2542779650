// Package train fits a model to the labelled nodes of one graph, for the command and the benchmarks.
package train

import (
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/ndarray"
)

// Dataset is a graph whose nodes have features and classes.
type Dataset struct {
	Graph    *graph.Graph
	Features *ndarray.Array
	// Labels is negative for a node without one.
	Labels                  []int64
	Train, Validation, Test []int64
}

// Classes returns the highest label plus one.
func (d *Dataset) Classes() int { return int(slices.Max(d.Labels)) + 1 }

// Communities returns a seeded data set. Most edges stay within a class, and
// features are so noisy that a model must use them to do well.
func Communities() (*Dataset, error) {
	const nodes, classes, width, degree, loyalty, noise = 2000, 5, 32, 4, 0.8, 2.5
	random := rand.New(rand.NewPCG(1, 2))
	d := &Dataset{}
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
