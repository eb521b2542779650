package train

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/dataset"
	"github.com/edgewise/edgewise/cmd/edgewise/internal/signature"
	"github.com/edgewise/edgewise/ndarray"
)

// This file finds the pairs that are the examples of link prediction.

// The names of one part's pairs, as in PyG's RandomLinkSplit, its older train_test_split_edges, and OGB.
const pairWords = `_(edge_label_index|edge_index|edges?|pairs|links)`

var (
	partPairs     = dataset.NewPartPatterns(`%s(_pos)?` + pairWords)
	partNegatives = dataset.NewPartPatterns(`%s(` + pairWords + `)?_neg(atives)?(` + pairWords + `)?`)
	partLabels    = dataset.NewPartPatterns(`%s_(edge_)?labels?`)
	partTimes     = dataset.NewPartPatterns(`%s_(edge_)?(time|timestamp|year)`)

	pairLabelNames = []string{"edge_label", "edge_labels"}
)

// noPart is the part of a pair which the split has not placed.
const noPart = numParts

// A pairSource is a list of examples. It holds places in the request, of which a column's may be -1.
type pairSource struct {
	list, labels, times int
	part                Part
	// isEdges says that the list is the relation's own edges, and isNegatives that its pairs are no links.
	isEdges, isNegatives bool
}

// A linkRequest says where in the data set's request the links are.
type linkRequest struct {
	from, to int
	// edges is the list of the relation that is predicted. The data may lack it, if they have pairs.
	edges   int
	sources []pairSource
	// split is that of the only source, or -1.
	split int
	// times has the column of each of the model's relations.
	times []int
	// types is the column that tells the kinds within one numbering, or -1.
	types int
}

func (p *Problem) requestLinks() (r *linkRequest, err error) {
	if p.Task == Edges {
		r = p.requestOwnEdges()
	} else {
		r, err = p.requestPairs()
	}
	if err != nil {
		return nil, err
	}
	for relation := range p.data.Relations {
		r.times = append(r.times, p.requestTimes(relation, len(p.data.Relations) == 1))
	}

	r.types = -1
	types, err := p.data.Catalog.Find(dataset.Owner{}, "node_type") // PyG's to_homogeneous writes it.
	if types != nil && len(p.data.Kinds) == 1 {
		r.types = p.data.Request.AddColumn(dataset.ColumnRequest{
			Item: types, Rows: dataset.Rows{Place: dataset.Nodes}, DType: ndarray.I64, IsPartial: true,
		})
	}
	return r, err
}

// requestOwnEdges takes the edges that the output has its rows for. Opposites that were added are no examples.
func (p *Problem) requestOwnEdges() *linkRequest {
	request := &p.data.Request
	edges := request.Lists[p.trained().Rows.Of]
	edges.IsPairs = true
	r := &linkRequest{from: edges.From, to: edges.To, edges: request.AddList(edges), split: len(request.Splits)}
	request.Splits = append(request.Splits, dataset.SplitRequest{Rows: dataset.Rows{Place: dataset.Edges, Of: r.edges}})

	s := p.edgeSource(r.edges, noPart)
	labels := &request.Columns[s.labels]
	labels.Names = slices.Concat(labels.Names, dataset.LabelNames)
	labels.IsOptional = false
	labels.MayBeOfOthers = false
	r.sources = []pairSource{s}
	return r
}

func (p *Problem) requestPairs() (*linkRequest, error) {
	edges, err := p.predictedEdges()
	if err != nil {
		return nil, err
	}
	request := &p.data.Request
	r := &linkRequest{from: edges.From, to: edges.To, edges: request.AddList(edges), split: -1}
	owner, err := p.data.Catalog.OwnerOf(request, dataset.Rows{Place: dataset.Edges, Of: r.edges})
	if err != nil {
		return nil, err
	}
	if err := p.requestParts(r, owner); err != nil {
		return nil, err
	}
	if r.sources == nil {
		p.requestOneList(r, owner)
	} else if p.decodes() { // The model's own list gets each batch's pairs, and needs no file.
		*p.ownPairs() = request.Lists[r.sources[0].list]
	}
	return r, nil
}

// ownPairs returns the request for the pairs of a model that decodes.
func (p *Problem) ownPairs() *dataset.ListRequest {
	return &p.data.Request.Lists[p.data.ListOf(p.trained().Rows)]
}

