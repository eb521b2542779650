// Package sched splits rows into tasks and runs tasks on several goroutines.
// No task boundary that a sum's order follows depends on the number of goroutines.
package sched

import "sort"

// Task is a few whole rows, or one piece of a hub: a row with too many edges for one task.
type Task struct {
	Row, Rows int
	// Begin and End bound the task's positions.
	Begin, End int
	// Piece numbers the pieces of all hubs in order. It is Whole for whole rows.
	Piece int
}

// Whole is the Piece of a task with whole rows.
const Whole = -1

// Hub is a row that was cut into Pieces pieces, numbered from FirstPiece.
type Hub struct{ Row, FirstPiece, Pieces int }

// Split is the tasks of one pass.
type Split struct {
	Tasks []Task
	Hubs  []Hub
	// Pieces counts the pieces of all hubs. MostRows and MostEdges bound every task.
	Pieces, MostRows, MostEdges int
}

// fill makes tasks of up to budget edges and rows together. A longer row is
// a task of its own, and is cut if it has more than piece edges, which must be
// at least budget. Row r starts at position offset(r).
func (s *Split) fill(rows int, offset func(row int) int, budget, piece int) {
	*s = Split{Tasks: s.Tasks[:0], Hubs: s.Hubs[:0]}
	for row := 0; row < rows; {
		begin := offset(row)
		exceeds := func(last int) bool { return offset(row+last+1)-begin+last+1 > budget }
		n := min(budget, rows-row)
		if exceeds(n - 1) {
			n = max(1, sort.Search(n, exceeds))
		}
		end := offset(row + n)
		if end-begin <= piece {
			s.add(Task{Row: row, Rows: n, Begin: begin, End: end, Piece: Whole})
		} else {
			s.cut(row, begin, end, piece)
		}
		row += n
	}
}

func (s *Split) cut(row, begin, end, piece int) {
	first := s.Pieces
	for ; begin < end; begin += piece {
		s.add(Task{Row: row, Rows: 1, Begin: begin, End: min(begin+piece, end), Piece: s.Pieces})
		s.Pieces++
	}
	s.Hubs = append(s.Hubs, Hub{Row: row, FirstPiece: first, Pieces: s.Pieces - first})
}

func (s *Split) add(t Task) {
	s.Tasks = append(s.Tasks, t)
	s.MostRows = max(s.MostRows, t.Rows)
	s.MostEdges = max(s.MostEdges, t.End-t.Begin)
}
