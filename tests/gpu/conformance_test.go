package gpu

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/edgewise/edgewise/cuda"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/exec"
	"github.com/edgewise/edgewise/internal/gpu/ptx"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/tests/conformance"
	"github.com/edgewise/edgewise/tests/reference"
)

func TestValuesAndGradientsMatchDGL(t *testing.T) {
	cases := expect.Must(conformance.ReadGolden(inRepository("tests/testdata/kernels.jsonl.gz")))
	inShards(t, len(cases), 1, func(t *testing.T, d *cuda.Device, number int) {
		c := cases[number]
		p, operands := c.Problem()
		for _, data := range []ndarray.DType{ndarray.F32, ndarray.F64} {
			if data == ndarray.F64 && !isSampled(number, 7) {
				continue
			}
			got := run(t, d, p, setting{dtype: data}, c.Arrays["grad_out"])
			wantNear(t, p.Name, got[0], c.Arrays["out"])
			for i, name := range operands {
				wantNear(t, fmt.Sprint(p.Name, ", gradient of ", name), got[1+i], c.Arrays["grad_"+name])
			}
		}
	})
}

func randomMapping(rng *rand.Rand, entries, lowest, rows int) []int {
	mapping := make([]int, entries)
	for i := range mapping {
		mapping[i] = lowest + rng.IntN(rows-lowest)
	}
	return mapping
}

// randomReduce draws an entry of the table, and perhaps mappings and a fill.
func randomReduce(rng *rand.Rand, g reference.Graph) reference.Reduce {
	rows := pick(rng, pick(rng, conformance.RowShapes[:]))
	r := conformance.NewReduce(rng, g, pick(rng, conformance.TargetNames), pick(rng, conformance.OpNames),
		pick(rng, conformance.TargetNames), pick(rng, conformance.ReducerNames), rows[0], rows[1])
	for _, o := range []*reference.Operand{&r.LHS, &r.RHS} {
		if rng.IntN(4) == 0 {
			o.Mapping = randomMapping(rng, g.Count(o.Target), 0, 3)
			o.Tensor = conformance.Eighths(rng, slices.Concat([]int{3}, o.Shape[1:])...)
		}
	}
	if conformance.IsCopy(r.Op) {
		r.RHS = r.LHS
	}

	switch isMapped := rng.IntN(4) == 0; {
	case isMapped && r.Reducer == "none":
		r.OutputRows = len(g.Src) + 2
		r.OutputMapping = rng.Perm(r.OutputRows)[:len(g.Src)]
		r.OutputMapping[rng.IntN(len(g.Src))] = -1
	case isMapped:
		r.OutputRows, r.OutputMapping = 4, randomMapping(rng, g.NumDst, -1, 3)
	}
	if rng.IntN(4) == 0 {
		r.Fill = new(pick(rng, []float64{-2.5, math.Inf(1), math.NaN()}))
	}
	return r
}

func TestASampleOfTheTable(t *testing.T) {
	inShards(t, 2400, 4, func(t *testing.T, d *cuda.Device, number int) {
		rng := conformance.Seeded(number)
		g := conformance.RandomGraph(rng, 4, 5, 8)
		if rng.IntN(2) == 0 {
			g = conformance.SortedByDst(g)
		}
		p := conformance.ReduceProblem(randomReduce(rng, g))
		verify(t, d, rng, p, randomSetting(rng), p.ShortRoundings())
	})
}

// The widths take each length of vector, a team of lanes with a remainder, and a row that several blocks share.
func TestWidths(t *testing.T) {
	widths := []int{0, 1, 2, 3, 4, 7, 8, 12, 16, 32, 41, 64, 100, 128, 256, 602, 2048}
	inShards(t, len(widths), 1, func(t *testing.T, d *cuda.Device, number int) {
		rng := conformance.Seeded(number)
		g := conformance.RandomGraph(rng, 6, 7, 23)
		for _, p := range conformance.Sampler(rng, g, widths[number]) {
			verify(t, d, rng, p, randomSetting(rng), p.ShortRoundings())
		}
	})
}

