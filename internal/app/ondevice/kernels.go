// Package ondevice runs the command's kernels and models on a GPU, for arrays that lie on the host.
// What it uploads stays on the device until that is closed.
package ondevice

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/cuda"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/app/workload"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/kernelname"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/shape"
)

var (
	targets = [abi.NumTargets]func(*cuda.Array) cuda.Operand{abi.Src: cuda.Src, abi.Dst: cuda.Dst, abi.Edge: cuda.Edge}
	binary  = map[string]func(lhs, rhs cuda.Operand) cuda.Message{
		"add": cuda.Add, "sub": cuda.Sub, "mul": cuda.Mul, "div": cuda.Div, "dot": cuda.Dot,
	}
)

// planNamed takes the name of a binary reduce, or one without an op for the kernel of a workload.Case.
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

// uploadAll keeps a nil as it is.
func uploadAll(d *cuda.Device, arrays ...*ndarray.Array) (uploaded []*cuda.Array, err error) {
	uploaded = make([]*cuda.Array, len(arrays))
	for i := 0; i < len(arrays) && err == nil; i++ {
		if arrays[i] != nil {
			uploaded[i], err = d.Upload(arrays[i])
		}
	}
	return uploaded, err
}

func downloadInto(host *ndarray.Array, a *cuda.Array) error {
	downloaded, err := a.Download()
	if err != nil {
		return err
	}
	return ndarray.Copy(host, downloaded)
}

// Plan is a binary reduce with the methods of an edgewise.Plan.
type Plan struct {
	device *cuda.Device
	plan   *cuda.Plan
	// operands has a copy of each of the host's.
	host     []*ndarray.Array
	operands []*cuda.Array
	out      *cuda.Array
}

// PlanNamed is workload.PlanNamed for a GPU.
func PlanNamed(d *cuda.Device, g *graph.Graph, name kernelname.Name, operands []*ndarray.Array, trains bool) (*Plan, error) {
	p := &Plan{device: d, host: operands}
	uploaded, err := d.UploadGraph(g)
	if err == nil {
		p.operands, err = uploadAll(d, operands...)
	}
	if err == nil {
		p.plan, err = planNamed(uploaded, "", name, p.operands, trains)
	}
	if err == nil {
		p.out, err = p.plan.NewOutput()
	}
	return p, err
}

// OutputShape returns that of the result.
func (p *Plan) OutputShape() shape.Shape { return p.plan.OutputShape() }

// Forward uploads the operands that are other arrays than in the call before.
func (p *Plan) Forward(ctx context.Context, out *ndarray.Array, operands ...*ndarray.Array) error {
	for i, a := range operands {
		if a == p.host[i] {
			continue
		}
		if err := p.operands[i].Set(a); err != nil {
			return err
		}
	}
	p.host = operands
	if err := p.plan.Forward(ctx, p.out); err != nil {
		return err
	}
	return downloadInto(out, p.out)
}

// Backward writes the gradients that are not nil.
func (p *Plan) Backward(ctx context.Context, gradOut *ndarray.Array, grads ...*ndarray.Array) error {
	uploaded, err := uploadAll(p.device, append([]*ndarray.Array{gradOut}, grads...)...)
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

// Run is a planned workload.Case with all its arrays on the device.
type Run struct {
	EdgeBytes int

	plan            *cuda.Plan
	operands, grads []*cuda.Array
	out, gradOut    *cuda.Array
}

// Prepare is workload.Case.PrepareWith for a GPU, which has a copy of the graph.
func Prepare(
	ctx context.Context, d *cuda.Device, c workload.Case, host *graph.Graph, g *cuda.Graph, features workload.Features,
) (*Run, error) {
	r := new(Run)
	arrays, err := c.Arrays(host, features, func(name kernelname.Name, x []*ndarray.Array) (_ shape.Shape, err error) {
		if r.operands, err = uploadAll(d, x...); err == nil {
			r.plan, err = planNamed(g, c.Kernel, name, r.operands, c.Pass != abi.Forward)
		}
		return r.plan.OutputShape(), err
	})
	if err != nil {
		return nil, err
	}
	r.EdgeBytes = arrays.EdgeBytes
	if r.out, err = r.plan.NewOutput(); err != nil || c.Pass == abi.Forward {
		return r, err
	}

	uploaded, err := uploadAll(d, append([]*ndarray.Array{arrays.GradOut}, arrays.Grads...)...)
	if err != nil {
		return nil, err
	}
	r.gradOut, r.grads = uploaded[0], uploaded[1:]
	return r, r.plan.Forward(ctx, r.out)
}

// Do runs the case once, and waits for the device.
func (r *Run) Do(ctx context.Context) error {
	if r.gradOut != nil {
		return r.plan.Backward(ctx, r.gradOut, r.grads...)
	}
	return r.plan.Forward(ctx, r.out)
}

// Close frees the run's memory on the device.
func (r *Run) Close() error {
	err := r.plan.Close()
	for _, a := range slices.Concat(r.operands, r.grads, []*cuda.Array{r.out, r.gradOut}) {
		err = cmp.Or(err, a.Close())
	}
	return err
}
