package model

import (
	"bytes"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/sys/memory"
	"github.com/edgewise/edgewise/internal/sys/writes"
)

// This file keeps what a forward program derives from the weights, such as packed matrices, until a weight changes.
//
// The store counts its own writes. Once it has handed out an array, anyone may write that array at any time,
// so each run then compares the weights that something is derived from with a copy.

// constantCache holds the latest constants of a program, for all goroutines.
type constantCache struct {
	latest atomic.Pointer[constants]
	// lock lets only one goroutine replace latest.
	lock sync.Mutex
}

// constants is a program's constants, with the state of the weights that they are valid for.
type constants struct {
	*flow.Constants
	writeCount uint64
	// copies is nil if the store had handed out no array.
	copies []weightCopy
}

type weightCopy struct{ weight, elements []byte }

func (c *constants) isCurrent(log *writes.Log) bool {
	if c == nil || c.writeCount != log.Count() || c.copies == nil && log.IsShared() {
		return false
	}
	return !slices.ContainsFunc(c.copies, func(w weightCopy) bool { return !bytes.Equal(w.weight, w.elements) })
}

// current returns the program's constants for the present weights.
func (cache *constantCache) current(c *compiled, program *flow.Program) (*flow.Constants, error) {
	log := writes.Open(c.store)
	if latest := cache.latest.Load(); latest.isCurrent(log) {
		return latest.Constants, nil
	}
	cache.lock.Lock()
	defer cache.lock.Unlock()
	if latest := cache.latest.Load(); latest.isCurrent(log) {
		return latest.Constants, nil
	}
	made, err := c.newConstants(program, log)
	if err != nil {
		return nil, err
	}
	cache.latest.Store(made)
	return made.Constants, nil
}

func (c *compiled) newConstants(program *flow.Program, log *writes.Log) (*constants, error) {
	made := &constants{writeCount: log.Count()}
	if log.IsShared() {
		made.copies = []weightCopy{}
	}
	var inputs []flow.ConstantInput
	for i, w := range c.graph.Weights {
		if !c.isConstant(i) || slices.Index(c.weights, c.weights[i]) < i {
			continue
		}
		a := (*strided.Array)(c.weights[i])
		input := w.Node.Position
		inputs = append(inputs, flow.ConstantInput{Input: input, Elements: a.Bytes(), Dims: a.Dims(), IsLive: true})
		if made.copies != nil && program.DerivesConstantsFrom(input) {
			if err := memory.Check(len(a.Bytes()), 1); err != nil {
				return nil, err
			}
			made.copies = append(made.copies, weightCopy{a.Bytes(), bytes.Clone(a.Bytes())})
		}
	}
	made.Constants = flow.NewConstants(inputs)
	return made, nil
}

// isConstant reports whether a forward program takes a weight for a constant. A run sets the other weights itself:
// integers, and floats that it must convert.
func (c *compiled) isConstant(weight int) bool {
	a, n := (*strided.Array)(c.weights[weight]), c.graph.Weights[weight].Node
	return !n.IsInteger() && a.Type() == n.Storage && a.ContiguousFrom(0)
}

// shareWeights is for a model whose weights get writers that the store does not know of, such as a trainer.
func (c *compiled) shareWeights() { writes.Open(c.store).Share() }
