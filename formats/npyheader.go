package formats

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/edgewise/edgewise/formats/internal/pickled"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/shape"
)

// The header is parsed here because npyio panics on damaged ones, and reads
// neither version 3 nor the long integers of Python 2.

const (
	npyMagic = "\x93NUMPY"
	// npyHeaderLimit is NumPy's own default.
	npyHeaderLimit = 10_000
)

var (
	descrPattern = regexp.MustCompile(`['"]descr['"]\s*:\s*['"]([<>|=]?)([^'"]*)['"]`)
	orderPattern = regexp.MustCompile(`['"]fortran_order['"]\s*:\s*(True|False)`)
	shapePattern = regexp.MustCompile(`['"]shape['"]\s*:\s*\(([^)]*)\)`)
)

type npyHeader struct {
	dtype              ndarray.DType
	dims               []int
	bigEndian, fortran bool
	// bytes is where the data starts.
	bytes int
}

// readNpyHeader makes sure that a file of the given size holds what its header promises.
func (f *File) readNpyHeader(r io.Reader, size int64) (npyHeader, error) {
	text, bytes, err := readNpyPreamble(r)
	if err != nil {
		return npyHeader{}, err
	}
	h, err := parseNpyHeader(text)
	if h.bytes = bytes; err != nil {
		return h, err
	}
	count, err := strided.Count(h.dims)
	if err != nil {
		return h, err
	}
	if promised, held := float64(count)*float64(h.dtype.Size()), size-int64(bytes); promised != float64(held) {
		return h, fmt.Errorf("it has %d bytes of data, but its header promises %.0f, for %v%v", held, promised, h.dtype, shape.Shape(h.dims))
	}
	return h, f.checkRows(h.dims)
}

func readNpyPreamble(r io.Reader) (header string, bytes int, err error) {
	var start [len(npyMagic) + 2]byte
	if _, err := io.ReadFull(r, start[:]); err != nil || string(start[:len(npyMagic)]) != npyMagic {
		return "", 0, errors.New("not an npy file")
	}
	var length [4]byte
	lengthBytes, known := map[byte]int{1: 2, 2: 4, 3: 4}[start[len(npyMagic)]]
	if !known {
		return "", 0, fmt.Errorf("npy version is %d, want 1 to 3", start[len(npyMagic)])
	}
	_, err = io.ReadFull(r, length[:lengthBytes])
	n := binary.LittleEndian.Uint32(length[:])
	if n > npyHeaderLimit {
		return "", 0, fmt.Errorf("the npy header has %d bytes, want at most %d", n, npyHeaderLimit)
	}
	text := make([]byte, n)
	if err == nil {
		_, err = io.ReadFull(r, text)
	}
	if err != nil {
		return "", 0, fmt.Errorf("the npy header is cut short: %w", err)
	}
	return string(text), len(start) + lengthBytes + len(text), nil
}

func parseNpyHeader(text string) (npyHeader, error) {
	descr, order, dims := descrPattern.FindStringSubmatch(text), orderPattern.FindStringSubmatch(text), shapePattern.FindStringSubmatch(text)
	if descr == nil || order == nil || dims == nil {
		return npyHeader{}, fmt.Errorf("the npy header %.80q does not describe a plain array", strings.TrimSpace(text))
	}
	h := npyHeader{bigEndian: descr[1] == ">", fortran: order[1] == "True"}
	t, known := pickled.NumPyTypes[descr[2]]
	h.dtype = ndarray.DType(t)
	switch {
	case descr[2] == "O":
		return h, errors.New("the array holds Python objects, want numbers")
	case !known:
		return h, fmt.Errorf("the array has the NumPy type %q, want numbers", descr[2])
	}
	for _, field := range strings.FieldsFunc(dims[1], func(r rune) bool { return r == ',' || r == ' ' }) {
		n, err := strconv.Atoi(strings.TrimSuffix(field, "L"))
		if err != nil {
			return h, fmt.Errorf("the npy header has the shape (%.80s)", dims[1])
		}
		h.dims = append(h.dims, n)
	}
	return h, nil
}

// encodeNpyHeader returns a version 1 header, padded so that the data is aligned.
func encodeNpyHeader(a *ndarray.Array) ([]byte, error) {
	descr := ""
	for code, t := range pickled.NumPyTypes {
		if ndarray.DType(t) == a.DType() {
			descr = code
		}
	}
	if descr == "" {
		return nil, fmt.Errorf("npy has no type for %v", a.DType())
	}
	dims := a.Shape().String()
	if len(a.Shape()) == 1 {
		dims = strings.Replace(dims, ")", ",)", 1)
	}
	const alignment, prefix = 64, len(npyMagic) + 4
	text := fmt.Sprintf("{'descr': '<%s', 'fortran_order': False, 'shape': %s, }", descr, dims)
	text += strings.Repeat(" ", -(prefix+len(text)+1)&(alignment-1)) + "\n"
	return append(binary.LittleEndian.AppendUint16([]byte(npyMagic+"\x01\x00"), uint16(len(text))), text...), nil
}
