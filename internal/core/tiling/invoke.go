package tiling

import "github.com/edgewise/edgewise/internal/core/abi"

// Invoke makes the calls that cover a row. The operands of args must lead to the starts of their rows.
func Invoke(k *abi.Code, calls []Call, args *abi.Args, mode abi.Mode) {
	var starts [abi.MaxInputs]int
	for i := range k.Inputs {
		starts[i] = args.In[i].Offset
	}
	outStart, auxStart := args.Out[0].Offset, args.Out[1].Offset
	for i := range calls {
		call := &calls[i]
		args.Tile, args.Column, args.Width = call.Shape, call.Column, call.Width
		args.Mode = mode | call.Mode
		for j := range k.Inputs {
			args.In[j].Offset = starts[j] + call.In[j]
		}
		args.Out[0].Offset, args.Out[1].Offset = outStart+call.Out, auxStart+call.Out
		abi.Invoke(k.Call, args)
	}
}

// Join combines the partial result of a hub's piece with that of the pieces before it.
func Join[T abi.Wide](total, part []T, fold abi.Fold) {
	for c, x := range part {
		switch fold {
		case abi.FoldSum:
			total[c] += x
		case abi.FoldMax:
			total[c] = abi.Greatest(total[c], x)
		case abi.FoldMin:
			total[c] = abi.Least(total[c], x)
		default:
			total[c] *= x
		}
	}
}
