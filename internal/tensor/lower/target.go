package lower

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/schedule"
)

// Target is who provides the loops.
type Target uint8

const (
	// Library runs on the CPU, with the loops of the [Repertoire].
	Library Target = iota
	// Generator writes any loop for the CPU that it is asked for.
	Generator
	// GPU writes any loop too, and its loops take any strides.
	GPU
)

var backends = [...]backend{Library: library{}, Generator: generator{}, GPU: gpu{}}

// backend has all in which targets differ.
type backend interface {
	costs() schedule.Costs
	// loops returns the loops that exist before any program does.
	loops() []Loop
	// formulaLimits returns the most operands and nodes up to which maps are merged into one formula.
	formulaLimits() (operands, nodes int)
	// recomputes reports whether each reader of a node in a sweep computes it again, in place of sharing scratch.
	recomputes(s *sweep, n *tensor.Node) bool

	// addStages adds the stages of a task, whose axes have been merged.
	addStages(s *sweep, t *task, out place)
	// addProduct adds the stages of a matrix product, and addOuter those of a matrix's gradient.
	addProduct(s *sweep, n *tensor.Node, at tensor.Index, out place)
	addOuter(s *sweep, n *tensor.Node, out flow.Value)
	// storeRows adds the stages that write a node's rows to its array.
	storeRows(s *sweep, n *tensor.Node, out place)

	// isPlainFold reports whether the executor may fit a finished sweep to the caches.
	isPlainFold(s *sweep) bool
	// worksInPlace reports whether a sweep may write over an array whose row it has read.
	worksInPlace() bool
}

// Loop describes a kernel. Its variables are those of flow.Role, and perhaps abi.Old.
type Loop struct {
	Formula *expr.Expr
	Fold    abi.Fold
	// Access says how the loop finds the rows of each role.
	Access []abi.Access
	// For the generator, Length is the length of the loop's runs, or 0 if that is open. IsFlat is for program.Flat.
	Length int
	IsFlat bool
	// IsShort is true if the runs have a few numbers for each head, and Scatters if the loop adds to any rows.
	IsShort, Scatters bool
	// TakesHeads marks a loop of the repertoire that attention spends its time in. It takes several heads at once.
	TakesHeads bool
	// IsWide is set in a kernel. It marks the roles that never have 16 bits.
	IsWide []bool
	// Factor is abi.Variant.Factor.
	Factor int
	// ReadsHalf makes the first role bfloat16, and WritesHalf the result.
	ReadsHalf, WritesHalf bool
}

func (l Loop) isInOrder() bool {
	takesList := func(a abi.Access) bool { return a != abi.Sequential }
	return l.Fold == abi.NoFold && !slices.ContainsFunc(l.Access, takesList)
}

var (
	zero = expr.Const(0)
	one  = expr.Const(1)
	old  = expr.Var(string(abi.Old), false)
)
