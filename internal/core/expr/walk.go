package expr

import "slices"

// An expression may use a node many times over, so no function of this file visits a node twice.

// Walk visits the distinct nodes of the roots from the top down. It skips the
// arguments of a node for which visit returns false.
func Walk(roots []*Expr, visit func(*Expr) bool) {
	seen := map[string]bool{}
	var walk func(nodes []*Expr)
	walk = func(nodes []*Expr) {
		for _, e := range nodes {
			if !seen[e.text] {
				seen[e.text] = true
				if visit(e) {
					walk(e.Args)
				}
			}
		}
	}
	walk(roots)
}

// Nodes returns the distinct nodes of the roots, each after its arguments.
func Nodes(roots ...*Expr) []*Expr {
	const usualCount = 8
	all := make([]*Expr, 0, usualCount)
	seen := map[string]bool{}
	var walk func(nodes []*Expr)
	walk = func(nodes []*Expr) {
		for _, e := range nodes {
			if !seen[e.text] {
				seen[e.text] = true
				walk(e.Args)
				all = append(all, e)
			}
		}
	}
	walk(roots)
	return all
}

// Uses counts the readers of each node, by its String.
// It counts the roots, and the arguments of the nodes that open accepts.
func Uses(roots []*Expr, open func(*Expr) bool) map[string]int {
	uses := map[string]int{}
	count := func(nodes []*Expr) {
		for _, e := range nodes {
			uses[e.text]++
		}
	}
	count(roots)
	Walk(roots, func(e *Expr) bool {
		if !open(e) {
			return false
		}
		count(e.Args)
		return true
	})
	return uses
}

// Find returns the distinct nodes of one kind, from left to right and from the inside out.
func (e *Expr) Find(op Op) []*Expr {
	return slices.DeleteFunc(Nodes(e), func(n *Expr) bool { return n.Op != op })
}

// Contractions returns the distinct sums and peaks.
func (e *Expr) Contractions() []*Expr {
	return slices.DeleteFunc(Nodes(e), func(n *Expr) bool { return !n.Contracts() })
}

// Contains reports whether the op of any node passes a test, such as [Op.IsSeries].
func (e *Expr) Contains(test func(Op) bool) bool {
	return slices.ContainsFunc(Nodes(e), func(n *Expr) bool { return test(n.Op) })
}

// Reads reports whether the named variable occurs in e.
func (e *Expr) Reads(name string) bool {
	return slices.ContainsFunc(Nodes(e), func(n *Expr) bool { return n.Op == OpVar && n.Name == name })
}

// Map returns the node with each argument passed through change.
func (e *Expr) Map(change func(*Expr) *Expr) *Expr {
	if len(e.Args) == 0 {
		return e
	}
	args := make([]*Expr, len(e.Args))
	for i, arg := range e.Args {
		args[i] = change(arg)
	}
	if slices.Equal(args, e.Args) {
		return e
	}
	return node(e.Op, args...)
}

// Rewrite rebuilds e from the leaves up, passing each node through change.
func (e *Expr) Rewrite(change func(*Expr) *Expr) *Expr {
	rebuilt := map[string]*Expr{}
	for _, old := range Nodes(e) {
		rebuilt[old.text] = change(old.Map(func(arg *Expr) *Expr { return rebuilt[arg.text] }))
	}
	return rebuilt[e.text]
}

// Rename returns e with each variable's name passed through rename.
func (e *Expr) Rename(rename func(string) string) *Expr {
	return e.Rewrite(func(n *Expr) *Expr {
		if n.Op != OpVar {
			return n
		}
		renamed := *n
		renamed.Name = rename(n.Name)
		return finish(renamed)
	})
}
