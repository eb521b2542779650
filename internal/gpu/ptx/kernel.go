package ptx

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/internal/core/dtype"
)

// The first parameters of a sweep's kernel. The addresses of values, lists and partial results follow.
const (
	// TasksParameter counts the tasks. The first PieceTasksParameter of them hold pieces of hubs.
	TasksParameter = iota
	PieceTasksParameter
	// RoundParameter has the bit of the round that the pieces are in.
	RoundParameter
	// RowsParameter and TaskRowsParameter divide a sweep that does not fold.
	RowsParameter
	TaskRowsParameter
	// TaskTableParameter and GroupTableParameter are the addresses of a [Task] and a [Group] for each.
	TaskTableParameter
	GroupTableParameter
	SpillParameter
	fixedParameters
)

// Task is a range of groups, and the range of their positions.
type Task struct{ FirstGroup, EndGroup, Begin, End int32 }

// Group is the range of positions that fold into a row, or a piece of that range. The pieces come first in their
// table, and each leaves its partial result in the row of its own number.
type Group struct{ Begin, End, Row, _ int32 }

// Kernel is a sweep's module, with the rules for launching it.
type Kernel struct {
	Module
	Geometry
	// Work has the stages that are left once epilogues are merged.
	Work []StageWork
	// A value's parameter is the address of its first row, and a list's that of its int32.
	ValueParameters, ListParameters []int
	Parameters                      int
}

// HasScratch reports whether the kernel's tasks are best as long as they may be.
func (k *Kernel) HasScratch() bool { return k.SharedBytes+k.SpillBytes > 0 }

// NoParameter stands for the parameter of a value whose address the kernel does not need.
const NoParameter = -1

// StageWork is a stage with what its partial results need.
type StageWork struct {
	Stage
	// Round is the launch after which a Fold's pieces can be joined.
	Round int
	// PartialRows counts the rows to which each worker adds, for a total. They must start at zero.
	PartialRows int
	// PartialParameter is the address of the partial results, whose rows have the stage's elements in order.
	PartialParameter int

	rounds uint32
}

// numberParameters gives a parameter to each address that the kernel uses, so that sweeps which differ only in their
// other values share a module.
func (k *kernel) numberParameters() {
	k.Parameters = fixedParameters
	next := func(isUsed bool) int {
		if !isUsed {
			return NoParameter
		}
		k.Parameters++
		return k.Parameters - 1
	}
	for number, v := range k.Values {
		isRead := slices.ContainsFunc(k.Stages, func(s Stage) bool { return s.Reads(number) })
		k.ValueParameters = append(k.ValueParameters, next(v.Place != Scratch && (isRead || k.writes(number))))
	}
	for range k.Lists {
		k.ListParameters = append(k.ListParameters, next(true))
	}
	for i, s := range k.Stages {
		k.Work[i].PartialParameter = next(s.Op == Fold || s.IsTotal())
	}
}

// MostAddresses is the most that fit the 4 KiB of a launch's parameters.
const MostAddresses = 512 - fixedParameters

// kernel is the state of emitting a Kernel.
type kernel struct {
	*Kernel
	*builder
	Sweep
	tuning      Tuning
	class       class
	regions     map[int]region
	isSpilled   map[int]bool
	sharedBytes int

	// thread counts within the worker, which has workerThreads.
	thread, worker operand
	workerThreads  int
	// If there are several slabs, each block of a worker has the columns of one slab.
	slabs int
	slab  operand
	// The present task has count positions from begin, and groups groups from firstGroup.
	begin, count       operand
	firstGroup, groups operand
	isPiece            operand
}

// Emit writes the kernel of a sweep, for blocks with up to so much shared memory.
func Emit(s Sweep, tuning Tuning, sharedLimit int) (*Kernel, error) {
	s = s.rewritten()
	k := &kernel{
		Kernel: new(Kernel), builder: new(builder),
		Sweep: s, tuning: tuning.withDefaults(&s), class: floatClass(s.Type),
	}
	if err := k.chooseGeometry(sharedLimit); err != nil {
		return nil, err
	}
	if err := k.scheduleRounds(); err != nil {
		return nil, err
	}
	k.numberParameters()
	k.emitTasks()
	k.Module = k.module(k.name(), k.Parameters, k.tuning.Threads, k.sharedBytes, k.Resident)
	return k.Kernel, nil
}

