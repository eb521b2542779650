package symbolic

import (
	"errors"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/shape"
)

// Op is an operation on symbolic values.
type Op struct {
	Name string
	// Infer returns the type of the result. The graph's bounds are those of its sources, destinations and edges.
	// Infer sees the bounds when the op is traced, and then the exact shapes of each binding.
	Infer func(in []Type, graph shape.Bounds) (Type, error)
	// Build adds the op's nodes, once Infer has accepted the operands. It reports errors through tensor.Fail.
	Build func(*Context) *tensor.Node
}

// Context is one application of an [Op].
type Context struct {
	*tensor.Builder
	// In has the node of each operand, and Types has its type.
	In     []*tensor.Node
	Types  []Type
	Result Type
	// Graph is nil unless the op is applied on one.
	Graph *Edges

	scope *Scope
	op    Op
	// where has the user's file and line, and the op's name.
	where string
	// dims has the shape of each operand as it came.
	dims [][]tensor.Size
	// equalities and conditions must hold in each binding.
	equalities [][2]tensor.Size
	conditions []func(Arguments) error
}

// Apply adds the op to the scope of its operands. After an error, it only returns a value of that scope.
func (op Op) Apply(operands ...Value) Value { return op.apply(nil, operands) }

// ApplyOn is [Op.Apply] for an op that needs a graph.
func (op Op) ApplyOn(g Graph, operands ...Value) Value { return op.apply(&g, operands) }

func (op Op) apply(g *Graph, operands []Value) Value {
	first := slices.IndexFunc(operands, func(v Value) bool { return v.scope != nil })
	if first < 0 {
		if g != nil && g.scope != nil {
			g.scope.resolve(Value{})
		}
		return Value{}
	}

	s := operands[first].scope
	in := s.resolveAll(operands, operands[first])
	if g != nil && g.scope != s {
		s.Fail(errors.New("the graph is zero, or from another function"))
	}
	if in == nil || s.err != nil {
		return Value{scope: s}
	}

	c := &Context{Builder: s.builder, scope: s, op: op, where: caller() + ": " + op.Name}
	for _, a := range in {
		c.In = append(c.In, a.node)
		c.Types = append(c.Types, a.Type)
		c.dims = append(c.dims, a.node.Dims)
	}
	result, err := c.build(g)
	if err != nil {
		s.err = c.fail(err)
		return Value{scope: s}
	}
	s.traced = append(s.traced, c)
	return Value{scope: s, array: result}
}

// resolveAll gives a Scalar among the values the dtype of another value. It returns nil after an error.
func (s *Scope) resolveAll(values []Value, like Value) []*array {
	typed := s.resolve(like)
	arrays := make([]*array, len(values))
	for i, v := range values {
		if v.literal != nil && typed != nil {
			arrays[i] = s.number(*v.literal, typed.DType)
		} else {
			arrays[i] = s.resolve(v)
		}
	}
	if slices.Contains(arrays, nil) {
		return nil
	}
	return arrays
}

func (c *Context) build(g *Graph) (result *array, err error) {
	defer tensor.Catch(&err)
	defer c.Builder.In(c.where)()
	var graph shape.Bounds
	if g != nil {
		c.Graph = c.scope.edges(g.key)
		graph = c.Graph.bounds
	}
	if c.Result, err = c.op.Infer(c.Types, graph); err != nil {
		return nil, err
	}
	if err := c.Result.Check(); err != nil {
		return nil, err
	}

	n := c.op.Build(c)
	if !c.Result.DType.IsFloat() {
		return &array{n.ToInteger(), c.Result}, nil
	}
	// Arithmetic on 16 bits is in f32, and rounds once.
	return &array{n.Convert(c.Result.DType), c.Result}, nil
}

func (c *Context) fail(err error) error { return fmt.Errorf("%s: %w", c.where, err) }

// Require adds a condition on the arguments, which each binding checks.
func (c *Context) Require(condition func(Arguments) error) {
	c.conditions = append(c.conditions, condition)
}

// IsWhole reports whether the function is traced for a predictor or a trainer, and not for a session.
func (c *Context) IsWhole() bool { return c.scope.whole != nil }
