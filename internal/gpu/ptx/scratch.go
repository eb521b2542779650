package ptx

import (
	"cmp"
	"slices"
)

// This file lays out the scratch of a task.

// fitScratch shortens the tasks until their scratch fits. Small tasks leave room for several blocks on a
// multiprocessor, which then hide each other's barriers.
func (k *kernel) fitScratch(sharedLimit int) {
	const fewRows, fewestRows = 32, 4
	budget := 32 << 10
	if k.has(Product) || k.hasLargeOuter() {
		budget = 108 << 10
	}
	rowBytes := k.placeScratch()
	if rowBytes == 0 {
		return
	}
	k.TaskRows = min(k.TaskRows, max(floorPowerOfTwo(budget/rowBytes), fewRows))
	if fitting := floorPowerOfTwo(sharedLimit / rowBytes); fitting >= min(k.TaskRows, fewestRows) {
		k.TaskRows = min(k.TaskRows, fitting)
		k.sharedBytes = k.TaskRows * rowBytes
		return
	}
	k.TaskRows = min(k.TaskRows, fewestRows)
	k.SpillBytes = k.TaskRows * rowBytes
}

// region is the scratch of a value. Its offset and its size count bytes for each position of a task.
type region struct{ offset, size, lastUse int }

// placeScratch lets each value take the first gap that those before it leave. It returns the bytes for a position.
func (k *kernel) placeScratch() (rowBytes int) {
	k.regions = map[int]region{}
	var live []region
	for i := range k.Stages {
		number := k.Stages[i].Written()
		if _, isPlaced := k.regions[number]; isPlaced || k.Values[number].Place != Scratch {
			continue
		}
		v := &k.Values[number]
		v.Stride, v.Alignment = k.scratchStride(number), vectorBytes/v.Type.Size()
		next := region{size: ceilDivide(v.Stride*v.Type.Size(), vectorBytes) * vectorBytes, lastUse: i}
		for j := range k.Stages {
			if k.Stages[j].Reads(number) || k.Stages[j].Written() == number {
				next.lastUse = j
			}
		}

		live = slices.DeleteFunc(live, func(r region) bool { return r.lastUse < i })
		if addend := k.replacedByProduct(i); addend >= 0 {
			next.offset, k.Values[addend].IsUpdated = k.regions[addend].offset, true
		} else {
			next.offset = firstGap(live, next.size)
		}
		k.regions[number], live = next, append(live, next)
		rowBytes = max(rowBytes, next.offset+next.size)
	}
	return rowBytes
}

func firstGap(taken []region, size int) (offset int) {
	slices.SortFunc(taken, func(a, b region) int { return cmp.Compare(a.offset, b.offset) })
	for _, r := range taken {
		if offset+size > r.offset {
			offset = max(offset, r.offset+r.size)
		}
	}
	return offset
}

// replacedByProduct returns the scratch that a product's epilogue can update in place, or -1.
// A sum of several products then needs no more than one does.
func (k *kernel) replacedByProduct(stage int) int {
	s := &k.Stages[stage]
	if s.Op != Product || s.Epilogue == nil {
		return -1
	}
	width := k.Values[s.Written()].Width
	for _, in := range s.Epilogue.In {
		isElsewhere := func(u Use) bool { return u.Value == in.Value && !u.isWhole(width) }
		r, isPlaced := k.regions[in.Value]
		if isPlaced && r.lastUse == stage && in.Value != s.In[0].Value && k.Values[in.Value].Width == width &&
			s.Epilogue.Out.isWhole(width) && !slices.ContainsFunc(s.Epilogue.In, isElsewhere) {
			return in.Value
		}
	}
	return -1
}

// scratchStride pads wide rows in a sweep with products, so that the rows which a warp reads lie in different banks.
func (k *kernel) scratchStride(number int) int {
	v := k.Values[number]
	if k.has(Product) && v.Width*v.Type.Size()%(2*vectorBytes) == 0 {
		return v.Width + vectorBytes/v.Type.Size()
	}
	return v.Width
}
