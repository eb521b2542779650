package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/workload"
	"github.com/edgewise/edgewise/internal/workload/exchange"
	"github.com/edgewise/edgewise/internal/workload/synthetic"
	"github.com/edgewise/edgewise/ndarray"
)

const messageWidth, relations = 64, 20

const messageScript = "messages"

// block is an array of random numbers, whose sizes lie within half of the scale from it.
type block struct {
	dims  []int
	scale float64
}

func (b block) times(scale float64) block { return block{b.dims, scale} }

func blockOf(dims ...int) block { return block{dims, 1} }

// message is one of the examples' custom kernels.
type message[T float32 | float64] struct {
	name              string
	operands, results []block
	// spare is for the second gradient of an array that is at both ends.
	spare             []block
	forward, backward func(*arguments[T]) error
}

// arguments holds the operands in x, their gradients in d, and in y the results or their gradients.
type arguments[T float32 | float64] struct {
	graphs
	x, y, d [][]T
	// types holds each edge's relation.
	types []int32
}

// customKernel is a message of either type.
type customKernel interface {
	title() string
	// bind returns the call to time, and the arrays that the peers need.
	bind(pass abi.Pass, threads int) (call func() error, files map[string]*ndarray.Array, err error)
}

func (m message[T]) title() string { return m.name }

func (m message[T]) bind(pass abi.Pass, threads int) (call func() error, files map[string]*ndarray.Array, err error) {
	src, dst := synthetic.Citation.Sorted()
	a, random := &arguments[T]{}, rand.New(rand.NewPCG(1, 1))
	for range src {
		a.types = append(a.types, random.Int32N(relations))
	}
	files = map[string]*ndarray.Array{}
	a.graphs, err = newGraphs(src, dst, threads)
	for name, list := range map[string][]int32{"src": src, "dst": dst, "types": a.types} {
		array, failure := ndarray.From(list)
		files[name], err = array, cmp.Or(err, failure)
	}
	draw := func(prefix string, blocks []block) (all [][]T) {
		for i, b := range blocks {
			array, values, failure := drawBlock[T](b, uint64(len(files)))
			files[fmt.Sprint(prefix, i)], all, err = array, append(all, values), cmp.Or(err, failure)
		}
		return all
	}
	if a.x = draw("operand", m.operands); pass == abi.Forward {
		a.y = draw("result", m.results)
		return func() error { return m.forward(a) }, files, err
	}
	a.y, a.d = draw("grad_out", m.results), append(draw("result", m.operands), draw("spare", m.spare)...)
	return func() error { return m.backward(a) }, files, err
}

func drawBlock[T float32 | float64](b block, seed uint64) (*ndarray.Array, []T, error) {
	t := ndarray.F32
	if _, isDouble := any(T(0)).(float64); isDouble {
		t = ndarray.F64
	}
	array, err := synthetic.Features(t, seed, b.dims...)
	if err != nil {
		return nil, nil, err
	}
	values, err := ndarray.Data[T](array)
	for i := range values {
		values[i] *= T(b.scale)
	}
	return array, values, err
}

func messageGroup(pass abi.Pass, word string) group {
	g := group{
		name: "messages-" + word, title: "Custom messages on citation at width 64, " + word,
		script: messageScript, hasMean: true,
	}
	for _, m := range customKernels {
		prepare := func(_ context.Context, a *arena, c benchCase, folder string) (func() error, int, error) {
			call, files, err := m.bind(c.Pass, a.threads)
			if err != nil {
				return nil, 0, err
			}
			return call, synthetic.Citation.Nodes, cmp.Or(call(), exchange.Save(folder, files))
		}
		peers := []peer{dgl, pyg, pygCompiled, pygCompiledCSR}
		if m.title() == "RotatE" && pass != abi.Forward {
			continue // The peers save every intermediate, which takes more than 23 GB.
		}
		g.cases = append(g.cases, benchCase{
			name: m.title() + ", " + word, Case: workload.Case{Kernel: m.title(), Pass: pass}, prepare: prepare,
			peers: peers, isHeavy: true,
		})
	}
	return g
}
