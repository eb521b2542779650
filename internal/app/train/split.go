package train

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/ndarray"
)

// splitNames match the parts as PyG, DGL and OGB call them: train_mask, idx_val, valid and the like.
var splitNames = func() (all [3]*regexp.Regexp) {
	const kind = `(masks?|idx|index|indices|ids?|nids?|nodes|set)`
	for i, part := range []string{"train(ing)?", "(val|valid|validation|dev)", "test(ing)?"} {
		all[i] = regexp.MustCompile(`(?i)^(` + kind + `[_. ]?)?` + part + `([_. ]?` + kind + `)?$`)
	}
	return all
}()

// readSplit takes node numbers or masks from an archive's members, or masks from a table's columns.
func (l *Loader) readSplit(file *formats.File) error {
	names, read := file.Members(), file.Array
	if file.Format().HasColumns() {
		table, err := l.readRows(file, l.plainTable())
		if err != nil {
			return err
		}
		names = table.Columns
		read = func(name string) (*ndarray.Array, error) { return table.Values.Index(1, slices.Index(names, name)) }
	}
	partOf := make([]string, len(l.Labels))
	for i, nodes := range []*[]int64{&l.Train, &l.Validation, &l.Test} {
		part := [...]string{"train", "val", "test"}[i]
		found := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !splitNames[i].MatchString(name) })
		if slices.Contains(found, part) {
			found = []string{part}
		}
		if len(found) != 1 {
			return fmt.Errorf("it has %d members for %s among %.200q, want one each of train, val and test", len(found), part, names)
		}
		a, err := read(found[0])
		if err == nil {
			*nodes, err = l.nodesIn(a, found[0])
		}
		if err == nil {
			err = l.checkPart(found[0], *nodes, partOf)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// nodesIn takes zeros and ones for a mask, in any dtype, unless they are so few that they can be nodes 0 and 1.
func (l *Loader) nodesIn(a *ndarray.Array, name string) (nodes []int64, err error) {
	values, err := integers(a)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	isBinary := !slices.ContainsFunc(values, func(x int64) bool { return x != 0 && x != 1 })
	if a.DType() != ndarray.Bool && (!isBinary || len(values) <= 2) {
		for i := range values {
			values[i] -= int64(*cmp.Or(l.Edges.FirstNode, new(0)))
		}
		return values, index.Check(name, values, len(l.Labels))
	}
	if len(values) != len(l.Labels) {
		return nil, fmt.Errorf("%s is a mask of shape %v, want one entry for each of the %d nodes", name, a.Shape(), len(l.Labels))
	}
	for node, in := range values {
		if in != 0 {
			nodes = append(nodes, int64(node))
		}
	}
	return nodes, nil
}

// checkPart records in partOf which part has each node.
func (l *Loader) checkPart(name string, nodes []int64, partOf []string) error {
	if len(nodes) == 0 || slices.ContainsFunc(nodes, func(node int64) bool { return l.Labels[node] < 0 }) {
		return fmt.Errorf("%s is empty, or has a node without a label", name)
	}
	shared := ""
	for _, node := range nodes {
		if partOf[node] == name {
			return fmt.Errorf("%s has node %d twice, want node numbers, or a mask of zeros and ones", name, node)
		}
		shared, partOf[node] = cmp.Or(shared, partOf[node]), name
	}
	if shared != "" {
		l.note(fmt.Sprintf("%s and %s share nodes", shared, name))
	}
	return nil
}
