package serve

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/state"
	"github.com/edgewise/edgewise/internal/live"
)

// This file reads the requests that change the graph.

// An update is a request that changes the graph. Its changes are stored together, and become visible together.
type update struct {
	changes []live.Change
	// kind is set for a change to nodes.
	kind *kind
	// ids names the new nodes, and ends names the edges, as the request has them.
	ids  []mention
	ends [2][]mention
	// receipt is set if the request has an idempotency key.
	receipt *state.Receipt

	// done is closed once the committer has set the size of the first change's set after the update, or an error.
	done chan struct{}
	size int
	err  error
}

// An updateParser reads the body of one route.
type updateParser func(text []byte) (*update, error)

// answer depends only on the request and on the size, so that a repeated request gets the same.
func (u *update) answer() ([]byte, error) {
	if missing, isMissing := errors.AsType[*live.MissingEdge](u.err); isMissing {
		return nil, refuse(http.StatusNotFound, "pair %d names an edge from %v to %v that the graph does not have",
			missing.Place, u.ends[0][missing.Place], u.ends[1][missing.Place])
	}
	switch c := &u.changes[0]; {
	case u.err != nil:
		return nil, u.err
	case c.Op == live.SetFeatures:
		return fmt.Appendf(nil, `{"changed":%d}`, c.Len()), nil
	case c.Op == live.AddNodes:
		return append(appendList([]byte(`{"nodes":`), c.Count, u.appendNewNode), '}'), nil
	}
	return fmt.Appendf(nil, `{"edges":%d}`, u.size), nil
}

// newID returns the id of one of the new nodes, as the graph keeps it.
func (u *update) newID(i int) string { return u.kind.prefix + u.ids[i].text }

func (u *update) appendNewNode(to []byte, i int) []byte {
	if u.kind.ids != nil {
		return u.ids[i].appendJSON(to)
	}
	return mentionOf(u.kind, u.size-u.changes[0].Count+i).appendJSON(to)
}

func (s *Server) addEdges(text []byte) (*update, error) {
	b, err := s.parse(text, "relation", "src", "dst", "features")
	if err != nil {
		return nil, err
	}
	return s.onEdges(live.AddEdges, b)
}

func (s *Server) removeEdges(text []byte) (*update, error) {
	b, err := s.parse(text, "relation", "src", "dst")
	if err != nil {
		return nil, err
	}
	return s.onEdges(live.RemoveEdges, b)
}

// onEdges makes a change for each view of the relation.
func (s *Server) onEdges(op live.Op, b *body) (*update, error) {
	name, err := b.text("relation")
	if err != nil {
		return nil, err
	}
	r, err := s.schema.relation(name)
	if err != nil {
		return nil, err
	}
	src, err := b.nodes("src", r.kinds[0])
	if err != nil {
		return nil, err
	}
	dst, err := b.nodes("dst", r.kinds[1])
	if err != nil {
		return nil, err
	}
	given, err := b.features(r.columns, r.shown())
	if err != nil {
		return nil, err
	}

	u := &update{ends: [2][]mention{src.mentions, dst.mentions}}
	for _, v := range r.views {
		c := live.Change{Op: op, Relation: v.Relation, Src: src.numbers, Dst: dst.numbers, Among: v.tag}
		if v.isReversed {
			c.Src, c.Dst = c.Dst, c.Src
		}
		c.Features = given.valuesFor(&v.Set)
		if op == live.AddEdges {
			c.Features = v.tag.AddTo(c.Features, c.Len())
		}
		isForOtherViews := op == live.SetEdgeFeatures && c.Features == nil && given.values != nil
		if !isForOtherViews {
			u.changes = append(u.changes, c)
		}
	}
	return u, nil
}

// onNodes makes a change that has its kind and its features.
func (s *Server) onNodes(op live.Op, b *body) (_ *update, rows int, _ error) {
	k, err := s.kindIn(b, s.predictor.Load())
	if err != nil {
		return nil, 0, err
	}
	given, err := b.features(k.columns, k.name)
	c := live.Change{Op: op, Kind: k.Kind, Features: given.values}
	return &update{changes: []live.Change{c}, kind: k}, given.rows, err
}

func (s *Server) addNodes(text []byte) (*update, error) {
	b, err := s.parse(text, "kind", "ids", "features")
	if err != nil {
		return nil, err
	}
	u, count, err := s.onNodes(live.AddNodes, b)
	switch {
	case err != nil:
		return nil, err
	case u.kind.parts != nil:
		return nil, badRequest(`name the "kind" of the new nodes`)
	case u.kind.ids != nil:
		u.ids, err = readNewIDs(b)
		count = len(u.ids)
	case b.has("ids"):
		err = badRequest(`this graph has no ids; leave "ids" out, and the answer has the new nodes' numbers`)
	}
	u.changes[0].Count = count
	u.changes[0].Features = u.kind.tag.AddTo(u.changes[0].Features, count)
	return u, err
}

func readNewIDs(b *body) ([]mention, error) {
	list, err := b.mentions("ids")
	if i := slices.IndexFunc(list, func(m mention) bool { return m.text == "" }); i >= 0 {
		return nil, badRequest("ids[%d] is empty", i)
	}
	isListed := make(map[string]bool, len(list))
	for i, m := range list {
		if isListed[m.text] {
			return nil, errTakenID(i, m)
		}
		isListed[m.text] = true
	}
	return list, err
}

func errTakenID(place int, id mention) error {
	return refuse(http.StatusConflict, "ids[%d] is %v, which another node has", place, id)
}

// setFeatures parses a request that changes the features of nodes or of edges.
func (s *Server) setFeatures(text []byte) (*update, error) {
	b, err := s.parse(text, "kind", "nodes", "relation", "src", "dst", "features")
	switch {
	case err != nil:
		return nil, err
	case b.has("relation", "src", "dst") && b.has("kind", "nodes"):
		return nil, badRequest(`want either "nodes", or "src" and "dst"`)
	case b.has("relation", "src", "dst"):
		return s.onEdges(live.SetEdgeFeatures, b)
	}

	u, _, err := s.onNodes(live.SetFeatures, b)
	if err != nil {
		return nil, err
	}
	nodes, err := b.nodes("nodes", u.kind)
	u.changes[0].Nodes = nodes.numbers
	return u, err
}
