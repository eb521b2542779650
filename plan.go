package edgewise

import (
	"context"
	"errors"

	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/compute/engine"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/topology"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/shape"
)

// A Plan is an operation prepared for one graph and for operands of fixed
// shapes and dtype. After the first call of each kind, its methods allocate
// nothing. It serves one goroutine at a time.
//
// A call stops soon after its context ends. It then returns the context's
// error, and its outputs are undefined.
type Plan struct {
	name   string
	engine *engine.Plan
}

// operation is what a one-shot call and a plan have in common.
type operation struct {
	name    string
	options optionKind
	call    engine.Call
	build   engine.Builder
}

func (op operation) plan(g *graph.Graph, options []Option) (*Plan, error) {
	p := &Plan{name: op.name}
	s, err := op.settle(g, options, planOption)
	if err == nil {
		p.engine, err = op.build((*topology.Graph)(g).OrEmpty(), s.Options)
	}
	if err != nil {
		return nil, p.explain(context.Background(), err)
	}
	return p, nil
}

func (op operation) once(g *graph.Graph, options []Option) (*ndarray.Array, error) {
	p := Plan{name: op.name}
	s, err := op.settle(g, options, oneShotOption)
	if err != nil {
		return nil, p.explain(context.Background(), err)
	}
	loan, err := engine.Borrow((*topology.Graph)(g).OrEmpty(), &op.call, s.Options, op.build)
	if err != nil {
		return nil, p.explain(context.Background(), err)
	}
	p.engine = loan.Plan
	out := s.into
	if out == nil {
		out, err = p.NewOutput()
		if err != nil {
			return nil, err
		}
	}
	if err := p.Forward(s.ctx, out); err != nil {
		return nil, err
	}
	loan.Return()
	return out, nil
}

// settle checks the options for one use of the operation, and that there is a graph.
func (op operation) settle(g *graph.Graph, options []Option, use optionKind) (settings, error) {
	s, err := gather(options, op.options|use)
	if err == nil && g == nil {
		err = errors.New("the graph is nil")
	}
	return s, err
}

var errNoPlan = fault.New("edgewise: the plan is nil or was never prepared")

func (p *Plan) ready() bool { return p != nil && p.engine != nil }

// explain names the operation in an error, but leaves the context's own as it is.
func (p *Plan) explain(ctx context.Context, err error) error {
	if err == nil || errors.Is(err, ctx.Err()) {
		return err
	}
	return fault.Errorf("edgewise: %s: %w", p.name, err)
}

// OutputShape returns the shape of the result.
func (p *Plan) OutputShape() shape.Shape {
	if !p.ready() {
		return nil
	}
	_, dims := p.engine.Output()
	return dims
}

// NewOutput allocates an array for the result.
func (p *Plan) NewOutput() (*ndarray.Array, error) {
	if !p.ready() {
		return nil, errNoPlan
	}
	out, err := strided.New(p.engine.Output())
	if err != nil {
		return nil, fault.Errorf("edgewise: %s: output: %w", p.name, err)
	}
	return (*ndarray.Array)(out), nil
}

// Kernel returns the symbol of the main kernel that Forward runs, as a profile
// shows it. Vector kernels end in "_avx2", "_avx512" or "_neon". The names may change between releases.
func (p *Plan) Kernel() string {
	if !p.ready() {
		return ""
	}
	return p.engine.Kernel()
}

// SetSeed gives [Dropout] a new seed from the next Forward on. Backward uses
// the seed of the latest Forward.
func (p *Plan) SetSeed(seed uint64) {
	if p.ready() {
		p.engine.SetSeed(seed)
	}
}

// Forward writes the result to out. Operands, if given, take the place of all
// that the plan was made with, for this call and later ones.
func (p *Plan) Forward(ctx context.Context, out *ndarray.Array, operands ...*ndarray.Array) error {
	if !p.ready() {
		return errNoPlan
	}
	var room [maxOperands]*strided.Array
	ctx = orBackground(ctx)
	return p.explain(ctx, p.engine.Forward(ctx, raw(out), appendRaw(room[:0], operands)))
}

// Backward turns gradOut, the gradient of the result, into that of each
// operand. Give an array of the operand's shape for each, in order, or nil
// where none is needed. The operands must not have changed since Forward.
func (p *Plan) Backward(ctx context.Context, gradOut *ndarray.Array, grads ...*ndarray.Array) error {
	return p.backward(ctx, gradOut, grads, false)
}

// BackwardAdd is Backward, but adds to the gradients in place of overwriting
// them. One array may be given for several operands.
func (p *Plan) BackwardAdd(ctx context.Context, gradOut *ndarray.Array, grads ...*ndarray.Array) error {
	return p.backward(ctx, gradOut, grads, true)
}

func (p *Plan) backward(ctx context.Context, gradOut *ndarray.Array, grads []*ndarray.Array, accumulate bool) error {
	if !p.ready() {
		return errNoPlan
	}
	var room [maxOperands]*strided.Array
	ctx = orBackground(ctx)
	return p.explain(ctx, p.engine.Backward(ctx, raw(gradOut), appendRaw(room[:0], grads), accumulate))
}

const maxOperands = 4

func appendRaw(to []*strided.Array, arrays []*ndarray.Array) []*strided.Array {
	for _, a := range arrays {
		to = append(to, raw(a))
	}
	return to
}

func orBackground(ctx context.Context) context.Context {
	if ctx == nil {
		return context.Background()
	}
	return ctx
}
