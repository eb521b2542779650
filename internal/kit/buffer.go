package kit

import (
	"sync"
	"unsafe"

	"github.com/edgewise/edgewise/internal/dtype"
)

// buffer is rows of elements. Its stride is in bytes.
type buffer struct {
	base                unsafe.Pointer
	rows, width, stride int
	// length is the number of elements in a caller's slice, or -1 for nil.
	length int
}

func (b *buffer) row(r int) unsafe.Pointer { return unsafe.Add(b.base, r*b.stride) }

// wordsFor leaves one spare, so that even an empty buffer has an address.
func wordsFor(t dtype.Type, elements int) int { return (elements*t.Size()+7)/8 + 1 }

func newBuffer(t dtype.Type, rows, width int) buffer {
	return over(make([]uint64, wordsFor(t, rows*width)), t, rows, width)
}

func over(words []uint64, t dtype.Type, rows, width int) buffer {
	return buffer{base: unsafe.Pointer(&words[0]), rows: rows, width: width, stride: width * t.Size()}
}

// spare keeps temporaries between calls. Fresh memory can cost as much as the pass that fills it.
var spare sync.Pool

// borrow returns rows of the wide type that hold rubbish, and last until recycle.
func (c *call) borrow(rows, width int) buffer {
	need := wordsFor(c.data.Wide(), rows*width)
	words, _ := spare.Get().(*[]uint64)
	if words == nil || len(*words) < need {
		fresh := make([]uint64, need)
		words = &fresh
	}
	c.borrowed = append(c.borrowed, words)
	return over(*words, c.data.Wide(), rows, width)
}

func (c *call) recycle() {
	for _, words := range c.borrowed {
		spare.Put(words)
	}
}
