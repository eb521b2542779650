package serve

import (
	"context"
	"errors"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/state"
	"github.com/edgewise/edgewise/internal/live"
	"github.com/edgewise/edgewise/internal/serving"
)

// This file decides which of the waiting updates go into a commit.

// mostMembers is the number of nodes and edges at which a group closes, since predictions wait while it is applied.
const mostMembers = 1 << 12

// A group is the updates of one commit.
type group struct {
	*Server
	batch    *live.Batch
	accepted []*update
	// models must each be able to take the new features.
	models []*serving.Predictor

	stored state.Commit
	// keys and newIDs hold the idempotency keys and the node ids of the accepted updates.
	keys   map[[16]byte]bool
	newIDs map[kindID]bool
	// members counts the nodes and edges of the accepted updates, and bytes estimates the server's memory with them.
	members int
	bytes   int64
}

type kindID struct {
	kind *live.Kind
	id   string
}

func (s *Server) newGroup() *group {
	g := &group{Server: s, batch: s.graph.Begin(), keys: map[[16]byte]bool{}, newIDs: map[kindID]bool{}}
	g.stored = state.Commit{IDs: state.IDs{}, FirstReceipt: s.receipts.Next()}
	g.bytes = s.graphBytes()
	// A reload sets the predictor before it clears the candidate, so this order misses neither.
	if candidate := s.candidate.Load(); candidate != nil {
		g.models = append(g.models, candidate)
	}
	g.models = append(g.models, s.predictor.Load())
	return g
}

// collect takes some updates, and then all that are waiting.
// It returns the updates that belong in a later group.
func (g *group) collect(first []*update) (later []*update) {
	offer := func(u *update) {
		if g.members >= mostMembers || !g.take(u) {
			later = append(later, u)
		}
	}
	for _, u := range first {
		offer(u)
	}
	for taken := len(first); taken < g.limits.Pending && g.members < mostMembers; taken++ {
		select {
		case u := <-g.updates:
			offer(u)
		default:
			return later
		}
	}
	return later
}

// take accepts an update or answers it, unless its outcome depends on whether the group is stored.
func (g *group) take(u *update) (isTaken bool) {
	if g.isRepeated(u) {
		close(u.done)
		return true
	}
	first := len(g.batch.Planned())
	switch err := g.plan(u); {
	case errors.Is(err, live.ErrConflict):
		return false
	case err != nil:
		u.err = err
		close(u.done)
	default:
		u.size = sizeAfter(g.batch.Planned()[first:])
		g.accept(u)
	}
	return true
}

// sizeAfter returns the size of the first change's set, once all of an update's changes are made.
func sizeAfter(update []live.Planned) (size int) {
	for i := range update {
		if update[i].Set() == update[0].Set() {
			size = update[i].Size
		}
	}
	return size
}

// isRepeated gives an update the outcome of an earlier one with the same key.
func (g *group) isRepeated(u *update) bool {
	if u.receipt == nil {
		return false
	}
	earlier, isKnown := g.receipts.Find(u.receipt.Key)
	if isKnown && earlier.Request != u.receipt.Request {
		u.err = errReusedKey
	}
	u.size = int(earlier.Size)
	return isKnown
}

func (g *group) plan(u *update) error {
	if u.receipt != nil && g.keys[u.receipt.Key] {
		return live.ErrConflict
	}
	for i, id := range u.ids {
		if _, isKnown := u.kind.ids.number(u.newID(i)); isKnown {
			return errTakenID(i, id)
		}
		if g.newIDs[kindID{u.kind.Kind, u.newID(i)}] {
			return live.ErrConflict
		}
	}
	if err := g.limits.checkRoom(u.changes[0].Op, g.bytes); err != nil {
		return err
	}
	if err := g.checkFeatures(u); err != nil {
		return err
	}
	return g.batch.Add(u.changes...)
}

// checkFeatures refuses values that would make predictions fail.
func (g *group) checkFeatures(u *update) error {
	for _, c := range u.changes {
		for _, v := range c.Features {
			for _, model := range g.models {
				if err := model.CheckRows(context.Background(), g.graph.Table(v.Name()), v.Bytes()); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (g *group) accept(u *update) {
	g.accepted = append(g.accepted, u)
	for _, c := range u.changes {
		g.members += c.Len()
		for _, v := range c.Features {
			g.bytes += int64(len(v.Bytes()))
		}
	}
	for i := range u.ids {
		g.newIDs[kindID{u.kind.Kind, u.newID(i)}] = true
		g.stored.IDs[u.kind.Kind] = append(g.stored.IDs[u.kind.Kind], u.newID(i))
	}
	if u.receipt != nil {
		u.receipt.Size = int64(u.size)
		g.keys[u.receipt.Key] = true
		g.stored.Receipts = append(g.stored.Receipts, *u.receipt)
	}
}
