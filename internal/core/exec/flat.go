package exec

import (
	"github.com/edgewise/edgewise/internal/core/sched"
	"github.com/edgewise/edgewise/internal/core/tiling"
)

// Flat is one of the [Stages]. It takes the scalars of a task's edges as one long row.
func Flat(p *pass) error {
	given, err := p.bindInputs()
	if err != nil {
		return err
	}
	code := p.codes(p.stage.Variants)[0]
	flat := tiling.NewFlat(&code)
	var in inputs
	for _, role := range code.Roles {
		in = append(in, given.with(role))
	}
	out := p.output
	p.addAction(func(w *worker, t *sched.Task) {
		for i := range in {
			in[i].locate(&w.args.In[i], w, t)
		}
		out.locate(&w.args.Out[0], w, t)
		flat.Invoke(&code, &w.args, t.Begin*out.width, t.End*out.width)
	})
	return nil
}
