package kit

import (
	"unsafe"

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/tiling"
)

// step is a kernel with its calls for one row.
type step struct {
	body   *abi.Kernel
	code   abi.Func
	vector bool
	calls  []tiling.Call
	length int
}

func (c *call) newStep(family *Family, runs *tiling.Runs) step {
	k := c.member(family)
	s := step{body: &k.Body, code: k.Body.Portable, vector: UseVector && k.Vector != nil, length: runs.Length}
	if s.vector {
		s.code = k.Vector
	}
	s.calls = tiling.Cover(s.body, s.vector, runs)
	return s
}

func (c *call) member(family *Family) *Kernel {
	if c.graph.Wide() {
		return family[c.data][1]
	}
	return family[c.data][0]
}

// run takes arguments that point at the start of each row, and moves them along the columns.
func (s *step) run(args *abi.Args, mode abi.Mode) {
	var starts [abi.MaxInputs]int
	for i := range s.body.Inputs {
		starts[i] = args.In[i].Offset
	}
	out, aux := args.Out[0].Offset, args.Out[1].Offset
	for i := range s.calls {
		tile := &s.calls[i]
		args.Tile, args.Length, args.Column, args.Width, args.Mode = tile.Shape, s.length, tile.Column, tile.Width, mode|tile.Mode
		for j := range s.body.Inputs {
			args.In[j].Offset = starts[j] + tile.In[j]
		}
		args.Out[0].Offset, args.Out[1].Offset = out+tile.Out, aux+tile.Out
		abi.Invoke(s.code, args)
	}
}

// operand makes the buffer's given row the kernel's row 0.
func (b *buffer) operand(row int, stream unsafe.Pointer) abi.Operand {
	return abi.Operand{Base: b.base, Offset: row * b.stride, Stride: b.stride, Stream: stream}
}
