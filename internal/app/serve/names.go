package serve

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"

	"github.com/edgewise/edgewise/internal/live"
	"github.com/edgewise/edgewise/internal/sys/fault"
)

// names holds the number of each node's id, if nodes have ids.
type names struct {
	lock    sync.RWMutex
	numbers map[string]int
	bytes   int64
}

func (n *names) start(g *live.Graph, ids []string) error {
	if ids == nil {
		return nil
	}
	if kinds := g.Kinds(); len(kinds) > 1 || g.Size(&kinds[0].Set) != len(ids) {
		return errors.New("nodes can have ids only in a model with one kind of node, and then each needs one")
	}
	n.numbers = make(map[string]int, len(ids))
	n.add(ids, 0)
	return nil
}

func (n *names) areUsed() bool { return n.numbers != nil }

func (n *names) add(ids []string, first int) {
	const bytesPerEntry = 48
	n.lock.Lock()
	defer n.lock.Unlock()
	for i, id := range ids {
		n.numbers[id] = first + i
		n.bytes += int64(len(id)) + bytesPerEntry
	}
}

func (n *names) number(id string) (node int, isKnown bool) {
	n.lock.RLock()
	defer n.lock.RUnlock()
	node, isKnown = n.numbers[id]
	return node, isKnown
}

func (n *names) size() int64 {
	n.lock.RLock()
	defer n.lock.RUnlock()
	return n.bytes
}

// A mention is a node as a request has it: a string, or a number as it is written.
type mention struct {
	text     string
	isString bool
}

// appendJSON gives it back in the same form.
func (m mention) appendJSON(to []byte) []byte {
	if !m.isString {
		return append(to, m.text...)
	}
	quoted, _ := json.Marshal(m.text) // Strings always have a form.
	return append(to, quoted...)
}

// String is for messages, and so is short.
func (m mention) String() string {
	if m.isString {
		return fmt.Sprintf("%.60q", m.text)
	}
	return fmt.Sprintf("%.60s", m.text)
}

// mentions reads a list of nodes. It stops as soon as that is too long.
func (s *Server) mentions(field string, list json.RawMessage) (all []mention, err error) {
	decoder := json.NewDecoder(bytes.NewReader(list))
	decoder.UseNumber()
	if first, _ := decoder.Token(); first != json.Delim('[') {
		return nil, fault.Errorf(`want a list of nodes as %q, like {%[1]q: [7, 3]}`, field)
	}
	for decoder.More() {
		if len(all) == s.limits.Batch {
			return nil, s.errLongBatch(field)
		}
		token, _ := decoder.Token() // The body is known to be JSON.
		switch token := token.(type) {
		case string:
			all = append(all, mention{token, true})
		case json.Number:
			all = append(all, mention{text: token.String()})
		default:
			return nil, fault.Errorf("%s[%d] is neither a number nor a string", field, len(all))
		}
	}
	return all, nil
}

func (s *Server) errLongBatch(field string) error {
	return refuse(http.StatusRequestEntityTooLarge, "%s has more than %d entries; see --max-batch", field, s.limits.Batch)
}

// nodes returns the numbers of those in a list. If nodes have ids, a number stands for the id that is written so.
func (s *Server) nodes(field string, list json.RawMessage) (numbers []int, mentions []mention, err error) {
	if mentions, err = s.mentions(field, list); err != nil {
		return nil, nil, err
	}
	numbers = make([]int, len(mentions))
	for i, m := range mentions {
		isKnown := false
		if s.names.areUsed() {
			if numbers[i], isKnown = s.names.number(m.text); !isKnown {
				return nil, nil, fault.Errorf("%s[%d] is %v, which is the id of no node", field, i, m)
			}
		} else if numbers[i], err = strconv.Atoi(m.text); err != nil {
			return nil, nil, fault.Errorf("%s[%d] is %v, want a node's number; this graph has no ids", field, i, m)
		}
	}
	return numbers, mentions, nil
}

// newIDs checks those of nodes that are to be added.
func (s *Server) newIDs(list json.RawMessage) (ids []string, mentions []mention, err error) {
	if mentions, err = s.mentions("ids", list); err != nil {
		return nil, nil, err
	}
	for i, m := range mentions {
		if _, isKnown := s.names.number(m.text); isKnown || slices.Contains(ids, m.text) {
			return nil, nil, refuse(http.StatusConflict, "ids[%d] is %v, which another node has", i, m)
		}
		if m.text == "" {
			return nil, nil, fault.Errorf("ids[%d] is empty", i)
		}
		ids = append(ids, m.text)
	}
	return ids, mentions, nil
}