// predictedEdges returns a request for the relation whose links are predicted.
func (p *Problem) predictedEdges() (dataset.ListRequest, error) {
	edges := dataset.ListRequest{Names: dataset.EdgeNames, TakesAny: true}
	if p.decodes() {
		edges.From = p.ownPairs().From
		edges.To = p.ownPairs().To
	} else {
		edges.From = p.trained().Rows.Of
		edges.To = edges.From
	}

	switch candidates := p.candidateRelations(); {
	case len(candidates) == 1:
		edges = p.data.Request.Lists[candidates[0]]
	case len(candidates) > 1:
		return edges, fmt.Errorf("the links may be those of %s or of %s; --relation says which",
			p.data.Relations[candidates[0]].Name, p.data.Relations[candidates[1]].Name)
	case p.Relation != "":
		edges.Names = []string{dataset.Normal(p.Relation)}
		edges.TakesAny = false
	}
	edges.IsPairs = true
	edges.IsOptional = p.Relation == ""
	return edges, p.chooseEncoderOutputs(edges)
}

// candidateRelations returns the model's relations whose links may be the predicted links.
func (p *Problem) candidateRelations() (candidates []int) {
	var reverses []int
	for i, r := range p.data.Relations {
		list := p.data.Request.Lists[i]
		switch {
		case p.Relation != "" && !slices.Contains(list.Names, dataset.Normal(p.Relation)):
		case p.decodes() && (list.From != p.ownPairs().From || list.To != p.ownPairs().To):
		case strings.HasPrefix(dataset.Normal(r.Name), "rev_"):
			reverses = append(reverses, i)
		default:
			candidates = append(candidates, i)
		}
	}
	if candidates == nil {
		return reverses
	}
	// Beside further lists of a homogeneous model, edge_index is the graph.
	isMain := func(i int) bool { return p.data.Relations[i].Name == "edge_index" }
	if main := slices.IndexFunc(candidates, isMain); main >= 0 {
		return candidates[main : main+1]
	}
	return candidates
}

// chooseEncoderOutputs finds the rows whose dot products are the scores.
func (p *Problem) chooseEncoderOutputs(edges dataset.ListRequest) error {
	if p.decodes() || len(p.data.Kinds) == 1 {
		return nil
	}
	outputOf := func(kind int) int {
		isOfKind := func(out signature.Output) bool {
			return out.Rows == signature.Rows{Place: signature.Nodes, Of: kind} && out.DType != ndarray.I64
		}
		if isOfKind(p.trained()) {
			return p.output
		}
		return slices.IndexFunc(p.data.Outputs, isOfKind)
	}
	src, dst := outputOf(edges.From), outputOf(edges.To)
	if min(src, dst) < 0 {
		return fmt.Errorf("the links of %s need an output for the nodes at each of their ends; "+
			"export a model that returns both, or that scores pairs", edges.Names[0])
	}
	p.output = src
	p.dstOutput = dst
	return nil
}

// requestParts takes the pairs that each part has for itself, if the data have such.
func (p *Problem) requestParts(r *linkRequest, owner dataset.Owner) error {
	var items [numParts]*dataset.Item
	for part := range numParts {
		it, err := p.pairsOf(owner, part)
		if err != nil {
			return err
		}
		items[part] = it
	}
	switch {
	case items[Validation] == nil && items[Test] == nil:
		return nil
	case items[Validation] == nil || items[Test] == nil:
		return errors.New("only one of val and test has pairs, want both")
	}

	for _, part := range []Part{Validation, Test, Training} {
		if items[part] == nil {
			r.sources = append(r.sources, p.edgeSource(r.edges, part))
		} else {
			r.sources = append(r.sources, p.partSource(r, owner, part, items[part]))
		}
		for _, it := range p.data.Catalog.Matching(owner, partNegatives[part].MatchString) {
			list := p.data.Request.AddList(r.pairsIn(it))
			r.sources = append(r.sources, pairSource{list: list, labels: -1, times: -1, part: part, isNegatives: true})
		}
	}
	return nil
}

func (r *linkRequest) pairsIn(it *dataset.Item) dataset.ListRequest {
	return dataset.ListRequest{Names: []string{it.Name}, Item: it, From: r.from, To: r.to, IsPairs: true}
}