var opNames = [...]string{
	Map: "map", Reduce: "reduce", Fold: "fold", Total: "total", Product: "product", Outer: "outer",
}

// name lists the kinds of stage and the type, so that a profile is readable.
func (k *kernel) name() string {
	var words []string
	for op, name := range opNames {
		if k.has(Op(op)) {
			words = append(words, name)
		}
	}
	return fmt.Sprintf("%s_%d_%v", strings.Join(words, "_"), len(k.Stages), k.Type)
}

// emitTasks is the loop in which a worker takes its tasks.
func (k *kernel) emitTasks() {
	block := k.copyOf(b32, "%ctaid.x")
	workers, _ := k.divide(k.copyOf(b32, "%nctaid.x"), k.Splits)
	k.thread = k.copyOf(b32, "%tid.x")
	k.workerThreads = k.tuning.Threads
	if k.slabs > 1 {
		// The device starts blocks in the order of their numbers, so one slab is done before the next begins.
		k.slab = k.compute(b32, "div.u32", block, workers)
		k.worker = k.compute(b32, "rem.u32", block, workers)
	} else {
		var split operand
		k.worker, split = k.divide(block, k.Splits)
		k.thread = k.add(k.multiply(split, k.workerThreads), k.thread)
		k.workerThreads = k.Splits * k.workerThreads
	}
	needsBarriers := k.hasDependencies()

	k.forRange(k.worker, k.countParameter(TasksParameter), workers, func(task operand) {
		round := k.beginTask(task)
		for i := range k.Work {
			k.emitStageIn(round, i)
			if needsBarriers {
				k.emit("bar.sync", "0")
			}
		}
	})
}

// beginTask finds the task's positions. It returns the bits of the rounds to run, if there are several.
func (k *kernel) beginTask(task operand) (round operand) {
	if !k.has(Fold) {
		rows := k.countParameter(TaskRowsParameter)
		k.begin = k.compute(b32, "mul.lo.u32", task, rows)
		k.count = k.minimum(rows, k.subtract(k.countParameter(RowsParameter), k.begin))
		return ""
	}
	fields := k.record(TaskTableParameter, task)
	k.firstGroup = fields[0]
	k.groups = k.subtract(fields[1], fields[0])
	k.begin = fields[2]
	k.count = k.subtract(fields[3], fields[2])
	k.isPiece = k.less(task, k.countParameter(PieceTasksParameter))
	if k.Rounds == 1 {
		return ""
	}
	return k.compute(b32, "selp.b32", k.countParameter(RoundParameter), hexadecimal(math.MaxUint32), k.isPiece)
}

// record loads a [Task] or a [Group].
func (k *kernel) record(table int, number operand) []operand {
	const fields = 4
	return k.loadRaw(k.advance(k.integers(table), number, fields), fields)
}

func (k *kernel) integers(parameter int) pointer {
	return pointer{space: readOnly, typ: dtype.I32, base: k.addressParameter(parameter), alignment: anyAlignment}
}

func (k *kernel) emitStageIn(round operand, number int) {
	work := &k.Work[number]
	k.comment(describe(&work.Stage))
	if round == "" {
		k.emitStage(number)
		return
	}
	due := k.compute(b32, "and.b32", round, hexadecimal(uint64(work.rounds)))
	k.when(k.compute(predicate, "setp.ne.u32", due, "0"), func() { k.emitStage(number) })
}

func describe(s *Stage) string {
	text := fmt.Sprint(opNames[s.Op], " ", s.Out.Dims)
	if s.Formula != nil {
		text += " of " + s.Formula.String()
	}
	if s.Epilogue != nil {
		text += ", then " + s.Epilogue.Formula.String()
	}
	return text
}

func (k *kernel) emitStage(number int) {
	switch s := &k.Stages[number]; s.Op {
	case Map:
		k.emitMap(s)
	case Reduce:
		k.emitReduce(s)
	case Fold:
		k.emitFold(s, number)
	case Total:
		k.emitTotal(s, number)
	case Product:
		k.emitProduct(s)
	case Outer:
		k.emitOuter(s, number)
	}
}

// partial returns the start of a row of a stage's partial results.
func (k *kernel) partial(stage int, row operand) pointer {
	first := pointer{
		space: global, typ: k.Type, base: k.addressParameter(k.Work[stage].PartialParameter), alignment: anyAlignment,
	}
	return k.advance(first, row, k.Stages[stage].Out.Count())
}
