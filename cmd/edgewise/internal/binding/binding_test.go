package binding

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/dataset"
	"github.com/edgewise/edgewise/cmd/edgewise/internal/signature"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/internal/workload"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
)

var fixtures = expect.Must(filepath.Abs("../signature/testdata"))

type files = map[string]string

const (
	// threeNodes has the four features that most fixtures take.
	threeNodes = "id,p,q,r,s\na,1,2,3,4\nb,5,6,7,8\nc,9,10,11,12\n"
	features   = "x: (3, 4) [1 2 3 4 5 6 7 8 9 10 11 12]"
	twoEdges   = "src,dst\na,b\nb,a\n"
)

func signatureOf(name string) *signature.Signature {
	return expect.Must(signature.Of(expect.Must(model.Load(filepath.Join(fixtures, name+".pt2")))))
}

// bind writes the files to a new working folder, and loads the data set in its folder "data" if there is one.
func bind(t *testing.T, name string, use Use, contents files, assignments ...string) (*Binding, error) {
	t.Chdir(t.TempDir())
	expect.Files(t, contents)
	path := "data"
	if _, err := os.Stat(path); err != nil {
		path = ""
	}
	catalog := expect.Must(dataset.Open(path, dataset.Options{}))
	t.Cleanup(func() { expect.NoError(t, catalog.Close()) })
	b, others, err := New(signatureOf(name), catalog, use, assignments)
	if err != nil {
		return nil, err
	}
	if len(others) > 0 {
		return nil, b.NoInput(others[0])
	}
	return b, b.Load()
}

func describe(a workload.Argument) string {
	if a.Graph != nil {
		src, dst := a.Graph.Edges()
		return fmt.Sprint(src, "->", dst)
	}
	return fmt.Sprint(a.Array.Shape(), " ", expect.Floats(a.Array))
}

