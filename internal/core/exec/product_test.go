package exec

import (
	"fmt"
	"testing"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/testutil/expect"
)

// productCase has a matrix of columns x depth for each head, or one for all heads, in each row of a table.
type productCase struct{ tableRows, heads, matrices, depth, columns int }

var productCases = []productCase{
	{1, 1, 1, 16, 32}, {1, 1, 1, 5, 7}, {1, 3, 3, 9, 17}, {1, 2, 1, 4, 16}, {6, 1, 1, 13, 35}, {40, 2, 2, 3, 8},
	// The padding of so few columns covers several later rows.
	{1, 1, 1, 3, 1}, {1, 1, 1, 3, 2}, {1, 2, 2, 3, 3},
}

// newMatrices returns a shared value or a table, and each edge's row in it.
func (c productCase) newMatrices(f *fixture, width int) (*program.Value, []int) {
	if c.tableRows == 1 {
		return f.argument(abi.Shared, width), make([]int, len(f.src))
	}
	keys := f.keys(c.tableRows)
	return f.table(keys, c.tableRows, width), keys
}

func (c productCase) stage(op program.Op, out, first, second *program.Value) *program.Stage {
	offsets := make([]int, c.heads)
	return &program.Stage{
		Op: op, Out: out, Runs: program.Runs{Length: 1, Offsets: offsets},
		In: []program.Use{{Value: first, Offsets: offsets}, {Value: second, Offsets: offsets}},
	}
}

func TestProductsMatchPlainLoops(t *testing.T) {
	for _, c := range productCases {
		for _, op := range []program.Op{program.Product, program.BackProduct} {
			f := newFixture(7)
			size := c.depth * c.columns
			matrices, keys := c.newMatrices(f, c.matrices*size)
			x, out := f.argument(abi.Edge, c.heads*c.depth), f.argument(abi.Edge, c.heads*c.columns)
			s := c.stage(op, out, matrices, x)
			if c.matrices > 1 {
				s.In[0].Offsets = program.Multiples(c.heads, size)
			}
			f.sweep(abi.Edge, s)
			f.run(t, out)

			want := make([]float64, len(f.data[out]))
			for i := range want {
				e, head, column := i/out.Width, i%out.Width/c.columns, i%c.columns
				for k := range c.depth {
					at := column*c.depth + k
					if op == program.BackProduct {
						at = k*c.columns + column
					}
					want[i] += f.at(matrices, keys[e], head%c.matrices*size+at) * f.at(x, e, head*c.depth+k)
				}
			}
			f.check(t, fmt.Sprint(op, c), out, want)
		}
	}
}

func TestOuterProductsMatchPlainLoops(t *testing.T) {
	for _, c := range productCases {
		f := newFixture(8)
		size := c.depth * c.columns
		out, keys := c.newMatrices(f, c.matrices*size)
		left, right := f.argument(abi.Src, c.heads*c.depth), f.argument(abi.Dst, c.heads*c.columns)
		lefts, rights := scratch(left.Width), scratch(right.Width)
		f.sweep(abi.Dst,
			stage(program.Map, lefts, identity, left),
			stage(program.Map, rights, identity, right),
			c.stage(program.Outer, out, lefts, rights))
		expect.NoError(t, f.plan(f, testHost(3)).Forward(t.Context(), false))

		want := make([]float64, len(f.data[out]))
		for e, key := range keys {
			for i := range left.Width {
				head := i / c.depth
				row := want[key*out.Width+head%c.matrices*size+i%c.depth*c.columns:]
				for j := range c.columns {
					row[j] += f.at(left, f.src[e], i) * f.at(right, f.dst[e], head*c.columns+j)
				}
			}
		}
		f.check(t, fmt.Sprint(c), out, want)
	}
}

func TestMatricesArePackedOnceForEachRevision(t *testing.T) {
	c := productCases[0]
	f := newFixture(9)
	matrix, _ := c.newMatrices(f, c.depth*c.columns)
	out := f.argument(abi.Edge, c.columns)
	f.sweep(abi.Edge, c.stage(program.Product, out, matrix, f.argument(abi.Edge, c.depth)))
	x := f.plan(f, testHost(1))
	isZeroAt := func(revision uint64) bool {
		x.Buffer(matrix).Revision = revision
		expect.NoError(t, x.Forward(t.Context(), false))
		return f.at(out, 0, 0) == 0
	}
	before := isZeroAt(1)
	clear(f.data[matrix])
	if same, next := isZeroAt(1), isZeroAt(2); before || same || !next {
		t.Errorf("the product is zero at first: %v, in the same revision: %v, in the next: %v", before, same, next)
	}
}
