package executor

import (
	"errors"
	"slices"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/gpu/driver"
	"github.com/edgewise/edgewise/internal/gpu/ptx"
	"github.com/edgewise/edgewise/internal/sys/fault"
)

// This file gives a sweep of package flow its sizes, which makes it a sweep of package ptx.

// location is where a value's first row lies. The offset counts bytes.
type location struct{ array, offset int }

// noArray is the array of scratch.
const noArray = -1

// lowering is a sweep with its sizes and its lists.
type lowering struct {
	*programState
	ptx.Sweep
	rows int
	// by sorts the rows, if the sweep folds.
	by        *grouping
	streams   []driver.Address
	locations []location
	// heights counts the rows that each value may be read at.
	heights []int
}

// lower gives a step its sizes. It takes a list for each value, which is nil unless the value is indexed.
func (p *programState) lower(step *flow.Step, lists []*List) (*lowering, error) {
	s := step.Sweep
	l := &lowering{programState: p, Sweep: ptx.Sweep{Type: step.Type}, rows: p.host.Length(s.Rows)}
	if err := CheckRows(l.rows); err != nil {
		return nil, err
	}
	var folded *flow.Value
	if i := slices.IndexFunc(s.Values, func(v flow.Value) bool { return v.Place == flow.Folded }); i >= 0 {
		folded = &s.Values[i]
		l.by = lists[i].groupInto(p.host.Length(s.Values[i].Height))
	}
	for i := range s.Values {
		if err := l.addValue(&s.Values[i], lists[i], folded); err != nil {
			return nil, err
		}
	}
	for i := range s.Stages {
		l.addStage(&s.Stages[i])
	}
	return l, p.host.Err()
}

// grouping returns nil for a sweep without folds. A sweep whose folds have no columns still keeps their order.
func (l *lowering) grouping() *grouping {
	if !slices.ContainsFunc(l.Stages, func(s ptx.Stage) bool { return s.Op == ptx.Fold }) {
		return nil
	}
	return l.by
}

// CheckRows fails for a number of rows that a list cannot hold.
func CheckRows(counts ...int) error {
	if index.NeedsWide(counts...) {
		return fault.TooLarge(errors.New("a GPU takes fewer than 2^31 nodes, edges and rows"))
	}
	return nil
}

func (l *lowering) addValue(v *flow.Value, list *List, folded *flow.Value) (err error) {
	lowered := ptx.Value{Type: l.Type, Stride: l.host.Length(v.Stride), Width: l.host.Length(v.Width)}
	at := location{array: noArray}
	height := l.rows
	if v.Place != flow.Scratch {
		offset := l.host.Length(v.Offset)
		lowered.Type = l.program.Arrays[v.Array].Type
		lowered.IsUpdated = l.isUpdated(v.Array)
		lowered.Alignment = alignmentOf(offset)
		at = location{v.Array, offset * lowered.Type.Size()}
	}

	switch {
	case v.Place == flow.Scratch && lowered.Width == 0:
		lowered.Place = ptx.Shared // No stage writes it, so it gets no scratch.
	case v.Place == flow.Scratch:
		lowered.Place = ptx.Scratch
	case v.Place == flow.Shared:
		lowered.Place, height = ptx.Shared, 1
	case v.Place == flow.Own && (l.by == nil || l.by.order.Absent()):
		lowered.Place = ptx.InOrder
	case v.Place == flow.Own:
		lowered.Place = ptx.Listed
		lowered.List, err = l.addStream(l.by.numbers, nil)
	default:
		lowered.Place = ptx.Listed
		height = l.host.Length(v.Height)
		if folded != nil && v.Index == folded.Index && v.Height.Equal(folded.Height) {
			lowered.Place = ptx.ByGroup
		} else {
			lowered.ExceedsCache = l.rows > 2*height && height*lowered.Width*lowered.Type.Size() > l.device.cacheBytes()
		}
		lowered.List, err = l.addStream(list, l.by)
	}
	l.Values = append(l.Values, lowered)
	l.locations = append(l.locations, at)
	l.heights = append(l.heights, height)
	return err
}

// alignmentOf returns the largest power of two that divides an offset, up to the longest vector.
func alignmentOf(offset int) int {
	const longestVector = 8
	offset |= longestVector
	return offset & -offset
}

// addStream returns the number of a list in a grouping's order.
func (l *lowering) addStream(list *List, by *grouping) (int, error) {
	stream, err := list.stream(l.device, by)
	if !slices.Contains(l.streams, stream) {
		l.streams = append(l.streams, stream)
		l.Lists++
	}
	return slices.Index(l.streams, stream), err
}

func (l *lowering) lengths(sizes []flow.Size) []int {
	lengths := make([]int, len(sizes))
	for i, size := range sizes {
		lengths[i] = l.host.Length(size)
	}
	return lengths
}

// use also keeps the kernel, which checks nothing, within its arrays.
func (l *lowering) use(u flow.Use, dims ...int) ptx.Use {
	lowered := ptx.Use{Value: u.Value, Offset: l.host.Length(u.Offset), Dims: dims, Strides: l.lengths(u.Strides)}
	if !l.host.Demand(len(dims) == len(u.Strides)) || slices.Contains(dims, 0) {
		return lowered
	}
	count := 1
	reach := lowered.Offset + 1
	for axis, length := range dims {
		count = l.host.Times(count, length)
		reach += l.host.Times(length-1, lowered.Strides[axis])
	}

	v, at, height := l.Values[u.Value], l.locations[u.Value], l.heights[u.Value]
	switch {
	case at.array == noArray:
		l.host.Demand(reach <= v.Width)
	case height > 0:
		end := at.offset/v.Type.Size() + l.host.Times(height-1, v.Stride) + reach
		l.host.Demand(end <= l.count(at.array))
	}
	return lowered
}

