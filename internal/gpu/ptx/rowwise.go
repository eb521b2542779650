package ptx

import (
	"cmp"
	"math"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/expr"
)

// This file has the stages that compute each row from the inputs of the same position.

// item is a column of one row of the task. An item past the end repeats the last, and its guard fails.
type item struct {
	row, column operand
	guard       operand
}

// forItems shares out the columns of so many rows. A team of lanes takes each item, and a batch of them at once.
func (k *kernel) forItems(rows operand, columns, lanes, batch int, body func([]item)) {
	count := k.multiply(rows, columns)
	team, _ := k.divide(k.thread, lanes)
	teams := k.workerThreads / lanes
	first := k.copyOf(b32, team)
	isWorking := func() operand {
		if lanes == 1 {
			return k.less(first, count)
		}
		// A shuffle needs the whole warp, which therefore goes on while its first team does.
		return k.less(k.compute(b32, "and.b32", first, integer(-warpSize/lanes)), count)
	}

	// A team that keeps its column can load what all rows share only once.
	var fixedColumn operand
	if teams%columns == 0 {
		_, fixedColumn = k.divide(team, columns)
	}
	k.while(isWorking, func() {
		items := make([]item, batch)
		for i := range items {
			number := k.add(first, integer(i*teams))
			if i > 0 || lanes > 1 {
				items[i].guard = k.less(number, count)
				number = k.minimum(number, k.subtract(count, "1"))
			}
			row, column := k.divide(number, columns)
			items[i].row = row
			items[i].column = cmp.Or(fixedColumn, column)
		}
		body(items)
		k.emit("add.u32", first, first, integer(batch*teams))
	})
}

// batchFor returns how many items of a stage a thread takes at once, if each has so many columns of each input.
func (k *kernel) batchFor(s *Stage, formula *expr.Expr, length, loads int) int {
	var inputs []access
	for _, u := range s.In {
		strides := u.merged().Strides
		inputs = append(inputs, access{length: length, stride: max(strides[len(strides)-1], u.Step)})
	}
	return max(k.unrolling(formula, inputs)/loads, 1)
}

// itemsEach returns how many items a team gets in a full task.
func (k *kernel) itemsEach(columns, lanes int) int {
	return ceilDivide(k.TaskRows*columns, k.workerThreads/lanes)
}

func (k *kernel) emitMap(s *Stage) {
	formula := expand(s.Formula, k.Type)
	length := k.vectorLength(s)
	count := s.Out.Count() / length
	batch := min(k.batchFor(s, formula, length, 1), k.itemsEach(count, 1))
	if k.updates(s) {
		batch = 1
	}
	k.forItems(k.count, count, 1, batch, func(items []item) {
		cursors := make([]*cursor, batch)
		inputs := make([]columns, batch)
		for i, it := range items {
			cursors[i] = k.at(it.row)
			inputs[i] = k.readAll(k.accesses(s.In, it.column, length), cursors[i])
		}
		for i, it := range items {
			k.newWriter(s, it.column, length).write(it.guard, cursors[i], k.apply(formula, inputs[i], length))
		}
	})
}

// isAlongRow reports whether a Reduce goes along the elements that follow each other in memory.
// Its vectors and its lanes then lie along that axis too.
func (k *kernel) isAlongRow(s *Stage) bool {
	return slices.ContainsFunc(s.In, func(u Use) bool { return u.Step == 1 })
}

// identity returns what a stage's accumulators start from.
func identity(how abi.Fold) float64 {
	return [...]float64{abi.FoldMax: math.Inf(-1), abi.FoldMin: math.Inf(1), abi.FoldProd: 1}[how]
}

// reduction is the shape of a Reduce's loops. The axis has so many chunks of chunkLength elements.
// Each lane takes every so many chunks, and loads several at once.
type reduction struct {
	length, chunkLength, chunks int
	lanes, loads                int
}

func (k *kernel) shapeReduction(s *Stage, step *expr.Expr) reduction {
	r := reduction{length: k.vectorLength(s), chunkLength: 1, lanes: 1}
	if k.isAlongRow(s) {
		r.chunkLength = gcd(k.longestVector(s.In), s.Length)
	}
	r.chunks = s.Length / r.chunkLength

	// Neighbouring threads read neighbouring short rows, which wastes no sector.
	const sectorBytes, longLane = 32, 16
	if k.isAlongRow(s) && s.Length*k.Type.Size() > sectorBytes {
		r.lanes = min(floorPowerOfTwo(r.chunks), max(k.tuning.Lanes, floorPowerOfTwo(r.chunks/longLane)), warpSize)
	}
	r.loads = min(k.batchFor(s, step, r.length*r.chunkLength, 1), max(ceilDivide(r.chunks, r.lanes), 1))
	return r
}

