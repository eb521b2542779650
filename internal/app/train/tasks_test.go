package train

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
)

// loadFiles returns the error's text in place of the notes, if there is one.
func loadFiles(t *testing.T, l Loader, files map[string]string) (d *Dataset, said string) {
	t.Chdir(t.TempDir())
	for name, content := range files {
		expect.NoError(t, os.WriteFile(name, []byte(content), 0o644))
	}
	l.Note = func(_ string, notes ...string) { said += strings.Join(notes, " ") }
	d, err := l.Load(".")
	if err != nil {
		return nil, err.Error()
	}
	return d, said
}

func pairsOf(d *Dataset, part Part, label float64) (pairs []pair) {
	labels := expect.Floats(d.Targets)
	for _, i := range *d.part(part) {
		if labels[i] == label {
			pairs = append(pairs, pair{d.src[i], d.dst[i]})
		}
	}
	return pairs
}

func edgesOf(v view) map[pair]bool {
	edges := map[pair]bool{}
	src, dst := v.graph.Edges()
	for i := range src {
		edges[pair{src[i], dst[i]}] = true
	}
	return edges
}

func TestHeldOutLinksPassNoMessages(t *testing.T) {
	d := expect.Must((&Loader{Task: Links}).Load(""))
	all := edgesOf(view{graph: d.Graph})
	for part := range numParts {
		seen := edgesOf(d.views[part])
		for other := range numParts {
			want := other == Training || other == Validation && part == Test
			for _, p := range pairsOf(d, other, 1) {
				if seen[p] != want || seen[pair{p.dst, p.src}] != want {
					t.Fatalf("%s's link %v is among the edges of %s: %v", other, p, part, !want)
				}
			}
		}
		negatives := pairsOf(d, part, 0)
		isBalanced := part == Training || len(negatives) == len(pairsOf(d, part, 1))
		if !isBalanced || slices.ContainsFunc(negatives, func(p pair) bool { return all[p] }) {
			t.Errorf("%s has %d negatives among %d pairs, or an edge among them", part, len(negatives), len(*d.part(part)))
		}
	}
}

