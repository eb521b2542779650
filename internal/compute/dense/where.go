package dense

import (
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/dtype"
)

// Where sets dst to yes where the condition is not zero, and to no elsewhere.
func (r *Run) Where(dst, test *strided.Array, yes, no Input) error {
	if test.Type() != dtype.Bool {
		bools, err := r.temporary(0, test.Size(), dtype.Bool)
		if err != nil {
			return err
		}
		r.view.Rebind(bools, dtype.Bool, test.Dims())
		if err := r.Copy(&r.view, Input{Array: test}); err != nil {
			return err
		}
		test = &r.view
	}
	m := r.bind(dst, yes, no, Input{Array: test})
	m.loop = [...]func(*worker){
		1: chooseLine[uint8], 2: chooseLine[uint16], 4: chooseLine[uint32], 8: chooseLine[uint64],
		16: chooseLine[complex128],
	}[dst.Type().Size()]
	return m.execute()
}

// chooseLine loads both sides first, which lets the compiler do without a branch.
func chooseLine[T number](w *worker) {
	l := w.line
	for i := range l.n {
		chosen, no := *element[T](&l, lhs, i), *element[T](&l, rhs, i)
		if *element[uint8](&l, condition, i) == 0 {
			chosen = no
		}
		*element[T](&l, out, i) = chosen
	}
}