// pairsOf returns the item with a part's pairs, under a name for pairs or under that of the part, or nil.
func (p *Problem) pairsOf(owner dataset.Owner, part Part) (*dataset.Item, error) {
	catalog := p.data.Catalog
	switch found := catalog.Matching(owner, partPairs[part].MatchString); len(found) {
	case 0:
	case 1:
		return found[0], nil
	default:
		return nil, fmt.Errorf("both %v and %v look like the pairs of %s", found[0], found[1], part)
	}

	it, err := catalog.PartItem(owner, part)
	if it == nil || err != nil || !catalog.HoldsPairs(it) {
		return nil, err
	}
	return it, nil
}

func (p *Problem) partSource(r *linkRequest, owner dataset.Owner, part Part, it *dataset.Item) pairSource {
	request, catalog := &p.data.Request, p.data.Catalog
	s := pairSource{list: request.AddList(r.pairsIn(it)), part: part}
	labels := p.pairLabels(s.list)
	labels.Item = cmp.Or(catalog.Matching(owner, partLabels[part].MatchString)...)
	s.labels = request.AddColumn(labels)

	s.times = p.requestTimes(s.list, false)
	if s.times >= 0 {
		request.Columns[s.times].Item = cmp.Or(catalog.Matching(owner, partTimes[part].MatchString)...)
	}
	return s
}

// pairLabels asks for a list's column of labels, or else its third.
func (p *Problem) pairLabels(list int) dataset.ColumnRequest {
	return dataset.ColumnRequest{
		FieldNames: slices.Concat(p.data.Catalog.Labels(), pairLabelNames),
		Rows:       dataset.Rows{Place: dataset.Edges, Of: list},
		DType:      ndarray.F64,
		Fallback:   dataset.Weights,
		IsPartial:  true,
		IsOptional: true,
	}
}

// edgeSource takes a relation's edges for links. Their weights are no labels.
func (p *Problem) edgeSource(list int, part Part) pairSource {
	labels := p.pairLabels(list)
	labels.Fallback = dataset.NoFallback
	labels.Names = pairLabelNames
	labels.MayBeOfOthers = true
	return pairSource{
		list:    list,
		labels:  p.data.Request.AddColumn(labels),
		times:   p.requestTimes(list, true),
		part:    part,
		isEdges: true,
	}
}

// requestOneList takes pairs such as edge_label_index, or else the edges themselves, with any split over them.
func (p *Problem) requestOneList(r *linkRequest, owner dataset.Owner) {
	request := &p.data.Request
	pairs := dataset.ListRequest{Names: dataset.PairNames, From: r.from, To: r.to, IsPairs: true}
	if p.decodes() {
		pairs = *p.ownPairs()
	}
	isNamed := func(name string) bool { return slices.Contains(pairs.Names, name) }
	pairs.Item = cmp.Or(pairs.Item, cmp.Or(p.data.Catalog.Matching(owner, isNamed)...))
	hasPairs := pairs.Item != nil
	if !hasPairs {
		pairs = request.Lists[r.edges]
	}

	list := len(request.Lists)
	if p.decodes() {
		list = p.data.ListOf(p.trained().Rows)
		request.Lists[list] = pairs
	} else {
		request.AddList(pairs)
	}
	s := pairSource{list: list, part: noPart}
	if hasPairs {
		labels := p.pairLabels(list)
		labels.Names = pairLabelNames
		s.labels = request.AddColumn(labels)
		s.times = p.requestTimes(list, false)
	} else {
		s = p.edgeSource(list, noPart)
	}
	r.sources = []pairSource{s}
	r.split = len(request.Splits)
	rows := dataset.Rows{Place: dataset.Edges, Of: list}
	request.Splits = append(request.Splits, dataset.SplitRequest{Rows: rows, MayBeOfOthers: !hasPairs})
}

// requestTimes returns the place of a list's column of times, or -1. takesFiles accepts a flat folder's time.npy.
func (p *Problem) requestTimes(list int, takesFiles bool) int {
	if p.TimeColumn == "none" {
		return -1
	}
	wanted := dataset.ColumnRequest{
		FieldNames:    dataset.TimeNames,
		Rows:          dataset.Rows{Place: dataset.Edges, Of: list},
		DType:         ndarray.I64,
		IsPartial:     true,
		IsOptional:    true,
		MayBeOfOthers: true,
	}
	if p.TimeColumn != "" {
		wanted.FieldNames = []string{dataset.Normal(p.TimeColumn)}
	}
	if takesFiles {
		wanted.Names = wanted.FieldNames
	}
	return p.data.Request.AddColumn(wanted)
}
