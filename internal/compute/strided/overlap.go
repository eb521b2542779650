package strided

// Overlap reports whether a and b may share an element. It is exact for
// contiguous arrays and for slices of one matrix, and otherwise errs towards true.
func Overlap(a, b *Array) bool {
	if a.Size() == 0 || b.Size() == 0 {
		return false
	}
	if uintptr(a.base) > uintptr(b.base) {
		a, b = b, a
	}
	gap := uintptr(b.base) - uintptr(a.base)
	if gap >= a.extent(0) {
		return false
	}
	if len(a.dims) == 0 || len(b.dims) == 0 {
		return true
	}
	// Rows with a common pitch interleave, and miss each other if their columns do.
	pitch := uintptr(a.strides[0] * a.dtype.Size())
	if pitch == 0 || pitch != uintptr(b.strides[0]*b.dtype.Size()) {
		return true
	}
	shift := gap % pitch
	return shift < a.extent(1) || shift+b.extent(1) > pitch
}

// Same reports whether b, broadcast to a's shape, is element for element a itself.
func Same(a, b *Array) bool {
	for axis, n := range a.dims {
		if n > 1 && a.strides[axis] != b.BroadcastStride(axis, len(a.dims)) {
			return false
		}
	}
	return a.base == b.base && a.dtype == b.dtype
}

// extent returns the bytes from the first element to the end of the last, over the axes from the given one on.
func (a *Array) extent(axis int) uintptr {
	last := 0
	for i := axis; i < len(a.dims); i++ {
		last += (a.dims[i] - 1) * a.strides[i]
	}
	return uintptr((last + 1) * a.dtype.Size())
}
