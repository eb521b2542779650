package train

import (
	"errors"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/dataset"
)

// This file splits links so that no pair of nodes is in two parts, in either direction.

func (p *Problem) splitLinks(r *linkRequest) error {
	l := p.links
	var given *dataset.Split
	if r.split >= 0 {
		given = p.data.Set.Splits[r.split]
	}
	if given != nil {
		for part, rows := range given.Parts {
			for _, row := range rows {
				l.parts[row] = Part(part)
			}
		}
	}

	isClassOrMissing := func(x float64) bool { return isBinary(x) || p.width() > 1 && isWhole(x) || x == -1 }
	if l.answers.all(isClassOrMissing) && !isRegression(p.Loss) {
		l.answers.blankMinusOnes()
	}
	p.missing = l.keepIf(l.isLabelled)
	isLoop := func(example int) bool {
		return l.from == l.to && l.src[example] == l.dst[example] && p.isPlainEdge(r, example)
	}
	l.keepIf(func(example int) bool { return !isLoop(example) })

	// Edges to classify give away only their own labels, so those of one pair at different times may be in two parts.
	l.group(p.data.Set.Kinds[l.from].Count, p.Task == Edges && l.times != nil)

	var err error
	switch {
	case r.split < 0:
		err = p.checkListsAreApart(r)
	case given == nil && l.times != nil:
		err = p.splitByTime()
	default:
		err = p.completeLinks(given)
	}
	if err != nil {
		return err
	}
	p.separate(r)
	l.groups = nil

	for part := range numParts {
		if !slices.Contains(l.parts, part) {
			return fmt.Errorf("%s has no pairs that the other parts lack", part)
		}
	}
	return nil
}

// isPlainEdge reports whether an example is an edge without a label of its own.
func (p *Problem) isPlainEdge(r *linkRequest, example int) bool {
	s := r.sources[p.links.sources[example]]
	return s.isEdges && p.column(s.labels) == nil
}

// completeLinks draws the parts that the split lacks, which may be all, a pair of nodes at a time.
func (p *Problem) completeLinks(given *dataset.Split) error {
	l := p.links
	groupOf, count := l.groups, l.numGroups
	strata := make([]int, count)
	hasClasses := l.answers.columns == 1 && (l.answers.names != nil || l.answers.all(isBinary))
	for example := 0; example < len(groupOf) && hasClasses; example++ {
		strata[groupOf[example]] = int(l.label(example))
	}

	var ofGroups *dataset.Split
	if given != nil {
		ofGroups = &dataset.Split{Source: given.Source}
		for part, rows := range given.Parts {
			if rows != nil {
				ofGroups.Parts[part] = []int{}
			}
		}
		for group, part := range latestParts(groupOf, count, l.parts) {
			if part != noPart {
				ofGroups.Parts[part] = append(ofGroups.Parts[part], group)
			}
		}
	}
	parts, err := p.complete(ofGroups, strata, linkShares)
	if err != nil {
		return err
	}

	partOf := slices.Repeat([]Part{noPart}, count)
	for part, groups := range parts {
		for _, group := range groups {
			partOf[group] = Part(part)
		}
	}
	for example, group := range groupOf {
		isDrawn := given == nil || partOf[group] != noPart && given.Parts[partOf[group]] == nil
		if isDrawn {
			l.parts[example] = partOf[group]
		}
	}
	return nil
}

// latestParts returns the last part that each group has an example in.
func latestParts(groupOf []int, count int, parts []Part) []Part {
	latest := slices.Repeat([]Part{noPart}, count)
	for example, part := range parts {
		if group := groupOf[example]; part != noPart && (latest[group] == noPart || part > latest[group]) {
			latest[group] = part
		}
	}
	return latest
}

