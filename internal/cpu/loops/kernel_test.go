package loops

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/cpu/space"
	"github.com/edgewise/edgewise/internal/tensor/series"
	"github.com/edgewise/edgewise/internal/testutil/race"
)

// cramped has so few registers that inputs share theirs, and that long formulas go through the stack.
var cramped = target{abi.AVX2, 10, 12}

var targets = []target{{abi.AVX2, 14, 16}, {abi.AVX512, 14, 32}, {abi.NEON, 20, 30}, cramped}

// The inputs of a kernel are gathered, ordered and sequential in turn.
var (
	x, y, z, v = expr.Var("x", false), expr.Var("y", false), expr.Var("z", false), expr.Var("v", false)
	weight     = expr.Var("weight", true)
	state      = expr.Var(space.StateNames[0], false)
)

// The graph has an empty row in the middle, and one at the end.
var (
	stream  = []int{3, 0, 2, 2, 5, 1}
	rowEnds = []int{3, 3, 4, 6, 6}
)

const fill = 7.5

// unit describes a kernel with a tile of each kind.
func (t target) unit(fold abi.Fold, formula *expr.Expr) *space.Unit {
	body := &space.Body{Data: dtype.F64, Index: dtype.I64, Value: formula.Lower()}
	body.Vars = body.Value.Find(expr.OpVar)
	body.Fold = fold
	body.Output = abi.Port{Type: dtype.F64, Uniform: body.Value.Uniform, Access: abi.Sequential}
	accesses := []abi.Access{abi.Gathered, abi.Ordered, abi.Sequential}
	for i, variable := range body.Vars {
		body.Inputs = append(body.Inputs, abi.Port{Type: dtype.F64, Uniform: variable.Uniform, Access: accesses[i%3]})
	}

	u := &space.Unit{Body: body, ISA: t.isa, Value: series.Expand(body.Value, dtype.F64)}
	switch fold {
	case abi.FoldSum:
		u.Steps = []*expr.Expr{expr.Add(state, u.Value)}
	case abi.FoldMax:
		u.Steps = []*expr.Expr{expr.Max(state, u.Value)}
		body.Identity = math.Inf(-1)
	default:
		u.Steps = []*expr.Expr{u.Value}
	}
	body.Steps = u.Steps

	lanes := t.newMachine().lanes
	column := abi.Tile{Vectors: 1, Lanes: 1}
	if body.Output.Uniform {
		u.Tiles = []abi.Tile{column}
		return u
	}
	for _, vectors := range []int{8, 4, 2, 1} {
		u.Tiles = append(u.Tiles, abi.Tile{Vectors: vectors, Lanes: lanes, IsMasked: t.isa == abi.AVX512})
	}
	if t.isa != abi.AVX512 {
		u.Tiles = append(u.Tiles, column)
	}
	return u
}

// compiled is a kernel on an interpreter.
type compiled struct {
	*space.Unit
	*interpreter
	// draw gives each element of the inputs, and of the output before the call.
	draw func() float64
}

func (t target) compile(test *testing.T, u *space.Unit) *compiled {
	test.Helper()
	if race.Enabled {
		test.Skip("the interpreter runs on one goroutine, and takes a minute under the race detector")
	}
	random := rand.New(rand.NewPCG(1, 2))
	c := &compiled{u, t.newMachine(), func() float64 { return 4*random.Float64() - 2 }}
	if err := Fit(u, func() File { return t }); err != nil {
		test.Fatal(err)
	}
	if err := emitKernel(c.interpreter, u); err != nil {
		test.Fatalf("%s: %v", u.Formula(), err)
	}
	return c
}

// matrix is an array of the interpreter, with a copy of its first contents.
type matrix struct {
	address, width int
	elements       []float64
}

func (m *interpreter) newMatrix(rows, width int, draw func() float64) matrix {
	a := matrix{width: width}
	var words []uint64
	for range rows * width {
		a.elements = append(a.elements, draw())
		words = append(words, math.Float64bits(a.elements[len(words)]))
	}
	a.address = m.allocate(words...)
	return a
}

func (m *interpreter) contents(a matrix) (elements []float64) {
	for i := range a.elements {
		elements = append(elements, math.Float64frombits(m.word(a.address+i*wordBytes)))
	}
	return elements
}

func (m *interpreter) indices(list []int) int {
	var words []uint64
	for _, i := range list {
		words = append(words, uint64(i))
	}
	return m.allocate(words...)
}

// newBlock allocates an argument block with the fields at some offsets set.
func (m *interpreter) newBlock(bytes uintptr, fields map[uintptr]int) int {
	words := make([]uint64, bytes/wordBytes)
	for offset, value := range fields {
		words[offset/wordBytes] = uint64(value)
	}
	return m.allocate(words...)
}