func checkArguments(t *testing.T, b *Binding, batch *Batch, want ...string) {
	t.Helper()
	var got []string
	for _, a := range expect.Must(b.Arguments(batch)) {
		input := slices.IndexFunc(b.Inputs, func(in signature.Input) bool { return in.Name == a.Name })
		got = append(got, b.NameOf(input)+": "+describe(a))
	}
	if !slices.Equal(got, want) {
		t.Errorf("the arguments are\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestEachRoleGetsItsArgument(t *testing.T) {
	const edges = "edge_index: [0 1]->[1 0]"
	const inTwoGraphs = "id,p,q,r,s,graph_id\na,1,2,3,4,g\nb,5,6,7,8,g\nc,9,10,11,12,h\n"
	for name, c := range map[string]struct {
		model       string
		use         Use
		files       files
		assignments []string
		want        []string
	}{
		"a column of the edges": {
			model: "weighted",
			files: files{"data/nodes.csv": threeNodes, "data/edges.csv": "src,dst,weight\na,b,0.5\nb,a,2\n"},
			want:  []string{features, edges, "weight: (2) [0.5 2]"},
		},
		"an assignment in place of the data set's": {
			model:       "sage",
			files:       files{"data/nodes.csv": threeNodes, "data/edges.csv": twoEdges, "new.csv": "src,dst\nc,a\n"},
			assignments: []string{"edge_index=new.csv"},
			want:        []string{features, "edge_index: [2]->[0]"},
		},
		"the offsets of graphs": {
			model: "segments",
			files: files{"data/nodes.csv": inTwoGraphs, "data/edges.csv": twoEdges},
			want:  []string{features, edges, "starts: (3) [0 2 3]"},
		},
		"a count and a constant": {
			model:       "counted",
			files:       files{"data/nodes.csv": threeNodes, "data/edges.csv": twoEdges, "seven.txt": "7\n"},
			assignments: []string{"scale=seven.txt"},
			want:        []string{features, edges, "n: () [3]", "scale: () [7]"},
		},
		"node numbers for an embedding, and pairs": {
			model:       "embedding",
			files:       files{"data/nodes.csv": threeNodes, "data/edges.csv": twoEdges, "pairs.csv": "src,dst\nc,b\n"},
			assignments: []string{"edge_label_index=pairs.csv"},
			want:        []string{"n_id: (3) [0 1 2]", edges, "edge_label_index: (2, 1) [2 1]"},
		},
		"no pairs for a server": {
			model: "embedding",
			use:   WithoutPairs,
			files: files{"data/nodes.csv": threeNodes, "data/edges.csv": twoEdges},
			want:  []string{"n_id: (3) [0 1 2]", edges},
		},
	} {
		t.Run(name, func(t *testing.T) {
			b, err := bind(t, c.model, c.use, c.files, c.assignments...)
			expect.NoError(t, err)
			checkArguments(t, b, expect.Must(b.Whole()), c.want...)
		})
	}
}

func TestABatchTakesItsOwnRows(t *testing.T) {
	contents := files{"data/nodes.csv": threeNodes, "data/edges.csv": "src,dst,weight\na,b,0.5\nc,a,2\n"}
	b, err := bind(t, "weighted", InBatches, contents)
	expect.NoError(t, err)
	g := expect.Must(graph.New(2, []int{0}, []int{1}))
	batch := &Batch{Nodes: [][]int{{2, 0}}, Edges: [][]int{{1}}, Graphs: []*graph.Graph{g}}
	checkArguments(t, b, batch, "x: (2, 4) [9 10 11 12 1 2 3 4]", "edge_index: [0]->[1]", "weight: (1) [2]")
	if !b.HasEdgeColumns(0) {
		t.Error("the weights are no column of the edges")
	}
}

func TestAReusedBufferGivesWhatTakeDoes(t *testing.T) {
	const rows = 20
	whole := expect.Must(ndarray.Zeros(ndarray.F32, rows, 2, 3))
	expect.NoError(t, whole.FillUniform(1, -1, 1))
	random := rand.New(rand.NewPCG(1, 2))
	var buffer Buffer
	for range 50 {
		list := make([]int, 1+random.IntN(2*rows))
		for i := range list {
			list[i] = random.IntN(rows)
		}
		want := expect.Must(dataset.TakeOrFill(whole, list, 0))
		expect.Close(t, "the rows", expect.Must(buffer.take(whole, list)), want, 0)
	}
}

func TestInputsOfDictsGoByTheirKeys(t *testing.T) {
	s := signatureOf("recommender")
	want := []string{"user", "movie", "rates", "rev_rates", "edge_label_index"}
	if got := Names(s); !slices.Equal(got, want) {
		t.Errorf("the names are %q, want %q", got, want)
	}
	b := &Binding{Signature: s}
	for name, want := range map[string][]int{
		"x_dict_user": {0}, "Movie": {1}, "movie.x": {1}, "user__rates__movie": {2}, "x": {0, 1}, "item": nil,
	} {
		if got := b.inputsCalled(name); !slices.Equal(got, want) {
			t.Errorf("%s means the inputs %v, want %v", name, got, want)
		}
	}
}

func TestErrorsNameTheInput(t *testing.T) {
	loose := files{"x.csv": "p,q\n1,2\n3,4\n", "edges.csv": "src,dst\n0,1\n"}
	for want, arguments := range map[string]string{
		"want NAME=FILE":                        "sage x.csv",
		"the input x is given twice":            "sage x=x.csv x=x.csv",
		`there is no input "y"`:                 "sage y=x.csv",
		"--input x may be user or movie":        "recommender x=x.csv",
		"the input edge_index is missing":       "sage x=x.csv",
		"x has the shape [2 2], want [* 4]; it": "sage x=x.csv edge_index=edges.csv",
	} {
		words := strings.Fields(arguments)
		_, err := bind(t, words[0], AsGiven, loose, words[1:]...)
		expect.Error(t, err, want)
	}
}

func TestFitGivesAPortItsShapeAndType(t *testing.T) {
	fit := func(values []float64, dims []int, p model.Port) (*ndarray.Array, error) {
		c := &dataset.Column{Source: "file"}
		c.Values = expect.Must(ndarray.From(values, dims...))
		return Fit(c, p)
	}
	vector := model.Port{Name: "v", DType: ndarray.I64, Dims: []int{-1}}
	matrix := model.Port{Name: "m", DType: ndarray.F32, Dims: []int{-1, 1}}

	got := expect.Must(fit([]float64{1, 2}, []int{2, 1}, vector))
	if got.DType() != ndarray.I64 || describe(workload.Argument{Array: got}) != "(2) [1 2]" {
		t.Errorf("a table of one column gives %v%v", got.DType(), got.Shape())
	}
	got = expect.Must(fit([]float64{1, 2}, []int{2}, matrix))
	if got.DType() != ndarray.F32 || describe(workload.Argument{Array: got}) != "(2, 1) [1 2]" {
		t.Errorf("a vector gives %v%v", got.DType(), got.Shape())
	}

	_, err := fit([]float64{1.5}, []int{1}, vector)
	expect.Error(t, err, "file: v takes integers")
	_, err = fit([]float64{1e300}, []int{1}, matrix)
	expect.Error(t, err, "file: ", "f32")
}
