package train

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/model"
)

// links holds the examples of link prediction.
type links struct {
	src, dst []int
	// lacksNegatives says that training has only links, so each batch must draw its own negatives.
	lacksNegatives bool
	// views holds the edges that pass messages for each part.
	views [numParts]view
}

// A view is some of the data set's edges. Without a list, it has all.
type view struct {
	graph *graph.Graph
	edges []int
}

type pair struct{ src, dst int }

// The names of one part's pairs, as in PyG's RandomLinkSplit, its older train_test_split_edges, and OGB.
const pairsKind = `_(edge_label_index|edge_index|edges?|pairs|links)`

var (
	pairNames     = []string{"edge_label_index", "pairs", "links"}
	partPairs     = partNames(`%s(_pos)?` + pairsKind)
	partNegatives = partNames(`%s(` + pairsKind + `)?_neg(atives)?(` + pairsKind + `)?`)
	partLabels    = partNames(`%s_(edge_)?labels?`)
)

// readLinks takes pairs with a split, the pairs of each part, or else the edges themselves.
func (l *Loader) readLinks() error {
	d, names := &l.data, pairNames
	if in, decodes := l.signature.find(pairList); decodes {
		names = append([]string{itemName(in.Name)}, names...)
	}
	var values []float64
	hasParts, err := l.hasPairsByPart()
	switch {
	case err != nil:
	case hasParts:
		values, err = l.readPairsByPart()
	case l.has(names...):
		values, err = l.readPairs(names)
	case d.Graph == nil:
		err = errors.New("there is no one list of edges to hold out from, so it needs an edge_label_index.*")
	default:
		values, err = l.holdOutEdges()
	}
	if err == nil {
		err = l.finishLinks(values)
	}
	if err != nil {
		return fmt.Errorf("reading the links: %w", err)
	}
	return nil
}

// pairsOf returns the item with a part's pairs, under a name for pairs or as a matrix under that of the part.
func (l *Loader) pairsOf(part Part) (it item, isFound bool, err error) {
	found := l.matching(partPairs[part].MatchString)
	if len(found) > 1 {
		return it, false, fmt.Errorf("both %v and %v look like the pairs of %s", found[0], found[1], part)
	}
	if len(found) == 1 {
		return found[0], true, nil
	}
	if found = l.splitItems(part); len(found) != 1 || !l.hasSplit() {
		return it, false, nil
	}
	a, err := l.array(found[0])
	return found[0], len(a.Shape()) == 2 && slices.Min(a.Shape()) <= 2 && slices.Contains(a.Shape(), 2), err
}

func (l *Loader) hasPairsByPart() (bool, error) {
	_, hasValidation, validationErr := l.pairsOf(Validation)
	_, hasTest, testErr := l.pairsOf(Test)
	if hasValidation != hasTest {
		return false, errors.New("only one of val and test has pairs, want both")
	}
	return hasTest, cmp.Or(validationErr, testErr)
}

// pairsIn takes it for no sign of anything that a few pairs lack the first node.
func (l *Loader) pairsIn(it item) (*formats.Edges, error) {
	o := l.Edges
	o.FirstNode = new(l.firstNode())
	return l.edgesIn(it, o)
}

// appendPairs returns the pairs' labels: those in the items, if there is one, and otherwise the given one.
func (l *Loader) appendPairs(it item, labels []item, label float64) ([]float64, error) {
	pairs, err := l.pairsIn(it)
	if err != nil {
		return nil, err
	}
	d := &l.data
	if d.Graph != nil {
		if err := cmp.Or(index.Check("src", pairs.Src, d.numNodes), index.Check("dst", pairs.Dst, d.numNodes)); err != nil {
			return nil, fmt.Errorf("%v: %w", it, err)
		}
	}
	if pairs.IDs != nil {
		return nil, fmt.Errorf("%v cannot be relabelled like the edges; give the numbers of the nodes", it)
	}
	d.src, d.dst = append(d.src, pairs.Src...), append(d.dst, pairs.Dst...)

	if len(labels) == 0 {
		if weights, err := pairs.Weights(); err == nil && label == 1 {
			l.note(it.path, "the third column is taken for the labels")
			return weights, nil
		}
		return slices.Repeat([]float64{label}, len(pairs.Src)), nil
	}
	a, err := l.readAnswers(labels[0])
	if err == nil && len(a.values) != len(pairs.Src) {
		err = fmt.Errorf("%v has %d numbers, want one for each of the %d pairs", labels[0], len(a.values), len(pairs.Src))
	}
	return a.values, err
}