func TestLayoutsOfLinks(t *testing.T) {
	const ring, x = "0 1\n1 2\n2 3\n3 4\n4 5\n5 0\n", "1\n2\n3\n4\n5\n6\n"
	for want, files := range map[string]map[string]string{
		"bce [{0 1} {3 4} {4 5} {5 0}] [{1 2}] [{0 3}] true": {
			"val_edges.txt": "1 2\n", "val_neg.txt": "0 3\n", "test_pos_edge_index.txt": "2 3\n",
		},
		"bce [{0 1}] [{1 2}] [{2 0}] false": {
			"edge_label_index.txt": "0 1\n0 2\n1 2\n2 0\n2 3\n3 0\n", "edge_label.txt": "1\n0\n1\n0\n1\n0\n",
			"split.csv": "train,val,test\n1,0,0\n1,0,0\n0,1,0\n0,1,0\n0,0,1\n0,0,1\n",
		},
		"mse [{0 1}] [] [] false": {
			"train_pairs.txt": "0 1 1\n0 2 4.5\n", "val_pairs.txt": "1 2 3\n", "test_pairs.txt": "2 3 2\n",
		},
		"only one of val and test": {"val_edges.txt": "1 2\n"},
		"dst[0] is 9":              {"val_edges.txt": "1 9\n", "test_edges.txt": "2 3\n"},
	} {
		files["edges.txt"], files["features.txt"] = ring, x
		d, got := loadFiles(t, Loader{Task: Links}, files)
		if d != nil {
			got = fmt.Sprintf("%s %v %v %v %v",
				d.Loss, pairsOf(d, Training, 1), pairsOf(d, Validation, 1), pairsOf(d, Validation, 0), d.lacksNegatives)
		}
		if !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestLayoutsOfGraphs(t *testing.T) {
	const batch = "[0 1 2 3] [0 0 1 1] ([0 3], [1 2])"
	for _, c := range []struct{ name, owners, want string }{
		{"batch.txt", "0\n0\n1\n2\n2\n", batch},
		{"graph_indicator.txt", "1\n1\n2\n3\n3\n", batch},
		{"ptr.txt", "0\n2\n3\n5\n", batch},
		{"batch.txt", "0\n1\n1\n2\n2\n", "edge 0 joins the graphs 0 and 1"},
		{"batch.txt", "0\n0\n1\n1\n1\n", "labels for 3"},
		{"batch.txt", "0\n0\n1\n2\n", "each of the 5 nodes"},
		{"graphs.txt", "", "0 files named batch.*"},
	} {
		d, got := loadFiles(t, Loader{Task: Graphs}, map[string]string{
			"edge_index.txt": "0 1\n4 3\n", "x.txt": "0\n1\n9\n2\n3\n", "y.txt": "0.5\n1\n2\n", c.name: c.owners,
		})
		if d != nil {
			b := expect.Must(newGraphTask(d, -1).batch(Training, []int64{0, 2}, 0))
			src, dst := b.graph.Edges()
			x := expect.Must(takeRows(new(room), d.Features, b.nodes))
			got = fmt.Sprintf("%v %v (%v, %v)", expect.Floats(x), b.owners, src, dst)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestTheLossFollowsFromTheLabelsAndTheWidth(t *testing.T) {
	for _, c := range []struct {
		answers
		width int
		want  string
	}{
		{answers{[]float64{0, 2, math.NaN()}, 1}, 3, "cross-entropy [0 2 -1]"},
		{answers{[]float64{0, 1, 1, 0}, 2}, 2, "cross-entropy [1 0]"},
		{answers{[]float64{0, 1, -1}, 1}, 1, "bce [] [0 1 NaN]"},
		{answers{[]float64{1, 1, 1, 0}, 2}, 2, "bce"},
		{answers{[]float64{0.5, 1}, 1}, 1, "mse"},
		{answers{[]float64{0.5, 1}, 1}, 2, "entry 0 is 0.5, want a whole number"},
		{answers{[]float64{1, 3}, 1}, 3, "the highest is 3, and the model has 3 classes"},
		{answers{[]float64{0.5, 1}, 2}, 3, "3 scores for each node, and they have 2 columns"},
	} {
		l := Loader{signature: builtIn, data: Dataset{Task: Nodes}}
		got := fmt.Sprint(l.setTargets(c.answers, c.width))
		if d := l.data; got == "<nil>" {
			got = fmt.Sprint(d.Loss, " ", d.Labels)
			if d.Targets != nil {
				got += fmt.Sprint(" ", expect.Floats(d.Targets))
			}
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%v: got %s, want %s", c.answers, got, c.want)
		}
	}
}

func TestMetrics(t *testing.T) {
	// Of the six pairs of a positive and a negative, three are in order and one is tied.
	binary := results{scores: []float64{-1, 2, 2, 3, 5, -2}, targets: []float64{0, 0, 1, 1, math.NaN(), 1}, width: 1}
	classes := results{scores: []float64{1, 0, 0, 1, 3, 1}, targets: []float64{0, 1, 1}, width: 2}
	for want, got := range map[string][]Metric{
		"[accuracy: 60.0% AUC: 0.5833]":                      binary.metrics(model.BCEWithLogits),
		"[mean squared error: 3.8 mean absolute error: 1.8]": binary.metrics(model.L1),
		"[AUC: 0.5000 accuracy: 66.7%]":                      classes.metrics(model.CrossEntropy),
	} {
		if fmt.Sprint(got) != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
}

func TestBalancedWeights(t *testing.T) {
	d := &Dataset{Loss: model.CrossEntropy, Labels: []int64{0, 0, 0, 1, 1}, Train: []int64{0, 1, 2, 3}}
	classes := expect.Must(Options{Balanced: true}.weightsFor(d, 2))
	d.Loss, d.Targets = model.BCEWithLogits, expect.Must(ndarray.From([]float32{0, 0, 0, 1, 1}, 5, 1))
	positives := expect.Must(Options{Balanced: true}.weightsFor(d, 1))
	if !slices.Equal(classes, []float64{2.0 / 3, 2}) || !slices.Equal(positives, []float64{3}) {
		t.Errorf("the classes get %v, and the positives %v", classes, positives)
	}
}
