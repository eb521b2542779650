package serve

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/state"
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
// Fewer and larger commits leave more of the cores to the predictions.
const commitInterval = time.Millisecond

func (s *Server) hasPredictedLately() bool {
	const lately = 100 * time.Millisecond
	return time.Since(s.started)-time.Duration(s.latestPrediction.Load()) < lately
}

// commit ends the group, and answers its updates.
func (g *group) commit() {
	err := g.persist()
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

// persist does all that can fail, and returns the error that the group's clients get.
func (g *group) persist() error {
	switch {
	case g.accepted == nil:
		return nil
	case g.isBroken.Load():
		return refuse(http.StatusInsufficientStorage, "the update had no effect, since %s", brokenStatus)
	}

	err := g.write()
	if err != nil && !errors.Is(err, state.ErrUncertain) {
		return refuse(http.StatusInsufficientStorage,
			"the update could not be stored, and had no effect: %v; see --state", err)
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
	if g.store == nil {
		return nil
	}
	start := time.Now()
	g.stored.Changes = g.batch.Planned()
	err := g.store.Write(&g.stored)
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
