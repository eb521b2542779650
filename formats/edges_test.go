package formats_test

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/ndarray"
)

const plainEdges, weightedEdges = "0>1 0>2 1>2 3>3", "0>1:0.5 0>2:-1 1>2:2 3>3:1250.25"

var untidyEdges = map[string][]string{
	plainEdges: {
		"0 1\n0 2\n1 2\n3 3\n",
		"\ufeff# Nodes: 9\r\n# FromNodeId\tToNodeId\r\n0\t1\r\n\r\n% more\r\n0 2\r\n  \r\n1\t2\r\n3\t3",
		"0,1\r0,2\r1,2\r3,3\r",
		"  0   1  # first\n0 2\n1 2\n3 3",
		"A graph of four nodes\n\n0 1\n0 2\n1 2\n3 3",
		"Citations, 2024\n\nciting,cited\n\"0\", \"1\"\n0.0,2.000e+00\n1,2\n3,3\n,\n",
		"sep=;\nTarget;Source;\n1;0;\n2;0;\n2;1;\n3;3;",
		"```\n0|1\n0|2\n1|2\n3|3\n```",
		"0 1 {}\n0 2 {}\n1 2 {}\n3 3 {}",
		"\xff\xfe0\x00,\x001\x00\n\x000\x00,\x002\x00\n\x001\x00,\x002\x00\n\x003\x00,\x003\x00",
		",0,1\n0,0,1\n1,0,2\n2,1,2\n3,3,3",
		"%matrixmarket MATRIX coordinate pattern general\n\n % note\n 4 4 4\n 1 2\n\n1 3\n2 3\n4 4",
	},
	weightedEdges: {
		"0 1 .5 1700000000\n0 2 -1 1700000001\n1 2 2 1700000002\n3 3 1.25025e3 1700000003",
		"0 1 0,5\n0 2 -1\n1 2 2\n3 3 1250,25",
		"Report;;\nBy:;me;\nfrom;to;cost\n0;1;0,5\n0;2;\u22121\n1;2;2\n3;3;1.250,25",
		"time,weight,src,dst\nnoon,0.5,0,1\nnoon,-1,0,2\n\"one,\ntwo\",2,1,2\nnoon,\"1,250.25\",3,3",
		"# w dst src\n0.5 1 0\n-1 2 0\n2 2 1\n1250.25 3 3",
	},
	"1>0:5 2>2:7 0>1:5": {"%%MatrixMarket matrix coordinate integer symmetric\n3 3 2\n2 1 5\n3 3 7"},
	"1>0:5 0>1:-5":      {"%%MatrixMarket matrix coordinate real skew-symmetric\n2 2 1\n2 1 5", "%%MatrixMarket matrix array real skew-symmetric\n2 2\n5"},
	"0>0:1 1>0:2 0>1:2": {"%%MatrixMarket matrix array real symmetric\n2 2\n1\n2\n0"},
	"":                  {"src,dst\n", "%%MatrixMarket matrix coordinate pattern general\n5 5 0\n"},
}

func TestUntidyFilesGiveTheSameEdges(t *testing.T) {
	for want, files := range untidyEdges {
		for _, content := range files {
			for _, stored := range []string{content, gzipped(content)} {
				if got := showEdges(readEdges(stored, formats.EdgeOptions{})); got != want {
					t.Errorf("%q gives %s, want %s", content, got, want)
				}
			}
		}
	}
}

