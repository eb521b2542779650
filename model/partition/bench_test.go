package partition_test

import (
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/edgewise/edgewise/formats"
	_ "github.com/edgewise/edgewise/formats/parquet"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/model/partition"
)

// spool keeps blocks on disk, so that the heap is the running step's alone.
type spool struct {
	file   *os.File
	places map[address][]*io.SectionReader
	end    int64
	bytes  map[partition.Kind]int
}

type address struct {
	step, partition int
	isRows          bool
}

func (s *spool) send(b partition.Block) error {
	to := address{b.Step, b.Partition, b.Kind == partition.Rows}
	s.places[to] = append(s.places[to], io.NewSectionReader(s.file, s.end, int64(len(b.Data))))
	s.end += int64(len(b.Data))
	s.bytes[b.Kind] += len(b.Data)
	_, err := s.file.Write(b.Data)
	return err
}

func (s *spool) blocks(to address) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for _, place := range s.places[to] {
			data := make([]byte, place.Size())
			expect.Must(io.ReadFull(place, data))
			if !yield(data) {
				return
			}
		}
	}
}

// peakHeap returns by how much a call makes the heap grow at most, garbage included.
func peakHeap(call func()) uint64 {
	heap := func() uint64 {
		sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
		metrics.Read(sample)
		return sample[0].Value.Uint64()
	}
	runtime.GC()
	before := heap()
	done := make(chan struct{})
	peak := before
	var sampler sync.WaitGroup
	sampler.Go(func() {
		for tick := time.Tick(time.Millisecond); ; peak = max(peak, heap()) {
			select {
			case <-done:
				return
			case <-tick:
			}
		}
	})
	call()
	close(done)
	sampler.Wait()
	return max(peak, heap()) - before
}

// BenchmarkShards takes the folder that testdata/retail.py has written from EDGEWISE_SHARDS. A pair is a source
// and another partition that its edges lead to, and so costs a row in each layer unless hubs spare it.
func BenchmarkShards(b *testing.B) {
	folder := os.Getenv("EDGEWISE_SHARDS")
	if folder == "" {
		b.Skip("EDGEWISE_SHARDS is not set")
	}
	defer debug.SetGCPercent(debug.SetGCPercent(25))
	for _, partitions := range []int{4, 16, 64} {
		g := partition.Graph{
			NodeShards: expect.Must(filepath.Glob(folder + "/nodes-*")),
			EdgeShards: expect.Must(filepath.Glob(folder + "/edges-*")),
			Partitions: partitions,
		}
		b.Run(fmt.Sprint(partitions), func(b *testing.B) {
			for b.Loop() {
				measure(b, expect.Must(cutFile(folder+"/model.pt2", g)), g)
			}
		})
	}
}

func measure(b *testing.B, p *partition.Plan, g partition.Graph) {
	s := &spool{places: map[address][]*io.SectionReader{}, bytes: map[partition.Kind]int{}}
	s.file = expect.Must(os.Create(filepath.Join(b.TempDir(), "blocks")))
	defer func() { expect.Must(0, s.file.Close()) }()
	splitAll := func(split splitFunc, names []string) {
		for i, name := range names {
			file := expect.Must(formats.Open(name, formats.Options{}))
			expect.Must(0, split(b.Context(), i, file, s.send))
			expect.Must(0, file.Close())
		}
	}
	splitAll(p.SplitNodes, g.NodeShards)
	splitAll(p.SplitEdges, g.EdgeShards)

	var owners []uint16
	for step := range p.Steps() {
		var peak uint64
		for number := range g.Partitions {
			task := partition.Task{Step: step, Partition: number}
			task.Held = s.blocks(address{step, number, false})
			task.Rows = s.blocks(address{step, number, true})
			var result *partition.Result
			peak = max(peak, peakHeap(func() {
				result = expect.Must(p.Run(b.Context(), task, s.send))
			}))
			for i := 0; result != nil && i < len(result.Integers); i++ {
				id := int(result.Integers[i])
				owners = append(owners, make([]uint16, max(id+1-len(owners), 0))...)
				owners[id] = uint16(number)
			}
		}
		b.ReportMetric(float64(peak)/1e6, fmt.Sprintf("step%d-MB", step))
	}

	b.ReportMetric(float64(countPairs(g.EdgeShards, owners)), "pairs")
	for kind, name := range []string{"input-MB", "state-MB", "rows-MB"} {
		b.ReportMetric(float64(s.bytes[partition.Kind(kind)])/1e6, name)
	}
}

func countPairs(edgeShards []string, owners []uint16) int {
	var pairs []int
	for _, name := range edgeShards {
		file := expect.Must(formats.Open(name, formats.Options{}))
		edges := expect.Must(file.Edges(formats.EdgeOptions{}))
		expect.Must(0, file.Close())
		for i, src := range edges.Src {
			if to := owners[edges.Dst[i]]; to != owners[src] {
				pairs = append(pairs, src*partition.MaxPartitions+int(to))
			}
		}
	}
	slices.Sort(pairs)
	return len(slices.Compact(pairs))
}
