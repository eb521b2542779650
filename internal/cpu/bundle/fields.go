package bundle

import (
	"regexp"
	"slices"
	"strings"
)

// This file leaves out the fields of a long struct that no kept code names, and with them the types that only those
// fields need. A short struct stays whole, since a literal may list its fields without their names.

// leastPrunedLines is the length from which a struct's literals must name their fields.
const leastPrunedLines = 7

// field is one line of a struct.
type field struct {
	line string
	// names are those that the line declares, and mentions the identifiers of its type.
	names, mentions []string
}

var (
	structStart = regexp.MustCompile(`(?m)^type \w+ struct \{\n`)
	namedField  = regexp.MustCompile(`^\t([a-zA-Z]\w*(?:, \w+)*) +([^/ ].*)$`)
	identifier  = regexp.MustCompile(`\w+`)
)

// splitFields moves what a struct's named fields mention from the declaration to the fields.
// It passes over a struct with a field of several lines, and over a field that names an import.
func (d *declaration) splitFields() {
	start := structStart.FindStringIndex(d.text)
	if start == nil {
		return
	}
	body := strings.TrimSuffix(d.text[start[1]:], "}")
	lines := slices.DeleteFunc(strings.Split(body, "\n"), func(line string) bool { return line == "" })
	if len(lines) < leastPrunedLines || strings.Contains(body, "{") {
		return
	}
	var others []string
	for _, line := range lines {
		match := namedField.FindStringSubmatch(line)
		if match == nil || strings.Contains(line, ".") {
			others = append(others, identifier.FindAllString(line, -1)...)
			continue
		}
		d.fields = append(d.fields, field{line, strings.Split(match[1], ", "), identifier.FindAllString(match[2], -1)})
	}
	d.mentions = map[string]bool{}
	for _, name := range slices.Concat(d.names, others) {
		d.mentions[name] = true
	}
}

// isNamed reports whether kept code selects the field, or gives it in a literal.
func (f *field) isNamed(mentioned map[string]bool) bool {
	return slices.ContainsFunc(f.names, func(name string) bool { return mentioned["."+name] || mentioned[name+":"] })
}

// mentionFields adds the types of those fields of a kept declaration that kept code names.
func (d *declaration) mentionFields(mentioned map[string]bool) {
	for _, f := range d.fields {
		for i := 0; i < len(f.mentions) && f.isNamed(mentioned); i++ {
			mentioned[f.mentions[i]] = true
		}
	}
}

// dropFields removes from the text the fields that no kept code names.
func (d *declaration) dropFields(mentioned map[string]bool) {
	for _, f := range d.fields {
		if !f.isNamed(mentioned) {
			d.text = strings.Replace(d.text, "\n"+f.line+"\n", "\n", 1)
		}
	}
}
