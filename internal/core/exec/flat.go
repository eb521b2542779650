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
	// The row goes through the kernel in stretches of one tile, and what is left one by one.
	tiles, widths [2]int
}

func (p *pass) addFlat(code abi.Code, out *Buffer, given inputs) {
	f := &flat{code: code, out: out}
	for _, role := range code.Roles {
		f.inputs = append(f.inputs, given.with(role))
	}
	for i, columns := range [...]int{2 * abi.Line / p.wide.Size(), 1} {
		if f.widths[i] = columns; code.IsVector() {
			f.tiles[i], f.widths[i] = code.NextTile(columns)
		}
	}
	p.prepare = append(p.prepare, f.run)
}

func (f *flat) run(w *worker, t *sched.Task) {
	args, size := &w.args, f.out.dtype.Size()
	first, end := t.Begin*f.out.width, t.End*f.out.width
	for i, width := range f.widths {
		if args.Rows = (end - first) / width; args.Rows == 0 {
			continue
		}
		args.Begin, args.Ahead, args.Mode = 0, 0, 0
		args.Tile, args.Length, args.Column, args.Width = f.tiles[i], width, 0, width
		aim := func(o *abi.Operand, b *Buffer) {
			if b.locate(o, w, t); o.Stride != 0 {
				o.Offset, o.Stride = o.Offset+first*size, width*size
			}
		}
		for j := range f.inputs {
			aim(&args.In[j], f.inputs[j].Buffer)
		}
		aim(&args.Out[0], f.out)
		abi.Invoke(f.code.Call, args)
		first += args.Rows * width
	}
}
