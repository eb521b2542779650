package ptx

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/lower"
)

// This file rewrites the stages of a sweep, so that fewer values pass through memory.

func (s Sweep) rewritten() Sweep {
	s.Values = slices.Clone(s.Values)
	s.Stages = slices.Clone(s.Stages)
	s.inlineMaps()
	s.storeFromScratch()
	s.mergeEpilogues()
	s.splitDeepProducts()
	return s
}

// onlyReader returns the one stage that reads a stage's result, if that is all of some scratch, or else -1.
func (s *Sweep) onlyReader(stage int) int {
	out := s.Stages[stage].Out
	if v := s.Values[out.Value]; v.Place != Scratch || !out.isWhole(v.Width) {
		return -1
	}
	isReader := func(other Stage) bool { return other.Reads(out.Value) }
	first := slices.IndexFunc(s.Stages, isReader)
	if first < 0 || slices.ContainsFunc(s.Stages[first+1:], isReader) {
		return -1
	}
	return first
}

// inlineMaps merges a Map into its only reader. Other sweeps may have kept the schedule from doing so.
//
//	t = sigmoid(a + b); y = sum of t * c    becomes    y = sum of sigmoid(a + b) * c
func (s *Sweep) inlineMaps() {
	// A fold has a thread for each column, so a short row is better computed beforehand by all threads.
	const shortestFolded, mostInputs = 32, 24
	for i := 0; i < len(s.Stages); i++ {
		inlined := s.Stages[i]
		j := s.onlyReader(i)
		if inlined.Op != Map || j < 0 {
			continue
		}
		reader := &s.Stages[j]
		width := inlined.Out.Count()
		isFolded := (reader.Op == Fold || reader.Op == Total) && width >= shortestFolded
		isMisplaced := func(u Use) bool { return u.Value == inlined.Out.Value && !u.isWhole(width) }
		if reader.Op != Map && !isFolded || slices.ContainsFunc(reader.In, isMisplaced) ||
			len(reader.In)+len(inlined.In) > mostInputs {
			continue
		}
		reader.inline(inlined)
		s.Stages = slices.Delete(s.Stages, i, i+1)
		i--
	}
}

func (s *Stage) inline(inlined Stage) {
	var inputs []Use
	variable := func(u Use) *expr.Expr {
		if !slices.ContainsFunc(inputs, u.equal) {
			inputs = append(inputs, u)
		}
		return tensor.Arg(slices.IndexFunc(inputs, u.equal))
	}
	var inner, outer []*expr.Expr
	for _, u := range inlined.In {
		inner = append(inner, variable(u))
	}
	for _, u := range s.In {
		if u.Value == inlined.Out.Value {
			outer = append(outer, tensor.Substitute(inlined.Formula, inner))
		} else {
			outer = append(outer, variable(u))
		}
	}
	s.Formula = tensor.Substitute(s.Formula, outer)
	s.In = inputs
}

func (u Use) equal(other Use) bool {
	return u.Value == other.Value && u.Offset == other.Offset && u.Step == other.Step &&
		slices.Equal(u.Dims, other.Dims) && slices.Equal(u.Strides, other.Strides)
}

// storeFromScratch spares a task the wait for what it has just stored.
//
//	y = a / b; t = y    becomes    t = a / b; y = t
func (s *Sweep) storeFromScratch() {
	for i := 1; i < len(s.Stages); i++ {
		first, second := &s.Stages[i-1], &s.Stages[i]
		stored, scratch := s.Values[first.Out.Value], s.Values[second.Out.Value]
		isCopy := second.Op == Map && second.Formula.Op == expr.OpVar && len(second.In) == 1 &&
			second.In[0].Value == first.Out.Value && second.In[0].isWhole(stored.Width)
		if first.Op == Map && isCopy && stored.Place != Scratch && stored.Type == s.Type && scratch.Place == Scratch &&
			first.Out.isWhole(stored.Width) && second.Out.isWhole(scratch.Width) {
			first.Out, second.Out = second.Out, first.Out
			second.In = []Use{first.Out}
		}
	}
}