// Rows beyond those that decide the layout take a faster path.
func TestLongFiles(t *testing.T) {
	const rows = 12_000
	cells := []string{"0.1", "-7", "123456789.012345", "0.1234567890123456789", "1e-3", "-0.0", "5.", "007", "99999999999999.9"}
	for _, style := range []string{"%d,%d,%s\n", "%d %d %s\r\n", "%d\t%d\t%s\r", "%d; %d;%s\n"} {
		var text strings.Builder
		for i := range rows {
			fmt.Fprintf(&text, style, i, rows-i, cells[i%len(cells)])
		}
		e := expect.Must(readEdges(text.String(), formats.EdgeOptions{}))
		for i, weight := range expect.Must(e.Weights()) {
			if want := expect.Must(strconv.ParseFloat(cells[i%len(cells)], 64)); e.Src[i] != i || e.Dst[i] != rows-i || math.Float64bits(weight) != math.Float64bits(want) {
				t.Fatalf("%q: edge %d is %d>%d:%v, want the weight %v", style, i, e.Src[i], e.Dst[i], weight, want)
			}
		}
		if len(e.Src) != rows || e.NumSrc != rows+1 {
			t.Errorf("%q gives %d edges and %d nodes", style, len(e.Src), e.NumSrc)
		}
		for want, last := range map[string]string{`is "01"`: "0" + fmt.Sprintf(style, 1, 1, "1"), "the ids ask for": fmt.Sprintf(style, 1, 1<<30, "1")} {
			_, err := readEdges(text.String()+last, formats.EdgeOptions{})
			expect.Error(t, err, fmt.Sprint("line ", rows+1, ":"), want)
		}
	}
}

func TestEdgesFromPython(t *testing.T) {
	for want, names := range map[string]string{
		plainEdges: "columns.npy transposed.npy",
		weightedEdges: "csr.npz csc.npz coo.npz mtx pyg.npz ends.npz savetxt.txt pandas.csv " +
			"bsr.npz dense.npy networkx.txt graphml",
	} {
		for name := range strings.FieldsSeq(names) {
			for _, stored := range []string{testdata("edges." + name), gzipped(testdata("edges." + name))} {
				if got := showEdges(readEdges(stored, formats.EdgeOptions{})); got != want {
					t.Errorf("%s gives %s, want %s", name, got, want)
				}
			}
		}
	}
}

func saved[T ndarray.Element](values []T, dims ...int) string {
	var file bytes.Buffer
	return expect.Must(&file, formats.WriteNpy(&file, expect.Must(ndarray.From(values, dims...)))).String()
}

func TestEdgeOptions(t *testing.T) {
	type options = formats.EdgeOptions
	nine, square := 9.0, saved([]int64{0, 1, 2, 3}, 2, 2)
	text := func(h formats.Header) options {
		return options{Relabel: true, TextOptions: formats.TextOptions{Header: h}}
	}
	for _, c := range []struct {
		content string
		options options
		want    string
	}{
		{"007,7\n7,Jose\u0301\nJosé,\"a \"\"b\"\"\"", options{Relabel: true}, `007>7 7>José José>a "b"`},
		{"New York,Los Angeles\nLos Angeles,San Jose", options{Relabel: true}, "New York>Los Angeles Los Angeles>San Jose"},
		{"who,whom,sum\na,b,1\nb,c,2", options{Relabel: true, SrcColumn: "Whom", DstColumn: "who"}, "b>a:1 c>b:2"},
		{"who,whom\na,b\nb,c", text(formats.WithHeader), "a>b b>c"},
		{"x,y\na,b\nb,c", text(formats.WithoutHeader), "x>y a>b b>c"},
		{"9 9 3\n0 1 2", options{TextOptions: formats.TextOptions{Header: formats.WithHeader}, SrcColumn: "1", DstColumn: "2"}, "0>1:2"},
		{"5 6 7 8\n1 2 3 4", options{SrcColumn: "4", DstColumn: "1", WeightColumn: "2"}, "8>5:6 4>1:2"},
		{"0,1,\n1,2,NaN\n2,0,n/a\n0,0,1", options{Fill: &nine}, "0>1:9 1>2:9 2>0:9 0>0:1"},
		{"0;1;1.234", options{TextOptions: formats.TextOptions{Decimal: ','}}, "0>1:1234"},
		{square, options{Axis: formats.EdgePerRow}, "0>1 2>3"},
		{square, options{Axis: formats.EdgePerColumn}, "0>2 1>3"},
		{saved([]int64{1 << 30, 5, 5, 9, 9, 9}, 3, 2), options{Relabel: true}, "1073741824>5 5>9 9>9"},

		{square, options{}, "file: the array is 2 × 2, so its edges may be its rows or its columns; say which with EdgeOptions.Axis"},
		{"who,whom\na,b\nb,c", options{Relabel: true}, `file: the first row has "who" and "whom", which may be column names or nodes; say which with EdgeOptions.Header`},
		{"a,b,oops\nb,c,2\nc,a,3", options{Relabel: true}, `file: the columns are a, b, oops; choose among them with EdgeOptions.SrcColumn and EdgeOptions.DstColumn`},
		{"src,dst\n#go,#zig\na,b", options{Relabel: true}, `file: line 2 starts with "#go", which may be a comment or a name; put it in quotes, or a space after the #`},
		{"src,dst\n0,1", options{SrcColumn: "payer"}, `file: EdgeOptions.SrcColumn is "payer", but the columns are src, dst`},
	} {
		if got := showEdges(readEdges(c.content, c.options)); got != c.want {
			t.Errorf("%q gives %s, want %s", c.content, got, c.want)
		}
	}
}

