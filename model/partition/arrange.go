package partition

import (
	"math"
	"slices"

	"github.com/edgewise/edgewise/internal/sys/memory"
	"github.com/edgewise/edgewise/internal/tensor/cut"
)

// This file makes the tiles. The first step has the edges that leave its partition, and decides where each will lie.
// The second looks up the destinations' ids.

// leaving is an edge whose source has been looked up. The rest of it is still in a message from its shard.
type leaving struct {
	source, message, offset int32
	row                     int
}

type shardMessage struct {
	shard int
	data  []byte
}

type arranger struct {
	*work
	messages   []shardMessage
	inputBytes int
	hubs       hubFinder
}

// rest returns an edge's destination and inputs.
func (a *arranger) rest(e leaving) (destination id, inputs []byte, at origin) {
	m := a.messages[e.message]
	r := reader{data: m.data[e.offset:]}
	return r.id(), r.bytes(a.inputBytes), origin{m.shard, e.row}
}

func (w *work) arrangeEdges() error {
	a := &arranger{work: w, inputBytes: rowBytes(w.plan.cut.EdgeInputs), hubs: hubFinder{costs: w.plan.cut.FarBytes}}
	byPeer, err := a.sortByPeer()
	if err != nil {
		return err
	}
	for peer, edges := range byPeer {
		byPeer[peer] = nil
		if peer == w.partition {
			err = a.arrangeOwn(edges)
		} else if len(edges) > 0 {
			a.arrangeBetween(peer, edges)
		}
		if err != nil {
			return err
		}
	}

	w.keepTiles(cut.Own)
	w.keepTiles(cut.Pushed)
	w.keepBorders(cut.Pulled)
	return nil
}

// sortByPeer returns the edges for the partition of each destination, in the order of their shards and rows.
func (a *arranger) sortByPeer() ([][]leaving, error) {
	byPeer := make([][]leaving, a.plan.graph.Partitions)
	for l, message := range a.inbox.about(shardEdges) {
		r := reader{data: message}
		e := leaving{message: int32(len(a.messages))}
		a.messages = append(a.messages, shardMessage{l.from, message})
		for r.int(); r.more(); r.bytes(a.inputBytes) {
			e.row += r.int()
			source, err := a.find(r.id(), "src", origin{l.from, e.row})
			if err != nil {
				return nil, err
			}
			e.source = source
			e.offset = int32(len(message) - len(r.data))

			edges := &byPeer[r.id().owner(len(byPeer))]
			if len(*edges) == math.MaxInt32 {
				return nil, errCrowded
			}
			*edges, err = memory.Grow(*edges, 1)
			if err != nil {
				return nil, err
			}
			*edges = append(*edges, e)
		}
		if r.err != nil {
			return nil, r.err
		}
	}
	return byPeer, nil
}

// A key is an edge's far node above its place in a list, so that sorting keeps the order of each node's edges.
type key uint64

func newKey(far int32, place int) key { return key(far)<<32 | key(place) }
func (k key) far() int32              { return int32(k >> 32) }
func (k key) place() int              { return int(uint32(k)) }

// group returns the sorted keys at the start that have the given far node.
func group(keys []key, far int32) []key {
	n := 0
	for n < len(keys) && keys[n].far() == far {
		n++
	}
	return keys[:n]
}

func (a *arranger) arrangeOwn(edges []leaving) error {
	keys := make([]key, len(edges))
	for i, e := range edges {
		keys[i] = newKey(e.source, i)
	}
	slices.Sort(keys)

	var own tile
	for source := range int32(a.nodes) {
		its := group(keys, source)
		keys = keys[len(its):]
		own.addFarNode(len(its))
		for _, k := range its {
			destination, inputs, at := a.rest(edges[k.place()])
			near, err := a.find(destination, "dst", at)
			if err != nil {
				return err
			}
			own.data = append(appendInts(own.data, int(near)), inputs...)
		}
	}
	a.tiles[cut.Own] = []tile{own}
	return nil
}

// arrangeBetween sends a peer the tiles that it pulls, and the borders of those that are pushed to it.
// In both, a destination is its id and the origin of an edge that has it.
func (a *arranger) arrangeBetween(peer int, edges []leaving) {
	keys := a.place(edges)
	appendDestination := func(data []byte, k key) []byte {
		destination, _, at := a.rest(edges[k.place()])
		return appendInts(append(data, destination...), at.shard, at.row)
	}

	var message []byte
	for number, groups := range a.cutIntoTiles(keys[cut.Pulled], cut.Pulled) {
		t := tile{tileName: tileName{a.partition, number}}
		b := border{tileName: tileName{peer, number}}
		for _, its := range groups {
			t.addFarNode(len(its))
			b.nodes = append(b.nodes, its[0].far())
			for _, k := range its {
				_, inputs, _ := a.rest(edges[k.place()])
				t.data = append(appendDestination(t.data, k), inputs...)
			}
		}
		message = appendTile(message, t)
		a.borders[cut.Pulled] = append(a.borders[cut.Pulled], b)
	}
	a.announce(peer, cut.Pulled, message)

	message = message[:0]
	for number, groups := range a.cutIntoTiles(keys[cut.Pushed], cut.Pushed) {
		t := tile{tileName: tileName{peer, number}}
		message = appendInts(message, number, len(groups))
		for _, its := range groups {
			t.addFarNode(len(its))
			message = appendDestination(message, its[0])
			for _, k := range its {
				_, inputs, _ := a.rest(edges[k.place()])
				t.data = append(appendInts(t.data, int(edges[k.place()].source)), inputs...)
			}
		}
		a.tiles[cut.Pushed] = append(a.tiles[cut.Pushed], t)
	}
	a.announce(peer, cut.Pushed, message)
}

