package reach

import (
	"slices"

	"github.com/edgewise/edgewise/internal/tensor"
)

// Totals lists the floats among all that some outputs need which combine all nodes or edges, as batch norm's mean does.
func Totals(outputs []*tensor.Node) []*tensor.Node {
	return slices.DeleteFunc(tensor.Needed(outputs, Operands), func(n *tensor.Node) bool {
		combines := n.Op == tensor.OpReduce || n.Op == tensor.OpFold || n.Op == tensor.OpOuter
		return !combines || n.IsInteger() || !n.Args[0].Rows().IsOpen() || n.Rows().IsOpen()
	})
}
