package tiling

import "github.com/edgewise/edgewise/internal/core/abi"

// Flat covers one long row, which is made of many short rows without gaps.
// The row goes through the kernel in stretches of one wide tile, and what is left goes one by one.
type Flat struct{ tiles, widths [2]int }

// NewFlat picks the two tiles.
func NewFlat(k *abi.Code) Flat {
	f := Flat{widths: [...]int{2 * abi.Line / k.Output.Type.Size(), 1}}
	for i := 0; i < len(f.widths) && k.IsVector(); i++ {
		f.tiles[i], f.widths[i] = k.NextTile(f.widths[i])
	}
	return f
}

// Invoke computes the elements from first up to end. An operand of args without a stride is the same for all.
func (f *Flat) Invoke(k *abi.Code, args *abi.Args, first, end int) {
	size := k.Output.Type.Size()
	skipped := 0
	for i, width := range f.widths {
		args.Rows = (end - first) / width
		if args.Rows == 0 {
			continue
		}
		args.Begin, args.Ahead, args.Mode = 0, 0, 0
		args.Tile = f.tiles[i]
		args.Length, args.Column, args.Width = width, 0, width
		advance := func(o *abi.Operand) {
			if o.Stride != 0 {
				o.Offset += (first - skipped) * size
				o.Stride = width * size
			}
		}
		for j := range k.Inputs {
			advance(&args.In[j])
		}
		advance(&args.Out[0])
		abi.Invoke(k.Call, args)
		skipped = first
		first += args.Rows * width
	}
}
