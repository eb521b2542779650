package executor

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/gpu/driver"
)

// boundSweep is a sweep for the sizes and the lists of the latest run.
type boundSweep struct {
	// launcher is nil if the sweep has nothing to write.
	launcher  *launcher
	locations []location
	// hasEpilogue is true if the launcher also does the work of the next step.
	hasEpilogue bool

	isBound bool
	// lengths and lists are all that the binding depends on.
	lengths []int
	lists   []*List
}

func (b *boundSweep) free() (err error) {
	if b.launcher != nil {
		err = b.launcher.free()
	}
	*b = boundSweep{}
	return err
}

// listKey is an index of the program. The height counts the rows, if negative entries count from their end.
type listKey struct{ index, height int }

type knownList struct {
	*List
	generation int
}

// isIndexed reports whether a list leads to a value's rows.
func isIndexed(v flow.Value) bool {
	return v.Place == flow.Picked || v.Place == flow.Folded || v.Place == flow.Table
}

// listOf returns the rows that a value's index leads to. It is another List whenever they have changed.
func (p *programState) listOf(v *flow.Value, rows int) (*List, error) {
	if array := p.program.Indices[v.Index].Entries.Array; p.isInput(array) && p.inputs[array].list != nil {
		return p.inputs[array].list, nil
	}
	entries, generation := p.host.Entries(v, rows)
	if err := p.host.Err(); err != nil {
		return nil, err
	}
	key := listKey{index: v.Index}
	height := p.host.Length(v.Height)
	if generation < 0 {
		key.height = height
	}
	known := p.lists[key]
	if known != nil && known.generation == generation {
		return known.List, nil
	}
	p.lists[key] = &knownList{NewList(entries), generation}
	if known != nil {
		return p.lists[key].List, known.Free()
	}
	return p.lists[key].List, nil
}

// epilogueOf returns the step after a sweep that folds, if it is a single stage that reads the fold's rows.
func (p *programState) epilogueOf(number int, s *flow.Step) *flow.Step {
	if len(s.Sweep.Links) != 1 {
		return nil
	}
	next := &p.program.Steps[number+1]
	values := next.Sweep.Values
	if len(next.Sweep.Stages) != 1 || len(values) > mostInEpilogue || slices.ContainsFunc(values, isIndexed) {
		return nil
	}
	return next
}

// bind lowers the sweep again if its sizes or its lists have changed.
func (p *programState) bind(b *boundSweep, s, next *flow.Step) (err error) {
	rows := p.host.Length(s.Sweep.Rows)
	lists := make([]*List, len(s.Sweep.Values))
	for i := range s.Sweep.Values {
		if v := &s.Sweep.Values[i]; isIndexed(*v) {
			lists[i], err = p.listOf(v, rows)
			if err != nil {
				return err
			}
		}
	}
	lengths := p.lengthsOf(s, nil)
	if next != nil {
		lengths = p.lengthsOf(next, lengths)
	}
	if b.isBound && slices.Equal(b.lengths, lengths) && slices.Equal(b.lists, lists) {
		return nil
	}

	if err := b.free(); err != nil {
		return err
	}
	l, err := p.lower(s, lists)
	if err != nil {
		return err
	}
	if next != nil {
		epilogue, err := p.lower(next, make([]*List, len(next.Sweep.Values)))
		if err != nil {
			return err
		}
		b.hasEpilogue = l.takeEpilogue(epilogue, s.Sweep.Links[0])
	}
	if len(l.Stages) > 0 {
		b.launcher, err = p.device.newLauncher(l.Sweep, p.device.Tuning, l.rows, l.grouping(), l.streams)
		if err != nil {
			return err
		}
	}
	b.isBound = true
	b.locations = l.locations
	b.lengths = lengths
	b.lists = lists
	return nil
}

func (p *programState) lengthsOf(s *flow.Step, lengths []int) []int {
	for _, array := range s.Sweep.Lengths {
		lengths = append(lengths, p.host.Integer(array))
	}
	return lengths
}

func (p *programState) runSweep(number int, s *flow.Step) error {
	if number > 0 && p.sweeps[number-1].hasEpilogue {
		return nil
	}
	for _, out := range s.Out {
		p.measure(out)
	}
	b := &p.sweeps[number]
	next := p.epilogueOf(number, s)
	outputs := s.Out
	if next != nil {
		p.measure(next.Out[0])
	}
	if err := p.bind(b, s, next); err != nil {
		return err
	}
	if b.hasEpilogue {
		isLink := func(array int) bool { return array == s.Sweep.Links[0] }
		outputs = slices.DeleteFunc(slices.Concat(s.Out, next.Out), isLink)
	}
	for _, out := range outputs {
		if err := p.provide(out, s.DependsOn); err != nil {
			return err
		}
	}
	if b.launcher == nil {
		return nil
	}

	for i, at := range b.locations {
		if at.array == noArray {
			continue
		}
		address, err := p.onDevice(at.array)
		if err != nil {
			return err
		}
		b.launcher.addresses[i] = address + driver.Address(at.offset)
	}
	if err := p.device.Reserve(&p.workspace, b.launcher.workspaceBytes); err != nil {
		return err
	}
	return b.launcher.run(p.workspace.Address)
}
