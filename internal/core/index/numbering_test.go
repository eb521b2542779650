package index

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestANumberingAgreesWithAList(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var n Numbering[int32]
	for round := range 200 {
		var ids []int32
		bound := 1 + random.IntN(50*(round+1))
		for range 3 {
			more := random.IntN(100)
			n.ExpectBelow(more, bound)
			for range more {
				id := random.Int32N(int32(bound))
				isNew := !slices.Contains(ids, id)
				if isNew {
					ids = append(ids, id)
				}
				if number, added := n.Add(id); int(number) != slices.Index(ids, id) || added != isNew {
					t.Fatalf("in round %d, %d gets the number %d, want %d", round, id, number, slices.Index(ids, id))
				}
			}
		}
		n.Reset()
	}
}
