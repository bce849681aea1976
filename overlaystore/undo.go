package overlaystore

import (
	"context"
	"slices"

	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/plan"
	"stagefs/overlaystore/internal/realtree"
	"stagefs/overlaystore/internal/relpath"
	"stagefs/overlaystore/internal/view"
)

// undoing is an undo in a frozen session.
type undoing struct {
	*survey
	entry        *historyRecord
	saved, other *layer.Layer
	result       UndoResult
}

// Undo takes back the session's last commit, discard, sync or restore that has not been taken back.
func (s *Session) Undo(ctx context.Context) (result UndoResult, err error) {
	err = s.operate(ctx, s.unlessHeld(func() (err error) {
		u := undoing{entry: s.newest(func(r *historyRecord) bool { return r.Kind != kindCheckpoint })}
		// Only the undo of a commit waits for the commits of other sessions.
		if u.entry == nil || u.entry.Kind == kindCommit {
			if err := s.store.realTreeTurn.take(ctx); err != nil {
				return err
			}
			defer s.store.realTreeTurn.end()
			if err := s.store.recoverInterrupted(ctx); err != nil {
				return err
			}
		}
		if u.entry == nil {
			return newError(ErrNotFound, "", "the session %q has nothing to undo", s.Name())
		}
		if u.saved, err = s.store.readLayer(u.entry.Saved); err != nil {
			return err
		}
		if u.other, err = s.store.readLayer(u.entry.Other); err != nil {
			return err
		}
		var thaw func()
		if u.survey, thaw, err = s.frozenSurvey(ctx, sealsForCommit); err != nil {
			return err
		}
		defer thaw()
		u.result.Operation, u.result.Branch = u.entry.Kind, u.entry.Branch
		if u.entry.Kind == kindCommit && s.branch != nil {
			err = explainLanding("undo", u.undoBranchCommit(ctx))
		} else if u.entry.Kind == kindCommit {
			err = explainLanding("undo", u.undoCommit(ctx))
		} else {
			err = u.undoRewrite(ctx)
		}
		result = u.result
		return err
	}))
	if err == nil {
		s.afterChange(ctx)
	}
	return result, err
}

// undoRewrite puts back what a discard, sync or restore replaced, and leaves other paths alone.
func (u *undoing) undoRewrite(ctx context.Context) error {
	s := u.session
	inTheWay := u.InTheWayOf(u.saved, u.other)
	affected := func(it *plan.Item) bool { return inTheWay[it] }
	if err := u.seal(ctx, affected); err != nil {
		return err
	}
	// Later work in its way is replaced, so it goes into a checkpoint first.
	var rescue *historyRecord
	if slices.ContainsFunc(u.Differences(u.other), func(it *plan.Item) bool { return affected(it) && it.Kind != "" }) {
		err := u.seal(ctx, func(*plan.Item) bool { return true })
		if err == nil {
			rescue, err = u.checkpoint(CheckpointOptions{Label: rescueLabel})
		}
		if err != nil {
			return err
		}
		rescue.Automatic, u.result.Saved = true, rescue.ID
	}
	next := u.Replacing(inTheWay, u.saved)
	after := newSurvey(s, next.Clone())
	if err := after.classify(ctx); err != nil {
		return err
	}
	u.result.Paths = plan.ChangedPaths(u.Survey, after.Survey)
	if err := u.fit(ctx, "undo", next); err != nil {
		return err
	}
	state := s.view.State()
	state.Positions, state.TakenBack = withPositions(u.entry.Positions, state.Positions), u.entry.TakenBack
	err := u.installRewrite(ctx, u.entry.Kind, view.Transition{Next: next, State: state, Also: s.logHistory(rescue, u.entry)})
	if err == nil {
		s.noteHistory(rescue, u.entry)
	}
	return err
}

// undoCommit is a commit in reverse, after which the changes are staged again.
func (u *undoing) undoCommit(ctx context.Context) error {
	s := u.session
	// The owner may have removed a directory from which the commit deleted files.
	reverse, selected := newSurvey(s, u.WithMissingDirs(u.other, s.view.Real)), map[*plan.Item]bool{}
	for _, it := range reverse.Items {
		selected[it] = true
	}
	checker := reverse.checker()
	checker.Spare, checker.Reverts, checker.Twins = true, true, u.entry.Twins
	outcomes, err := checker.Check(ctx, reverse.Survey, selected)
	var stuck []Failure
	if err == nil && len(u.entry.Git) > 0 {
		stuck, err = s.store.git.CheckRevert(ctx, u.entry.Git)
	}
	if err != nil {
		return err
	}
	// A repository that the commit moved cannot be looked at yet. What has not moved in it since is
	// taken back once it is in its old place.
	stuck = slices.DeleteFunc(stuck, func(failure Failure) bool {
		return slices.ContainsFunc(outcomes, func(o *plan.Outcome) bool {
			_, inside := relpath.Below(o.Path, failure.Path)
			return inside && o.Moved()
		})
	})
	if err := refuseConflicts("undo", "Take back or move aside those later edits, and run it again.", outcomes, stuck...); err != nil {
		return err
	}
	var written []string
	for _, o := range outcomes {
		written = append(written, o.Path)
		if o.Merged {
			u.result.Merged = append(u.result.Merged, o.Path)
		}
	}
	isIgnored, err := plan.IgnoredAmong(ctx, u.lenientRules(), written)
	if err != nil {
		return err
	}
	if err := s.store.preserve(ctx, outcomes); err != nil {
		return err
	}
	freshenResults(outcomes, func(o *plan.Outcome) bool { return isIgnored[o.Path] })

	committed := newSurvey(s, u.saved)
	committed.ClassifyByRole(viewRules{session: s})
	u.result.Paths = plan.PathsOf(plan.List(committed.Items, true))
	next, stay := u.restage()
	if err := u.fit(ctx, "undo", next); err != nil {
		return err
	}
	state := s.view.State()
	state.Positions, state.TakenBack = withPositions(u.entry.Positions, state.Positions), u.entry.TakenBack
	built, err := s.build(ctx, outcomes, &journal{Git: u.entry.Git, Undo: true})
	if err != nil {
		return err
	}
	logUndone, noteUndone := s.undoneInHistory(u.entry)
	err = built.land(ctx, view.Transition{Next: next, Stay: stay, State: state, ForgetReads: true, Also: logUndone})
	if err == nil {
		noteUndone()
	}
	return err
}

// restage returns the layer that shows the present view over the real tree as it was before the
// commit: the committed changes, with the session's later ones on top.
func (u *undoing) restage() (next *layer.Layer, stay map[string]realtree.Identity) {
	next, committed := u.Over(u.saved)
	stay = map[string]realtree.Identity{}
	for _, path := range committed {
		stay[path] = realtree.Identity{}
	}
	return next, stay
}
