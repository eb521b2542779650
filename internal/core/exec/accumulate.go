package exec

import (
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/sched"
)

// Accumulate is one of the [Stages].
func Accumulate(p *pass) error {
	out, fill := p.output, p.stage.Fill
	update, err := p.newUpdatingStep(inOrder(abi.Old, out))
	p.addAction(func(w *worker, t *sched.Task) {
		first := out.row(w, t, t.Begin)
		count := (t.End - t.Begin) * out.width
		switch {
		case fill == 0:
			clear(unsafe.Slice((*byte)(first), count*p.wide.Size()))
		case p.wide == dtype.F64:
			abi.Set(unsafe.Slice((*float64)(first), count), fill)
		default:
			abi.Set(unsafe.Slice((*float32)(first), count), float32(fill))
		}
		update.into(w, t, out)
	})
	return err
}

// newUpdatingStep returns the step of a stage that also reads its output, as abi.Old.
func (p *pass) newUpdatingStep(old input) (*step, error) {
	given, err := p.bindInputs()
	if err != nil {
		return nil, err
	}
	old.role = abi.Old
	return p.newStep(p.codes(p.stage.Variants), p.stage.Runs, append(given, old.from(p.stage.Runs.Offsets))...), nil
}
