package reach

import (
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
)

// Census says how many of some rows there are for each edge between two nodes, for each self-loop, and for each node.
type Census struct{ Others, Loops, Nodes int }

// Census reports false for rows that data has selected.
func (a *Analysis) Census(rows *Rows) (c Census, isKnown bool) {
	switch {
	case rows.Symbol != nil && rows.Place == Nodes:
		return Census{Nodes: 1}, true
	case rows.Symbol != nil:
		return Census{Others: 1, Loops: 1}, true
	case rows.Mask != nil:
		c, isKnown = a.Census(a.Of(rows.Mask).Rows)
		others, areOthersKnown := a.maskWhere(rows.Mask, 0)
		loops, _ := a.maskWhere(rows.Mask, 1)
		return Census{c.Others * int(others), c.Loops * int(loops), c.Nodes * int(loops)}, isKnown && areOthersKnown
	}
	for _, part := range rows.parts {
		own, isKnown := a.Census(part)
		if !isKnown {
			return Census{}, false
		}
		c = Census{c.Others + own.Others, c.Loops + own.Loops, c.Nodes + own.Nodes}
	}
	return c, true
}

// maskWhere returns the value that a mask has for each edge that is a self-loop (1) or is none (0), if that is all one.
func (a *Analysis) maskWhere(mask *tensor.Node, isLoop int64) (value int64, isKnown bool) {
	const mostDepth = 8
	var evaluate func(n *tensor.Node, depth int) (int64, bool)
	evaluate = func(n *tensor.Node, depth int) (int64, bool) {
		if constant, isConstant := n.Constant(); isConstant {
			return int64(constant), true
		}
		if n.Op != tensor.OpCompute || depth == mostDepth {
			return 0, false
		}
		if x, y := a.Of(n.Args[0]).Numbers, a.Of(n.Args[1]).Numbers; x != nil && y != nil {
			return isLoop, n.Function == flow.Equal && x.Scale == 1 && x.Ends.areOpposite(y.Ends)
		}
		x, isXKnown := evaluate(n.Args[0], depth+1)
		y, isYKnown := evaluate(n.Args[1], depth+1)
		return n.Function.Apply(x, y), isXKnown && isYKnown
	}
	return evaluate(mask, 0)
}
