package formats

import (
	"bytes"
	"regexp"
)

// comments is what the lines above an edge list say about its meaning.
type comments struct {
	isKONECT, undirected, bipartite bool
	// size is KONECT's: the edges, the sources and the destinations.
	size []int
	// saysUndirected is a remark, which no format makes binding.
	saysUndirected bool
}

var (
	konectBanner = regexp.MustCompile(`(?i)^%\s*(sym|asym|bip)\b`)
	undirectedly = regexp.MustCompile(`(?i)\bundirected\b`)
)

const undirectedNote = "the file calls its edges undirected, but each is read one way; Graph.Undirected adds the opposites"

func (f *File) readComments() (c comments) {
	if f.format != Text {
		return c
	}
	lines := f.lines()
	for line, ok := lines.next(); ok && (isComment(line) || !isFilled(line)); line, ok = lines.next() {
		line = trim(line)
		numbers := wholes(bytes.Fields(bytes.TrimPrefix(line, []byte{'%'})))
		switch kind := konectBanner.FindSubmatch(line); {
		case kind != nil:
			c.isKONECT = true
			c.undirected, c.bipartite = bytes.EqualFold(kind[1], []byte("sym")), bytes.EqualFold(kind[1], []byte("bip"))
		case c.isKONECT && len(numbers) == 3:
			c.size = numbers
		case undirectedly.Match(line):
			c.saysUndirected = true
		}
	}
	return c
}

func (c comments) apply(e *Edges) error {
	if c.isKONECT && len(e.Src) > 0 {
		e.Bipartite = c.bipartite
	}
	if c.size != nil {
		e.NumSrc, e.NumDst, e.Sized = c.size[1], c.size[2], true
	}
	switch {
	case c.undirected:
		e.note("KONECT's header says that the graph is undirected, so each edge is read both ways")
		return e.mirror(1, anyEdge)
	case c.saysUndirected:
		e.note(undirectedNote)
	}
	return nil
}
