package ondevice

import (
	"context"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/cuda"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/workload"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
)

type boundModel struct {
	session     *cuda.Session
	inputs      []cuda.Input
	gradOutputs []*cuda.Array

	outputs   []*cuda.Array
	gradients map[string]*cuda.Array
}

// BindModel implements workload.Device.
func (d *GPU) BindModel(
	m *model.Model, arguments []workload.Argument, gradOutputs []*ndarray.Array,
) (workload.BoundModel, error) {
	uploaded, err := d.UploadModel(m)
	if err != nil {
		return nil, err
	}
	bound := &boundModel{session: uploaded.NewSession()}
	for _, a := range arguments {
		input, err := d.input(a, m.Inputs())
		if err != nil {
			return nil, fmt.Errorf("%s: %w", a.Name, err)
		}
		bound.inputs = append(bound.inputs, input)
	}
	for i, host := range gradOutputs {
		var a *cuda.Array
		if host != nil {
			a, err = d.uploadFor(m.Outputs()[i], host)
			if err != nil {
				return nil, err
			}
		}
		bound.gradOutputs = append(bound.gradOutputs, a)
	}
	return bound, nil
}

func (d *GPU) input(a workload.Argument, ports []model.Port) (cuda.Input, error) {
	if a.Graph != nil {
		g, err := d.graph(a.Graph)
		return cuda.GraphInput(a.Name, g), err
	}
	// The run reports a name that the model lacks.
	port := model.Port{DType: a.Array.DType()}
	if i := slices.IndexFunc(ports, func(p model.Port) bool { return p.Name == a.Name }); i >= 0 {
		port = ports[i]
	}
	uploaded, err := d.uploadFor(port, a.Array)
	return cuda.ArrayInput(a.Name, uploaded), err
}

// uploadFor converts real numbers to a port's type of floats, as a run on the CPU does.
func (d *GPU) uploadFor(port model.Port, host *ndarray.Array) (_ *cuda.Array, err error) {
	if t := host.DType(); t != port.DType && dtype.Type(port.DType).IsFloat() && !dtype.Type(t).IsComplex() {
		host, err = host.Convert(port.DType)
		if err != nil {
			return nil, err
		}
	}
	return d.Upload(host)
}

func (m *boundModel) Run(ctx context.Context) (err error) {
	m.outputs, err = m.session.Run(ctx, m.inputs...)
	if err == nil && m.gradOutputs != nil {
		m.gradients, err = m.session.Gradient(ctx, m.gradOutputs, m.inputs...)
	}
	return err
}

func (m *boundModel) Results() (outputs []*ndarray.Array, gradients map[string]*ndarray.Array, err error) {
	outputs = make([]*ndarray.Array, len(m.outputs))
	gradients = map[string]*ndarray.Array{}
	for i, a := range m.outputs {
		outputs[i], err = a.Download()
		if err != nil {
			return nil, nil, err
		}
	}
	for name, a := range m.gradients {
		gradients[name], err = a.Download()
		if err != nil {
			return nil, nil, err
		}
	}
	return outputs, gradients, nil
}
