package cuda

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/internal/gpu/executor"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/operation"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/shape"
)

// A Plan is an operation prepared for one graph, and for operands of fixed shapes and dtype.
// The first call of each kind writes and loads its kernels, and later ones only launch them.
//
// Once its context has ended, a call launches no more kernels. It returns the context's error, and its outputs are
// undefined.
type Plan struct {
	name     string
	device   *Device
	graph    *Graph
	settings settings

	dtype      ndarray.DType
	outputDims shape.Shape
	names      []string
	operands   []*Array

	description
	operation operation.Operation
	programs
	isClosed bool
}

// call is what a one-shot call and a plan have in common.
type call struct {
	name string
	// options names the operation's own options, beyond those of every plan or one-shot call.
	options  []string
	describe func(*Plan) error
}

func (c call) plan(g *Graph, options []Option) (p *Plan, err error) {
	err = g.owner().do(c.name, func(*executor.Device) error {
		p, err = c.prepare(g, options, "ForTraining")
		return err
	})
	return orNil(p, err)
}

func (c call) once(g *Graph, options []Option) (out *Array, err error) {
	err = g.owner().do(c.name, func(d *executor.Device) error {
		p, err := c.prepare(g, options, "Into", "Context")
		if err != nil {
			return err
		}
		out = p.settings.into
		if out == nil {
			out, err = p.device.newArray(p.dtype, p.outputDims)
			if err != nil {
				return cmp.Or(err, p.free())
			}
		}
		err = cmp.Or(p.forward(orBackground(p.settings.ctx), out, nil), d.Wait(), p.free())
		if err != nil && p.settings.into == nil {
			return cmp.Or(err, out.free())
		}
		return err
	})
	return orNil(out, err)
}

func (c call) prepare(g *Graph, options []Option, common ...string) (p *Plan, err error) {
	defer tensor.Catch(&err)
	p = &Plan{name: c.name, device: g.device, graph: g}
	if err := g.check(g.device); err != nil {
		return nil, err
	}
	p.settings, err = newSettings(g.device, options, slices.Concat(c.options, common))
	if err != nil {
		return nil, err
	}
	p.seed, p.nextSeed = p.settings.Seed, p.settings.Seed
	if err := c.describe(p); err != nil {
		return nil, err
	}
	return p, p.compileForward()
}

// do runs a method on a plan that can still be used.
func (p *Plan) do(work func() error) error {
	if p == nil || p.device == nil {
		return explain("Plan", errors.New("the plan is nil or was never prepared"))
	}
	return p.device.do(p.name, func(*executor.Device) error {
		if p.isClosed {
			return errors.New("the plan was closed")
		}
		if err := p.graph.check(p.device); err != nil {
			return err
		}
		return work()
	})
}

// OutputShape returns the shape of the result.
func (p *Plan) OutputShape() shape.Shape {
	if p == nil {
		return nil
	}
	return slices.Clone(p.outputDims)
}

// NewOutput allocates an array for the result.
func (p *Plan) NewOutput() (*Array, error) {
	if err := p.do(func() error { return nil }); err != nil {
		return nil, err
	}
	return p.device.Zeros(p.dtype, p.outputDims...)
}

// SetSeed gives [Dropout] a new seed from the next Forward on. Backward uses the seed of the latest Forward.
func (p *Plan) SetSeed(seed uint64) {
	_ = p.do(func() error { // The next Forward reports whatever is wrong with the plan.
		p.nextSeed = seed
		return nil
	})
}

// Forward writes the result to out. Operands, if given, take the place of all that the plan was made with, for this
// call and later ones.
func (p *Plan) Forward(ctx context.Context, out *Array, operands ...*Array) error {
	return p.do(func() error { return p.forward(orBackground(ctx), out, operands) })
}

// Backward turns gradOut, the gradient of the result, into that of each operand. Give an array of the operand's shape
// for each, in order, or nil where none is needed. The operands must not have changed since Forward.
func (p *Plan) Backward(ctx context.Context, gradOut *Array, grads ...*Array) error {
	return p.do(func() error { return p.backward(orBackground(ctx), gradOut, grads, false) })
}

// BackwardAdd is Backward, but adds to the gradients in place of overwriting them.
// One array may be given for several operands.
func (p *Plan) BackwardAdd(ctx context.Context, gradOut *Array, grads ...*Array) error {
	return p.do(func() error { return p.backward(orBackground(ctx), gradOut, grads, true) })
}

// Close frees the plan's own memory on the device.
func (p *Plan) Close() error {
	if p == nil {
		return nil
	}
	return p.device.release(p.free)
}

func (p *Plan) free() error {
	p.isClosed = true
	return cmp.Or(p.programs.free(), p.description.free())
}

func (p *Plan) describeOperands() string {
	return fmt.Sprintf("%d (%s)", len(p.names), strings.Join(p.names, ", "))
}

// checkOperands fails unless they are like the plan's, and apart from an array that the call writes.
func (p *Plan) checkOperands(operands []*Array, writtenName string, written *Array) error {
	for i, a := range operands {
		if err := a.checkLike(p.names[i], p.device, p.dtype, p.operands[i].dims); err != nil {
			return err
		}
		if a == written {
			return fmt.Errorf("%s overlaps %s", writtenName, p.names[i])
		}
	}
	return nil
}

func (p *Plan) checkForward(out *Array, operands []*Array) error {
	if len(operands) != len(p.operands) {
		return fmt.Errorf("got %d operands, want %s", len(operands), p.describeOperands())
	}
	if err := out.checkWritable("output", p.device, p.dtype, p.outputDims); err != nil {
		return err
	}
	if err := p.checkOperands(operands, "output", out); err != nil || p.settings.report == nil {
		return err
	}

	name, report := "weights", p.settings.report
	if p.settings.Winners != nil {
		name = "winners"
	}
	if report == out {
		return fmt.Errorf("output overlaps %s", name)
	}
	if err := report.checkWritable(name, p.device, report.dtype, report.dims); err != nil {
		return err
	}
	return p.checkOperands(operands, name, report)
}

func (p *Plan) checkBackward(gradOut *Array, grads []*Array, adds bool) error {
	if len(grads) != len(p.operands) {
		return fmt.Errorf("got %d gradients, want %s, with nil for any not needed", len(grads), p.describeOperands())
	}
	if err := gradOut.checkLike("output gradient", p.device, p.dtype, p.outputDims); err != nil {
		return err
	}
	for i, grad := range grads {
		if grad == nil {
			continue
		}
		name := "gradient of " + p.names[i]
		if err := grad.checkWritable(name, p.device, p.dtype, p.operands[i].dims); err != nil {
			return err
		}
		if err := p.checkOperands(p.operands, name, grad); err != nil {
			return err
		}
		if grad == gradOut {
			return fmt.Errorf("%s overlaps output gradient", name)
		}
		// Gradients are added one after another, so they may share an array.
		if first := slices.Index(grads, grad); first < i && !adds {
			return fmt.Errorf("%s overlaps gradient of %s", name, p.names[first])
		}
	}
	return nil
}