func (l *Loader) readPairs(names []string) ([]float64, error) {
	it, err := l.find(names...)
	if err != nil {
		return nil, err
	}
	isLabels := func(name string) bool { return name == "edge_label" || name == "edge_labels" }
	values, err := l.appendPairs(it, l.matching(isLabels), 1)
	if err != nil {
		return nil, err
	}
	return values, l.splitPairs(values, true)
}

func (l *Loader) readPairsByPart() (values []float64, err error) {
	d := &l.data
	for _, part := range []Part{Validation, Test, Training} {
		it, isFound, err := l.pairsOf(part)
		first, more := len(values), []float64(nil)
		switch {
		case err != nil:
		case isFound:
			more, err = l.appendPairs(it, l.matching(partLabels[part].MatchString), 1)
		case d.Graph == nil:
			err = errors.New("there are no pairs for train")
		default:
			more = d.appendEdges(d.heldOut(Validation, Test))
		}
		values = append(values, more...)
		if negatives := l.matching(partNegatives[part].MatchString); err == nil && len(negatives) > 0 {
			more, err = l.appendPairs(negatives[0], nil, 0)
			values = append(values, more...)
		}
		if err != nil {
			return nil, err
		}
		*d.part(part) = upTo[int64](len(values))[first:]
	}
	return values, nil
}

// holdOutEdges takes masks over the edges, if the split has those.
func (l *Loader) holdOutEdges() ([]float64, error) {
	d := &l.data
	if found := l.splitItems(Test); len(found) == 1 && d.Graph.NumEdges() != d.numNodes {
		a, err := l.array(found[0])
		if err != nil {
			return nil, err
		}
		if values, err := integers(a); err == nil && isMask(a, values) && len(values) == d.Graph.NumEdges() {
			d.src, d.dst = d.Graph.Edges()
			ones := slices.Repeat([]float64{1}, len(d.src))
			return ones, l.splitPairs(ones, true)
		}
	}
	ones := d.appendEdges(map[pair]bool{})
	return ones, l.splitPairs(ones, false)
}

func (l *Loader) splitPairs(values []float64, readsSplit bool) error {
	if !readsSplit || !l.hasSplit() {
		return l.splitAtRandom(slices.Repeat([]bool{true}, len(values)), 5, 10)
	}
	if err := l.setTargets(answers{values, 1}, l.pairWidth()); err != nil {
		return err
	}
	return l.readSplit()
}

// pairWidth is that of a pair's scores, which for a plain encoder are one dot product.
func (l *Loader) pairWidth() int {
	if l.signature.decodes() {
		return l.signature.width
	}
	return 1
}

// isUndirected reports whether every edge has an opposite.
func (d *Dataset) isUndirected() bool {
	src, dst := d.Graph.Edges()
	sorted := func(from, to []int) []uint64 {
		keys := make([]uint64, len(from))
		for i := range keys {
			keys[i] = uint64(from[i])*uint64(d.numNodes) + uint64(to[i])
		}
		slices.Sort(keys)
		return slices.Compact(keys)
	}
	return slices.Equal(sorted(src, dst), sorted(dst, src))
}

