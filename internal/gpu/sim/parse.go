package sim

import (
	"encoding/binary"
	"maps"
	"math"
	"strconv"
	"strings"

	"github.com/edgewise/edgewise/internal/gpu/driver"
)

const (
	maxConstantBytes  = 64 << 10
	maxParameterBytes = 8 * driver.MaxParameters
)

// A variable is a name for memory.
type variable struct {
	space   stateSpace
	address uint64
	bytes   uint64
	dynamic bool // Dynamic shared memory starts after all static shared memory, so its address is known last.
}

// A parser decodes a module in one pass.
type parser struct {
	scanner
	module  *module
	version int // The version is 71 for PTX 7.1.
	target  int // The target is 80 for sm_80.

	variables     map[string]variable
	sharedBytes   uint64
	constantBytes uint64
}

// parse decodes PTX for a device of the given architecture, such as 90.
func parse(text string, architecture int) (*module, error) {
	p := &parser{
		scanner:   scanner{rest: text, line: 1},
		module:    &module{kernels: map[string]*kernel{}},
		variables: map[string]variable{},
	}
	p.next()
	p.header(architecture)
	for p.token != "" {
		external := p.accept(".extern")
		if !external {
			p.accept(".visible")
		}
		switch {
		case p.accept(".shared"):
			p.sharedVariable(external)
		case !external && p.accept(".const"):
			p.constantVariable()
		case !external && p.accept(".entry"):
			p.entry()
		default:
			p.failf("unknown directive %q", p.token)
		}
	}
	return p.module, p.err
}

// firstVersions gives the version of PTX that introduced each architecture.
var firstVersions = map[int]int{70: 60, 75: 63, 80: 70, 86: 71, 87: 74, 89: 78, 90: 78, 100: 86, 120: 87}

func (p *parser) header(architecture int) {
	p.expect(".version")
	if len(p.token) != 3 || !isDigit(p.token[0]) || p.token[1] != '.' || !isDigit(p.token[2]) {
		p.failf("expected a version, found %q", p.token)
		return
	}
	p.version = 10*int(p.token[0]-'0') + int(p.token[2]-'0')
	p.next()

	p.expect(".target")
	digits, hasPrefix := strings.CutPrefix(p.token, "sm_")
	target, err := strconv.Atoi(digits)
	switch {
	case !hasPrefix || err != nil || firstVersions[target] == 0:
		p.failf("unknown target %q", p.token)
	case target > architecture:
		p.failf("target sm_%d is higher than the device's sm_%d", target, architecture)
	}
	p.requireVersion(firstVersions[target], p.token)
	p.target = target
	p.next()

	p.expect(".address_size")
	p.expect("64")
}

func (p *parser) requireVersion(version int, feature string) {
	if p.version < version {
		p.failf("%s needs .version %d.%d", feature, version/10, version%10)
	}
}

// A declaration is what follows the state space in the declaration of a variable: ".align 8 .b64 name[4]".
type declaration struct {
	name      string
	dataType  dataType
	alignment uint64
	elements  uint64 // An array with empty brackets has no elements.
}

func (d declaration) bytes() uint64 {
	return d.elements * d.dataType.bytes()
}

func (p *parser) declaration() declaration {
	d := declaration{elements: 1}
	if p.accept(".align") {
		d.alignment = p.count(sharedBase)
		if d.alignment&(d.alignment-1) != 0 {
			p.failf("the alignment %d is no power of two", d.alignment)
		}
	}
	d.dataType = p.dataType()
	if d.dataType == pred {
		p.failf("only a register can be a predicate")
	}
	d.alignment = max(d.alignment, d.dataType.bytes(), 1)
	if p.accept(".ptr") {
		p.accept(".global")
		p.expect(".align")
		p.integer()
	}
	if _, exists := p.variables[p.token]; exists {
		p.failf("%s is declared twice", p.token)
	}
	d.name = p.identifier()
	if p.accept("[") {
		d.elements = 0
		if p.token != "]" {
			d.elements = p.count(math.MaxInt32)
		}
		p.expect("]")
	}
	return d
}

