package model_test

import (
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
)

func inMemory(path string) *formats.File {
	return expect.Must(formats.FromBytes(path, expect.Must(os.ReadFile(path)), formats.Options{}))
}

// trainable loads what testdata/training.py wrote.
func trainable(name string) *model.Trainable {
	return expect.Must(model.LoadTrainable(inMemory("testdata/training/" + name + ".pt2")))
}

func TestAStepIsPyTorchsWhicheverWayTheModelWasExported(t *testing.T) {
	weighted := model.TrainerConfig{Loss: model.CrossEntropy, Weights: []float64{0.5, 3, 1}}
	for name, config := range map[string]model.TrainerConfig{
		"normed_train": weighted, "normed_decomposed": weighted, "normed_eval": weighted,
		"decoder": {Loss: model.BCEWithLogits}, "pooled_mse": {Loss: model.MSE}, "pooled_l1": {Loss: model.L1},
	} {
		m := trainable(name)
		file := inMemory("testdata/training/" + name + ".safetensors")
		want := func(member string) *ndarray.Array { return expect.Must(file.Array(member)) }
		batch := model.Batch{Targets: want("targets")}
		trainer := expect.Must(m.NewTrainer(config))
		for _, port := range m.Inputs() {
			batch.Inputs = append(batch.Inputs, model.Array(port.Name, want("in."+port.Name)))
		}

		loss := expect.Must(trainer.Gradient(t.Context(), batch))
		expect.Close(t, name+"'s loss", expect.Must(ndarray.Full(ndarray.F32, loss)), want("loss"), 1e-5)
		for _, tensor := range m.Store().Names() {
			switch grad := trainer.Grad(m.Store().Tensor(tensor)); {
			case slices.Contains(file.Members(), "grad."+tensor):
				expect.Close(t, name+" "+tensor, grad, want("grad."+tensor), 1e-4)
			case slices.Contains(file.Members(), "after."+tensor):
				expect.Close(t, name+" "+tensor, m.Store().Tensor(tensor), want("after."+tensor), 1e-5)
			case grad != nil:
				t.Errorf("%s: %s has a gradient, and in PyTorch none", name, tensor)
			}
		}
		expect.Close(t, name+" in evaluation", expect.Must(m.Run(t.Context(), batch.Inputs...)), want("out"), 1e-4)
	}
}

// With a target of 0, the gradient of a column's scale is twice the mean of its masks' squares.
func TestDropoutIsOnInTrainingAlone(t *testing.T) {
	const rows, width, rate = 2000, 32, 0.25
	x := expect.Must(ndarray.Ones(ndarray.F32, rows, width))
	batch := model.Batch{Inputs: []model.Input{model.Array("x", x)}, Targets: expect.Must(ndarray.ZerosLike(x))}
	for _, name := range []string{"scaled_eval", "scaled_decomposed"} {
		m := trainable(name)
		trainer := expect.Must(m.NewTrainer(model.TrainerConfig{Loss: model.MSE}))
		var losses []float64
		for _, seed := range []uint64{1, 2, 1} {
			trainer.SetSeed(seed)
			losses = append(losses, expect.Must(trainer.Gradient(t.Context(), batch)))
		}
		sum := expect.Floats(expect.Must(trainer.Grad(m.Store().Tensor("scale")).Sum(0)))[0]
		if math.Abs(losses[0]-1/(1-rate)) > 0.01 || losses[0] == losses[1] || losses[0] != losses[2] ||
			math.Abs(sum-2*losses[2]) > 1e-4 {
			t.Errorf("%s: the losses are %v, and the gradients add up to %v", name, losses, sum)
		}
		expect.Close(t, name+" in evaluation", expect.Must(trainer.Scores(t.Context(), batch)), x, 0)
	}
}

// sampleFor returns a batch as a sampler makes it, or with its edges shuffled, and the same with sparse features.
func sampleFor(m *model.Trainable, isShuffled bool) (dense, sparse model.Batch) {
	const nodes, targets = 300, 6
	random := rand.New(rand.NewPCG(1, 2))
	src := make([]int, 5*nodes)
	dst := make([]int, 5*nodes)
	for i := range src {
		src[i], dst[i] = random.IntN(nodes), random.IntN(nodes)
	}
	sampler := graph.NewSampler(expect.Must(graph.New(nodes, src, dst)))
	g := expect.Must(sampler.Sample(random.Perm(nodes)[:targets], []int{3, 3}, 0))[0].Graph
	src, dst = g.Edges()
	if isShuffled {
		slices.Reverse(src)
		slices.Reverse(dst)
		g = expect.Must(graph.New(g.NumSrc(), src, dst))
	}

	dense.Rows = expect.Must(ndarray.From([]int64{0, 1, 2, 3, 4, 5}))
	dense.Targets = expect.Must(ndarray.Ones(ndarray.F32, targets, m.Outputs()[0].Dims[1]))
	sparse = dense
	for _, port := range m.Inputs() {
		in := model.Graph(port.Name, g)
		if port.Name != "edge_index" {
			port.Dims[0] = map[bool]int{false: g.NumSrc(), true: g.NumEdges()}[strings.HasPrefix(port.Name, "edge")]
			a := expect.Must(ndarray.Zeros(ndarray.F32, port.Dims...))
			in = model.Array(port.Name, expect.Must(expect.Must(a, a.FillUniform(1, 0.1, 1.9)).Convert(port.DType)))
			if port.Name == "x" {
				sparse.Sparse = entriesOf(a)
				dense.Inputs = append(dense.Inputs, model.Array("x", a))
				continue
			}
		}
		dense.Inputs = append(dense.Inputs, in)
		sparse.Inputs = append(sparse.Inputs, in)
	}
	return dense, sparse
}

