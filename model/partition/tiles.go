package partition

import (
	"github.com/edgewise/edgewise/internal/tensor/cut"
)

// tileName is the other partition that a tile's edges join this one to, and a number among the tiles of that pair.
type tileName struct{ peer, number int }

// A tile holds some edges, grouped by their far nodes. It stays encoded, since that is several times smaller.
// The tile of a partition's own edges takes all its nodes as the far ones, and they are the sources.
type tile struct {
	tileName
	far, edges int
	// data has each far node's number of edges, each followed by its near node and its inputs.
	data []byte
}

// addFarNode must be followed by the data of so many edges.
func (t *tile) addFarNode(edges int) {
	t.data = appendInts(t.data, edges)
	t.far++
	t.edges += edges
}

// A border lists the partition's nodes that are the far ones of a tile that lies elsewhere.
type border struct {
	tileName
	nodes []int32
}

func appendTile(data []byte, t tile) []byte {
	return append(appendInts(data, t.peer, t.number, t.far, t.edges, len(t.data)), t.data...)
}

func (r *reader) tile() tile {
	return tile{tileName{r.int(), r.int()}, r.int(), r.int(), r.bytes(r.int())}
}

// needsTiles reports whether a step must have the tiles of a placement.
func (p *Plan) needsTiles(step int, at cut.Placement) bool { return p.cut.Steps[step].HasTiles(at) }

// needsBorders reports whether a step sends rows to the tiles of a placement, or gets partial results from them.
func (p *Plan) needsBorders(step int, at cut.Placement) bool {
	steps := p.cut.Steps
	if at == cut.Own {
		return false
	}
	return step+1 < len(steps) && len(steps[step+1].Far[at]) > 0 || step > 0 && steps[step-1].Sends(at)
}

// keepTiles sends the tiles of a placement to the later steps that need them.
func (w *work) keepTiles(at cut.Placement) {
	var message []byte
	for _, t := range w.tiles[at] {
		message = appendTile(message, t)
	}
	for step := w.number + 1; step < w.plan.Steps(); step++ {
		if w.plan.needsTiles(step, at) {
			w.send(step, w.partition, label{topic: tileList, of: int(at)}, message)
		}
	}
}

func (w *work) keepBorders(at cut.Placement) {
	var message []byte
	for _, b := range w.borders[at] {
		message = appendInts(message, b.peer, b.number, len(b.nodes))
		previous := int32(0)
		for _, node := range b.nodes {
			// The nodes mostly ascend, and a difference that wraps around still adds up.
			message = appendInts(message, int(uint32(node-previous)))
			previous = node
		}
	}
	for step := w.number + 1; step < w.plan.Steps(); step++ {
		if w.plan.needsBorders(step, at) {
			w.send(step, w.partition, label{topic: borderList, of: int(at)}, message)
		}
	}
}

func (w *work) loadTiles(at cut.Placement) error {
	message, err := w.inbox.take(label{topic: tileList, of: int(at)})
	r := reader{message, err}
	for r.more() {
		w.tiles[at] = append(w.tiles[at], r.tile())
	}
	return r.err
}

func (w *work) loadBorders(at cut.Placement) error {
	message, err := w.inbox.take(label{topic: borderList, of: int(at)})
	r := reader{message, err}
	for r.more() {
		b := border{tileName{r.int(), r.int()}, make([]int32, min(r.int(), len(r.data)))}
		node := int32(0)
		for i := range b.nodes {
			node += int32(r.uint())
			b.nodes[i] = node
		}
		w.borders[at] = append(w.borders[at], b)
	}
	return r.err
}

// edgeList is a decoded tile. Its memory serves one after another.
type edgeList struct {
	// ends has the sources, and then the destinations.
	ends   []int32
	inputs map[*cut.Value][]byte
	// near lists a tile's near nodes, and places has each node's place in that list, plus 1.
	near, places []int32
}

func (w *work) decode(t tile, at cut.Placement) error {
	l, inputs := &w.edges, w.plan.cut.EdgeInputs
	if l.inputs == nil {
		l.inputs = map[*cut.Value][]byte{}
		l.places = make([]int32, w.nodes)
	}
	for _, in := range inputs {
		l.inputs[in] = l.inputs[in][:0]
	}
	l.ends = append(l.ends[:0], make([]int32, 2*t.edges)...)
	far, near := l.ends[:t.edges], l.ends[t.edges:]
	if at == cut.Pushed {
		far, near = near, far
	}

	r := reader{data: t.data}
	edge := 0
	for node := range t.far {
		for end := min(edge+r.int(), t.edges); edge < end; edge++ {
			far[edge] = int32(node)
			near[edge] = int32(r.int())
			for _, in := range inputs {
				l.inputs[in] = append(l.inputs[in], r.bytes(in.Bytes)...)
			}
		}
	}
	if r.err != nil || at == cut.Own {
		return r.err
	}

	l.renumber(near)
	sources := t.far
	if at == cut.Pushed {
		sources = len(l.near)
	}
	for i := range t.edges {
		l.ends[t.edges+i] += int32(sources)
	}
	return nil
}

// renumber counts the near nodes from 0, so that a tile takes time and memory only for those that it has.
func (l *edgeList) renumber(ends []int32) {
	l.near = l.near[:0]
	for i, node := range ends {
		if l.places[node] == 0 {
			l.near = append(l.near, node)
			l.places[node] = int32(len(l.near))
		}
		ends[i] = l.places[node] - 1
	}
	for _, node := range l.near {
		l.places[node] = 0
	}
}
