package pickled

import (
	"encoding/binary"
	"slices"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/tensorfile"
)

var (
	// graphClasses hold a graph. A Batch is made by calling a DynamicInheritanceGetter.
	graphClasses = []string{
		"torch_geometric.data.data.Data", "torch_geometric.data.hetero_data.HeteroData",
		"torch_geometric.data.temporal.TemporalData",
		"torch_geometric.data.batch.Batch", "torch_geometric.data.batch.DynamicInheritanceGetter",
	}
	// indexClasses wrap a tensor.
	indexClasses = []string{"torch_geometric.edge_index.EdgeIndex", "torch_geometric.index.Index"}
	// partClasses appear in the states of the classes above.
	partClasses = []string{
		"torch_geometric.data.storage.BaseStorage", "torch_geometric.data.storage.GlobalStorage",
		"torch_geometric.data.storage.NodeStorage", "torch_geometric.data.storage.EdgeStorage",
		"torch_geometric.data.data.DataEdgeAttr", "torch_geometric.data.data.DataTensorAttr",
		"torch_geometric.data.graph_store.EdgeAttr", "torch_geometric.data.feature_store.TensorAttr",
		"torch_geometric.edge_index.SortOrder", "torch_geometric.edge_index.CatMetadata",
		"torch_geometric.index.CatMetadata",
	}
)

const globalStore = "_global_store"

func isGraph(o *object) bool {
	return o.Kind == tensorfile.CallObject && slices.Contains(graphClasses, o.Text)
}

// processedFile reads what an InMemoryDataset saves: (dict, slices, class), or in older versions (data, slices).
// TUDataset puts a dict of sizes after the slices.
// It returns the graph's dict with the further key "slices", or nil for any other object.
func (s *simplifier) processedFile(root *object) *object {
	data := item(root, 0)
	offsets := item(root, 1)
	class := item(root, max(len(root.Items)-1, 2))
	hasOffsets := offsets.Kind == tensorfile.DictObject
	if root.Kind != tensorfile.ListObject || !hasOffsets && offsets.Kind != tensorfile.NoneObject {
		return nil
	}
	namesClass := len(root.Items) >= 3 && class.Kind == tensorfile.GlobalObject &&
		slices.Contains(graphClasses, class.Text)
	hasSizes := len(root.Items) == 3 && s.get(item(root, 2), "num_node_labels") != missing
	isPair := (len(root.Items) == 2 || hasSizes) && (isGraph(data) || s.isHomogeneous(data) || s.isHeterogeneous(data))
	if !namesClass && !isPair {
		return nil
	}
	graph := s.simplify(data)
	if data.Kind == tensorfile.DictObject && !s.isHeterogeneous(data) {
		graph = s.attributes(data)
	}
	offsets = s.simplify(offsets)
	if isPair && !s.hasKeysOf(graph, offsets) {
		return nil
	}
	entries := slices.Concat(s.items(graph, tensorfile.DictObject), []*object{text("slices"), offsets})
	return &object{Kind: tensorfile.DictObject, Items: entries, IsData: true}
}

// hasKeysOf tells a graph's slices from another dict that was saved beside the graph, such as a split.
func (s *simplifier) hasKeysOf(graph, other *object) bool {
	for i, key := range s.items(other, tensorfile.DictObject) {
		if i%2 == 0 && s.get(graph, key.Text) == missing {
			return false
		}
	}
	return true
}

// isHomogeneous recognises the result of Data.to_dict().
func (s *simplifier) isHomogeneous(dict *object) bool { return s.get(dict, "edge_index") != missing }

// isHeterogeneous recognises the result of HeteroData.to_dict(), in which a relation's key is three strings.
func (s *simplifier) isHeterogeneous(dict *object) bool {
	items := s.items(dict, tensorfile.DictObject)
	for i := 0; i+1 < len(items); i += 2 {
		isRelation := len(items[i].Items) == 3 && items[i+1].Kind == tensorfile.DictObject
		if isRelation || items[i].Text == globalStore {
			return true
		}
	}
	return false
}

func (s *simplifier) dict(dict *object) *object {
	if s.isHeterogeneous(dict) {
		return s.stores(s.items(dict, tensorfile.DictObject), s.attributes)
	}
	if s.isHomogeneous(dict) {
		return s.attributes(dict) // It is not marked as data, since a state dict may have a buffer called edge_index.
	}
	return &object{Kind: tensorfile.DictObject, Items: s.entries(dict)}
}

