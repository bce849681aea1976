package overlaystore

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/manifest"
	"stagefs/overlaystore/internal/progress"
)

// GCOptions says which history GC drops.
type GCOptions struct {
	// OlderThan drops entries older than this, if it is positive.
	OlderThan time.Duration
	// Keep drops all but this many of a session's newest entries, unless it is negative.
	Keep int
	// Named lets it drop checkpoints that have a name.
	Named bool
}

// GC drops old history, and then the bodies that nothing refers to. It never drops staged work.
func (s *Store) GC(ctx context.Context, options GCOptions) (result GCResult, err error) {
	progress.Report(ctx, "mark", 0, 0)
	s.operations.Lock()
	defer s.operations.Unlock()
	s.shared.Manifest.MakeRoom()
	var batch manifest.Batch
	dropped := map[*historyRecord]*Session{}
	for _, session := range s.allSessions() {
		for i, record := range session.history {
			old := options.OlderThan > 0 && time.Since(record.Time) > options.OlderThan
			surplus := options.Keep >= 0 && i < len(session.history)-options.Keep
			if (old || surplus) && (record.Name == "" || options.Named) {
				dropped[record] = session
				session.logHistory(nil, record)(&batch)
			}
		}
	}
	if err := s.shared.Manifest.Commit(&batch); err != nil {
		return result, err
	}
	for record, session := range dropped {
		session.noteHistory(nil, record)
	}
	result.HistoryEntries = len(dropped)
	result.Bodies, result.Bytes, err = s.shared.Bodies.Sweep(ctx, func() (map[bodies.Hash]bool, error) { return s.usedBodies(ctx) })
	return result, s.explain(err)
}

func (s *Store) usedBodies(ctx context.Context) (map[bodies.Hash]bool, error) {
	used, read := map[bodies.Hash]bool{}, map[bodies.Hash]bool{}
	if s.unfinished != nil {
		s.unfinished.Files.MarkBodies(used)
	}
	sessions := s.allSessions()
	for i, session := range sessions {
		progress.Report(ctx, "mark", i, len(sessions))
		if err := errors.Join(ctx.Err(), session.load()); err != nil {
			return nil, err
		}
		session.view.MarkBodies(used)
		for _, record := range session.history {
			for _, hash := range []bodies.Hash{record.Saved, record.Other} {
				if read[hash] {
					continue
				}
				saved, err := s.readLayer(hash)
				if err != nil {
					return nil, err
				}
				saved.MarkBodies(used)
				used[hash], read[hash] = true, true
			}
		}
	}
	return used, nil
}

// Check compares the manifest with the bodies, and the bodies with their hashes. It changes nothing.
func (s *Store) Check(ctx context.Context) (Report, error) {
	c := storeCheck{Store: s, verdicts: map[bodies.Hash]error{}}
	s.realTreeTurn.Lock()
	if j := s.unfinished; j != nil {
		c.problem("", "", "an interrupted "+j.operation()+" is not cleaned up", "Restart the daemon; it says what stands in the way.")
	}
	s.realTreeTurn.Unlock()
	for _, session := range s.allSessions() {
		if session.throwaway() {
			continue
		}
		c.report.Sessions++
		if err := session.load(); err != nil {
			c.problem(session.name, "", err.Error(),
				fmt.Sprintf("Other sessions are not affected. `stagefs session rm --force %q` removes this one.", session.name))
			continue
		}
		err := session.operate(func() error { c.checkSession(session); return ctx.Err() })
		if err != nil && !errors.Is(err, ErrNotFound) {
			return c.report, err
		}
	}
	c.report.Bodies = len(c.verdicts)
	return c.report, nil
}

type storeCheck struct {
	*Store
	verdicts map[bodies.Hash]error
	report   Report
}

func (c *storeCheck) problem(session, path, what, remedy string) {
	c.report.Problems = append(c.report.Problems, Problem{session, path, what, remedy})
}

func (c *storeCheck) verify(hash bodies.Hash) error {
	verdict, known := c.verdicts[hash]
	if !known {
		verdict = c.shared.Bodies.Verify(hash)
		c.verdicts[hash] = verdict
	}
	return verdict
}

func (c *storeCheck) checkSession(s *Session) {
	defer s.view.Freeze()()
	snapshot, _ := s.view.Snapshot()
	if misfit := snapshot.Clone().Normalize(); misfit != "" {
		c.problem(s.name, misfit, "the manifest does not form a tree here", "Discard this path.")
	}
	for _, slot := range snapshot.Slots() {
		var err error
		if node := slot.Node; node != nil && node.Work != 0 {
			_, err = os.Stat(c.shared.Manifest.Path(s.view.WorkFile(node.Work)))
		} else if node != nil && node.Body.Known() {
			err = c.verify(node.Body)
		}
		if err != nil {
			c.problem(s.name, slot.Path, "its staged content is damaged: "+err.Error(),
				"Write it again, restore it from a checkpoint, or discard it. The session's other changes can be committed by path.")
		}
		if slot.Base != nil && slot.Base.Kept {
			if err := c.verify(slot.Base.Hash); err != nil {
				c.problem(s.name, slot.Path, "its base is damaged: "+err.Error(),
					"The staged content is whole, and can be committed; it cannot be merged.")
			}
		}
	}
	for _, record := range s.history {
		if path, err := c.checkHistory(record); err != nil {
			c.problem(s.name, path, fmt.Sprintf("%s %d is damaged: %v", record.Kind, record.ID, err),
				"Staged work is not affected. `stagefs gc` can drop this history.")
		}
	}
}

func (c *storeCheck) checkHistory(record *historyRecord) (path string, err error) {
	for _, hash := range []bodies.Hash{record.Saved, record.Other} {
		saved, err := c.readLayer(hash)
		if err != nil {
			return "", err
		}
		slots := saved.Slots()
		if at := slices.IndexFunc(slots, func(slot *layer.Slot) bool {
			if slot.Node != nil && slot.Node.Body.Known() {
				err = c.verify(slot.Node.Body)
			}
			if err == nil && slot.Base != nil && slot.Base.Kept {
				err = c.verify(slot.Base.Hash)
			}
			return err != nil
		}); at >= 0 {
			return slots[at].Path, err
		}
	}
	return "", nil
}
