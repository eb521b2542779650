package model_test

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/tests/conformance"
)

// The programs of this file and PyTorch's results come from testdata/semantics.py.

func onEachInstructionSet(t *testing.T, test func(t *testing.T)) {
	t.Run("vector", test)
	t.Run("portable", func(t *testing.T) {
		t.Setenv("EDGEWISE_ISA", "generic")
		test(t)
	})
}

// recordedAs returns a program's recorded arrays whose names start with the prefix.
func recordedAs(program, prefix string) map[string]*ndarray.Array {
	file := expect.Must(formats.Open("testdata/semantics/"+program+".safetensors", formats.Options{}))
	arrays := map[string]*ndarray.Array{}
	for _, member := range file.Members() {
		if name, isWanted := strings.CutPrefix(member, prefix); isWanted {
			arrays[name] = expect.Must(file.Array(member))
		}
	}
	return expect.Must(arrays, file.Close())
}

func inputsOf(program string) []model.Input {
	return arraysOf(conformance.Recorded{Inputs: recordedAs(program, "in.")})
}

func isFloat(t ndarray.DType) bool { return dtype.Type(t).IsFloat() }

func integersOf(a *ndarray.Array) []int64 {
	return expect.Must(ndarray.Data[int64](expect.Must(a.Convert(ndarray.I64))))
}

// wantSame holds each float to a tolerance that is relative to that float alone, and each integer to none.
func wantSame(t *testing.T, name string, got, want *ndarray.Array, tolerance float64) {
	t.Helper()
	if got == nil || !slices.Equal(got.Shape(), want.Shape()) {
		t.Errorf("%s is %v, want the shape %v", name, got, want.Shape())
		return
	}
	if !isFloat(want.DType()) {
		if !slices.Equal(integersOf(got), integersOf(want)) {
			t.Errorf("%s is %v, want %v", name, integersOf(got), integersOf(want))
		}
		return
	}
	wanted := expect.Floats(want)
	for i, x := range expect.Floats(got) {
		y := wanted[i]
		isNear := !math.IsInf(y, 0) && math.Abs(x-y) <= tolerance*math.Abs(y)
		areBothNaN := math.IsNaN(x) && math.IsNaN(y)
		if x != y && !isNear && !areBothNaN {
			t.Errorf("%s has %v at %d, want %v", name, x, i, y)
			return
		}
	}
}

func TestResultsHavePyTorchsMeaning(t *testing.T) {
	for program, tolerance := range map[string]float64{
		"integers": 0, "floats": 0, "exact_functions": 0, "views": 0, "no_graph": 0,
		"functions": 2e-6, "defaults": 1e-5, "unread_row": 1e-4, "forces": 1e-4, "checkpointed": 1e-5,
	} {
		t.Run(program, func(t *testing.T) {
			onEachInstructionSet(t, func(t *testing.T) { checkProgram(t, program, tolerance) })
		})
	}
}

func checkProgram(t *testing.T, program string, tolerance float64) {
	m := load("semantics/" + program)
	inputs := inputsOf(program)
	s := m.NewSession()
	outs := expect.Must(s.Run(t.Context(), inputs...))
	wants := recordedAs(program, "out.")
	if len(outs) != len(wants) {
		t.Fatalf("it has %d outputs, want %d", len(outs), len(wants))
	}
	seeds := make([]*ndarray.Array, len(outs))
	for i, port := range m.Outputs() {
		wantSame(t, port.Name, outs[i], wants[port.Name], tolerance)
		if isFloat(port.DType) {
			seeds[i] = ones(outs[i].Shape()...)
		}
	}
	for name, want := range recordedAs(program, "grad.") {
		grads := expect.Must(s.Gradient(t.Context(), seeds, inputs...))
		wantSame(t, "the gradient of "+name, grads[name], want, tolerance)
	}
}

func TestAnIntegerMustFitTheTypeOfItsInput(t *testing.T) {
	inputs := conformance.Recorded{Inputs: recordedAs("integers", "in.")}
	inputs.Inputs["small"] = array([]int64{1, 128, 3}, 3)
	_, err := load("semantics/integers").Run(t.Context(), arraysOf(inputs)...)
	expect.Error(t, err, "small", "128", "no value of its type")
}

func TestACachedGraphIsRefused(t *testing.T) {
	for _, name := range []string{"cached_gcn", "cached_sgc"} {
		_, err := model.Load("testdata/semantics/" + name + ".pt2")
		expect.Error(t, err, "conv", "never reads its input edge_index", "cached=False")
	}
}

func TestACheckpointedLayerHasNoGradient(t *testing.T) {
	seeds := []*ndarray.Array{ones(5, 4)}
	_, err := load("semantics/checkpointed").NewSession().Gradient(t.Context(), seeds, inputsOf("checkpointed")...)
	expect.Error(t, err, "layer", "ckpt_grad")
	if !errors.Is(err, edgewise.ErrInvalid) {
		t.Errorf("%v does not match ErrInvalid", err)
	}
}

func TestOutputsKeepTheirKeys(t *testing.T) {
	for program, want := range map[string][]string{
		"nested": {"first", "last", "heads.a", "heads.b.0", "heads.b.1"},
		"hetero": {"user", "movie"},
	} {
		var got []string
		for _, port := range load("semantics/" + program).Outputs() {
			got = append(got, port.Name)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s has the outputs %v, want %v", program, got, want)
		}
	}
	outs := expect.Must(load("semantics/nested").NewSession().Run(t.Context(), model.Array("x", ones(1))))
	for i, out := range outs {
		wantValues(t, out, float64(i+2))
	}
}

func TestTensorsAsPyTorchMaySaveThem(t *testing.T) {
	for name, want := range map[string][]float64{"negative.pt": {-1, 2, -3}, "unchecked.pt": {1, -2, 3}} {
		file := expect.Must(formats.Open("testdata/semantics/"+name, formats.Options{}))
		wantValues(t, expect.Must(file.Array("")), want...)
		expect.NoError(t, file.Close())
	}
}
