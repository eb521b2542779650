package serve

import (
	"context"
	"math"
	"net/http"
	"strconv"

	"github.com/edgewise/edgewise/internal/serving"
)

// This file holds the routes that compute. Each is given one predictor, so that no reload comes between its steps.

// errNotFinite is for a result that JSON has no form for.
func errNotFinite(subject string) error {
	return refuse(http.StatusUnprocessableEntity,
		"the output for %s is not finite; look for such features around it, or for far too large ones", subject)
}

// kindIn returns the kind that a request names, or else the kind of the main output.
func (s *Server) kindIn(b *body, p *serving.Predictor) (*kind, error) {
	name, err := b.text("kind")
	switch {
	case err != nil:
		return nil, err
	case name != "":
		return s.schema.kind(name)
	}

	k := s.schema.kindOf(p.Outputs()[0].Kind())
	switch pairs, err := p.Pairs(); {
	case len(k.parts) == 1:
		k = k.parts[0]
	case k.parts != nil && err == nil && p.IsForPairs():
		_, k = s.schema.pairKinds(pairs.Kinds)
	}
	return k, nil
}

func (s *Server) predict(ctx context.Context, p *serving.Predictor, text []byte) ([]byte, error) {
	b, err := s.parse(text, "kind", "nodes")
	if err != nil {
		return nil, err
	}
	k, err := s.kindIn(b, p)
	if err != nil {
		return nil, err
	}
	output := p.OutputFor(k.Kind)
	if output == nil {
		return nil, badRequest("the model has no output for the nodes %q", k.name)
	}
	nodes, err := b.nodes("nodes", k)
	if err != nil {
		return nil, err
	}

	results, err := newRows(output.Row(), len(nodes.numbers))
	if err != nil {
		return nil, err
	}
	sampled, err := output.Predict(ctx, results.Bytes(), nil, nodes.numbers)
	if err != nil {
		return nil, err
	}
	if i := results.NextNonFinite(0); i >= 0 {
		return nil, errNotFinite("the node " + nodes.mentions[results.RowOf(i)].String())
	}

	answer := appendArray([]byte(`{"outputs":`), results, 0, 0)
	if len(sampled) > 0 {
		s.metrics.sampled.Add(float64(len(sampled)))
		answer = appendList(append(answer, `,"sampled":`...), len(sampled), func(to []byte, i int) []byte {
			return nodes.mentions[sampled[i]].appendJSON(to)
		})
	}
	return append(answer, '}'), nil
}

// A pairRequest is what scoring and ranking read alike.
type pairRequest struct {
	*body
	pairs    *serving.Pairs
	src, dst *kind
	columns  features
}

func (s *Server) parsePairs(p *serving.Predictor, text []byte, known ...string) (r pairRequest, err error) {
	r.pairs, err = p.Pairs()
	if err != nil {
		return r, err
	}
	r.body, err = s.parse(text, known...)
	if err != nil {
		return r, err
	}
	r.src, r.dst = s.schema.pairKinds(r.pairs.Kinds)
	r.columns, err = r.features(s.schema.columnsOf(&r.pairs.Columns), "the pairs")
	return r, err
}

func (s *Server) score(ctx context.Context, p *serving.Predictor, text []byte) ([]byte, error) {
	r, err := s.parsePairs(p, text, "src", "dst", "features")
	if err != nil {
		return nil, err
	}
	src, err := r.nodes("src", r.src)
	if err != nil {
		return nil, err
	}
	dst, err := r.nodes("dst", r.dst)
	if err != nil {
		return nil, err
	}

	results, err := newRows(r.pairs.Row(), len(src.numbers))
	if err != nil {
		return nil, err
	}
	if err := r.pairs.Score(ctx, results.Bytes(), src.numbers, dst.numbers, r.columns.values); err != nil {
		return nil, err
	}
	if i := results.NextNonFinite(0); i >= 0 {
		pair := results.RowOf(i)
		return nil, errNotFinite(src.mentions[pair].String() + " with " + dst.mentions[pair].String())
	}
	return append(appendArray([]byte(`{"outputs":`), results, 0, 0), '}'), nil
}

func (s *Server) parseQuery(r pairRequest) (q serving.Query, err error) {
	const usualK = 10
	q.Columns = r.columns.values
	if r.dst.prefix != "" {
		q.Among = &serving.Subset{First: r.dst.first, End: r.dst.end, Has: r.dst.has}
	}
	q.Src, err = r.node("src", r.src)
	if err != nil {
		return q, err
	}
	q.K, err = r.count("k", usualK)
	if err != nil {
		return q, err
	}

	name, err := r.text("except")
	if err != nil || name == "" {
		return q, err
	}
	except, err := s.schema.relation(name)
	if err != nil {
		return q, err
	}
	v := except.views[0]
	q.Except = serving.Links{Relation: v.Relation, Tag: v.tag, IsReversed: v.isReversed}
	switch except.kinds {
	case [2]*kind{r.src, r.dst}:
	case [2]*kind{r.dst, r.src}:
		q.Except.IsReversed = !v.isReversed
	default:
		return q, serving.ErrUnrelated
	}
	return q, nil
}

func (s *Server) rank(ctx context.Context, p *serving.Predictor, text []byte) ([]byte, error) {
	r, err := s.parsePairs(p, text, "src", "k", "except", "features")
	if err != nil {
		return nil, err
	}
	query, err := s.parseQuery(r)
	if err != nil {
		return nil, err
	}
	best, err := r.pairs.Rank(ctx, query)
	if err != nil {
		return nil, err
	}
	for _, c := range best {
		if math.IsNaN(c.Score) || math.IsInf(c.Score, 0) {
			return nil, errNotFinite("the source with " + mentionOf(r.dst, c.Node).String())
		}
	}

	answer := appendList([]byte(`{"nodes":`), len(best), func(to []byte, i int) []byte {
		return mentionOf(r.dst, best[i].Node).appendJSON(to)
	})
	bits := 8 * r.pairs.Row().Type.Size()
	answer = appendList(append(answer, `,"scores":`...), len(best), func(to []byte, i int) []byte {
		return strconv.AppendFloat(to, best[i].Score, 'g', -1, bits)
	})
	return append(answer, '}'), nil
}
