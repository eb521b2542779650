package train

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/dataset"
)

// A query is one source with held-out links, and the destinations that it is ranked among.
type query struct {
	src int
	// linked are the destinations of its held-out links, and known those of all its links.
	linked, known map[int]bool
	// candidates is the number of destinations that it ranks.
	candidates int
}

// Rank returns recall@k and the mean reciprocal rank of a part's links, or nil if the task has no such thing.
//
// Each source ranks all destinations of the right kind, but for those that it is linked to in another part.
func (t *Trainer) Rank(ctx context.Context, part Part) ([]Metric, error) {
	l := t.problem.links
	if l == nil || l.negatives == nil {
		return nil, nil
	}
	queries, sources := t.problem.queries(part)
	if len(queries) == 0 {
		return nil, nil
	}

	// Each batch encodes the whole graph again, so it gets about as many pairs as there are links.
	const fewestPairs = 1 << 18
	pairsInBatch := max(fewestPairs, len(l.known.src))
	most := pairsInBatch + t.problem.data.Set.Kinds[l.to].Count
	src := make([]int, 0, most)
	dst := make([]int, 0, most)

	k := cmp.Or(t.TopK, 10)
	var recalls, reciprocals []float64
	for len(queries) > 0 {
		b := &batch{Batch: l.views[part].Batch}
		b.Src, b.Dst = src, dst
		count := 0
		for ; count < len(queries) && len(b.Src) < pairsInBatch; count++ {
			q := &queries[count]
			b.Dst = q.appendCandidates(b.Dst, l.negatives.ends[1], l.from == l.to)
			q.candidates = len(b.Dst) - len(b.Src)
			for len(b.Src) < len(b.Dst) {
				b.Src = append(b.Src, q.src)
			}
		}
		scores, err := t.linkScores(ctx, b)
		if err != nil {
			return nil, err
		}
		for i := range count {
			q := &queries[i]
			recall, ranks := q.measure(scores[:q.candidates], k)
			recalls = append(recalls, recall)
			reciprocals = append(reciprocals, ranks...)
			scores = scores[q.candidates:]
		}
		queries = queries[count:]
	}

	remark := ""
	if len(recalls) < sources {
		remark = fmt.Sprintf(" (on %d of %d sources)", len(recalls), sources)
	}
	return []Metric{
		{Name: fmt.Sprint("recall@", k), Value: mean(recalls), Remark: remark},
		{Name: "MRR", Value: mean(reciprocals), Remark: remark},
	}, nil
}

// linkScores returns one number for each pair. For two classes, that is how far the second leads.
func (t *Trainer) linkScores(ctx context.Context, b *batch) ([]float64, error) {
	scores, err := t.score(ctx, b)
	if err != nil {
		return nil, err
	}
	values, err := dataset.Floats(scores)
	if err != nil || scores.Shape()[1] == 1 {
		return values, err
	}
	for pair := range b.Src {
		values[pair] = values[2*pair+1] - values[2*pair]
	}
	return values[:len(b.Src)], nil
}

// queries returns a query for each of a seeded sample of a part's sources, and the number of all sources.
func (p *Problem) queries(part Part) (queries []query, sources int) {
	const mostPairs, fewestSources = 1 << 24, 50
	l := p.links
	linkedOf := map[int]map[int]bool{}
	for _, example := range p.Parts[part] {
		if src := l.src[example]; l.label(example) == 1 {
			if linkedOf[src] == nil {
				linkedOf[src] = map[int]bool{}
			}
			linkedOf[src][l.dst[example]] = true
		}
	}
	chosen := slices.Sorted(maps.Keys(linkedOf))
	shuffle(chosen, rand.NewPCG(0, 2))
	chosen = chosen[:min(len(chosen), max(mostPairs/p.data.Set.Kinds[l.to].Count, fewestSources))]

	knownOf := make([]map[int]bool, p.data.Set.Kinds[l.from].Count)
	for _, src := range chosen {
		knownOf[src] = map[int]bool{}
		queries = append(queries, query{src: src, linked: linkedOf[src], known: knownOf[src]})
	}
	for i, src := range l.known.src {
		dst := l.known.dst[i]
		if known := knownOf[src]; known != nil {
			known[dst] = true
		}
		if l.from == l.to && knownOf[dst] != nil {
			knownOf[dst][src] = true
		}
	}
	return queries, len(linkedOf)
}

// appendCandidates puts the linked destinations first.
func (q *query) appendCandidates(candidates []int, destinations *members, isOneKind bool) []int {
	candidates = append(candidates, slices.Sorted(maps.Keys(q.linked))...)
	isLeftOut := make([]bool, len(destinations.places))
	for _, nodes := range []map[int]bool{q.linked, q.known} {
		for node := range nodes {
			isLeftOut[node] = true
		}
	}
	if isOneKind {
		isLeftOut[q.src] = true
	}

	isWanted := make([]bool, len(destinations.nodes))
	for node := range q.linked {
		isWanted[destinations.of(node)] = true
	}
	for side, nodes := range destinations.nodes {
		for i := 0; i < len(nodes) && isWanted[side]; i++ {
			if !isLeftOut[nodes[i]] {
				candidates = append(candidates, nodes[i])
			}
		}
	}
	return candidates
}

// measure returns the share of the links among the first k, and for each 1 over its rank among the unlinked.
// A tie counts half, so that a model that gives all the same score gains nothing.
func (q *query) measure(scores []float64, k int) (recall float64, reciprocals []float64) {
	linked, others := scores[:len(q.linked)], scores[len(q.linked):]
	slices.SortFunc(linked, func(x, y float64) int { return cmp.Compare(y, x) })
	for linksAbove, score := range linked {
		above := 0.0
		for _, other := range others {
			if other == score {
				above += 0.5
			} else if !(other < score) { //nolint:staticcheck // A score of NaN loses.
				above++
			}
		}
		reciprocals = append(reciprocals, 1/(above+1))
		recall += oneIf(above+float64(linksAbove) < float64(k)) / float64(len(linked))
	}
	return recall, reciprocals
}