func TestRelabelSortsNumbersByValue(t *testing.T) {
	e := expect.Must(readEdges("b 10\n9 007\n7 B\n10 9", formats.EdgeOptions{Relabel: true, TextOptions: formats.TextOptions{Header: formats.WithoutHeader}}))
	if want := []string{"007", "7", "9", "10", "B", "b"}; !slices.Equal(e.IDs, want) || e.NumSrc != 6 {
		t.Errorf("got %q, want %q", e.IDs, want)
	}
}

const banner = "%%MatrixMarket matrix coordinate real general\n"

var badEdges = map[string]string{
	"the file is empty":                           "",
	"the file has no rows":                        "# nothing\n",
	"have one column":                             "1\n2\n",
	`line 2: column 2 is "x"`:                     "0 1\n1 x\n2 3",
	`line 1: column 2 is "x"`:                     "0 x\n1 2\n2 3",
	`line 1: column 1 is "-1"`:                    "-1 1",
	`is "1.5", want a node number`:                "0 1\n1.5 2",
	`is "007", want a node number`:                "0 1\n007 2",
	`is "0x10"`:                                   "0 1\n1 1\n0x10 2",
	`is "9007199254740993000.0"`:                  "0 1\n9007199254740993000.0 2",
	`line 3: column "dst" is blank`:               "src,dst\n0,1\n1,\n2,3",
	"line 1 has 1 columns, want 2":                "3\n0 1\n1 2",
	"line 3 has 3 columns, want 2":                "0 1\n1 2\n2 3 4\n3 4",
	"line 2: a quote is never closed":             "0,1\n1,\"2\n2,3",
	"line 2: the ids ask for 1000000001 nodes":    "0 1\n1 1000000000",
	"the columns are id, payer, payee, fee":       "id,payer,payee,fee\n0,1,2,3",
	"it is a Parquet file; to read those, import": "PAR1\x15\x00",
	"NUL bytes":                                   "0\x00 \x001\x00",
	"gzip data is damaged or cut short":           gzipped("0 1\n1 2\n")[:25],
	"ends after 1 of the 1000000000 entries":      banner + "2 2 1000000000\n1 1 1",
	"line 4: there are more than the 1 entries":   banner + "2 2 1\n1 1 1\n2 2 2",
	`line 3: the row is "0", want from 1 to 2`:    banner + "2 2 1\n0 1 1",
	"line 3: the entry has 2 numbers, want 3":     banner + "2 2 1\n1 1",
	"line 2: want the matrix's size":              banner + "2 2\n",
	"the ids ask for 2000000000 nodes":            banner + "2000000000 1 0\n",
	`the banner says "complex"`:                   "%%MatrixMarket matrix coordinate complex general\n",
	"cannot be symmetric":                         "%%MatrixMarket matrix coordinate real symmetric\n2 3 0",
	"shape (3, 3), want (2, edges) or":            saved(make([]int32, 9), 3, 3),
	"entry 1 of the destinations is 0.5":          saved([]float32{0, 1, 2, 0, 0.5, 1}, 2, 3),
	"entry 0 of the sources is -1":                saved([]int8{-1, 1}, 1, 2),
	"the members objects, words, x; choose one":   testdata("x.npz"),
}

