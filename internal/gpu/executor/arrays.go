package executor

import (
	"cmp"
	"context"
	"slices"

	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/gpu/driver"
)

// programState has the arrays and the sweeps of one program.
type programState struct {
	*Runner
	host    *flow.Runner
	program *flow.Program
	arrays  []array
	slots   []Buffer

	sweeps      []boundSweep
	conversions []*flow.Step
	lists       map[listKey]*knownList
}

// array says where the latest elements of an array are. A step that needs them in the other memory copies them.
type array struct {
	dims    []int
	count   int
	address driver.Address

	isOnHost, isOnDevice bool
}

func newProgramState(r *Runner, host *flow.Runner) *programState {
	p := host.Program()
	return &programState{
		Runner: r, host: host, program: p, arrays: make([]array, len(p.Arrays)), slots: make([]Buffer, p.Slots),
		sweeps: make([]boundSweep, len(p.Steps)), conversions: make([]*flow.Step, len(p.Steps)),
		lists: map[listKey]*knownList{},
	}
}

func (p *programState) isInput(number int) bool { return number < len(p.inputs) }

func (p *programState) isUpdated(number int) bool {
	return p.isInput(number) && p.inputs[number].isUpdated
}

func (p *programState) count(number int) int {
	if p.isInput(number) {
		return p.inputs[number].count
	}
	return p.arrays[number].count
}

func (p *programState) bytes(number int) int {
	return p.count(number) * p.program.Arrays[number].Type.Size()
}

// measure gives its shape to an array that a step is about to write.
func (p *programState) measure(number int) {
	a := &p.arrays[number]
	*a = array{dims: a.dims[:0], count: 1}
	for _, size := range p.program.Arrays[number].Dims {
		length := p.host.Length(size)
		a.dims = append(a.dims, length)
		a.count = p.host.Times(a.count, length)
	}
}

// provide gives an array memory on the device. An output that each run writes goes straight to its target.
func (p *programState) provide(number int, causes flow.Changes) error {
	if err := p.host.Err(); err != nil {
		return err
	}
	a := &p.arrays[number]
	if i := slices.Index(p.program.Outputs, number); i >= 0 && p.targets[i] != 0 && causes == flow.Always {
		a.address, a.isOnDevice = p.targets[i], true
		return nil
	}
	slot := &p.slots[p.program.Arrays[number].Slot]
	err := p.device.Reserve(slot, p.bytes(number))
	a.address = slot.Address
	a.isOnDevice = err == nil
	return err
}

// onDevice returns the address of an array that has been written.
func (p *programState) onDevice(number int) (driver.Address, error) {
	a := &p.arrays[number]
	switch {
	case p.isInput(number):
		return p.inputs[number].address, nil
	case a.isOnDevice:
		return a.address, nil
	}
	if err := p.provide(number, flow.Once); err != nil {
		return 0, err
	}
	return a.address, classify(p.device.Upload(a.address, p.host.HostBytes(number)))
}

func (p *programState) runOnHost(ctx context.Context, number int, s *flow.Step) error {
	for _, in := range s.In {
		if a := &p.arrays[in.Array]; a.isOnDevice && !a.isOnHost {
			if err := p.device.Read(p.host.NewHostBytes(in.Array), a.address); err != nil {
				return err
			}
			a.isOnHost = p.host.Err() == nil
		}
	}
	p.host.RunOnHost(ctx, number)
	for _, out := range s.Out {
		p.measure(out)
		p.arrays[out].isOnHost = true
	}
	return nil
}

func (p *programState) concatenate(s *flow.Step) error {
	out := s.Out[0]
	p.measure(out)
	if err := p.provide(out, s.DependsOn); err != nil {
		return err
	}
	size := p.program.Arrays[out].Type.Size()
	written := 0
	for _, in := range s.In {
		first := p.host.Length(in.Offset)
		count := 1
		for _, length := range in.Dims {
			count = p.host.Times(count, p.host.Length(length))
		}
		if count == 0 || !p.host.Demand(first+count <= p.count(in.Array) && written+count <= p.count(out)) {
			continue
		}
		from, err := p.onDevice(in.Array)
		if err != nil {
			return err
		}
		to := p.arrays[out].address + driver.Address(written*size)
		if err := p.device.Copy(to, from+driver.Address(first*size), count*size); err != nil {
			return classify(err)
		}
		written += count
	}
	p.host.Demand(written == p.count(out))
	return nil
}

func (p *programState) free() (err error) {
	for i := range p.sweeps {
		err = cmp.Or(err, p.sweeps[i].free())
	}
	for _, known := range p.lists {
		err = cmp.Or(err, known.Free())
	}
	for i := range p.slots {
		err = cmp.Or(err, p.slots[i].Free())
	}
	return err
}
