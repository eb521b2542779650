package state

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unsafe"

	"github.com/cespare/xxhash/v2"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/live"
)

// An Origin identifies the graph that a state continues. It goes by what was read, so files may be moved or copied.
type Origin struct {
	// Files only help the user to find that graph again.
	Files []string `json:"files"`
	// Digests has a digest for each part of the graph, by the name of the part's bucket.
	Digests map[string]string `json:"digests"`
}

// IDs holds the ids of each kind's nodes, if the kind has ids.
type IDs map[*live.Kind][]string

// OriginOf takes a graph that has had no update.
func OriginOf(g *live.Graph, ids IDs, files []string) Origin {
	o := Origin{Files: files, Digests: map[string]string{}}
	for _, k := range g.Kinds() {
		o.Digests[nodesPrefix+k.Name] = digestOf(func(d *digest) { d.nodes(k, ids[k]) })
		o.addTables(&k.Set)
	}
	for _, r := range g.Relations() {
		o.Digests[edgesPrefix+r.Name] = digestOf(func(d *digest) { d.edges(r) })
		o.addTables(&r.Set)
	}
	return o
}

func (o Origin) addTables(s *live.Set) {
	for _, t := range s.Tables {
		o.Digests[featuresPrefix+t.Name] = digestOf(func(d *digest) {
			d.text(s.Name)
			d.text(t.Type.String())
			d.number(t.RowBytes)
			d.write(t.Data()[:s.Count()*t.RowBytes])
		})
	}
}

type digest struct {
	hash    *xxhash.Digest
	scratch []byte
}

func digestOf(fill func(*digest)) string {
	d := &digest{hash: xxhash.New()}
	fill(d)
	return fmt.Sprintf("%016x", d.hash.Sum64())
}

func (d *digest) write(bytes []byte) {
	_, _ = d.hash.Write(bytes) // It never fails.
}

func (d *digest) number(n int) {
	d.scratch = binary.LittleEndian.AppendUint64(d.scratch[:0], uint64(n))
	d.write(d.scratch)
}

func (d *digest) text(s string) {
	d.number(len(s))
	d.write(unsafe.Slice(unsafe.StringData(s), len(s)))
}

func (d *digest) nodes(k *live.Kind, ids []string) {
	d.number(k.Count())
	for _, id := range ids {
		d.text(id)
	}
}

func (d *digest) edges(r *live.Relation) {
	d.text(r.Kinds[abi.Src].Name)
	d.text(r.Kinds[abi.Dst].Name)
	for node := range int32(r.Kinds[abi.Dst].Count()) {
		list := r.Edges(abi.Dst, node)
		d.number(len(list))
		size := len(list) * int(unsafe.Sizeof(live.Entry{}))
		d.write(unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(list))), size))
	}
}

// differences lists the parts that two origins do not have in common.
func (o Origin) differences(other Origin) (parts []string) {
	all := maps.Clone(o.Digests)
	maps.Copy(all, other.Digests)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if o.Digests[name] != other.Digests[name] {
			parts = append(parts, "the "+strings.Replace(name, "/", " ", 1))
		}
	}
	return parts
}
