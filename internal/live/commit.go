package live

// Commit ends the batch, and shows readers all of its updates at once.
func (b *Batch) Commit() {
	g := b.graph
	defer g.writing.Unlock()
	if len(b.planned) == 0 {
		return
	}
	defer b.forgetFrom(0)
	b.removal.prepare(b.planned, &b.search)

	g.committing.Lock()
	defer g.committing.Unlock()
	g.state.Lock()
	defer g.publish()

	// Entries leave their lists first, since that goes by places in the lists as they were.
	b.removal.apply()
	for i := range b.planned {
		g.apply(&b.planned[i])
	}
}

func (g *Graph) apply(p *Planned) {
	if p.Op == AddNodes {
		p.Kind.count += p.Count
		for _, r := range g.relations {
			r.extend()
		}
	}
	for i := range p.Len() {
		member := g.applyTo(p, i)
		for feature := range p.Features {
			t, rows := p.staged(feature)
			if !p.Op.Adds() {
				t.retire(member, g.epoch)
			}
			t.assign(member, rows[i])
		}
	}
	for _, t := range p.Set().Tables {
		t.measure()
	}
}

// applyTo does the part of a change that is not about features to one member, and returns the member's number.
func (g *Graph) applyTo(p *Planned, i int) int32 {
	if p.Relation == nil {
		node := int32(p.Serial(i))
		if p.Op == SetFeatures {
			g.history.add(Touch{Set: p.Set(), Nodes: [2]int32{node}})
		}
		return node
	}

	u, v := int32(p.Src[i]), int32(p.Dst[i])
	g.history.add(Touch{Set: p.Set(), Nodes: [2]int32{u, v}})
	if p.Op == AddEdges {
		return p.Relation.link(u, v)
	}
	edge := p.edges[i]
	if p.Op == RemoveEdges {
		p.Relation.release(u, v, edge)
		for _, t := range p.Relation.Tables {
			t.retire(edge, g.epoch)
		}
	}
	return edge
}
