package schedule

import (
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/reach"
)

// storage says which nodes are stored. A sweep computes the others wherever it needs them.
type storage struct {
	costs Costs
	sizes *reach.Sizes
	// readers counts the uses of each node that is no view.
	readers map[*tensor.Node]int
	// outlastsReader marks the nodes that change less often than one of their readers.
	outlastsReader map[*tensor.Node]bool
	// isKept marks the nodes that are stored although a later sweep could compute them.
	isKept map[*tensor.Node]bool
	// isSaved marks the scores that the first sweep to compute them stores for later sweeps.
	isSaved map[*tensor.Node]bool
	// isConfined marks the nodes that turned out to be read by their own sweep alone.
	isConfined map[*tensor.Node]bool
	// lists holds the canonical node for each list of entries.
	lists map[string]*tensor.Node
}

func bases(n *tensor.Node) []*tensor.Node {
	return tensor.Each(n.Args, func(arg *tensor.Node) *tensor.Node { return arg.View.Base })
}

func newStorage(wanted []*tensor.Node, costs Costs) *storage {
	nodes := tensor.Needed(wanted, bases)
	s := &storage{
		costs:          costs,
		sizes:          reach.SizesOf(wanted),
		readers:        map[*tensor.Node]int{},
		outlastsReader: map[*tensor.Node]bool{},
		isKept:         map[*tensor.Node]bool{},
		isSaved:        map[*tensor.Node]bool{},
		isConfined:     map[*tensor.Node]bool{},
		lists:          map[string]*tensor.Node{},
	}
	for _, n := range wanted {
		s.readers[n]++
	}
	for _, n := range nodes {
		for _, base := range bases(n) {
			s.readers[base]++
			if isSavedFor(base, n) {
				s.outlastsReader[base] = true
			}
			if costs.Kernel != nil && costs.Kernel.keepsScalar(base, n) {
				s.isKept[base] = true
			}
		}
	}
	for _, total := range runningTotals(nodes) {
		s.isKept[total] = !s.IsMessage(total)
	}
	return s
}

// Readers counts the uses of a node that is no view.
func (s *storage) Readers(n *tensor.Node) int { return s.readers[n] }

// TypicalBytes estimates a node's memory, for a graph of usual proportions.
func (s *storage) TypicalBytes(n *tensor.Node) float64 {
	return max(s.sizes.Estimate(n.Count()), 1) * float64(n.Storage.Size())
}

func isWide(n *tensor.Node) bool { return !tensor.Count(n.Inner()).IsOne() }

// IsMessage reports whether a node has several numbers for each edge, which are too many to store.
func (s *storage) IsMessage(n *tensor.Node) bool {
	if k := s.costs.Kernel; k != nil {
		return k.isOnEdges(n) && !k.IsScalar(n)
	}
	return isWide(n) && s.sizes.CountsEdges(n.Rows())
}

// IsPlain reports whether a node takes a step of its own, which is no sweep.
func IsPlain(n *tensor.Node) bool {
	switch n.Op {
	case tensor.OpInput, tensor.OpNumber, tensor.OpConvert, tensor.OpScan, tensor.OpMask, tensor.OpGuard, tensor.OpCall,
		tensor.OpPack:
		return true
	case tensor.OpConcat:
		return n.IsInteger() || n.Axis == 0
	default:
		return n.IsInteger()
	}
}

// IsRowwise reports whether a sweep gets each row of a node from the operands' rows of the same number.
func IsRowwise(n *tensor.Node) bool {
	switch n.Op {
	case tensor.OpFold, tensor.OpOuter:
		return false
	case tensor.OpReduce:
		return !n.IsInteger() && n.Axis > 0
	case tensor.OpCopy:
		return !n.IsInteger() && n.LeadOfCopy() == 0
	default:
		return !IsPlain(n)
	}
}

// isStored is for a sweep that reads the node's rows in order, or else at an index.
func (s *storage) isStored(n *tensor.Node, at tensor.Index) bool {
	switch {
	case !IsRowwise(n) || n.IsHalf() || s.isSaved[n]:
		return true
	case s.isConfined[n] || n.Op == tensor.OpRank || s.costs.Kernel != nil && s.isGather(n):
		return false
	case s.isKept[n] || s.costs.Kernel != nil && slices.Contains(s.costs.Kernel.ReadBack, n):
		return true
	case s.IsMessage(n):
		return false
	}
	isShared := s.readers[n] > 1 && n.Op != tensor.OpTake
	return at.Entries != nil || s.outlastsReader[n] || isShared
}

func (s *storage) isGather(n *tensor.Node) bool {
	return n.Op == tensor.OpTake && s.costs.Kernel.isOnEdges(n)
}

// Canonical gives all indices with the same entries the same contiguous node.
func (s *storage) Canonical(index tensor.Index) tensor.Index {
	packed := index.Entries.Packed()
	key := fmt.Sprint(packed.View.Base.ID, packed.View.Offset, packed.Dims)
	if s.lists[key] == nil {
		s.lists[key] = packed
	}
	return tensor.Index{Entries: s.lists[key], Wraps: index.Wraps}
}

// Through returns the canonical index with the entries of one index that another names. The second may be zero.
func (s *storage) Through(index, at tensor.Index) tensor.Index {
	if at.Entries != nil {
		index.Entries = index.Entries.Take(at)
	}
	return s.Canonical(index)
}
