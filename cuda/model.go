package cuda

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/exported"
	"github.com/edgewise/edgewise/internal/frontend/aten"
	"github.com/edgewise/edgewise/internal/gpu/executor"
	"github.com/edgewise/edgewise/internal/tensor/lower"
	"github.com/edgewise/edgewise/internal/tensor/passes"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
)

// A Model is an exported model that is compiled for a device, with a copy of its weights there.
type Model struct {
	device  *Device
	host    exported.Model
	forward *lower.Compiled
	// weights has an array for each weight of the graph. Tied weights share their array.
	weights []*Array
	// session serves [Model.Run].
	session  *Session
	isClosed bool
}

// UploadModel compiles a model for the device, and copies its present weights.
// It fails for a model with a step that the device cannot run, and names that step's module.
func (d *Device) UploadModel(from *model.Model) (m *Model, err error) {
	err = d.do("UploadModel", func(*executor.Device) error {
		if from == nil || exported.Open(from).Graph == nil {
			return errors.New("the model is nil, or not from Load")
		}
		m = &Model{device: d, host: exported.Open(from)}
		if err := m.compile(); err != nil {
			return err
		}
		m.session = m.NewSession()
		if err := m.uploadWeights(); err != nil {
			return cmp.Or(err, m.free())
		}
		return nil
	})
	return orNil(m, err)
}

func (m *Model) compile() (err error) {
	m.host.Lock.Lock()
	defer m.host.Lock.Unlock()
	graph := m.host.Graph
	options := m.host.Forward
	options.Target = lower.GPU
	m.forward, err = passes.Compile(graph.Builder, aten.Nodes(graph.Results), options)
	if err != nil {
		return err
	}
	return executor.Check(&m.forward.Program)
}

func (m *Model) differentiate(isSeeded []bool) (*exported.Gradient, error) {
	m.host.Lock.Lock()
	defer m.host.Lock.Unlock()
	g, err := exported.Differentiate(m.host.Graph, isSeeded, exported.Parameters(m.host.Graph), lower.GPU)
	if err != nil {
		return nil, err
	}
	return g, executor.Check(&g.Program.Program)
}

func (m *Model) uploadWeights() (err error) {
	for i, weight := range m.host.Weights {
		if first := slices.Index(m.host.Weights, weight); first < i {
			m.weights = append(m.weights, m.weights[first])
			continue
		}
		a, err := m.device.upload((*ndarray.Array)(weight))
		if err != nil {
			return fmt.Errorf("%s: %w", m.host.Graph.Weights[i].Node.Name, err)
		}
		m.weights = append(m.weights, a)
	}
	return nil
}

// do runs a method of a model that can still be used.
func (m *Model) do(call string, work func() error) error {
	if m == nil || m.device == nil {
		return explain(call, errors.New("the model is nil, or not from UploadModel"))
	}
	return m.device.do(call, func(*executor.Device) error {
		if m.isClosed {
			return errors.New("the model was closed")
		}
		return work()
	})
}

// UploadWeights copies the weights again, after an optimiser or a file has changed those in the model's store.
func (m *Model) UploadWeights() error {
	return m.do("UploadWeights", func() error {
		for i, a := range m.weights {
			if err := a.write((*ndarray.Array)(m.host.Weights[i])); err != nil {
				return err
			}
		}
		return nil
	})
}

// Run returns the model's first output, in a new array.
func (m *Model) Run(ctx context.Context, inputs ...Input) (out *Array, err error) {
	err = m.do("Run", func() error {
		results, err := m.session.run(ctx, inputs)
		if err != nil {
			return err
		}
		out, err = results[0].clone()
		return err
	})
	return orNil(out, err)
}

// Close frees the weights, and the memory of [Model.Run]. The model's sessions then fail, but must still be closed.
func (m *Model) Close() error {
	if m == nil {
		return nil
	}
	return m.device.release(m.free)
}

func (m *Model) free() error {
	m.isClosed = true
	err := m.session.free()
	for _, a := range m.weights {
		err = cmp.Or(err, a.free())
	}
	return err
}

// An Input is an argument of a model under its name.
type Input struct {
	name  string
	array *Array
	graph *Graph
}

// ArrayInput is a tensor. One of floats must have the DType of its model.Port.
// One of integers is read by the host, once after each change.
func ArrayInput(name string, a *Array) Input { return Input{name: name, array: a} }

// GraphInput is an edge list of the shape [2, edges], such as edge_index.
func GraphInput(name string, g *Graph) Input { return Input{name: name, graph: g} }
