package serve

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/edgewise/edgewise/internal/app/state"
	"github.com/edgewise/edgewise/internal/live"
	"github.com/edgewise/edgewise/internal/serving"
)

// This file is the group commit. One goroutine takes all updates that are waiting, checks them, stores them in one
// transaction, and only then shows them to predictions and answers them.

// submit returns once the update has been carried out or refused.
// One that the committer has taken is carried out whatever the time, so that its status says whether it was.
func (s *Server) submit(ctx context.Context, u *update) error {
	u.done = make(chan struct{})
	if err := sendInTime(ctx, s.updates, u); err != nil {
		return err
	}
	<-u.done
	return nil
}

// commitAll runs until the context ends.
func (s *Server) commitAll(ctx context.Context) {
	var waiting []*update
	for {
		if len(waiting) == 0 {
			select {
			case u := <-s.updates:
				waiting = append(waiting, u)
			case <-ctx.Done():
				return
			}
		}
		start := time.Now()
		g := s.newGroup()
		waiting = g.collect(waiting)
		g.commit()
		if len(g.accepted) > 1 && s.hasPredictedLately() {
			time.Sleep(commitInterval - time.Since(start))
		}
	}
}

// commitInterval is the least time from one commit to the next while several clients write and others predict.
// A commit takes as much of a core as a dozen updates do, and predictions need that core.
const commitInterval = time.Millisecond

func (s *Server) hasPredictedLately() bool {
	const lately = 100 * time.Millisecond
	return time.Since(s.started)-time.Duration(s.latestPrediction.Load()) < lately
}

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
	// keys and newIDs hold those of the accepted updates.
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

// collect takes some updates, and then all that are waiting. It returns those that belong in a later group.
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

// take accepts an update or answers it, unless its outcome depends on that of the group.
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

// sizeAfter returns that of the first change's set, once all of an update's changes are made.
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
		if _, isKnown := u.kind.ids.number(u.kind.prefix + id.text); isKnown {
			return errTakenID(i, id)
		}
		if g.newIDs[kindID{u.kind.Kind, u.kind.prefix + id.text}] {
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
	for _, id := range u.ids {
		g.newIDs[kindID{u.kind.Kind, u.kind.prefix + id.text}] = true
		g.stored.IDs[u.kind.Kind] = append(g.stored.IDs[u.kind.Kind], u.kind.prefix+id.text)
	}
	if u.receipt != nil {
		u.receipt.Size = int64(u.size)
		g.keys[u.receipt.Key] = true
		g.stored.Receipts = append(g.stored.Receipts, *u.receipt)
	}
}

// commit ends the group, and answers its updates.
func (g *group) commit() {
	err := g.store()
	if err != nil {
		g.batch.Abort()
	} else {
		g.batch.Commit()
	}
	for _, u := range g.accepted {
		u.err = err
		close(u.done)
	}
}

// store does all that can fail, and returns the error that the group's clients get.
func (g *group) store() error {
	switch {
	case g.accepted == nil:
		return nil
	case g.isBroken.Load():
		return refuse(http.StatusInsufficientStorage, "the update had no effect, since %s", brokenStatus)
	}

	err := g.write()
	if err != nil && !errors.Is(err, state.ErrUncertain) {
		return refuse(http.StatusInsufficientStorage, "the update could not be stored, and had no effect: %v; see --state", err)
	}
	// A ranking may name a new node as soon as the graph has it, so the ids come first.
	if err == nil {
		err = g.addIDs(g.stored.IDs)
	}
	if err != nil {
		g.isBroken.Store(true)
		return refuse(http.StatusInternalServerError, "%v; a restart shows whether the update took effect", err)
	}

	for _, r := range g.stored.Receipts {
		g.receipts.Add(r)
	}
	g.receiptBytes.Store(g.receipts.Bytes())
	return nil
}

// brokenStatus is for a server whose graph may differ from what a restart would find.
const brokenStatus = "a commit has failed halfway, and the server must be restarted"

func (s *Server) addIDs(added state.IDs) error {
	for k, list := range added {
		if err := s.schema.kindOf(k).ids.add(list); err != nil {
			return err
		}
	}
	return nil
}

func (g *group) write() error {
	if g.folder == nil {
		return nil
	}
	start := time.Now()
	g.stored.Changes = g.batch.Planned()
	err := g.folder.Write(&g.stored)
	g.metrics.commits.Observe(time.Since(start).Seconds())
	g.logWrite(err)
	return err
}

// logWrite notes when writing begins to fail, and when it works again.
func (s *Server) logWrite(err error) {
	switch {
	case err != nil && !s.isFailing:
		s.log.Error("updates cannot be stored, and are refused", "error", err)
	case err == nil && s.isFailing:
		s.log.Info("updates are stored again")
	}
	s.isFailing = err != nil
}
