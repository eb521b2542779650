package nn

import (
	"cmp"
	"errors"
	"fmt"
	"hash/fnv"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/internal/sys/writes"
	"github.com/edgewise/edgewise/ndarray"
)

// A Store holds a model's tensors under PyG's dotted names, or those under one prefix.
type Store struct {
	all    *tensors
	prefix string
	// writeLog lets a model keep what it derives from the tensors.
	writeLog
}

type writeLog = writes.Handle

type tensors struct {
	dtype  ndarray.DType
	seed   uint64
	byName map[string]*ndarray.Array
	// trained names the tensors that an optimiser changes.
	trained map[string]bool
	// unbounded names the tensors that are not trained, and that came with elements that are not finite, as a mask does.
	unbounded map[string]bool
	err       error
}

var errNoStore = fault.New("nn: the store is nil, or not from NewStore")

// NewStore returns an empty store for f32 or f64 weights. The seed and a tensor's name decide its first values.
func NewStore(t ndarray.DType, seed uint64) *Store {
	s := &Store{writeLog: writes.NewHandle(), all: &tensors{
		dtype: t, seed: seed,
		byName: map[string]*ndarray.Array{}, trained: map[string]bool{}, unbounded: map[string]bool{},
	}}
	if t != ndarray.F32 && t != ndarray.F64 {
		s.all.err = fault.Errorf("nn: the store's dtype is %v, want f32 or f64", t)
	}
	return s
}

func (s *Store) valid() bool { return s != nil && s.all != nil }

// Sub returns the part of the store for a submodule, such as "convs.0".
func (s *Store) Sub(name string) *Store {
	if !s.valid() {
		return nil
	}
	return s.under(s.prefix + name + ".")
}

func (s *Store) under(prefix string) *Store { return &Store{s.all, prefix, s.writeLog} }

// Err returns the first fault of any constructor that used the store.
func (s *Store) Err() error {
	if !s.valid() {
		return errNoStore
	}
	return s.all.err
}

func (s *Store) fail(name string, err error) {
	if s.valid() && s.all.err == nil && err != nil {
		s.all.err = fault.Errorf("nn: %s: %w", cmp.Or(strings.TrimSuffix(s.prefix+name, "."), "the store's root"), err)
	}
}

// Names returns the sorted names of the store's tensors, without its prefix.
func (s *Store) Names() (names []string) {
	if !s.valid() {
		return nil
	}
	for _, full := range slices.Sorted(maps.Keys(s.all.byName)) {
		if name, ours := strings.CutPrefix(full, s.prefix); ours {
			names = append(names, name)
		}
	}
	return names
}

// Tensor returns the named tensor itself, or nil.
func (s *Store) Tensor(name string) *ndarray.Array {
	if !s.valid() {
		return nil
	}
	writes.Open(s).Share()
	return s.tensor(name)
}

// tensor is Tensor for a valid store, and for a caller that notes its writes and does not keep the array.
func (s *Store) tensor(name string) *ndarray.Array { return s.all.byName[s.prefix+name] }

// Parameter adds a tensor to be trained, drawn evenly from -bound to bound. It is for layers of your own.
func (s *Store) Parameter(name string, bound float64, dims ...int) *ndarray.Array {
	a := s.buffer(name, 0, dims...)
	if a != nil {
		s.all.trained[s.prefix+name] = true
		s.fail(name, a.FillUniform(s.seedOf(name), 0-bound, bound))
	}
	return a
}

func (s *Store) seedOf(name string) uint64 {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(s.prefix + name)) // It cannot fail.
	return s.all.seed ^ hash.Sum64()
}

// Add puts an array itself into the store: f32, f64 or integers. An optimiser changes it if it is trained.
// A tied weight has one array under several names, and is trained under one of them.
func (s *Store) Add(name string, a *ndarray.Array, isTrained bool) {
	switch raw := (*strided.Array)(a); {
	case s.Err() != nil:
	case s.tensor(name) != nil:
		s.fail(name, errNameTaken)
	case !raw.Valid() || raw.ReadOnly() || (isTrained || raw.Type().IsFloat()) && raw.Type() != raw.Type().Wide():
		s.fail(name, errors.New("want a writable array of f32 or f64, or one of integers that is not trained"))
	default:
		s.all.byName[s.prefix+name], s.all.trained[s.prefix+name] = a, isTrained
		s.noteUnbounded(name)
	}
}

// noteUnbounded is for a tensor whose values have just been given, by the caller or by a file.
func (s *Store) noteUnbounded(name string) {
	if !s.all.trained[s.prefix+name] && !isFinite(s.tensor(name)) {
		s.all.unbounded[s.prefix+name] = true
	}
}

func isFinite(a *ndarray.Array) bool { return (*strided.Array)(a).NextNonFinite(0) < 0 }

// CheckFinite returns an error if a tensor is not finite, as in a model that has diverged. It passes over the
// tensors that are not trained and were added or loaded that way, such as a mask of -Inf.
func (s *Store) CheckFinite() error {
	for _, name := range s.Names() {
		if !s.all.unbounded[s.prefix+name] && !isFinite(s.tensor(name)) {
			return fault.Errorf("nn: %s is not finite, as in a model that has diverged", s.prefix+name)
		}
	}
	return s.Err()
}

var errNameTaken = errors.New("two layers have this name; give each its own Sub")

// glorot adds a parameter whose last two axes are its fans.
func (s *Store) glorot(name string, dims ...int) *ndarray.Array {
	return s.Parameter(name, math.Sqrt(6/float64(dims[len(dims)-2]+dims[len(dims)-1])), dims...)
}

// filled adds a parameter that starts at one value.
func (s *Store) filled(name string, value float64, dims ...int) *ndarray.Array {
	a := s.buffer(name, value, dims...)
	if a != nil {
		s.all.trained[s.prefix+name] = true
	}
	return a
}

// buffer adds a tensor that is saved but not trained.
func (s *Store) buffer(name string, value float64, dims ...int) *ndarray.Array {
	if s.Err() != nil {
		return nil
	}
	return s.add(name, s.all.dtype, value, dims...)
}

func (s *Store) add(name string, t ndarray.DType, value float64, dims ...int) *ndarray.Array {
	switch {
	case s.Err() != nil:
		return nil
	case s.tensor(name) != nil:
		s.fail(name, errNameTaken)
		return nil
	case slices.ContainsFunc(dims, func(n int) bool { return n < 1 }):
		s.fail(name, fmt.Errorf("the sizes are %v, want each at least 1", dims))
		return nil
	}
	a, err := ndarray.Full(t, value, dims...)
	if s.fail(name, err); err == nil {
		s.all.byName[s.prefix+name] = a
	}
	return a
}

// A Relation is a kind of edge in a heterogeneous graph, between two kinds of node.
type Relation struct{ Src, Name, Dst string }

// HeteroConv returns the name for [Store.Sub] of the relation's layer within one of PyG's HeteroConv modules.
func (r Relation) HeteroConv() string {
	return "convs.<" + strings.ReplaceAll(r.Src+"___"+r.Name+"___"+r.Dst, ".", "#") + ">"
}

// ToHetero returns its name within a layer that PyG's to_hetero has converted.
func (r Relation) ToHetero() string {
	return strings.NewReplacer(" ", "_", "-", "_", ":", "_").Replace(r.Src + "__" + r.Name + "__" + r.Dst)
}
