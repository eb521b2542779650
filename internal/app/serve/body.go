package serve

import (
	"bytes"
	"encoding/json"
	"net/http"
	"slices"
	"unicode/utf8"
)

// A body is a request's JSON object, whose fields are still to be read.
type body struct {
	fields   map[string]json.RawMessage
	maxBatch int
}

// parse refuses a field that is unknown, since its data would be lost.
func (s *Server) parse(text []byte, known ...string) (*body, error) {
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	if !utf8.Valid(text) {
		return nil, badRequest("the body is not UTF-8")
	}
	if !json.Valid(text) {
		return nil, badRequest("the body is not JSON: %v", json.Unmarshal(text, new(struct{})))
	}
	fields, err := fieldsOf(text, known, func(name string) (string, bool) { return name, slices.Contains(known, name) })
	return &body{fields, s.limits.Batch}, err
}

// fieldsOf splits valid JSON. It keeps each field under the name that a function has for it, and refuses one that comes twice.
func fieldsOf(object []byte, known []string, rename func(string) (string, bool)) (map[string]json.RawMessage, error) {
	decoder := newDecoder(object)
	if first, _ := decoder.Token(); first != json.Delim('{') {
		return nil, badRequest("want a JSON object with fields among %q", known)
	}

	fields := map[string]json.RawMessage{}
	for decoder.More() {
		key, _ := decoder.Token()
		written, _ := key.(string)
		name, isKnown := rename(written)
		switch {
		case !isKnown:
			return nil, badRequest("the field %.60q is unknown; want those among %q", written, known)
		case fields[name] != nil:
			return nil, badRequest("the field %q comes twice", written)
		}
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return nil, badRequest("%v", err)
		}
		fields[name] = value
	}
	return fields, nil
}

// has reports whether any of the fields is given.
func (b *body) has(fields ...string) bool {
	return slices.ContainsFunc(fields, func(name string) bool { return b.fields[name] != nil })
}

// text returns a field that may be left out.
func (b *body) text(field string) (text string, err error) {
	if b.has(field) && json.Unmarshal(b.fields[field], &text) != nil {
		return "", badRequest("%q must be a string", field)
	}
	return text, nil
}

// count returns a field that may be left out, and that the limit on batches holds for.
func (b *body) count(field string, usual int) (int, error) {
	count := min(usual, b.maxBatch)
	if b.has(field) && (json.Unmarshal(b.fields[field], &count) != nil || count < 0) {
		return 0, badRequest("%q must be a whole number, 0 or more", field)
	}
	if count > b.maxBatch {
		return 0, refuse(http.StatusRequestEntityTooLarge, "%s is more than %d; see --max-batch", field, b.maxBatch)
	}
	return count, nil
}

func (b *body) errLongBatch(field string) error {
	return refuse(http.StatusRequestEntityTooLarge, "%s has more than %d entries; see --max-batch", field, b.maxBatch)
}
