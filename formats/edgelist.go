package formats

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"math"
	"strconv"
)

// EdgeList holds each edge's source and destination.
type EdgeList struct{ Src, Dst []int64 }

// ReadEdgeList reads a text file with two node numbers on each line, set apart
// by blanks, a comma or a semicolon. It skips blank lines and comments, which
// start with # or %.
func ReadEdgeList(r io.Reader) (EdgeList, error) {
	var edges EdgeList
	lines := bufio.NewScanner(r)
	for number := 1; lines.Scan(); number++ {
		line := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff")))
		if len(line) == 0 || line[0] == '#' || line[0] == '%' {
			continue
		}
		fields := bytes.FieldsFunc(line, func(c rune) bool { return c == ' ' || c == '\t' || c == ',' || c == ';' })
		if len(fields) != 2 {
			return EdgeList{}, fmt.Errorf("line %d has %d columns, want a source and a destination", number, len(fields))
		}
		var ends [2]int64
		for i, field := range fields {
			var err error
			if ends[i], err = strconv.ParseInt(string(field), 10, 64); err != nil || ends[i] < 0 || ends[i] >= math.MaxInt {
				return EdgeList{}, fmt.Errorf("line %d has %.40q, want a node number from 0 up", number, field)
			}
		}
		edges.Src, edges.Dst = append(edges.Src, ends[0]), append(edges.Dst, ends[1])
	}
	return edges, lines.Err()
}
