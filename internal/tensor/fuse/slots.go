package fuse

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
)

// planSlots lets each array take the memory of one that has been read for the last time.
func (a *assembler) planSlots(steps []*step) {
	// An array lasts if a run may read it without having written it.
	lasts, lastRead := make([]bool, len(a.Arrays)), make([]int, len(a.Arrays))
	for i, s := range steps {
		for _, r := range s.reads {
			if number, isStored := a.arrays[r.node]; isStored && !r.computed {
				lastRead[number] = max(lastRead[number], a.end(i))
				lasts[number] = lasts[number] || r.node.DependsOn != s.nodes[0].DependsOn || r.node.Rank() == 0
			}
		}
	}
	for _, out := range a.Outputs {
		lasts[out] = true
	}
	for number := range a.Inputs {
		a.Arrays[number].Slot, a.Slots = a.Slots, a.Slots+1
	}

	// free holds the latest array of each free slot.
	var free []int
	dying := map[int][]int{}
	for i, s := range a.Steps {
		for _, out := range s.Out {
			// What lasts while its step is skipped must not lie where other steps still write.
			k := a.bestFit(free, a.nodes[out])
			if k < 0 || lasts[out] && (s.DependsOn != flow.Always || a.nodes[out].Rank() == 0) {
				a.Arrays[out].Slot, a.Slots = a.Slots, a.Slots+1
			} else {
				a.Arrays[out].Slot = a.Arrays[free[k]].Slot
				free = slices.Delete(free, k, k+1)
			}
			if !lasts[out] {
				last := max(lastRead[out], a.end(i))
				dying[last] = append(dying[last], out)
			}
		}
		free = append(free, dying[i]...)
	}
}

// end returns the step with which one ends, since those of a layer run together.
func (a *assembler) end(step int) int {
	if s := a.Steps[step].Sweep; s != nil && s.Links != nil {
		return step + 1
	}
	return step
}

// bestFit prefers the array that is nearest in size, for a graph of usual proportions.
func (a *assembler) bestFit(free []int, n *tensor.Node) int {
	const worst = 16
	best, bestRatio := -1, float64(worst)
	for k, number := range free {
		have, want := a.typicalBytes(a.nodes[number]), a.typicalBytes(n)
		if ratio := max(have/want, want/have); ratio <= bestRatio {
			best, bestRatio = k, ratio
		}
	}
	return best
}

func (a *assembler) typicalBytes(n *tensor.Node) (bytes float64) {
	const nodes, degree = 100_000, 8
	for _, t := range n.Count() {
		term := float64(t.Factor)
		for _, atom := range t.Of {
			if term *= nodes; !atom.IsSymbol() || a.isEdgeCount(atom) {
				term *= degree
			}
		}
		bytes += term
	}
	return max(bytes, 1) * float64(n.Storage.Size())
}

// isEdgeCount reports whether a symbol is the length of an edge list.
func (a *assembler) isEdgeCount(symbol *tensor.Node) bool {
	return slices.ContainsFunc(a.builder.Inputs, func(in *tensor.Node) bool {
		return in.IsInteger() && in.Rank() == 2 && slices.Contains(in.Dims[1].Atoms(), symbol)
	})
}
