package exported

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/internal/frontend/aten"
	"github.com/edgewise/edgewise/internal/tensor/reach"
)

// This file reads the names and the keys that Python has for the inputs.

// A Label is what an input is called in Python.
type Label struct {
	// Name is the port's, and Field the argument or field that holds the input.
	Name, Field string
	// IsField is true if the field holds nothing but this input.
	IsField bool
	// Key names a kind or a relation, and Dictionary identifies the container that has the key.
	Key        []string
	Dictionary string
}

// graphFields are attributes of PyG's Data. A dict with one of these keys holds a graph, and has no keys of kinds.
var graphFields = []string{
	"x", "pos", "batch", "ptr", "n_id", "edge_index", "edge_attr", "edge_weight", "edge_label_index",
}

// ContainerOf identifies the container that a path's last step is taken in.
func ContainerOf(path []aten.Step) string {
	var positions []int
	for _, step := range path[:len(path)-1] {
		positions = append(positions, step.Position)
	}
	return fmt.Sprint(positions)
}

// Labels returns a label for each argument.
func Labels(ports []aten.Port) []Label {
	isKind := map[string]bool{}
	for _, p := range ports {
		for _, step := range p.Path {
			for _, kind := range EndsOf(step.Key) {
				isKind[kind] = kind != ""
			}
		}
	}
	isTyped := func(key []string) bool { return len(key) > 1 || len(key) == 1 && isKind[key[0]] }
	hasFields := findRecords(ports, isTyped)

	labels := make([]Label, len(ports))
	for i, p := range ports {
		l := Label{Name: p.Name, Field: p.Name}
		hasTypedKey := slices.ContainsFunc(p.Path, func(s aten.Step) bool {
			return s.In == aten.Dictionary && isTyped(s.Key)
		})
		for depth, step := range p.Path {
			container := ContainerOf(p.Path[:depth+1])
			isKey := isTyped(step.Key) || !hasTypedKey && !hasFields[container]
			switch {
			case len(step.Key) == 0:
				l.IsField = false
			case step.In == aten.Dictionary && isKey && l.Key == nil:
				l.Key = step.Key
				l.Dictionary = container
			default:
				l.Field = strings.Join(step.Key, "__")
				l.IsField = true
			}
		}
		labels[i] = l
	}
	return labels
}

// findRecords returns the dicts whose keys are fields.
func findRecords(ports []aten.Port, isTyped func([]string) bool) map[string]bool {
	hasFields := map[string]bool{}
	holdsLists := map[string]bool{}
	for _, p := range ports {
		for depth, step := range p.Path {
			if step.In != aten.Dictionary || len(step.Key) != 1 || isTyped(step.Key) {
				continue
			}
			container := ContainerOf(p.Path[:depth+1])
			wasList, isSeen := holdsLists[container]
			isMixed := isSeen && wasList != p.IsEdgeList()
			if isMixed || slices.Contains(graphFields, strings.TrimSuffix(step.Key[0], "_dict")) {
				hasFields[container] = true
			}
			holdsLists[container] = p.IsEdgeList()
		}
	}
	return hasFields
}

// EndsOf returns the kinds that the key of a relation names.
func EndsOf(key []string) [2]string {
	if len(key) < 2 {
		return [2]string{}
	}
	return [2]string{key[0], key[len(key)-1]}
}

// conventions has PyG's names, of which the first that matches counts. They decide only what the program leaves open.
var conventions = []struct {
	name  *regexp.Regexp
	role  reach.Role
	place reach.Place
}{
	{regexp.MustCompile(`^(num_graphs|batch_size)$`), reach.Count, reach.Graphs},
	{regexp.MustCompile(`^num_nodes$`), reach.Count, reach.Nodes},
	{regexp.MustCompile(`^num_edges$`), reach.Count, reach.Edges},
	{regexp.MustCompile(`^edge_batch$`), reach.Owners, reach.Edges},
	{regexp.MustCompile(`^(node_)?(batch|graph)(_(index|idx|ids?|vec|vector))?$`), reach.Owners, reach.Nodes},
	{regexp.MustCompile(`^ptr$`), reach.Offsets, reach.Nodes},
	{regexp.MustCompile(`^(src|sources?|row|heads?|u)(_(ids?|idx|index|nodes))?$`), reach.Sources, reach.Shared},
	{regexp.MustCompile(`^(dst|targets?|col|tails?|v)(_(ids?|idx|index|nodes))?$`), reach.Destinations, reach.Shared},
	{regexp.MustCompile(`edge_label|label_index|pair|candidate|query|supervision`), reach.Column, reach.Pairs},
	{regexp.MustCompile(`^(edge_|e_id$)`), reach.Column, reach.Edges},
	{regexp.MustCompile(`^(pos|z|n_id|node_.*)$`), reach.Column, reach.Nodes},
}

func (l Label) hint(p aten.Port) reach.Hint {
	// No string of Python's has a byte that is not UTF-8, so different keys stay different.
	hint := reach.Hint{Key: strings.Join(l.Key, "\xff"), Ends: EndsOf(l.Key)}
	name := strings.TrimSuffix(strings.ToLower(l.Field), "_dict")
	for _, c := range conventions {
		if c.name.MatchString(name) && p.IsCount == (c.role == reach.Count) {
			hint.Role = c.role
			hint.Place = c.place
			break
		}
	}
	return hint
}

// Hinted returns the arguments with what their names suggest.
func Hinted(ports []aten.Port) []reach.Argument {
	arguments := make([]reach.Argument, len(ports))
	for i, l := range Labels(ports) {
		p := ports[i]
		arguments[i] = reach.Argument{Node: p.Node, IsList: p.IsEdgeList(), IsCount: p.IsCount, Hint: l.hint(p)}
	}
	return arguments
}
