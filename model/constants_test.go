package model_test

import (
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/tests/conformance"
)

func bytesOf(a *ndarray.Array) []byte { return slices.Clone((*strided.Array)(a).Bytes()) }

// scale changes each element of an array of f32 through its memory, which no store can see.
func scale(a *ndarray.Array, factor float32) {
	elements, err := ndarray.Data[float32](a)
	if err != nil {
		return
	}
	for i := range elements {
		elements[i] *= factor
	}
}

// TestAChangedWeightIsNeverStale compares a model that has run before with one that runs for the first time.
func TestAChangedWeightIsNeverStale(t *testing.T) {
	changes := 0
	eachOfZoo(t, func(t *testing.T, used *model.Model, path string) {
		inputs := arraysOf(conformance.Record(path, "graph."))
		session := used.NewSession()
		var last []byte
		check := func(what string, fresh *model.Model) {
			t.Helper()
			want := bytesOf(expect.Must(fresh.Run(t.Context(), inputs...)))
			if !slices.Equal(bytesOf(expect.Must(used.Run(t.Context(), inputs...))), want) {
				t.Errorf("after %s, the model has another result than a new one", what)
			}
			if !slices.Equal(bytesOf(expect.Must(session.Run(t.Context(), inputs...))[0]), want) {
				t.Errorf("after %s, the session has another result than a new model", what)
			}
			if last != nil && !slices.Equal(last, want) {
				changes++
			}
			last = want
		}
		scaled := func(factors ...float32) *model.Model {
			m := expect.Must(model.Load(path))
			for _, factor := range factors {
				for _, name := range m.Store().Names() {
					scale(m.Store().Tensor(name), factor)
				}
			}
			return m
		}
		check("loading", used.WithThreads(1))
		if len(used.Store().Names()) == 0 {
			return
		}

		retrained := scaled(0.5)
		file := filepath.Join(t.TempDir(), "weights.safetensors")
		if err := retrained.Store().Save(file, nil); err != nil {
			t.Fatal(err)
		}
		if err := used.Store().Load(file); err != nil {
			t.Fatal(err)
		}
		check("Store.Load", retrained)

		// The first write comes with the array, and the second long after.
		var held []*ndarray.Array
		for _, name := range used.Store().Names() {
			held = append(held, used.Store().Tensor(name))
		}
		factors := []float32{0.5}
		for _, factor := range []float32{1.5, 0.75} {
			for _, a := range held {
				scale(a, factor)
			}
			factors = append(factors, factor)
			check("a write to the store's arrays", scaled(factors...))
		}
	})
	if changes == 0 {
		t.Error("no weight has changed any result")
	}
}

func TestConcurrentFirstRunsAgree(t *testing.T) {
	eachOfZoo(t, func(t *testing.T, m *model.Model, path string) {
		inputs := arraysOf(conformance.Record(path, "graph."))
		var results [4][]byte
		var group sync.WaitGroup
		for i := range results {
			group.Go(func() { results[i] = bytesOf(expect.Must(m.Run(t.Context(), inputs...))) })
		}
		group.Wait()
		for i := range results {
			if !slices.Equal(results[i], results[0]) {
				t.Errorf("goroutine %d has another result than the first", i)
			}
		}
	})
}