func TestBadEdgesNameTheFileTheLineAndTheReason(t *testing.T) {
	for want, content := range badEdges {
		_, err := readEdges(content, formats.EdgeOptions{})
		expect.Error(t, err, "file: ", want)
	}
}

func TestBadWeightsAreReportedToThoseWhoAsk(t *testing.T) {
	for want, content := range map[string]string{
		`line 2: column 3 is not a number: "(4)"`:       "0 1 2\n1 2 (4)\n2 3 1",
		"line 2: column 3 is blank; EdgeOptions.Fill":   "0,1,2\n1,2,\n2,3,1",
		`is "1,234", whose mark may be decimal`:         "0\t1\t1,234\n1\t2\t5",
		`is "1.234", whose mark may be decimal`:         "0;1;1.234\n1;2;5",
		`is "2,5", but the file's decimal mark is '.'`:  "0;1;0.5\n1;2;2,5",
		"EdgeOptions.WeightColumn chooses among the co": "src,dst,a,b\n0,1,2,3",
	} {
		_, err := expect.Must(readEdges(content, formats.EdgeOptions{})).Weights()
		expect.Error(t, err, "file: ", want)
	}
	if _, err := expect.Must(readEdges("0 1", formats.EdgeOptions{})).Weights(); !errors.Is(err, formats.ErrNoWeights) {
		t.Errorf("got error %v, want ErrNoWeights", err)
	}
}

func TestGuessesAreNoted(t *testing.T) {
	for want, content := range map[string]string{
		"line 1 was skipped as a title": "My little graph\n0 1\n1 2",
		"looks like the graph's size":   "4 3\n0 1\n1 2\n2 3",
	} {
		if notes := fmt.Sprint(expect.Must(readEdges(content, formats.EdgeOptions{})).Notes); !strings.Contains(notes, want) {
			t.Errorf("%q has the notes %s, want %q", content, notes, want)
		}
	}
}

func TestPublicFiles(t *testing.T) {
	for name, want := range map[string]string{
		"wiki-Vote.txt": "8298 8298 103689 0", "karate.mtx": "34 34 156 0", "west0067.mtx": "67 67 294 34.3087486", "lp_afiro.mtx": "27 51 102 44.37",
	} {
		file := expect.Must(formats.Open(expect.Shared(t, "data/files/"+name), formats.Options{}))
		e, sum := expect.Must(file.Edges(formats.EdgeOptions{})), 0.0
		weights, _ := e.Weights()
		for _, w := range weights {
			sum += w
		}
		if got := fmt.Sprint(e.NumSrc, e.NumDst, len(e.Src), math.Round(sum*1e7)/1e7); got != want {
			t.Errorf("%s gives %s, want %s", name, got, want)
		}
		if name == "wiki-Vote.txt" && len(expect.Must(file.Edges(formats.EdgeOptions{Relabel: true})).IDs) != 7115 {
			t.Error("wiki-Vote.txt does not have 7115 ids")
		}
		expect.NoError(t, file.Close())
	}
	file := expect.Must(formats.Open(expect.Shared(t, "data/files/win64python2.npy"), formats.Options{}))
	if got := showArray(expect.Must(file.Array(""))); got != "(2) [1 1]" || file.Close() != nil {
		t.Errorf("win64python2.npy gives %s", got)
	}
}
