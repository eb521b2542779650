package unroll

import (
	"encoding/binary"
	"slices"

	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/reach"
)

// scope says which rows of a value are wanted: the nodes of a level, or the edges that have those at some ends.
type scope struct {
	level int
	ends  reach.Ends
}

// instance is a value in a scope, in a form that can be compared.
type instance struct {
	node  *tensor.Node
	level int
	ends  string
}

func (s scope) instance(n *tensor.Node) instance {
	var ends []byte
	for _, end := range s.ends {
		ends = append(binary.AppendUvarint(ends, uint64(end.List)), byte(end.Side))
	}
	return instance{n, s.level, string(ends)}
}

// sides returns the sides of a list from which the scope follows it.
func (s scope) sides(list int) (sides []reach.Side) {
	for _, side := range []reach.Side{reach.Destination, reach.Source} {
		if s.ends.Has(reach.End{List: list, Side: side}) {
			sides = append(sides, side)
		}
	}
	return sides
}

// goesBothWays reports whether the scope follows any list from both of its ends.
func (s scope) goesBothWays() bool {
	return slices.ContainsFunc(s.ends, func(end reach.End) bool { return s.ends.Has(end.Opposite()) })
}

// isLeftBy reports whether the nodes at some ends of the scope's edges may lie beyond its level.
func (s scope) isLeftBy(ends reach.Ends) bool {
	return slices.ContainsFunc(ends, func(end reach.End) bool { return !s.ends.Has(end) || s.ends.Has(end.Opposite()) })
}

// endsOf returns the ends that the index of a take, a fold or a product names.
func (s *Schema) endsOf(n *tensor.Node) reach.Ends {
	if numbers := s.analysis.Of(n.Index().Entries).Numbers; numbers != nil {
		return numbers.Ends.OfLists()
	}
	return nil
}
