package formats_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/ndarray"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func npy(version byte, header, data string) *strings.Reader {
	length := string([]byte{byte(len(header)), 0, 0, 0})
	if version == 1 {
		length = length[:2]
	}
	return strings.NewReader("\x93NUMPY" + string([]byte{version, 0}) + length + header + data)
}

func header(descr, order, dims string) string {
	return fmt.Sprintf("{'descr': '%s', 'fortran_order': %s, 'shape': %s, }\n", descr, order, dims)
}

func TestReadNpy(t *testing.T) {
	for want, file := range map[string]*strings.Reader{
		"(2) [1 2]":            npy(1, header("<i2", "False", "(2,)"), "\x01\x00\x02\x00"),
		"(2) [256 3]":          npy(2, header(">i2", "False", "(2L,)"), "\x01\x00\x00\x03"),
		"(2, 3) [1 3 5 2 4 6]": npy(3, header("<i2", "True", "(2, 3)"), "\x01\x00\x02\x00\x03\x00\x04\x00\x05\x00\x06\x00"),
		"() [9]":               npy(1, header("<i2", "False", "()"), "\x09\x00"),
		"(0, 4) []":            npy(1, `{"shape":(0,4),"fortran_order":True,"descr":"<i2"}`, ""),
	} {
		a := must(formats.ReadNpy(file))
		if got := fmt.Sprint(a.Shape(), must(ndarray.Data[int16](a))); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestBadNpy(t *testing.T) {
	for want, file := range map[string]*strings.Reader{
		"not an npy file":          strings.NewReader("0 1\n"),
		"version is 4":             npy(4, "", ""),
		"header is cut short":      strings.NewReader("\x93NUMPY\x01\x00\x40\x00{"),
		"header has 4294967295":    strings.NewReader("\x93NUMPY\x02\x00\xff\xff\xff\xff"),
		"not describe a plain":     npy(1, "{'descr': [('a', '<i4')], 'fortran_order': False, 'shape': (1,)}", ""),
		"Python objects":           npy(1, header("|O", "False", "(1,)"), ""),
		`NumPy type "U3"`:          npy(1, header("<U3", "False", "(1,)"), ""),
		"the shape (x)":            npy(1, header("<f4", "False", "(x)"), ""),
		"negative":                 npy(1, header("<f4", "False", "(-1,)"), ""),
		"too large":                npy(1, header("<f8", "False", "(1000000000, 1000000)"), ""),
		"2 bytes of data, but its": npy(1, header("<f4", "False", "(1,)"), "ab"),
	} {
		if _, err := formats.ReadNpy(file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got error %v, want one with %q", err, want)
		}
	}
}

func TestWriteNpy(t *testing.T) {
	var file bytes.Buffer
	if err := formats.WriteNpy(&file, must(must(ndarray.From([]int16{1, 2, 3, 4}, 2, 2)).Permute())); err != nil {
		t.Fatal(err)
	}
	// These are the bytes that numpy.save writes.
	text := strings.TrimSpace(header("<i2", "False", "(2, 2)"))
	if want := fmt.Sprintf("\x93NUMPY\x01\x00\x76\x00%-117s\n\x01\x00\x03\x00\x02\x00\x04\x00", text); file.String() != want {
		t.Errorf("got %q, want %q", file.String(), want)
	}
	for _, a := range []*ndarray.Array{nil, must(ndarray.Zeros(ndarray.BF16, 1))} {
		if err := formats.WriteNpy(&file, a); err == nil {
			t.Errorf("wrote an array of shape %v and dtype %v", a.Shape(), a.DType())
		}
	}
}

func TestReadEdgeList(t *testing.T) {
	edges := must(formats.ReadEdgeList(strings.NewReader("\ufeff# a comment\r\n0\t1\r\n\n% another\n 2, 3\n4;5")))
	if !slices.Equal(edges.Src, []int64{0, 2, 4}) || !slices.Equal(edges.Dst, []int64{1, 3, 5}) {
		t.Errorf("got %v", edges)
	}
	for text, want := range map[string]string{"0 1\n2\n": "line 2 has 1 columns", "0 1 0.5": "3 columns", "0 -1": `"-1"`, "a b": `line 1 has "a"`} {
		if _, err := formats.ReadEdgeList(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got error %v, want one with %q", text, err, want)
		}
	}
}

func ExampleReadEdgeList() {
	edges, err := formats.ReadEdgeList(strings.NewReader("0 1\n2 1\n"))
	fmt.Println(edges.Src, edges.Dst, err)
	// Output: [0 2] [1 1] <nil>
}
