package nn

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/shape"
)

// The metadata of a model. Its sizes are those of its tensors.
const (
	kindKey        = "edgewise.kind"
	activationKey  = "edgewise.activation"
	aggregationKey = "edgewise.aggregation"
	dropoutKey     = "edgewise.dropout"
)

// Save writes the weights and the settings, as [Store.Save] does. PyG's model of the same kind loads the file.
func (m *Model) Save(path string) error {
	if !m.valid() {
		return errNoModel
	}
	s := m.settings
	return m.store.Save(path, map[string]string{kindKey: string(s.Kind), activationKey: string(s.Activation),
		aggregationKey: string(s.Aggregation), dropoutKey: strconv.FormatFloat(s.Dropout, 'g', -1, 64)})
}

// LoadModel reads a model from [Model.Save], or a PyG state dict whose layers
// are convs.0, convs.1, ... or conv1, conv2, ....
//
// The weights give the kind and the sizes, which must match any in the settings.
// The other settings come from the caller, else from the file, else from PyG's
// defaults. [Model.Assumed] lists those of the last sort.
func LoadModel(file *formats.File, given Settings) (*Model, error) {
	if err := checkStateDict(file); err != nil {
		return nil, err
	}
	s, names, err := readSizes(file)
	switch {
	case err != nil:
		return nil, fmt.Errorf("nn: %w", err)
	case given.Kind != "" && given.Kind != s.Kind:
		return nil, fmt.Errorf("nn: the weights are those of a %s model, not of %.40q", s.Kind, given.Kind)
	case given.In != 0 && given.In != s.In || given.Layers != nil && !slices.EqualFunc(given.Layers, s.Layers, func(a, b LayerSize) bool { return a.width() == b.width() }):
		return nil, fmt.Errorf("nn: the weights are for %d features and the layers %+v, not %d and %+v", s.In, s.Layers, given.In, given.Layers)
	}
	metadata := file.Metadata()
	s.Activation = cmp.Or(given.Activation, Activation(metadata[activationKey]))
	s.Aggregation = cmp.Or(given.Aggregation, Aggregation(metadata[aggregationKey]))
	if s.Dropout = given.Dropout; s.Dropout == 0 {
		if s.Dropout, err = strconv.ParseFloat(cmp.Or(metadata[dropoutKey], "0"), 64); err != nil {
			return nil, fmt.Errorf("nn: the metadata's %s: %w", dropoutKey, err)
		}
	}
	m, err := newModel(s, 0, names)
	if err == nil {
		err = m.store.LoadFrom(file)
	}
	if err != nil {
		return nil, err
	}
	if s.Activation == "" && len(s.Layers) > 1 {
		m.assumed = append(m.assumed, "activation "+string(ReLU))
	}
	if s.Aggregation == "" && s.Kind == KindSAGE {
		m.assumed = append(m.assumed, "aggregation "+string(Mean))
	}
	return m, nil
}

// Assumed lists the defaults that [LoadModel] took for settings that change the logits, as in "activation relu".
func (m *Model) Assumed() []string {
	if !m.valid() {
		return nil
	}
	return slices.Clone(m.assumed)
}

// stateDict reads shapes, and keeps the first error.
type stateDict struct {
	file *formats.File
	err  error
}

func (d *stateDict) has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(d.file.Members(), name) })
}

func (d *stateDict) shape(name string, rank int) shape.Shape {
	a, err := d.file.Array(name)
	switch {
	case !d.has(name):
		err = errors.New(name + " is missing")
	case err == nil && len(a.Shape()) == rank:
		return a.Shape()
	case err == nil:
		err = fmt.Errorf("%s has shape %v, want %d axes", name, a.Shape(), rank)
	}
	d.err = cmp.Or(d.err, err)
	return make(shape.Shape, rank)
}

func (d *stateDict) kindOf(layer string) Kind {
	switch {
	case d.has(layer+".att_src", layer+".att_dst"):
		return KindGAT
	case d.has(layer+".lin_l.weight", layer+".lin_r.weight"):
		return KindSAGE
	case d.has(layer+".lin.weight", layer+".bias"):
		return KindGCN
	}
	return ""
}

func readSizes(file *formats.File) (s Settings, names naming, err error) {
	d := &stateDict{file: file}
	if names.layer = stackedName; d.kindOf(stackedName(0)) == "" {
		names.layer = func(i int) string { return fmt.Sprint("conv", i+1) }
	}
	if s.Kind = d.kindOf(names.layer(0)); s.Kind == "" {
		return s, names, fmt.Errorf("the weights have no GCN, GraphSAGE or GAT layer convs.0 or conv1; their first tensor is %.80q", file.Members()[0])
	}
	weight := map[Kind]string{KindGCN: ".lin.weight", KindSAGE: ".lin_l.weight", KindGAT: ".lin.weight"}[s.Kind]
	if names.splitGAT = s.Kind == KindGAT && d.has(names.layer(0)+".lin_src.weight"); names.splitGAT {
		weight = ".lin_src.weight"
	}
	s.In = d.shape(names.layer(0)+weight, 2)[1]
	for i := 0; d.kindOf(names.layer(i)) != ""; i++ {
		layer := names.layer(i)
		size := LayerSize{Out: d.shape(layer+weight, 2)[0]}
		if s.Kind == KindGAT {
			att := d.shape(layer+".att_src", 3)
			size = LayerSize{Out: att[2], Heads: att[1], MeanHeads: att[1] > 1 && d.shape(layer+".bias", 1)[0] == att[2]}
		}
		s.Layers = append(s.Layers, size)
	}
	return s, names, d.err
}
