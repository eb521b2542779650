package train

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/dataset"
)

// shares are the percentages that are held out for validation and for the test.
type shares struct{ validation, test int }

var (
	usualShares = shares{10, 10}
	linkShares  = shares{5, 10}
)

// split takes the data's, which may be nil, and leaves out the examples without a label.
func (p *Problem) split(given *dataset.Split) error {
	strata := p.strata()
	p.missing = p.countMissing(strata)
	parts, err := p.complete(given, strata, usualShares)
	if err != nil {
		return err
	}
	p.Parts = parts
	return nil
}

// countMissing leaves out the merged kinds of node that have no labels at all.
func (p *Problem) countMissing(strata []int) (missing int) {
	bounds := []int{0, len(strata)}
	if merged := p.data.Set.Kinds[0].Parts; p.Task == Nodes && merged != nil {
		bounds = append(slices.Clone(merged), len(strata))
	}
	for i, end := range bounds[1:] {
		own := strata[bounds[i]:end]
		unlabelled := len(slices.DeleteFunc(slices.Clone(own), func(stratum int) bool { return stratum >= 0 }))
		if unlabelled < len(own) {
			missing += unlabelled
		}
	}
	return missing
}

// complete draws the parts that a split lacks. Each example has a stratum, which is negative if it has no label.
func (p *Problem) complete(given *dataset.Split, strata []int, held shares) (parts [numParts][]int, _ error) {
	isUnlabelled := func(example int) bool { return strata[example] < 0 }
	labelled := slices.DeleteFunc(dataset.UpTo(len(strata)), isUnlabelled)
	source := cmp.Or(p.data.Catalog.Path, "the data")
	if len(labelled) < int(numParts) {
		return parts, fmt.Errorf("%s has %d labelled %ss, too few to split", source, len(labelled), p.Task)
	}
	if given == nil {
		p.note(source, "there is no split of the %ss, so %d %% are drawn for validation and %d %% for the test",
			p.Task, held.validation, held.test)
		return draw(labelled, strata, held), nil
	}

	for part, examples := range given.Parts {
		parts[part] = slices.DeleteFunc(slices.Clone(examples), isUnlabelled)
	}
	if given.Parts[Training] == nil {
		p.note(given.Source, "no %s is marked for training, so all that are not held out are", p.Task)
		parts[Training] = without(labelled, parts[Validation], parts[Test])
	}
	if given.Parts[Validation] == nil || given.Parts[Test] == nil {
		p.drawLacking(&parts, given, strata, held)
	}
	for part, examples := range parts {
		if len(examples) == 0 {
			return parts, fmt.Errorf("reading the split: %s is empty, or has no %s with a label", Part(part), p.Task)
		}
	}
	return parts, nil
}

// drawLacking takes validation or the test out of the examples for training.
func (p *Problem) drawLacking(parts *[numParts][]int, given *dataset.Split, strata []int, held shares) {
	if len(parts[Training]) < int(numParts) {
		return
	}
	drawn := draw(parts[Training], strata, held)
	for _, part := range []Part{Validation, Test} {
		if given.Parts[part] == nil {
			p.note(given.Source, "the split has no %s, so %d %ss are drawn from train", part, len(drawn[part]), p.Task)
			parts[part] = drawn[part]
			parts[Training] = without(parts[Training], drawn[part])
		}
	}
}

// without takes lists that are sorted.
func without(examples []int, others ...[]int) []int {
	return slices.DeleteFunc(slices.Clone(examples), func(example int) bool {
		return slices.ContainsFunc(others, func(other []int) bool {
			_, isFound := slices.BinarySearch(other, example)
			return isFound
		})
	})
}

// draw holds out some of at least three examples. It takes no seed, so that all runs are tested alike.
func draw(examples, strata []int, held shares) [numParts][]int {
	all := slices.Clone(examples)
	shuffle(all, rand.NewPCG(0, 0))
	parts := held.cut(all)

	hasOneClass := func(examples []int) bool { return isUniform(examples, strata) }
	if !hasOneClass(all) && slices.ContainsFunc(parts[:], hasOneClass) {
		if byClass := held.cutByStratum(all, strata); len(byClass[Test]) > 0 {
			parts = byClass
		}
	}
	for _, part := range parts {
		slices.Sort(part)
	}
	return parts
}

func isUniform(examples, strata []int) bool {
	return !slices.ContainsFunc(examples, func(example int) bool { return strata[example] != strata[examples[0]] })
}

func (s shares) cut(all []int) (parts [numParts][]int) {
	first := max(len(all)*s.validation/100, 1)
	second := first + max(len(all)*s.test/100, 1)
	parts[Validation] = slices.Clone(all[:first])
	parts[Test] = slices.Clone(all[first:second])
	parts[Training] = slices.Clone(all[second:])
	return parts
}

// cutByStratum gives each part some of a rare class. One with fewer than three examples stays in training.
func (s shares) cutByStratum(all, strata []int) (parts [numParts][]int) {
	members := map[int][]int{}
	for _, example := range all {
		members[strata[example]] = append(members[strata[example]], example)
	}
	for _, examples := range members {
		own := [numParts][]int{Training: examples}
		if len(examples) >= int(numParts) {
			own = s.cut(examples)
		}
		for part := range parts {
			parts[part] = append(parts[part], own[part]...)
		}
	}
	return parts
}

func shuffle(examples []int, source rand.Source) {
	rand.New(source).Shuffle(len(examples), func(i, j int) { examples[i], examples[j] = examples[j], examples[i] })
}
