package kit

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/core/tensorfile"
)

// Blueprint is a generated model without its weights.
type Blueprint struct {
	Program *flow.Program
	Helpers *abi.Helpers
	Weights []Weight
}

// Weight is an input of the program. It has a name for each place that a state dict has it in.
type Weight struct {
	Input int
	Names []string
}

// Model is a blueprint with weights. It is immutable.
type Model struct {
	blueprint *Blueprint
	// weights holds the elements of each, in the type of its array.
	weights [][]byte
	threads int
	isa     abi.ISA
	idle    *flow.Pool[*flow.Runner]
}

func (b *Blueprint) count(w Weight) int {
	count := 1
	for _, n := range b.Program.Inputs[w.Input].Dims {
		count *= n
	}
	return count
}

// NewModel takes the weights as the generator wrote them: a header, a zero byte, and then their elements.
func NewModel(b *Blueprint, embedded string) (*Model, error) {
	m := &Model{blueprint: b, isa: ISA, idle: new(flow.Pool[*flow.Runner])}
	m.weights = make([][]byte, len(b.Weights))
	_, rest, isWhole := strings.Cut(embedded, "\x00")
	for i := 0; i < len(b.Weights) && isWhole; i++ {
		w := b.Weights[i]
		m.weights[i], rest, isWhole = tensorfile.CutElements(rest, b.Program.Arrays[w.Input].Type, b.count(w))
	}
	if !isWhole || rest != "" {
		return nil, errors.New("the embedded weights are damaged; generate the package again")
	}
	return m, nil
}

// WithStateDict returns the model with the weights of a file, which must have exactly its names and shapes.
func WithStateDict(m *Model, data []byte) (*Model, error) {
	file, err := tensorfile.Open(data)
	if err == nil {
		file, err = file.StateDict("")
	}
	if err != nil {
		return nil, err
	}
	loaded := *m
	b := m.blueprint
	loaded.weights = append([][]byte(nil), m.weights...)
	loaded.idle = new(flow.Pool[*flow.Runner])
	var faults []error
	for i, w := range b.Weights {
		var t *tensorfile.Tensor
		for _, name := range w.Names {
			if file.Tensors[name] != nil {
				t = file.Tensors[name]
			}
			delete(file.Tensors, name)
		}
		if w.Names != nil {
			if err := loaded.setWeight(i, t); err != nil {
				faults = append(faults, fmt.Errorf("%s: %w", w.Names[0], err))
			}
		}
	}
	for _, name := range file.Names() {
		faults = append(faults, fmt.Errorf("%.200q: the model has no such weight", name))
	}
	if faults != nil {
		const mostListed = 12
		return nil, fmt.Errorf("the weights do not fit the model:\n%w",
			errors.Join(faults[:min(len(faults), mostListed)]...))
	}
	return &loaded, nil
}

func (m *Model) setWeight(i int, t *tensorfile.Tensor) (err error) {
	input := m.blueprint.Weights[i].Input
	dims := m.blueprint.Program.Inputs[input].Dims
	stored := m.blueprint.Program.Arrays[input].Type
	switch {
	case t == nil:
		return errors.New("it is missing")
	case fmt.Sprint(t.Dims) != fmt.Sprint(dims) || t.Type.IsFloat() != stored.IsFloat():
		return fmt.Errorf("it is %v%v, want the shape %v and the same kind of number as before", t.Type, t.Dims, dims)
	}
	m.weights[i], err = t.Elements(stored)
	return err
}

// WithThreads returns a model for n threads, which shares everything else.
func (m *Model) WithThreads(n int) *Model {
	changed := *m
	changed.threads = n
	return &changed
}

// Start returns a runner with the weights set, preferring one that has the graph ready. Finish must follow.
func (m *Model) Start(g *Graph) *flow.Runner {
	if g == nil {
		g = new(Graph)
	}
	b := m.blueprint
	r, isFound := m.idle.Take(g.edges)
	if !isFound {
		products := flow.Products{ProductCode(dtype.F32, m.isa), ProductCode(dtype.F64, m.isa)}
		r = flow.NewRunner(b.Program, newHost(m.isa, b.Helpers, nil, 0), products)
	}
	for i, w := range b.Weights {
		r.SetElements(w.Input, m.weights[i], b.Program.Inputs[w.Input].Dims)
	}
	return r
}

// Run computes the outputs.
func (m *Model) Run(ctx context.Context, r *flow.Runner) error { return r.Run(ctx, m.threads) }

// Finish takes the runner back.
func (m *Model) Finish(r *flow.Runner) {
	r.Release()
	m.idle.Put(r)
}

// SetFloats works out the shape if there is none.
func SetFloats[T abi.Wide](r *flow.Runner, input int, values []T, shape []int) {
	var room [flow.MostAxes]int
	r.SetFloats(input, unsafe.Pointer(unsafe.SliceData(values)), r.FlatShape(room[:0], input, len(values), shape))
}

// SetIntegers is SetFloats for those.
func SetIntegers(r *flow.Runner, input int, values []int64, shape []int) {
	var room [flow.MostAxes]int
	flow.SetIntegers(r, input, values, r.FlatShape(room[:0], input, len(values), shape))
}

// SetGraph leaves the input missing if there is no graph.
func SetGraph(r *flow.Runner, input int, g *Graph) {
	if g != nil && g.edges != nil {
		r.SetGraph(input, g.edges)
	}
}
