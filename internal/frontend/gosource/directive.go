package gosource

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/internal/core/abi"
)

const example = "write it like " + directive + " sum src=h dst=a,b edge=e param=w"

var exportedName = regexp.MustCompile(`^[A-Z][A-Za-z0-9_]*$`)

// kinds lists the words that mark operands, the first three in the order of their targets.
var kinds = []string{"src", "dst", "edge", "param", "lookup"}

// marking is what a directive says.
type marking struct {
	name      string
	reducers  []abi.Reducer
	isSoftmax bool
	// kinds holds each operand's.
	kinds map[string]string
}

func parseDirective(text, function string) (m marking, problem string) {
	words := strings.Fields(strings.ReplaceAll(text, ", ", ","))
	if words[0] != directive || len(words) < 2 {
		return m, "the directive has a space after its slashes, or no reducer"
	}
	if problem := m.parseReducers(words[1]); problem != "" {
		return m, problem
	}
	m.name = strings.ToUpper(function[:1]) + function[1:]
	m.kinds = map[string]string{}
	for _, word := range words[2:] {
		key, list, _ := strings.Cut(word, "=")
		if !slices.Contains(kinds, key) && key != "name" || list == "" {
			return m, fmt.Sprintf("the directive has %q, not src=, dst=, edge=, param=, lookup= or name=", word)
		}
		if key == "name" {
			m.name = list
			continue
		}
		for name := range strings.SplitSeq(list, ",") {
			if m.kinds[name] != "" {
				return m, name + " is listed twice, but each end needs a parameter of its own"
			}
			m.kinds[name] = key
		}
	}
	switch {
	case len(m.kinds) == 0:
		return m, "the directive lists no operand"
	case !exportedName.MatchString(m.name):
		return m, fmt.Sprintf("%q is no exported name in ASCII, so the directive needs name=", m.name)
	}
	return m, ""
}

func (m *marking) parseReducers(list string) (problem string) {
	if list == "softmax" {
		m.isSoftmax = true
		m.reducers = []abi.Reducer{abi.Sum}
		return ""
	}
	for word := range strings.SplitSeq(list, ",") {
		r := abi.Sum
		for r < abi.NumReducers && r.String() != word {
			r++
		}
		switch {
		case word == "softmax" || r == abi.None && word != list:
			return word + " does not go with other reducers"
		case r == abi.NumReducers:
			return fmt.Sprintf("the reducer is %q, not sum, mean, max, min, prod, softmax or none", word)
		case slices.Contains(m.reducers, r):
			return "the reducer " + word + " is listed twice"
		}
		m.reducers = append(m.reducers, r)
	}
	return ""
}
