package serving

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/unroll"
)

// constants holds a copy of each that any executable reads. It never changes, so runners can keep what they make of it.
type constants []*strided.Array

func (p *Predictor) bindConstants(m Model) error {
	given := []*strided.Array{}
	var copies constants
	places := map[*tensor.Node]int{}
	for _, e := range p.executables {
		e.constantOf = make([]int, len(e.feeds))
		for i, f := range e.feeds {
			if f.What != unroll.Constant {
				continue
			}
			if _, isKnown := places[f.Of]; !isKnown {
				if m.Constants[f.Of] == nil {
					return fmt.Errorf("the input %s is missing", f.Of.Name)
				}
				own, err := clone(m.Constants[f.Of])
				if err != nil {
					return err
				}
				places[f.Of] = len(copies)
				given = append(given, m.Constants[f.Of])
				copies = append(copies, own)
			}
			e.constantOf[i] = places[f.Of]
		}
	}
	if m.Follows {
		p.followed = given
	}
	p.constants.Store(&copies)
	return nil
}

func clone(a *strided.Array) (*strided.Array, error) {
	own, err := strided.New(a.Type(), a.Dims())
	if err == nil {
		copy(own.Bytes(), a.Bytes())
	}
	return own, err
}

// current returns the constants. Comparing those that it follows takes far less time than packing them.
func (p *Predictor) current() (_ *constants, err error) {
	known := p.constants.Load()
	for i, a := range p.followed {
		if bytes.Equal(a.Bytes(), (*known)[i].Bytes()) {
			continue
		}
		changed := slices.Clone(*known)
		changed[i], err = clone(a)
		if err != nil {
			return nil, err
		}
		known = &changed
		p.constants.Store(known)
	}
	return known, nil
}

// derived is what an executable has made of some constants, for all its runners.
type derived struct {
	from *constants
	*flow.Constants
}

// derive returns the executable's part of the present constants.
func (e *executable) derive() (*flow.Constants, error) {
	current, err := e.current()
	if err != nil {
		return nil, err
	}
	known := e.derived.Load()
	if known != nil && known.from == current {
		return known.Constants, nil
	}
	var inputs []flow.ConstantInput
	for i := range e.feeds {
		if e.feeds[i].What == unroll.Constant {
			a := (*current)[e.constantOf[i]]
			inputs = append(inputs, flow.ConstantInput{Input: i, Elements: a.Bytes(), Dims: a.Dims()})
		}
	}
	made := &derived{current, flow.NewConstants(inputs)}
	e.derived.CompareAndSwap(known, made)
	return made.Constants, nil
}

// constantBytes returns the memory of the copies.
func (p *Predictor) constantBytes() (bytes int64) {
	for _, a := range *p.constants.Load() {
		bytes += int64(len(a.Bytes()))
	}
	return bytes
}
