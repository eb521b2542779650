package tensorfile

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
)

// This file turns a pickle into inert objects. A call is only ever recorded.

type objectKind uint8

const (
	// otherObject is one whose value does not matter, such as a float.
	otherObject objectKind = iota
	integerObject
	textObject
	listObject
	// A dict's items are its keys and values in turn.
	dictObject
	// A global's text is its module and name.
	globalObject
	tensorObject
)

type object struct {
	kind   objectKind
	text   string
	number int
	items  []*object
	tensor *Tensor
}

// unpickler leaves the meaning of calls and of persistent ids to its owner.
type unpickler struct {
	data    []byte
	stack   []*object
	marks   []int
	memo    map[int]*object
	err     error
	allow   func(global string) error
	call    func(global string, arguments []*object) *object
	persist func(id []*object) *object
}

var (
	errPickle  = errors.New("the pickle is damaged or cut short")
	irrelevant = new(object)
)

func (u *unpickler) load() (*object, error) {
	const mostSteps = 1 << 22
	u.memo = map[int]*object{}
	for steps := 0; u.err == nil; steps++ {
		switch opcode := u.integer(1); {
		case steps > mostSteps:
			return nil, fmt.Errorf("the pickle has more than %d steps", mostSteps)
		case opcode == '.':
			return u.pop(), u.err
		case !u.pushValue(opcode) && !u.collect(opcode) && !u.remember(opcode) && !u.construct(opcode):
			u.fail(fmt.Errorf("%w: it has the opcode %#x", errPickle, opcode))
		}
	}
	return nil, u.err
}

func (u *unpickler) fail(err error) {
	if u.err == nil {
		u.err = err
	}
}

func (u *unpickler) take(n int) []byte {
	if n < 0 || n > len(u.data) {
		u.fail(errPickle)
		return nil
	}
	taken := u.data[:n]
	u.data = u.data[n:]
	return taken
}

// integer reads one of so many bytes, the least significant first.
func (u *unpickler) integer(size int) (n int) {
	for i, b := range u.take(size) {
		n |= int(b) << (8 * i)
	}
	return n
}

func (u *unpickler) line() string {
	text := u.take(bytes.IndexByte(u.data, '\n'))
	u.take(1)
	return string(text)
}

func (u *unpickler) push(o *object) { u.stack = append(u.stack, o) }

func (u *unpickler) popFrom(first int) []*object {
	if first < 0 || first > len(u.stack) {
		u.fail(errPickle)
		return nil
	}
	items := append([]*object(nil), u.stack[first:]...)
	u.stack = u.stack[:first]
	return items
}

func (u *unpickler) popToMark() []*object {
	first := -1
	if last := len(u.marks) - 1; last >= 0 {
		first, u.marks = u.marks[last], u.marks[:last]
	}
	return u.popFrom(first)
}

func (u *unpickler) pop() *object {
	top := u.top()
	u.stack = u.stack[:max(len(u.stack)-1, 0)]
	return top
}

func (u *unpickler) top() *object {
	if len(u.stack) == 0 {
		u.fail(errPickle)
		return irrelevant
	}
	return u.stack[len(u.stack)-1]
}

// These four report whether the opcode is theirs.

func (u *unpickler) pushValue(opcode int) bool {
	signed := func(size int) *object {
		unused := max(strconv.IntSize-8*size, 0)
		return &object{kind: integerObject, number: u.integer(size) << unused >> unused}
	}
	text := func(size int) *object { return &object{kind: textObject, text: string(u.take(u.integer(size)))} }
	switch opcode {
	case 'K':
		u.push(&object{kind: integerObject, number: u.integer(1)})
	case 'M':
		u.push(&object{kind: integerObject, number: u.integer(2)})
	case 'J':
		u.push(signed(4))
	case 0x8a:
		u.push(signed(u.integer(1)))
	case 0x8c, 'C', 'U':
		u.push(text(1))
	case 'X', 'B', 'T', 0x8b:
		u.push(text(4))
	case 0x8d, 0x8e, 0x96:
		u.push(text(8))
	case 'G':
		u.take(8)
		u.push(irrelevant)
	case 'N', 0x88, 0x89, 0x8f:
		u.push(irrelevant)
	default:
		return false
	}
	return true
}

func (u *unpickler) collect(opcode int) bool {
	extend := func(items []*object) {
		if top := u.top(); top.kind == listObject || top.kind == dictObject {
			top.items = append(top.items, items...)
		}
	}
	switch opcode {
	case '(':
		u.marks = append(u.marks, len(u.stack))
	case '}':
		u.push(&object{kind: dictObject})
	case ']', ')':
		u.push(&object{kind: listObject})
	case 't', 'l', 0x91:
		u.push(&object{kind: listObject, items: u.popToMark()})
	case 0x85, 0x86, 0x87:
		u.push(&object{kind: listObject, items: u.popFrom(len(u.stack) - (opcode - 0x84))})
	case 'a':
		extend(u.popFrom(len(u.stack) - 1))
	case 's':
		extend(u.popFrom(len(u.stack) - 2))
	case 'e', 'u', 0x90:
		extend(u.popToMark())
	default:
		return false
	}
	return true
}

func (u *unpickler) remember(opcode int) bool {
	recall := func(key int) {
		if o := u.memo[key]; o != nil {
			u.push(o)
		} else {
			u.fail(errPickle)
		}
	}
	switch opcode {
	case 0x80: // This gives the protocol, and the next a frame's length.
		u.take(1)
	case 0x95:
		u.take(8)
	case 'q':
		u.memo[u.integer(1)] = u.top()
	case 'r':
		u.memo[u.integer(4)] = u.top()
	case 0x94:
		u.memo[len(u.memo)] = u.top()
	case 'h':
		recall(u.integer(1))
	case 'j':
		recall(u.integer(4))
	case '0':
		u.pop()
	case '1':
		u.popToMark()
	default:
		return false
	}
	return true
}

func (u *unpickler) construct(opcode int) bool {
	global := func(module, name string) {
		u.fail(u.allow(module + "." + name))
		u.push(&object{kind: globalObject, text: module + "." + name})
	}
	switch opcode {
	case 'c':
		global(u.line(), u.line())
	case 0x93:
		name := u.pop()
		global(u.pop().text, name.text)
	case 'R', 0x81:
		arguments := u.pop()
		u.push(u.call(u.pop().text, arguments.items))
	case 'b': // An object's state never has a tensor that matters.
		u.pop()
	case 'Q':
		u.push(u.persist(u.pop().items))
	default:
		return false
	}
	return true
}
