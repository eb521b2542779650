package formats_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/ndarray"
)

func npy(version byte, header, data string) string {
	length := string([]byte{byte(len(header)), 0, 0, 0})
	if version == 1 {
		length = length[:2]
	}
	return "\x93NUMPY" + string([]byte{version, 0}) + length + header + data
}

func header(descr, order, dims string) string {
	return fmt.Sprintf("{'descr': '%s', 'fortran_order': %s, 'shape': %s, }\n", descr, order, dims)
}

var goodNpy = map[string]string{
	"(2) [1 2]":            npy(1, header("<i2", "False", "(2,)"), "\x01\x00\x02\x00"),
	"(2) [256 3]":          npy(2, header(">i2", "False", "(2L,)"), "\x01\x00\x00\x03"),
	"(2, 3) [1 3 5 2 4 6]": npy(3, header("<i2", "True", "(2, 3)"), "\x01\x00\x02\x00\x03\x00\x04\x00\x05\x00\x06\x00"),
	"() [9]":               npy(1, header("<i2", "False", "()"), "\x09\x00"),
	"(0, 4) []":            npy(1, `{"shape":(0,4),"fortran_order":True,"descr":"<i2"}`, ""),
	"(2) [0 1]":            npy(1, header("|b1", "False", "(2,)"), "\x00\x07"),
}

func TestReadNpy(t *testing.T) {
	for want, content := range goodNpy {
		if got := showArray(expect.Must(expect.Must(open(content)).Array(""))); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestWriteNpy(t *testing.T) {
	var file bytes.Buffer
	expect.NoError(t, formats.WriteNpy(&file, expect.Must(expect.Must(ndarray.From([]int16{1, 2, 3, 4}, 2, 2)).Permute())))
	// These are the bytes that numpy.save writes.
	text := strings.TrimSpace(header("<i2", "False", "(2, 2)"))
	if want := fmt.Sprintf("\x93NUMPY\x01\x00\x76\x00%-117s\n\x01\x00\x03\x00\x02\x00\x04\x00", text); file.String() != want {
		t.Errorf("got %q, want %q", file.String(), want)
	}
	expect.Error(t, formats.WriteNpy(&file, nil), "nil")
	expect.Error(t, formats.WriteNpy(&file, expect.Must(ndarray.Zeros(ndarray.BF16, 1))), "no type for bf16")
}

func TestAMappedArrayNeedsNoMemory(t *testing.T) {
	if runtime.GOOS != "linux" || ^uint(0)>>32 == 0 {
		t.Skip("the test needs sparse files and 64 bits")
	}
	// The file has 4 GiB, all but its ends a hole.
	const rows, width, start = 1 << 20, 1 << 10, 128
	path := filepath.Join(t.TempDir(), "huge.npy")
	handle := expect.Must(os.Create(path))
	expect.Must(handle.WriteString(npy(1, fmt.Sprintf("%-118s", header("<f4", "False", fmt.Sprint("(", rows, ",", width, ")"))), "")))
	expect.Must(handle.WriteAt([]byte{0, 0, 0x80, 0x3f}, start+4*rows*width-4))
	expect.NoError(t, handle.Close())

	file := expect.Must(formats.Open(path, formats.Options{Map: true}))
	var a *ndarray.Array
	if bytes := allocated(func() { a = expect.Must(file.Array("")) }); bytes > 1<<20 {
		t.Errorf("opening the array allocated %d bytes", bytes)
	}
	expect.NoError(t, file.Close())
	if last := expect.Must(ndarray.At[float32](a, rows-1, width-1)); last != 1 || !a.IsReadOnly() {
		t.Errorf("the last element is %v, and read-only is %v", last, a.IsReadOnly())
	}
}
