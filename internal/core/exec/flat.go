package exec

import (
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/sched"
)

// flat takes the scalars of a task's edges as one long row.
type flat struct {
	code   abi.Code
	out    *Buffer
	inputs inputs
	// The row goes through the kernel in stretches of one wide tile, and what is left goes one by one.
	tiles, widths [2]int
}

// Flat is one of the [Stages].
func Flat(p *pass) error {
	given, err := p.bindInputs()
	if err != nil {
		return err
	}
	f := &flat{code: p.codes(p.stage.Variants)[0], out: p.output, widths: [...]int{2 * abi.Line / p.wide.Size(), 1}}
	for _, role := range f.code.Roles {
		f.inputs = append(f.inputs, given.with(role))
	}
	if f.code.IsVector() {
		for i, columns := range f.widths {
			f.tiles[i], f.widths[i] = f.code.NextTile(columns)
		}
	}
	p.addAction(f.runTask)
	return nil
}

func (f *flat) runTask(w *worker, t *sched.Task) {
	args := &w.args
	size := f.out.dtype.Size()
	first, end := t.Begin*f.out.width, t.End*f.out.width
	for i, width := range f.widths {
		args.Rows = (end - first) / width
		if args.Rows == 0 {
			continue
		}
		args.Begin, args.Ahead, args.Mode = 0, 0, 0
		args.Tile = f.tiles[i]
		args.Length, args.Column, args.Width = width, 0, width
		locate := func(o *abi.Operand, b *Buffer) {
			b.locate(o, w, t)
			if o.Stride != 0 {
				o.Offset += first * size
				o.Stride = width * size
			}
		}
		for j := range f.inputs {
			locate(&args.In[j], f.inputs[j].Buffer)
		}
		locate(&args.Out[0], f.out)
		abi.Invoke(f.code.Call, args)
		first += args.Rows * width
	}
}
