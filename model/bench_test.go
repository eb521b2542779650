package model_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/internal/testutil/requests"
	"github.com/edgewise/edgewise/model"
)

// BenchmarkRequests gives a model another graph in each call, and building that graph is on the clock.
// EDGEWISE_EXPORTED may name a folder with wider models, such as sage_64.pt2.
func BenchmarkRequests(b *testing.B) {
	for _, path := range servedPaths(b) {
		b.Run(nameOf(path), func(b *testing.B) {
			m := expect.Must(model.Load(path))
			for _, nodes := range []int{40, 100, 300, 1000, 3000} {
				b.Run(fmt.Sprint(nodes), func(b *testing.B) { benchmarkRequests(b, m, usualRequests(m, path, nodes)) })
			}
		})
	}
}

// usualRequests returns eight requests of about so many nodes.
func usualRequests(m *model.Model, path string, nodes int) (all []*requests.Request) {
	edgesPerNode := 5.0
	if strings.HasPrefix(nameOf(path), "molecule") {
		edgesPerNode = 2.2
	}
	for i, percent := range []int{100, 75, 120, 90, 110, 80, 125, 100} {
		kind := requests.Kind{Nodes: nodes * percent / 100}
		kind.Edges = int(edgesPerNode * float64(kind.Nodes))
		all = append(all, requests.New(m.Inputs(), kind, uint64(i)))
	}
	return all
}

func benchmarkRequests(b *testing.B, m *model.Model, all []*requests.Request) {
	session := func(b *testing.B, m *model.Model) (call func()) {
		var c requests.Client
		s := m.NewSession()
		calls := 0
		return func() {
			expect.Must(s.Run(b.Context(), c.Reset(all[calls%len(all)])...))
			calls++
		}
	}
	run := func(b *testing.B, m *model.Model) (call func()) {
		var c requests.Client
		calls := 0
		return func() {
			expect.Must(m.Run(b.Context(), c.Build(all[calls%len(all)])...))
			calls++
		}
	}
	repeat := func(b *testing.B, call func()) {
		for range 2 * len(all) {
			call()
		}
		b.ReportAllocs()
		for b.Loop() {
			call()
		}
	}
	b.Run("session", func(b *testing.B) { repeat(b, session(b, m)) })
	b.Run("onethread", func(b *testing.B) { repeat(b, session(b, m.WithThreads(1))) })
	b.Run("run", func(b *testing.B) { repeat(b, run(b, m)) })
	b.Run("callers", func(b *testing.B) {
		single := m.WithThreads(1)
		b.RunParallel(func(calls *testing.PB) {
			for call := run(b, single); calls.Next(); {
				call()
			}
		})
	})
}