func (k *kernel) emitReduce(s *Stage) {
	step := expand(combining(s.Combine, s.Formula), k.Type)
	r := k.shapeReduction(s, step)
	count := s.Out.Count() / r.length
	batch := min(k.batchFor(s, step, r.length*r.chunkLength, r.loads), k.itemsEach(count, r.lanes))
	_, lane := k.divide(k.thread, r.lanes)

	k.forItems(k.count, count, r.lanes, batch, func(items []item) {
		cursors := make([]*cursor, batch)
		inputs := make([][]access, batch)
		sums := make([][]operand, batch)
		for i, it := range items {
			cursors[i] = k.at(it.row)
			inputs[i] = k.accesses(s.In, it.column, r.length)
			for j, a := range inputs[i] {
				inputs[i][j].first = k.inRow(a.first, a.Value, cursors[i])
			}
			sums[i] = k.floats(k.class, identity(s.Combine), r.length)
		}

		switch stride := r.lanes * r.loads; {
		case r.chunks > stride:
			k.forRange(lane, integer(r.chunks), integer(stride), func(first operand) {
				k.takeChunks(r, step, first, inputs, sums)
			})
		case r.chunks > 0:
			k.takeChunks(r, step, lane, inputs, sums)
		}

		for i, it := range items {
			guard := it.guard
			if r.lanes > 1 {
				k.combineLanes(s.Combine, sums[i], r.lanes)
				guard = k.both(guard, k.less(lane, "1"))
			}
			k.newWriter(s, it.column, r.length).write(guard, cursors[i], sums[i])
		}
	})
}

// takeChunks loads a lane's next chunks for each item, and then combines them.
func (k *kernel) takeChunks(r reduction, step *expr.Expr, first operand, inputs [][]access, sums [][]operand) {
	guards := make([]operand, r.loads)
	loaded := make([][]columns, r.loads)
	for n := range r.loads {
		chunk := k.add(first, integer(n*r.lanes))
		if n > 0 && r.chunks%(r.lanes*r.loads) != 0 {
			guards[n] = k.less(chunk, integer(r.chunks))
			chunk = k.minimum(chunk, integer(r.chunks-1))
		}
		for _, accesses := range inputs {
			var in columns
			for _, a := range accesses {
				stride := a.stride
				if r.chunkLength > 1 {
					stride = a.Step
				}
				p := k.advance(a.first, chunk, a.Step*r.chunkLength)
				in = append(in, k.load(p, stride, r.length*r.chunkLength, k.class))
			}
			loaded[n] = append(loaded[n], in)
		}
	}
	for n := range r.loads {
		for i, in := range loaded[n] {
			k.accumulate(guards[n], step, in, r.length*r.chunkLength, sums[i])
		}
	}
}

// combineLanes is a butterfly of shuffles, after which the first lane of each team has the team's result.
func (k *kernel) combineLanes(how abi.Fold, sums []operand, lanes int) {
	step := combining(how, firstInput)
	for distance := lanes / 2; distance > 0; distance /= 2 {
		k.accumulate(always, step, columns{{k.shuffle(sums[0], distance)}}, 1, sums)
	}
}

// shuffle returns the float of the lane whose number differs from this one's in the given bits.
func (k *kernel) shuffle(x operand, bits int) operand {
	exchange := func(word operand) operand {
		lastLane := integer(warpSize - 1)
		allLanes := hexadecimal(math.MaxUint32)
		return k.compute(b32, "shfl.sync.bfly.b32", word, integer(bits), lastLane, allLanes)
	}
	if k.class == f32 {
		return k.compute(f32, "mov.b32", exchange(k.compute(b32, "mov.b32", x)))
	}
	words := k.newRegisters(b32, 2)
	k.emit("mov.b64", vector(words), x)
	return k.compute(f64, "mov.b64", vector([]operand{exchange(words[0]), exchange(words[1])}))
}
