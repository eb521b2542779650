package serving

import (
	"bytes"
	"fmt"
	"slices"
	"unsafe"

	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/live"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/reach"
	"github.com/edgewise/edgewise/internal/tensor/unroll"
)

// constants holds a copy for each feed that is one, which never changes. So runners can keep what they make of it.
type constants []*strided.Array

func (p *Predictor) bindConstants(m Model) error {
	given, copies := make([]*strided.Array, len(p.feeds)), make(constants, len(p.feeds))
	for i, f := range p.feeds {
		if f.What != unroll.Constant {
			continue
		}
		if given[i] = m.Constants[f.Of]; given[i] == nil {
			return fmt.Errorf("the input %s is missing", f.Of.Text)
		}
		var err error
		if copies[i], err = clone(given[i]); err != nil {
			return err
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
		if a == nil || bytes.Equal(a.Bytes(), (*known)[i].Bytes()) {
			continue
		}
		changed := slices.Clone(*known)
		if changed[i], err = clone(a); err != nil {
			return nil, err
		}
		known = &changed
		p.constants.Store(known)
	}
	return known, nil
}

// set is needed before each run, but gives floats only to a runner that has had other constants.
func (c *constants) set(r *flow.Runner, before *constants) {
	for i, a := range *c {
		switch {
		case a == nil:
		case !a.Type().IsFloat():
			flow.SetIntegers(r, i, unsafe.Slice((*int64)(a.Base()), a.Size()), a.Dims())
		case c != before:
			r.SetConstant(i, a.Base(), a.Dims())
		}
	}
}

// keyRange holds the values of integer features that the model has a row of weights for.
type keyRange struct{ least, limit int64 }

func (p *Predictor) findKeys(output *tensor.Node) {
	p.keys = map[*live.Table]keyRange{}
	for _, n := range tensor.Needed([]*tensor.Node{output}, reach.Operands) {
		if n.Op != tensor.OpTake {
			continue
		}
		rows, isFixed := n.Args[0].Rows().Constant()
		keys := n.Args[1].View.Base
		t := p.graph.Table(keys.Text)
		if !isFixed || keys.Op != tensor.OpInput || t == nil || !keys.Count().Equal(n.Args[1].Count()) {
			continue
		}
		own := keyRange{limit: int64(rows)}
		if n.Flag {
			own.least = -own.limit
		}
		if other, isKnown := p.keys[t]; isKnown {
			own = keyRange{max(own.least, other.least), min(own.limit, other.limit)}
		}
		p.keys[t] = own
	}
}

// CheckKey fails for a value of integer features that would make each prediction fail that meets it.
func (p *Predictor) CheckKey(t *live.Table, key int64) error {
	if r, isKnown := p.keys[t]; isKnown && (key < r.least || key >= r.limit) {
		return fmt.Errorf("%d is out of range for the %d rows of weights that the model has for it", key, r.limit)
	}
	return nil
}
