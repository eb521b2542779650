package sim

import (
	"slices"
	"strconv"
	"strings"
)

const maxRegistersInGroup = 1 << 22

// A registerGroup is one declaration of registers: "%r<100>" declares %r0 to %r99, and "%x" declares only %x.
type registerGroup struct {
	name     string
	dataType dataType
	numbered bool
	slots    []slot // A register's slot is zero until its first use.
}

// declareRegisters reads what follows ".reg". The groups of the innermost scope start at the given index.
func (d *decoder) declareRegisters(scope int) {
	t := d.dataType()
	for more := true; more; more = d.accept(",") {
		g := registerGroup{name: d.identifier(), dataType: t}
		count := uint64(1)
		if d.accept("<") {
			g.numbered = true
			count = 0
			if !d.accept("0") {
				count = d.count(maxRegistersInGroup)
			}
			d.expect(">")
		}
		g.slots = make([]slot, count)
		isSame := func(other registerGroup) bool { return other.name == g.name && other.numbered == g.numbered }
		if slices.ContainsFunc(d.registers[scope:], isSame) {
			d.failf("register %s is declared twice", g.name)
		}
		d.registers = append(d.registers, g)
	}
	d.expect(";")
}

// index returns the position of a register in the group, or -1.
func (g *registerGroup) index(name string) int {
	digits, hasPrefix := strings.CutPrefix(name, g.name)
	switch {
	case !hasPrefix || g.numbered == (digits == ""):
		return -1
	case !g.numbered:
		return 0
	case !isDigit(digits[0]):
		return -1
	}
	index, err := strconv.Atoi(digits)
	if err != nil || index >= len(g.slots) {
		return -1
	}
	return index
}

// findRegister returns the slot and type of the register that the current token names.
func (d *decoder) findRegister() (slot, dataType, bool) {
	for i := len(d.registers) - 1; i >= 0; i-- {
		g := &d.registers[i]
		index := g.index(d.token)
		if index < 0 {
			continue
		}
		if g.slots[index] == 0 {
			g.slots[index] = d.kernel.newSlot(g.dataType)
		}
		return g.slots[index], g.dataType, true
	}
	return 0, dataType{}, false
}

func (k *kernel) newSlot(t dataType) slot {
	count := &k.valueSlots
	if t.kind == predicateKind {
		count = &k.predicateSlots
	}
	*count++
	return slot(*count - 1)
}

// immediate returns the slot that holds a value in all lanes.
func (k *kernel) immediate(value uint64) slot {
	s, exists := k.immediates[value]
	if !exists {
		s = k.newSlot(b64)
		k.immediates[value] = s
	}
	return s
}

// addressOf returns the slot that holds a variable's address.
func (k *kernel) addressOf(v variable) slot {
	if !v.dynamic {
		return k.immediate(v.address)
	}
	if k.dynamicSharedSlot == 0 {
		k.dynamicSharedSlot = k.newSlot(b64)
	}
	return k.dynamicSharedSlot
}

// push adds an operand to the current instruction.
func (d *decoder) push(s slot) {
	d.current.operands[d.filled] = s
	d.filled++
}

func (d *decoder) operand(rule *operandRule) {
	switch rule.role {
	case sourceRole, destinationRole:
		d.values(rule)
	case shuffleDestinationRole:
		d.push(d.register(rule))
		if d.accept("|") {
			d.push(d.register(&predicateRule))
		} else {
			d.push(predicateSinkSlot)
		}
	case addressRole:
		d.address(rule)
	case labelRole:
		d.branches = append(d.branches, branch{index: len(d.kernel.code), label: d.identifier()})
	case barrierRole:
		d.expect("0")
	}
}

var predicateRule = source(pred)

// values reads a scalar, or a vector in braces.
func (d *decoder) values(rule *operandRule) {
	if rule.elements == 1 {
		d.push(d.value(rule))
		return
	}
	d.expect("{")
	for i := range rule.elements {
		if i > 0 {
			d.expect(",")
		}
		if rule.role == destinationRole && d.accept("_") {
			d.push(sinkSlot)
		} else {
			d.push(d.value(rule))
		}
	}
	d.expect("}")
}

func (d *decoder) value(rule *operandRule) slot {
	if rule.role == sourceRole && d.atNumber() {
		value := d.literal(rule.dataType)
		switch {
		case rule.dataType.kind != predicateKind:
			return d.kernel.immediate(value)
		case value == 0:
			return falseSlot
		}
		return trueSlot
	}
	if !rule.special {
		return d.register(rule)
	}
	if s, isSpecial := specialRegisters[d.token]; isSpecial {
		d.checkFit(rule, u32)
		d.next()
		return s
	}
	if v, isVariable := d.variables[d.token]; isVariable {
		if v.space == parameterSpace || rule.dataType.bits < v.space.addressBits() {
			d.failf("the address of %s cannot be taken as %s", d.token, rule.dataType.name)
		}
		d.next()
		return d.kernel.addressOf(v)
	}
	return d.register(rule)
}

func (d *decoder) register(rule *operandRule) slot {
	s, t, found := d.findRegister()
	if !found {
		d.failf("%q is not a declared register", d.token)
	}
	d.checkFit(rule, t)
	d.next()
	return s
}

func (d *decoder) checkFit(rule *operandRule, register dataType) {
	if !rule.dataType.fits(register, rule.wider) {
		d.failf("register %s of type %s does not fit an operand of type %s", d.token, register.name, rule.dataType.name)
	}
}

// address reads "[base]" or "[base+offset]", where the base is a register or a variable.
func (d *decoder) address(rule *operandRule) {
	d.expect("[")
	name := d.token
	v, isVariable := d.variables[name]
	switch {
	case isVariable && v.space != rule.space:
		d.failf("%s is not in the %s space", name, rule.space)
	case rule.space == parameterSpace && !isVariable:
		d.failf("%q is not a parameter", name)
	case rule.space == parameterSpace:
		// The whole address of a parameter goes into the offset below.
	case isVariable:
		d.push(d.kernel.addressOf(v))
	default:
		s, t, found := d.findRegister()
		if !found {
			d.failf("%q is not a declared register", name)
		}
		if t.kind == floatKind || t.bits < rule.space.addressBits() {
			d.failf("register %s of type %s does not fit a %s address", name, t.name, rule.space)
		}
		d.current.narrow = t.bits == 32
		d.push(s)
	}
	d.next()

	if d.accept("+") {
		d.current.offset = d.integer()
		if d.current.offset != s32.extend(d.current.offset) {
			d.failf("the offset %d does not fit 32 bits", int64(d.current.offset))
		}
	}
	if rule.space == parameterSpace {
		bytes := rule.dataType.bytes() * uint64(rule.elements)
		if d.current.offset > v.bytes || d.current.offset+bytes > v.bytes || (v.address+d.current.offset)%bytes != 0 {
			d.failf("the load of parameter %s is out of bounds or misaligned", name)
		}
		d.current.offset += v.address
	}
	d.expect("]")
}
