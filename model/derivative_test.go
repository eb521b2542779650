package model_test

import (
	"archive/zip"
	"bytes"
	"io"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/internal/testutil/race"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/tests/conformance"
)

// differentiableModels are the fixtures that detach nothing which changes their output, so that their derivatives
// agree with finite differences.
var differentiableModels = strings.Fields(`norms gcn_weighted gat_edges gatv2 transformer sage_layer_norm
	sage_max_normalised gin edge_conv pna nn_conv rgcn gated deeper_gcn equivariant crystal recurrences`)

// float32Type matches PyTorch's number for float32 in a graph.
var float32Type = regexp.MustCompile(`("dtype": |"as_scalar_type": )7\b`)

// loadInFloat64 loads an export as if the model had been converted with double(). Its weights keep their values.
func loadInFloat64(t *testing.T, path string) *model.Model {
	data := expect.Must(os.ReadFile(path))
	var converted bytes.Buffer
	w := zip.NewWriter(&converted)
	for _, member := range expect.Must(zip.NewReader(bytes.NewReader(data), int64(len(data)))).File {
		content := expect.Must(io.ReadAll(expect.Must(member.Open())))
		if strings.HasSuffix(member.Name, "models/model.json") {
			content = float32Type.ReplaceAll(content, []byte("${1}8"))
		}
		expect.Must(expect.Must(w.Create(member.Name)).Write(content))
	}
	expect.NoError(t, w.Close())
	path = filepath.Join(t.TempDir(), filepath.Base(path))
	expect.Files(t, map[string]string{path: converted.String()})
	return expect.Must(model.Load(path))
}

// modelFunction is a model in float64 as a function of its input x, with a direction in which to move x.
type modelFunction struct {
	*model.Model
	others       []model.Input
	x, direction *ndarray.Array
}

func newModelFunction(t *testing.T, name string) *modelFunction {
	path := filepath.Join("testdata", "torch2.13", name+".pt2")
	f := &modelFunction{Model: loadInFloat64(t, path)}
	for name, a := range conformance.Record(path, "graph.").Inputs {
		if a.DType() == ndarray.F32 {
			a = expect.Must(a.Convert(ndarray.F64))
		}
		if name == "x" {
			f.x = a
		} else {
			f.others = append(f.others, model.Array(name, a))
		}
	}
	f.direction = expect.Must(ndarray.ZerosLike(f.x))
	expect.NoError(t, f.direction.FillUniform(1, -1, 1))
	return f
}

func (f *modelFunction) output(s *autodiff.Scope) autodiff.Value {
	return f.Apply(s, append(f.others, model.Value("x", s.Arg(0)))...)
}

// loss is no sum of squares, which a norm would keep constant.
func (f *modelFunction) loss(s *autodiff.Scope) autodiff.Value {
	return f.output(s).Sin().Reshape(-1).Sum(0)
}

// slope returns the central differences of an array's elements along the direction.
func (f *modelFunction) slope(compute func(x *ndarray.Array) *ndarray.Array) []float64 {
	const step = 1e-6
	at := func(distance float64) []float64 {
		shift := expect.Must(f.direction.Mul(ndarray.Scalar(distance)))
		return expect.Floats(compute(expect.Must(f.x.Add(shift))))
	}
	slopes := at(step)
	for i, behind := range at(-step) {
		slopes[i] = (slopes[i] - behind) / (2 * step)
	}
	return slopes
}

func wantSlope(t *testing.T, got *ndarray.Array, want []float64) {
	t.Helper()
	largest := 0.0
	for _, slope := range want {
		largest = max(largest, math.Abs(slope))
	}
	if largest < 1e-4 || got.Size() != len(want) {
		t.Fatalf("got %d slopes for %d differences, of which the largest is %v", got.Size(), len(want), largest)
	}
	for i, slope := range expect.Floats(got) {
		if isNear := math.Abs(slope-want[i]) < 1e-6*largest; !isNear {
			t.Fatalf("element %d is %v, want %v", i, slope, want[i])
		}
	}
}

func eachDifferentiableModel(t *testing.T, test func(*testing.T, *modelFunction)) {
	names := differentiableModels
	if race.Enabled {
		names = names[1:3]
	}
	for _, name := range names {
		t.Run(name, func(t *testing.T) { test(t, newModelFunction(t, name)) })
	}
}

func TestForwardModeMatchesFiniteDifferences(t *testing.T) {
	eachDifferentiableModel(t, func(t *testing.T, f *modelFunction) {
		moving := autodiff.ArrayArg(f.x).Duplicated(f.direction)
		p, err := autodiff.Prepare(f.output, autodiff.Forward, []autodiff.Arg{moving}, autodiff.ConstantParameters())
		s := expect.Must(p, err).NewSession()
		tangent := expect.Must(ndarray.ZerosLike(expect.Must(s.Run(t.Context(), moving))))
		expect.NoError(t, s.Pushforward(t.Context(), tangent))

		want := f.slope(func(x *ndarray.Array) *ndarray.Array {
			return expect.Must(f.Run(t.Context(), append(f.others, model.Array("x", x))...))
		})
		wantSlope(t, tangent, want)
	})
}

func TestHessianVectorMatchesDifferencesOfGradients(t *testing.T) {
	eachDifferentiableModel(t, func(t *testing.T, f *modelFunction) {
		moving := autodiff.ArrayArg(f.x).Duplicated(f.direction)
		session := func(mode autodiff.Mode, arg autodiff.Arg) *autodiff.Session {
			p, err := autodiff.Prepare(f.loss, mode, []autodiff.Arg{arg}, autodiff.ConstantParameters())
			return expect.Must(p, err).NewSession()
		}
		second := session(autodiff.HessianVector, moving)
		expect.Must(second.Run(t.Context(), moving))
		products := expect.Must(second.HessianVector(t.Context()))

		first := session(autodiff.Reverse, autodiff.ArrayArg(f.x))
		want := f.slope(func(x *ndarray.Array) *ndarray.Array {
			expect.Must(first.Gradient(t.Context(), autodiff.ArrayArg(x)))
			return first.Shadow(0)
		})
		wantSlope(t, products[0], want)
	})
}
