package model_test

import (
	"archive/zip"
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/tests/conformance"
)

// rewritten passes the members of an archive through a function, and so gets past their checksums.
func rewritten(path string, change func(name string, content []byte) []byte) []byte {
	data := expect.Must(os.ReadFile(path))
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for _, member := range expect.Must(zip.NewReader(bytes.NewReader(data), int64(len(data)))).File {
		content := change(member.Name, expect.Must(io.ReadAll(expect.Must(member.Open()))))
		expect.Must(expect.Must(w.CreateHeader(&zip.FileHeader{Name: member.Name})).Write(content))
	}
	return expect.Must(&out, w.Close()).Bytes()
}

// tryFile may fail in any way but a panic.
func tryFile(t *testing.T, data []byte, inputs []model.Input) {
	file, err := formats.FromBytes("fuzzed", data, formats.Options{MaxBytes: 1 << 24})
	if err != nil {
		return
	}
	for _, member := range file.Members() {
		if a, err := file.Array(member); (a == nil) == (err == nil) {
			t.Errorf("the member %q gives %v and %v", member, a, err)
		}
	}
	m, err := model.LoadFrom(file)
	if err != nil {
		return
	}
	if !strings.Contains(m.String(), "output") {
		t.Errorf("the model has no output:\n%s", m)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	s := m.WithThreads(1).NewSession()
	if outs, err := s.Run(ctx, inputs...); err == nil {
		_, _ = s.Gradient(ctx, append([]*ndarray.Array{outs[0]}, make([]*ndarray.Array, len(outs)-1)...), inputs...)
	}
}

var tokens = []*regexp.Regexp{
	regexp.MustCompile(`-?\b\d+\b`), regexp.MustCompile(`"torch\.ops\.[^"]*"`), regexp.MustCompile(`\{"name": "\w+"\}`),
	regexp.MustCompile(`\{"as_int": -?\d+\}|\{"as_bool": \w+\}|\{"as_ints": \[[^\]]*\]\}|` +
		`\{"as_tensor": \{[^}]*\}\}|\{"as_none": true\}`),
}

// FuzzGraph replaces a number, an op, a name or an argument in the nodes of a graph with another of the same kind.
func FuzzGraph(f *testing.F) {
	paths := expect.Must(filepath.Glob("testdata/torch2.8/*.pt2"))
	for i := range paths {
		f.Add(uint8(i), uint8(i), uint16(i*37), uint16(i*91), uint16(i), int8(i))
	}
	f.Fuzz(func(t *testing.T, fixture, kind uint8, first, second, source uint16, number int8) {
		path, pattern := paths[int(fixture)%len(paths)], tokens[int(kind)%len(tokens)]
		tryFile(t, rewritten(path, func(name string, text []byte) []byte {
			if !strings.HasSuffix(name, "models/model.json") {
				return text
			}
			for _, target := range []uint16{first, second} {
				nodes, _, _ := bytes.Cut(text, []byte(`"tensor_values"`))
				places := pattern.FindAllIndex(nodes, -1)
				from, to := places[int(source)%len(places)], places[int(target)%len(places)]
				replacement := text[from[0]:from[1]]
				if kind%4 == 0 && kind%8 != 0 {
					replacement = []byte(strconv.Itoa(int(number) / 16 << (kind / 64 * 20)))
				}
				text = slices.Concat(text[:to[0]], replacement, text[to[1]:])
			}
			return text
		}), arraysOf(conformance.Record(path, "graph.")))
	})
}

// FuzzMember overwrites a stretch of one member of an archive, or of the archive itself.
func FuzzMember(f *testing.F) {
	paths := []string{"cases/ranker.pt2", "cases/tied.pt2", "cases/checkpoint.pt", "cases/view.pt", "torch2.13/gcn.pt2"}
	for i := range paths {
		f.Add(uint8(i), uint8(i), uint16(40*i), []byte("\x80\x02}q"))
	}
	inputs := arraysOf(conformance.Record("testdata/torch2.8/gcn.pt2", "graph."))
	f.Fuzz(func(t *testing.T, fixture, member uint8, place uint16, patch []byte) {
		overwrite := func(content []byte) []byte {
			copy(content[int(place)%(len(content)+1):], patch)
			return content
		}
		left := int(member % 16)
		data := rewritten("testdata/"+paths[int(fixture)%len(paths)], func(_ string, content []byte) []byte {
			left--
			if left == -1 {
				return overwrite(content)
			}
			return content
		})
		if left >= 0 {
			data = overwrite(data)
		}
		tryFile(t, data, inputs)
	})
}
