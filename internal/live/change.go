package live

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/sys/memory"
)

// Op says what a change does.
type Op uint8

// New nodes and edges need all features of their set. The other ops replace the features that are given.
// A pair of nodes names the oldest edge between them that no earlier pair of the change names.
const (
	AddNodes Op = iota
	SetFeatures
	AddEdges
	RemoveEdges
	SetEdgeFeatures
)

// Adds reports whether the op makes new members.
func (op Op) Adds() bool { return op == AddNodes || op == AddEdges }

// A Change is one op on the nodes of a kind, or on the edges of a relation.
type Change struct {
	Op       Op
	Kind     *Kind
	Relation *Relation
	// Count is the number of new nodes, and Nodes lists the nodes that get other features.
	Count    int
	Nodes    []int
	Src, Dst []int
	Features []Values
	// Among limits the edges that the pairs may name.
	Among Tag
}

// Set returns the nodes of the change's kind, or the edges of its relation.
func (c *Change) Set() *Set {
	if c.Relation != nil {
		return &c.Relation.Set
	}
	return &c.Kind.Set
}

// Len returns the number of nodes or edges that it is about.
func (c *Change) Len() int { return c.Count + len(c.Nodes) + len(c.Src) }

// check is for a caller that has begun a batch.
func (g *Graph) check(c *Change) error {
	var err error
	switch c.Op {
	case AddNodes:
		err = g.checkNewNodes(c)
	case SetFeatures:
		err = index.Check("nodes", c.Nodes, c.Kind.count)
	case AddEdges:
		r := c.Relation
		err = cmp.Or(r.checkEnds(c.Src, c.Dst), r.checkNew(r.initial+len(r.serials), c))
	case RemoveEdges, SetEdgeFeatures:
		err = c.Relation.checkEnds(c.Src, c.Dst)
	}
	return cmp.Or(err, c.checkFeatures())
}

func (g *Graph) checkNewNodes(c *Change) error {
	const bytesPerList = 64
	if c.Count < 0 {
		return fmt.Errorf("the number of nodes is %d, want 0 or more", c.Count)
	}
	if err := c.Kind.checkNew(c.Kind.count, c); err != nil {
		return err
	}
	return memory.Check(c.Count, bytesPerList*len(g.relations))
}

func (c *Change) checkFeatures() error {
	switch s := c.Set(); {
	case c.Op.Adds():
		return s.CheckAll(c.Features, c.Len())
	case len(c.Features) == 0 && c.Op != RemoveEdges:
		return fmt.Errorf("no features are given; %s", s.describeTables())
	default:
		return s.checkSome(c.Features, c.Len())
	}
}

// CheckAll fails unless the features are so many rows for each of the set's tables.
func (s *Set) CheckAll(features []Values, count int) error {
	for _, t := range s.Tables {
		if !has(features, t.Name) {
			return fmt.Errorf("the features %s are missing", t.Name)
		}
	}
	return s.checkSome(features, count)
}

func (s *Set) checkSome(features []Values, count int) error {
	for i, v := range features {
		t, err := s.Table(v.name)
		switch {
		case err != nil:
			return err
		case has(features[:i], v.name):
			return fmt.Errorf("%s is given twice", v.name)
		}
		if err := t.check(v, count); err != nil {
			return err
		}
	}
	return nil
}

func has(features []Values, name string) bool {
	return slices.ContainsFunc(features, func(v Values) bool { return v.name == name })
}

// Table returns the set's features with the name.
func (s *Set) Table(name string) (*Table, error) {
	if t := tableOf(s.Tables, name); t != nil {
		return t, nil
	}
	return nil, fmt.Errorf("there are no features %.60q; %s", name, s.describeTables())
}

func (s *Set) describeTables() string {
	var names []string
	for _, t := range s.Tables {
		names = append(names, t.Name)
	}
	return fmt.Sprintf("those of %q are %q", s.Name, names)
}

// checkNew takes the count of the numbers that the set has given out.
func (s *Set) checkNew(numbers int, c *Change) error {
	if c.Len() > most-numbers-s.plannedAdds {
		return errTooMany
	}
	return nil
}

func (r *Relation) checkEnds(src, dst []int) error {
	if len(src) != len(dst) {
		return fmt.Errorf("dst has %d entries, want %d like src", len(dst), len(src))
	}
	return cmp.Or(index.Check("src", src, r.Kinds[abi.Src].count), index.Check("dst", dst, r.Kinds[abi.Dst].count))
}
