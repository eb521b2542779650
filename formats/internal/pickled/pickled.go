// Package pickled finds the data in a pickle of torch.save: NumPy's arrays, and the graphs of PyTorch Geometric (PyG).
// It reads the recorded calls and states, and runs nothing. Generated packages read only weights, and do without it.
package pickled

import (
	"slices"
	"strings"

	"github.com/edgewise/edgewise/internal/core/tensorfile"
)

type object = tensorfile.Object

// Data is the [tensorfile.Extension] for NumPy and PyG.
type Data struct{}

// Allows reports whether a name is one of PyG's classes of data.
func (Data) Allows(global string) bool {
	return slices.Contains(graphClasses, global) || slices.Contains(indexClasses, global) ||
		slices.Contains(partClasses, global)
}

// Simplify replaces arrays by tensors, and graphs by dicts.
func (Data) Simplify(root *object, limit tensorfile.Limit) (*object, error) {
	s := &simplifier{limit: limit, simplified: map[*object]*object{}, latin1Sizes: map[*object]int{}}
	simple := s.processedFile(root)
	if simple == nil {
		simple = s.simplify(root)
	}
	if s.isExhausted() {
		return nil, tensorfile.ErrTooDeep
	}
	return simple, nil
}

// A small pickle can share its objects many times over, so a simplifier counts its work.
const mostSteps, deepest = 1 << 24, 40

type simplifier struct {
	limit       tensorfile.Limit
	simplified  map[*object]*object
	latin1Sizes map[*object]int
	steps       int
	depth       int
}

// missing stands for what a damaged pickle lacks. It is never changed.
var missing = new(object)

func (s *simplifier) isExhausted() bool { return s.steps > mostSteps }

// items returns the items of a list or a dict, and counts them as work. Past the limit it returns none.
func (s *simplifier) items(o *object, kind tensorfile.ObjectKind) []*object {
	if o == nil || o.Kind != kind || s.isExhausted() {
		return nil
	}
	s.steps += len(o.Items)
	return o.Items
}

// get returns a dict's value for a key, or missing.
func (s *simplifier) get(dict *object, key string) *object {
	items := s.items(dict, tensorfile.DictObject)
	for i := 0; i+1 < len(items); i += 2 {
		if items[i].Kind == tensorfile.TextObject && items[i].Text == key {
			return items[i+1]
		}
	}
	return missing
}

// item returns one of a tuple's items or of a call's arguments, or missing.
func item(o *object, i int) *object {
	if o == nil || i >= len(o.Items) {
		return missing
	}
	return o.Items[i]
}

func text(value string) *object { return &object{Kind: tensorfile.TextObject, Text: value} }

func (s *simplifier) simplify(o *object) *object {
	if len(o.Items) == 0 && o.State == nil {
		return o
	}
	if known := s.simplified[o]; known != nil {
		return known
	}
	if s.depth > deepest {
		s.steps = mostSteps + 1
	}
	if s.isExhausted() {
		return missing
	}
	s.depth++
	simple := s.convert(o)
	s.depth--
	s.simplified[o] = simple
	return simple
}

func (s *simplifier) convert(o *object) *object {
	switch {
	case o.Kind == tensorfile.ListObject:
		list := &object{Kind: tensorfile.ListObject}
		for _, element := range s.items(o, tensorfile.ListObject) {
			list.Items = append(list.Items, s.simplify(element))
		}
		return list
	case o.Kind == tensorfile.DictObject:
		return s.dict(o)
	case o.Kind == tensorfile.TensorObject && slices.Contains(indexClasses, o.Text):
		return s.index(o)
	case isGraph(o):
		return s.graph(o)
	case o.Kind == tensorfile.CallObject:
		if t := s.array(o); t != nil {
			return &object{Kind: tensorfile.TensorObject, Tensor: t, IsData: true}
		}
	}
	return o
}

// entries returns a dict's keys and values in turn, simplified.
func (s *simplifier) entries(dict *object) []*object {
	var entries []*object
	items := s.items(dict, tensorfile.DictObject)
	for i := 0; i+1 < len(items); i += 2 {
		entries = append(entries, s.key(items[i]), s.simplify(items[i+1]))
	}
	return entries
}

// key joins a tuple of strings, such as ("user", "buys", "item"), by two underscores.
func (s *simplifier) key(key *object) *object {
	const longest = 1 << 10
	var parts []string
	length := 0
	for _, part := range s.items(key, tensorfile.ListObject) {
		length += len(part.Text) + len("__")
		if part.Kind != tensorfile.TextObject || length > longest {
			return key
		}
		parts = append(parts, part.Text)
	}
	if len(parts) == 0 {
		return key
	}
	s.steps += length
	return text(strings.Join(parts, "__"))
}
