package loops

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/cpu/space"
)

// interpreter is a Machine for float64 that runs its instructions in Go. So the tests cover each vector width on any
// CPU, and machines with fewer registers than any real one has. It panics on an access outside an allocation.
type interpreter struct {
	generalCount, vectorCount, lanes int

	code       []instruction
	frameBytes int
	data       map[string]int

	memory      []byte
	allocations [][2]int

	argument, stack int
	general         []int
	vectors         [][]uint64
	tailLanes       int
	jumpTo          Label
}

// instruction is a label if it has no action.
type instruction struct {
	label  Label
	action func()
}

const (
	wordBytes = 8
	exitLabel = Label("exit")
	// garbage is in each register before a call. It is a NaN, and no address.
	garbage = 0x7ff8_dead_beef_0000
)

// target describes an interpreter, and is the File that makes such interpreters.
type target struct {
	isa              abi.ISA
	general, vectors int
}

func (t target) newMachine() *interpreter {
	lanes := space.VectorBytes(t.isa) / wordBytes
	return &interpreter{generalCount: t.general, vectorCount: t.vectors, lanes: lanes, data: map[string]int{}}
}

func (t target) Begin(string, string, dtype.Type, abi.ISA) Machine { return t.newMachine() }
func (t target) Render() ([]byte, error)                           { return nil, nil }

// allocate returns the address of a copy of the words.
func (m *interpreter) allocate(words ...uint64) int {
	const gap = 4096
	m.memory = append(m.memory, make([]byte, gap)...)
	start := len(m.memory)
	for _, word := range words {
		m.memory = binary.LittleEndian.AppendUint64(m.memory, word)
	}
	m.allocations = append(m.allocations, [2]int{start, len(m.memory)})
	return start
}

func (m *interpreter) bytesAt(address, count int) []byte {
	holds := func(a [2]int) bool { return a[0] <= address && address+count <= a[1] }
	if !slices.ContainsFunc(m.allocations, holds) {
		panic(fmt.Sprintf("the %d bytes at %d lie outside each allocation", count, address))
	}
	return m.memory[address:][:count]
}

func (m *interpreter) word(address int) uint64 {
	return binary.LittleEndian.Uint64(m.bytesAt(address, wordBytes))
}

func (m *interpreter) setWord(address int, word uint64) {
	binary.LittleEndian.PutUint64(m.bytesAt(address, wordBytes), word)
}

// call runs the function on the address of its argument block.
func (m *interpreter) call(argument int) {
	m.argument = argument
	m.stack = m.allocate(slices.Repeat([]uint64{garbage}, m.frameBytes/wordBytes)...)
	m.general = slices.Repeat([]int{math.MinInt}, m.generalCount+1)
	m.vectors = make([][]uint64, m.vectorCount+1)
	for i := range m.vectors {
		m.vectors[i] = m.splat(garbage)
	}

	places := map[Label]int{exitLabel: len(m.code)}
	for i, in := range m.code {
		if _, isTaken := places[in.label]; isTaken && in.action == nil {
			panic("two places have the label " + in.label)
		}
		places[in.label] = i
	}
	for next := 0; next < len(m.code); next++ {
		m.jumpTo = ""
		if action := m.code[next].action; action != nil {
			action()
		}
		if m.jumpTo == "" {
			continue
		}
		place, isPlaced := places[m.jumpTo]
		if !isPlaced {
			panic("no place has the label " + m.jumpTo)
		}
		next = place
	}
}

func (m *interpreter) emit(action func()) { m.code = append(m.code, instruction{action: action}) }

func (m *interpreter) address(at Address) int {
	switch {
	case at.Data != "":
		return m.data[at.Data] + at.Offset
	case at.Base == 0:
		return m.stack + at.Offset
	case at.Index == 0:
		return m.general[at.Base] + at.Offset
	}
	return m.general[at.Base] + m.general[at.Index]*at.Scale + at.Offset
}

func (m *interpreter) integer(o Operand) int {
	switch o := o.(type) {
	case Register:
		return m.general[o]
	case Immediate:
		return int(o)
	default:
		return int(m.word(m.address(o.(Address))))
	}
}

func (m *interpreter) splat(word uint64) []uint64 { return slices.Repeat([]uint64{word}, m.lanes) }

func (m *interpreter) vector(o Operand) []uint64 {
	switch o := o.(type) {
	case Vector:
		return slices.Clone(m.vectors[o])
	case Immediate:
		return m.splat(uint64(o))
	default:
		return m.read(o.(Address), m.lanes)
	}
}

func (m *interpreter) reach(at Address, lanes int) int {
	if at.IsTail {
		return m.tailLanes
	}
	return lanes
}

func (m *interpreter) read(at Address, lanes int) []uint64 {
	v := m.splat(0)
	for i := range m.reach(at, lanes) {
		v[i] = m.word(m.address(at) + i*wordBytes)
	}
	return v
}

func (m *interpreter) write(at Address, v []uint64, lanes int) {
	for i := range m.reach(at, lanes) {
		m.setWord(m.address(at)+i*wordBytes, v[i])
	}
}

