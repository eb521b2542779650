package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/compute/engine"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/core/sched"
	"github.com/edgewise/edgewise/internal/core/tensorfile"
	"github.com/edgewise/edgewise/internal/core/topology"
	"github.com/edgewise/edgewise/internal/exported"
	"github.com/edgewise/edgewise/internal/frontend/aten"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/internal/sys/opened"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/lower"
	"github.com/edgewise/edgewise/internal/tensor/passes"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/nn"
)

// Model is a compiled model with its weights. It is safe to share between goroutines, while those do not change.
type Model struct {
	*compiled
	threads int
	// halved is set for a model from WithBF16.
	halved *inference
	// handle lets package cuda compile the same model.
	handle
}

type handle = exported.Handle

func (c *compiled) newModel(threads int, halved *inference) *Model {
	forward := passes.Options{MayRestart: true, BF16: halved != nil}
	shared := exported.Model{Graph: c.graph, Forward: forward, Lock: &c.lock}
	for _, weight := range c.weights {
		shared.Weights = append(shared.Weights, (*strided.Array)(weight))
	}
	return &Model{c, threads, halved, exported.NewHandle(shared)}
}

// inference is a forward program, with the memory of the runs that are over.
type inference struct {
	forward   *lower.Compiled
	constants constantCache
	idle      flow.Pool[*pass]
}

type compiled struct {
	graph *aten.Model
	inference
	store *nn.Store
	// weights has an array for each of the graph's.
	weights []*ndarray.Array

	// lock guards the graph's builder, and the programs that are compiled on first use.
	lock      sync.Mutex
	gradients map[string]*exported.Gradient
}

var errNoModel = fault.New("model: the model is nil, or not from Load")

func (m *Model) valid() bool { return m != nil && m.compiled != nil }

// Load is [LoadFrom] for a path, with the default limits.
func Load(path string) (*Model, error) {
	file, err := formats.Open(path, formats.Options{})
	if err != nil {
		return nil, err
	}
	m, err := LoadFrom(file)
	return m, errors.Join(err, file.Close())
}

// LoadFrom compiles a file of torch.export.save, which may be closed afterwards. It runs no code from the file.
// If the model has ops or attributes that are not known, the error lists them all.
func LoadFrom(file *formats.File) (*Model, error) {
	if file.Format() == 0 {
		return nil, fault.New("model: the file is nil, or not open")
	}
	name, tensors := opened.Tensors(file)
	c, err := compile(tensors)
	if err != nil {
		return nil, fault.Errorf("%s: %w", name, err)
	}
	return c.newModel(0, nil), nil
}

func compile(tensors *tensorfile.File) (*compiled, error) {
	graph, err := aten.Lower(tensors)
	if err != nil {
		return nil, err
	}
	return newCompiled(graph)
}

// withWeights returns a model with an array for each of the graph's weights.
func withWeights(graph *aten.Model, store *nn.Store, weights []*ndarray.Array) (c *compiled, err error) {
	c = &compiled{graph: graph, store: store, weights: weights, gradients: map[string]*exported.Gradient{}}
	c.forward, err = c.compileForward(false)
	return c, err
}

// compileForward needs the lock, once the model is in use.
func (c *compiled) compileForward(isHalved bool) (*lower.Compiled, error) {
	options := passes.Options{MayRestart: true, BF16: isHalved}
	for i, w := range c.graph.Weights {
		if c.isConstant(i) {
			options.Weights = append(options.Weights, w.Node)
		}
	}
	return passes.Compile(c.graph.Builder, aten.Nodes(c.graph.Results), options)
}

// newCompiled reads the weights from the graph's file.
func newCompiled(graph *aten.Model) (*compiled, error) {
	store := nn.NewStore(ndarray.DType(firstFloats(graph)), 0)
	var weights []*ndarray.Array
	for i, w := range graph.Weights {
		first := slices.IndexFunc(graph.Weights, func(other aten.Weight) bool { return other.Node == w.Node })
		var a *ndarray.Array
		var err error
		if first < i {
			a = weights[first]
		} else {
			a, err = readWeight(w)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", w.Node.Name, err)
		}
		weights = append(weights, a)
		if w.IsInStateDict {
			store.Add(w.Name, a, w.IsParameter && first == i)
		}
	}
	if err := store.Err(); err != nil {
		return nil, err
	}
	return withWeights(graph, store, weights)
}

func readWeight(w aten.Weight) (*ndarray.Array, error) {
	switch typeOf(w.Port) {
	case ndarray.F32:
		return read[float32](w.Tensor)
	case ndarray.F64:
		return read[float64](w.Tensor)
	default:
		return read[int64](w.Tensor)
	}
}

func read[T float32 | float64 | int64](t *tensorfile.Tensor) (*ndarray.Array, error) {
	values, err := tensorfile.Values[T](t)
	if err != nil {
		return nil, err
	}
	flat, err := ndarray.From(values, len(values))
	if err != nil {
		return nil, err
	}
	return flat.Reshape(t.Dims...)
}

func typeOf(p aten.Port) ndarray.DType { return ndarray.DType(p.Node.Storage) }

// firstFloats returns the type of the first floats among the weights, or else among the arguments.
func firstFloats(graph *aten.Model) dtype.Type {
	var nodes []*tensor.Node
	for _, w := range graph.Weights {
		nodes = append(nodes, w.Node)
	}
	for _, n := range append(nodes, aten.Nodes(graph.Arguments)...) {
		if !n.IsInteger() {
			return n.Storage
		}
	}
	return dtype.F32
}

