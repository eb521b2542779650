package tensorfile

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"unsafe"
)

// This file turns a pickle into inert objects. A call is only ever recorded.

// ObjectKind says which fields of an [Object] matter.
type ObjectKind uint8

// The kinds of object.
const (
	// OtherObject is an object whose value does not matter, such as a float. True has the Number 1.
	OtherObject ObjectKind = iota
	NoneObject
	IntegerObject
	// TextObject is a str or bytes.
	TextObject
	// ListObject is a list or a tuple.
	ListObject
	// A DictObject's Items are its keys and values in turn.
	DictObject
	// A GlobalObject's Text is its module and name.
	GlobalObject
	// A CallObject records a call: Text names the function or class, and Items are the arguments.
	CallObject
	// A TensorObject of a subclass of Tensor has the subclass's name as its Text, and a State.
	TensorObject
)

// Object is a value in a pickle. Objects may be shared, and may form cycles.
type Object struct {
	Kind ObjectKind
	// IsData is true of an object that holds no weights, and so belongs to no state dict.
	IsData bool
	Text   string
	Number int
	Items  []*Object
	// State is the argument of __setstate__, or nil.
	State  *Object
	Tensor *Tensor
}

// unpickler leaves the meaning of calls and of persistent ids to its owner.
type unpickler struct {
	data    []byte
	stack   []*Object
	marks   []int
	memo    map[int]*Object
	err     error
	allow   func(global string) error
	call    func(global string, arguments []*Object) *Object
	persist func(id []*Object) *Object
}

var (
	errPickle  = errors.New("the pickle is damaged or cut short")
	irrelevant = new(Object)
)

func (u *unpickler) load() (*Object, error) {
	const mostSteps = 1 << 22
	u.memo = map[int]*Object{}
	for steps := 0; u.err == nil; steps++ {
		switch opcode := u.integer(1); {
		case steps > mostSteps:
			return nil, fmt.Errorf("the pickle has more than %d steps", mostSteps)
		case opcode == pickleStop:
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

// integer reads an integer of so many bytes, the least significant first.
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

// text shares the pickle's memory, since a NumPy array is one long text.
func (u *unpickler) text(lengthBytes int) *Object {
	data := u.take(u.integer(lengthBytes))
	return &Object{Kind: TextObject, Text: unsafe.String(unsafe.SliceData(data), len(data))}
}

func (u *unpickler) push(o *Object) { u.stack = append(u.stack, o) }

func (u *unpickler) popFrom(first int) []*Object {
	if first < 0 || first > len(u.stack) {
		u.fail(errPickle)
		return nil
	}
	items := append([]*Object(nil), u.stack[first:]...)
	u.stack = u.stack[:first]
	return items
}

func (u *unpickler) popToMark() []*Object {
	first := -1
	if last := len(u.marks) - 1; last >= 0 {
		first = u.marks[last]
		u.marks = u.marks[:last]
	}
	return u.popFrom(first)
}

func (u *unpickler) pop() *Object {
	top := u.top()
	u.stack = u.stack[:max(len(u.stack)-1, 0)]
	return top
}

func (u *unpickler) top() *Object {
	if len(u.stack) == 0 {
		u.fail(errPickle)
		return irrelevant
	}
	return u.stack[len(u.stack)-1]
}

// The next four methods each handle a group of opcodes, and report whether the opcode belongs to it.

func (u *unpickler) pushValue(opcode int) bool {
	signed := func(size int) *Object {
		unused := max(strconv.IntSize-8*size, 0)
		return &Object{Kind: IntegerObject, Number: u.integer(size) << unused >> unused}
	}
	switch opcode {
	case pickleBinInt1:
		u.push(&Object{Kind: IntegerObject, Number: u.integer(1)})
	case pickleBinInt2:
		u.push(&Object{Kind: IntegerObject, Number: u.integer(2)})
	case pickleBinInt:
		u.push(signed(4))
	case pickleLong1:
		u.push(signed(u.integer(1)))
	case pickleShortBinUnicode, pickleShortBinBytes, pickleShortBinString:
		u.push(u.text(1))
	case pickleBinUnicode, pickleBinBytes, pickleBinString, pickleLong4:
		u.push(u.text(4))
	case pickleBinUnicode8, pickleBinBytes8, pickleByteArray8:
		u.push(u.text(8))
	case pickleBinFloat:
		u.take(8)
		u.push(irrelevant)
	case pickleNone:
		u.push(&Object{Kind: NoneObject})
	case pickleNewTrue:
		u.push(&Object{Number: 1})
	case pickleNewFalse, pickleEmptySet:
		u.push(irrelevant)
	default:
		return false
	}
	return true
}

func (u *unpickler) collect(opcode int) bool {
	extend := func(items []*Object) {
		if top := u.top(); top.Kind == ListObject || top.Kind == DictObject {
			top.Items = append(top.Items, items...)
		}
	}
	switch opcode {
	case pickleMark:
		u.marks = append(u.marks, len(u.stack))
	case pickleEmptyDict:
		u.push(&Object{Kind: DictObject})
	case pickleEmptyList, pickleEmptyTuple:
		u.push(&Object{Kind: ListObject})
	case pickleTuple, pickleList, pickleFrozenSet:
		u.push(&Object{Kind: ListObject, Items: u.popToMark()})
	case pickleTuple1, pickleTuple2, pickleTuple3:
		u.push(&Object{Kind: ListObject, Items: u.popFrom(len(u.stack) - (1 + opcode - pickleTuple1))})
	case pickleAppend:
		extend(u.popFrom(len(u.stack) - 1))
	case pickleSetItem:
		extend(u.popFrom(len(u.stack) - 2))
	case pickleAppends, pickleSetItems, pickleAddItems:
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
	case pickleProto:
		u.take(1)
	case pickleFrame:
		u.take(8)
	case pickleBinPut:
		u.memo[u.integer(1)] = u.top()
	case pickleLongBinPut:
		u.memo[u.integer(4)] = u.top()
	case pickleMemoize:
		u.memo[len(u.memo)] = u.top()
	case pickleBinGet:
		recall(u.integer(1))
	case pickleLongBinGet:
		recall(u.integer(4))
	case picklePop:
		u.pop()
	case picklePopMark:
		u.popToMark()
	default:
		return false
	}
	return true
}

func (u *unpickler) construct(opcode int) bool {
	global := func(module, name string) {
		const longestName = 1 << 10
		if len(module)+len(name) > longestName {
			u.fail(errPickle)
			return
		}
		u.fail(u.allow(module + "." + name))
		u.push(&Object{Kind: GlobalObject, Text: module + "." + name})
	}
	switch opcode {
	case pickleGlobal:
		global(u.line(), u.line())
	case pickleStackGlobal:
		name := u.pop()
		global(u.pop().Text, name.Text)
	case pickleReduce, pickleNewObj:
		arguments := u.pop()
		u.push(u.call(u.pop().Text, arguments.Items))
	case pickleBuild:
		state := u.pop()
		if top := u.top(); top.Kind == CallObject {
			top.State = state
		}
	case pickleBinPersID:
		u.push(u.persist(u.pop().Items))
	default:
		return false
	}
	return true
}