func TestGraphsWithoutEdgesOrNodes(t *testing.T) {
	d, rng := open(t), conformance.Seeded(1)
	for _, g := range []reference.Graph{{}, {NumSrc: 3, NumDst: 2}, {NumDst: 2}, {NumSrc: 2}} {
		for _, p := range conformance.Sampler(rng, g, 4) {
			verify(t, d, rng, p, randomSetting(rng), p.ShortRoundings())
		}
	}
}

// tunings has the default, and others that cut small graphs into many tasks and pieces.
var tunings = []ptx.Tuning{
	{},
	{Threads: 32, TaskRows: 8, HubBound: 3, Unroll: 1, Lanes: 1, TileRows: 2, SlabColumns: 1},
	{Threads: 64, TaskRows: 32, HubBound: 16, Unroll: 8, Lanes: 32, TileRows: 8},
	{Threads: 256, TaskRows: 128, HubBound: 100, Unroll: 3, Lanes: 4, TileRows: 4, SlabColumns: 3},
}

func TestHubsUnderEveryTuning(t *testing.T) {
	for number, tuning := range tunings {
		t.Run(fmt.Sprint(tuning), func(t *testing.T) {
			t.Parallel()
			d, rng := openWith(t, tuning), conformance.Seeded(number)
			// The second tuning cuts this hub into so many pieces that their join has a hub too.
			g := conformance.HubGraph(1200)
			product := conformance.NewReduce(rng, g, "e", "copy_lhs", "", "prod", []int{3}, nil)
			for i := range product.LHS.Data {
				product.LHS.Data[i] = math.Copysign(1, product.LHS.Data[i])
			}
			product.LHS.Data[3*rng.IntN(len(g.Src))] = 0
			for _, p := range append(conformance.Sampler(rng, g, 12), conformance.ReduceProblem(product)) {
				verify(t, d, rng, p, randomSetting(rng), p.LongRoundings())
			}
			// A maximum and its winners are two rounds.
			p := conformance.ReduceProblem(conformance.NewReduce(rng, g, "u", "add", "e", "max", []int{24}, []int{24}))
			verify(t, d, rng, p, setting{options: []cuda.Option{cuda.ForTraining()}}, p.LongRoundings())
		})
	}
}

// The simulator runs warps and blocks in another order each time. Thirds make every sum depend on its order.
func TestEachRunGivesTheSameBits(t *testing.T) {
	d, rng := open(t), conformance.Seeded(2)
	for _, p := range conformance.Sampler(rng, conformance.HubGraph(700), 16) {
		for _, x := range p.Operands {
			for i := range x.Data {
				x.Data[i] /= 3
			}
		}
		gradOut := conformance.Eighths(rng, p.OutShape...)
		first := run(t, d, p, setting{dtype: ndarray.F32}, gradOut)
		for i, again := range run(t, d, p, setting{dtype: ndarray.F32}, gradOut) {
			if !slices.Equal((*strided.Array)(again).Bytes(), (*strided.Array)(first[i]).Bytes()) {
				t.Errorf("%s: result %d differs between two runs", p.Name, i)
			}
		}
	}
}

func TestPitfalls(t *testing.T) {
	const width, lane = 4, 2
	inShards(t, len(conformance.Pitfalls), 1, func(t *testing.T, d *cuda.Device, number int) {
		c := conformance.Pitfalls[number]
		p := c.Problem(width, lane)
		ones := reference.Tensor{Shape: p.OutShape, Data: slices.Repeat([]float64{1}, strided.Product(p.OutShape))}
		for _, data := range conformance.FloatTypes {
			for _, options := range [][]cuda.Option{nil, {cuda.ForTraining()}} {
				got := run(t, d, p, setting{dtype: data, options: options}, ones)
				for i, want := range [][]float64{c.Out, c.DX, c.DW} {
					if want == nil {
						continue
					}
					if err := c.Mismatch(got[i], lane, want); err != nil {
						t.Errorf("%s in %v, result %d: %v", c.Name, data, i, err)
					}
				}
			}
		}
	})
}