// mergeEpilogues merges a Map into the product or the reduction whose only reader it is.
//
//	t = matmul(x, w); y = max(t + b, 0)    becomes    y = max(matmul(x, w) + b, 0)
func (s *Sweep) mergeEpilogues() {
	for i := 0; i < len(s.Stages); i++ {
		stage := &s.Stages[i]
		j := s.onlyReader(i)
		if stage.Op != Product && stage.Op != Reduce || j < 0 {
			continue
		}
		reader := s.Stages[j]
		isAwaited := func(between Stage) bool { return reader.Reads(between.Written()) }
		if !stage.CanTakeEpilogue(&reader, stage.Out.Count()) || slices.ContainsFunc(s.Stages[i+1:j], isAwaited) ||
			stage.Op == Product && !s.fitsBesideTile(reader) {
			continue
		}
		stage.Epilogue = &reader
		s.Stages = slices.Delete(s.Stages, j, j+1)
	}
}

// fitsBesideTile reports whether a Map is short and gathers nothing. A tile leaves no registers to hide the latency of
// gathers with, and repeats the formula's code for each of its elements.
func (s *Sweep) fitsBesideTile(epilogue Stage) bool {
	const mostNodes = 24
	isGathered := func(u Use) bool { return s.Values[u.Value].Place == Listed || s.Values[u.Value].Place == ByGroup }
	return len(expr.Nodes(expand(epilogue.Formula, s.Type))) <= mostNodes &&
		!slices.ContainsFunc(epilogue.In, isGathered)
}

// splitDeepProducts takes long vectors through shared memory in parts.
//
//	y = matmul(x, w)    becomes    t = x[:256]; s = matmul(t, w[:256]); u = x[256:]; y = s + matmul(u, w[256:])
func (s *Sweep) splitDeepProducts() {
	const partLength, shortestPart, mostParts = 256, 16, 32
	var stages []Stage
	for _, stage := range s.Stages {
		if stage.Op != Product {
			stages = append(stages, stage)
			continue
		}
		vectors := s.Values[stage.In[0].Value]
		heads, depth := stage.In[0].Dims[0], stage.In[0].Dims[1]
		step := max(floorPowerOfTwo(partLength/heads), shortestPart)
		if depth == 0 || depth > mostParts*step || vectors.Place == Scratch && vectors.Width <= lower.LongestStaged {
			stages = append(stages, stage)
			continue
		}
		sums := s.addScratch(stage.Out.Dims[0], stage.Out.Dims[1])
		for first := 0; first < depth; first += step {
			copied, part := s.partOfProduct(stage, first, min(step, depth-first))
			if first > 0 {
				part.Addend = &sums
			}
			if first+step < depth {
				part.Out, part.Epilogue = sums, nil
			}
			stages = append(stages, copied, part)
		}
	}
	s.Stages = stages
}

func (s *Sweep) addScratch(heads, length int) Use {
	s.Values = append(s.Values, Value{Place: Scratch, Type: s.Type, Width: heads * length})
	return Use{Value: len(s.Values) - 1, Dims: []int{heads, length}, Strides: []int{length, 1}}
}

// partOfProduct returns the stages for a range of a product's depth.
func (s *Sweep) partOfProduct(product Stage, first, length int) (copied, part Stage) {
	within := func(u Use) Use {
		u.Offset += first * u.Strides[1]
		u.Dims = slices.Clone(u.Dims)
		u.Dims[1] = length
		return u
	}
	vectors := s.addScratch(product.In[0].Dims[0], length)
	copied = Stage{Op: Map, Formula: firstInput, In: []Use{within(product.In[0])}, Out: vectors}
	product.In = []Use{vectors, within(product.In[1])}
	return copied, product
}
