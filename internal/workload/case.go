package workload

import (
	"context"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/kernelname"
	"github.com/edgewise/edgewise/internal/workload/synthetic"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/runtime"
	"github.com/edgewise/edgewise/shape"
)

// The kernels that are no binary reduce.
const (
	Softmax           = "edge_softmax"
	AdditiveAttention = "additive_attention"
	DotAttention      = "dot_attention"
)

// Slope is the negative slope of leaky ReLU in additive attention.
const Slope = 0.2

// Case is a kernel with the sizes of its operands.
type Case struct {
	Kernel string
	DType  ndarray.DType
	// A row has the shape (Heads, Width), or (Width) if Heads is 0. A softmax has Width heads.
	Heads, Width int
	// ScalarRHS gives the rhs one number for each head.
	ScalarRHS bool
	// Pass may ask for gradients. Attention then computes all of its own.
	Pass abi.Pass
}

// Features makes an array of random values. Number tells a case's arrays apart.
type Features func(t ndarray.DType, number uint64, dims ...int) (*ndarray.Array, error)

// Run is a planned case with all its arrays.
type Run struct {
	*edgewise.Plan
	Operands, Grads []*ndarray.Array
	Out, GradOut    *ndarray.Array
	// EdgeBytes counts a row for each array that the pass reads, and for each per-edge result.
	EdgeBytes int
}

// Prepare plans the case on seeded features. A backward case runs forward once.
func (c Case) Prepare(ctx context.Context, g *graph.Graph, options ...edgewise.Option) (*Run, error) {
	return c.PrepareWith(ctx, g, synthetic.Features, options...)
}

// PrepareWith is Prepare with another source of features, such as a cache.
func (c Case) PrepareWith(
	ctx context.Context, g *graph.Graph, features Features, options ...edgewise.Option,
) (*Run, error) {
	if c.Pass != abi.Forward {
		options = append(slices.Clone(options), edgewise.ForTraining())
	}
	var plan *edgewise.Plan
	r, err := c.Arrays(g, features, func(name kernelname.Name, operands []*ndarray.Array) (_ shape.Shape, err error) {
		plan, err = c.plan(g, name, operands, options)
		return plan.OutputShape(), err
	})
	if err != nil {
		return nil, err
	}
	r.Plan = plan
	if c.Pass != abi.Forward {
		err = r.Forward(ctx, r.Out)
	}
	return r, err
}

// Planner plans a case on some device, and returns the shape of its result.
type Planner func(name kernelname.Name, operands []*ndarray.Array) (shape.Shape, error)

// Arrays returns a run with all but its plan.
func (c Case) Arrays(g *graph.Graph, features Features, plan Planner) (*Run, error) {
	name, rows, err := c.describe()
	if err != nil {
		return nil, err
	}
	r := &Run{}
	counts := [abi.NumTargets]int{g.NumSrc(), g.NumDst(), g.NumEdges()}
	array := func(number int, dims []int) *ndarray.Array {
		var a *ndarray.Array
		if err == nil {
			a, err = features(c.DType, uint64(number), dims...)
		}
		return a
	}
	for i, target := range name.Targets {
		r.Operands = append(r.Operands, array(i, append([]int{counts[target]}, rows[i]...)))
	}
	var dims shape.Shape
	if err == nil {
		dims, err = plan(name, r.Operands)
	}
	const outNumber, gradOutNumber, firstGradNumber = 3, 4, 5
	r.Out = array(outNumber, dims)
	if c.Pass != abi.Forward {
		r.GradOut = array(gradOutNumber, dims)
		r.Grads = make([]*ndarray.Array, len(r.Operands))
	}
	for i := range r.Grads {
		if c.Pass&(abi.GradLHS<<i) != 0 || name.Op == "" {
			r.Grads[i] = array(firstGradNumber+i, r.Operands[i].Shape())
		}
	}
	if err == nil {
		r.EdgeBytes, err = r.countBytes(name)
	}
	return r, err
}

// describe returns the targets and row shapes of the operands. Only a binary reduce has an op.
func (c Case) describe() (kernelname.Name, [][]int, error) {
	row := []int{c.Width}
	perHead := []int{1}
	if c.Heads > 0 {
		row = []int{c.Heads, c.Width}
		perHead = []int{c.Heads, 1}
	}
	attention := kernelname.Name{Targets: []abi.Target{abi.Src, abi.Dst, abi.Src}}
	switch c.Kernel {
	case Softmax:
		return kernelname.Name{Targets: []abi.Target{abi.Edge}, Reducer: abi.None}, [][]int{row}, nil
	case AdditiveAttention:
		return attention, [][]int{perHead, perHead, row}, nil
	case DotAttention:
		return attention, [][]int{row, row, row}, nil
	}
	name, err := Parse(c.Kernel)
	if c.ScalarRHS {
		return name, [][]int{row, perHead}, err
	}
	return name, [][]int{row, row}, err
}

func (c Case) plan(
	g *graph.Graph, name kernelname.Name, x []*ndarray.Array, options []edgewise.Option,
) (*edgewise.Plan, error) {
	switch c.Kernel {
	case Softmax:
		return edgewise.PlanSoftmax(g, x[0], options...)
	case AdditiveAttention:
		return edgewise.PlanAttend(g, edgewise.Additive(x[0], x[1], Slope), x[2], options...)
	case DotAttention:
		return edgewise.PlanAttend(g, edgewise.ScaledDot(x[0], x[1]), x[2], options...)
	}
	return PlanNamed(g, name, x, options...)
}

func rowBytes(a *ndarray.Array) int { return strided.Product(a.Shape()[1:]) * a.DType().Size() }

func (r *Run) countBytes(name kernelname.Name) (int, error) {
	bytes := 0
	if r.GradOut == nil || name.Op == "" {
		for _, a := range r.Operands {
			bytes += rowBytes(a)
		}
		if name.Reducer == abi.None {
			bytes += rowBytes(r.Out)
		}
	}
	catalog, err := runtime.Catalog()
	for i, grad := range r.Grads {
		if grad == nil || err != nil {
			continue
		}
		bytes += rowBytes(r.GradOut)
		if name.Targets[i] == abi.Edge {
			bytes += rowBytes(grad)
		}
		for j, role := range []abi.Role{abi.LHS, abi.RHS} {
			if name.Op != "" && slices.Contains(gradientRoles(catalog, name, i), role) {
				bytes += rowBytes(r.Operands[j])
			}
		}
	}
	return bytes, err
}

// gradientRoles returns what the formula for one operand's gradient reads.
func gradientRoles(catalog abi.Catalog, name kernelname.Name, operand int) []abi.Role {
	key := abi.Key{Index: dtype.I32, Op: max(catalog.OpNamed(name.Op), 0), Reducer: name.Reducer, Pass: abi.GradBoth}
	return catalog.Lookup(key, abi.DeriveLHS+abi.Stage(operand), abi.VectorVector)[0].Roles
}

// Do runs the case once.
func (r *Run) Do(ctx context.Context) error {
	if r.GradOut != nil {
		return r.Backward(ctx, r.GradOut, r.Grads...)
	}
	return r.Forward(ctx, r.Out)
}

// ParseFloatType reads the name of a dtype that kernels take.
func ParseFloatType(name string) (ndarray.DType, error) {
	t, known := dtype.Parse(name)
	if !known || !t.IsFloat() {
		return 0, fmt.Errorf("dtype is %q, want f32, f64, f16 or bf16", name)
	}
	return ndarray.DType(t), nil
}