// graph reads the state of a Data, a HeteroData or a Batch.
// A Batch's own slices are left out: unlike a data set's edges, a Batch's are numbered through all graphs.
func (s *simplifier) graph(o *object) *object {
	if store := s.get(o.State, "_store"); store != missing {
		return s.store(store)
	}
	global := s.get(o.State, globalStore)
	if global == missing { // Before PyG 2, the state was the attributes.
		graph := s.attributes(o.State)
		graph.IsData = true
		return graph
	}
	stores := slices.Concat([]*object{text(globalStore), global},
		s.items(s.get(o.State, "_node_store_dict"), tensorfile.DictObject),
		s.items(s.get(o.State, "_edge_store_dict"), tensorfile.DictObject))
	return s.stores(stores, s.store)
}

// stores takes the keys and stores of a heterogeneous graph in turn. The global store adds nothing to a path.
func (s *simplifier) stores(items []*object, read func(store *object) *object) *object {
	graph := &object{Kind: tensorfile.DictObject, IsData: true}
	for i := 0; i+1 < len(items); i += 2 {
		key, store := items[i], items[i+1]
		if store.Kind == tensorfile.DictObject || slices.Contains(partClasses, store.Text) {
			store = read(store)
		} else {
			store = s.simplify(store)
		}
		if key.Text == globalStore {
			graph.Items = append(graph.Items, s.items(store, tensorfile.DictObject)...)
		} else {
			graph.Items = append(graph.Items, s.key(key), store)
		}
	}
	return graph
}

// store reads the state of a GlobalStorage, a NodeStorage or an EdgeStorage.
func (s *simplifier) store(o *object) *object {
	store := s.attributes(s.get(o.State, "_mapping"))
	store.IsData = true
	if counts := s.counts(s.get(o.State, "_num_nodes")); counts != nil {
		store.Items = append(store.Items, text("_num_nodes"), counts)
	}
	return store
}

// attributes returns a new dict of a store's attributes, in which the numbers of nodes are tensors too.
func (s *simplifier) attributes(dict *object) *object {
	entries := s.entries(dict)
	for i := 0; i < len(entries); i += 2 {
		if key := entries[i].Text; key != "num_nodes" && key != "_num_nodes" && key != "__num_nodes__" {
			continue
		}
		counts := s.counts(item(dict, i+1))
		if counts == nil {
			continue
		}
		entries[i] = text("num_nodes")
		if len(counts.Tensor.Dims) > 0 {
			entries[i] = text("_num_nodes")
		}
		entries[i+1] = counts
	}
	return &object{Kind: tensorfile.DictObject, Items: entries}
}

// counts turns an integer into a scalar, and a list of integers into a vector. For anything else it returns nil.
func (s *simplifier) counts(o *object) *object {
	numbers := []*object{o}
	var dims []int
	if o.Kind == tensorfile.ListObject {
		numbers = s.items(o, tensorfile.ListObject)
		dims = []int{len(numbers)}
	}
	var elements []byte
	for _, number := range numbers {
		n, isInteger := s.integer(number)
		if !isInteger {
			return nil
		}
		elements = binary.LittleEndian.AppendUint64(elements, uint64(n))
	}
	t := s.tensor(elementType{Type: dtype.I64}, dims, false, text(string(elements)))
	return &object{Kind: tensorfile.TensorObject, Tensor: t, IsData: true}
}

// integer reads an int of Python's, or a scalar of NumPy's.
func (s *simplifier) integer(o *object) (n int64, isInteger bool) {
	if o.Kind == tensorfile.IntegerObject {
		return int64(o.Number), true
	}
	scalar := s.simplify(o)
	isArray := scalar.Kind == tensorfile.TensorObject && scalar.IsData
	if !isArray || len(scalar.Tensor.Dims) > 0 || !scalar.Tensor.Type.IsInteger() {
		return 0, false
	}
	const readSteps = 4
	s.steps += readSteps
	values, err := tensorfile.Values[int64](scalar.Tensor)
	if err != nil {
		return 0, false
	}
	return values[0], true
}

// index returns the tensor that an EdgeIndex wraps. In PyG 2.5 an EdgeIndex was a tensor itself.
func (s *simplifier) index(o *object) *object {
	if wrapped := s.get(o.State, "_data"); wrapped.Kind == tensorfile.TensorObject {
		return wrapped
	}
	return o
}
