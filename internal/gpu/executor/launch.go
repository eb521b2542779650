package executor

import (
	"cmp"

	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/gpu/driver"
	"github.com/edgewise/edgewise/internal/gpu/ptx"
)

// launcher runs a sweep over given rows: its kernel, any further rounds, and the joins of its partial results.
type launcher struct {
	device *Device
	sweep  ptx.Sweep
	kernel *ptx.Kernel
	module *module

	// addresses has the address of each value's first row, for the next run.
	addresses  []driver.Address
	parameters []uint64
	// workers is the most that one launch has.
	workers, tasks, pieceTasks int
	joins                      []join
	// The launch's own memory holds the totals' partial rows, which start at zero, and then all else.
	zeroedBytes, ownBytes, spillOffset int
	// workspaceBytes also counts the memory of the joins, which follows.
	workspaceBytes int
	// totals has the groupings that were made for the joins of totals.
	totals []*grouping
}

// join folds the partial results of one stage.
type join struct {
	*launcher
	stage  int
	offset int
	// round is the round after which the join runs.
	round int
}

// newLauncher takes a grouping for a sweep that folds, and otherwise nil. The lists are in the sweep's order.
func (d *Device) newLauncher(
	s ptx.Sweep, tuning ptx.Tuning, rows int, by *grouping, lists []driver.Address,
) (_ *launcher, err error) {
	l := &launcher{device: d, sweep: s}
	l.kernel, err = d.emit(s, tuning)
	if err != nil {
		return nil, err
	}
	l.module, err = d.load(l.kernel.Module)
	if err != nil {
		return nil, err
	}
	l.addresses = make([]driver.Address, len(s.Values))
	l.parameters = make([]uint64, l.kernel.Parameters)
	for i, list := range lists {
		l.parameters[l.kernel.ListParameters[i]] = uint64(list)
	}

	var tasks *layout
	if by == nil {
		l.divideRows(rows)
	} else {
		tasks, err = l.divideGroups(by)
	}
	if err == nil {
		err = l.planJoins(tasks)
	}
	if err != nil {
		return nil, cmp.Or(err, l.free())
	}
	return l, nil
}

// workerBytes returns the memory that each worker needs to itself.
func (l *launcher) workerBytes() int {
	bytes := l.kernel.SpillBytes
	for _, work := range l.kernel.Work {
		bytes += work.PartialRows * l.rowBytes(work)
	}
	return bytes
}

func (l *launcher) rowBytes(work ptx.StageWork) int {
	return work.Out.Count() * l.sweep.Type.Size()
}

// mostWorkers lets each task have a worker, unless workers need memory. It then allows as many as run at once.
func (l *launcher) mostWorkers() int {
	const mostBlocks, budget = 1<<31 - 1, 512 << 20
	bytes := l.workerBytes()
	if bytes == 0 {
		return mostBlocks / l.kernel.Splits
	}
	return max(min(l.device.Multiprocessors*l.kernel.Resident/l.kernel.Splits, budget/bytes), 1)
}

// divideRows shortens the tasks where that gives all workers, or else all multiprocessors, the same number.
func (l *launcher) divideRows(rows int) {
	const shortest = 16
	taskRows := l.kernel.TaskRows
	if workers := min(l.mostWorkers(), l.device.Multiprocessors); rows > 0 && rows < workers*taskRows {
		taskRows = min(taskRows, max(ceilDivide(rows, workers), shortest))
	}
	if workers := l.mostWorkers(); !l.kernel.HasScratch() && l.workerBytes() > 0 && rows > workers*shortest {
		taskRows = ceilDivide(rows, workers*ceilDivide(rows, workers*l.kernel.TaskRows))
	}
	l.tasks = ceilDivide(rows, taskRows)
	l.parameters[ptx.RowsParameter] = uint64(rows)
	l.parameters[ptx.TaskRowsParameter] = uint64(taskRows)
}

// divideGroups takes the tasks of a sweep that folds.
func (l *launcher) divideGroups(by *grouping) (*layout, error) {
	tasks, err := by.layoutFor(l.device, l.kernel.Geometry)
	if err != nil {
		return nil, err
	}
	l.tasks = tasks.tasks
	l.pieceTasks = tasks.pieceTasks
	l.parameters[ptx.PieceTasksParameter] = uint64(tasks.pieceTasks)
	l.parameters[ptx.TaskTableParameter] = uint64(tasks.taskTable.Address)
	l.parameters[ptx.GroupTableParameter] = uint64(tasks.groupTable.Address)
	return tasks, nil
}

