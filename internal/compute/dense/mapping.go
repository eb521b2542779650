package dense

import (
	"unsafe"

	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/sys/memory"
)

// The places of the arrays in an element-wise call.
const (
	out = iota
	lhs
	rhs
	condition
	maxOperands
)

// perOperand holds a number for each of those places.
type perOperand [maxOperands]int

// mapping is an element-wise call as a job. Its axes are merged, innermost
// first: axis 0 holds the columns, and axis 1 the rows of a task.
type mapping struct {
	run   *Run
	rank  int
	dims  [strided.MaxRank + 2]int
	steps [strided.MaxRank + 2]perOperand
	bases [maxOperands]unsafe.Pointer
	sizes perOperand

	taskColumns, taskRows int

	// Either loop or code does the work.
	loop func(*worker)
	code abi.Code
	mode abi.Mode
	// constants holds scalar operands, and parameters the wide Scale and Bias.
	constants  [maxOperands]complex128
	parameters [2]float64
}

// line is a one-dimensional stretch of a call, for a loop written in Go. Steps are in bytes.
type line struct {
	n     int
	at    [maxOperands]unsafe.Pointer
	steps perOperand
}

func element[T number](l *line, operand, i int) *T {
	return (*T)(unsafe.Add(l.at[operand], i*l.steps[operand]))
}

// Input is an array that broadcasts to the output's shape, or else a number.
type Input struct {
	Array  *strided.Array
	Number float64
}

// bind lays the operands out along the output's axes. A number takes the output's dtype.
func (r *Run) bind(dst *strided.Array, inputs ...Input) *mapping {
	m := &r.mapping
	m.run = r
	m.rank = 0
	m.loop = nil
	m.mode = 0
	m.bases = [maxOperands]unsafe.Pointer{}
	m.sizes = perOperand{}
	arrays := [maxOperands]*strided.Array{out: dst}
	for i, in := range inputs {
		arrays[lhs+i] = in.Array
		if in.Array == nil {
			m.bases[lhs+i] = unsafe.Pointer(&m.constants[lhs+i])
			m.sizes[lhs+i] = dst.Type().Size()
			StoreNumber(m.bases[lhs+i], dst.Type(), in.Number)
		}
	}
	for i, a := range arrays {
		if a != nil {
			m.bases[i], m.sizes[i] = a.Base(), a.Type().Size()
		}
	}
	dims := dst.Dims()
	for axis := len(dims) - 1; axis >= 0; axis-- {
		var steps perOperand
		for i, a := range arrays {
			if a != nil {
				steps[i] = a.BroadcastStride(axis, len(dims)) * m.sizes[i]
			}
		}
		if dims[axis] != 1 {
			m.addAxis(dims[axis], steps)
		}
	}
	if m.rank == 0 {
		m.dims[0], m.steps[0] = 1, m.sizes
		m.rank = 1
	}
	return m
}

// addAxis merges the axis into the one before if every operand runs on through both.
func (m *mapping) addAxis(length int, steps perOperand) {
	merges := m.rank > 0
	for i := 0; merges && i < maxOperands; i++ {
		merges = steps[i] == m.steps[m.rank-1][i]*m.dims[m.rank-1]
	}
	if merges {
		m.dims[m.rank-1] *= length
		return
	}
	m.dims[m.rank], m.steps[m.rank] = length, steps
	m.rank++
}

// singleColumn turns the columns into rows, which kernels can walk at any stride.
func (m *mapping) singleColumn() {
	copy(m.dims[1:], m.dims[:m.rank])
	copy(m.steps[1:], m.steps[:m.rank])
	m.dims[0], m.steps[0] = 1, m.sizes
	m.rank++
}

func (m *mapping) execute() error {
	if m.rank == 1 {
		m.dims[1], m.steps[1] = 1, perOperand{}
		m.rank = 2
	}
	elements := strided.Product(m.dims[:m.rank])
	if elements == 0 {
		return nil
	}
	perTask := taskBytes / m.sizes[out]
	m.taskColumns = min(m.dims[0], perTask)
	m.taskRows = min(m.dims[1], perTask/m.taskColumns)
	tasks := ceilDiv(m.dims[0], m.taskColumns) * ceilDiv(m.dims[1], m.taskRows) * strided.Product(m.dims[2:m.rank])

	// A large output that is not also read goes past the cache.
	isLarge := m.dims[0] == elements && elements >= m.run.cpu.Caches.Last/2/m.sizes[out]
	isRead := m.bases[out] == m.bases[lhs] || m.bases[out] == m.bases[rhs]
	if isLarge && !isRead && uintptr(m.bases[out])%memory.Alignment == 0 {
		m.mode = abi.Bypass
	}
	err := m.run.team.Run(m.run.ctx, m, tasks, m.run.provideWorkers(float64(elements)*float64(m.sizes[out])))
	if m.mode == abi.Bypass {
		m.run.team.Fence()
	}
	return err
}

// RunTask implements sched.Job.
func (m *mapping) RunTask(worker, task int) {
	var offsets perOperand
	var counts [2]int
	for axis := range m.rank {
		stride := 1
		if axis < len(counts) {
			stride = [...]int{m.taskColumns, m.taskRows}[axis]
		}
		first := 0
		if task > 0 {
			places := ceilDiv(m.dims[axis], stride)
			first = task % places * stride
			task /= places
		}
		if axis < len(counts) {
			counts[axis] = min(stride, m.dims[axis]-first)
		}
		for i := range offsets {
			offsets[i] += first * m.steps[axis][i]
		}
	}
	if w := m.run.workers[worker]; m.loop == nil {
		m.runKernel(w, offsets, counts[1], counts[0])
	} else {
		m.runLoop(w, offsets, counts[1], counts[0])
	}
}

func (m *mapping) runLoop(w *worker, offsets perOperand, rows, columns int) {
	for row := range rows {
		w.line.n, w.line.steps = columns, m.steps[0]
		for i, base := range m.bases {
			w.line.at[i] = unsafe.Add(base, offsets[i]+row*m.steps[1][i])
		}
		m.loop(w)
	}
}
