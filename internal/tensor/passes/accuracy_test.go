package passes_test

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/edgewise/edgewise/internal/compute/engine"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/lower"
	"github.com/edgewise/edgewise/internal/tensor/passes"
	"github.com/edgewise/edgewise/internal/testutil/expect"
)

// These tests run random programs with their rewrites and without, and compare both with the same program in f64.

const (
	numNodes, numEdges, inputWidth = 120, 900, 16
	// No edge reads the last nodes, and none leads to as many before those.
	unread = 4
)

// hazard is what makes a problem's numbers hard.
type hazard int

const (
	ordinary hazard = iota
	// The first two columns hold map coordinates, or two Unix times.
	coordinates
	times
	// clusters lie far apart, and have few edges between them.
	clusters
	// missing is coordinates of which one node has zeros.
	missing
	// balanced has large amounts that cancel in the sum over each node's edges.
	balanced
	notANumber
	numHazards
)

// problem is a graph with features. All its numbers are exact in f32.
type problem struct {
	seed uint64
	hazard
	x, edgeWeights []float64
	edges          []int64
}

func newProblem(seed uint64) *problem {
	p := &problem{seed: seed, hazard: hazard(seed % uint64(numHazards))}
	random := rand.New(rand.NewPCG(seed, 0))
	for node := range numNodes {
		for column := range inputWidth {
			p.x = append(p.x, float64(float32(random.NormFloat64()+p.offset(node, column, random))))
		}
	}

	src := make([]int64, numEdges)
	dst := make([]int64, numEdges)
	for edge := range src {
		// A third of the edges lead to a hub.
		src[edge] = random.Int64N(numNodes - unread)
		dst[edge] = random.Int64N(numNodes-2*unread) * int64(min(edge/2%3, 1))
		switch {
		case p.hazard == clusters && edge%300 > 0:
			src[edge] = src[edge]&^1 | dst[edge]&1
		case p.hazard == balanced && edge%2 == 1:
			src[edge] = src[edge-1] ^ 1
			dst[edge] = dst[edge-1]
		}
		p.edgeWeights = append(p.edgeWeights, float64(random.Float32()))
	}
	p.edges = slices.Concat(src, dst)
	return p
}

func (p *problem) offset(node, column int, random *rand.Rand) float64 {
	sign := float64(node%2*2 - 1)
	switch {
	case p.hazard == notANumber && node >= numNodes-unread:
		return [...]float64{math.NaN(), math.Inf(1)}[node%2]
	case column > 1 || p.hazard == missing && node == 7:
		return 0
	case p.hazard == coordinates || p.hazard == missing:
		return [...]float64{5e5, 4.2e6}[column]
	case p.hazard == times:
		return 1.7e9 + 1000*random.Float64()
	case p.hazard == clusters || p.hazard == balanced:
		return 3141592.7 * sign
	}
	return 0
}

// program builds the layers that a problem's seed decides.
type program struct {
	*problem
	*tensor.Builder
	floats tensor.Types
	// asWritten leaves out the passes.
	asWritten bool
	random    *rand.Rand

	src, dst tensor.Index
	scale    *tensor.Node
	matrices []*tensor.Node
	values   map[*tensor.Node][]float64
	layers   []string
}

func (p *program) input(values []float64, dims ...tensor.Size) *tensor.Node {
	n := p.Input(fmt.Sprint("input ", len(p.Inputs)), p.floats, dims...)
	p.values[n] = values
	return n
}

// linear multiplies by a new matrix.
// Half of the matrices take only the difference of the first two columns, as a duration does.
func (p *program) linear(x *tensor.Node, columns int) *tensor.Node {
	depth, _ := x.Dims[1].Constant()
	values := make([]float64, depth*columns)
	for i := range values {
		values[i] = float64(float32(p.random.NormFloat64() / math.Sqrt(float64(depth))))
	}
	if p.random.IntN(2) == 0 {
		for column := range columns {
			values[column], values[columns+column] = 1, -1
		}
	}
	matrix := p.input(values, x.Dims[1], tensor.Fixed(columns))
	p.matrices = append(p.matrices, matrix)
	return x.MatMul(matrix)
}

// activate adds a new bias, and rectifies the sum.
func (p *program) activate(x *tensor.Node) *tensor.Node {
	columns, _ := x.Dims[1].Constant()
	bias := make([]float64, columns)
	for i := range bias {
		bias[i] = float64(p.random.Float32())
	}
	return apply(relu, x.Plus(p.input(bias, tensor.One, x.Dims[1])))
}

func (p *program) sum(messages, like *tensor.Node) *tensor.Node {
	return messages.Fold(flow.Add, p.dst, like.Rows(), 0)
}

func apply(f func(*expr.Expr) *expr.Expr, x *tensor.Node) *tensor.Node {
	return tensor.Map(f(tensor.Arg(0)), x)
}