var stageOps = map[program.Op]ptx.Op{
	program.Map: ptx.Map, program.Fold: ptx.Fold, program.Accumulate: ptx.Reduce, program.Total: ptx.Total,
	program.Product: ptx.Product, program.Outer: ptx.Outer,
}

// addStage leaves out a stage with nothing to write.
func (l *lowering) addStage(s *flow.Stage) {
	if l.Values[s.Out.Value].Width == 0 {
		return
	}
	stage := ptx.Stage{Op: stageOps[s.Op], Fill: s.Fill}
	dims := l.lengths(s.Dims)
	switch stage.Op {
	case ptx.Product:
		heads, depth, columns := dims[0], dims[2], dims[3]
		stage.In = []ptx.Use{l.use(s.In[0], heads, depth), l.use(s.In[1], heads, depth, columns)}
		stage.Out = l.use(s.Out, heads, columns)
	case ptx.Outer:
		heads, matrices, rows, columns := dims[0], dims[1], dims[2], dims[3]
		stage.In = []ptx.Use{l.use(s.In[0], heads, rows), l.use(s.In[1], heads, columns)}
		stage.Out = l.use(s.Out, matrices, rows, columns)
		l.host.Demand(matrices == 1 || matrices == heads)
	default:
		loop := l.loops[s.Kernel]
		stage.Formula = loop.Formula
		stage.Combine = loop.Fold
		stage.Out = l.use(s.Out, dims...)
		for _, in := range s.In {
			stage.In = append(stage.In, l.use(in, dims...))
		}
	}
	if l.host.Err() != nil {
		return
	}
	if stage.Op == ptx.Reduce {
		takeAxis(&stage)
	}
	if stage.Out.Count() > 0 {
		l.Stages = append(l.Stages, stage)
	}
}

// takeAxis moves the axis of a reduction out of the stage's uses. The result has the stride 0 along that axis.
func takeAxis(s *ptx.Stage) {
	axis := slices.Index(s.Out.Strides, 0)
	s.Length = s.Out.Dims[axis]
	take := func(u *ptx.Use) {
		u.Step = u.Strides[axis]
		u.Dims = slices.Delete(slices.Clone(u.Dims), axis, axis+1)
		u.Strides = slices.Delete(u.Strides, axis, axis+1)
	}
	take(&s.Out)
	for i := range s.In {
		take(&s.In[i])
	}
}

// takeEpilogue lets a fold run the next sweep, which has one stage, on its result. It reports whether that is possible.
func (l *lowering) takeEpilogue(next *lowering, link int) bool {
	isLink := func(at location) bool { return at == location{link, 0} }
	result := slices.IndexFunc(l.locations, isLink)
	fold := slices.IndexFunc(l.Stages, func(s ptx.Stage) bool { return s.Out.Value == result })
	isRead := slices.ContainsFunc(l.Stages, func(s ptx.Stage) bool { return s.Reads(result) })
	if fold < 0 || isRead || len(next.Stages) != 1 || next.Lists > 0 || next.Type != l.Type {
		return false
	}

	epilogue := next.Stages[0]
	first := len(l.Values)
	renumbered := func(u ptx.Use) ptx.Use {
		if isLink(next.locations[u.Value]) {
			u.Value = result
		} else {
			u.Value += first
		}
		return u
	}
	epilogue.Out = renumbered(epilogue.Out)
	epilogue.In = slices.Clone(epilogue.In)
	for i, in := range epilogue.In {
		epilogue.In[i] = renumbered(in)
	}
	if !l.Stages[fold].CanTakeEpilogue(&epilogue, l.Values[result].Width) {
		return false
	}

	l.Stages[fold].Epilogue, l.locations[result].array = &epilogue, noArray
	for i, v := range next.Values {
		at := next.locations[i]
		if isLink(at) {
			at.array = noArray
		}
		if v.Place == ptx.InOrder {
			v.Place = ptx.ByGroup
		}
		l.Values = append(l.Values, v)
		l.locations = append(l.locations, at)
	}
	return true
}

// conversion returns the sweep of a step that converts floats, as a step of package flow.
func conversion(p *flow.Program, s *flow.Step, loop int) *flow.Step {
	one := flow.Size{{Factor: 1}}
	column := func(array int, offset flow.Size) flow.Value {
		return flow.Value{Place: flow.Own, Array: array, Offset: offset, Stride: one, Width: one}
	}
	sweep := &flow.Sweep{
		Rows:   count(p.Arrays[s.Out[0]].Dims),
		Values: []flow.Value{column(s.In[0].Array, s.In[0].Offset), column(s.Out[0], nil)},
		Stages: []flow.Stage{{Op: program.Map, Kernel: loop, In: []flow.Use{{Value: 0}}, Out: flow.Use{Value: 1}}},
	}
	for _, t := range slices.Concat(sweep.Rows, s.In[0].Offset) {
		sweep.Lengths = append(sweep.Lengths, t.Of...)
	}
	return &flow.Step{DependsOn: s.DependsOn, Out: s.Out, Type: dtype.F64, Sweep: sweep}
}

// count multiplies sizes.
func count(dims []flow.Size) flow.Size {
	product := flow.Size{{Factor: 1}}
	for _, size := range dims {
		var terms flow.Size
		for _, a := range product {
			for _, b := range size {
				terms = append(terms, flow.Term{Factor: a.Factor * b.Factor, Of: slices.Concat(a.Of, b.Of)})
			}
		}
		product = terms
	}
	return product
}