// appendEdges makes a link of each edge that is not yet taken, but for loops, repeats and undirected opposites.
func (d *Dataset) appendEdges(taken map[pair]bool) (ones []float64) {
	src, dst := d.Graph.Edges()
	isUndirected := d.isUndirected()
	for edge, u := range src {
		if v := dst[edge]; u != v && (u < v || !isUndirected) && !taken[pair{u, v}] {
			taken[pair{u, v}] = true
			d.src, d.dst, ones = append(d.src, u), append(d.dst, v), append(ones, 1)
		}
	}
	return ones
}

// heldOut returns the pairs of some parts, in both directions if the graph is undirected.
func (d *Dataset) heldOut(parts ...Part) map[pair]bool {
	pairs, isUndirected := map[pair]bool{}, d.isUndirected()
	for _, part := range parts {
		for _, i := range *d.part(part) {
			pairs[pair{d.src[i], d.dst[i]}] = true
			if isUndirected {
				pairs[pair{d.dst[i], d.src[i]}] = true
			}
		}
	}
	return pairs
}

func (l *Loader) finishLinks(values []float64) (err error) {
	d := &l.data
	if len(d.Train) == 0 || len(d.Validation) == 0 || len(d.Test) == 0 {
		return errors.New("train, val or test has no pairs")
	}
	if d.Graph != nil {
		if err := d.makeViews(); err != nil {
			return err
		}
	}
	if (answers{values, 1}).all(isBinary) {
		if values, err = d.addNegatives(values); err != nil {
			return err
		}
	}
	d.Labels, d.Targets = nil, nil
	if err := l.setTargets(answers{values, 1}, l.pairWidth()); err != nil {
		return err
	}
	if d.lacksNegatives && d.Loss == model.CrossEntropy && l.pairWidth() != 2 {
		return fmt.Errorf("the model gives %d scores for each pair, want one or two, or an edge_label.*", l.pairWidth())
	}
	return nil
}

// makeViews hides each part's own pairs from it. As in PyG, the test sees the edges of validation.
func (d *Dataset) makeViews() (err error) {
	src, dst := d.Graph.Edges()
	without := func(hidden map[pair]bool) view {
		edges := slices.DeleteFunc(upTo[int](len(src)), func(edge int) bool { return hidden[pair{src[edge], dst[edge]}] })
		g, graphErr := graph.New(d.numNodes, pick(src, edges), pick(dst, edges))
		err = cmp.Or(err, graphErr)
		return view{g, edges}
	}
	seen := without(d.heldOut(Validation, Test))
	d.views = [numParts]view{seen, seen, without(d.heldOut(Test))}
	return err
}

// addNegatives gives validation and the test as many as they have links, unless they have some.
func (d *Dataset) addNegatives(values []float64) ([]float64, error) {
	lacking := slices.DeleteFunc([]Part{Training, Validation, Test}, func(part Part) bool {
		return slices.Contains(pick(values, *d.part(part)), 0)
	})
	if len(lacking) == 0 {
		return values, nil
	}
	if d.Graph == nil {
		return nil, fmt.Errorf("%s has no negatives, and none can be drawn for a model with several kinds of edge; "+
			"list some, with an edge_label of 0", lacking[0])
	}
	src, dst := d.Graph.Edges()
	known, err := graph.New(d.numNodes, append(src, d.src...), append(dst, d.dst...))
	if err == nil && d.isUndirected() {
		known, _, err = known.Undirected()
	}
	if err != nil {
		return nil, err
	}

	sampler := graph.NewLinkSampler(known)
	for _, part := range lacking {
		if part == Training {
			d.lacksNegatives = true
			continue
		}
		examples := d.part(part)
		src, dst, err := sampler.Negatives(len(*examples), uint64(part))
		if err != nil {
			return nil, err
		}
		d.src, d.dst = append(d.src, src...), append(d.dst, dst...)
		for range src {
			*examples, values = append(*examples, int64(len(values))), append(values, 0)
		}
	}
	return values, nil
}
