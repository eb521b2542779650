package nn

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/shape"
)

// stateDict is a file's tensors under all their names.
type stateDict struct {
	file *formats.File
	// stored gives the name under which each is in the file. They differ for
	// a shared tensor, of which safetensors' save_model writes one copy.
	stored map[string]string
	// err is the first of shape.
	err error
}

func newStateDict(file *formats.File) *stateDict {
	d := &stateDict{file: file, stored: map[string]string{}}
	for _, name := range file.Members() {
		d.stored[name] = name
	}
	for alias, name := range file.Metadata() {
		if d.stored[name] == name && !d.has(alias) && path.Ext(alias) == path.Ext(name) && path.Ext(name) != "" {
			d.stored[alias] = name
		}
	}
	return d
}

func (d *stateDict) has(name string) bool {
	_, has := d.stored[name]
	return has
}

func (d *stateDict) names() []string { return slices.Sorted(maps.Keys(d.stored)) }

func (d *stateDict) array(name string) (*ndarray.Array, error) {
	if !d.has(name) {
		return nil, errors.New(name + " is missing")
	}
	return d.file.Array(d.stored[name])
}

func (d *stateDict) shape(name string, rank int) shape.Shape {
	a, err := d.array(name)
	if err == nil && len(a.Shape()) == rank {
		return a.Shape()
	}
	if err == nil {
		err = fmt.Errorf("%s has shape %v, want %d axes", name, a.Shape(), rank)
	}
	d.err = cmp.Or(d.err, err)
	return make(shape.Shape, rank)
}

// signatures are the tensors that give a layer away. The first that a layer has counts.
var signatures = []struct {
	tensor string
	kind   Kind
}{
	{"att", "GATv2Conv"}, {"att_l", "GATConv from before PyG 2"}, {"lin_rel.weight", "GraphConv"},
	{"lin_query.weight", "TransformerConv"}, {"eps", "GINConv"}, {"lins.0.weight", "ChebConv, TAGConv or an MLP"},
	{"att_src", KindGAT}, {"lin_l.weight", KindSAGE}, {"lin.bias", "Linear or SGConv"}, {"lin.weight", KindGCN},
}

// A layerName is the prefix of a layer's tensors, such as "module.convs.0.".
type layerName = string

// findLayers returns the layers, under whatever names, and their one kind.
func (d *stateDict) findLayers() (layers []layerName, kind Kind, err error) {
	const none = "the weights are no GCN, GraphSAGE or GAT model"
	kinds, names := map[layerName]Kind{}, d.names()
	for _, signature := range signatures {
		for _, name := range names {
			layer, matches := strings.CutSuffix(name, signature.tensor)
			if matches && (layer == "" || strings.HasSuffix(layer, ".")) && kinds[layer] == "" {
				kinds[layer] = signature.kind
			}
		}
	}
	// A module that holds layers is none itself, though it may have a Linear called lin.
	for layer := range maps.Clone(kinds) {
		for outer := strings.TrimSuffix(layer, "."); outer != ""; {
			outer = outer[:max(strings.LastIndexByte(outer, '.'), 0)]
			delete(kinds, strings.TrimPrefix(outer+".", "."))
		}
	}
	if len(kinds) == 0 {
		return nil, "", fmt.Errorf("%s; their first tensor is %.80q", none, names[0])
	}
	layers = slices.Sorted(maps.Keys(kinds))
	kind = kinds[layers[0]]
	for _, layer := range layers {
		if other := kinds[layer]; other != kind {
			return nil, "", fmt.Errorf("%s: %.80q is a %s, and %.80q a %s", none, layers[0], kind, layer, other)
		}
	}
	if kind != KindGCN && kind != KindSAGE && kind != KindGAT {
		return nil, "", fmt.Errorf("%s: %.80q is a %s, which a Model does not have", none, layers[0], kind)
	}
	return layers, kind, nil
}

// numbered splits a name such as convs.2. around its last number.
var numbered = regexp.MustCompile(`^(.*?)(\d{1,6})(\D*)$`)

