package lower

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/tensor"
)

// This file is the buffer planner. An array, or a sweep's scratch, takes the memory of one whose life has ended.

type bufferPlanner struct {
	*lowering
	steps []*step
	// lastUse has, for each array, the step after which nothing reads it.
	lastUse []int
	// persists marks the arrays that a run may read without having written them.
	persists []bool
	// free holds the latest array of each free slot.
	free []int
}

// planBuffers gives each array a slot.
func (l *lowering) planBuffers(steps []*step, o Options) {
	p := &bufferPlanner{lowering: l, steps: steps}
	p.findLifetimes()
	if o.OwnBuffers {
		p.persists = slices.Repeat([]bool{true}, len(l.Arrays))
	}
	for input := range l.Inputs {
		p.giveNewSlot(input)
	}

	dying := map[int][]int{}
	for i, s := range steps {
		for _, out := range s.Out {
			if k := p.overwritable(i, out, dying[p.end(i)]); k >= 0 {
				l.Arrays[out].Slot = l.Arrays[dying[i][k]].Slot
				dying[i] = slices.Delete(dying[i], k, k+1)
			} else {
				p.giveSlot(s, out)
			}
			if !p.persists[out] {
				last := max(p.lastUse[out], p.end(i))
				dying[last] = append(dying[last], out)
			}
		}
		p.free = append(p.free, dying[i]...)
	}
}

func (p *bufferPlanner) findLifetimes() {
	p.lastUse = make([]int, len(p.Arrays))
	p.persists = make([]bool, len(p.Arrays))
	for i, s := range p.steps {
		for _, n := range s.loads {
			array := p.arrays[n]
			p.lastUse[array] = max(p.lastUse[array], p.end(i))
			// Any later size may be made of a scalar integer.
			if n.DependsOn != s.DependsOn || n.Rank() == 0 {
				p.persists[array] = true
			}
		}
	}
	for _, out := range p.Outputs {
		p.persists[out] = true
	}
}

// end returns the step with which a step ends, since the sweeps of a layer run together.
func (p *bufferPlanner) end(step int) int {
	if s := p.steps[step].Sweep; s != nil && s.Links != nil {
		return step + 1
	}
	return step
}

func (p *bufferPlanner) giveNewSlot(array int) {
	p.Arrays[array].Slot = p.Slots
	p.Slots++
}

// needsOwnSlot reports whether an array persists while steps that write earlier arrays run again.
func (p *bufferPlanner) needsOwnSlot(s *step, array int) bool {
	// A kernel's outputs lie in the caller's memory.
	return p.persists[array] && (!s.DependsOn.IsEachRun() || p.Nodes[array].Rank() == 0 || p.isKernel())
}

// giveSlot prefers the free slot that is nearest in size, for a graph of usual proportions.
func (p *bufferPlanner) giveSlot(s *step, array int) {
	const worstRatio = 16
	best := -1
	bestRatio := float64(worstRatio)
	want := p.Schedule.TypicalBytes(p.Nodes[array])
	for k, other := range p.free {
		have := p.Schedule.TypicalBytes(p.Nodes[other])
		if ratio := max(have/want, want/have); ratio <= bestRatio {
			best = k
			bestRatio = ratio
		}
	}
	if best < 0 || p.needsOwnSlot(s, array) {
		p.giveNewSlot(array)
		return
	}
	p.Arrays[array].Slot = p.Arrays[p.free[best]].Slot
	p.free = slices.Delete(p.free, best, best+1)
}

// overwritable returns the place, among the arrays that die with a step, of one that an output can replace row by row.
// It returns -1 if there is none.
func (p *bufferPlanner) overwritable(number, out int, dying []int) int {
	s := p.steps[number]
	if !p.target.worksInPlace() || s.Sweep == nil || s.scheduled.Group != nil || p.needsOwnSlot(s, out) {
		return -1
	}
	endsLayer := number > 0 && p.end(number-1) == number
	return slices.IndexFunc(dying, func(in int) bool {
		from, to := p.Nodes[in], p.Nodes[out]
		if from.Storage != to.Storage || !from.Rows().Equal(to.Rows()) || !from.Count().Equal(to.Count()) {
			return false
		}
		// The fold of a layer may still gather from any row.
		isGathered := endsLayer && slices.Contains(p.steps[number-1].loads, from)
		return !isGathered && !slices.Contains(s.Out, in) && isReadBeforeWritten(s.Sweep, in, out)
	})
}

// isReadBeforeWritten reports whether a sweep has read all that it needs of each row of one array,
// by the time that it writes the same row of another.
func isReadBeforeWritten(s *flow.Sweep, in, out int) bool {
	reads, writes := valuesOf(s, in), valuesOf(s, out)
	if len(reads) != 1 || len(writes) != 1 {
		return false
	}
	from, to := s.Values[reads[0]], s.Values[writes[0]]
	if from.Place != flow.Own || to.Place != flow.Own || from.Offset != nil || !from.Stride.Equal(to.Stride) {
		return false
	}

	isWritten := false
	for _, stage := range s.Stages {
		writesNow := stage.Out.Value == writes[0]
		for _, use := range stage.In {
			if use.Value == reads[0] && (isWritten || writesNow && !isElementForElement(stage, use)) {
				return false
			}
		}
		isWritten = isWritten || writesNow
	}
	return true
}

// isElementForElement reports whether a stage writes each element where it has just read that of an input.
func isElementForElement(stage flow.Stage, in flow.Use) bool {
	if stage.Op.IsProduct() { // Only the epilogue's operands are.
		return in.Value != stage.In[0].Value && in.Value != stage.In[1].Value
	}
	isMap := stage.Op == program.Map || stage.Op == program.Flat
	repeats := slices.ContainsFunc(in.Strides, func(stride flow.Size) bool { return stride == nil })
	return isMap && !repeats && in.Offset.Equal(stage.Out.Offset) &&
		slices.EqualFunc(in.Strides, stage.Out.Strides, flow.Size.Equal)
}

// shareScratch lets a value of scratch take the memory of one that has been read for the last time.
func shareScratch(s *flow.Sweep, widths []tensor.Size) {
	lastUse := make([]int, len(s.Values))
	for i, stage := range s.Stages {
		for _, use := range append(slices.Clip(stage.In), stage.Out) {
			lastUse[use.Value] = i
		}
	}
	for _, stage := range s.Stages {
		if stage.Op == program.Send { // A task sends its terms after its last stage.
			lastUse[stage.In[0].Value] = len(s.Stages)
		}
	}

	var free []int
	isWritten := make([]bool, len(s.Values))
	for i, stage := range s.Stages {
		out := stage.Out.Value
		fits := func(v int) bool { return v < out && widths[v].Equal(widths[out]) }
		if k := slices.IndexFunc(free, fits); k >= 0 && !isWritten[out] && s.Values[out].Place == flow.Scratch {
			s.Values[out].Home = free[k]
			free = slices.Delete(free, k, k+1)
		}
		isWritten[out] = true
		for _, use := range stage.In {
			v := s.Values[use.Value]
			if lastUse[use.Value] == i && v.Place == flow.Scratch && !slices.Contains(free, v.Home) {
				free = append(free, v.Home)
			}
		}
	}
}
