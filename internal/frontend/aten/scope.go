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
	// skipsShapeChecks is set after an op whose results may have other shapes than PyTorch has recorded.
	skipsShapeChecks bool
	// hasNoGradients is true of the body of torch.no_grad.
	hasNoGradients bool
}

func newScope(m *Model, g *graph) *scope {
	return &scope{Builder: m.Builder, graph: g, model: m, variables: map[string]*variable{}}
}

// lookUp returns the variable that an argument names, or a new variable for a constant.
func (s *scope) lookUp(arg argument) *variable {
	arg = arg.inner()
	switch {
	case arg.Int != nil:
		return &variable{node: s.Integer(*arg.Int), dtype: dtype.I64, isNumber: true}
	case arg.Float != nil:
		return &variable{node: s.Float(dtype.F64, float64(*arg.Float)), dtype: dtype.F64, isNumber: true}
	case arg.Bool != nil && *arg.Bool:
		return &variable{node: s.Integer(1), dtype: dtype.Bool, isNumber: true}
	case arg.Bool != nil:
		return &variable{node: s.Integer(0), dtype: dtype.Bool, isNumber: true}
	case s.variables[arg.Name] == nil:
		tensor.Fail("it reads the value %q, which nothing before it defines", Printable(arg.Name))
	}
	return s.variables[arg.Name]
}

// typeOf returns the type that the graph gives a value.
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
	if o.Target == gradientBlock {
		c.inline(o)
	} else if result := c.rule.lower(c); result != nil {
		c.results = []*variable{{node: result}}
	}
	if len(c.results) < len(c.outputs) {
		tensor.Fail("it has %d results, want %d", len(c.outputs), len(c.results))
	}
	for i, out := range c.outputs {
		switch name := out.inner().Name; {
		case name == "":
		case o.Target == gradientBlock:
			s.variables[name] = c.results[i]
		default:
			s.variables[name] = s.model.detachedIfCarried(name, c.conform(c.results[i], out))
		}
	}
	return nil
}

// conform gives a result the type that the graph says it has, and checks its shape likewise.
func (c *call) conform(v *variable, out argument) *variable {
	recorded := c.Tensors[out.inner().Name].Sizes
	v.dtype = c.typeOf(out)
	v.isNumber = isNumber(out)
	if v.base == nil {
		v.node = v.node.Convert(v.dtype)
		// An op along an axis has given a scalar an axis, which goes again here.
		if len(recorded) == 0 && v.node.Count().IsOne() {
			v.node = v.node.Reshape()
		}
	}

	switch {
	case c.isInPlace || c.has("out"):
		v = c.store(v.node, c.variable(c.given("out", c.rule.parameters[0])))
	case !c.hasNoGradients:
	case v.base == nil:
		v.node = v.node.Detach()
	default:
		v = v.viewed(detached)
	}

	agrees := func(size tensor.Size, described tensorfile.Integer) bool {
		length, isFixed := size.Constant()
		return !isFixed || described.Symbolic != nil || length == described.Constant
	}
	if !c.skipsShapeChecks && !slices.EqualFunc(v.node.Dims, recorded, agrees) {
		tensor.Fail("its result has the shape %v, which is not the one in the graph", v.node.Dims)
	}
	return v
}

// store writes the result of an in-place op.
func (c *call) store(result *node, to *variable) *variable {
	written := to
	if c.hasNoGradients {
		written = to.viewed(detached)
	}
	written.write(result.Broadcast(to.read().Dims...))
	return to
}

func isNumber(arg argument) bool {
	return arg.SymInt != nil || arg.SymBool != nil || arg.SymReal != nil
}
