// Package formula holds the passes that work on whole formulas. Package passes lists them.
//
// A front end and the differentiator leave maps wherever their own steps happened to end. These passes see through
// neighbouring maps, and cut the whole again where that pays. They also do the algebra that needs the whole.
package formula

import (
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/tensor"
)

// Graph says which sizes and indices of a program are those of its message passing.
type Graph struct {
	Src, Dst     tensor.Index
	Destinations tensor.Size
	// Heads is the length of the second axis. One number for each head counts as a scalar.
	Heads tensor.Size
}

// Edges returns the number of edges.
func (g Graph) Edges() tensor.Size { return g.Dst.Length() }

// IsScalar reports whether a node has at most one number for each row and head.
func (g Graph) IsScalar(n *tensor.Node) bool {
	width := tensor.Count(n.Inner())
	return width.IsOne() || width.Equal(g.Heads)
}

// Heavy is the cost of a formula from which a part is worth a store and a load.
const Heavy = 8

// rewrite rebuilds the outputs from the inputs up. The rule gets each node with its operands rewritten.
func rewrite(outputs []*tensor.Node, rule func(*tensor.Node) *tensor.Node) []*tensor.Node {
	made := map[*tensor.Node]*tensor.Node{}
	for _, n := range tensor.Needed(outputs, operands) {
		made[n] = rule(withOperands(n, func(arg *tensor.Node) *tensor.Node { return made[arg] }))
	}
	return tensor.Each(outputs, func(n *tensor.Node) *tensor.Node { return made[n] })
}

// operands returns the nodes that a node of floats takes its value from. No pass here changes integers.
func operands(n *tensor.Node) []*tensor.Node {
	if n.IsInteger() {
		return nil
	}
	return n.ValueArgs()
}

func withOperands(n *tensor.Node, change func(*tensor.Node) *tensor.Node) *tensor.Node {
	if len(operands(n)) == 0 {
		return n
	}
	changed := tensor.Each(operands(n), change)
	if slices.Equal(changed, n.Args) && n.Op != tensor.OpSurrogate {
		return n
	}
	return n.Rebuild(n, changed, func(s tensor.Size) tensor.Size { return s })
}

// inliner writes a map and the maps that it reads as one formula. Each variable of that stands for a node.
type inliner struct {
	formulas map[*tensor.Node]*expr.Expr
	leaves   map[string]*tensor.Node
}

func newInliner() inliner { return inliner{map[*tensor.Node]*expr.Expr{}, map[string]*tensor.Node{}} }

func (in inliner) variable(n *tensor.Node) *expr.Expr {
	name := fmt.Sprint("n", n.ID)
	in.leaves[name] = n
	return expr.Var(name, false)
}

func (in inliner) formula(n *tensor.Node) *expr.Expr {
	n = n.Plain()
	if n.Op != tensor.OpMap {
		return in.variable(n)
	}
	if in.formulas[n] == nil {
		var args []*expr.Expr
		for _, arg := range n.Args {
			args = append(args, in.formula(arg))
		}
		in.formulas[n] = tensor.Substitute(n.Formula, args)
	}
	return in.formulas[n]
}

// nodes returns the nodes that the variables of a formula stand for.
func (in inliner) nodes(e *expr.Expr) (all []*tensor.Node) {
	for _, v := range e.Find(expr.OpVar) {
		all = append(all, in.leaves[v.Name])
	}
	return all
}

// node is the reverse of formula. The result has the shape and the type of like.
func (in inliner) node(e *expr.Expr, like *tensor.Node) *tensor.Node {
	if e.Op == expr.OpConst {
		return like.Number(e.Value).Broadcast(like.Dims...)
	}
	names := map[string]string{}
	for i, v := range e.Find(expr.OpVar) {
		names[v.Name] = tensor.Arg(i).Name
	}
	renamed := e.Rename(func(name string) string { return names[name] })
	return tensor.Map(renamed, append(in.nodes(e), like.Number(0))...).Broadcast(like.Dims...)
}