func relu(x *expr.Expr) *expr.Expr { return expr.Max(x, expr.Const(0)) }

// layers has one for each rewrite, or for each way into it.
var layers = map[string]func(p *program, x *tensor.Node) *tensor.Node{
	"difference": func(p *program, x *tensor.Node) *tensor.Node {
		return p.sum(apply(expr.Tanh, p.linear(x.Take(p.src).Minus(x.Take(p.dst)), 12)), x)
	},
	"edge convolution": func(p *program, x *tensor.Node) *tensor.Node {
		own := x.Take(p.dst)
		return p.sum(p.activate(p.linear(tensor.Concat(1, apply(expr.Tanh, own), x.Take(p.src).Minus(own)), 16)), x)
	},
	"both ends": func(p *program, x *tensor.Node) *tensor.Node {
		return p.sum(p.activate(p.linear(tensor.Concat(1, x.Take(p.dst), x.Take(p.src)), 16)), x)
	},
	"product, then sum": func(p *program, x *tensor.Node) *tensor.Node {
		return p.sum(p.linear(x, 24).Take(p.src).Times(p.scale), x)
	},
	"sum, then product": func(p *program, x *tensor.Node) *tensor.Node { return p.linear(p.sum(x.Take(p.src), x), 8) },
	"sum of differences": func(p *program, x *tensor.Node) *tensor.Node {
		return p.linear(p.sum(x.Take(p.src).Minus(x.Take(p.dst)).Times(p.scale), x), 3)
	},
	"two products": func(p *program, x *tensor.Node) *tensor.Node {
		return p.sum(apply(relu, p.linear(p.linear(x, 16), 16)).Take(p.src), x)
	},
	"hidden rows, sum, then product": func(p *program, x *tensor.Node) *tensor.Node {
		hidden := apply(relu, p.linear(p.linear(x, 16), 32))
		return p.linear(p.sum(hidden.Take(p.src).Times(p.scale), x), 3)
	},
	"two readers": func(p *program, x *tensor.Node) *tensor.Node {
		shared := p.linear(x, 64)
		return p.sum(apply(expr.Tanh, p.linear(shared, 8)).Times(p.linear(shared, 8)).Take(p.src), x)
	},
	"scores": func(p *program, x *tensor.Node) *tensor.Node {
		vector := p.input(slices.Repeat([]float64{0.3125, -0.7265625, 1.4140625}, 4), tensor.Fixed(3), tensor.Fixed(4))
		scores := p.linear(x, 12).Reshape(x.Rows(), tensor.Fixed(3), tensor.Fixed(4)).Times(vector).Sum(2)
		return p.sum(scores.Reshape(x.Rows(), tensor.Fixed(3)).Take(p.src), x)
	},
	"softmax": func(p *program, x *tensor.Node) *tensor.Node {
		messages := apply(relu, x.Take(p.src))
		peaks := messages.Fold(flow.Max, p.dst, x.Rows(), 0).Detach()
		powers := apply(expr.Exp, messages.Minus(peaks.Take(p.dst)))
		totals := p.sum(powers, x).Plus(x.Number(1e-16))
		return p.sum(messages.Times(powers.Over(totals.Take(p.dst))), x)
	},
	"leaky attention": func(p *program, x *tensor.Node) *tensor.Node {
		heads, width := tensor.Fixed(2), tensor.Fixed(32)
		end := func(index tensor.Index) *tensor.Node {
			return p.linear(p.linear(apply(expr.Tanh, x), 32), 64).Reshape(x.Rows(), heads, width).Take(index)
		}
		leaky := func(z *expr.Expr) *expr.Expr { return expr.Leaky(z, z, expr.Const(0.25)) }
		vector := p.input(slices.Repeat([]float64{0.3125, -0.7265625, 0.125, 0.5}, 16), heads, width)
		p.matrices = append(p.matrices, vector)

		messages := end(p.src)
		scores := apply(leaky, end(p.dst).Plus(messages)).Times(vector).Sum(2)
		peaks := scores.Fold(flow.Max, p.dst, x.Rows(), 0).Detach()
		powers := apply(expr.Exp, scores.Minus(peaks.Take(p.dst)))
		weights := powers.Over(p.sum(powers, x).Plus(x.Number(1e-16)).Take(p.dst))
		return p.sum(messages.Times(weights), x).Reshape(x.Rows(), heads.Times(width))
	},
}

