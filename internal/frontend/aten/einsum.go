package aten

import (
	"slices"
	"strings"

	"github.com/edgewise/edgewise/internal/tensor"
)

// labelled is a tensor with a letter for each axis.
type labelled struct {
	*node
	labels []rune
}

// arranged has one axis for each group of labels.
func (l labelled) arranged(groups ...[]rune) *node {
	var order []int
	var dims []tensor.Size
	for _, group := range groups {
		length := tensor.One
		for _, label := range group {
			order = append(order, slices.Index(l.labels, label))
			length = length.Times(l.Dims[order[len(order)-1]])
		}
		dims = append(dims, length)
	}
	return l.Permute(order...).Reshape(dims...)
}

// among returns the labels that occur in another list.
func among(labels, others []rune) []rune {
	return slices.DeleteFunc(slices.Clone(labels), func(label rune) bool { return !slices.Contains(others, label) })
}

// except returns the labels that do not occur in another list.
func except(labels, others []rune) []rune {
	return slices.DeleteFunc(slices.Clone(labels), func(label rune) bool { return slices.Contains(others, label) })
}

// distinct takes the diagonal of axes with the same label.
func (l labelled) distinct() labelled {
	for second, label := range l.labels {
		if first := slices.Index(l.labels, label); first < second {
			others := slices.Concat(l.labels[:first], l.labels[first+1:second], l.labels[second+1:])
			return labelled{diagonal(0, first, second).view(l.node), append(others, label)}.distinct()
		}
	}
	return l
}

// summed keeps the wanted labels.
func (l labelled) summed(wanted []rune) labelled {
	for axis, label := range slices.Backward(l.labels) {
		if !slices.Contains(wanted, label) {
			l = labelled{l.Sum(axis).Reshape(l.With(axis)...), slices.Delete(slices.Clone(l.labels), axis, axis+1)}
		}
	}
	return l
}

func (l labelled) times(other labelled, wanted []rune) labelled {
	neededOfOther := slices.Concat(wanted, l.labels)
	l = l.summed(slices.Concat(wanted, other.labels))
	other = other.summed(neededOfOther)
	common := among(l.labels, other.labels)
	lengths := map[rune]tensor.Size{}
	for _, side := range []labelled{l, other} {
		for axis, label := range side.labels {
			if length, isKnown := lengths[label]; !isKnown || length.IsOne() {
				lengths[label] = side.Dims[axis]
			}
		}
	}
	shape := func(labels []rune) (dims []tensor.Size) {
		for _, label := range labels {
			dims = append(dims, lengths[label])
		}
		return dims
	}
	l.node = l.Broadcast(shape(l.labels)...)
	other.node = other.Broadcast(shape(other.labels)...)
	batch, depth := among(common, wanted), except(common, wanted)
	rows, columns := except(l.labels, common), except(other.labels, common)
	// Each label keeps an axis where it can, so that the rows stay those of nodes or edges.
	apart := slices.Collect(slices.Chunk(batch, 1))
	left := slices.Concat(apart, [][]rune{rows, depth})
	if len(batch) == 0 && len(rows) > 1 {
		left = append(slices.Collect(slices.Chunk(rows, 1)), depth)
	}
	labels := slices.Concat(batch, rows, columns)
	product := matmul(l.arranged(left...), other.arranged(append(apart, depth, columns)...))
	return labelled{product.Reshape(shape(labels)...), labels}
}

// adds reports whether an equation sums over any axis.
func adds(equation string) bool {
	left, right, isExplicit := strings.Cut(equation, "->")
	return strings.ContainsFunc(left, func(label rune) bool {
		if isExplicit {
			return label != ' ' && !strings.ContainsRune(right, label)
		}
		return label >= 'A' && strings.Count(left, string(label)) > 1
	})
}

func einsum(equation string, operands []*node) *node {
	const ellipsis = 0x100 // The axes that dots stand for get the labels just below it.
	left, right, isExplicit := strings.Cut(strings.ReplaceAll(equation, " ", ""), "->")
	terms := strings.Split(left, ",")
	mostDots := 0
	if len(terms) != len(operands) {
		tensor.Fail("its equation does not fit its %d operands", len(operands))
	}
	expand := func(term string, dots int) []rune {
		before, after, hasDots := strings.Cut(term, "...")
		labels := []rune(before)
		for ; hasDots && dots > 0; dots-- {
			labels = append(labels, rune(ellipsis-dots))
		}
		return append(labels, []rune(after)...)
	}
	all := make([]labelled, len(terms))
	for i, term := range terms {
		dots := operands[i].Rank() - len(expand(term, 0))
		all[i] = labelled{operands[i], expand(term, dots)}
		mostDots = max(mostDots, dots)
		if len(all[i].labels) != operands[i].Rank() {
			tensor.Fail("its equation must have a letter for each axis of an operand")
		}
		all[i] = all[i].distinct()
	}
	if !isExplicit {
		isDropped := func(r rune) bool { return r < 'A' || strings.Count(left, string(r)) > 1 }
		once := slices.DeleteFunc([]rune(left), isDropped)
		slices.Sort(once)
		right = "..." + string(once)
	}
	product := all[0]
	result := expand(right, mostDots)
	for i := 1; i < len(all); i++ {
		wanted := result
		for _, later := range all[i+1:] {
			wanted = slices.Concat(wanted, later.labels)
		}
		product = product.times(all[i], wanted)
	}
	product = product.summed(result)
	if len(except(result, product.labels)) > 0 {
		tensor.Fail("its result has a letter that no operand has")
	}
	return product.arranged(slices.Collect(slices.Chunk(result, 1))...)
}
