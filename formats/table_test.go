package formats_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"math"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/ndarray"
)

const x = "(2, 3) [1.5 -2 3 4 0.25 6]"

func TestArraysFromPython(t *testing.T) {
	for name := range strings.FieldsSeq("fortran.npy npz:x compressed.npz savetxt.txt dense.mtx sparse.npz pandas.csv ogb.csv.gz german.csv safetensors:x safetensors:half f8.safetensors:x") {
		name, member, _ := strings.Cut(name, ":")
		if got := showArray(expect.Must(expect.Must(open(testdata("x." + name))).Array(member))); got != x {
			t.Errorf("%s gives %s, want %s", name, got, x)
		}
	}
}

var untidyTables = map[string][]string{
	"[] [] " + x: {"1.5 -2 3\n4 .25 6", "1,5;-2;3\n4;0,25;6", "1.5,-2,3,\r\n4,0.25,6,\r\n,,,"},
	"[007 a b] [p q] (3, 2) [1200.5 1 -3 0 2 1]": {
		"id,p,q\n007,1200.5,1\na,-3,0\nb,2,1",
		"Accounts\n\np\tID \tq\tremark\n1\u00a0200,5\t007\tTrue\tnew\n-3\ta\tFalse\t\n2\tb\ttrue\told",
		",node_id,p,q\n0,007,\"1,200.5\",1\n1,a,-3,0\n2,b,2,1\n3,Total,1199.5,2",
	},
	"[5 6] [2023 2024] (2, 2) [1 2 3 4]": {"id,2023,2024\n5,1,2\n6,3,4"},
	"[] [p] (0, 1) []":                   {"id,p"},
}

func TestUntidyTables(t *testing.T) {
	for want, files := range untidyTables {
		for _, content := range files {
			if got := showTable(readTable(content, formats.TableOptions{})); got != want {
				t.Errorf("%q gives %s, want %s", content, got, want)
			}
		}
	}
	long := strings.Repeat("0.125,", 40_000) + "1\n"
	if dims := expect.Must(readTable(long+long, formats.TableOptions{})).Values.Shape(); !slices.Equal(dims, []int{2, 40_001}) {
		t.Errorf("two long lines give the shape %v", dims)
	}
}

func TestTableOptions(t *testing.T) {
	type options = formats.TableOptions
	zero := 0.0
	for _, c := range []struct {
		content string
		options options
		want    string
	}{
		{"p,account,q\n1,a,2", options{IDColumn: "Account", Columns: []string{"q", "p"}}, "[a] [q p] (1, 2) [2 1]"},
		{"a,1\nb,2", options{IDColumn: "1"}, "[a b] [] (2, 1) [1 2]"},
		{"id,p,q\na,,1\nb,NA,2", options{Fill: &zero}, "[a b] [p q] (2, 2) [0 1 0 2]"},
		{"0,1,2\n3,4,5", options{TextOptions: formats.TextOptions{Header: formats.WithoutHeader}}, "[] [] (2, 3) [0 1 2 3 4 5]"},
		{"16777217", options{DType: ndarray.F64}, "[] [] (1, 1) [1.6777217e+07]"},

		{"id,p,q\na,,1\nb,3,2", options{}, `file: line 2: column "p" of "a" is blank; TableOptions.Fill gives such cells a value`},
		{"id,p\na,1\na,2", options{}, `file: line 3: column "id" has the id "a" a second time`},
		{"id,p\na,$1\nb,$2", options{}, `is not a number: "$1"`},
		{"account,p\na,1\nb,2", options{}, `file: line 2: column "account" is not a number: "a"; name it in TableOptions.IDColumn`},
		{"0,1,2\n3,4,5", options{}, "file: line 1 counts up from 0, so it may be column names or values; say which with TableOptions.Header"},
		{"1,x\n3,4\n5,6", options{}, `file: line 1: column 2 is not a number: "x"`},
		{"1e39", options{}, "too large for f32"},
		{"1", options{DType: ndarray.I32}, "want a float type"},
	} {
		if got := showTable(readTable(c.content, c.options)); !strings.Contains(got, c.want) {
			t.Errorf("%q gives %s, want %s", c.content, got, c.want)
		}
	}
}

func TestCSVKeepsNamesAsTextAndReadsBack(t *testing.T) {
	ids := []string{"=SUM(A1)", "+1", "-x", "@me", "'=y", "007", "7", "1e5", "a,\"b\"", "#tag", "two\nlines"}
	values := []float64{0.1, 1e300, -3, math.Inf(1), 1.0 / 3, 5e-324, 0, 1, 2, 3, 4}
	table := &formats.Table{Values: expect.Must(ndarray.From(values, len(ids), 1)), IDs: ids, IDColumn: "id", Columns: []string{"=p"}}
	var text strings.Builder
	expect.NoError(t, formats.WriteCSV(&text, table))
	if want := "id,'=p\n'=SUM(A1),0.1\n'+1,1e+300\n'-x,-3\n'@me,+Inf\n''=y,0.3333333333333333\n\"007\",5e-324\n7,0\n\"1e5\",1\n"; !strings.HasPrefix(text.String(), want) {
		t.Errorf("got %q, want it to start with %q", text.String(), want)
	}
	if got, want := showTable(readTable(text.String(), formats.TableOptions{DType: ndarray.F64})), showTable(table, nil); got != want {
		t.Errorf("read back %s, want %s", got, want)
	}
	table.IDs = ids[1:]
	expect.Error(t, formats.WriteCSV(&text, table), "10 ids")
}