func (p *problem) build(t dtype.Type, asWritten bool) (*program, *tensor.Node) {
	b := &program{problem: p, Builder: tensor.NewBuilder(), floats: tensor.TypesOf(t), asWritten: asWritten}
	b.random = rand.New(rand.NewPCG(p.seed, 1))
	b.values = map[*tensor.Node][]float64{}
	nodes, edges := b.Symbol("N"), b.Symbol("E")
	list := b.Input("edges", tensor.TypesOf(dtype.I64), tensor.Fixed(2), edges)
	b.src = tensor.Index{Entries: list.Select(0, nil)}
	b.dst = tensor.Index{Entries: list.Select(0, tensor.One)}
	b.scale = b.input(p.edgeWeights, edges, tensor.One)

	// Each layer comes first with each hazard in turn.
	names := slices.Sorted(maps.Keys(layers))
	b.layers = []string{names[int(p.seed)/int(numHazards)%len(names)]}
	if b.random.IntN(2) == 0 {
		b.layers = append(b.layers, names[b.random.IntN(len(names))])
	}
	x := b.input(p.x, nodes, tensor.Fixed(inputWidth))
	for _, name := range b.layers {
		x = layers[name](b, x)
	}
	return b, x
}

// run returns the elements of all outputs.
func run[T float32 | float64](t *testing.T, p *program, compiled flow.Program) (results []float64) {
	r := expect.Must(engine.NewRunner(compiled))
	for _, in := range p.Inputs {
		if in.IsEdgeList() {
			flow.SetIntegers(r, in.Position, p.edges, []int{2, numEdges})
		}
		var values []T
		for _, x := range p.values[in] {
			values = append(values, T(x))
		}
		if values != nil {
			shape := expect.Must(r.Program().Inputs[in.Position].FlatShape(nil, len(values), nil))
			r.SetFloats(in.Position, unsafe.Pointer(&values[0]), shape)
		}
	}
	expect.NoError(t, r.Run(t.Context(), 2))
	for i := range compiled.Outputs {
		for _, x := range flow.AppendOutput[T](nil, r, i) {
			results = append(results, float64(x))
		}
	}
	return results
}

// compiler makes a program of a model's output.
type compiler func(p *program, out *tensor.Node) *lower.Compiled

func inference(p *program, out *tensor.Node) *lower.Compiled {
	return p.compile([]*tensor.Node{out}, passes.Options{MayRestart: true})
}

func gradient(p *program, out *tensor.Node) *lower.Compiled {
	outputs := []*tensor.Node{out}
	if !p.asWritten {
		outputs = passes.BeforeGradient(outputs, passes.Options{})
	}
	gradients := tensor.Gradient(outputs, []*tensor.Node{out.Filled(1, out.Dims...)}, p.matrices)
	return p.compile(append(gradients, p.Float(p.floats.Type, 0)), passes.Options{})
}

func (p *program) compile(outputs []*tensor.Node, o passes.Options) *lower.Compiled {
	if p.asWritten {
		return expect.Must(lower.Compile(p.Builder, outputs, lower.Options{}))
	}
	return expect.Must(passes.Compile(p.Builder, outputs, o))
}

func (p *problem) compare(t *testing.T, name string, compile compiler) {
	exact, out := p.build(dtype.F64, true)
	want := run[float64](t, exact, compile(exact, out).Program)
	written, out := p.build(dtype.F32, true)
	plain := run[float32](t, written, compile(written, out).Program)
	rewritten, out := p.build(dtype.F32, false)
	got := run[float32](t, rewritten, compile(rewritten, out).Program)

	// No result in f32 can be nearer than its own rounding.
	var ours, theirs float64
	for i := range want {
		if miss := math.Abs(plain[i] - want[i]); miss < math.Inf(1) {
			theirs = max(theirs, miss, math.Abs(want[i])*0x1p-24)
			ours = max(ours, math.Abs(got[i]-want[i]))
		}
	}
	if isNear := ours <= 16*theirs; !isNear {
		t.Errorf("%s of %q with the seed %d: the error is %.3g, and %.3g as written",
			name, exact.layers, p.seed, ours, theirs)
	}
}

func TestRewritesKeepTheAccuracy(t *testing.T) {
	rounds := uint64(len(layers)) * uint64(numHazards)
	for i, isa := range []string{"", "generic"} {
		t.Run(isa, func(t *testing.T) {
			t.Setenv("EDGEWISE_ISA", isa)
			for seed := range rounds {
				p := newProblem(seed + uint64(i)*rounds)
				p.compare(t, "the output", inference)
				p.compare(t, "the gradient", gradient)
			}
		})
	}
}

// A guard that failed for no reason would only cost time, and so no other test would show it.
func TestGuardsHoldOnOrdinaryInputs(t *testing.T) {
	guarded := 0
	for layer := range uint64(len(layers)) {
		p, out := newProblem(layer*uint64(numHazards)+uint64(ordinary)).build(dtype.F32, false)
		compiled := inference(p, out)
		if compiled.Fallback == nil {
			continue
		}
		guarded++
		if slices.Equal(run[float32](t, p, compiled.Program), run[float32](t, p, *compiled.Fallback)) {
			t.Errorf("%q has the very bits of its fallback", p.layers)
		}
	}
	if guarded < len(layers)-1 {
		t.Errorf("only %d of %d layers have a guarded rewrite", guarded, len(layers))
	}
}