// Layout and Control.

func (m *interpreter) Registers() (general, vector int) { return m.generalCount, m.vectorCount }
func (m *interpreter) VectorBytes() int                 { return m.lanes * wordBytes }

func (m *interpreter) Local(bytes int) Address {
	m.frameBytes += bytes
	return Address{Offset: m.frameBytes - bytes}
}

func (m *interpreter) Data(name string, words []uint64) Address {
	if m.data[name] == 0 {
		m.data[name] = m.allocate(words...)
	}
	return Address{Data: name}
}

func (m *interpreter) Comment(string) {}
func (m *interpreter) Place(l Label)  { m.code = append(m.code, instruction{label: l}) }
func (m *interpreter) Jump(to Label)  { m.branch(to, func() bool { return true }) }
func (m *interpreter) Return()        { m.Jump(exitLabel) }

func (m *interpreter) branch(to Label, isTaken func() bool) {
	m.emit(func() {
		if isTaken() {
			m.jumpTo = to
		}
	})
}

func (m *interpreter) JumpIf(a Operand, c Condition, b Operand, to Label) {
	m.branch(to, func() bool {
		x, y := m.integer(a), m.integer(b)
		return [...]bool{
			Equal: x == y, NotEqual: x != y, Less: x < y, LessOrEqual: x <= y, Greater: x > y, GreaterOrEqual: x >= y,
		}[c]
	})
}

func (m *interpreter) JumpIfBits(at Address, bits int, wanted bool, to Label) {
	m.branch(to, func() bool { return (m.integer(at)&bits != 0) == wanted })
}

func (m *interpreter) JumpIfAny(mask Vector, to Label) {
	m.branch(to, func() bool { return slices.Max(m.vectors[mask]) != 0 })
	m.emit(func() { m.vectors[mask] = m.splat(garbage) })
}

func (m *interpreter) CountDown(counter Register, step int, to Label) {
	m.Change(counter, Minus, Immediate(step))
	m.JumpIf(counter, Greater, Immediate(0), to)
}

func (m *interpreter) Mark() (rewind func()) {
	length := len(m.code)
	return func() { m.code = m.code[:length] }
}

// Scalars.

func (m *interpreter) set(to Register, value func() int) { m.emit(func() { m.general[to] = value() }) }

func (m *interpreter) Argument(to Register)           { m.set(to, func() int { return m.argument }) }
func (m *interpreter) Increment(r Register)           { m.Change(r, Plus, Immediate(1)) }
func (m *interpreter) Negate(r Register)              { m.Change(r, Times, Immediate(-1)) }
func (m *interpreter) Locate(to Register, at Address) { m.set(to, func() int { return m.address(at) }) }
func (m *interpreter) Prefetch(Address, int)          {}

func (m *interpreter) Move(to, from Operand) {
	if register, isRegister := to.(Register); isRegister {
		m.set(register, func() int { return m.integer(from) })
		return
	}
	m.emit(func() { m.setWord(m.address(to.(Address)), uint64(m.integer(from))) })
}

func (m *interpreter) Change(to Register, op IntegerOp, x Operand) {
	m.set(to, func() int {
		a, b := m.general[to], m.integer(x)
		return [...]int{Plus: a + b, Minus: a - b, Times: a * b, Masked: a & b}[op]
	})
}

func (m *interpreter) MultiplyAdd(to Register, factor, term Operand) {
	m.set(to, func() int { return m.general[to]*m.integer(factor) + m.integer(term) })
}

func (m *interpreter) Scale(to Register, from Address, factor int) {
	m.set(to, func() int { return m.integer(from) * factor })
}

// LoadIndex takes int64, the only index type of the tests.
func (m *interpreter) LoadIndex(to Register, at Address, _ dtype.Type) { m.Move(to, at) }

// Vectors.

func (m *interpreter) setVector(to Vector, value func() []uint64) {
	m.emit(func() { m.vectors[to] = value() })
}

func (m *interpreter) MoveVector(to, from Operand) {
	if register, isRegister := to.(Vector); isRegister {
		m.setVector(register, func() []uint64 { return m.vector(from) })
		return
	}
	m.emit(func() { m.write(to.(Address), m.vector(from), m.lanes) })
}

func (m *interpreter) Copy(to, from Vector)                { m.MoveVector(to, from) }
func (m *interpreter) Zero(v Vector)                       { m.MoveVector(v, Immediate(0)) }
func (m *interpreter) LoadFactor(to Vector, at Address)    { m.Broadcast(to, at) }
func (m *interpreter) Narrow([]Vector, dtype.Type, Supply) {}

func (m *interpreter) Broadcast(to Vector, from Operand) {
	m.setVector(to, func() []uint64 {
		if inMemory(from) {
			return m.splat(uint64(m.integer(from)))
		}
		return m.splat(math.Float64bits(float64(m.integer(from))))
	})
}

func (m *interpreter) MaskTail(count, spare Register) {
	m.emit(func() {
		m.tailLanes = m.general[count]
		m.general[spare] = math.MinInt
	})
}

