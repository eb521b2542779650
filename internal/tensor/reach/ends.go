package reach

import (
	"cmp"
	"slices"
)

// Side is a row of an edge list.
type Side uint8

// The sources are the first row.
const (
	Source Side = iota
	Destination
)

// End is one side of the list that has the given place in [Analysis.Lists].
type End struct {
	List int
	Side Side
}

// self stands for a row itself, or for the node that an added self-loop belongs to.
var self = End{List: -1}

// Ends is a set of ends, perhaps with self. It is sorted, so self comes first, and it is never changed.
type Ends []End

func setOf(ends ...End) Ends {
	slices.SortFunc(ends, func(a, b End) int {
		return cmp.Or(cmp.Compare(a.List, b.List), cmp.Compare(a.Side, b.Side))
	})
	return slices.Compact(ends)
}

func (s Ends) union(t Ends) Ends { return setOf(slices.Concat(s, t)...) }

func (s Ends) is(only End) bool { return len(s) == 1 && s[0] == only }

// OfLists leaves out self.
func (s Ends) OfLists() Ends {
	if len(s) > 0 && s[0] == self {
		return s[1:]
	}
	return s
}

// Has reports whether an end is in the set.
func (s Ends) Has(end End) bool { return slices.Contains(s, end) }

// Opposite returns the other end of the same list.
func (e End) Opposite() End { return End{e.List, 1 - e.Side} }

func (s Ends) withSides(change func(Side) Side) Ends {
	changed := slices.Clone(s)
	for i, end := range changed {
		if end != self {
			changed[i].Side = change(end.Side)
		}
	}
	return setOf(changed...)
}

// areOpposite reports whether two lists of nodes are sure to be the two ends of the same edges.
func (s Ends) areOpposite(t Ends) bool {
	opposite := s.withSides(func(side Side) Side { return 1 - side })
	return slices.Equal(opposite, t) && !slices.ContainsFunc(s.OfLists(), t.Has) && !s.is(self)
}

// ofLoops returns the ends of self-loops, which count among the edges that come in.
func (s Ends) ofLoops() Ends { return s.withSides(func(Side) Side { return Destination }) }
