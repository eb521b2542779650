package ptx

import (
	"cmp"
	"math"
	"slices"

	"github.com/edgewise/edgewise/internal/tensor/lower"
)

// This file lays out the scratch of a task.

// fitScratch shortens the tasks, and then spills values to global memory, until several blocks fit a multiprocessor.
// These hide each other's barriers.
func (k *kernel) fitScratch(sharedLimit int) {
	const fewRows, third, half, mostSpilled = 32, 74 << 10, 108 << 10, 2 << 20
	budget := 32 << 10
	if k.hasLargeTiles() {
		budget = half
	}
	k.isSpilled = map[int]bool{}
	rowBytes, spilledBytes := k.placeScratch()
	if rowBytes*k.TaskRows > budget {
		k.TaskRows = min(k.TaskRows, max(floorPowerOfTwo(budget/rowBytes), fewRows))
		budget = third
	}
	for rowBytes*k.TaskRows > min(budget, sharedLimit) {
		k.isSpilled[k.nextToSpill()] = true
		rowBytes, spilledBytes = k.placeScratch()
	}
	if spilledBytes > 0 {
		k.TaskRows = min(k.TaskRows, max(mostSpilled/spilledBytes, 1))
	}
	k.sharedBytes, k.SpillBytes = k.TaskRows*rowBytes, k.TaskRows*spilledBytes
}

// nextToSpill returns the widest value in shared memory. The vectors of a product come last, as it reads them often.
func (k *kernel) nextToSpill() int {
	best, bestRank := -1, math.MinInt
	for number, v := range k.Values {
		if _, isPlaced := k.regions[number]; !isPlaced || k.isSpilled[number] {
			continue
		}
		rank := v.Width
		isMultiplied := func(s Stage) bool { return s.Op == Product && s.In[0].Value == number }
		if v.Width <= lower.LongestStaged && slices.ContainsFunc(k.Stages, isMultiplied) {
			rank -= math.MaxInt32
		}
		if rank > bestRank {
			best, bestRank = number, rank
		}
	}
	return best
}

// region is the scratch of a value. Its offset and its size count bytes for each position of a task.
type region struct{ offset, size, lastUse int }

// placeScratch lets each value take the first gap that the earlier values leave.
// It returns the bytes for a position, in shared and in global memory.
func (k *kernel) placeScratch() (rowBytes, spilledBytes int) {
	k.regions = map[int]region{}
	live := map[bool][]region{}
	ends := map[bool]int{}
	for i := range k.Stages {
		number := k.Stages[i].Written()
		if _, isPlaced := k.regions[number]; isPlaced || k.Values[number].Place != Scratch {
			continue
		}
		v, isSpilled := &k.Values[number], k.isSpilled[number]
		v.Stride = k.scratchStride(number)
		v.Alignment = vectorBytes / v.Type.Size()
		v.IsUpdated = false
		next := region{size: ceilDivide(v.Stride*v.Type.Size(), vectorBytes) * vectorBytes, lastUse: i}
		for j := range k.Stages {
			if k.Stages[j].Reads(number) || k.Stages[j].Written() == number {
				next.lastUse = j
			}
		}

		taken := slices.DeleteFunc(live[isSpilled], func(r region) bool { return r.lastUse < i })
		if addend := k.replacedByProduct(i); addend >= 0 && k.isSpilled[addend] == isSpilled {
			next.offset, k.Values[addend].IsUpdated = k.regions[addend].offset, true
		} else {
			next.offset = firstGap(taken, next.size)
		}
		k.regions[number] = next
		live[isSpilled] = append(taken, next)
		ends[isSpilled] = max(ends[isSpilled], next.offset+next.size)
	}
	return ends[false], ends[true]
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
