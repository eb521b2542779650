package partition

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"iter"
	"maps"
	"slices"

	"github.com/edgewise/edgewise/internal/sys/memory"
)

// A Block is addressed to one step of one partition. Its data are about a mebibyte at most.
type Block struct {
	Step, Partition int
	Kind            Kind
	Data            []byte
}

// Kind says what a block is for.
type Kind uint8

// A step holds all blocks of the first two kinds in memory. It takes Rows one at a time.
const (
	// Input is nodes or edges on their way from a shard to their partition.
	Input Kind = iota
	// State is what a partition keeps for a later step, or a sum over all of its nodes.
	State
	// Rows are those of nodes that another partition needs, or partial results for its own.
	Rows
)

const blockBytes = 1 << 20

// topic says what a message holds. A message is one block, or is cut into several.
type topic int

const (
	shardNodes topic = iota
	shardEdges
	// stringIDs says that a shard has ids that are no integers.
	stringIDs
	// arrivals has the ids of the destinations that another partition's edges lead to.
	arrivals
	nodeIDs
	nodeCount
	tileList
	borderList
	carried
	spilled
	farRows
	partials
)

func (t topic) kind() Kind {
	switch {
	case t <= arrivals:
		return Input
	case t <= spilled:
		return State
	}
	return Rows
}

// label tells a message from all others for the same step and partition.
type label struct {
	topic topic
	// from is a shard or a partition, where several may send on the topic.
	from int
	// number counts the sender's messages, or is that of a value or a tile.
	number int
	// of is a placement, or for partial results also a pass.
	of int
}

var (
	checksums = crc32.MakeTable(crc32.Castagnoli)

	errDamaged = errors.New("a block is damaged, or is for another plan, step or partition")
	errMissing = errors.New("a block is missing")
)

// outbox turns messages into blocks. It keeps its first error.
type outbox struct {
	ctx  context.Context
	plan *Plan
	emit func(Block) error
	err  error
}

func (p *Plan) newOutbox(ctx context.Context, send func(Block) error) (*outbox, error) {
	switch {
	case !p.valid():
		return nil, errNoPlan
	case ctx == nil || send == nil:
		return nil, errors.New("the context or the function that sends is nil")
	}
	return &outbox{ctx: ctx, plan: p, emit: send}, nil
}

// send copies the message.
func (o *outbox) send(step, partition int, l label, message []byte) {
	size := blockBytes
	if l.topic.kind() == Rows {
		size = max(len(message), 1)
	}
	parts := max((len(message)+size-1)/size, 1)
	for part := 0; part < parts && o.err == nil; part++ {
		const longestFrame = 40
		piece := message[part*size : min((part+1)*size, len(message))]
		data := make([]byte, 0, len(piece)+longestFrame)
		data = append(appendInts(data, step, partition, int(l.topic), l.from, l.number, l.of, part, parts), piece...)
		data = binary.LittleEndian.AppendUint32(data, crc32.Update(o.plan.seed, checksums, data))
		o.err = o.ctx.Err()
		if o.err == nil {
			o.err = o.emit(Block{step, partition, l.topic.kind(), data})
		}
	}
}

// piece is an opened block.
type piece struct {
	label
	part, parts int
	data        []byte
}

func (p *Plan) open(data []byte, step, partition int) (piece, error) {
	end := len(data) - crc32.Size
	if end < 0 || binary.LittleEndian.Uint32(data[end:]) != crc32.Update(p.seed, checksums, data[:end]) {
		return piece{}, errDamaged
	}
	r := reader{data: data[:end]}
	if r.int() != step || r.int() != partition {
		return piece{}, errDamaged
	}
	opened := piece{label: label{topic(r.int()), r.int(), r.int(), r.int()}, part: r.int(), parts: r.int()}
	opened.data = r.data
	return opened, r.err
}

// inbox holds whole messages, each in memory of its own.
type inbox map[label][]byte

func (p *Plan) receive(blocks iter.Seq[[]byte], step, partition int) (inbox, error) {
	pieces := map[label][]piece{}
	for data := range blocks {
		opened, err := p.open(data, step, partition)
		if err != nil {
			return nil, err
		}
		if opened.topic.kind() == Rows {
			return nil, errors.New("a block of rows is among those to hold")
		}
		pieces[opened.label] = append(pieces[opened.label], opened)
	}

	messages := inbox{}
	for l, parts := range pieces {
		slices.SortFunc(parts, func(a, b piece) int { return cmp.Compare(a.part, b.part) })
		parts = slices.CompactFunc(parts, func(a, b piece) bool { return a.part == b.part })
		if len(parts) != parts[0].parts {
			return nil, errMissing
		}
		message, err := memory.Make[byte]((len(parts)-1)*blockBytes + len(parts[len(parts)-1].data))
		if err != nil {
			return nil, err
		}
		for i, part := range parts {
			copy(message[i*blockBytes:], part.data)
		}
		messages[l] = message
		delete(pieces, l)
	}
	return messages, nil
}

// take removes a message that must be there.
func (in inbox) take(l label) ([]byte, error) {
	message, isThere := in[l]
	if !isThere {
		return nil, errMissing
	}
	delete(in, l)
	return message, nil
}

// about removes the messages on a topic, in an order that does not depend on their arrival.
func (in inbox) about(t topic) iter.Seq2[label, []byte] {
	labels := slices.DeleteFunc(slices.Collect(maps.Keys(in)), func(l label) bool { return l.topic != t })
	slices.SortFunc(labels, func(a, b label) int { return cmp.Or(a.from-b.from, a.number-b.number, a.of-b.of) })
	return func(yield func(label, []byte) bool) {
		for _, l := range labels {
			if message, _ := in.take(l); !yield(l, message) {
				return
			}
		}
	}
}