// Store returns the weights, under the names of PyTorch's state dict. Each run has their present values,
// so the model follows an optimiser, and [nn.Store.Load] gives it retrained ones.
//
// The model keeps what it derives from the weights, such as packed matrices. Once [nn.Store.Tensor] has handed out
// an array, as it does to an optimiser, each run first compares those weights with a copy.
func (m *Model) Store() *nn.Store {
	if !m.valid() {
		return nil
	}
	return m.store
}

// WithThreads returns the same model, for runs on up to n threads. The default, 0, is all cores. It changes no bits.
func (m *Model) WithThreads(n int) *Model {
	if !m.valid() {
		return nil
	}
	return m.newModel(n, m.halved)
}

// WithBF16 returns the same model, for runs that round features to bfloat16 before they are gathered along edges.
// That halves the bytes which a large graph waits for, and leaves those features two or three digits. On a CPU with
// AVX512_BF16, matrix products of at least 16 by 16 also round their factors, which doubles their speed. Sums and
// outputs stay in f32. Only [Model.Run] and [Session.Run] heed it: gradients and predictors are those of m.
func (m *Model) WithBF16() (*Model, error) {
	if !m.valid() {
		return nil, errNoModel
	}
	if !slices.Contains(m.forward.SweepTypes(), dtype.F32) {
		return nil, fault.New("model: it computes nothing in f32, and only that can gather bf16")
	}
	if err := engine.CheckHalves(); err != nil {
		return nil, fault.Errorf("model: %w", err)
	}

	m.lock.Lock()
	defer m.lock.Unlock()
	forward, err := m.compileForward(true)
	if err != nil {
		return nil, fault.Errorf("model: %w", err)
	}
	return m.newModel(m.threads, &inference{forward: forward}), nil
}

// chosen returns the inference that runs take.
func (m *Model) chosen() *inference { return cmp.Or(m.halved, &m.inference) }

func (m *Model) newForwardPass() *pass {
	p := &pass{compiled: m.compiled, program: m.chosen().forward, constants: &m.chosen().constants}
	for i := range m.weights {
		if !m.isConstant(i) {
			p.unfrozen = append(p.unfrozen, i)
		}
	}
	return p
}

// Run returns the model's first output, in a new array.
func (m *Model) Run(ctx context.Context, inputs ...Input) (*ndarray.Array, error) {
	if !m.valid() {
		return nil, errNoModel
	}
	var first *topology.Graph
	for _, in := range slices.Backward(inputs) {
		if in.graph != nil {
			first = (*topology.Graph)(in.graph)
		}
	}
	p, isIdle := m.chosen().idle.Take(first)
	if !isIdle {
		p = m.newForwardPass()
	}
	defer m.chosen().idle.Put(p)
	if err := p.run(ctx, m.threads, inputs, nil); err != nil {
		return nil, err
	}
	return cloneResult(p.outputs[0])
}

// cloneResult copies a small array by itself, which spares it the preparations of a copy on several threads.
func cloneResult(result *ndarray.Array) (*ndarray.Array, error) {
	from := (*strided.Array)(result)
	if len(from.Bytes()) > 2*sched.WorkerBytes {
		return result.Clone()
	}
	to, err := strided.New(from.Type(), from.Dims())
	if err != nil {
		return nil, fault.Errorf("model: %w", err)
	}
	copy(to.Bytes(), from.Bytes())
	return (*ndarray.Array)(to), nil
}

// A Port describes an input or an output.
type Port struct {
	Name string
	// DType holds the elements: f32 for that and narrower floats, f64, or i64 for integers and truth values.
	DType ndarray.DType
	// Dims has -1 for an axis whose length may vary.
	Dims []int
}

// Inputs lists the model's arguments, in their order.
func (m *Model) Inputs() []Port {
	if !m.valid() {
		return nil
	}
	return describe(m.graph.Arguments)
}

// Outputs lists its results. They are called out, or out0, out1 and so on, or by their keys in a dictionary.
func (m *Model) Outputs() []Port {
	if !m.valid() {
		return nil
	}
	return describe(m.graph.Results)
}

func describe(ports []aten.Port) (described []Port) {
	for _, p := range ports {
		described = append(described, Port{p.Name, typeOf(p), p.Dims()})
	}
	return described
}

// String describes the inputs and outputs, the stages of each sweep, and what they store. Its wording may change.
func (m *Model) String() string {
	if !m.valid() {
		return "no model"
	}
	m.lock.Lock()
	defer m.lock.Unlock()
	var text strings.Builder
	for i, p := range slices.Concat(m.graph.Arguments, m.graph.Results) {
		kind := "input"
		if i >= len(m.graph.Arguments) {
			kind = "output"
		}
		fmt.Fprintf(&text, "%s %s: %v%s\n",
			kind, aten.Printable(p.Name), typeOf(p), m.chosen().forward.Shape(p.Node.Dims))
	}
	numbers := 0
	for _, i := range m.parameters() {
		numbers += m.weights[i].Size()
	}
	fmt.Fprintf(&text, "parameters: %d numbers in %d tensors\n\n%s",
		numbers, len(m.parameters()), m.chosen().forward.Describe())
	return text.String()
}

// parameters returns the places of the distinct ones among the weights.
func (c *compiled) parameters() (places []int) {
	for i, w := range c.graph.Weights {
		if w.IsParameter && slices.Index(c.weights, c.weights[i]) == i {
			places = append(places, i)
		}
	}
	return places
}
