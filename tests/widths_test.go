package tests

import (
	"fmt"
	"slices"
	"testing"
	"unsafe"

	"pgregory.net/rapid"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/testutil/guard"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/tests/conformance"
	"github.com/edgewise/edgewise/tests/reference"
)

// fenced allocates arrays that start just after an inaccessible page, or end just before one.
type fenced struct {
	t      *testing.T
	arenas [][]byte
	used   int
	atEnd  bool
}

func (f *fenced) allocate(t ndarray.DType, dims []int) *ndarray.Array {
	if f.used == len(f.arenas) {
		f.arenas = append(f.arenas, guard.Arena(f.t, 1<<16))
	}
	arena := f.arenas[f.used]
	f.used++
	if bytes := strided.Product(dims) * t.Size(); f.atEnd && bytes > 0 {
		arena = arena[len(arena)-bytes:]
	}
	return (*ndarray.Array)(strided.Wrap(unsafe.Pointer(&arena[0]), dtype.Type(t), dims))
}

// TestEveryWidthAgainstGuardPages goes past two of the widest tile, which has 128 columns.
func TestEveryWidthAgainstGuardPages(t *testing.T) {
	onBothPaths(t, func(t *testing.T) {
		rng, memory := conformance.Seeded(2), &fenced{t: t}
		// The first and last rows of every array are read or written.
		g := reference.Graph{NumSrc: 3, NumDst: 3, Src: []int{2, 0, 1, 2}, Dst: []int{2, 0, 2, 0}}
		for width := range 270 {
			for _, p := range sampler(rng, []reference.Graph{g, conformance.SortedByDst(g)}[width%2], width) {
				for i, data := range conformance.FloatTypes {
					for _, memory.atEnd = range []bool{false, true} {
						memory.used = 0
						p.verify(t, rng, setting{dtype: data, wide: (width/2+i)%2 == 0, allocate: memory.allocate})
					}
				}
			}
		}
	})
}

func TestHeadsOfEveryCommonSize(t *testing.T) {
	onBothPaths(t, func(t *testing.T) {
		rng := conformance.Seeded(3)
		g := conformance.RandomGraph(rng, 4, 5, 9)
		for heads := range 12 {
			for _, width := range []int{1, 4, 8, 16, 24, 32, 64, 128} {
				row := []int{heads, width}
				for _, p := range []problem{
					reduceProblem(conformance.NewReduce(rng, g, "u", "mul", "e", "sum", row, []int{heads, 1})),
					reduceProblem(conformance.NewReduce(rng, g, "u", "mul", "e", "sum", []int{2, heads, width},
						[]int{heads, 1})),
					reduceProblem(conformance.NewReduce(rng, g, "u", "mul", "e", "sum", row, []int{2, heads, 1})),
					reduceProblem(conformance.NewReduce(rng, g, "u", "dot", "v", "none", row, row)),
					attentionProblem(conformance.NewAttention(rng, g, heads, width, 0, false)),
					attentionProblem(conformance.NewAttention(rng, g, heads, width, width, heads%2 == 0)),
				} {
					for _, data := range conformance.FloatTypes {
						p.verify(t, rng, setting{dtype: data})
					}
				}
			}
		}
	})
}

// layouts make arrays whose elements are not laid out in row-major order without gaps.
var layouts = map[string]func(ndarray.DType, []int) *ndarray.Array{
	"contiguous": conformance.Dirty,
	"transposed": func(t ndarray.DType, dims []int) *ndarray.Array {
		reversed := slices.Clone(dims)
		slices.Reverse(reversed)
		return must(conformance.Dirty(t, reversed).Permute())
	},
	"sliced": func(t ndarray.DType, dims []int) *ndarray.Array {
		wider := slices.Clone(dims)
		wider[len(dims)-1] += 3
		return must(conformance.Dirty(t, wider).Slice(-1, 1, 1+dims[len(dims)-1]))
	},
}

func drawSetting(t *rapid.T) setting {
	s := setting{
		dtype:      rapid.SampledFrom(conformance.FloatTypes).Draw(t, "dtype"),
		wide:       rapid.Bool().Draw(t, "int64"),
		accumulate: rapid.Bool().Draw(t, "accumulate"),
		allocate: func(data ndarray.DType, dims []int) *ndarray.Array {
			return layouts[rapid.SampledFrom([]string{"contiguous", "transposed", "sliced"}).Draw(t, "layout")](data, dims)
		},
	}
	if rapid.Bool().Draw(t, "training") {
		s.options = append(s.options, edgewise.ForTraining())
	}
	return s
}

func drawGraph(t *rapid.T) reference.Graph {
	g := reference.Graph{NumSrc: rapid.IntRange(1, 6).Draw(t, "sources"), NumDst: rapid.IntRange(1, 6).Draw(t, "destinations")}
	edges := rapid.IntRange(0, 14).Draw(t, "edges")
	g.Src = rapid.SliceOfN(rapid.IntRange(0, g.NumSrc-1), edges, edges).Draw(t, "src")
	g.Dst = rapid.SliceOfN(rapid.IntRange(0, g.NumDst-1), edges, edges).Draw(t, "dst")
	if rapid.Bool().Draw(t, "sorted") {
		g = conformance.SortedByDst(g)
	}
	return g
}

