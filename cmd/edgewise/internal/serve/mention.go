package serve

import (
	"fmt"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// A mention is a node as a request has it: a string, or a number as it is written.
type mention struct {
	text     string
	isString bool
}

// mentionOf returns a node as answers have it.
func mentionOf(k *kind, node int) mention {
	if k.ids != nil {
		return mention{k.ids.of(node)[len(k.prefix):], true}
	}
	return mention{text: strconv.Itoa(node)}
}

// appendJSON gives it back in the same form.
func (m mention) appendJSON(to []byte) []byte {
	if !m.isString {
		return append(to, m.text...)
	}
	to, _ = jsontext.AppendQuote(to, m.text) // It replaces any bytes that are not UTF-8.
	return to
}

// String is for messages, and so is short.
func (m mention) String() string {
	if m.isString {
		return fmt.Sprintf("%.60q", m.text)
	}
	return fmt.Sprintf("%.60s", m.text)
}

func nextMention(decoder *jsontext.Decoder) (_ mention, isNode bool) {
	token, err := decoder.ReadToken()
	if kind := token.Kind(); err == nil && (kind == '"' || kind == '0') {
		return mention{token.String(), kind == '"'}, true
	}
	return mention{}, false
}

// mentions reads a field that lists nodes. It stops as soon as the list is too long.
func (b *body) mentions(field string) (all []mention, err error) {
	decoder := b.read(b.fields[field])
	if !readKind(decoder, '[') {
		return nil, badRequest(`want a list of nodes as %q, like {%[1]q: [7, 3]}`, field)
	}
	for decoder.PeekKind() != ']' {
		if len(all) == b.maxBatch {
			return nil, b.errLongBatch(field)
		}
		m, isNode := nextMention(decoder)
		if !isNode {
			return nil, badRequest("%s[%d] is neither a number nor a string", field, len(all))
		}
		all = append(all, m)
	}
	return all, nil
}

// number returns the number of the node that a request mentions.
// If nodes have ids, a number stands for the id that is written so.
// The error completes a sentence that names the mention.
func (k *kind) number(m mention) (int, error) {
	if k.ids == nil {
		node, err := strconv.Atoi(m.text)
		if err != nil {
			return 0, fmt.Errorf("is %v, want a node's number; this graph has no ids", m)
		}
		return node, nil
	}
	node, isKnown := k.ids.number(k.prefix + m.text)
	if !isKnown {
		return 0, fmt.Errorf("is %v, which is the id of no node", m)
	}
	return node, nil
}

// nodeList is some nodes by their numbers, and as the request has them.
type nodeList struct {
	numbers  []int
	mentions []mention
}

// nodes reads a field that lists nodes of a kind.
func (b *body) nodes(field string, k *kind) (list nodeList, err error) {
	list.mentions, err = b.mentions(field)
	if err != nil {
		return list, err
	}
	list.numbers = make([]int, len(list.mentions))
	for i, m := range list.mentions {
		list.numbers[i], err = k.number(m)
		if err != nil {
			return list, badRequest("%s[%d] %v", field, i, err)
		}
	}
	return list, nil
}

// node reads a field that names one node of a kind.
func (b *body) node(field string, k *kind) (int, error) {
	m, isNode := nextMention(b.read(b.fields[field]))
	if !isNode {
		return 0, badRequest(`want one node as %q, like {%[1]q: 7}`, field)
	}
	node, err := k.number(m)
	if err != nil {
		return 0, badRequest("%s %v", field, err)
	}
	return node, nil
}
