package train

import (
	"errors"
	"math/rand/v2"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/dataset"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/ndarray"
)

// NodeData is one graph with features and a class for each node, as plain arrays.
type NodeData struct {
	Graph    *graph.Graph
	Features *ndarray.Array
	Labels   []int64
	Parts    [numParts][]int
}

// LoadNodeData reads a data set as a built-in stack would.
func LoadNodeData(path string) (*NodeData, error) {
	catalog, err := dataset.Open(path, dataset.Options{})
	if err != nil {
		return nil, err
	}
	p, err := Prepare(nil, catalog, Config{})
	if err := errors.Join(err, catalog.Close()); err != nil {
		return nil, err
	}
	g, err := p.data.Set.Graph(p.data.Set.Lists[0])
	return &NodeData{g, p.data.Column(0).Values, p.classes, p.Parts}, err
}

// AddTo puts the data into a catalog.
func (d *NodeData) AddTo(catalog *dataset.Catalog) {
	add := func(name string, r dataset.Reader) {
		catalog.Items = append(catalog.Items, &dataset.Item{Name: name, Path: "the built-in " + name, Reader: r})
	}
	add("edges", dataset.EdgeReader(func() (src, dst []int, err error) {
		src, dst = d.Graph.Edges()
		return src, dst, nil
	}))
	add("features", dataset.ArrayReader(func() (*ndarray.Array, error) { return d.Features, nil }))
	add("labels", dataset.ArrayReader(func() (*ndarray.Array, error) { return ndarray.From(d.Labels) }))
	for part, nodes := range d.Parts {
		read := func() (*ndarray.Array, error) { return ndarray.From(dataset.Recast[int64](nodes)) }
		add(Part(part).String(), dataset.ArrayReader(read))
	}
}

// Prepare returns the problem of a built-in stack.
func (d *NodeData) Prepare(c Config) (*Problem, error) {
	catalog, err := dataset.Open("", dataset.Options{})
	if err != nil {
		return nil, err
	}
	d.AddTo(catalog)
	return Prepare(nil, catalog, c)
}

// Communities returns a seeded data set. Most edges stay within a class, and
// features are so noisy that a model must use them to do well.
func Communities() (*NodeData, error) {
	const nodes, classes, width, degree, loyalty, noise = 2000, 5, 32, 4, 0.8, 2.5
	random := rand.New(rand.NewPCG(1, 2))
	d := new(NodeData)
	var src, dst []int
	features := make([]float32, nodes*width)
	for node := range nodes {
		d.Labels = append(d.Labels, int64(node%classes))
		for column := range width {
			features[node*width+column] = float32(noise * random.NormFloat64())
			if column%classes == node%classes {
				features[node*width+column]++
			}
		}
		for range degree {
			other := random.IntN(nodes)
			if random.Float64() < loyalty {
				other += node%classes - other%classes
			}
			src = append(src, node, other)
			dst = append(dst, other, node)
		}
		part := [...]Part{Training, Validation, Test, Test}[4*node/nodes]
		d.Parts[part] = append(d.Parts[part], node)
	}
	var graphErr, featuresErr error
	d.Graph, graphErr = graph.New(nodes, src, dst)
	d.Features, featuresErr = ndarray.From(features, nodes, width)
	return d, errors.Join(graphErr, featuresErr)
}
