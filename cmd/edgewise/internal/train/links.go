package train

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/cmd/edgewise/internal/dataset"
	"github.com/edgewise/edgewise/cmd/edgewise/internal/signature"
	"github.com/edgewise/edgewise/internal/sys/memory"
	"github.com/edgewise/edgewise/model"
)

// links holds the examples that are pairs of nodes: links to predict, or edges to classify.
type links struct {
	// from and to are the kinds of the pairs' ends.
	from, to int
	pairs
	// known has all pairs that are linked, in whatever part or none.
	known struct{ src, dst []int }
	// areMostlyMutual says that most pairs are listed in both directions.
	areMostlyMutual bool
	// drawsNegatives says that training has only links, so each batch must draw its own negatives.
	drawsNegatives bool
	negatives      *negativeSampler
	// views holds the edges that pass messages for each part.
	views [numParts]*view
}

func (p *Problem) loadLinks() error {
	r, err := p.requestLinks()
	if err != nil {
		return err
	}
	if err := p.data.Load(); err != nil {
		return err
	}
	if err := p.readLinks(r); err != nil {
		return fmt.Errorf("reading the links: %w", err)
	}
	return nil
}

func (p *Problem) readLinks(r *linkRequest) error {
	l := &links{from: r.from, to: r.to}
	p.links = l
	times, err := p.readTimes(r)
	if err != nil {
		return err
	}
	if err := p.gatherPairs(r, times); err != nil {
		return err
	}
	p.listKnown(r)
	if err := p.splitLinks(r); err != nil {
		return err
	}
	if err := p.makeViews(r, times); err != nil {
		return err
	}
	if p.Task == Links {
		if err := p.addNegatives(r); err != nil {
			return err
		}
	}

	for example, part := range l.parts {
		p.Parts[part] = append(p.Parts[part], example)
	}
	if err := p.setLabels(l.answers); err != nil {
		return err
	}
	if l.drawsNegatives && p.Loss == model.CrossEntropy && p.width() != 2 {
		return fmt.Errorf("the model gives %d scores for each pair, want one or two, or an edge_label.*", p.width())
	}
	return nil
}

func (p *Problem) column(place int) *dataset.Column {
	if place < 0 {
		return nil
	}
	return p.data.Set.Columns[place]
}

// gatherPairs puts the sources one after the other. Times count only if all links have them.
func (p *Problem) gatherPairs(r *linkRequest, times map[int][]int64) error {
	l := p.links
	hasTimes := !slices.ContainsFunc(r.sources, func(s pairSource) bool {
		return !s.isNegatives && times[s.times] == nil
	})
	for i, s := range r.sources {
		list := p.data.Set.Lists[s.list]
		if list == nil {
			return errors.New("the data have no edges between those kinds to hold out, and no edge_label_index.*; " +
				"with several relations, --relation names one")
		}
		a, err := p.answersOf(s, list)
		if err != nil {
			return err
		}
		if i == 0 {
			l.answers = answers{columns: a.columns, names: a.names}
		}
		if a.columns != l.answers.columns || !slices.Equal(a.names, l.answers.names) {
			return fmt.Errorf("the labels of %s are not of the same kind as those of the other parts", list.Source)
		}

		count := len(list.Src)
		const bytesPerPair = 200 // Its entries, and its edges in the views and in the sampler of negatives.
		if count > math.MaxInt32-len(l.src) || memory.Check(count, bytesPerPair) != nil {
			return fmt.Errorf("the %d pairs of %s are %w", count, list.Source, edgewise.ErrTooLarge)
		}
		l.answers.values = append(l.answers.values, a.values...)
		l.src = append(l.src, list.Src...)
		l.dst = append(l.dst, list.Dst...)
		l.parts = append(l.parts, slices.Repeat([]Part{s.part}, count)...)
		l.rows = append(l.rows, dataset.UpTo(count)...)
		l.sources = append(l.sources, slices.Repeat([]int{i}, count)...)
		if hasTimes {
			l.times = append(l.times, times[s.times]...)
			l.times = append(l.times, slices.Repeat([]int64{noTime}, len(l.src)-len(l.times))...)
		}
	}
	if !isRegression(p.Loss) {
		l.answers = l.answers.fromSigns()
	}
	return nil
}

func (p *Problem) answersOf(s pairSource, list *dataset.List) (answers, error) {
	c := p.column(s.labels)
	if c == nil || len(list.Src) == 0 {
		label := 1.0
		if s.isNegatives {
			label = 0
		}
		return answers{values: slices.Repeat([]float64{label}, len(list.Src)), columns: 1}, nil
	}
	if c.Names == nil && strings.HasPrefix(c.Source, "the weights") {
		p.note(list.Source, "%s are taken for the labels", c.Source)
	}
	if err := p.checkIsNoInput(c); err != nil {
		return answers{}, err
	}
	return answersIn(c)
}

