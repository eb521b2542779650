package tensor

import "github.com/edgewise/edgewise/internal/core/flow"

// A Callee is a function that the compiler cannot see into. The host of a program runs it.
type Callee struct {
	Name string
	// Number tells the host which of its functions is meant. Callees of one builder have different numbers.
	Number int
	// Rules is nil for a function through which no derivative flows.
	Rules CallRules
}

// CallRules gives the derivatives of a call, usually as further calls.
// A rule that is missing reports that through [Fail].
type CallRules interface {
	// Adjoint returns what the gradient of the call's node adds to the gradient of one operand.
	Adjoint(call *Node, operand int, gradient *Node) *Node
	// Tangent returns the change of the call's node. A change of an operand is nil if that operand is constant.
	Tangent(call *Node, changes []*Node) *Node
}

// Call returns one result of an opaque function. The function runs in each run, and once for all of its
// results that have the same operands. It is not asked for a result that nothing reads.
func (b *Builder) Call(callee *Callee, result int, t Types, dims []Size, args ...*Node) *Node {
	call := Node{Op: OpCall, Types: t, Dims: dims, Args: args, Callee: callee, Result: result, DependsOn: flow.Always}
	return b.add(call)
}