func (a *arranger) announce(peer int, at cut.Placement, message []byte) {
	if len(message) > 0 {
		a.send(1, peer, label{topic: arrivals, from: a.partition, of: int(at)}, message)
	}
}

// place returns the sorted keys of each placement.
func (a *arranger) place(edges []leaving) (keys [cut.Own][]key) {
	sources := make([]int32, len(edges))
	destinations := make([]int32, len(edges))
	numbers := directory{}
	for i, e := range edges {
		sources[i] = e.source
		if !a.plan.cut.Pushes {
			continue
		}
		destination, _, _ := a.rest(e)
		number, isKnown := numbers[string(destination)]
		if !isKnown {
			number = int32(len(numbers))
			numbers[string(destination)] = number
		}
		destinations[i] = number
	}

	isHub := []bool{false}
	if a.plan.cut.Pushes {
		isHub = a.hubs.find(sources, destinations, a.nodes, len(numbers))
	}
	for i, destination := range destinations {
		if isHub[destination] {
			keys[cut.Pushed] = append(keys[cut.Pushed], newKey(destination, i))
		} else {
			keys[cut.Pulled] = append(keys[cut.Pulled], newKey(sources[i], i))
		}
	}
	slices.Sort(keys[cut.Pulled])
	slices.Sort(keys[cut.Pushed])
	return keys
}

// cutIntoTiles returns the groups of each tile, whose far rows fill a block. A split group would send a row twice.
func (a *arranger) cutIntoTiles(keys []key, at cut.Placement) (tiles [][][]key) {
	const mostEdges = 1 << 16
	mostGroups := max(blockBytes/max(a.plan.widest(at), 1), 1)
	edges := 0
	for len(keys) > 0 {
		if tiles == nil || len(tiles[len(tiles)-1]) == mostGroups || edges >= mostEdges {
			tiles = append(tiles, nil)
			edges = 0
		}
		its := group(keys, keys[0].far())
		tiles[len(tiles)-1] = append(tiles[len(tiles)-1], its)
		keys = keys[len(its):]
		edges += len(its)
	}
	return tiles
}

// widest returns the most bytes that a block has for each far node of a tile.
func (p *Plan) widest(at cut.Placement) (bytes int) {
	for _, step := range p.cut.Steps {
		bytes = max(bytes, rowBytes(step.Far[at]))
		for _, pass := range step.Passes {
			bytes = max(bytes, rowBytes(pass.Tiles[at].Sent()))
		}
	}
	return bytes
}

// resolveArrivals finishes what the other partitions' first steps have sent.
func (w *work) resolveArrivals() error {
	w.directory = make(directory, w.nodes)
	for node := range w.eachID {
		w.directory[string(node)] = int32(len(w.directory))
	}

	for l, message := range w.inbox.about(arrivals) {
		r := &reader{data: message}
		for r.more() {
			if cut.Placement(l.of) == cut.Pulled {
				w.tiles[cut.Pulled] = append(w.tiles[cut.Pulled], w.resolveTile(r))
				continue
			}
			b := border{tileName{l.from, r.int()}, make([]int32, min(r.int(), len(r.data)))}
			for i := range b.nodes {
				b.nodes[i] = w.resolve(r)
			}
			w.borders[cut.Pushed] = append(w.borders[cut.Pushed], b)
		}
		if r.err != nil {
			return r.err
		}
	}

	w.keepTiles(cut.Pulled)
	w.keepBorders(cut.Pushed)
	return nil
}

// resolve reads a destination.
func (w *work) resolve(r *reader) int32 {
	number, err := w.find(r.id(), "dst", origin{r.int(), r.int()})
	if r.err == nil {
		r.err = err
	}
	return number
}

func (w *work) resolveTile(from *reader) tile {
	t := from.tile()
	inputBytes := rowBytes(w.plan.cut.EdgeInputs)
	r := &reader{t.data, from.err}
	for t.data = nil; r.more(); {
		count := r.int()
		for t.data = appendInts(t.data, count); count > 0 && r.err == nil; count-- {
			t.data = append(appendInts(t.data, int(w.resolve(r))), r.bytes(inputBytes)...)
		}
	}
	from.err = r.err
	return t
}
