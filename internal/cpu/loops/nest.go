package loops

import (
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/cpu/space"
)

// states holds, for each register of the tile, the register of each state.
type states [][]Vector

func (k *kernel) takeStates() states {
	all := make(states, len(k.resultColumns()))
	for i := range all {
		for range k.body.Steps {
			all[i] = append(all[i], k.Take())
		}
	}
	return all
}

// mapLoop emits
//
//	for ; p < end; p++ { out[p] = value(p) }
//
// All loads of an edge come before its stores, so the output may be an input.
func (k *kernel) mapLoop() {
	tile := k.takeStates()
	edge := k.newLabel("edge")
	k.Place(edge)
	k.seekOutput()
	k.withStates(tile, k.step)
	next := k.newLabel("next")
	k.storeStates(tile, next)
	k.advance(k.outputs...)
	k.nextEdge(edge)
	k.emitReturn()
}

// seekOutput does not prefetch a row that is to go past the caches.
func (k *kernel) seekOutput() {
	out := k.outputs[0]
	if out.Access != abi.Gathered || !k.canBypass() {
		k.seek(out, k.resultBytes())
		return
	}
	fetched := k.newLabel("fetched")
	k.jumpIfMode(abi.Bypass, fetched)
	k.fetchAhead(out, k.resultBytes())
	k.Place(fetched)
	k.indexRow(out, out.stream, 0, out.row)
}

func (k *kernel) canBypass() bool { return k.supportsMode(abi.Bypass) && k.tile.Lanes == k.lanes }

// foldLoop emits
//
//	for _, end := range ends {
//		state := identity
//		for ; p < end; p++ { state = step(state, value(p)) }
//		out[row] = state
//	}
//
// The rare paths lie after the return, out of the loop's way.
func (k *kernel) foldLoop() {
	var (
		row, start, edge = k.newLabel("row"), k.newLabel("start"), k.newLabel("edge")
		store, next      = k.newLabel("store"), k.newLabel("next")
		empty, modes     = k.newLabel("empty"), k.newLabel("modes")
		average          = k.newLabel("average")
		tile, averages   = k.takeStates(), k.body.Fold == abi.FoldSum && k.supportsMode(abi.Average)
		resumes          = k.body.Fold.Resumes() && (averages || k.supportsMode(abi.Resume))
	)
	k.Place(row)
	k.LoadIndex(k.end, Address{Base: k.ends}, k.body.Index)
	k.JumpIf(k.position, Equal, k.end, empty)
	if averages {
		k.jumpIfMode(abi.Resume|abi.Average, modes)
	} else if resumes {
		k.jumpIfMode(abi.Resume, modes)
	}
	k.Place(start)
	k.MoveVector(tile[0][0], k.number(k.body.Identity))
	k.fillTile(tile)
	k.foldEdges(tile, edge)
	if averages {
		k.jumpIfMode(abi.Average, average)
	}
	k.Place(store)
	k.storeStates(tile, next)
	k.advance(k.outputs...)
	k.Change(k.ends, Plus, Immediate(k.body.Index.Size()))
	k.JumpIf(k.ends, NotEqual, k.endsLimit, row)
	k.emitReturn()

	k.Place(empty)
	if resumes {
		k.jumpIfMode(abi.Resume, next)
	}
	k.Broadcast(tile[0][0], k.fill())
	k.fillTile(tile)
	k.Jump(store)

	if !resumes {
		return
	}
	k.Place(modes)
	if averages {
		k.noteDegree(tile[0][0])
		k.JumpIfBits(k.arg(argMode), int(abi.Resume), false, start)
	}
	for i, at := range k.resultColumns() {
		k.load(tile[i][0], k.outputs[0].row, k.body.Output.Type, at)
	}
	k.Jump(edge)
	if averages {
		k.Place(average)
		for _, sum := range tile {
			k.Apply(sum[0], Div, sum[0], k.degree)
		}
		k.Jump(store)
	}
}

func (k *kernel) foldEdges(tile states, edge Label) {
	var counter Vector
	if k.body.CountsEdges() {
		counter = k.Take()
		k.Zero(counter)
		k.bound[space.EdgeRank.String()] = &value{Operand: counter}
	}
	k.Place(edge)
	k.withStates(tile, func(update func(int, columns)) {
		if k.spillsAccumulators { // The states stay on the stack for the whole row.
			edge = k.newLabel("edge")
			k.Place(edge)
		}
		k.step(update)
		if k.body.CountsEdges() {
			k.Apply(counter, AddBits, counter, k.integer(1))
		}
		k.nextEdge(edge)
	})
}

// step updates the whole tile with the edge at the current position.
func (k *kernel) step(update func(i int, at columns)) {
	k.farPrefetch()
	for i, input := range k.inputs {
		k.seek(input, k.inputBytes(i))
	}
	all := k.resultColumns()
	perRun := len(all)
	if k.tile.Span > 0 {
		perRun = min(perRun, k.tile.Span)
	}
	for first := 0; first < len(all); first += perRun {
		release := k.hoistUniforms(k.body.Steps, all[first])
		k.interleave(perRun, func(i int) { update(first+i, all[first+i]) })
		release()
	}
	k.advance(k.inputs...)
}

func (k *kernel) nextEdge(edge Label) {
	k.Increment(k.position)
	k.JumpIf(k.position, Less, k.end, edge)
}

// fillTile copies the first register's first state across the tile, and clears the second states.
func (k *kernel) fillTile(tile states) {
	for i, registers := range tile {
		if i > 0 {
			k.Copy(registers[0], tile[0][0])
		}
		for _, second := range registers[1:] {
			k.Zero(second)
		}
	}
}

// storeStates writes the tile and goes on at next.
func (k *kernel) storeStates(tile states, next Label) {
	t := k.body.Output.Type
	columns := k.resultColumns()
	var results []Vector
	for _, registers := range tile {
		results = append(results, registers[0])
	}
	k.Narrow(results, t, k)
	if k.canBypass() {
		bypass := k.newLabel("bypass")
		k.jumpIfMode(abi.Bypass, bypass)
		k.coldPaths = append(k.coldPaths, func() {
			k.Place(bypass)
			for i, at := range columns {
				k.Stream(at.in(k.outputs[0].row, t.Size()), tile[i][0], at.lanes*t.Size())
			}
			k.Jump(next)
		})
	}
	for s, output := range k.outputs {
		size := k.body.StateType(s).Size()
		for i, at := range columns {
			k.Store(at.in(output.row, size), tile[i][s], at.lanes*size)
		}
	}
	k.Place(next)
}

// noteDegree leaves the row's number of edges on the stack, where the widest
// tiles can divide by it without a register.
func (k *kernel) noteDegree(free Vector) {
	k.Move(k.scratch, k.end)
	k.Change(k.scratch, Minus, k.position)
	k.Broadcast(free, k.scratch)
	k.MoveVector(k.degree, free)
}

func (k *kernel) supportsMode(mode abi.Mode) bool { return k.body.Ignores&mode == 0 }

func (k *kernel) jumpIfMode(mode abi.Mode, target Label) {
	k.JumpIfBits(k.arg(argMode), int(mode), true, target)
}

func (k *kernel) load(to Vector, row Register, t dtype.Type, at columns) {
	k.Load(to, at.in(row, t.Size()), t, at.lanes, k)
}

// emitReturn returns, and follows that with the rare paths.
func (k *kernel) emitReturn() {
	k.Return()
	for _, emit := range k.coldPaths {
		emit()
	}
	k.coldPaths = nil
}
