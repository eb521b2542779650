// Package train fits a model to the labelled nodes of one graph, for the command and the benchmarks.
package train

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/dtype"
	"github.com/edgewise/edgewise/internal/index"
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

// Load reads the files edges, features, labels and split in a folder, whatever their extensions.
func Load(folder string, options formats.Options) (*Dataset, error) {
	var d Dataset
	for _, part := range []struct {
		name string
		read func(*formats.File) error
	}{{"features", d.readFeatures}, {"edges", d.readEdges}, {"labels", d.readLabels}, {"split", d.readSplit}} {
		path, err := find(folder, part.name)
		if err != nil {
			return nil, err
		}
		file, err := formats.Open(path, options)
		if err != nil {
			return nil, err
		}
		if err := errors.Join(part.read(file), file.Close()); err != nil {
			return nil, fmt.Errorf("reading the %s: %w", part.name, err)
		}
	}
	return &d, nil
}

func find(folder, stem string) (string, error) {
	entries, err := os.ReadDir(folder)
	var found []string
	for _, entry := range entries {
		if matches, _ := filepath.Match(stem+".*", entry.Name()); matches {
			found = append(found, entry.Name())
		}
	}
	if err != nil || len(found) != 1 {
		return "", cmp.Or(err, fmt.Errorf("%s has %d files named %s.*, want one each of edges, features, labels and split", folder, len(found), stem))
	}
	return filepath.Join(folder, found[0]), nil
}

func (d *Dataset) readFeatures(file *formats.File) error {
	features, err := file.Array("")
	if err != nil {
		return err
	}
	if len(features.Shape()) != 2 || features.Size() == 0 {
		return fmt.Errorf("they have shape %v, want (nodes, width)", features.Shape())
	}
	d.Features, err = features.Convert(ndarray.F32)
	return err
}

func (d *Dataset) readEdges(file *formats.File) error {
	edges, err := file.Edges(formats.EdgeOptions{})
	if err == nil {
		d.Graph, err = graph.New(d.Features.Shape()[0], edges.Src, edges.Dst)
	}
	return err
}

func (d *Dataset) readLabels(file *formats.File) (err error) {
	if d.Labels, _, err = integers(file, ""); err != nil {
		return err
	}
	if nodes := d.Graph.NumSrc(); len(d.Labels) != nodes || slices.Max(d.Labels) >= int64(max(nodes, 1<<16)) {
		return fmt.Errorf("want a class, counted from 0, for each of the %d nodes; got %d", nodes, len(d.Labels))
	}
	return nil
}

// readSplit takes node numbers, or masks as PyG has them.
func (d *Dataset) readSplit(file *formats.File) error {
	for i, nodes := range []*[]int64{&d.Train, &d.Validation, &d.Test} {
		name := [...]string{"train", "val", "test"}[i]
		if !slices.Contains(file.Members(), name) {
			return fmt.Errorf("it has no member %s, want train, val and test", name)
		}
		values, isMask, err := integers(file, name)
		if *nodes = values; isMask {
			*nodes = nil
			for node, in := range values {
				if in != 0 {
					*nodes = append(*nodes, int64(node))
				}
			}
		}
		if err := cmp.Or(err, index.Check(name, *nodes, len(d.Labels))); err != nil {
			return err
		}
		if len(*nodes) == 0 || slices.ContainsFunc(*nodes, func(node int64) bool { return d.Labels[node] < 0 }) {
			return fmt.Errorf("%s is empty, or has a node without a label", name)
		}
	}
	return nil
}

func integers(file *formats.File, member string) (values []int64, isMask bool, err error) {
	a, err := file.Array(member)
	if err != nil {
		return nil, false, err
	}
	wide, err := a.Convert(ndarray.F64)
	if err != nil {
		return nil, false, err
	}
	floats, err := ndarray.Data[float64](wide)
	for i, x := range floats {
		if values = append(values, int64(x)); float64(values[i]) != x {
			return nil, false, fmt.Errorf("entry %d is %v, want a whole number", i, x)
		}
	}
	return values, dtype.Type(a.DType()) == dtype.Bool, err
}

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