// listKnown comes before any pair is dropped.
func (p *Problem) listKnown(r *linkRequest) {
	l, set := p.links, p.data.Set
	l.known.src = make([]int, 0, len(l.src))
	l.known.dst = make([]int, 0, len(l.src))
	for example, source := range l.sources {
		if s := r.sources[source]; !s.isNegatives && (s.isEdges || l.label(example) != 0) {
			l.known.src = append(l.known.src, l.src[example])
			l.known.dst = append(l.known.dst, l.dst[example])
		}
	}
	hasEdges := slices.ContainsFunc(r.sources, func(s pairSource) bool { return s.isEdges })
	if edges := set.Lists[r.edges]; edges != nil && !hasEdges {
		l.known.src = append(l.known.src, edges.Src...)
		l.known.dst = append(l.known.dst, edges.Dst...)
	}
}

// takesPairColumns reports whether the model has an input with a row for each pair, which only listed pairs have.
func (p *Problem) takesPairColumns() (name string, isTaken bool) {
	for i, in := range p.data.Inputs {
		if in.Role == signature.Column && in.Rows.Place == signature.Pairs {
			return p.data.NameOf(i), true
		}
	}
	return "", false
}

// addNegatives gives validation and the test as many as they have links, unless they have some.
func (p *Problem) addNegatives(r *linkRequest) error {
	l := p.links
	isBinaryTask := l.answers.columns == 1 && l.answers.names == nil && l.answers.all(isBinary) && !isRegression(p.Loss)
	if p.Loss == model.BPR {
		if !isBinaryTask {
			return errors.New("--loss bpr ranks links above other pairs, so it takes no labels but 0 and 1; " +
				"--label-col none ignores them")
		}
		l.keepIf(func(example int) bool { return l.parts[example] != Training || l.label(example) == 1 })
	}

	var hasNegatives [numParts]bool
	for example, part := range l.parts {
		hasNegatives[part] = hasNegatives[part] || l.label(example) == 0
	}
	// Edges whose label is 0 are no negatives, but a class, such as payments that are no fraud.
	hasClasses := r.sources[0].isEdges && slices.Contains(hasNegatives[:], true) && p.Loss != model.BPR
	needsNegatives := isBinaryTask && !hasClasses && slices.Contains(hasNegatives[:], false)
	if name, isTaken := p.takesPairColumns(); isTaken && (needsNegatives || len(r.sources) > 1) {
		return fmt.Errorf("the model takes %s for each pair, which drawn negatives lack; "+
			"list all pairs in one table, with a label and a split", name)
	}
	if !needsNegatives {
		return nil
	}

	sides := p.sides(p.column(r.types))
	l.orient(r, sides)
	if err := p.drawHeldOut(sides, hasNegatives); err != nil {
		return err
	}
	l.drawsNegatives = !hasNegatives[Training]
	return p.prepareNegatives(sides)
}

// orient turns the links of an undirected graph so that their direction, which is an accident, tells nothing.
func (l *links) orient(r *linkRequest, sides *sides) {
	if l.from != l.to || !r.sources[len(r.sources)-1].isEdges || !l.areMostlyMutual {
		return
	}
	coin := rand.New(rand.NewPCG(0, 1))
	for example, src := range l.src {
		dst := l.dst[example]
		isTurned := coin.IntN(2) == 0
		if sides.of(src) != sides.of(dst) {
			isTurned = sides.of(src) > sides.of(dst)
		}
		if isTurned && r.sources[l.sources[example]].isEdges {
			l.src[example], l.dst[example] = dst, src
		}
	}
}

func (p *Problem) drawHeldOut(sides *sides, hasNegatives [numParts]bool) error {
	l := p.links
	sampler, err := p.newNegativeSampler(sides, l.known.src, l.known.dst)
	if err != nil {
		return err
	}
	for _, part := range []Part{Validation, Test} {
		if hasNegatives[part] {
			continue
		}
		var src, dst []int
		for example, own := range l.parts {
			if own == part {
				src = append(src, l.src[example])
				dst = append(dst, l.dst[example])
			}
		}
		drawn, err := sampler.draw(src, dst, len(src), uint64(part))
		if err != nil {
			return err
		}
		l.appendNegatives(drawn, part)
	}
	return nil
}

// prepareNegatives keeps training from drawing any held-out pair.
// Were only the links spared, a model could tell them by never having met them as negatives.
func (p *Problem) prepareNegatives(sides *sides) (err error) {
	l := p.links
	src, dst := slices.Clone(l.known.src), slices.Clone(l.known.dst)
	for example, part := range l.parts {
		if part != Training && l.label(example) == 0 {
			src = append(src, l.src[example])
			dst = append(dst, l.dst[example])
		}
	}
	l.negatives, err = p.newNegativeSampler(sides, src, dst)
	return err
}