func entriesOf(x *ndarray.Array) *model.Sparse {
	var rows, columns []int64
	for i := range x.Size() {
		rows = append(rows, int64(i/x.Shape()[1]))
		columns = append(columns, int64(i%x.Shape()[1]))
	}
	places := expect.Must(ndarray.From(append(rows, columns...), 2, x.Size()))
	return &model.Sparse{Name: "x", NumRows: x.Shape()[0], Places: places, Values: expect.Must(x.Reshape(-1))}
}

// All entries are listed, so the sparse features get the same dropout mask as the dense ones.
func TestTrimmingAndSparseFeaturesChangeNoGradient(t *testing.T) {
	takesSparse := map[string]bool{
		"training/dropping": true, "training/normed_train": true, "torch2.8/gin": true, "torch2.8/transformer": true,
		"torch2.8/sage_max_normalised": true, "torch2.8/light_gcn": false, "torch2.8/gcn_weighted": true,
	}
	for name, want := range takesSparse {
		m := expect.Must(model.LoadTrainable(inMemory(filepath.Join("testdata", name+".pt2"))))
		if m.TakesSparse("x") != want {
			t.Errorf("%s: TakesSparse is %v", name, !want)
			continue
		}
		plain := expect.Must(m.NewTrainer(model.TrainerConfig{Loss: model.MSE}))
		trimmed := expect.Must(m.NewTrainer(model.TrainerConfig{Loss: model.MSE, Trim: true}))
		for _, isShuffled := range []bool{false, true} {
			dense, sparse := sampleFor(m, isShuffled)
			expect.Must(plain.Gradient(t.Context(), dense))
			for _, batch := range map[bool][]model.Batch{false: {dense}, true: {dense, sparse}}[want] {
				expect.Must(trimmed.Gradient(t.Context(), batch))
				for _, tensor := range m.Store().Names() {
					if p := m.Store().Tensor(tensor); plain.Grad(p) != nil {
						expect.Close(t, name+" "+tensor, trimmed.Grad(p), plain.Grad(p), 1e-4)
					}
				}
			}
		}
	}
}

func TestARowThatNoEdgeReadsChangesNoGradient(t *testing.T) {
	m := trainable("by_degree")
	width := m.Inputs()[0].Dims[1]
	gradient := func(x *ndarray.Array, isSparse bool) *ndarray.Array {
		batch := model.Batch{Rows: array([]int64{0, 1}, 2), Targets: ones(2, 2)}
		batch.Inputs = []model.Input{model.Array("edge_index", array([]int64{0, 1, 1, 0}, 2, 2))}
		if isSparse {
			batch.Sparse = entriesOf(x)
		} else {
			batch.Inputs = append(batch.Inputs, model.Array("x", x))
		}
		trainer := expect.Must(m.NewTrainer(model.TrainerConfig{Loss: model.MSE}))
		expect.Must(trainer.Gradient(t.Context(), batch))
		return trainer.Grad(m.Store().Tensor("linear.weight"))
	}
	want := gradient(ones(2, width), false)
	for _, unread := range []float32{1, float32(math.NaN())} {
		x := array(append(slices.Repeat([]float32{1}, 2*width), slices.Repeat([]float32{unread}, width)...), 3, width)
		expect.Close(t, "the dense gradient", gradient(x, false), want, 1e-6)
		expect.Close(t, "the sparse gradient", gradient(x, true), want, 1e-6)
	}
}

func TestTrainersRefuseWhatDoesNotFit(t *testing.T) {
	m := trainable("dropping")
	_, err := m.NewTrainer(model.TrainerConfig{Loss: "hinge"})
	expect.Error(t, err, `the loss is "hinge"`)
	_, err = new(model.Trainable).NewTrainer(model.TrainerConfig{Loss: model.MSE})
	expect.Error(t, err, "nil")

	trainer := expect.Must(m.NewTrainer(model.TrainerConfig{Loss: model.CrossEntropy, Trim: true}))
	batch, _ := sampleFor(m, false)
	for want, change := range map[string][2][]int64{
		"beyond the classes":    {{0, 1}, {0, 3}},
		"differ in their rows":  {{0, 1}, {0}},
		"index 9999":            {{0, 9999}, {0, 1}},
		"index -1 from Batch.R": {{-1}, {0}},
	} {
		batch.Rows = expect.Must(ndarray.From(change[0]))
		batch.Targets = expect.Must(ndarray.From(change[1]))
		_, err := trainer.Gradient(t.Context(), batch)
		expect.Error(t, err, want)
	}
}