// check calls one tile on runs of a length, and compares each column with the formula.
func (c *compiled) check(t *testing.T, tile, length int, mode abi.Mode) {
	t.Helper()
	runs := c.Tiles[tile].Runs()
	widthOf := func(p abi.Port) int { return runs * ifElse(p.Uniform, 1, length) }
	rows := ifElse(c.Fold == abi.NoFold, len(stream), len(rowEnds))
	out := c.newMatrix(rows, widthOf(c.Output), c.draw)
	fields := map[uintptr]int{
		argRows: rows, argEnds: c.indices(rowEnds), argTile: tile, argLength: length, argWidth: length,
		argMode: int(mode), argFill64: int(math.Float64bits(fill)),
		argOut + operandBase: out.address, argOut + operandStride: out.width * wordBytes,
	}
	var inputs []matrix
	for i, port := range c.Inputs {
		inputs = append(inputs, c.newMatrix(len(stream), widthOf(port), c.draw))
		block := argIn + uintptr(i)*operandSize
		fields[block+operandBase] = inputs[i].address
		fields[block+operandStride] = inputs[i].width * wordBytes
		fields[block+operandStream] = c.indices(slices.Concat(stream, make([]int, abi.FarLead)))
	}
	c.call(c.newBlock(unsafe.Sizeof(abi.Args{}), fields))

	for i, got := range c.contents(out) {
		row, column := i/out.width, i%out.width
		if c.Output.Uniform {
			column *= length
		}
		message := func(edge int) float64 { return c.evaluate(c.Body.Value, inputs, edge, column, length) }
		want := c.reduce(message, row, out.elements[i], mode)
		isNear := got == want || math.Abs(got-want) <= 1e-11*max(1, math.Abs(want))
		bothNaN := math.IsNaN(got) && math.IsNaN(want)
		if !isNear && !bothNaN {
			t.Fatalf("%s on %v, tile %+v, length %d, mode %d: row %d has %v in column %d, want %v",
				c.Formula(), c.ISA, c.Tiles[tile], length, mode, row, got, column, want)
		}
	}
}

// evaluate computes a formula for one column of one edge.
func (c *compiled) evaluate(formula *expr.Expr, inputs []matrix, edge, column, length int) float64 {
	run := column / length
	variables := map[string]float64{}
	for i, port := range c.Inputs {
		row := ifElse(port.Access == abi.Sequential, edge, stream[edge])
		variables[c.Vars[i].Name] = inputs[i].elements[row*inputs[i].width+ifElse(port.Uniform, run, column)]
	}
	var contract func(e *expr.Expr) *expr.Expr
	contract = func(e *expr.Expr) *expr.Expr {
		if !e.Contracts() {
			return e.Map(contract)
		}
		sum, peak := 0.0, math.Inf(-1)
		for i := range length {
			term := c.evaluate(e.Args[0], inputs, edge, run*length+i, length)
			sum += term
			peak = max(peak, term)
		}
		return expr.Const(ifElse(e.Op == expr.OpSum, sum, peak))
	}
	if formula.Contains(expr.Op.Contracts) {
		formula = contract(formula)
	}
	return formula.Evaluate(variables)
}

// reduce returns an element of the output, given the element before the call.
func (c *compiled) reduce(message func(edge int) float64, row int, old float64, mode abi.Mode) float64 {
	if c.Fold == abi.NoFold {
		return message(row)
	}
	first, end := 0, rowEnds[row]
	if row > 0 {
		first = rowEnds[row-1]
	}
	resumes := mode&abi.Resume != 0
	if first == end {
		return ifElse(resumes, old, fill)
	}
	result := ifElse(resumes, old, c.Identity)
	for edge := first; edge < end; edge++ {
		result = ifElse(c.Fold == abi.FoldSum, result+message(edge), max(result, message(edge)))
	}
	if c.Fold == abi.FoldSum && mode&abi.Average != 0 {
		return result / float64(end-first)
	}
	return result
}

// checkTiles calls each tile on its narrowest and its widest run.
func (c *compiled) checkTiles(t *testing.T, mode abi.Mode) {
	t.Helper()
	for i, tile := range c.Tiles {
		widest := tile.Vectors * tile.Lanes
		for length := range widest + 1 {
			if length == widest || tile.Covers(length) && !tile.Covers(length-1) {
				c.check(t, i, length, mode)
			}
		}
	}
}

func TestFoldsHonourEachMode(t *testing.T) {
	modes := []abi.Mode{0, abi.Resume, abi.Average, abi.Resume | abi.Average, abi.Bypass | abi.PrefetchFar}
	for _, target := range targets {
		for _, fold := range []abi.Fold{abi.NoFold, abi.FoldSum, abi.FoldMax} {
			for _, formula := range []*expr.Expr{x, expr.Mul(x, weight), expr.Mul(expr.Sigmoid(expr.Add(x, y)), z)} {
				c := target.compile(t, target.unit(fold, formula))
				for _, mode := range modes {
					c.checkTiles(t, mode)
				}
			}
		}
	}
}

