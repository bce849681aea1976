package overlaystore

import (
	"context"
	"errors"
	"slices"

	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/plan"
	"stagefs/overlaystore/internal/relpath"
	"stagefs/overlaystore/internal/view"
)

// Rebase is the sync of a branch session. rebase is given a throwaway copy of the session, without its
// ignored files, and must leave that unmounted. What it makes of the copy then becomes the session's in
// one step that undo takes back, so a failure or a crash leaves no trace. It returns the paths that changed.
// With nothing to take in, rebase is not called.
func (s *Session) Rebase(ctx context.Context, rebase func(ctx context.Context, copied *Session, status *BranchStatus) error) (paths []string, err error) {
	if s.branch == nil {
		return nil, newError(ErrInvalid, "", "the session %q is live, so it has no branch to rebase", s.Name())
	}
	const attempts = 3
	for range attempts {
		if paths, err = s.rebaseOnce(ctx, rebase); !errors.Is(err, errChangedMeanwhile) {
			return paths, err
		}
	}
	return nil, newError(ErrConflict, "Stop what is changing it, and run it again.",
		"sync refused: the session changed each time while it was being rebased; nothing was changed")
}

var errChangedMeanwhile = errors.New("the session has changed meanwhile")

func isNotIgnored(_ *survey, it *plan.Item) bool { return it.Class != plan.Ignored }

func (s *Session) rebaseOnce(ctx context.Context, rebase func(context.Context, *Session, *BranchStatus) error) (paths []string, err error) {
	// The bodies of the two copies must outlive the operations that read them.
	held, release := context.WithCancel(context.WithoutCancel(ctx))
	defer release()
	var before *survey
	var trial *Session
	var status *BranchStatus
	err = s.operate(ctx, s.unlessHeld(func() (err error) {
		if before, err = s.consistentSurvey(ctx, isNotIgnored); err != nil {
			return err
		}
		if status, err = before.statusToRebase(ctx); err != nil || status.Behind == 0 {
			return err
		}
		copied := before.Extract(func(it *plan.Item) bool { return it.Class != plan.Ignored })
		copied.Normalize()
		trial, err = s.store.createOver(s.branch, sessionRecord{Throwaway: true}, &view.Transition{Next: copied, State: s.view.State()})
		return err
	}))
	if err != nil || trial == nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, trial.operate(held, func() error { return s.store.destroy(trial) })) }()
	if err := rebase(ctx, trial, status); err != nil {
		return nil, err
	}
	if err := s.store.site.FailPoint("merged"); err != nil {
		return nil, err
	}
	var rebased *layer.Layer
	err = trial.operate(ctx, func() error {
		after, err := trial.consistentSurvey(ctx, everything)
		if err == nil {
			after.holdBodies(held)
			rebased = after.Extract(func(it *plan.Item) bool { return !it.IsSoft() })
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return s.adopt(ctx, before, rebased)
}

func (sv *survey) statusToRebase(ctx context.Context) (*BranchStatus, error) {
	if err := sv.needGit("sync"); err != nil {
		return nil, err
	}
	state, err := sv.branchState(ctx)
	if err != nil {
		return nil, err
	}
	return sv.session.branch.git.CheckRebase(ctx, state)
}

// adopt installs the rebased layer, provided that the session is still what that was made from.
func (s *Session) adopt(ctx context.Context, before *survey, rebased *layer.Layer) ([]string, error) {
	r := rewrite{kind: kindSync, next: rebased}
	isReplaced := func(it *plan.Item) bool { return rebased.Nodes[it.Path] != nil || rebased.UnderFile(it.Path) }
	seals := func(sv *survey, it *plan.Item) bool { return isNotIgnored(sv, it) || isReplaced(it) }
	err := s.rewriteFrozen(ctx, seals, func(sv *survey) error {
		changed := slices.Concat(sv.Differences(before.Layer), before.Differences(sv.Layer))
		// An editor's `git status` rewrites the index without changing what it holds.
		if sv.git.Digest != before.git.Digest || slices.ContainsFunc(changed, isBranchWork) {
			return errChangedMeanwhile
		}
		for _, it := range sv.Items {
			isTouchOfBase := it.IsTouch() && rebased.Bases[it.Real] == nil
			if (it.Class == plan.Ignored || isTouchOfBase) && !isReplaced(it) {
				rebased.Add(it.Slot)
			}
		}
		sv.keepUnchanged(rebased)
		r.state = s.view.State()
		return r.apply(ctx, sv)
	})
	return slices.DeleteFunc(r.paths, relpath.InGit), err
}
