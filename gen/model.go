package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/tensorfile"
	"github.com/edgewise/edgewise/internal/cpu/space"
	"github.com/edgewise/edgewise/internal/frontend/aten"
	"github.com/edgewise/edgewise/templates"
)

// publicModelKit is publicKit for the package of a model.
var publicModelKit = slices.Concat(publicGraph, []string{"ResetGraph", "ResetBipartite"})

// isModel tells a file from the name of a kernel, which has no dot.
func isModel(name string) bool { return strings.Contains(name, ".") }

func (r *request) hasModel() bool { return slices.ContainsFunc(r.names, isModel) }

// modelSubset plans the package of an exported model.
func (r *request) modelSubset() (*space.Subset, error) {
	switch {
	case len(r.names) > 1:
		return nil, errors.New("a model gets a package of its own; give one file, and no kernels")
	case r.Types != nil || r.Widths != nil || r.Autodiff || !slices.Equal(r.Indices, []dtype.Type{dtype.I32}):
		return nil, errors.New(
			"a model decides its own types and widths, and takes no -dtype, -index, -width or -autodiff")
	}
	data, err := os.ReadFile(r.names[0])
	if err != nil {
		return nil, err
	}
	s, err := r.compile(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r.names[0], err)
	}
	return s, r.checkNames(templates.ModelNames)
}

func (r *request) compile(data []byte) (*space.Subset, error) {
	file, err := tensorfile.Open(data)
	if err != nil {
		return nil, fmt.Errorf("it is no file of torch.export.save: %w", err)
	}
	m, err := aten.Lower(file)
	if err != nil {
		return nil, err
	}
	s, err := space.NewModelSubset(m, r.Choices)
	if err != nil {
		return nil, err
	}
	r.weights, err = embedded(m)
	return s, errors.Join(err, s.Finish())
}

// embedded returns the contents of the file of weights, in the order of the program's inputs.
func embedded(m *aten.Model) ([]byte, error) {
	data := []byte(header + "\n\x00")
	for _, w := range m.DistinctWeights() {
		elements, err := w.Tensor.Elements(w.Node.Storage)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", w.Node.Name, err)
		}
		data = tensorfile.AppendElements(data, elements, w.Node.Storage)
	}
	return data, nil
}

// weightFiles are written as they are, since the bundler knows nothing of embedding.
func (r *request) weightFiles(pkg string) []file {
	const layout = "%s\n\npackage %s\n\nimport _ \"embed\"\n\n//go:embed %s\nvar %s string\n"
	source := fmt.Sprintf(layout, header, pkg, weightsFile, templates.ModelWeights)
	return []file{
		{name: "edgewise_weights.go", content: r.withOrigin([]byte(source))}, {name: weightsFile, content: r.weights},
	}
}

const weightsFile = "edgewise_weights.bin"

// modelCommand is the end of the command line, without the folder that the file lies in.
func (r *request) modelCommand() string { return aten.Printable(filepath.Base(r.names[0])) }
