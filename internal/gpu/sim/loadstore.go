package sim

import (
	"encoding/binary"
	"math"
	"slices"
)

// maxVectorBytes is the size of the widest load or store.
const maxVectorBytes = 16

// An access describes a load or a store.
type access struct {
	space       stateSpace
	dataType    dataType
	elements    int
	nonCoherent bool
}

func (a *access) bytes() uint64 {
	return a.dataType.bytes() * uint64(a.elements)
}

func (set instructionSet) defineLoadsAndStores() {
	for suffix, elements := range map[string]int{"": 1, ".v2": 2, ".v4": 4} {
		for _, t := range allTypes {
			if t == pred || t.bytes()*uint64(elements) > maxVectorBytes {
				continue
			}
			for _, space := range []stateSpace{globalSpace, sharedSpace, constantSpace, parameterSpace} {
				a := access{space: space, dataType: t, elements: elements}
				set["ld."+space.String()+suffix+t.name] = a.loadForm()
				// A store narrower than a shadow cell would seem to race with its neighbour.
				if (space == globalSpace || space == sharedSpace) && slices.Contains(wordTypes, t) {
					set["st."+space.String()+suffix+t.name] = a.storeForm()
				}
			}
			a := access{space: globalSpace, dataType: t, elements: elements, nonCoherent: true}
			set["ld.global.nc"+suffix+t.name] = a.loadForm()
		}
	}
	prefetch := &form{
		execute:  func(*warp, *instruction, uint32) *failure { return nil },
		operands: []operandRule{{role: addressRole, space: globalSpace}},
	}
	set["prefetch.global.L1"] = prefetch
	set["prefetch.global.L2"] = prefetch
}

func (a *access) rule(role operandRole) operandRule {
	return operandRule{role: role, dataType: a.dataType, elements: a.elements, wider: true, space: a.space}
}

func (a *access) loadForm() *form {
	f := &form{execute: a.load, operands: []operandRule{a.rule(destinationRole), a.rule(addressRole)}}
	if a.space == parameterSpace {
		f.execute = a.loadParameter
	}
	return f
}

func (a *access) storeForm() *form {
	return &form{execute: a.store, operands: []operandRule{a.rule(addressRole), a.rule(sourceRole)}}
}

// loadParameter checks nothing, because the parser has checked the address.
func (a *access) loadParameter(w *warp, in *instruction, active uint32) *failure {
	for i := range a.elements {
		at := in.offset + uint64(i)*a.dataType.bytes()
		value := splat(a.dataType.extend(binary.LittleEndian.Uint64(w.launch.parameters[at:])))
		blend(w.operand(in, i), &value, active)
	}
	return nil
}

func (a *access) load(w *warp, in *instruction, active uint32) *failure {
	bases := w.operand(in, a.elements)
	check := w.launch.device.clock.checker(a.space)
	bytes, elementBytes := a.bytes(), a.dataType.bytes()
	var r *region
	for ; active != 0; active &= active - 1 {
		lane := firstLane(active)
		address := in.address(bases[lane])
		if !r.holds(address, bytes) || address&(bytes-1) != 0 {
			r = w.launch.region(a.space, address)
			if f := a.checkAddress(w, in, lane, r, "load", address); f != nil {
				return f
			}
		}
		p, at := r.locate(address)

		var conflict *cell
		if a.nonCoherent {
			conflict = check.readNonCoherent(p.shadow(at, bytes))
		} else {
			conflict = check.read(p.shadow(at, bytes), check.thread(w.firstThread+lane))
		}
		if conflict != nil {
			kind, why := check.explainRead(conflict, a.nonCoherent)
			return w.fault(kind, in, lane, "%s load of %s, %s", a.space, r.describe(address, bytes), why)
		}

		for i := range a.elements {
			w.operand(in, i)[lane] = a.dataType.extend(binary.LittleEndian.Uint64(p.data[at:]))
			at += elementBytes
		}
	}
	return nil
}

func (a *access) store(w *warp, in *instruction, active uint32) *failure {
	bases := w.operand(in, 0)
	check := w.launch.device.clock.checker(a.space)
	bytes, elementBytes := a.bytes(), a.dataType.bytes()
	var r *region
	for ; active != 0; active &= active - 1 {
		lane := firstLane(active)
		address := in.address(bases[lane])
		if !r.holds(address, bytes) || address&(bytes-1) != 0 {
			r = w.launch.region(a.space, address)
			if f := a.checkAddress(w, in, lane, r, "store", address); f != nil {
				return f
			}
		}
		p, at := r.locate(address)

		self := check.thread(w.firstThread + lane)
		if conflict := check.write(p.shadow(at, bytes), self); conflict != nil {
			why := check.explainWrite(conflict, self)
			return w.fault(race, in, lane, "%s store of %s, %s", a.space, r.describe(address, bytes), why)
		}

		for i := range a.elements {
			value := w.operand(in, 1+i)[lane]
			switch elementBytes {
			case 2:
				binary.LittleEndian.PutUint16(p.data[at:], uint16(value))
			case 4:
				binary.LittleEndian.PutUint32(p.data[at:], uint32(value))
			default:
				binary.LittleEndian.PutUint64(p.data[at:], value)
			}
			at += elementBytes
		}
	}
	return nil
}

// address adds the displacement to a base, in the width of the base's register.
func (in *instruction) address(base uint64) uint64 {
	if in.narrow {
		return (base + in.offset) & math.MaxUint32
	}
	return base + in.offset
}

// region returns the region that an address is meant for, or nil.
func (l *launch) region(space stateSpace, address uint64) *region {
	switch space {
	case sharedSpace:
		return &l.device.shared
	case constantSpace:
		return l.kernel.module.constants.find(address)
	}
	return l.device.global.find(address)
}

func (a *access) checkAddress(w *warp, in *instruction, lane int, r *region, verb string, address uint64) *failure {
	var kind faultKind
	switch {
	case !r.holds(address, a.bytes()):
		kind = outOfBounds
	case address&(a.bytes()-1) != 0:
		kind = misaligned
	default:
		return nil
	}
	return w.fault(kind, in, lane, "%s %s of %s", a.space, verb, r.describe(address, a.bytes()))
}