func TestContractionsTakeRunsOfAnyLength(t *testing.T) {
	formulas := []*expr.Expr{
		expr.Sum(expr.Mul(x, y)), expr.Peak(expr.Sub(x, y)), expr.Mul(expr.Sum(expr.Tanh(x)), weight),
	}
	for _, target := range targets {
		for _, formula := range formulas {
			c := target.compile(t, target.unit(abi.NoFold, formula))
			for length := 1; length <= 4*c.lanes+1; length++ {
				c.check(t, 0, length, abi.PrefetchFar)
			}
		}
		normalised := expr.Div(x, expr.Sqrt(expr.Sum(expr.Mul(x, x))))
		target.compile(t, target.unit(abi.FoldSum, normalised)).checkTiles(t, 0)
	}
}

func TestTilesOfSeveralRuns(t *testing.T) {
	for _, target := range targets[:2] {
		lanes := target.newMachine().lanes
		for fold, formula := range map[abi.Fold]*expr.Expr{
			abi.NoFold: expr.Sum(expr.Mul(x, y)), abi.FoldSum: expr.Mul(x, weight),
		} {
			u := target.unit(fold, formula)
			u.Tiles = []abi.Tile{{Vectors: 8, Lanes: lanes, Span: 2}, {Vectors: 4, Lanes: lanes, Span: 4}}
			c := target.compile(t, u)
			c.check(t, 0, 2*lanes, 0)
			c.check(t, 1, 4*lanes, 0)
		}
	}
}

func TestSeriesTakeExtremeArguments(t *testing.T) {
	arguments := []float64{
		0, 0.3, -1, 5e-324, 1e-300, 709.7, -745, 800, -800, 1e15, -1e22, 1e300, math.Inf(1), math.Inf(-1), math.NaN(),
	}
	for _, target := range targets {
		for _, f := range []func(*expr.Expr) *expr.Expr{expr.Exp, expr.Log, expr.Sin, expr.Cos, expr.Tanh, expr.Exp2} {
			c := target.compile(t, target.unit(abi.NoFold, f(x)))
			drawn := 0
			c.draw = func() float64 {
				drawn++
				return arguments[drawn%len(arguments)]
			}
			c.checkTiles(t, 0)
		}
	}
}

// randomFormula reuses its parts, so that many values are live at once. Each step keeps the values small.
func randomFormula(random *rand.Rand, steps int) *expr.Expr {
	parts := []*expr.Expr{x, y, z, v, weight}
	pick := func() *expr.Expr { return parts[random.IntN(len(parts))] }
	sum := x
	for range steps {
		a, b := pick(), pick()
		choices := []*expr.Expr{
			expr.Sub(a, b), expr.Max(a, b), expr.Min(a, expr.Const(0.5)), expr.Neg(a), expr.Sin(expr.Mul(a, b)),
			expr.Log1p(expr.Abs(a)), expr.Sigmoid(a), expr.Hypot(a, b), expr.Erf(a),
			expr.Select(expr.Less(x, y), a, b), expr.Select(expr.Exceeds(z, weight), a, expr.Const(0)),
		}
		parts = append(parts, choices[random.IntN(len(choices))])
	}
	for _, part := range slices.Backward(parts) {
		sum = expr.Add(part, sum)
	}
	return sum
}

func TestRandomFormulasSurviveSpilling(t *testing.T) {
	spilling := 0
	for seed := range 24 {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		target := targets[seed%len(targets)]
		fold := []abi.Fold{abi.NoFold, abi.FoldSum, abi.FoldMax}[seed%3]
		c := target.compile(t, target.unit(fold, randomFormula(random, 2+seed)))
		t.Run(fmt.Sprint(seed), func(t *testing.T) { c.checkTiles(t, 0) })
		if c.Spills {
			spilling++
		}
	}
	if spilling < 3 {
		t.Errorf("only %d kernels spill", spilling)
	}
}

func TestFitDropsTheTilesThatNeedTooManyRegisters(t *testing.T) {
	small := target{abi.AVX2, 14, 6}
	u := small.unit(abi.FoldSum, expr.Mul(x, y))
	if _, err := Kernels(small, []*space.Unit{u}); err == nil || !strings.Contains(err.Error(), "vector registers") {
		t.Errorf("a tile of 8 vectors in 6 registers gives the error %v", err)
	}
	c := small.compile(t, u)
	if c.Tiles[0].Vectors != 4 || c.Spills {
		t.Errorf("the tiles are %+v and Spills is %v, want 4 vectors first and no spills", c.Tiles, c.Spills)
	}
	c.checkTiles(t, 0)
}