// splitByTime holds out the pairs that are linked last. A pair belongs to the time of its first link.
func (p *Problem) splitByTime() error {
	l := p.links
	groupOf, count := l.groups, l.numGroups
	if count < int(numParts) {
		return fmt.Errorf("there are %d links, too few to split", count)
	}
	first := slices.Repeat([]int64{noTime}, count)
	for example, group := range groupOf {
		first[group] = min(first[group], l.times[example])
	}

	sorted := slices.Sorted(slices.Values(first))
	testStart := sorted[count-max(count*linkShares.test/100, 1)]
	earlier, _ := slices.BinarySearch(sorted, testStart)
	validationStart := sorted[max(earlier-max(count*linkShares.validation/100, 1), 0)]
	if validationStart == sorted[0] {
		return errors.New("the links have too few different times to be split by them; " +
			"give them a split, or --time-col none for a random one")
	}
	p.note(p.data.Catalog.Path,
		"the %ss are split by time: the last %d %% are the test, and the %d %% before validation",
		p.Task, linkShares.test, linkShares.validation)

	partAt := func(time int64) Part {
		switch {
		case time >= testStart:
			return Test
		case time >= validationStart:
			return Validation
		}
		return Training
	}
	repeats := 0
	for example, group := range groupOf {
		if part := partAt(first[group]); part == partAt(l.times[example]) {
			l.parts[example] = part
		} else {
			repeats++
		}
	}
	if repeats > 0 {
		p.note(p.data.Catalog.Path, "%d links are in no part, since an earlier one has their pairs of nodes", repeats)
	}
	return nil
}

// checkListsAreApart refuses parts whose own lists have the same link, unless its times make it another event.
func (p *Problem) checkListsAreApart(r *linkRequest) error {
	l := p.links
	type event struct {
		src, dst int
		time     int64
	}
	heldOut := map[event]Part{}
	for example, part := range l.parts {
		s := r.sources[l.sources[example]]
		if s.isEdges || l.label(example) == 0 {
			continue
		}
		e := event{src: l.src[example], dst: l.dst[example]}
		if l.times != nil {
			e.time = l.times[example]
		}
		// The held-out parts come first.
		if other, isHeldOut := heldOut[e]; isHeldOut && other != part {
			kinds := p.data.Set.Kinds
			return fmt.Errorf("%s and %s overlap: both have the link %.60s -> %.60s",
				min(part, other), max(part, other), kinds[l.from].ID(e.src), kinds[l.to].ID(e.dst))
		}
		if part != Training {
			heldOut[e] = part
		}
	}
	return nil
}

// separate leaves each pair of nodes only in the last part that has it, and an edge without a label there only once.
func (p *Problem) separate(r *linkRequest) {
	l := p.links
	l.keepIf(func(example int) bool { return l.parts[example] != noPart })
	groupOf, count := l.groups, l.numGroups

	// A listed negative gives nothing away, so it takes no link from training.
	isNegative := func(example int) bool { return r.sources[l.sources[example]].isNegatives }
	decisive := slices.Clone(l.parts)
	for example := range decisive {
		if isNegative(example) {
			decisive[example] = noPart
		}
	}
	latest := latestParts(groupOf, count, decisive)

	firstOf := slices.Repeat([]int{-1}, count)
	for example, group := range groupOf {
		isEarlier := firstOf[group] < 0 || l.times != nil && l.times[example] < l.times[firstOf[group]]
		if l.parts[example] == latest[group] && isEarlier {
			firstOf[group] = example
		}
	}

	given := 0
	l.keepIf(func(example int) bool {
		group := groupOf[example]
		isHeldOutLater := latest[group] != noPart && l.parts[example] < latest[group]
		if isHeldOutLater && (r.split >= 0 || !r.sources[l.sources[example]].isEdges) {
			given++
		}
		return !isHeldOutLater && (!p.isPlainEdge(r, example) || example == firstOf[group])
	})
	if given > 0 {
		p.note(p.data.Catalog.Path, "%d pairs are left out, since a later part holds them or their opposites", given)
	}
}
