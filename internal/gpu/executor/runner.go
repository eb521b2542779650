package executor

import (
	"cmp"
	"context"
	"slices"

	"github.com/edgewise/edgewise/internal/compute/engine"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/gpu/driver"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/lower"
)

// Runner runs a program that was compiled for a GPU. Inputs of integers go to its Host, unless they are lists.
type Runner struct {
	Host   *flow.Runner
	device *Device
	// loops has the program's loops, and then the loop that converts floats.
	loops  []lower.Loop
	inputs []input
	// targets has the address that each output is wanted at, or 0.
	targets []driver.Address
	// states has the program's state, and that of its fallback once the fallback has run.
	states map[*flow.Runner]*programState
	// workspace holds the partial results of the sweep that is running.
	workspace Buffer
}

// input is an input that lies on the device.
type input struct {
	address   driver.Address
	count     int
	list      *List
	isUpdated bool
}

// movesFloats reports whether a step joins arrays of floats, or converts them to other floats.
func movesFloats(p *flow.Program, s *flow.Step) bool {
	return (s.Op == flow.Concat || s.Op == flow.Convert) &&
		p.Arrays[s.In[0].Array].Type.IsFloat() && p.Arrays[s.Out[0]].Type.IsFloat()
}

// NewRunner returns a Runner for a program that has passed [Check].
func (d *Device) NewRunner(c *lower.Compiled) *Runner {
	r := &Runner{
		device: d, loops: append(slices.Clip(c.Loops), lower.Loop{Formula: tensor.Arg(0)}),
		inputs: make([]input, len(c.Inputs)), targets: make([]driver.Address, len(c.Outputs)),
		states: map[*flow.Runner]*programState{},
	}
	r.Host = engine.NewDeviceRunner(&c.Program, r)
	return r
}

// SetFloats lends the next run a contiguous array.
func (r *Runner) SetFloats(number int, address driver.Address, dims []int) {
	r.Host.SetShape(number, dims)
	in := &r.inputs[number]
	in.address, in.count = address, 1
	for _, length := range dims {
		in.count *= length
	}
}

// MarkUpdated says, before the first run, that an input will share its memory with an output.
func (r *Runner) MarkUpdated(number int) { r.inputs[number].isUpdated = true }

// SetList lends the next run an index that only sweeps read. It must be the same in all runs, and within their rows.
func (r *Runner) SetList(number int, l *List) {
	r.Host.SetShape(number, []int{l.entries.Len()})
	r.inputs[number].list = l
}

// SetTarget makes the next runs write an output of floats to the given address.
func (r *Runner) SetTarget(output int, address driver.Address) { r.targets[output] = address }

// Run queues the program's kernels. They may still be running when it returns.
func (r *Runner) Run(ctx context.Context) error {
	if err := r.Host.Run(ctx, 1); err != nil {
		return err
	}
	p := r.state(r.Host.Latest())
	for i, target := range r.targets {
		out := p.program.Outputs[i]
		address, err := p.onDevice(out)
		if err == nil && target != 0 && address != target {
			err = classify(r.device.Copy(target, address, p.bytes(out)))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Output returns the address and the shape of a result without a target. They last until the next run.
func (r *Runner) Output(i int) (driver.Address, []int) {
	p := r.state(r.Host.Latest())
	a := &p.arrays[p.program.Outputs[i]]
	return a.address, a.dims
}

// RunStep implements flow.Device.
func (r *Runner) RunStep(ctx context.Context, host *flow.Runner, number int) error {
	p := r.state(host)
	s := &p.program.Steps[number]
	switch {
	case s.Op == flow.RunSweep:
		return p.runSweep(number, s)
	case !movesFloats(p.program, s):
		return p.runOnHost(ctx, number, s)
	case s.Op == flow.Convert:
		if p.conversions[number] == nil {
			p.conversions[number] = conversion(p.program, s, len(r.loops)-1)
		}
		return p.runSweep(number, p.conversions[number])
	}
	return p.concatenate(s)
}

func (r *Runner) state(host *flow.Runner) *programState {
	if r.states[host] == nil {
		r.states[host] = newProgramState(r, host)
	}
	return r.states[host]
}

// Free releases the runner's memory on the device.
func (r *Runner) Free() error {
	err := r.workspace.Free()
	for _, p := range r.states {
		err = cmp.Or(err, p.free())
	}
	clear(r.states)
	return err
}
