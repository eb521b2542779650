package train

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/binding"
	"github.com/edgewise/edgewise/cmd/edgewise/internal/dataset"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
)

// problemOfWidth is one on nodes, for a model with so many scores.
func problemOfWidth(width int) *Problem {
	s := stackSignature(Nodes)
	s.Outputs[0].Dims[1] = width
	return &Problem{Config: Config{Task: Nodes}, data: &binding.Binding{Signature: s, Catalog: new(dataset.Catalog)}}
}

func TestTheLossFollowsFromTheLabelsAndTheWidth(t *testing.T) {
	nan := math.NaN()
	for _, c := range []struct {
		values         []float64
		columns, width int
		want           string
	}{
		{[]float64{0, 2, nan}, 1, 3, "cross-entropy [0 2 -1]"},
		{[]float64{0, 1, 1, 0, nan, nan}, 2, 2, "cross-entropy [1 0 -1]"},
		{[]float64{0, 1, -1}, 1, 1, "bce [] [0 1 NaN]"},
		{[]float64{-1, 1, nan}, 1, 1, "bce [] [0 1 NaN]"},
		{[]float64{-1, 1, nan}, 1, 2, "cross-entropy [0 1 -1]"},
		{[]float64{1, 1, 1, 0}, 2, 2, "bce"},
		{[]float64{0.5, 1}, 1, 1, "mse"},
		{[]float64{0.5, 1}, 1, 2, "entry 0 is 0.5, want a whole number"},
		{[]float64{1, 3}, 1, 3, "the highest is 3, and the model has 3 classes"},
		{[]float64{0.5, 1}, 2, 3, "3 scores for each node, and they have 2 columns"},
	} {
		p := problemOfWidth(c.width)
		got := fmt.Sprint(p.setLabels(answers{values: slices.Clone(c.values), columns: c.columns}))
		if got == "<nil>" {
			got = fmt.Sprint(p.Loss, " ", p.classes)
			if p.targets != nil {
				got += fmt.Sprint(" ", expect.Floats(p.targets))
			}
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%v: got %s, want %s", c.values, got, c.want)
		}
	}
}

func TestLabelsAsTheyAreWritten(t *testing.T) {
	rare := strings.Repeat("fine\n", 97) + strings.Repeat("fraud\n", 3)
	for labels, want := range map[string]string{
		"b\na\nunknown\nNA\nb\n":                  "2 classes (a, b), 2 labels missing",
		"2\n1\nunknown\n1\n2\n":                   "2 classes (1, 2), 1 labels missing",
		"a b\nFraud\nfraud\n":                     `both "Fraud" and "fraud"`,
		strings.Repeat("0\n1\n", 6) + "about 1\n": `holds numbers, but also "about 1"`,
		"-1\n1\n1\n-1\n1\n":                       "2 classes (-1, 1)",
		"-1\n1\n0\n-1\n1\n":                       "2 classes, 2 labels missing",
		"1\n1\nNA\n1\n1\n":                        "only one class, 1",
		"NA\n1\nNA\n0\nNA\n":                      "has 2 labelled nodes, too few to split",
		rare:                                      "val has 1 of class 1",
		amounts(30) + "12,5 kg\n":                 `holds numbers, but also "12,5 kg"`,
	} {
		rows := strings.Split(strings.TrimSpace(labels), "\n")
		table := "id;p;label\n"
		for node, label := range rows {
			table += fmt.Sprintf("n%d;1;%s\n", node, label)
		}
		p, got := prepareFiles(t, "", files{"nodes.csv": table, "edges.csv": "src,dst\nn0,n1\n"}, Config{})
		if p != nil {
			held := dataset.Pick(p.classes, p.Parts[Validation])
			got = fmt.Sprintf("%v; val has %d of class 1", p, len(slices.DeleteFunc(held, func(class int64) bool {
				return class != 1
			})))
		}
		if !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func amounts(count int) (text string) {
	for i := range count {
		text += fmt.Sprintln(i)
	}
	return text
}

func TestASplitMayBePartial(t *testing.T) {
	for split, want := range map[string]string{
		"train train val test test train":  "[[0 1] [2] [3 4]]",
		"NA NA val test NA NA":             "[[0 1 4] [2] [3]]",
		"train train train test train NA":  "the split has no val",
		"train train train train val test": "test is empty, or has no node with a label",
	} {
		table := "id,p,label,split\n"
		for node, part := range strings.Fields(split) {
			table += fmt.Sprintf("%d,1,%s,%s\n", node, [...]string{"0", "1", "0", "1", "0", ""}[node], part)
		}
		p, got := prepareFiles(t, "", files{"nodes.csv": table, "edges.csv": "src,dst\n0,1\n"}, Config{})
		if p != nil {
			got += fmt.Sprint(p.Parts)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", split, got, want)
		}
	}
}

func TestMetrics(t *testing.T) {
	// Of the six pairs of a positive and a negative, three are in order and one is tied.
	binary := results{scores: []float64{-1, 2, 2, 3, 5, -2}, targets: []float64{0, 0, 1, 1, math.NaN(), 1}, width: 1}
	classes := results{scores: []float64{1, 0, 0, 1, 3, 1}, targets: []float64{0, 1, 1}, width: 2}
	oneClass := results{scores: []float64{0, 1, 0, 1}, targets: []float64{1, 1}, width: 2}
	const none = "none, since all its labels are of one class"
	for want, got := range map[string][]Metric{
		"[accuracy: 60.0% AUC: 0.5833]":                      binary.metrics(model.BCEWithLogits),
		"[mean squared error: 3.8 mean absolute error: 1.8]": binary.metrics(model.L1),
		"[AUC: 0.5000 accuracy: 66.7%]":                      classes.metrics(model.CrossEntropy),
		"[AUC: " + none + " accuracy: " + none + "]":         oneClass.metrics(model.CrossEntropy),
	} {
		if fmt.Sprint(got) != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
}

func TestBalancedWeights(t *testing.T) {
	p := problemOfWidth(2)
	p.Loss = model.CrossEntropy
	p.classes = []int64{0, 0, 0, 1, 1}
	p.Parts[Training] = []int{0, 1, 2, 3}
	classes := expect.Must(Options{Balanced: true}.weightsFor(p, 2))
	p.Loss = model.BCEWithLogits
	p.classes = nil
	p.targets = expect.Must(ndarray.From([]float32{0, 0, 0, 1, 1}, 5, 1))
	positives := expect.Must(Options{Balanced: true}.weightsFor(p, 1))
	if !slices.Equal(classes, []float64{2.0 / 3, 2}) || !slices.Equal(positives, []float64{3}) {
		t.Errorf("the classes get %v, and the positives %v", classes, positives)
	}
}
