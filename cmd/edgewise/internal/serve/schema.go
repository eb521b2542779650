package serve

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/live"
)

// A schema is the graph as requests see it.
type schema struct {
	naming    Naming
	kinds     []*kind
	relations []*relation
}

type kind struct {
	*live.Kind
	// name is what answers and errors use, and table is any name in a data set.
	name, table string
	ids         *ids
	columns     []*column
	// parts lists the data's kinds that were merged into this kind. Each has a part, which says where its nodes lie.
	parts []*kind
	part
}

// A relation is the data set's. The live graph may hold its edges in either direction, or in both.
type relation struct {
	spellings
	// table is its name in a data set.
	table   string
	kinds   [2]*kind
	views   []view
	columns []*column
	isUsed  bool
	// reverseName names any derived relation, which takes no updates of its own.
	reverseName string
}

// A view is one direction of a relation in the live graph. Its tag picks the edges out of a merged list.
type view struct {
	*live.Relation
	isReversed bool
	tag        live.Tag
}

// A column is features that a request gives once. Each view of a relation may have a table for them.
type column struct {
	spellings
	heading string
	tables  []*live.Table
}

// spellings are the names of a relation or a column.
type spellings struct {
	// exact is the live graph's name, which no alias of another can hide.
	exact   string
	aliases []string
}

func (s spellings) names() spellings { return s }

// shown returns the name that answers and errors use.
func (s spellings) shown() string {
	if len(s.aliases) > 0 {
		return s.aliases[0]
	}
	return s.exact
}

type spelled interface{ names() spellings }

// find returns the only one of some relations or columns that a name may mean.
func find[T spelled](all []T, name string) (found T, isFound bool) {
	matches := 0
	for _, one := range all {
		switch s := one.names(); {
		case s.exact == name:
			return one, true
		case slices.Contains(s.aliases, name):
			found = one
			matches++
		}
	}
	return found, matches == 1
}

func shownNames[T spelled](all []T) (names []string) {
	for _, one := range all {
		names = append(names, one.names().shown())
	}
	return names
}

func newSchema(g *live.Graph, naming Naming) (*schema, error) {
	s := &schema{naming: naming}
	for _, k := range g.Kinds() {
		if err := s.addKind(k, len(g.Kinds()) == 1); err != nil {
			return nil, err
		}
	}
	s.naming.Kinds = nil // The kinds have their own copy of the ids.

	for _, r := range g.Relations() {
		if naming.Relations[r.Name].Forward == "" {
			s.addRelation(r)
		}
	}
	for _, r := range g.Relations() {
		if name := naming.Relations[r.Name].Forward; name != "" {
			forward, _ := find(s.relations, name)
			s.addReverse(forward, r)
		}
	}
	if naming.Merged != nil {
		s.split(g, naming.Merged)
	}
	return s, nil
}

func (s *schema) addKind(k *live.Kind, isOnly bool) (err error) {
	own := s.naming.Kinds[k.Name]
	if own.IDs != nil && len(own.IDs) != k.Count() {
		return fmt.Errorf("the model has %d nodes for %s, and the data have %d ids", k.Count(), k.Name, len(own.IDs))
	}
	added := &kind{Kind: k, name: cmp.Or(own.Name, k.Name), columns: s.columnsOf(&k.Set)}
	if own.Name != "" || !isOnly {
		added.table = added.name
	}
	added.ids, err = newIDs(own.IDs)
	s.kinds = append(s.kinds, added)
	return err
}

func (s *schema) columnsOf(set *live.Set) (columns []*column) {
	for _, t := range set.Tables {
		columns = append(columns, s.newColumn(t))
	}
	return columns
}

func (s *schema) newColumn(t *live.Table) *column {
	own := s.naming.Columns[t.Name]
	return &column{spellings{t.Name, own.Names}, own.Heading, []*live.Table{t}}
}

func (s *schema) addRelation(r *live.Relation) {
	own := s.naming.Relations[r.Name]
	added := &relation{
		spellings: spellings{r.Name, own.Names},
		table:     cmp.Or(own.Table, r.Name),
		kinds:     [2]*kind{s.kindOf(r.Kinds[0]), s.kindOf(r.Kinds[1])},
		views:     []view{{Relation: r, isReversed: own.IsDerived}},
		columns:   s.columnsOf(&r.Set),
		isUsed:    !own.IsUnused,
	}
	if own.IsDerived {
		added.spellings = spellings{exact: own.Table}
		added.kinds = [2]*kind{added.kinds[1], added.kinds[0]}
		added.reverseName = spellings{r.Name, own.Names}.shown()
	}
	s.relations = append(s.relations, added)
}

func (s *schema) addReverse(forward *relation, r *live.Relation) {
	own := s.naming.Relations[r.Name]
	forward.views = append(forward.views, view{Relation: r, isReversed: true})
	forward.reverseName = spellings{r.Name, own.Names}.shown()
	forward.isUsed = forward.isUsed || !own.IsUnused

	for _, t := range r.Tables {
		c, isRepeated := find(forward.columns, s.naming.Columns[t.Name].Forward)
		if isRepeated && c.tables[0].Type == t.Type && c.tables[0].RowBytes == t.RowBytes {
			c.tables = append(c.tables, t)
		} else {
			forward.columns = append(forward.columns, s.newColumn(t))
		}
	}
}

func (s *schema) kindOf(k *live.Kind) *kind {
	return s.kinds[slices.IndexFunc(s.kinds, func(own *kind) bool { return own.Kind == k })]
}

// kind returns the kind that a request names.
func (s *schema) kind(name string) (*kind, error) {
	var names []string
	for _, k := range s.dataKinds() {
		if k.name == name || k.Name == name && k.prefix == "" {
			return k, nil
		}
		names = append(names, k.name)
	}
	return nil, badRequest("there is no kind of node %.60q; the graph has %q", name, names)
}

// relation returns the relation that a request names.
// If the model reads only one relation, the name may be empty.
func (s *schema) relation(name string) (*relation, error) {
	used := slices.DeleteFunc(slices.Clone(s.relations), func(r *relation) bool { return !r.isUsed })
	switch r, isFound := find(s.relations, name); {
	case len(s.relations) == 0:
		return nil, badRequest("the model takes no edges")
	case name == "" && len(used) == 1:
		return used[0], nil
	case name == "":
		return nil, badRequest("name the relation, one of %q", shownNames(s.relations))
	case isFound:
		return r, nil
	}

	for _, r := range s.relations {
		if r.reverseName == name {
			return nil, badRequest("%s has no file of its own, and follows %s; name that relation", name, r.shown())
		}
	}
	return nil, badRequest("there is no relation %.60q; the graph has %q", name, shownNames(s.relations))
}