// drawRow shortens a row shape, and sets some of its axes to 1.
func drawRow(t *rapid.T, full []int) []int {
	row := slices.Clone(full[rapid.IntRange(0, len(full)).Draw(t, "dropped axes"):])
	for i := range row {
		if rapid.IntRange(0, 3).Draw(t, "keep") == 3 {
			row[i] = 1
		}
	}
	return row
}

func drawMappings(t *rapid.T, r *reference.Reduce) {
	for _, o := range []*reference.Operand{&r.LHS, &r.RHS} {
		if n := r.Count(o.Target); n > 0 && rapid.Bool().Draw(t, "mapped") {
			o.Mapping = rapid.SliceOfN(rapid.IntRange(0, n-1), n, n).Draw(t, "mapping")
		}
	}
	if conformance.IsCopy(r.Op) {
		r.RHS = r.LHS
	}
	if rapid.Bool().Draw(t, "filled") {
		r.Fill = new(-2.5)
	}
	switch mapped := rapid.Bool().Draw(t, "output mapped"); {
	case mapped && r.Reducer == "none":
		r.OutputRows = len(r.Src) + 1
		rows := make([]int, r.OutputRows+2)
		for i := range rows {
			rows[i] = max(i-2, -1)
		}
		r.OutputMapping = rapid.Permutation(rows).Draw(t, "output mapping")[:len(r.Src)]
	case mapped:
		r.OutputRows = rapid.IntRange(0, 4).Draw(t, "output rows")
		r.OutputMapping = rapid.SliceOfN(rapid.IntRange(-1, r.OutputRows-1), r.NumDst, r.NumDst).Draw(t, "output mapping")
	}
}

// checkProperty runs a seeded property, with more cases than rapid's default.
func checkProperty(t *testing.T, property func(*rapid.T)) {
	setFlag(t, "rapid.seed", "1")
	setFlag(t, "rapid.checks", "3000")
	setFlag(t, "rapid.nofailfile", "true")
	onBothPaths(t, func(t *testing.T) { rapid.Check(t, property) })
}

func TestRandomReductions(t *testing.T) {
	checkProperty(t, func(t *rapid.T) {
		rng, g := conformance.Seeded(rapid.IntRange(0, 1000).Draw(t, "seed")), drawGraph(t)
		full := append(rapid.SliceOfN(rapid.IntRange(0, 3), 0, 3).Draw(t, "outer axes"), rapid.IntRange(0, 40).Draw(t, "last axis"))
		pick := func(name string, from []string) string { return rapid.SampledFrom(from).Draw(t, name) }
		r := conformance.NewReduce(rng, g, pick("lhs", conformance.TargetNames), pick("op", conformance.OpNames),
			pick("rhs", conformance.TargetNames), pick("reducer", conformance.ReducerNames),
			drawRow(t, full), drawRow(t, full))
		drawMappings(t, &r)
		reduceProblem(r).verify(t, rng, drawSetting(t))
	})
}

func TestRandomSoftmaxAndAttention(t *testing.T) {
	checkProperty(t, func(t *rapid.T) {
		rng, g := conformance.Seeded(rapid.IntRange(0, 1000).Draw(t, "seed")), drawGraph(t)
		size := func(name string) int { return rapid.IntRange(0, 18).Draw(t, name) }
		p := softmaxProblem(g, conformance.Eighths(rng, len(g.Src), size("heads")))
		if rapid.Bool().Draw(t, "attention") {
			p = attentionProblem(conformance.NewAttention(rng, g, size("heads"), size("width"), size("depth")/2,
				rapid.Bool().Draw(t, "bias")))
		}
		p.verify(t, rng, drawSetting(t))
	})
}

// A 16-bit result must be the float32 result of the same inputs, rounded once.
func TestHalvesRoundOnce(t *testing.T) {
	onBothPaths(t, func(t *testing.T) {
		rng := conformance.Seeded(4)
		g := conformance.RandomGraph(rng, 6, 7, 60)
		problems := sampler(rng, g, 19)
		for _, op := range conformance.OpNames {
			for _, reducer := range conformance.ReducerNames {
				problems = append(problems,
					reduceProblem(conformance.NewReduce(rng, g, "u", op, "e", reducer, []int{3, 9}, []int{9})))
			}
		}
		for _, p := range problems {
			gradOut := conformance.Eighths(rng, p.OutShape...)
			for _, accumulate := range []bool{false, true} {
				single := p.run(t, setting{dtype: ndarray.F32, accumulate: accumulate}, gradOut)
				for _, data := range []ndarray.DType{ndarray.F16, ndarray.BF16} {
					for i, got := range p.run(t, setting{dtype: data, accumulate: accumulate}, gradOut) {
						rounded := conformance.SetValues(conformance.Dirty(data, got.Shape()),
							conformance.Values(single[i]))
						expectSameBits(t, fmt.Sprint(p.Name, " in ", data, ", result ", i), conformance.Values(got),
							conformance.Values(rounded))
					}
				}
			}
		}
	})
}