func alignUp(offset, alignment uint64) uint64 {
	return (offset + alignment - 1) / alignment * alignment
}

func (p *parser) sharedVariable(dynamic bool) {
	d := p.declaration()
	if dynamic != (d.elements == 0) {
		p.failf("shared array %s must either have a size or be .extern", d.name)
	}
	v := variable{space: sharedSpace, bytes: d.bytes(), dynamic: dynamic}
	if !dynamic {
		offset := alignUp(p.sharedBytes, d.alignment)
		v.address = sharedBase + offset
		p.sharedBytes = offset + v.bytes
	}
	if p.sharedBytes > driver.DefaultSharedBytes {
		p.failf("static shared memory exceeds %d bytes", driver.DefaultSharedBytes)
	}
	p.variables[d.name] = v
	p.expect(";")
}

func (p *parser) constantVariable() {
	d := p.declaration()
	p.constantBytes += d.bytes()
	if d.elements == 0 || p.constantBytes > maxConstantBytes {
		p.failf("constant %s must have a size, and all constants must fit %d bytes", d.name, maxConstantBytes)
		return
	}
	var data []byte
	if p.accept("=") {
		braced := p.accept("{")
		for more := true; more; more = p.accept(",") {
			word := binary.LittleEndian.AppendUint64(nil, p.literal(d.dataType))
			data = append(data, word[:d.dataType.bytes()]...)
		}
		if braced {
			p.expect("}")
		}
	}
	if uint64(len(data)) > d.bytes() {
		p.failf("constant %s has more values than its %d elements", d.name, d.elements)
		return
	}
	r := p.module.constants.add(d.bytes())
	r.write(r.base, append(data, make([]byte, int(d.bytes())-len(data))...))
	p.variables[d.name] = variable{space: constantSpace, address: r.base, bytes: r.size}
	p.expect(";")
}

func (p *parser) entry() {
	// A kernel's parameters and shared arrays go out of scope at its end.
	outerVariables := maps.Clone(p.variables)
	outerSharedBytes := p.sharedBytes
	defer func() {
		p.variables = outerVariables
		p.sharedBytes = outerSharedBytes
	}()

	if p.module.kernels[p.token] != nil {
		p.failf("kernel %s is defined twice", p.token)
	}
	k := &kernel{
		name:           p.identifier(),
		module:         p.module,
		valueSlots:     int(fixedValueSlots),
		predicateSlots: int(fixedPredicateSlots),
		immediates:     map[uint64]slot{},
		maxThreads:     maxThreadsPerBlock,
	}
	p.module.kernels[k.name] = k
	p.parameters(k)
	p.tuningDirectives(k)
	decodeBody(p, k)
	k.dynamicSharedLimit = driver.DefaultSharedBytes - k.staticSharedBytes
}

func (p *parser) parameters(k *kernel) {
	p.expect("(")
	for more := p.token != ")"; more; more = p.accept(",") {
		p.expect(".param")
		d := p.declaration()
		offset := alignUp(k.parameterBytes, d.alignment)
		p.variables[d.name] = variable{space: parameterSpace, address: offset, bytes: d.bytes()}
		k.parameterBytes = offset + d.bytes()
	}
	if k.parameterBytes > maxParameterBytes {
		p.failf("the parameters exceed %d bytes", maxParameterBytes)
	}
	p.expect(")")
}

func (p *parser) tuningDirectives(k *kernel) {
	for {
		switch {
		case p.accept(".maxntid"):
			threads := p.count(maxThreadsPerBlock)
			for dimension := 1; dimension < 3 && p.accept(","); dimension++ {
				threads *= p.count(maxThreadsPerBlock)
			}
			k.maxThreads = min(threads, maxThreadsPerBlock)
		case p.accept(".minnctapersm"), p.accept(".maxnreg"):
			p.count(math.MaxInt32)
		default:
			return
		}
	}
}
