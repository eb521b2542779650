package ptx

import (
	"math"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/tensor"
)

// This file has the stages that combine the rows of many positions. A thread owns a column, and visits them in order.

var firstInput = tensor.Arg(0)

// span is every stride-th position from begin up to end.
type span struct {
	begin, end operand
	stride     int
	// groupRow is set if the positions all belong to one group.
	groupRow operand
}

// combineSpan returns a column of the stage's formula, combined over the positions.
// The last batch of loads repeats the last position, so that a short group takes no slower loop.
func (k *kernel) combineSpan(s *Stage, column operand, length int, over span) []operand {
	step := expand(combining(s.Combine, s.Formula), k.Type)
	start := identity(s.Combine)
	if s.Op == Fold && s.Combine == abi.FoldSum {
		start = math.Copysign(0, -1) // The sum of one term is then that term, whatever its sign.
	}
	sums := k.floats(k.class, start, length)
	inputs := k.accesses(s.In, column, length)
	for i := range inputs {
		k.hold(&inputs[i], &cursor{groupRow: over.groupRow})
	}

	batch := k.unrolling(step, inputs)
	last := k.subtract(over.end, "1")
	k.forRange(over.begin, over.end, integer(batch*over.stride), func(first operand) {
		guards := make([]operand, batch)
		loaded := make([]columns, batch)
		for i := range batch {
			position := k.add(first, integer(i*over.stride))
			if i > 0 {
				guards[i] = k.less(position, over.end)
				position = k.minimum(position, last)
			}
			loaded[i] = k.readAll(inputs, &cursor{position: position})
		}
		for i := range batch {
			k.accumulate(guards[i], step, loaded[i], length, sums)
		}
	})
	return sums
}

func (k *kernel) emitFold(s *Stage, number int) {
	length := k.vectorLength(s)
	columns := s.Out.Count() / length / k.slabs
	k.forItems(k.groups, columns, 1, 1, func(items []item) {
		group := k.add(k.firstGroup, items[0].row)
		column := items[0].column
		if k.slabs > 1 {
			column = k.add(k.multiply(k.slab, columns), column)
		}
		fields := k.record(GroupTableParameter, group)
		over := span{begin: fields[0], end: fields[1], stride: 1, groupRow: fields[2]}
		sums := k.combineSpan(s, column, length, over)

		k.when(k.isPiece, func() {
			k.store(always, k.advance(k.partial(number, group), column, length), 1, sums, k.class)
		})
		k.unless(k.isPiece, func() {
			hasEdges := k.less(over.begin, over.end)
			for _, sum := range sums {
				k.emitIf(not(hasEdges), "mov"+k.class.suffix(), sum, floatConstant(k.class, s.Fill))
			}
			k.newWriter(s, column, length).write(always, &cursor{groupRow: over.groupRow}, sums)
		})
	})
}

// shareTotal gives a narrow total several partial rows, each for every so many positions, so that all threads work.
// The body gets the address of its partial row.
func (k *kernel) shareTotal(number, columns int, body func(column operand, over span, partial pointer)) {
	const fewestEach = 4
	rows := max(min(k.workerThreads/columns, k.TaskRows/fewestEach, warpSize), 1)
	k.Work[number].PartialRows = rows
	k.forItems(k.copyOf(b32, integer(rows)), columns, 1, 1, func(items []item) {
		over := span{begin: k.add(k.begin, items[0].row), end: k.add(k.begin, k.count), stride: rows}
		body(items[0].column, over, k.partial(number, k.add(k.multiply(k.worker, rows), items[0].row)))
	})
}

func (k *kernel) addTo(guard operand, p pointer, terms []operand) {
	// Without its guard, the load could meet the store of the thread that owns the elements.
	add := func() {
		sums := k.load(p, 1, len(terms), k.class)
		for i, sum := range sums {
			k.emit("add.rn"+k.class.suffix(), sum, sum, terms[i])
		}
		k.store(always, p, 1, sums, k.class)
	}
	if guard == always {
		add()
	} else {
		k.when(guard, add)
	}
}

func (k *kernel) emitTotal(s *Stage, number int) {
	length := k.vectorLength(s)
	k.shareTotal(number, s.Out.Count()/length, func(column operand, over span, partial pointer) {
		k.addTo(always, k.advance(partial, column, length), k.combineSpan(s, column, length, over))
	})
}

// Join returns the sweep that folds a stage's partial results into its result. Those are its last value, and it has
// the others of the stage's sweep, so that it can run the epilogue.
func Join(t dtype.Type, values []Value, s Stage) Sweep {
	values = slices.Clone(values)
	for i := range values {
		values[i].ExceedsCache = false
	}
	result := &values[s.Out.Value]
	width := s.Out.Count()
	join := Stage{
		Op: Fold, Formula: firstInput, In: []Use{Whole(len(values), width)}, Out: s.Out,
		Combine: s.Combine, Epilogue: s.Epilogue,
	}
	if s.IsTotal() {
		result.Place, join.Combine = ByGroup, abi.FoldSum
	}
	partials := Value{Place: InOrder, Type: t, Stride: width, Width: width, Alignment: anyAlignment}
	return Sweep{Type: t, Values: append(values, partials), Stages: []Stage{join}}
}
