package overlaystore

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/plan"
	"stagefs/overlaystore/internal/realtree"
)

// Restore makes the view, or the given paths of it, what it was at a checkpoint, and returns the
// paths that changed. The real tree is not touched, and its owner's edits go on showing.
func (s *Session) Restore(ctx context.Context, idOrName string, paths []string) ([]string, error) {
	if err := checkPaths(paths); err != nil {
		return nil, err
	}
	sc, r := plan.ScopeOf(s.wholeRepositories(paths)), rewrite{kind: kindRestore}
	err := s.rewriteFrozen(ctx, listed, func(sv *survey) error {
		checkpoint, saved, err := s.openCheckpoint(idOrName)
		if err != nil {
			return err
		}
		if err := sv.checkKnown(saved.NotShown(paths, s.view.Real), saved); err != nil {
			return err
		}
		omitted := plan.ScopeOf(checkpoint.Omitted).Named
		spared := func(it *plan.Item) bool {
			return it.IsTouch() || omitted[it.IgnoredTree] && sv.Loose(it)
		}
		if err := sv.seal(ctx, func(it *plan.Item) bool {
			return !spared(it) || saved.ByPath[it.Path] != nil || saved.ByReal[it.Real] != nil
		}); err != nil {
			return err
		}
		r.next, r.state = sv.Restored(saved.Survey, sc, spared, s.view.Real), s.view.State()
		// A spared file can still be in the way of what comes back. Undo needs it then.
		if slices.ContainsFunc(sv.Differences(r.next), (*plan.Item).Unsealed) {
			if err := sv.seal(ctx, func(*plan.Item) bool { return true }); err != nil {
				return err
			}
			r.next = sv.Restored(saved.Survey, sc, spared, s.view.Real)
		}
		s.sealCopies(ctx, r.next)
		r.state.Positions = withPositions(r.state.Positions, checkpoint.Positions)
		r.takesBack, r.named = !sc.Whole, sc.Named
		if r.state.TakenBack, err = s.store.joinTakenBack(r.state.TakenBack, checkpoint.TakenBack); err != nil {
			return err
		}
		return r.apply(ctx, sv)
	})
	return r.paths, err
}

// sealCopies stores the content of the real files that a restore shows under another name. One that
// cannot be read stays borrowed, as if it had been renamed there.
func (s *Session) sealCopies(ctx context.Context, next *layer.Layer) {
	next.Rewrite(func(record *layer.Record) *layer.Record {
		if isCopy := record.Borrowed && !record.Soft && record.ID == 0; !isCopy {
			return nil
		}
		fd, stat, err := s.view.Real.OpenRegular(record.Origin)
		if err != nil {
			return nil
		}
		defer realtree.Release(fd)
		sealed := new(*record)
		sealed.Borrowed, sealed.Origin, sealed.Size = false, "", stat.Size
		if sealed.Body, err = s.store.shared.Bodies.PutFile(ctx, fd, stat.Size); err != nil {
			return nil
		}
		return sealed
	})
}

// withPositions adds the positions of work that comes back. Those of work that is there win.
func withPositions(current, returning map[string]string) map[string]string {
	merged := map[string]string{}
	maps.Copy(merged, returning)
	maps.Copy(merged, current)
	return merged
}

func (s *Session) openCheckpoint(idOrName string) (*historyRecord, *survey, error) {
	id, _ := strconv.ParseUint(idOrName, 10, 64)
	checkpoint := s.newest(func(r *historyRecord) bool {
		return r.Kind == kindCheckpoint && (r.ID == id || r.Name != "" && r.Name == idOrName)
	})
	if checkpoint == nil {
		var names []string
		for _, entry := range s.Log() {
			names = append(names, entry.Name)
		}
		return nil, nil, newError(ErrNotFound, didYouMean(idOrName, names)+"Run `stagefs log` to see its checkpoints.",
			"the session %q has no checkpoint %q", s.Name(), idOrName)
	}
	saved, err := s.store.readLayer(checkpoint.Saved)
	// A branch session's commits leave what lies under its view as it is.
	if err == nil && s.branch != nil {
		return checkpoint, newSurvey(s, saved), nil
	} else if err == nil {
		saved, err = s.acrossLaterCommits(checkpoint, saved)
	}
	if err != nil {
		return nil, nil, err
	}
	s.store.followLandedMoves(saved)
	return checkpoint, newSurvey(s, saved), nil
}
