package ndarray

import (
	"fmt"
	"strconv"
	"strings"
	"unsafe"

	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/sys/mapped"
)

// An array with more than mostPrinted elements shows only edgeItems at each end of an axis.
const mostPrinted, edgeItems = 1000, 3

// String returns the dtype, the shape and the elements, leaving out the middle of a large array.
func (a *Array) String() string {
	if !a.raw().Valid() {
		return "<nil>"
	}
	var text strings.Builder
	text.WriteString(a.DType().String() + a.raw().Dims().String())
	switch {
	case a.Size() == 0:
		return text.String() + " []"
	case len(a.raw().Dims()) > 1:
		text.WriteByte('\n')
	default:
		text.WriteByte(' ')
	}
	if err := a.formatAll(&text); err != nil {
		return "<" + err.Error() + ">"
	}
	return text.String()
}

func (a *Array) formatAll(text *strings.Builder) (err error) {
	defer mapped.Arm().Catch(&err)
	a.format(text, 0, a.raw().Base())
	return nil
}

func (a *Array) format(text *strings.Builder, axis int, at unsafe.Pointer) {
	dims := a.raw().Dims()
	if axis == len(dims) {
		text.WriteString(formatElement(at, a.DType()))
		return
	}
	separator := " "
	if inner := len(dims) - axis - 1; inner > 0 {
		separator = strings.Repeat("\n", min(inner, 2)) + strings.Repeat(" ", axis+1)
	}
	text.WriteByte('[')
	for i := 0; i < dims[axis]; i++ {
		if i > 0 {
			text.WriteString(separator)
		}
		if a.Size() > mostPrinted && i == edgeItems && dims[axis] > 2*edgeItems {
			text.WriteString("..." + separator)
			i = dims[axis] - edgeItems
		}
		a.format(text, axis+1, unsafe.Add(at, i*a.raw().Strides()[axis]*a.DType().Size()))
	}
	text.WriteByte(']')
}

func formatElement(at unsafe.Pointer, t DType) string {
	switch t {
	case F32, F64:
		return strconv.FormatFloat(strided.LoadFloat(at, dtype.Type(t)), 'g', -1, 8*t.Size())
	case F16, BF16:
		return strconv.FormatFloat(strided.LoadFloat(at, dtype.Type(t)), 'g', 5, 32)
	}
	return printers[t](at)
}

var printers = map[DType]func(unsafe.Pointer) string{
	I8: sprint[int8], I16: sprint[int16], I32: sprint[int32], I64: sprint[int64],
	U8: sprint[uint8], U16: sprint[uint16], U32: sprint[uint32], U64: sprint[uint64],
	Bool: sprint[bool], C64: sprint[complex64], C128: sprint[complex128],
}

func sprint[T Element](at unsafe.Pointer) string { return fmt.Sprint(*(*T)(at)) }
