package overlaystore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/progress"
)

// Check compares the manifest with the bodies, and the bodies with their hashes. It changes nothing.
func (s *Store) Check(ctx context.Context) (Report, error) {
	c := storeCheck{Store: s, soundLayers: map[bodies.Hash]bool{}, verifier: s.shared.Bodies.NewVerifier()}
	if err := s.realTreeTurn.take(ctx); err != nil {
		return Report{}, err
	}
	if j := s.unfinished; j != nil {
		c.problem("", "", "an interrupted "+j.operation()+" is not cleaned up", "Restart the daemon; it says what stands in the way.")
	}
	s.realTreeTurn.end()
	for _, session := range s.allSessions() {
		if session.throwaway() {
			continue
		}
		c.report.Sessions++
		if err := session.load(); err != nil {
			c.problem(session.Name(), "", err.Error(),
				fmt.Sprintf("Other sessions are not affected. `stagefs session rm --force %q` removes this one.", session.Name()))
			continue
		}
		err := session.operate(ctx, func() error { c.checkSession(ctx, session); return ctx.Err() })
		if err != nil && !errors.Is(err, ErrNotFound) {
			return c.report, err
		}
	}
	c.report.Bodies = c.verifier.Checked()
	return c.report, nil
}

type storeCheck struct {
	*Store
	verifier *bodies.Verifier
	report   Report
	// soundLayers has the stored layers that were checked, since checkpoints share them.
	soundLayers map[bodies.Hash]bool
}

func (c *storeCheck) problem(session, path, what, remedy string) {
	c.report.Problems = append(c.report.Problems, Problem{session, path, what, remedy})
}

func (c *storeCheck) checkSession(ctx context.Context, s *Session) {
	if s.branch != nil {
		c.checkBranch(ctx, s)
	}
	// Programs wait only while the working files are looked for, not while the bodies are read.
	thaw := s.view.Freeze()
	snapshot, _ := s.view.Snapshot()
	workErrors := map[*layer.Record]error{}
	for _, node := range snapshot.Nodes {
		if node.Work != 0 {
			_, workErrors[node] = os.Stat(c.shared.Manifest.Path(s.view.WorkFile(node.Work)))
		}
	}
	thaw()
	if misfit := snapshot.Clone().Normalize(); misfit != "" {
		c.problem(s.Name(), misfit, "the manifest does not form a tree here", "Discard this path.")
	}
	slots := snapshot.Slots()
	for i, slot := range slots {
		progress.Report(ctx, "verify", i, len(slots))
		err := workErrors[slot.Node]
		if node := slot.Node; err == nil && node != nil && cmp.Or(node.Body, node.Under).Known() {
			err = c.verifier.Verify(ctx, cmp.Or(node.Body, node.Under))
		}
		if err != nil {
			c.problem(s.Name(), slot.Path, "its staged content is damaged: "+err.Error(),
				"Write it again, restore it from a checkpoint, or discard it. The session's other changes can be committed by path.")
		}
		if slot.Base != nil && slot.Base.Kept {
			if err := c.verifier.Verify(ctx, slot.Base.Hash); err != nil {
				c.problem(s.Name(), slot.Path, "its base is damaged: "+err.Error(),
					"The staged content is whole, and can be committed; it cannot be merged.")
			}
		}
	}
	c.checkSteps(ctx, s)
	for _, record := range s.history {
		if path, err := c.checkHistory(ctx, record); err != nil {
			c.problem(s.Name(), path, fmt.Sprintf("%s %d is damaged: %v", record.Kind, record.ID, err),
				"Staged work is not affected. `stagefs gc` can drop this history.")
		}
	}
}

// checkHistory returns the first path whose content is damaged, or "" if a layer itself is.
func (c *storeCheck) checkHistory(ctx context.Context, record *historyRecord) (path string, err error) {
	checkPiece := func(_ bodies.Hash, piece *layer.Layer) (err error) {
		for _, slot := range piece.Slots() {
			if slot.Node != nil && slot.Node.Body.Known() {
				err = c.verifier.Verify(ctx, slot.Node.Body)
			}
			if err == nil && slot.Base != nil && slot.Base.Kept {
				err = c.verifier.Verify(ctx, slot.Base.Hash)
			}
			if err != nil {
				path = slot.Path
				return err
			}
		}
		return nil
	}
	for _, hash := range record.layers() {
		if err := c.storedLayers().Visit(hash, c.soundLayers, checkPiece); err != nil {
			return path, err
		}
	}
	return "", nil
}
