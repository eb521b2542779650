package serve

import (
	"bytes"
	"net/http"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// A body is a request's JSON object, whose fields are still to be read.
type body struct {
	fields   map[string]jsontext.Value
	maxBatch int
	// decoder reads one field at a time, from the buffer.
	decoder jsontext.Decoder
	buffer  bytes.Buffer
}

// parse refuses a field that is unknown, since its data would be lost.
func (s *Server) parse(text []byte, known ...string) (b *body, err error) {
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	if !utf8.Valid(text) {
		return nil, badRequest("the body is not UTF-8")
	}
	b = &body{maxBatch: s.limits.Batch}
	b.fields, err = b.split(text, known, func(name string) (string, bool) { return name, slices.Contains(known, name) })
	return b, err
}

// read returns the decoder, at the start of a value.
func (b *body) read(value jsontext.Value) *jsontext.Decoder {
	b.buffer = *bytes.NewBuffer(value)
	b.decoder.Reset(&b.buffer, jsontext.AllowDuplicateNames(true))
	return &b.decoder
}

// split returns the fields of an object, each under the name that a function has for it. None may come twice.
func (b *body) split(
	object jsontext.Value, known []string, rename func(string) (string, bool),
) (map[string]jsontext.Value, error) {
	decoder := b.read(object)
	if first, err := decoder.ReadToken(); err != nil {
		return nil, errNoJSON(err)
	} else if first.Kind() != '{' {
		return nil, badRequest("want a JSON object with fields among %q", known)
	}

	fields := map[string]jsontext.Value{}
	for {
		key, err := decoder.ReadToken()
		switch {
		case err != nil:
			return nil, errNoJSON(err)
		case key.Kind() == '}' && len(bytes.TrimSpace(object[decoder.InputOffset():])) > 0:
			return nil, badRequest("the body is not JSON: it goes on after its object")
		case key.Kind() == '}':
			return fields, nil
		}

		written := key.String()
		name, isKnown := rename(written)
		switch {
		case !isKnown:
			return nil, badRequest("the field %.60q is unknown; want those among %q", written, known)
		case fields[name] != nil:
			return nil, badRequest("the field %q comes twice", written)
		}
		value, err := decoder.ReadValue()
		if err != nil {
			return nil, errNoJSON(err)
		}
		end := int(decoder.InputOffset())
		fields[name] = object[end-len(value) : end : end]
	}
}

func errNoJSON(err error) error { return badRequest("the body is not JSON: %.300v", err) }

// has reports whether any of the fields is given.
func (b *body) has(fields ...string) bool {
	return slices.ContainsFunc(fields, func(name string) bool { return b.fields[name] != nil })
}

// isUnset is also true of null, which many clients write for an option that has no value.
func (b *body) isUnset(field string) bool { return !b.has(field) || b.fields[field].Kind() == 'n' }

// text returns a field that may be left out.
func (b *body) text(field string) (string, error) {
	if b.isUnset(field) {
		return "", nil
	}
	text, err := jsontext.AppendUnquote(nil, b.fields[field])
	if err != nil {
		return "", badRequest("%q must be a string", field)
	}
	return string(text), nil
}

// count returns a field that may be left out, and that the limit on batches holds for.
func (b *body) count(field string, usual int) (int, error) {
	if b.isUnset(field) {
		return min(usual, b.maxBatch), nil
	}
	count, err := strconv.Atoi(string(b.fields[field]))
	switch {
	case count > b.maxBatch:
		return 0, refuse(http.StatusRequestEntityTooLarge, "%s is more than %d; see --max-batch", field, b.maxBatch)
	case err != nil || count < 0:
		return 0, badRequest("%q must be a whole number, 0 or more", field)
	}
	return count, nil
}

func (b *body) errLongBatch(field string) error {
	return refuse(http.StatusRequestEntityTooLarge, "%s has more than %d entries; see --max-batch", field, b.maxBatch)
}

// readKind reads the next token, and reports whether it is of a kind. It is false for a field that is missing.
func readKind(decoder *jsontext.Decoder, kind jsontext.Kind) bool {
	token, err := decoder.ReadToken()
	return err == nil && token.Kind() == kind
}
