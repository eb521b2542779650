package autodiff

import (
	"context"

	"github.com/edgewise/edgewise/internal/compute/dense"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/core/topology"
	"github.com/edgewise/edgewise/internal/frontend/symbolic"
)

// calls runs a session's opaque ops. It implements flow.Caller.
type calls struct {
	session *Session
	// passes holds what each op has become for the present binding.
	passes map[*symbolic.Opaque]symbolic.Passes
	sites  map[*flow.Step]*callSite
}

// callSite keeps the arrays of one step from call to call.
type callSite struct {
	symbolic.Arrays
	in, out []port
	dims    []int
}

func (c *calls) reset(s *Session) {
	c.session = s
	c.passes = map[*symbolic.Opaque]symbolic.Passes{}
	if c.sites == nil {
		c.sites = map[*flow.Step]*callSite{}
	}
}

// Call converts the arrays whose dtype the runner does not have.
func (c *calls) Call(ctx context.Context, r *flow.Runner, step *flow.Step) error {
	s := c.session
	callee := s.program.compiled.Callees[step.Callee]
	passes, err := c.bind(callee)
	if err != nil {
		return err
	}
	site := c.site(step, callee)
	site.Context = ctx
	site.Threads = s.threads
	site.Seed = s.runSeed
	if err := c.setOperands(r, step, callee, site); err != nil {
		return err
	}
	if err := c.setResults(r, step, callee, site); err != nil {
		return err
	}

	if err := passes[callee.Pass](&site.Arrays); err != nil {
		return err
	}
	for i, result := range step.Results {
		if written, wanted := site.Out[result], site.out[i].direct; written != wanted {
			if err := s.dense.Copy(wanted, dense.Input{Array: written}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *calls) bind(callee *symbolic.Callee) (passes symbolic.Passes, err error) {
	passes, isBound := c.passes[callee.Of]
	if isBound {
		return passes, nil
	}
	var g *topology.Graph
	if callee.Graph != nil {
		g = callee.Graph.Of(arguments(c.session.leaves))
	}
	passes, err = callee.Of.Bind(g)
	if err == nil {
		c.passes[callee.Of] = passes
	}
	return passes, err
}

func (c *calls) site(step *flow.Step, callee *symbolic.Callee) *callSite {
	if c.sites[step] == nil {
		site := &callSite{in: make([]port, len(step.In)), out: make([]port, len(step.Out))}
		site.In = make([]*strided.Array, len(step.In))
		site.Out = make([]*strided.Array, len(callee.Results))
		c.sites[step] = site
	}
	return c.sites[step]
}

func (c *calls) setOperands(r *flow.Runner, step *flow.Step, callee *symbolic.Callee, site *callSite) (err error) {
	for i := range step.In {
		base, dims := r.Operand(step, i, site.dims[:0])
		site.dims = dims
		p := &site.in[i]
		p.direct = header(p.direct, base, r.Program().Arrays[step.In[i].Array].Type, dims)

		a := p.direct
		if a.Type() != callee.Operands[i] {
			if a, err = p.reserve(callee.Operands[i], dims); err != nil {
				return err
			}
			if err := c.session.dense.Copy(a, dense.Input{Array: p.direct}); err != nil {
				return err
			}
		}
		if header(site.In[i], a.Base(), a.Type(), dims) != site.In[i] {
			site.In[i] = a.Frozen()
		}
	}
	return nil
}

func (c *calls) setResults(r *flow.Runner, step *flow.Step, callee *symbolic.Callee, site *callSite) (err error) {
	for i, result := range step.Results {
		base, dims := r.Result(step, i)
		p := &site.out[i]
		p.direct = header(p.direct, base, r.Program().Arrays[step.Out[i]].Type, dims)

		site.Out[result] = p.direct
		if p.direct.Type() != callee.Results[result] {
			if site.Out[result], err = p.reserve(callee.Results[result], dims); err != nil {
				return err
			}
		}
	}
	return nil
}
