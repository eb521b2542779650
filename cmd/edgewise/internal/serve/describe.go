package serve

import (
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/binding"
	"github.com/edgewise/edgewise/cmd/edgewise/internal/signature"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/topology"
	"github.com/edgewise/edgewise/internal/live"
	"github.com/edgewise/edgewise/internal/serving"
	"github.com/edgewise/edgewise/internal/workload"
	"github.com/edgewise/edgewise/nn"
)

// This file matches a predictor's live graph with the data set that it was made from.

type describer struct {
	*binding.Binding
	arguments []workload.Argument
	graph     *live.Graph
	// kinds and relations hold the live graph's counterpart of each that the model takes, or nil.
	kinds     []*live.Kind
	relations []*live.Relation
	naming    Naming
}

// Describe returns what the data set calls the parts of a new predictor's graph. The arguments are the inputs that the
// predictor was made from. It also gives the graph the kinds and relations among them that no output depends on,
// since users update those too, and retraining needs them.
func Describe(p *nn.Predictor, b *binding.Binding, arguments []workload.Argument) (Naming, error) {
	d := &describer{
		Binding:   b,
		arguments: arguments,
		graph:     (*live.Graph)(p.Graph()),
		kinds:     make([]*live.Kind, len(b.Kinds)),
		relations: make([]*live.Relation, len(b.Relations)),
		naming: Naming{
			Kinds:     map[string]KindNaming{},
			Relations: map[string]RelationNaming{},
			Columns:   map[string]ColumnNaming{},
		},
	}
	d.match((*serving.Predictor)(p))
	for k := range d.kinds {
		if err := d.addKind(k); err != nil {
			return Naming{}, err
		}
	}
	for r := range d.relations {
		if err := d.addRelation(r); err != nil {
			return Naming{}, err
		}
	}

	for r := range d.relations {
		d.nameRelation(r)
	}
	for i := range d.Inputs {
		d.nameColumn(i)
	}
	if err := d.nameKinds(); err != nil {
		return Naming{}, err
	}
	err := d.describeMerged()
	return d.naming, err
}

// match goes by the names of inputs. A kind that has only an embedding is found through its edges or its pairs.
func (d *describer) match(p *serving.Predictor) {
	for _, in := range d.Inputs {
		for _, k := range d.graph.Kinds() {
			if t := d.graph.Table(in.Name); t != nil && t.Of == &k.Set && in.Rows.Place == signature.Nodes {
				d.kinds[in.Rows.Of] = k
			}
		}
		if r, err := d.graph.Relation(in.Name); err == nil && in.Rows.Place == signature.Edges {
			d.relations[in.Rows.Of] = r
			d.matchEnds(d.Relations[in.Rows.Of], r.Kinds)
		}
	}
	if pairs, err := p.Pairs(); err == nil && len(d.Pairs) == 1 {
		d.matchEnds(d.Pairs[0], pairs.Kinds)
	}
	if len(d.kinds) == 1 && len(d.graph.Kinds()) == 1 {
		d.kinds[0] = d.graph.Kinds()[0]
	}
}

func (d *describer) matchEnds(list signature.Relation, kinds [2]*live.Kind) {
	for end, k := range [...]int{list.Src, list.Dst} {
		if d.kinds[k] == nil {
			d.kinds[k] = kinds[end]
		}
	}
}

func (d *describer) argument(in signature.Input) workload.Argument {
	return d.arguments[slices.IndexFunc(d.arguments, func(a workload.Argument) bool { return a.Name == in.Name })]
}

// featuresOn returns the inputs with a row for each of so many nodes or edges.
func (d *describer) featuresOn(rows signature.Rows, count int) (features []live.Values) {
	for _, in := range d.Inputs {
		if in.Rows != rows || in.Role != signature.Column || d.graph.Table(in.Name) != nil {
			continue
		}
		a := (*strided.Array)(d.argument(in).Array)
		isElement := slices.Contains([]dtype.Type{dtype.F32, dtype.F64, dtype.I64}, a.Type())
		hasRows := len(a.Dims()) > 0 && a.Dims()[0] == count && !slices.Contains(a.Dims()[1:], 0)
		if isElement && hasRows && a.ContiguousFrom(0) {
			features = append(features, live.ValuesIn(in.Name, a.Type(), a.Bytes(), a.Dims()[1:]))
		}
	}
	return features
}

