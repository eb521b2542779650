package train

import (
	"math"
	"slices"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/binding"
	"github.com/edgewise/edgewise/cmd/edgewise/internal/dataset"
	"github.com/edgewise/edgewise/graph"
)

// A view is the edges that pass messages, with all nodes.
type view struct {
	binding.Batch
	// times has the times of each relation's edges, or nil for a relation without any.
	times [][]int64
}

func (p *Problem) wholeView() (*view, error) {
	whole, err := p.data.Whole()
	if err != nil {
		return nil, err
	}
	return &view{Batch: *whole, times: make([][]int64, len(p.data.Relations))}, nil
}

func (p *Problem) makeViews(r *linkRequest, times map[int][]int64) error {
	ofRelations := make([][]int64, len(r.times))
	for relation, place := range r.times {
		if p.links.times != nil {
			ofRelations[relation] = times[place]
		}
	}
	if p.Task == Edges {
		return p.makeEdgeViews(ofRelations)
	}
	return p.makeLinkViews(r, ofRelations)
}

// makeLinkViews hides each part's own links from it, in every relation. As in PyG, the test sees those of validation.
func (p *Problem) makeLinkViews(r *linkRequest, times [][]int64) (err error) {
	l := p.links
	heldOut := map[uint64]Part{}
	for example, part := range l.parts {
		if part != Training && !r.sources[l.sources[example]].isNegatives {
			heldOut[l.key(l.src[example], l.dst[example])] = part
		}
	}
	starts := p.startTimes()
	for _, part := range []Part{Validation, Test} {
		isHidden := func(src, dst int) bool { return heldOut[l.key(src, dst)] >= part }
		l.views[part], err = p.viewWithout(isHidden, times, starts[part])
		if err != nil {
			return err
		}
	}
	l.views[Training] = l.views[Validation]
	return nil
}

// makeEdgeViews shows each part the edges up to its own last one. Only their labels are secret.
func (p *Problem) makeEdgeViews(times [][]int64) (err error) {
	l := p.links
	ends := [numParts]int64{noTime, noTime, noTime}
	if p.startTimes()[Test] != noTime {
		ends = [numParts]int64{math.MinInt64, math.MinInt64, noTime}
		for example, part := range l.parts {
			ends[part] = max(ends[part], l.times[example]+1)
		}
	}
	for part, end := range ends {
		if part > 0 && end == ends[part-1] {
			l.views[part] = l.views[part-1]
			continue
		}
		l.views[part], err = p.viewWithout(func(int, int) bool { return false }, times, end)
		if err != nil {
			return err
		}
	}
	return nil
}

// startTimes returns the first time of each held-out part, or noTime if the parts do not follow each other in time.
func (p *Problem) startTimes() [numParts]int64 {
	l := p.links
	none := [numParts]int64{noTime, noTime, noTime}
	if l.times == nil {
		return none
	}
	starts := none
	for example, part := range l.parts {
		starts[part] = min(starts[part], l.times[example])
	}
	for example, part := range l.parts {
		if time := l.times[example]; part != Test && time != noTime && time > starts[part+1] {
			p.note(p.data.Catalog.Path, "the split does not follow the times, so evaluation also sees later edges")
			return none
		}
	}
	return starts
}

func (p *Problem) viewWithout(isHidden func(src, dst int) bool, times [][]int64, end int64) (*view, error) {
	l := p.links
	relations := len(p.data.Relations)
	v := &view{times: make([][]int64, relations)}
	v.Nodes = make([][]int, len(p.data.Kinds))
	v.Edges = make([][]int, relations)
	v.Graphs = make([]*graph.Graph, relations)

	for r, list := range p.data.Set.Lists[:relations] {
		if list == nil {
			continue
		}
		isAlong := list.From == l.from && list.To == l.to
		isAgainst := list.From == l.to && list.To == l.from
		v.Edges[r] = slices.DeleteFunc(dataset.UpTo(len(list.Src)), func(edge int) bool {
			src, dst := list.Src[edge], list.Dst[edge]
			isLater := times[r] != nil && times[r][edge] >= end
			return isLater || isAlong && isHidden(src, dst) || isAgainst && !isAlong && isHidden(dst, src)
		})

		g, err := p.data.Set.Graph(list.Only(v.Edges[r]))
		if err != nil {
			return nil, err
		}
		v.Graphs[r] = g
		if times[r] != nil {
			v.times[r] = dataset.Pick(times[r], v.Edges[r])
		}
	}
	return v, nil
}
