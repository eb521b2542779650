package loops

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/cpu/space"
)

// hoistUniforms computes the uniform parts of the expressions once, for all the
// registers of a run. The returned function frees them.
func (k *kernel) hoistUniforms(roots []*expr.Expr, at columns) (release func()) {
	var hoisted []string
	isNew := func(e *expr.Expr) bool { return k.bound[e.String()] == nil && e.Op != expr.OpConst }
	bind := func(e *expr.Expr) {
		s := k.newScope(at, e)
		s.operand(e)
		s.makeRoom(len(k.busy)) // Other scopes could not spill it.
		k.bound[e.String()] = s.values[e.String()]
		hoisted = append(hoisted, e.String())
	}
	// A sum takes a loop, so a sum that is needed in several places goes first.
	uses := expr.Uses(roots, isNew)
	for _, e := range expr.Nodes(roots...) {
		if e.Contracts() && isNew(e) && uses[e.String()] > 0 && (k.body.Spills || k.shared[e.String()]) {
			bind(e)
		}
	}
	expr.Walk(roots, func(e *expr.Expr) bool {
		if e.Uniform && isNew(e) {
			bind(e)
		}
		return isNew(e)
	})
	return func() {
		for _, formula := range hoisted {
			k.release(k.bound[formula])
			delete(k.bound, formula)
		}
	}
}

// sharedNodes marks the nodes to which there is more than one way down from the root.
func sharedNodes(root *expr.Expr) map[string]bool {
	uses := expr.Uses([]*expr.Expr{root}, func(*expr.Expr) bool { return true })
	shared := map[string]bool{}
	for _, e := range slices.Backward(expr.Nodes(root)) {
		shared[e.String()] = shared[e.String()] || uses[e.String()] > 1
		for _, arg := range e.Args {
			shared[arg.String()] = shared[arg.String()] || shared[e.String()]
		}
	}
	return shared
}

// update gives each state its next value, in place. A step may read the states
// before its own, so the last goes first.
func (k *kernel) update(steps []*expr.Expr, states []Vector, at columns) {
	s := k.newScope(at, steps...)
	for i, state := range states {
		s.values[expr.Var(space.StateNames[i], false).String()] = &value{Operand: state}
	}
	for i, step := range slices.Backward(steps) {
		s.assign(step, states[i])
	}
}

// scope evaluates expressions for one register's columns. It computes each
// node once, and frees its register after the last use.
type scope struct {
	*kernel
	at     columns
	uses   map[string]int
	values map[string]*value
	// computed lists the values that are still to be considered for spilling, the oldest first.
	computed []*value
}

// value is where a node's result is: a register, or memory to be read on use.
type value struct {
	Operand
	// owned is the register and slot the place on the stack, if they must be given back.
	owned Vector
	slot  *Address
	// loadedFrom is where a value was before it went into its register.
	loadedFrom Operand
}

func (k *kernel) newScope(at columns, roots ...*expr.Expr) *scope {
	s := &scope{kernel: k, at: at, values: map[string]*value{}}
	for formula, v := range k.bound {
		s.values[formula] = &value{Operand: v.Operand}
	}
	s.uses = expr.Uses(roots, func(e *expr.Expr) bool { return s.values[e.String()] == nil && !e.Contracts() })
	return s
}

// assign computes e into the given register.
func (s *scope) assign(e *expr.Expr, to Vector) {
	if known := s.values[e.String()]; known != nil {
		s.MoveVector(to, known.Operand)
	} else if e.Op == expr.OpConst {
		s.MoveVector(to, s.number(e.Value))
	} else {
		s.compute(e, to)
	}
}

// operand returns e in a register or in memory.
func (s *scope) operand(e *expr.Expr) Operand {
	v := s.values[e.String()]
	if v == nil {
		v = &value{Operand: s.inPlace(e)}
		if v.Operand == nil {
			v.owned = s.compute(e, 0)
			v.Operand = v.owned
			s.computed = append(s.computed, v)
		}
		s.values[e.String()] = v
	}
	return v.Operand
}

// inPlace returns e if it can be used where it is, without an instruction.
func (s *scope) inPlace(e *expr.Expr) Operand {
	if e.Op == expr.OpConst {
		return s.number(e.Value)
	}
	if e.Op != expr.OpVar || e.Uniform || s.uses[e.String()] > 1 {
		return nil
	}
	input := s.input(e)
	if input.Type.Size()*s.at.lanes != s.VectorBytes() || input.spilledRow != nil {
		return nil
	}
	return s.at.in(input.row, input.Type.Size())
}

