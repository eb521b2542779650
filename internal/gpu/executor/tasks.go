package executor

import (
	"cmp"
	"slices"

	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/gpu/ptx"
)

// This file divides groups into tasks. No boundary depends on anything but the graph and the kernel.

// layoutKey is the part of a ptx.Geometry that decides the tasks.
type layoutKey struct {
	taskRows, taskGroups, hubBound int
	onlyFolds                      bool
}

// division is the tasks of a sweep, on the host. Tasks with pieces of hubs come first, as they take longest.
type division struct {
	tasks              []ptx.Task
	groups             []ptx.Group
	pieceTasks, pieces int
	// hubs groups the pieces by their rows. It is nil without any.
	hubs *grouping
}

func (k layoutKey) divide(g *grouping) division {
	var pieces, whole []ptx.Group
	hubOffsets := []int32{0}
	hubRows := []int32(nil)
	for i := range len(g.offsets) - 1 {
		group := ptx.Group{Begin: g.offsets[i], End: g.offsets[i+1], Row: int32(i)}
		if g.rows != nil {
			group.Row = g.rows[i]
		}
		if length(group) <= k.hubBound {
			whole = append(whole, group)
			continue
		}
		pieces = append(pieces, cut(group, k.pieceLength())...)
		hubOffsets = append(hubOffsets, int32(len(pieces)))
		hubRows = append(hubRows, group.Row)
	}

	d := division{groups: slices.Concat(pieces, whole), pieces: len(pieces)}
	d.addTasks(k, 0, len(pieces))
	d.pieceTasks = len(d.tasks)
	if k.onlyFolds {
		// A block lasts as long as its longest group. The window keeps the neighbours of a graph near each other.
		const window = 2048
		for groups := range slices.Chunk(d.groups[len(pieces):], window) {
			sortLongestFirst(groups)
		}
	}
	d.addTasks(k, len(pieces), len(d.groups))
	if hubRows != nil {
		d.hubs = newGrouping(hubOffsets, hubRows, index.List{})
	}
	return d
}

// pieceLength lets a task hold several pieces, so that each of its warps has one to fold.
func (k layoutKey) pieceLength() int {
	const warps, shortest = 4, 16
	return min(k.hubBound, max(k.taskRows/warps, shortest))
}

func length(g ptx.Group) int { return int(g.End - g.Begin) }

func cut(hub ptx.Group, pieceLength int) (pieces []ptx.Group) {
	for begin := int(hub.Begin); begin < int(hub.End); begin += pieceLength {
		end := min(begin+pieceLength, int(hub.End))
		pieces = append(pieces, ptx.Group{Begin: int32(begin), End: int32(end), Row: hub.Row})
	}
	return pieces
}

func sortLongestFirst(groups []ptx.Group) {
	slices.SortStableFunc(groups, func(a, b ptx.Group) int { return cmp.Compare(length(b), length(a)) })
}

// addTasks fills tasks with a range of the groups.
func (d *division) addTasks(k layoutKey, first, end int) {
	for first < end {
		task := ptx.Task{FirstGroup: int32(first), Begin: d.groups[first].Begin, End: d.groups[first].End}
		next := first + 1
		for ; next < end && next-first < k.taskGroups; next++ {
			group := d.groups[next]
			if !k.onlyFolds && (group.Begin != task.End || int(group.End-task.Begin) > k.taskRows) {
				break
			}
			task.End = group.End
		}
		if first >= d.pieces {
			sortLongestFirst(d.groups[first:next])
		}
		task.EndGroup = int32(next)
		d.tasks = append(d.tasks, task)
		first = next
	}
}

// layout is a division on the device.
type layout struct {
	taskTable, groupTable     Buffer
	tasks, pieceTasks, pieces int
	hubs                      *grouping
}

func (d division) upload(device *Device) (*layout, error) {
	l := &layout{tasks: len(d.tasks), pieceTasks: d.pieceTasks, pieces: d.pieces, hubs: d.hubs}
	if err := cmp.Or(Fill(device, &l.taskTable, d.tasks), Fill(device, &l.groupTable, d.groups)); err != nil {
		return nil, cmp.Or(err, l.free())
	}
	return l, nil
}

func (l *layout) free() error {
	err := cmp.Or(l.taskTable.Free(), l.groupTable.Free())
	if l.hubs != nil {
		err = cmp.Or(err, l.hubs.free())
	}
	return err
}
