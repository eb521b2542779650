package partition

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/sys/columnar"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/internal/sys/opened"
	"github.com/edgewise/edgewise/internal/tensor/cut"
)

// SplitNodes sends each node of a shard to its partition. The file is CSV or Parquet. It has the column id, with
// integers or strings, and one for each of the model's inputs on nodes, with numbers or lists of them.
func (p *Plan) SplitNodes(ctx context.Context, shard int, file *formats.File, send func(Block) error) error {
	return fault.Invalid(p.split(ctx, shardNodes, shard, file, send))
}

// SplitEdges is [Plan.SplitNodes] for a shard with the columns src and dst, and one for each input on edges.
func (p *Plan) SplitEdges(ctx context.Context, shard int, file *formats.File, send func(Block) error) error {
	return fault.Invalid(p.split(ctx, shardEdges, shard, file, send))
}

// splitter collects a shard's rows for each partition. An edge goes to its source's partition.
//
// A message starts with a checksum of the unnamed columns. A row then has its number, counted from that of the row
// before, its ids, and its inputs.
type splitter struct {
	*outbox
	topic  topic
	shard  int
	inputs []*cut.Value

	batches    []batch
	waiting    int
	scratch    []byte
	hasStrings bool
}

type batch struct {
	message       []byte
	lastRow, sent int
}

func (p *Plan) split(ctx context.Context, t topic, shard int, file *formats.File, send func(Block) error) error {
	out, err := p.newOutbox(ctx, send)
	if err != nil {
		return err
	}
	s := &splitter{outbox: out, topic: t, shard: shard, inputs: p.cut.NodeInputs}
	s.batches = make([]batch, p.graph.Partitions)
	shards := p.graph.NodeShards
	if t == shardEdges {
		shards, s.inputs = p.graph.EdgeShards, p.cut.EdgeInputs
	}
	if shard < 0 || shard >= len(shards) {
		return fmt.Errorf("there is no shard %d among the plan's %d", shard, len(shards))
	}

	schema := columnar.Schema{AreEdges: t == shardEdges}
	for _, in := range s.inputs {
		schema.Fields = append(schema.Fields, columnar.Field{Name: in.Name, Width: in.Width})
	}
	if file.Format() == 0 {
		return errNotOpen
	}
	if err := opened.Records(file, schema, s.add); err != nil {
		return cmp.Or(fault.Foreign(s.err), err)
	}

	for partition := range s.batches {
		s.flush(partition)
		if s.hasStrings {
			s.send(0, partition, label{topic: stringIDs, from: shard}, nil)
		}
	}
	return fault.Foreign(s.err)
}

func (s *splitter) add(r *columnar.Record) (err error) {
	s.scratch = appendID(s.scratch[:0], r.IDs[0])
	partition := id(s.scratch).owner(len(s.batches))
	if s.topic == shardEdges {
		s.scratch = appendID(s.scratch, r.IDs[1])
	} else if _, isInteger := integerIn(r.IDs[0]); r.AreStrings || !isInteger {
		s.hasStrings = true
	}
	for i, in := range s.inputs {
		s.scratch, err = s.appendInput(s.scratch, in, r.Fields[i])
		if err != nil {
			return err
		}
	}

	b := &s.batches[partition]
	if len(b.message)+len(s.scratch)+binary.MaxVarintLen64 > blockBytes {
		s.flush(partition)
	}
	before := len(b.message)
	if before == 0 {
		b.message = appendInts(b.message, int(crc32.ChecksumIEEE([]byte(r.Unnamed))>>1))
	}
	b.message = append(appendInts(b.message, r.Number-b.lastRow), s.scratch...)
	b.lastRow = r.Number

	const mostWaiting = 64 * blockBytes
	s.waiting += len(b.message) - before
	if s.waiting > mostWaiting {
		for partition := range s.batches {
			s.flush(partition)
		}
	}
	return s.err
}

func (s *splitter) appendInput(data []byte, in *cut.Value, values []float64) ([]byte, error) {
	for _, x := range values {
		switch {
		case in.Type == dtype.I64 && (x != math.Trunc(x) || math.Abs(x) >= 1<<53):
			return nil, fmt.Errorf("%s has %v, want a whole number below 2⁵³", in.Name, x)
		case in.Type == dtype.I64:
			data = binary.NativeEndian.AppendUint64(data, uint64(int64(x)))
		case in.Type == dtype.F64:
			data = binary.NativeEndian.AppendUint64(data, math.Float64bits(x))
		case math.IsInf(float64(float32(x)), 0) && !math.IsInf(x, 0):
			return nil, fmt.Errorf("%s has %v, which is too large for f32", in.Name, x)
		default:
			data = binary.NativeEndian.AppendUint32(data, math.Float32bits(float32(x)))
		}
	}
	return data, nil
}

func (s *splitter) flush(partition int) {
	if b := &s.batches[partition]; len(b.message) > 0 {
		s.send(0, partition, label{topic: s.topic, from: s.shard, number: b.sent}, b.message)
		s.waiting -= len(b.message)
		*b = batch{sent: b.sent + 1}
	}
}
