package sweep

import (
	"math"
	"slices"
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/core/godebug"
	"github.com/edgewise/edgewise/internal/core/half"
	"github.com/edgewise/edgewise/internal/core/index"
)

// Element is a type that an array may have.
type Element interface {
	float32 | float64 | int64 | half.BF16
}

// slot is memory that arrays with separate lives take in turn.
type slot struct {
	memory []byte
	// arrays lists the slices that point into the memory. Only their headers matter, and so not their types.
	arrays []*[]byte
}

func sizeOf[T Element]() int { return int(unsafe.Sizeof(T(0))) }

func baseOf[T Element](array []T) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(array)) }

// Elements returns the elements that some bytes hold.
func Elements[T Element](bytes []byte) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(bytes))), len(bytes)/sizeOf[T]())
}

// Provide gives an array a shape, and the memory of a slot. The array holds rubbish.
func Provide[T Element](r Runner, array *[]T, number int, shape ...int) {
	s := r.state()
	bytes := s.count(shape) * sizeOf[T]()
	for len(s.slots) <= number {
		s.slots = append(s.slots, slot{})
	}
	home := &s.slots[number]
	if len(home.memory) < bytes || home.memory == nil {
		home.grow(bytes, *array != nil)
	}
	if header := (*[]byte)(unsafe.Pointer(array)); *array == nil && !slices.Contains(home.arrays, header) {
		home.arrays = append(home.arrays, header)
	}
	*array = Elements[T](home.memory[:bytes])
}

// grow takes the old memory from the arrays whose lives have ended. An array that has grown once will grow again.
func (s *slot) grow(bytes int, hasGrown bool) {
	for _, array := range s.arrays {
		*array = nil
	}
	if hasGrown {
		bytes += bytes / 4
	}
	s.memory = allocate(max(bytes, index.LeastRoom*sizeOf[int64]()))
}

// allocate returns zeros that start on a cache line.
func allocate(bytes int) []byte {
	memory := abi.Aligned(bytes)
	if pages := godebug.HugePages(memory); pages != nil {
		adviseHugePages(pages)
	}
	return memory
}

// adviseHugePages is replaced by the generator, since only Linux has the call.
func adviseHugePages([]byte) {}

// Allocate is Provide for a constant, which gets memory of its own.
func Allocate[T Element](r Runner, array *[]T, shape ...int) {
	*array = Elements[T](allocate(r.state().count(shape) * sizeOf[T]()))
}

// count returns the number of elements in a shape, or 0 if the run has failed.
func (s *State) count(shape []int) int {
	count := 1
	for _, length := range shape {
		s.demand(length >= 0)
		product, err := flow.Times(count, length)
		s.Check(err)
		count = product
	}
	if s.err != nil {
		return 0
	}
	return count
}

// Part returns so many of an array's elements, or none if they reach beyond the array.
func Part[T Element](array []T, offset, count int) []T {
	if offset < 0 || count < 0 || count > len(array)-offset {
		return nil
	}
	return array[offset : offset+count]
}

// From returns an array's elements from an offset on, or none if the offset lies beyond the array.
func From[T Element](array []T, offset int) []T { return Part(array, offset, len(array)-offset) }

// Scalar returns the element of an array that has only one. After an error, the array has none.
func Scalar(array []int64) int64 {
	if len(array) == 0 {
		return 0
	}
	return array[0]
}

// Length is Scalar for a length that the data decide. What is beyond an int is too large for any array, too.
func Length(array []int64) int { return int(min(max(Scalar(array), math.MinInt), math.MaxInt)) }