// reserve returns the offset of so many more bytes of the launch's own memory.
func (l *launcher) reserve(bytes int) (offset int) {
	const alignment = 256
	offset = l.ownBytes
	l.ownBytes += ceilDivide(bytes, alignment) * alignment
	return offset
}

// planJoins lays out the partial results. A join is a sweep that folds, so a long join has joins of its own.
func (l *launcher) planJoins(tasks *layout) error {
	l.workers = min(l.tasks, l.mostWorkers())
	for stage, work := range l.kernel.Work {
		if !work.IsTotal() {
			continue
		}
		rows := l.workers * work.PartialRows
		by := newGrouping([]int32{0, int32(rows)}, nil, index.List{})
		l.totals = append(l.totals, by)
		if err := l.addJoin(stage, rows, by, l.kernel.Rounds-1); err != nil {
			return err
		}
	}
	l.zeroedBytes = l.ownBytes

	for stage, work := range l.kernel.Work {
		if work.Op != ptx.Fold || tasks.hubs == nil {
			continue
		}
		if err := l.addJoin(stage, tasks.pieces, tasks.hubs, work.Round); err != nil {
			return err
		}
	}
	l.spillOffset = l.reserve(l.workers * l.kernel.SpillBytes)

	l.workspaceBytes = l.ownBytes
	for _, j := range l.joins {
		l.workspaceBytes = max(l.workspaceBytes, l.ownBytes+j.workspaceBytes)
	}
	return nil
}

// joinTuning is for few rows, whose time is the latency of their loads.
var joinTuning = ptx.Tuning{Unroll: 16, HubBound: 144, Registers: 128}

func (l *launcher) addJoin(stage, rows int, by *grouping, round int) error {
	work := l.kernel.Work[stage]
	next, err := l.device.newLauncher(ptx.Join(l.sweep.Type, l.sweep.Values, work.Stage), joinTuning, rows, by, nil)
	if err == nil {
		l.joins = append(l.joins, join{next, stage, l.reserve(rows * l.rowBytes(work)), round})
	}
	return err
}

// run queues all launches. The workspace has workspaceBytes.
func (l *launcher) run(workspace driver.Address) error {
	l.parameters[ptx.SpillParameter] = uint64(workspace) + uint64(l.spillOffset)
	for value, parameter := range l.kernel.ValueParameters {
		if parameter != ptx.NoParameter {
			l.parameters[parameter] = uint64(l.addresses[value])
		}
	}
	for _, j := range l.joins {
		partials := workspace + driver.Address(j.offset)
		l.parameters[l.kernel.Work[j.stage].PartialParameter] = uint64(partials)
		// A join has the sweep's values, and then the partial results.
		copy(j.addresses, l.addresses)
		j.addresses[len(l.addresses)] = partials
	}
	if err := l.device.Zero(workspace, l.zeroedBytes); err != nil {
		return classify(err)
	}

	for round := range l.kernel.Rounds {
		if err := l.launch(round); err != nil {
			return err
		}
		for _, j := range l.joins {
			if j.round != round {
				continue
			}
			if err := j.run(workspace + driver.Address(l.ownBytes)); err != nil {
				return err
			}
		}
	}
	return nil
}

// launch runs a round. Tasks of whole groups do all their stages in the first.
func (l *launcher) launch(round int) error {
	tasks := l.tasks
	if round > 0 {
		tasks = l.pieceTasks
	}
	if tasks == 0 {
		return nil
	}
	l.parameters[ptx.TasksParameter] = uint64(tasks)
	l.parameters[ptx.RoundParameter] = 1 << round
	blocks := min(tasks, l.workers) * l.kernel.Splits
	return classify(l.device.Launch(l.module.Kernel, blocks, l.kernel.Threads, l.parameters))
}

func (l *launcher) free() (err error) {
	l.module.users--
	for _, j := range l.joins {
		err = cmp.Or(err, j.free())
	}
	for _, g := range l.totals {
		err = cmp.Or(err, g.free())
	}
	return err
}
