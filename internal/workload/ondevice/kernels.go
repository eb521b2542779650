package ondevice

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/cuda"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/kernelname"
	"github.com/edgewise/edgewise/internal/workload"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/shape"
)

var (
	targets = [abi.NumTargets]func(*cuda.Array) cuda.Operand{abi.Src: cuda.Src, abi.Dst: cuda.Dst, abi.Edge: cuda.Edge}
	binary  = map[string]func(lhs, rhs cuda.Operand) cuda.Message{
		"add": cuda.Add, "sub": cuda.Sub, "mul": cuda.Mul, "div": cuda.Div, "dot": cuda.Dot,
	}
)

// planNamed takes any kernel of a workload.Case. The name is for a binary reduce.
func planNamed(g *cuda.Graph, kernel string, name kernelname.Name, x []*cuda.Array, trains bool) (*cuda.Plan, error) {
	var options []cuda.Option
	if trains {
		options = append(options, cuda.ForTraining())
	}
	switch kernel {
	case workload.Softmax:
		return cuda.PlanSoftmax(g, x[0], options...)
	case workload.AdditiveAttention:
		return cuda.PlanAttend(g, cuda.Additive(x[0], x[1], workload.Slope), x[2], options...)
	case workload.DotAttention:
		return cuda.PlanAttend(g, cuda.ScaledDot(x[0], x[1]), x[2], options...)
	}

	lhs := targets[name.Targets[0]](x[0])
	var message cuda.Message = lhs
	if name.Op != kernelname.Copy {
		combine, exported := binary[name.Op]
		if !exported {
			return nil, fmt.Errorf("the op %s has no constructor in package cuda", name.Op)
		}
		message = combine(lhs, targets[name.Targets[1]](x[1]))
	}
	if name.Reducer == abi.None {
		return cuda.PlanApply(g, message, options...)
	}
	return cuda.PlanReduce(g, edgewise.Reducer(name.Reducer), message, options...)
}

func downloadInto(host *ndarray.Array, a *cuda.Array) error {
	downloaded, err := a.Download()
	if err != nil {
		return err
	}
	return ndarray.Copy(host, downloaded)
}

// plan has its operands and its result on the device.
type plan struct {
	device *GPU
	plan   *cuda.Plan
	// operands has a copy of each of the host's.
	host     []*ndarray.Array
	operands []*cuda.Array
	out      *cuda.Array
}

func (d *GPU) newPlan(
	host *graph.Graph, kernel string, name kernelname.Name, operands []*ndarray.Array, trains bool,
) (*plan, error) {
	p := &plan{device: d, host: slices.Clone(operands)}
	g, err := d.graph(host)
	if err == nil {
		p.operands, err = d.uploadAll(operands...)
	}
	if err == nil {
		p.plan, err = planNamed(g, kernel, name, p.operands, trains)
	}
	if err == nil {
		p.out, err = p.plan.NewOutput()
	}
	return p, err
}

// PlanNamed implements workload.Device.
func (d *GPU) PlanNamed(g *graph.Graph, name kernelname.Name, x []*ndarray.Array, trains bool) (workload.Plan, error) {
	return d.newPlan(g, name.String(), name, x, trains)
}

func (p *plan) OutputShape() shape.Shape { return p.plan.OutputShape() }

// Forward uploads the operands that are other arrays than in the call before.
func (p *plan) Forward(ctx context.Context, out *ndarray.Array, operands ...*ndarray.Array) error {
	for i, a := range operands {
		if a == p.host[i] {
			continue
		}
		if err := p.operands[i].Set(a); err != nil {
			return err
		}
	}
	copy(p.host, operands)
	if err := p.plan.Forward(ctx, p.out); err != nil {
		return err
	}
	return downloadInto(out, p.out)
}

func (p *plan) Backward(ctx context.Context, gradOut *ndarray.Array, grads ...*ndarray.Array) error {
	uploaded, err := p.device.uploadAll(append([]*ndarray.Array{gradOut}, grads...)...)
	if err == nil {
		err = p.plan.Backward(ctx, uploaded[0], uploaded[1:]...)
	}
	for i := 0; i < len(grads) && err == nil; i++ {
		if grads[i] != nil {
			err = downloadInto(grads[i], uploaded[1+i])
		}
	}
	return err
}

// PrepareCase implements workload.Device. A backward case runs forward once.
func (d *GPU) PrepareCase(
	ctx context.Context, g *graph.Graph, c workload.Case, features workload.Features,
) (workload.Timed, error) {
	var p *plan
	arrays, err := c.Arrays(g, features, func(name kernelname.Name, x []*ndarray.Array) (_ shape.Shape, err error) {
		p, err = d.newPlan(g, c.Kernel, name, x, c.Pass != abi.Forward)
		return p.OutputShape(), err
	})
	if err != nil {
		return workload.Timed{}, err
	}
	gradients, err := d.uploadAll(append([]*ndarray.Array{arrays.GradOut}, arrays.Grads...)...)
	if err != nil {
		return workload.Timed{}, err
	}

	timed := workload.Timed{EdgeBytes: arrays.EdgeBytes, Close: func() error {
		err := p.plan.Close()
		for _, a := range slices.Concat(p.operands, gradients, []*cuda.Array{p.out}) {
			err = cmp.Or(err, a.Close())
		}
		return err
	}}
	timed.Do = func(ctx context.Context) error { return p.plan.Forward(ctx, p.out) }
	if c.Pass == abi.Forward {
		return timed, nil
	}
	err = timed.Do(ctx)
	timed.Do = func(ctx context.Context) error { return p.plan.Backward(ctx, gradients[0], gradients[1:]...) }
	return timed, err
}
