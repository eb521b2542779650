package workload

import (
	"cmp"
	"context"
	"fmt"
	"runtime"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/core/kernelname"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/shape"
)

// Device is where the command computes. All that it is given, and all that it returns, lies on the host.
type Device interface {
	fmt.Stringer
	// PlanNamed plans a binary reduce, given an array for each of its targets.
	PlanNamed(g *graph.Graph, name kernelname.Name, operands []*ndarray.Array, trains bool) (Plan, error)
	// PrepareCase plans a case on features that stay on the device.
	PrepareCase(ctx context.Context, g *graph.Graph, c Case, features Features) (Timed, error)
	// BindModel gives a model its arguments, and the gradient of each output. Without any, it computes no gradients.
	BindModel(m *model.Model, arguments []Argument, gradOutputs []*ndarray.Array) (BoundModel, error)
	// UncachedBytes is the size of an array that is far larger than the device's caches.
	UncachedBytes() int
	Close() error
}

// Plan has the methods of an [edgewise.Plan] that the command calls.
type Plan interface {
	OutputShape() shape.Shape
	Forward(ctx context.Context, out *ndarray.Array, operands ...*ndarray.Array) error
	Backward(ctx context.Context, gradOut *ndarray.Array, grads ...*ndarray.Array) error
}

// Timed is a case that is ready to run.
type Timed struct {
	Do    func(context.Context) error
	Close func() error
	// Kernel is empty unless the device has a symbol for it. EdgeBytes means what it does in a [Run].
	Kernel    string
	EdgeBytes int
}

// Argument is an array or a graph, under the name that a model has for it.
type Argument struct {
	Name  string
	Array *ndarray.Array
	Graph *graph.Graph
}

// Inputs returns the arguments as package model takes them.
func Inputs(arguments []Argument) (inputs []model.Input) {
	for _, a := range arguments {
		if a.Graph != nil {
			inputs = append(inputs, model.Graph(a.Name, a.Graph))
		} else {
			inputs = append(inputs, model.Array(a.Name, a.Array))
		}
	}
	return inputs
}

// BoundModel can run again and again. The results come from the latest run.
type BoundModel interface {
	Run(ctx context.Context) error
	Results() (outputs []*ndarray.Array, gradients map[string]*ndarray.Array, err error)
}

// CPU is the host itself. Threads is 0 for all cores.
type CPU struct{ Threads int }

func (c CPU) String() string {
	return fmt.Sprintf("%d threads", cmp.Or(c.Threads, runtime.GOMAXPROCS(0)))
}

// PlanNamed implements [Device].
func (c CPU) PlanNamed(g *graph.Graph, name kernelname.Name, operands []*ndarray.Array, trains bool) (Plan, error) {
	options := []edgewise.Option{edgewise.Threads(c.Threads)}
	if trains {
		options = append(options, edgewise.ForTraining())
	}
	return PlanNamed(g, name, operands, options...)
}

// PrepareCase implements [Device].
func (c CPU) PrepareCase(ctx context.Context, g *graph.Graph, timed Case, features Features) (Timed, error) {
	r, err := timed.PrepareWith(ctx, g, features, edgewise.Threads(c.Threads))
	if err != nil {
		return Timed{}, err
	}
	return Timed{Do: r.Do, Close: c.Close, Kernel: r.Kernel(), EdgeBytes: r.EdgeBytes}, nil
}

// BindModel implements [Device].
func (c CPU) BindModel(m *model.Model, arguments []Argument, gradOutputs []*ndarray.Array) (BoundModel, error) {
	session := m.WithThreads(c.Threads).NewSession()
	return &boundModel{session: session, inputs: Inputs(arguments), gradOutputs: gradOutputs}, nil
}

// UncachedBytes implements [Device].
func (CPU) UncachedBytes() int { return 512 << 20 }

// Close implements [Device].
func (CPU) Close() error { return nil }

type boundModel struct {
	session     *model.Session
	inputs      []model.Input
	gradOutputs []*ndarray.Array

	outputs   []*ndarray.Array
	gradients map[string]*ndarray.Array
}

func (m *boundModel) Run(ctx context.Context) (err error) {
	m.outputs, err = m.session.Run(ctx, m.inputs...)
	if err == nil && m.gradOutputs != nil {
		m.gradients, err = m.session.Gradient(ctx, m.gradOutputs, m.inputs...)
	}
	return err
}

func (m *boundModel) Results() ([]*ndarray.Array, map[string]*ndarray.Array, error) {
	return m.outputs, m.gradients, nil
}