func (m *interpreter) Load(to Vector, at Address, _ dtype.Type, lanes int, _ Supply) {
	if lanes == 1 {
		m.Broadcast(to, at)
		return
	}
	m.setVector(to, func() []uint64 { return m.read(at, lanes) })
}

func (m *interpreter) Store(at Address, from Vector, bytes int) {
	m.emit(func() { m.write(at, m.vectors[from], bytes/wordBytes) })
}

func (m *interpreter) Stream(at Address, from Vector, bytes int) { m.Store(at, from, bytes) }

// byLane sets each lane of a register to a function of that lane of the operands.
func (m *interpreter) byLane(to Vector, f func(lane []uint64) uint64, operands ...Operand) {
	m.setVector(to, func() []uint64 {
		lanes := make([][]uint64, m.lanes)
		for _, o := range operands {
			for i, word := range m.vector(o) {
				lanes[i] = append(lanes[i], word)
			}
		}
		result := make([]uint64, m.lanes)
		for i, lane := range lanes {
			result[i] = f(lane)
		}
		return result
	})
}

func ofFloat(f func(float64) float64) func([]uint64) uint64 {
	return func(lane []uint64) uint64 { return math.Float64bits(f(math.Float64frombits(lane[0]))) }
}

func (m *interpreter) Sqrt(to Vector, x Operand) { m.byLane(to, ofFloat(math.Sqrt), x) }
func (m *interpreter) Floor(to, x Vector)        { m.byLane(to, ofFloat(math.Floor), x) }

func (m *interpreter) Apply(to Vector, op VectorOp, a Vector, b Operand) {
	m.byLane(to, func(lane []uint64) uint64 { return applyToLane(op, lane[0], lane[1], lane[2]) }, to, a, b)
}

func applyToLane(op VectorOp, to, a, b uint64) uint64 {
	bits := math.Float64bits
	old, x, y := math.Float64frombits(to), math.Float64frombits(a), math.Float64frombits(b)
	mask := func(holds bool) uint64 { return ifElse[uint64](holds, math.MaxUint64, 0) }
	return [...]uint64{
		Add:        bits(x + y),
		Sub:        bits(x - y),
		Mul:        bits(x * y),
		Div:        bits(x / y),
		Max:        bits(ifElse(x > y, x, y)),
		Min:        bits(ifElse(x < y, x, y)),
		AddProduct: bits(math.FMA(x, y, old)),
		AddScaled:  bits(math.FMA(x, y, old)),
		SubProduct: bits(math.FMA(-x, y, old)),
		Horner:     bits(math.FMA(old, x, y)),
		Ldexp:      bits(math.Ldexp(x, int(y))),
		IsEqual:    mask(x == y),
		IsLess:     mask(x < y),
		Exceeds:    ^mask(x <= y),
		SameBits:   mask(a == b),
		And:        a & b,
		AndNot:     b &^ a,
		Or:         a | b,
		Xor:        a ^ b,
		AddBits:    a + b,
		SubBits:    a - b,
		ShiftLeft:  a << b,
		ShiftRight: a >> b,
	}[op]
}

func (m *interpreter) Extreme(to Vector, op VectorOp, a Operand, b, spare Vector, _ Supply) {
	extreme := map[VectorOp]func(a, b float64) float64{Max: abi.Greatest[float64], Min: abi.Least[float64]}[op]
	m.byLane(to, func(lane []uint64) uint64 {
		return math.Float64bits(extreme(math.Float64frombits(lane[0]), math.Float64frombits(lane[1])))
	}, a, b)
	m.setVector(spare, func() []uint64 { return m.splat(garbage) })
}

func (m *interpreter) Select(to, mask Vector, yes Operand, no Vector) {
	m.byLane(to, func(lane []uint64) uint64 { return lane[0]&lane[1] | ^lane[0]&lane[2] }, mask, yes, no)
}

func (m *interpreter) sumOfLanes(v Vector) uint64 {
	sum := 0.0
	for _, word := range m.vectors[v] {
		sum += math.Float64frombits(word)
	}
	return math.Float64bits(sum)
}

func (m *interpreter) SumLanes(x Vector, _ Supply) {
	m.setVector(x, func() []uint64 { return m.splat(m.sumOfLanes(x)) })
}

func (m *interpreter) SumFour(vectors [4]Vector, _ Supply) {
	m.setVector(vectors[0], func() []uint64 {
		sums := m.splat(garbage)
		for i, v := range vectors {
			sums[i] = m.sumOfLanes(v)
		}
		return sums
	})
}

func (m *interpreter) LoadRows(to Vector, rows ...Address) {
	m.setVector(to, func() (v []uint64) {
		for _, row := range rows {
			v = append(v, m.read(row, 2)[:2]...)
		}
		return v
	})
}

func (m *interpreter) Interleave(low, high, a, b Vector) {
	m.emit(func() {
		x, y := m.vector(a), m.vector(b)
		for i := 0; i < m.lanes; i += 2 {
			copy(m.vectors[high][i:], []uint64{x[i+1], y[i+1]})
			copy(m.vectors[low][i:], []uint64{x[i], y[i]})
		}
	})
}

func ifElse[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}