func TestSafetensorsReadBack(t *testing.T) {
	theirs, arrays := expect.Must(open(testdata("x.safetensors"))), map[string]*ndarray.Array{"empty": expect.Must(ndarray.Zeros(ndarray.U8, 0, 3))}
	for _, name := range theirs.Members() {
		arrays[name] = expect.Must(expect.Must(theirs.Array(name)).Permute())
	}
	var file bytes.Buffer
	expect.NoError(t, formats.WriteSafetensors(&file, arrays, theirs.Metadata()))
	ours := expect.Must(open(file.String()))
	for name, want := range arrays {
		if got := expect.Must(ours.Array(name)); got.String() != want.String() {
			t.Errorf("%s is %v, want %v", name, got, want)
		}
	}
	if !reflect.DeepEqual(ours.Metadata(), map[string]string{"made": "here"}) {
		t.Errorf("the metadata is %v", ours.Metadata())
	}
}

func tensors(header, data string) string {
	return string([]byte{byte(len(header)), 0, 0, 0, 0, 0, 0, 0}) + header + data
}

// zipped returns an archive of one stored member, which claims the given size.
func zipped(name, content string, claimed uint64) string {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	member := expect.Must(w.CreateRaw(&zip.FileHeader{Name: name, CRC32: 1, CompressedSize64: uint64(len(content)), UncompressedSize64: claimed}))
	expect.Must(member.Write([]byte(content)))
	return expect.Must(&out, w.Close()).String()
}

var oneFloat = npy(1, header("<f4", "False", "(1,)"), "abcd")

var badArrays = map[string]string{
	"version is 4":                       npy(4, "", ""),
	"header is cut short":                "\x93NUMPY\x01\x00\x40\x00{",
	"header has 4294967295":              "\x93NUMPY\x02\x00\xff\xff\xff\xff",
	"not describe a plain":               npy(1, "{'descr': [('a', '<i4')], 'fortran_order': False, 'shape': (1,)}", ""),
	"Python objects":                     npy(1, header("|O", "False", "(1,)"), ""),
	`NumPy type "U3"`:                    npy(1, header("<U3", "False", "(1,)"), ""),
	"the shape (x)":                      npy(1, header("<f4", "False", "(x)"), ""),
	"negative":                           npy(1, header("<f4", "False", "(-1,)"), ""),
	"but its header promises 8000000000": npy(1, header("<f8", "False", "(1000000000,)"), ""),
	"but its header promises 1600000000": gzipped(npy(1, header("<f8", "False", "(200000000,)"), "")),
	"8 bytes of data":                    oneFloat + "more",
	"checksum":                           zipped("x.npy", oneFloat, uint64(len(oneFloat))),
	"claims 200000000 bytes":             zipped("x.npy", oneFloat, 2e8),
	"raise Options.MaxBytes":             zipped("x.npy", oneFloat, 1<<40),
	"save a spreadsheet as CSV":          zipped("sheet.xml", "", 0),
	"zip archive is damaged":             testdata("x.npz")[:200],
	"as a dense 100000 × 100000 matrix":  banner + "100000 100000 0",
	"safetensors header is damaged":      tensors(`{"x":{"dtype":"F32","shape":[1000000000],"data_offsets":[0,4000000000]}}`, "abcd"),
	"its rows have ids":                  "id,p\n1,5\n0,6",
}

func allocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestBadArraysAreRefusedBeforeAllocating(t *testing.T) {
	// Gzip members may follow one another.
	files := map[string]string{"expands beyond the limit of 268435456 bytes": strings.Repeat(gzipped(strings.Repeat("0 0\n", 1<<20)), 200)}
	for want, content := range badArrays {
		files[want] = content
	}
	for want, content := range files {
		if bytes := allocated(func() {
			file, err := open(content)
			if err == nil {
				_, err = file.Array("")
			}
			expect.Error(t, err, "file: ", want)
		}); bytes > 16<<20 {
			t.Errorf("%s: %d bytes were allocated", want, bytes)
		}
	}
}

func TestLimitsCanBeMoved(t *testing.T) {
	const sparse = "0 100000000"
	e := expect.Must(expect.Must(formats.FromBytes("file", []byte(sparse), formats.Options{MaxNodes: 2e8})).Edges(formats.EdgeOptions{}))
	if e.NumSrc != 100_000_001 {
		t.Errorf("got %d nodes", e.NumSrc)
	}
	_, err := formats.FromBytes("file", []byte(gzipped(sparse)), formats.Options{MaxBytes: 5})
	expect.Error(t, err, "limit of 5 bytes")
}

func TestNilAndZeroFiles(t *testing.T) {
	for _, file := range []*formats.File{nil, {}} {
		_, arrayErr := file.Array("")
		_, edgesErr := file.Edges(formats.EdgeOptions{})
		_, tableErr := file.Table(formats.TableOptions{})
		if got := fmt.Sprint(arrayErr, edgesErr, tableErr, file.Members(), file.Metadata(), file.Close()); strings.Count(got, "not opened") != 3 {
			t.Errorf("got %s", got)
		}
	}
}
