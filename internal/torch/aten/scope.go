package aten

import (
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/tensorfile"
	"github.com/edgewise/edgewise/internal/tensor"
)

type node = tensor.Node

// scope holds the values of one graph.
type scope struct {
	*tensor.Builder
	*graph
	model     *Model
	variables map[string]*variable
	// doubtsShapes is set after an op whose results may have others than PyTorch has recorded.
	doubtsShapes bool
}

func newScope(m *Model, g *graph) *scope {
	return &scope{Builder: m.Builder, graph: g, model: m, variables: map[string]*variable{}}
}

// variable is a tensor or a scalar, which in-place ops give new nodes. Truth values are 0 and 1, as integers or as floats.
type variable struct {
	node     *node
	dtype    dtype.Type
	isWeight bool
	// A view has a base, whose node was seen when the view's own was made.
	base *variable
	seen *node
	alias
	// isScattered is true if PyTorch would copy the view to make it contiguous.
	isScattered bool
}

// alias leads from a tensor to a view of it. If set, replace returns the tensor with new values in the view.
type alias struct {
	view    func(*node) *node
	replace func(whole, part *node) *node
}

const changesWeights = "changes its weights or buffers; export model.eval()"

func (v *variable) read() *node {
	if v.base != nil && v.base.read() != v.seen {
		v.seen = v.base.read()
		v.node = v.view(v.seen)
	}
	return v.node
}

func (v *variable) write(n *node) {
	switch {
	case v.isWeight:
		tensor.Fail("it %s", changesWeights)
	case v.base == nil:
		v.node = n
		return
	}
	whole := v.base.read()
	if whole.IsInteger != n.IsInteger {
		whole, n = whole.ToFloat(), n.ToFloat()
	}
	if v.replace != nil {
		v.base.write(v.replace(whole, n))
	} else {
		places := v.view(whole.Iota(whole.Count()).Reshape(whole.Dims...)).Flat()
		v.base.write(put(whole.Flat(), 0, tensor.Index{Entries: places}, n.Flat()).Reshape(whole.Dims...))
	}
	v.node, v.seen = n, v.base.read()
}

// lookUp also makes a variable of a constant.
func (s *scope) lookUp(arg argument) *variable {
	switch arg = arg.inner(); {
	case arg.Int != nil:
		return &variable{node: s.Integer(*arg.Int), dtype: dtype.I64}
	case arg.Float != nil:
		return &variable{node: s.Number(float64(*arg.Float)), dtype: dtype.F64}
	case arg.Bool != nil && *arg.Bool:
		return &variable{node: s.Integer(1), dtype: dtype.Bool}
	case arg.Bool != nil:
		return &variable{node: s.Integer(0), dtype: dtype.Bool}
	case s.variables[arg.Name] == nil:
		tensor.Fail("it reads the value %q, which nothing before it defines", Printable(arg.Name))
	}
	return s.variables[arg.Name]
}

// typeOf returns the one that the graph gives a value.
func (s *scope) typeOf(arg argument) dtype.Type {
	switch {
	case arg.SymInt != nil:
		return dtype.I64
	case arg.SymBool != nil:
		return dtype.Bool
	case arg.SymReal != nil:
		return dtype.F64
	}
	meta := s.Tensors[arg.inner().Name]
	t, isKnown := tensorfile.ExportedType(meta.DType)
	if !isKnown || meta.Layout != tensorfile.DenseLayout {
		tensor.Fail("%s is not a dense tensor of real numbers", Printable(arg.inner().Name))
	}
	return t
}

func (s *scope) run() {
	for i := range s.Nodes {
		o := &s.Nodes[i]
		if err := s.lower(o); err != nil {
			tensor.Fail("%s: %w", o.describe(""), err)
		}
	}
}

func (o *operation) describe(detail string) string {
	if module := o.module(); module != "" {
		return fmt.Sprintf("%s%s in %s", o.name(), detail, module)
	}
	return o.name() + detail
}

func (s *scope) lower(o *operation) (err error) {
	defer tensor.Catch(&err)
	s.Module = o.module()
	c := s.newCall(o)
	if o.Target == withoutGradients {
		c.inline(o)
	} else if result := c.rule.lower(c); result != nil {
		c.results = []*variable{{node: result}}
	}
	if len(c.results) < len(c.outputs) {
		tensor.Fail("it has %d results, want %d", len(c.outputs), len(c.results))
	}
	for i, out := range c.outputs {
		if name := out.inner().Name; name != "" {
			s.variables[name] = c.settle(c.results[i], out)
		}
	}
	return nil
}

// settle gives a result the type that the graph says it has, and checks its shape likewise.
func (c *call) settle(v *variable, out argument) *variable {
	if v.dtype = c.typeOf(out); v.base == nil && v.dtype != dtype.Bool {
		v.node = convert(v.node, v.dtype)
	}
	if c.isInPlace || c.has("out") {
		self := c.variable(c.given("out", c.rule.parameters[0]))
		self.write(v.node.Broadcast(self.read().Dims...))
		v = self
	}
	agrees := func(size tensor.Size, described tensorfile.Integer) bool {
		length, isFixed := size.Constant()
		return !isFixed || described.Symbolic != nil || length == described.Constant
	}
	if !c.doubtsShapes && !slices.EqualFunc(v.node.Dims, c.Tensors[out.inner().Name].Sizes, agrees) {
		tensor.Fail("its result has the shape %v, which is not the one in the graph", v.node.Dims)
	}
	return v
}

const withoutGradients = "torch.ops.higher_order.wrap_with_set_grad_enabled"

// inline lowers the body of a torch.no_grad block.
func (c *call) inline(o *operation) {
	if len(o.Inputs) < 2 || o.Inputs[0].Arg.Bool == nil || o.Inputs[1].Arg.Graph == nil ||
		len(o.Inputs[1].Arg.Graph.Graph.Inputs) != len(o.Inputs)-2 {
		tensor.Fail("it has no graph that takes its arguments")
	}
	body := newScope(c.model, &o.Inputs[1].Arg.Graph.Graph)
	for i, in := range body.graph.Inputs {
		body.variables[in.inner().Name] = c.lookUp(o.Inputs[i+2].Arg)
	}
	body.run()
	for _, out := range body.Outputs {
		result := body.lookUp(out).read()
		if !*o.Inputs[0].Arg.Bool {
			result = result.Detach()
		}
		c.give(result)
	}
}
