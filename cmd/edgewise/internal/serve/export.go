package serve

import (
	"archive/zip"
	"bufio"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/dataset"
	"github.com/edgewise/edgewise/internal/live"
)

// This file sends one state of the graph as a data set: a zip archive with a table for each kind and each relation.

var errExporting = refuse(http.StatusServiceUnavailable, "another export is in progress")

func (s *Server) export(w http.ResponseWriter, r *http.Request) {
	// A snapshot takes memory for each node and edge.
	if !s.exporting.TryLock() {
		replyError(w, errExporting)
		return
	}
	defer s.exporting.Unlock()
	snapshot := s.graph.Snapshot()
	defer snapshot.Close()

	tables := s.tablesOf(snapshot)
	if err := checkNames(tables); err != nil {
		replyError(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/zip")
	w.Header().Set("Content-Disposition", `attachment; filename="graph.zip"`)
	if r.Method == http.MethodHead {
		return
	}
	if err := writeArchive(deadlineWriter{w}, tables); err != nil {
		s.log.Warn("an export has broken off", "error", err)
	}
}

// A deadlineWriter renews the deadline at each write, so an export may take any time while the client reads.
type deadlineWriter struct{ http.ResponseWriter }

func (w deadlineWriter) Write(piece []byte) (int, error) {
	// A writer without deadlines needs none.
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(transferTime))
	return w.ResponseWriter.Write(piece)
}

func writeArchive(to io.Writer, tables []*table) error {
	buffered := bufio.NewWriterSize(to, 256<<10)
	archive := zip.NewWriter(buffered)
	for _, t := range tables {
		file, err := archive.CreateHeader(&zip.FileHeader{Name: t.path, Modified: time.Now()})
		if err != nil {
			return err
		}
		if err := t.write(file); err != nil {
			return err
		}
	}
	return cmp.Or(archive.Close(), buffered.Flush())
}

func (s *Server) tablesOf(snapshot *live.Snapshot) (tables []*table) {
	for _, k := range s.schema.dataKinds() {
		t := &table{path: fmt.Sprintf("nodes/%s.parquet", k.fileName()), members: snapshot.Nodes(k.Kind)}
		t.has = func(node int32) bool { return k.has(int(node)) }
		hasFeatures := slices.ContainsFunc(k.columns, func(c *column) bool { return c.heading != "" })
		if k.ids != nil || !hasFeatures {
			t.addNodes("id", k, func(node int32) int32 { return node })
		}
		t.addFeatures(snapshot, k.columns, &k.Set)
		tables = append(tables, t)
	}
	for _, r := range s.schema.relations {
		tables = append(tables, r.tablesOf(snapshot)...)
	}
	return tables
}

// tablesOf returns the relation's table. A derived reverse gets one too if it has columns of its own.
func (r *relation) tablesOf(snapshot *live.Snapshot) []*table {
	first := r.views[0]
	tables := []*table{r.tableOf(snapshot, first, r.table, first.isReversed)}
	for _, v := range r.views[1:] {
		isOwn := func(c *column) bool { return c.tables[0].Of != &first.Set }
		if slices.ContainsFunc(r.columns, isOwn) {
			reverse := &relation{kinds: [2]*kind{r.kinds[1], r.kinds[0]}, columns: r.columns}
			tables = append(tables, reverse.tableOf(snapshot, v, r.reverseName, false))
		}
	}
	return tables
}

func (r *relation) tableOf(snapshot *live.Snapshot, v view, name string, swapsEnds bool) *table {
	src, dst := r.kinds[0].fileName(), r.kinds[1].fileName()
	t := &table{
		path:    fmt.Sprintf("edges/%s__%s__%s.parquet", src, fileName(name, "edges"), dst),
		members: snapshot.Edges(v.Relation),
		has:     func(edge int32) bool { return v.tag.PicksIn(snapshot, edge) },
	}
	for end, heading := range [...]string{"src", "dst"} {
		liveEnd := end
		if swapsEnds {
			liveEnd = 1 - end
		}
		t.addNodes(heading, r.kinds[end], func(edge int32) int32 { return snapshot.Ends(v.Relation, edge)[liveEnd] })
	}
	t.addFeatures(snapshot, r.columns, &v.Set)
	return t
}

func (k *kind) fileName() string { return fileName(k.table, "node") }

// fileName keeps only letters and digits, which is all that a data set's names are compared by.
func fileName(name, otherwise string) string { return cmp.Or(dataset.Normal(name), otherwise) }

func checkNames(tables []*table) error {
	isTaken := map[string]bool{}
	for _, t := range tables {
		names := []string{t.path}
		for _, f := range t.fields {
			names = append(names, fmt.Sprintf("the column %s of %s", f.heading, t.path))
		}
		for _, name := range names {
			if isTaken[name] {
				return refuse(http.StatusConflict, "two parts of the graph would both become %s", name)
			}
			isTaken[name] = true
		}
	}
	return nil
}