func (d *describer) addKind(k int) (err error) {
	count := d.Set.Kinds[k].Count
	features := d.featuresOn(signature.Rows{Place: signature.Nodes, Of: k}, count)
	if d.kinds[k] != nil || features == nil {
		return nil
	}
	if err := d.graph.AddKind(features[0].Name(), count, features); err != nil {
		return err
	}
	d.kinds[k], err = d.graph.Kind(features[0].Name())
	return err
}

func (d *describer) addRelation(r int) (err error) {
	rows := signature.Rows{Place: signature.Edges, Of: r}
	src, dst := d.kinds[d.Relations[r].Src], d.kinds[d.Relations[r].Dst]
	i := slices.IndexFunc(d.Inputs, func(in signature.Input) bool {
		return in.Rows == rows && in.Role == signature.List
	})
	if d.relations[r] != nil || src == nil || dst == nil || i < 0 {
		return nil
	}
	list := d.argument(d.Inputs[i])
	// A reverse that the model ignores says nothing that its forward relation does not.
	if !fitsBetween(list.Graph, src, dst) || d.Set.Lists[r].IsDerived && d.Set.Lists[r].Forward >= 0 {
		return nil
	}

	features := d.featuresOn(rows, list.Graph.NumEdges())
	if err := d.graph.AddRelation(list.Name, src.Name, dst.Name, (*topology.Graph)(list.Graph), features); err != nil {
		return err
	}
	d.naming.Relations[list.Name] = RelationNaming{IsUnused: true}
	d.relations[r], err = d.graph.Relation(list.Name)
	return err
}

// fitsBetween may be false for an input that a model ignores, since nothing else checks such an input.
func fitsBetween(g *graph.Graph, src, dst *live.Kind) bool {
	return g != nil && g.NumSrc() <= src.Count() && g.NumDst() <= dst.Count()
}

func (d *describer) nameKinds() error {
	for k, own := range d.kinds {
		if own == nil {
			continue
		}
		data := d.Set.Kinds[k]
		if other, isTaken := d.naming.Kinds[own.Name]; isTaken && (other.IDs != nil || data.IDs != nil) {
			return fmt.Errorf("the model's program does not tell the nodes %q from the nodes %q; "+
				"give each kind an input, such as its nodes' numbers", other.Name, data.Name)
		}
		d.naming.Kinds[own.Name] = KindNaming{data.Name, data.IDs}
	}
	return nil
}

func (d *describer) spellingsOf(input int) []string {
	return append([]string{d.NameOf(input)}, d.Aliases(input)...)
}

func (d *describer) nameRelation(r int) {
	own, list := d.relations[r], d.Set.Lists[r]
	if own == nil {
		return
	}
	naming := d.naming.Relations[own.Name]
	input := slices.IndexFunc(d.Inputs, func(in signature.Input) bool { return in.Name == own.Name })
	naming.Names = d.spellingsOf(input)
	naming.Table = d.Relations[r].Name
	if list != nil {
		naming.IsDerived = list.IsDerived
		naming.Forward = d.forwardOf(r)
		if list.Name != "" && naming.Forward == "" && !d.sharesFile(r) {
			naming.Table = list.Name
			naming.Names = append(naming.Names, list.Name)
		}
	}
	d.naming.Relations[own.Name] = naming
}

// forwardOf returns the live graph's name for the relation that a derived one is the reverse of, or "".
func (d *describer) forwardOf(r int) string {
	list := d.Set.Lists[r]
	if list == nil || !list.IsDerived || list.Forward < 0 || d.relations[list.Forward] == nil {
		return ""
	}
	return d.relations[list.Forward].Name
}

// sharesFile reports whether an earlier input has got the same relation of the data.
func (d *describer) sharesFile(r int) bool {
	own := d.Set.Lists[r]
	for _, other := range d.Set.Lists[:r] {
		if other != nil && !other.IsDerived && other.Name == own.Name && other.From == own.From && other.To == own.To {
			return true
		}
	}
	return false
}

func (d *describer) nameColumn(i int) {
	in := d.Inputs[i]
	if in.Role != signature.Column {
		return
	}
	naming := ColumnNaming{Names: d.spellingsOf(i), Heading: d.HeadingOf(i)}
	if own := d.Column(i); own != nil && in.Rows.Place == signature.Edges && d.forwardOf(in.Rows.Of) != "" {
		forward := signature.Rows{Place: signature.Edges, Of: d.Set.Lists[in.Rows.Of].Forward}
		for j, other := range d.Inputs {
			c := d.Column(j)
			if other.Rows == forward && c != nil && c.Source == own.Source && slices.Equal(c.Names, own.Names) {
				naming.Forward = other.Name
			}
		}
	}
	d.naming.Columns[in.Name] = naming
}
