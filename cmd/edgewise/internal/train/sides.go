package train

import (
	"math"
	"slices"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/dataset"
	"github.com/edgewise/edgewise/cmd/edgewise/internal/signature"
	"github.com/edgewise/edgewise/graph"
)

// This file finds the kinds of node that one numbering hides, such as users and items.
// A negative that joined two users would be too easy to tell from a link.

// sides holds a number for each node, which nodes of one kind share. Nil stands for one kind.
type sides struct{ numbers []int32 }

func (s *sides) of(node int) int {
	if s == nil {
		return 0
	}
	return int(s.numbers[node])
}

// sides takes the data's column of types, which may be nil.
func (p *Problem) sides(types *dataset.Column) *sides {
	l := p.links
	kind := p.data.Set.Kinds[l.from]
	if l.from != l.to {
		return nil
	}
	if kind.Parts != nil {
		s := &sides{make([]int32, kind.Count)}
		for part, first := range kind.Parts {
			copy(s.numbers[first:], slices.Repeat([]int32{int32(part)}, kind.Count-first))
		}
		return s
	}

	if s := sidesIn(types); s != nil {
		return s
	}

	c := twoColouring(kind.Count, l.known.src, l.known.dst)
	if c == nil {
		return nil
	}
	if features, width := p.featuresOf(l.from); features != nil {
		c.alignBy(features, width)
	}
	p.note(p.data.Catalog.Path, "the links join two separate sets of nodes, so negatives do as well")
	return &sides{c.colours}
}

// sidesIn returns nil unless the column has one of a few values for each node.
func sidesIn(types *dataset.Column) *sides {
	const mostKinds = 64
	if types == nil || types.Width() != 1 {
		return nil
	}
	values, err := dataset.Integers(types.Values)
	kinds := slices.Compact(slices.Sorted(slices.Values(values)))
	if err != nil || len(kinds) < 2 || len(kinds) > mostKinds {
		return nil
	}
	s := new(sides)
	for _, value := range values {
		s.numbers = append(s.numbers, int32(slices.Index(kinds, value)))
	}
	return s
}

// featuresOf returns the widest input on a kind's nodes, or nil.
func (p *Problem) featuresOf(kind int) (features []float64, width int) {
	var widest *dataset.Column
	for i, in := range p.data.Inputs {
		c := p.data.Column(i)
		isOnKind := c != nil && in.Rows == signature.Rows{Place: signature.Nodes, Of: kind}
		if isOnKind && c.Width() > width {
			widest = c
			width = c.Width()
		}
	}
	if widest == nil {
		return nil, 0
	}
	features, _ = dataset.Floats(widest.Values) // Without them, the order of the nodes decides.
	return features, width
}

// A colouring gives nearly all links an end of each colour.
type colouring struct {
	colours []int32
	// components lists the nodes of each. Which of its two sets has the colour 0 is a guess.
	components [][]int32
}

// twoColouring returns nil if the graph is not bipartite. A few stray links do not change that.
func twoColouring(nodes int, src, dst []int) *colouring {
	const mostStrayPercent = 2
	from, to := dataset.Recast[int32](src), dataset.Recast[int32](dst)
	g, err := graph.New(nodes, slices.Concat(from, to), slices.Concat(to, from))
	if err != nil {
		return nil
	}
	lists, err := graph.ListsOf[int32](g)
	if err != nil {
		return nil
	}
	offsets, neighbours, _ := lists.CSC()
	around := func(node int32) []int32 { return neighbours[offsets[node]:offsets[node+1]] }

	c := &colouring{colours: slices.Repeat([]int32{-1}, nodes)}
	for _, node := range src { // The source of a component's first link is most likely of the first kind.
		c.spread(int32(node), 0, around)
	}
	for node := range int32(nodes) { // Kinds are usually numbered one after the other.
		c.spread(node, max(c.colours[max(node-1, 0)], 0), around)
	}
	c.smooth(around)

	links, strays := 0, 0
	for i, u := range src {
		if u != dst[i] {
			links++
		}
		if u != dst[i] && c.colours[u] == c.colours[dst[i]] {
			strays++
		}
	}
	if 100*strays > mostStrayPercent*links {
		return nil
	}
	return c
}

// spread colours the component of a node breadth first, unless that has been done.
func (c *colouring) spread(start, colour int32, around func(int32) []int32) {
	if c.colours[start] >= 0 {
		return
	}
	c.colours[start] = colour
	component := []int32{start}
	for i := 0; i < len(component); i++ {
		for _, other := range around(component[i]) {
			if c.colours[other] < 0 {
				c.colours[other] = 1 - c.colours[component[i]]
				component = append(component, other)
			}
		}
	}
	c.components = append(c.components, component)
}

// smooth undoes what a stray link has spread, by giving each node the colour that most of its neighbours lack.
func (c *colouring) smooth(around func(int32) []int32) {
	const mostRounds = 10
	for range mostRounds {
		hasChanged := false
		for node, colour := range c.colours {
			same := 0
			for _, other := range around(int32(node)) {
				switch {
				case int(other) == node:
				case c.colours[other] == colour:
					same++
				default:
					same--
				}
			}
			if same > 0 {
				c.colours[node] = 1 - colour
				hasChanged = true
			}
		}
		if !hasChanged {
			return
		}
	}
}

// alignBy swaps the colours of each component whose features are more like those of the other colour.
// A model can tell kinds only by their features, so where those do not tell them, a wrong colour does no harm.
func (c *colouring) alignBy(features []float64, width int) {
	weights, middles := c.discriminant(features, width)
	for _, component := range c.components {
		agreement := 0.0
		for _, node := range component {
			score := 0.0
			for column, x := range features[int(node)*width:][:width] {
				score += weights[column] * (x - middles[column])
			}
			agreement += score * float64(2*c.colours[node]-1)
		}
		for i := 0; i < len(component) && agreement < 0; i++ {
			c.colours[component[i]] ^= 1
		}
	}
}

// discriminant returns Fisher's for independent columns, which is positive for the colour 1.
// It learns from the largest component, whose colours are no guess, unless that is tiny.
func (c *colouring) discriminant(features []float64, width int) (weights, middles []float64) {
	known := slices.MaxFunc(c.components, func(a, b []int32) int { return len(a) - len(b) })
	var linked []int32
	for _, component := range c.components {
		if len(component) > 1 {
			linked = append(linked, component...)
		}
	}
	const leastKnown = 50
	if len(known) < leastKnown {
		known = linked
	}

	var counts [2]float64
	sums := [2][]float64{make([]float64, width), make([]float64, width)}
	for _, node := range known {
		counts[c.colours[node]]++
		for column, x := range features[int(node)*width:][:width] {
			sums[c.colours[node]][column] += x
		}
	}
	variances := make([]float64, width)
	for _, node := range known {
		colour := c.colours[node]
		for column, x := range features[int(node)*width:][:width] {
			deviation := x - sums[colour][column]/counts[colour]
			variances[column] += deviation * deviation / float64(len(known))
		}
	}

	weights = make([]float64, width)
	middles = make([]float64, width)
	for column := range width {
		first := sums[0][column] / counts[0]
		second := sums[1][column] / counts[1]
		const leastSpread = 1e-3 // A column that tells the kinds for sure has no variance.
		weight := (second - first) / (variances[column] + leastSpread*(second-first)*(second-first))
		if !math.IsNaN(weight) && !math.IsInf(weight, 0) {
			weights[column] = weight
			middles[column] = (first + second) / 2
		}
	}
	return weights, middles
}
