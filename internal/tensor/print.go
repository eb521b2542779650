package tensor

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/edgewise/edgewise/internal/core/expr"
)

// Print lists the nodes that some outputs need, one to a line:
//
//	x: f32[N, 4] = input
//	src: int64[E] = input
//	%0: f32[E, 4] = take(x, src)
//	%1: f32[E, 4] = max(%0, 0)
//	return %1
//
// Symbols and constants stand where they are used. The other nodes are numbered as they are listed,
// so the text does not depend on what else the builder has made.
func Print(outputs ...*Node) string {
	p := PrinterOf(outputs...)
	var text strings.Builder
	for _, n := range inOrderOfUse(outputs) {
		if !isInline(n) {
			text.WriteString(p.Line(n) + "\n")
		}
	}
	return text.String() + "return " + p.names(outputs) + "\n"
}

// inOrderOfUse lists the inputs by position, and then each other node after its operands from left to right.
func inOrderOfUse(outputs []*Node) []*Node {
	var inputs, others []*Node
	seen := map[*Node]bool{}
	var visit func(*Node)
	visit = func(n *Node) {
		if seen[n] {
			return
		}
		seen[n] = true
		for _, operand := range n.Args {
			visit(operand)
		}
		for size := range n.Sizes() {
			for _, atom := range size.Atoms() {
				visit(atom)
			}
		}
		if n.Op == OpInput {
			inputs = append(inputs, n)
		} else {
			others = append(others, n)
		}
	}
	for _, out := range outputs {
		visit(out)
	}
	slices.SortStableFunc(inputs, func(a, b *Node) int { return a.Position - b.Position })
	return append(inputs, others...)
}

func isInline(n *Node) bool { return n.IsSymbol() || n.Op == OpNumber || n.Op == OpLength }

// A Printer numbers nodes in the order in which it first names them.
type Printer struct{ numbers map[*Node]int }

// PrinterOf returns a Printer with the numbers that [Print] gives the nodes of some outputs.
func PrinterOf(outputs ...*Node) *Printer {
	p := &Printer{numbers: map[*Node]int{}}
	for _, n := range inOrderOfUse(outputs) {
		p.Name(n)
	}
	return p
}

// Name returns what stands for a node where it is used.
func (p *Printer) Name(n *Node) string {
	switch n.Op {
	case OpInput:
		return n.Name
	case OpNumber:
		return strconv.FormatFloat(n.Value, 'g', 6, 64)
	case OpLength:
		return p.Size(n.Size)
	}
	if _, isNumbered := p.numbers[n]; !isNumbered {
		p.numbers[n] = len(p.numbers)
	}
	return "%" + strconv.Itoa(p.numbers[n])
}

func (p *Printer) names(nodes []*Node) string {
	names := make([]string, len(nodes))
	for i, n := range nodes {
		names[i] = p.Name(n)
	}
	return strings.Join(names, ", ")
}

// Size writes a size with the names of its atoms.
func (p *Printer) Size(s Size) string { return s.Format(p.Name) }

// Type writes a node's element type and shape.
func (p *Printer) Type(n *Node) string {
	lengths := make([]string, len(n.Dims))
	for axis, length := range n.Dims {
		lengths[axis] = p.Size(length)
	}
	shape := n.Type.String() + "[" + strings.Join(lengths, ", ") + "]"
	if n.Storage != TypesOf(n.Type).Storage {
		return shape + " in " + n.Storage.String()
	}
	return shape
}

// Line writes a node's definition.
func (p *Printer) Line(n *Node) string {
	definition := p.definition(n)
	if n.Op.IsEffect() {
		return p.Name(n) + " = " + definition
	}
	return fmt.Sprintf("%s: %s = %s", p.Name(n), p.Type(n), definition)
}

func (p *Printer) definition(n *Node) string {
	switch n.Op {
	case OpInput:
		return "input"
	case OpMap:
		variables := make([]*expr.Expr, len(n.Args))
		for i, arg := range n.Args {
			variables[i] = expr.Var(p.Name(arg), true)
		}
		return Substitute(n.Formula, variables).String()
	}

	words := []string{n.Op.String() + "(" + p.names(n.Args) + ")"}
	for a := range ops[n.Op].uses.each() {
		text, isSet := n.describe(a, p.Size)
		isAlwaysShown := a&(attrFunction|attrAxis|attrStart) != 0
		if isAlwaysShown || isSet && (a != attrStride || n.Stride != 1) {
			words = append(words, text)
		}
	}
	return strings.Join(words, " ")
}