// stacks groups the layers whose names differ only in a number, in the order of that and without gaps.
func stacks(layers []layerName) (all [][]layerName) {
	type stem struct{ before, after string }
	numbers := map[stem][]int{}
	var stems []stem
	for _, layer := range layers {
		parts := numbered.FindStringSubmatch(layer)
		if parts == nil || len(parts[2]) > 1 && parts[2][0] == '0' {
			all = append(all, []layerName{layer})
			continue
		}
		s := stem{parts[1], parts[3]}
		if numbers[s] == nil {
			stems = append(stems, s)
		}
		n, _ := strconv.Atoi(parts[2]) // It has matched.
		numbers[s] = append(numbers[s], n)
	}
	for _, s := range stems {
		var stack []layerName
		for _, n := range slices.Sorted(slices.Values(numbers[s])) {
			stack = append(stack, fmt.Sprint(s.before, n, s.after))
		}
		all = append(all, stack)
	}
	return all
}

// storedLayer is what a layer's tensors say about it.
type storedLayer struct {
	naming
	in int
	LayerSize
	// open is set if no bias shows whether the heads are averaged.
	open bool
}

func (d *stateDict) readLayer(name layerName, kind Kind) storedLayer {
	l := storedLayer{naming: naming{prefix: name}}
	weight := name + map[Kind]string{KindGCN: "lin.weight", KindSAGE: "lin_l.weight", KindGAT: "lin.weight"}[kind]
	// Before 2.5, PyG's GAT has lin_src and lin_dst, which are one tensor unless the graph is bipartite.
	if src, dst := name+"lin_src.weight", name+"lin_dst.weight"; kind == KindGAT && (d.has(src) || d.has(dst)) {
		d.stored[src], d.stored[dst] = cmp.Or(d.stored[src], d.stored[dst]), cmp.Or(d.stored[dst], d.stored[src])
		weight, l.splitGAT = src, true
	}
	dims := d.shape(weight, 2)
	l.in, l.Out = dims[1], dims[0]
	if kind == KindGAT {
		attention := d.shape(name+"att_src", 3)
		l.Heads, l.Out = attention[1], attention[2]
		l.open = l.Heads > 1 && !d.has(name+"bias")
		l.MeanHeads = l.Heads > 1 && !l.open && d.shape(name+"bias", 1)[0] == l.Out
	}
	return l
}

func (l storedLayer) feeds(next storedLayer) bool {
	return next.in == l.width() || l.open && next.in == l.Out
}

// readStack returns the layers in the order in which they run.
func (d *stateDict) readStack() ([]storedLayer, Kind, error) {
	names, kind, err := d.findLayers()
	if err != nil {
		return nil, "", err
	}
	var parts [][]storedLayer
	for _, stack := range stacks(names) {
		var part []storedLayer
		for _, name := range d.withDamaged(stack) {
			part = append(part, d.readLayer(name, kind))
		}
		parts = append(parts, part)
	}
	if d.err != nil {
		return nil, "", d.err
	}
	const mostParts = 7
	var orders [][]storedLayer
	if len(parts) <= mostParts {
		orders = chains(nil, parts)
	}
	if len(orders) != 1 {
		return nil, "", fmt.Errorf("the widths of the layers %.200q leave %d ways to order them, want one; "+
			"give them one name with a number, as in conv1 and conv2", names, len(orders))
	}
	return orders[0], kind, nil
}

// withDamaged adds the layers between those of a stack that have some tensors, but not the one that gives them away.
func (d *stateDict) withDamaged(stack []layerName) []layerName {
	first := numbered.FindStringSubmatch(stack[0])
	if first == nil {
		return stack
	}
	all := slices.Clone(stack)
	for name := range d.stored {
		layer, isBias := strings.CutSuffix(name, "bias")
		if parts := numbered.FindStringSubmatch(layer); isBias && parts != nil && parts[1] == first[1] && parts[3] == first[3] {
			all = append(all, layer)
		}
	}
	if ordered := stacks(slices.Compact(slices.Sorted(slices.Values(all)))); len(ordered) == 1 {
		return ordered[0]
	}
	return stack
}

// chains returns each order of the parts, after the given layers, in which the widths fit.
func chains(before []storedLayer, parts [][]storedLayer) (orders [][]storedLayer) {
	if len(parts) == 0 {
		return [][]storedLayer{before}
	}
	for i, part := range parts {
		if len(before) == 0 || before[len(before)-1].feeds(part[0]) {
			orders = append(orders, chains(slices.Concat(before, part), slices.Concat(parts[:i], parts[i+1:]))...)
		}
	}
	return orders
}
