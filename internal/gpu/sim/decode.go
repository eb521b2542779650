package sim

import "strings"

// dynamicSharedAlignment is where dynamic shared memory starts after static arrays. It suits the widest vector.
const dynamicSharedAlignment = maxVectorBytes

// A decoder turns the body of a kernel into instructions.
type decoder struct {
	*parser
	kernel    *kernel
	known     instructionSet
	registers []registerGroup // Inner scopes come last.
	labels    map[string]int
	branches  []branch

	current instruction
	filled  int // So many operands of the current instruction are decoded.
}

// A branch is an instruction whose label may be defined later.
type branch struct {
	index int
	label string
}

func decodeBody(p *parser, k *kernel) {
	d := &decoder{parser: p, kernel: k, known: knownInstructions(), labels: map[string]int{}}
	k.code = make([]instruction, 0, strings.Count(p.rest, ";")+1)
	d.statements()
	// Lanes that run off the end exit.
	k.code = append(k.code, instruction{flow: exitFlow, line: d.line})

	for _, b := range d.branches {
		target, defined := d.labels[b.label]
		if !defined {
			d.line = k.code[b.index].line
			d.failf("label %s is not defined", b.label)
		}
		k.code[b.index].offset = uint64(target)
	}

	k.staticSharedBytes = d.sharedBytes
	if k.dynamicSharedSlot != 0 {
		k.staticSharedBytes = alignUp(d.sharedBytes, dynamicSharedAlignment)
	}
}

// statements reads a block in braces, with the blocks inside it.
func (d *decoder) statements() {
	d.expect("{")
	scopes := []int{0} // Each open block has the index of its first register group.
	for len(scopes) > 0 && d.err == nil {
		switch {
		case d.accept("{"):
			scopes = append(scopes, len(d.registers))
		case d.accept("}"):
			d.registers = d.registers[:scopes[len(scopes)-1]]
			scopes = scopes[:len(scopes)-1]
		case d.accept(".reg"):
			d.declareRegisters(scopes[len(scopes)-1])
		case d.accept(".shared"):
			d.sharedVariable(false)
		case d.accept(".pragma"):
			d.expect(`"nounroll"`)
			d.expect(";")
		case d.token == "":
			d.expect("}")
		case strings.HasPrefix(d.rest, ":"):
			d.label()
		default:
			d.instruction()
		}
	}
}

func (d *decoder) label() {
	if _, exists := d.labels[d.token]; exists {
		d.failf("label %s is defined twice", d.token)
	}
	d.labels[d.identifier()] = len(d.kernel.code)
	d.expect(":")
}

func (d *decoder) instruction() {
	d.current = instruction{line: d.line, guard: trueSlot}
	d.filled = 0
	if d.accept("@") {
		if d.accept("!") {
			d.current.guardFlip = allLanes
		}
		d.current.guard = d.register(&predicateRule)
	}
	f := d.opcode()
	if f == nil {
		return
	}
	d.current.execute = f.execute
	d.current.flow = f.flow
	for i := range f.operands {
		if i > 0 {
			d.expect(",")
		}
		d.operand(&f.operands[i])
	}
	d.expect(";")
	d.kernel.code = append(d.kernel.code, d.current)
}

// opcode returns the form of the instruction that starts here, or nil after an error.
func (d *decoder) opcode() *form {
	f := d.known[d.token]
	if f == nil {
		f = d.known[d.withoutCacheHints(d.token)]
	}
	switch {
	case f == nil:
		d.failf("unknown instruction %q", d.token)
		return nil
	case f.target > d.target:
		d.failf("%s needs .target sm_%d", d.token, f.target)
		return nil
	}
	d.next()
	if f.pack != nil {
		operands, _, _ := strings.Cut(d.rest, ";")
		if d.token == "{" {
			return f.unpack
		}
		if strings.Contains(operands, "{") {
			return f.pack
		}
	}
	return f
}

// cacheHints gives, for loads and for stores, the version of PTX that introduced each modifier that only affects speed.
var cacheHints = map[string]map[string]int{
	"ld": {
		"ca": 20, "cg": 20, "cs": 20, "lu": 20, "cv": 20,
		"L1::evict_normal": 74, "L1::evict_first": 74, "L1::evict_last": 74, "L1::no_allocate": 74,
		"L2::64B": 74, "L2::128B": 74, "L2::256B": 74,
	},
	"st": {
		"wb": 20, "cg": 20, "cs": 20, "wt": 20,
		"L1::evict_normal": 74, "L1::evict_first": 74, "L1::evict_last": 74, "L1::no_allocate": 74,
	},
}

func (d *decoder) withoutCacheHints(opcode string) string {
	parts := strings.Split(opcode, ".")
	hints := cacheHints[parts[0]]
	var kept []string
	for _, part := range parts {
		if version, isHint := hints[part]; isHint {
			d.requireVersion(version, "."+part)
		} else {
			kept = append(kept, part)
		}
	}
	return strings.Join(kept, ".")
}