func (s *scope) input(v *expr.Expr) *cursor { return s.inputs[slices.IndexFunc(s.body.Vars, v.Same)] }

// register returns e in a register.
func (s *scope) register(e *expr.Expr) Vector {
	if r, ok := s.operand(e).(Vector); ok {
		return r
	}
	v := s.values[e.String()]
	v.owned = s.Take()
	s.MoveVector(v.owned, v.Operand)
	v.Operand, v.loadedFrom = v.owned, v.Operand
	return v.owned
}

// used notes one use of each expression.
func (s *scope) used(all ...*expr.Expr) {
	for _, e := range all {
		s.uses[e.String()]--
		switch v := s.values[e.String()]; {
		case v == nil:
		case s.uses[e.String()] == 0:
			s.release(v)
		case s.body.Spills && v.loadedFrom != nil && v.owned != 0:
			s.Give(v.owned)
			v.Operand, v.owned = v.loadedFrom, 0
		}
	}
}

// compute emits the node's instructions, and returns the result's register. If to is 0,
// it takes that register after freeing the arguments, so that the result can reuse an argument's register.
func (s *scope) compute(e *expr.Expr, to Vector) Vector {
	destination := func() Vector {
		if to == 0 {
			return s.Take()
		}
		return to
	}
	result := func() Vector {
		s.used(e.Args...)
		return destination()
	}
	// With all arguments computed first, none is spilled while an instruction counts on its register.
	for i := 0; s.body.Spills && !e.Contracts() && i < len(e.Args); i++ {
		s.operand(e.Args[i])
	}
	s.makeRoom(registersFor(e))
	switch e.Op {
	case expr.OpVar:
		return s.loadInput(e, destination())
	case expr.OpSum:
		return s.sumRun(e.Args[0], s.at, destination())
	case expr.OpPeak:
		return s.peakOfRun(e.Args[0], s.at, destination())
	case expr.OpExp:
		if x := e.Args[0]; x.Op == expr.OpNeg && x.Args[0].Op == expr.OpAbs {
			return s.expOfNegative(s.register(x), result)
		}
		return s.exp(s.register(e.Args[0]), result)
	case expr.OpExpm1:
		return s.expm1(s.register(e.Args[0]), result)
	case expr.OpLog:
		return s.log(s.register(e.Args[0]), result)
	case expr.OpSin:
		return s.sine(s.register(e.Args[0]), 0, result)
	case expr.OpCos:
		return s.sine(s.register(e.Args[0]), 1, result)
	case expr.OpMantissa:
		x := s.register(e.Args[0])
		d := result()
		s.carryFromSqrt2(d, x)
		s.mantissa(d, d)
		return d
	case expr.OpExponent:
		x := s.register(e.Args[0])
		d := result()
		s.carryFromSqrt2(d, x)
		s.exponent(d, d)
		return d
	case expr.OpLdexp:
		return s.ldexp(s.register(e.Args[0]), s.register(e.Args[1]), result)
	case expr.OpSqrt:
		x := s.operand(e.Args[0])
		d := result()
		s.Sqrt(d, x)
		return d
	case expr.OpFloor:
		x := s.register(e.Args[0])
		d := result()
		s.Floor(d, x)
		return d
	case expr.OpCopySign, expr.OpAddProduct, expr.OpPolynomial:
		return s.computeAside(e, to)
	case expr.OpAbs:
		x := s.register(e.Args[0])
		d := result()
		s.Apply(d, And, x, s.magnitudeBits())
		return d
	case expr.OpMax:
		return s.extreme(Max, e, result)
	case expr.OpMin:
		return s.extreme(Min, e, result)
	case expr.OpNeg:
		x := s.register(e.Args[0])
		d := result()
		s.Apply(d, Xor, x, s.signBit())
		return d
	case expr.OpSelect:
		return s.emitSelect(e, result)
	default:
		if d, fused := s.accumulateProduct(e); fused {
			return d
		}
		return s.binary(e, result)
	}
}

