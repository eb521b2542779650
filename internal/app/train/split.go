package train

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"

	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/ndarray"
)

var partWords = [numParts]string{"train(ing)?", "(val|valid|validation|dev)", "test(ing)?"}

// partNames returns a pattern for each part, with its word in the place of %s.
func partNames(pattern string) (all [numParts]*regexp.Regexp) {
	for part, word := range partWords {
		all[part] = regexp.MustCompile("^" + fmt.Sprintf(pattern, word) + "$")
	}
	return all
}

const splitKind = `(masks?|idx|index|indices|ids?|nids?|nodes|graphs|set)`

// splitNames match the parts as PyG, DGL and OGB call them: train_mask, idx_val, valid and the like.
var splitNames = partNames(`(` + splitKind + `_?)?%s(_?` + splitKind + `)?`)

// splitItems returns those for a part. A member of an archive hides a file, such as train.py.
func (l *Loader) splitItems(part Part) []item {
	found := l.matching(splitNames[part].MatchString)
	for _, isBetter := range []func(item) bool{
		func(it item) bool { return it.member != "" },
		func(it item) bool { return it.name == part.String() },
	} {
		if slices.ContainsFunc(found, isBetter) {
			found = slices.DeleteFunc(found, func(it item) bool { return !isBetter(it) })
		}
	}
	return found
}

func (l *Loader) hasSplit() bool {
	return l.has(splitFiles...) || len(l.splitItems(Validation))+len(l.splitItems(Test)) > 0
}

// readSplit takes the numbers of examples, or masks.
func (l *Loader) readSplit() error {
	labelled := l.data.labelled()
	if !l.hasSplit() {
		return l.splitAtRandom(labelled, 10, 10)
	}
	partOf := make([]string, len(labelled))
	for part := range numParts {
		found := l.splitItems(part)
		if len(found) != 1 {
			return fmt.Errorf("reading the split: it has %d members for %s, want one each of train, val and test",
				len(found), part)
		}
		examples, err := l.examplesIn(found[0], len(labelled))
		if err == nil {
			err = l.checkPart(found[0], examples, labelled, partOf)
		}
		if err != nil {
			return fmt.Errorf("reading the split: %w", err)
		}
		*l.data.part(part) = examples
	}
	return nil
}

// splitAtRandom holds out so many percent. It takes no seed, so that all runs are tested alike.
func (l *Loader) splitAtRandom(labelled []bool, validation, test int) error {
	d := &l.data
	all := slices.DeleteFunc(upTo[int64](len(labelled)), func(example int64) bool { return !labelled[example] })
	if len(all) < int(numParts) {
		return fmt.Errorf("%s has %d labelled %ss, too few to split", l.source, len(all), d.Task)
	}
	l.note(l.source, fmt.Sprintf("there is no split of the %ss, so %d %% are drawn for validation and %d %% for the test",
		d.Task, validation, test))
	shuffle(all, rand.NewPCG(0, 0))
	first := max(len(all)*validation/100, 1)
	second := first + max(len(all)*test/100, 1)
	d.Validation, d.Test, d.Train = all[:first:first], all[first:second:second], all[second:]
	for part := range numParts {
		slices.Sort(*d.part(part))
	}
	return nil
}

func shuffle(examples []int64, source rand.Source) {
	rand.New(source).Shuffle(len(examples), func(i, j int) { examples[i], examples[j] = examples[j], examples[i] })
}

func (it item) title() string { return cmp.Or(it.member, it.name) }

// examplesIn takes zeros and ones for a mask, in any dtype, unless they are so few that they can be examples 0 and 1.
func (l *Loader) examplesIn(it item, count int) (examples []int64, err error) {
	a, err := l.array(it)
	if err != nil {
		return nil, err
	}
	values, err := integers(a)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", it.title(), err)
	}
	if !isMask(a, values) {
		for i := 0; i < len(values) && l.data.Task == Nodes; i++ {
			values[i] -= int64(l.firstNode())
		}
		return values, index.Check(it.title(), values, count)
	}
	if len(values) != count {
		return nil, fmt.Errorf("%s is a mask of shape %v, want one entry for each of the %d %ss",
			it.title(), a.Shape(), count, l.data.Task)
	}
	return slices.DeleteFunc(upTo[int64](count), func(example int64) bool { return values[example] == 0 }), nil
}

func isMask(a *ndarray.Array, values []int64) bool {
	isOther := func(x int64) bool { return x != 0 && x != 1 }
	return a.DType() == ndarray.Bool || len(values) > 2 && !slices.ContainsFunc(values, isOther)
}

// checkPart records in partOf which part has each example.
func (l *Loader) checkPart(it item, examples []int64, labelled []bool, partOf []string) error {
	name, task := it.title(), l.data.Task
	if len(examples) == 0 || slices.ContainsFunc(examples, func(example int64) bool { return !labelled[example] }) {
		return fmt.Errorf("%s is empty, or has a %s without a label", name, task)
	}
	shared := ""
	for _, example := range examples {
		if partOf[example] == name {
			return fmt.Errorf("%s has %s %d twice, want %[2]s numbers, or a mask of zeros and ones", name, task, example)
		}
		shared, partOf[example] = cmp.Or(shared, partOf[example]), name
	}
	if shared != "" {
		l.note(it.path, fmt.Sprintf("%s and %s share %ss", shared, name, task))
	}
	return nil
}
