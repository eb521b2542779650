package avo

import (
	"math"
	"slices"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/edgewise/edgewise/internal/expr"
	"github.com/edgewise/edgewise/internal/space"
)

// hoist computes the uniform parts of the expressions once, for all the
// registers of a run. The returned function frees them.
func (k *kernel) hoist(roots []*expr.Expr, at columns) (release func()) {
	var hoisted []string
	isNew := func(e *expr.Expr) bool { return k.bound[e.String()] == nil && e.Op != expr.OpConst }
	bind := func(e *expr.Expr) {
		s := k.newScope(at, e)
		s.operand(e)
		k.bound[e.String()], hoisted = s.values[e.String()], append(hoisted, e.String())
	}
	// A sum takes a loop, so one that is needed in several places goes first.
	uses := expr.Uses(roots, isNew)
	for _, e := range expr.Nodes(roots...) {
		if e.Op == expr.OpSum && isNew(e) && uses[e.String()] > 0 && (k.body.Spills || k.shared[e.String()]) {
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

// sharedNodes marks those to which there is more than one way down from the root.
func sharedNodes(root *expr.Expr) map[string]bool {
	uses, shared := expr.Uses([]*expr.Expr{root}, func(*expr.Expr) bool { return true }), map[string]bool{}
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
func (k *kernel) update(steps []*expr.Expr, states []reg.VecPhysical, at columns) {
	s := k.newScope(at, steps...)
	for i, state := range states {
		s.values[expr.Var(space.StateNames[i], false).String()] = &value{Op: state}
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
}

// value is where a node's result is: a register, or memory to be read on use.
type value struct {
	operand.Op
	// owned is the register and slot the place on the stack, if they must be given back.
	owned reg.VecPhysical
	slot  *operand.Mem
	// loadedFrom is where a value was before it went into its register.
	loadedFrom operand.Op
}

func (k *kernel) newScope(at columns, roots ...*expr.Expr) *scope {
	s := &scope{kernel: k, at: at, values: map[string]*value{}}
	for formula, v := range k.bound {
		s.values[formula] = &value{Op: v.Op}
	}
	s.uses = expr.Uses(roots, func(e *expr.Expr) bool { return s.values[e.String()] == nil && e.Op != expr.OpSum })
	return s
}

// assign computes e into the given register.
func (s *scope) assign(e *expr.Expr, to reg.VecPhysical) {
	if known := s.values[e.String()]; known != nil {
		s.VMOVUPS(known.Op, to)
	} else if e.Op == expr.OpConst {
		s.VMOVUPS(s.number(e.Value), to)
	} else {
		s.compute(e, func() reg.VecPhysical { return to })
	}
}

// operand returns e in a register or in memory.
func (s *scope) operand(e *expr.Expr) operand.Op {
	v := s.values[e.String()]
	if v == nil {
		v = &value{Op: s.inPlace(e)}
		if v.Op == nil {
			v.owned = s.compute(e, s.vectors.take)
			if v.Op = v.owned; s.body.Spills {
				s.spill(v)
			}
		}
		s.values[e.String()] = v
	}
	return v.Op
}

// inPlace returns e if it can be used where it is, without an instruction.
func (s *scope) inPlace(e *expr.Expr) operand.Op {
	if e.Op == expr.OpConst {
		return s.number(e.Value)
	}
	if e.Op != expr.OpVar || e.Uniform || s.uses[e.String()] > 1 {
		return nil
	}
	input := s.input(e)
	if input.Type.Size()*s.at.lanes != space.VectorBytes || input.parked != nil {
		return nil
	}
	return s.at.in(input.row, input.Type.Size())
}

func (s *scope) input(v *expr.Expr) *cursor { return s.inputs[slices.IndexFunc(s.body.Vars, v.Same)] }

// register returns e in a register.
func (s *scope) register(e *expr.Expr) reg.VecPhysical {
	if r, ok := s.operand(e).(reg.VecPhysical); ok {
		return r
	}
	v := s.values[e.String()]
	v.owned = s.vectors.take()
	s.VMOVUPS(v.Op, v.owned)
	v.Op, v.loadedFrom = v.owned, v.Op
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
		case s.body.Spills && v.owned != nil:
			s.vectors.give(v.owned)
			v.Op, v.owned = v.loadedFrom, nil
		}
	}
}

// compute emits the node's instructions. It calls destination after freeing
// the arguments, so that the result can take one's register.
func (s *scope) compute(e *expr.Expr, destination func() reg.VecPhysical) reg.VecPhysical {
	result := func() reg.VecPhysical {
		s.used(e.Args...)
		return destination()
	}
	// With all arguments on the stack first, none holds a register while another is computed.
	for i := 0; s.body.Spills && e.Op != expr.OpSum && i < len(e.Args); i++ {
		s.operand(e.Args[i])
	}
	switch e.Op {
	case expr.OpVar:
		return s.loadInput(e, destination())
	case expr.OpSum:
		return s.sumRun(e.Args[0], s.at, destination())
	case expr.OpExp:
		return s.exp(s.register(e.Args[0]), result)
	case expr.OpExpm1:
		return s.expm1(s.register(e.Args[0]), result)
	case expr.OpLog:
		return s.log(s.register(e.Args[0]), result)
	case expr.OpSqrt:
		x, d := s.operand(e.Args[0]), result()
		s.float.sqrt(x, d)
		return d
	case expr.OpAbs:
		x, d := s.register(e.Args[0]), result()
		s.VANDPS(s.integer(1<<(8*s.body.Wide().Size()-1)-1), x, d)
		return d
	case expr.OpMax:
		return s.extreme(s.float.max, e, result)
	case expr.OpMin:
		return s.extreme(s.float.min, e, result)
	case expr.OpNeg:
		x := s.register(e.Args[0])
		d := result()
		s.VXORPS(s.number(math.Copysign(0, -1)), x, d)
		return d
	case expr.OpSelect:
		return s.choose(e, result)
	default:
		if d, fused := s.accumulateProduct(e); fused {
			return d
		}
		return s.binary(e, result)
	}
}

func (s *scope) loadInput(v *expr.Expr, to reg.VecPhysical) reg.VecPhysical {
	input, at := s.input(v), s.at
	if v.Uniform {
		at = columns{first: at.run, lanes: 1}
	}
	s.fetchRow(input)
	s.load(input.row, input.Type, at, to)
	return to
}

// operands returns a in a register and b anywhere, swapped if that is allowed and saves a load.
func (s *scope) operands(e *expr.Expr) (a reg.VecPhysical, b operand.Op) {
	first, second := e.Args[0], e.Args[1]
	if operand.IsMem(s.operand(first)) && (e.Commutes() || e.Op == expr.OpEqual) {
		first, second = second, first
	}
	return s.register(first), s.operand(second)
}

func (s *scope) binary(e *expr.Expr, result func() reg.VecPhysical) reg.VecPhysical {
	compare := func(predicate operand.U8) func(...operand.Op) {
		return func(ops ...operand.Op) { s.float.compare(append([]operand.Op{predicate}, ops...)...) }
	}
	instruction := map[expr.Op]func(...operand.Op){
		expr.OpAdd: s.float.add, expr.OpSub: s.float.sub, expr.OpMul: s.float.mul, expr.OpDiv: s.float.div,
		expr.OpEqual: compare(ifEqual), expr.OpLess: compare(ifLess), expr.OpExceeds: compare(ifNotLessEqual),
		expr.OpAnd: s.VANDPS,
	}[e.Op]
	if e.Args[0].Integer {
		instruction = s.float.equalInt
	}
	a, b := s.operands(e)
	d := result()
	instruction(b, a, d)
	return d
}

// accumulateProduct emits state += a*b as one fused instruction, if e has that shape.
func (s *scope) accumulateProduct(e *expr.Expr) (state reg.VecPhysical, fused bool) {
	if e.Op != expr.OpAdd || e.Args[0].Name != space.StateNames[0] {
		return nil, false
	}
	product := e.Args[1]
	if product.Op != expr.OpMul || s.values[product.String()] != nil {
		return nil, false
	}
	state = s.register(e.Args[0])
	a, b := s.operands(product)
	s.float.addProduct(b, a, state)
	s.used(product.Args...)
	return state, true
}

// extreme emits Max or Min. The instruction returns a on a tie and if either
// is NaN, so only a NaN in b must be put back.
func (s *scope) extreme(instruction func(...operand.Op), e *expr.Expr, result func() reg.VecPhysical) reg.VecPhysical {
	a, b := s.operand(e.Args[0]), s.register(e.Args[1])
	if e.Args[1].Op == expr.OpConst {
		d := result()
		instruction(a, b, d)
		return d
	}
	nan := s.vectors.take()
	s.float.compare(ifUnordered, b, b, nan)
	d := result()
	instruction(a, b, d)
	s.VORPS(nan, d, d)
	s.vectors.give(nan)
	return d
}

// choose emits Select, as a plain mask where one side is zero.
func (s *scope) choose(e *expr.Expr, result func() reg.VecPhysical) reg.VecPhysical {
	condition, yes, no := e.Args[0], e.Args[1], e.Args[2]
	mask, instruction, kept := s.register(condition), s.VANDPS, yes
	switch zero := expr.Const(0); {
	case yes.Same(zero):
		instruction, kept = s.VANDNPS, no
		fallthrough
	case no.Same(zero):
		x, d := s.operand(kept), result()
		instruction(x, mask, d)
		return d
	}
	ifSet, ifClear, d := s.operand(yes), s.register(no), result()
	s.float.blend(mask, ifSet, ifClear, d)
	return d
}
