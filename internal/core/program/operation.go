package program

// An Operation adds the sweeps that compute its result.
type Operation interface {
	Arrays() *Signature
	Forward(*Program)
}

// A Differentiable operation also adds the sweeps for the wanted gradients of its operands, and for no others.
type Differentiable interface {
	Gradient(*Program, Request)
}

// Request says which gradients a program is for.
type Request struct {
	// Wanted has an entry for each operand.
	Wanted []bool
	// Saved is true if the states are up to date, and Adds if the gradients go on top of what the outputs hold.
	Saved, Adds bool
}

// Signature holds the values that the caller of an operation provides or keeps.
type Signature struct {
	// Changes holds the gradient of each operand.
	Operands, Changes []*Value
	Parameters        []*Value
	// Result and GradResult are the first of Results and GradResults.
	Results, GradResults []*Value
	Result, GradResult   *Value
	// Report, if set, is a second result: winners or weights.
	Report *Value
	// States holds the states that the forward program can save.
	States [2]*Value
}

// NewSignature gives the operands and the result their gradients.
func NewSignature(result *Value, operands ...*Value) Signature {
	s := Signature{Operands: operands, Result: result, GradResult: result.Like("gradOut", Argument)}
	s.Results = []*Value{s.Result}
	s.GradResults = []*Value{s.GradResult}
	for _, o := range operands {
		s.Changes = append(s.Changes, o.Like("d_"+o.Name, Argument))
	}
	return s
}

// Arrays implements a part of [Operation].
func (s *Signature) Arrays() *Signature { return s }