func TestWinners(t *testing.T) {
	d, rng := open(t), conformance.Seeded(3)
	for _, g := range []reference.Graph{conformance.RandomGraph(rng, 5, 6, 20), conformance.HubGraph(700)} {
		for i, data := range conformance.FloatTypes {
			r := conformance.NewReduce(rng, g, "u", "mul", "e", []string{"max", "min"}[i%2], []int{11}, []int{11})
			if i >= 2 {
				r.OutputRows, r.OutputMapping = 4, randomMapping(rng, g.NumDst, -1, 3)
			}
			winners := expect.Must(d.Zeros(ndarray.I64, r.OutputShape()...))
			p := conformance.ReduceProblem(r)
			verify(t, d, rng, p, setting{dtype: data, options: []cuda.Option{cuda.Winners(winners)}}, p.LongRoundings())
			if got, want := conformance.Values(download(winners)), r.Run(nil).Winners.Data; !slices.Equal(got, want) {
				t.Errorf("%s in %v: the winners are %v, want %v", p.Name, data, got, want)
			}
		}
	}
}

func TestWeightsMasksAndDropout(t *testing.T) {
	const edges, heads, rate, seed = 30, 3, 0.4, 9
	d, rng := open(t), conformance.Seeded(4)
	g := conformance.RandomGraph(rng, 5, 6, edges)
	for i, data := range conformance.FloatTypes {
		a := conformance.NewAttention(rng, g, heads, 4, i%2*5, true)
		a.Slope = float64(i/2) / 4
		for edge, v := range g.Dst {
			if v == 2 || edge%5 == 0 {
				a.Operands[3].Data[heads*edge] = math.Inf(-1)
			}
		}
		a.Mask = slices.Repeat([]float64{1}, edges*heads)
		exec.DropoutMask(a.Mask, heads, rate, seed)

		p, weights := conformance.AttentionProblem(a), expect.Must(d.Zeros(data, edges, heads))
		r := prepare(t, d, p,
			setting{dtype: data, options: []cuda.Option{cuda.Weights(weights), cuda.Dropout(rate, 1)}})
		gradOut := conformance.Eighths(rng, p.OutShape...)
		r.SetSeed(seed)
		expect.NoError(t, r.Forward(t.Context(), r.out))
		r.SetSeed(seed + 1) // Backward must still use the mask of Forward.
		expect.NoError(t, r.Backward(t.Context(), r.upload(conformance.ToArray(data, gradOut)), r.grads...))
		expect.NoError(t, p.Verify(r.results(), gradOut, false, p.ShortRoundings()))
		_, want, _ := a.Run(nil)
		wantNear(t, "weights", download(weights), want)
	}
}

func TestNewOperandsAndEachGradientAlone(t *testing.T) {
	d, g := open(t), conformance.RandomGraph(conformance.Seeded(5), 5, 6, 30)
	later := conformance.Sampler(conformance.Seeded(6), g, 5)
	for number, p := range conformance.Sampler(conformance.Seeded(7), g, 5) {
		r := prepare(t, d, p, setting{dtype: ndarray.F64, options: []cuda.Option{cuda.ForTraining()}})
		gradOut := conformance.Eighths(conformance.Seeded(8), p.OutShape...)
		seed := r.upload(conformance.ToArray(ndarray.F64, gradOut))
		// Nothing has been saved yet.
		expect.NoError(t, r.Backward(t.Context(), seed, r.grads...))
		expect.NoError(t, r.Forward(t.Context(), r.out))
		expect.NoError(t, p.Verify(r.results(), gradOut, false, p.ShortRoundings()))

		var operands []*cuda.Array
		for _, x := range later[number].Operands {
			operands = append(operands, r.upload(conformance.ToArray(ndarray.F64, x)))
		}
		r.out = r.upload(conformance.Dirty(ndarray.F64, p.OutShape))
		expect.NoError(t, r.Forward(t.Context(), r.out, operands...))
		for i, x := range p.Operands {
			alone := make([]*cuda.Array, len(r.grads))
			r.grads[i] = r.upload(conformance.Dirty(ndarray.F64, x.Shape))
			alone[i] = r.grads[i]
			expect.NoError(t, r.Backward(t.Context(), seed, alone...))
		}
		expect.NoError(t, later[number].Verify(r.results(), gradOut, false, p.ShortRoundings()))
	}
}