// computeAside emits a node that reads its arguments after it has begun its result, which therefore builds up aside.
func (s *scope) computeAside(e *expr.Expr, to Vector) Vector {
	for _, arg := range e.Args[:min(len(e.Args), 3)] {
		if e.Op != expr.OpPolynomial || arg.Op != expr.OpConst {
			s.operand(arg)
		}
	}
	var aside Vector
	switch e.Op {
	case expr.OpCopySign:
		aside = s.Take()
		size := s.register(e.Args[0])
		s.Apply(aside, Xor, size, s.operand(e.Args[1]))
		s.Apply(aside, And, aside, s.signBit())
		s.Apply(aside, Xor, aside, size)
	case expr.OpAddProduct:
		aside = s.writable(e.Args[0])
		s.Apply(aside, AddProduct, s.register(e.Args[1]), s.operand(e.Args[2]))
	default:
		aside = s.Take()
		s.polynomial(s.register(e.Args[0]), aside, 1, len(e.Args)-1, func(i int) float64 { return e.Args[i].Value })
	}
	s.used(e.Args...)
	if to == 0 {
		return aside
	}
	s.Copy(to, aside)
	s.Give(aside)
	return to
}

// writable returns e in a register that now belongs to the caller. At e's last use, that is e's own register.
func (s *scope) writable(e *expr.Expr) Vector {
	v := s.values[e.String()]
	own := v.owned
	if own != 0 && s.uses[e.String()] == 1 {
		v.owned = 0
		return own
	}
	duplicate := s.Take()
	s.MoveVector(duplicate, v.Operand)
	return duplicate
}

func (s *scope) loadInput(v *expr.Expr, to Vector) Vector {
	input := s.input(v)
	at := s.at
	if v.Uniform {
		at = columns{first: at.run, lanes: 1}
	}
	s.reloadRow(input)
	s.load(to, input.row, input.Type, at)
	return to
}

// operands returns a in a register and b anywhere, swapped if that is allowed and saves a load.
func (s *scope) operands(e *expr.Expr) (a Vector, b Operand) {
	first, second := e.Args[0], e.Args[1]
	if inMemory(s.operand(first)) && (e.Commutes() || e.Op == expr.OpEqual) {
		first, second = second, first
	}
	return s.register(first), s.operand(second)
}

var binaryOps = map[expr.Op]VectorOp{
	expr.OpAdd: Add, expr.OpSub: Sub, expr.OpMul: Mul, expr.OpDiv: Div,
	expr.OpEqual: IsEqual, expr.OpLess: IsLess, expr.OpExceeds: Exceeds, expr.OpAnd: And,
}

func (s *scope) binary(e *expr.Expr, result func() Vector) Vector {
	op := binaryOps[e.Op]
	if e.Args[0].Integer {
		op = SameBits
	}
	a, b := s.operands(e)
	d := result()
	s.Apply(d, op, a, b)
	return d
}

// accumulateProduct emits state += a*b as one fused instruction, if e has that shape.
func (s *scope) accumulateProduct(e *expr.Expr) (state Vector, fused bool) {
	if e.Op != expr.OpAdd || e.Args[0].Name != space.StateNames[0] {
		return 0, false
	}
	product := e.Args[1]
	if product.Op != expr.OpMul || s.values[product.String()] != nil {
		return 0, false
	}
	state = s.register(e.Args[0])
	a, b := s.operands(product)
	s.Apply(state, AddProduct, a, b)
	s.used(product.Args...)
	return state, true
}

func (s *scope) extreme(op VectorOp, e *expr.Expr, result func() Vector) Vector {
	a := s.operand(e.Args[0])
	b := s.register(e.Args[1])
	spare := Vector(0)
	if e.Args[1].Op != expr.OpConst {
		spare = s.Take()
		defer s.Give(spare)
	}
	d := result()
	s.Extreme(d, op, a, b, spare, s)
	return d
}

// emitSelect emits Select, as a plain mask where one side is zero.
func (s *scope) emitSelect(e *expr.Expr, result func() Vector) Vector {
	condition, yes, no := e.Args[0], e.Args[1], e.Args[2]
	// The mask would occupy a register for the whole of a long side.
	const long = 40
	for _, side := range e.Args[1:] {
		if len(expr.Nodes(side)) > long {
			s.operand(side)
		}
	}
	mask := s.register(condition)
	op := And
	kept := yes
	switch zero := expr.Const(0); {
	case yes.Same(zero):
		op, kept = AndNot, no
		fallthrough
	case no.Same(zero):
		x := s.operand(kept)
		d := result()
		s.Apply(d, op, mask, x)
		return d
	}
	ifSet := s.operand(yes)
	ifClear := s.register(no)
	d := result()
	s.Select(d, mask, ifSet, ifClear)
	return d
}
