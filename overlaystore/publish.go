package overlaystore

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"

	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/manifest"
	"stagefs/overlaystore/internal/plan"
	"stagefs/overlaystore/internal/progress"
	"stagefs/overlaystore/internal/view"
)

// Publisher is a Git that can put a session's commits on a real branch.
type Publisher interface {
	// PreparePublish plans that move, and imports the session's objects unless the request is a dry run.
	PreparePublish(ctx context.Context, state GitState, request PublishRequest) (PublishPlan, error)
}

// PublishRequest names the branch.
type PublishRequest struct {
	Branch string
	// OwnTips are the commits that the session has put the branch at. From any other it does not move.
	OwnTips []string
	DryRun  bool
}

// PublishPlan is the move of one branch. Its Intent is empty if the branch is at Tip already.
type PublishPlan struct {
	GitPlan
	Tip string
	// Paths are those that the move changes on the branch, sorted.
	Paths    []string
	Arrivals Arrivals
}

// PublishOptions says where a session's commits go, and on what conditions.
type PublishOptions struct {
	Branch string
	// DryRun writes nothing. Force publishes commits that hold what was taken back.
	DryRun, Force bool
	// Expect refuses unless this is the digest of the result, or that of the session's status.
	Expect string
	// Check is as for a commit, but is given a throwaway copy of the session, and the commit to check out there.
	Check func(ctx context.Context, fork *Session, commit string) error
}

// PublishResult says what Publish did, or what a dry run would.
type PublishResult struct {
	PublishPlan
	Digest string
}

// Publish creates or moves a real branch so that it has the session's git commits as they are. The
// real work tree, its index and the session stay as they are. Undo moves the branch back.
func (s *Session) Publish(ctx context.Context, options PublishOptions) (result PublishResult, err error) {
	checked := ""
	if options.Check != nil {
		if checked, err = s.checkPublished(ctx, options); err != nil {
			return result, err
		}
	}
	err = s.operateOnRealTree(ctx, func() error {
		if err := s.store.recoverInterrupted(ctx); err != nil {
			return err
		}
		sv, thaw, err := s.frozenSurvey(ctx, sealsForCommit)
		if err != nil {
			return err
		}
		defer thaw()
		// Objects are imported only for a move that passes.
		if result, err = sv.planPublish(ctx, options, true); err != nil {
			return err
		}
		if options.Check != nil && result.Tip != checked {
			return newError(ErrConflict, "Run it again.", "commit refused: the session's commits changed while they were being checked; nothing was written")
		}
		if options.DryRun || len(result.Intent) == 0 {
			return nil
		}
		if result, err = sv.planPublish(ctx, options, false); err != nil {
			return err
		}
		return explainLanding("commit", sv.moveBranch(ctx, options.Branch, result.PublishPlan))
	})
	if err == nil && !options.DryRun {
		s.afterChange(ctx)
	}
	return result, err
}

func (sv *survey) planPublish(ctx context.Context, options PublishOptions, dryRun bool) (result PublishResult, err error) {
	s := sv.session
	publisher, publishes := s.store.git.(Publisher)
	if !publishes {
		return result, errors.ErrUnsupported
	}
	outcomes, err := sv.checker().Check(ctx, sv.Survey, sv.ToCommit(Selection{}))
	if err != nil {
		return result, err
	}
	state, err := sv.gitStateToLand(outcomes)
	if err != nil {
		return result, err
	}
	request := PublishRequest{Branch: options.Branch, OwnTips: s.record.Published[options.Branch], DryRun: dryRun}
	if result.PublishPlan, err = publisher.PreparePublish(ctx, state, request); err != nil {
		return result, err
	}
	result.Digest = fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(options.Branch+"\x00"+result.Tip)))
	if expected := options.Expect; expected != "" && expected != result.Digest && expected != plan.Digest(outcomes, sv.git.Digest) {
		return result, newError(ErrConflict,
			fmt.Sprintf("Review them again; `stagefs commit --branch %q --dry-run` gives their digest.", options.Branch),
			"commit refused: the commits now have the digest %s, not %s; nothing was written", result.Digest, expected)
	}
	if takenBack := result.Arrivals.TakenBack; len(takenBack) > 0 && len(result.Intent) > 0 && !options.Force {
		err := newError(ErrConflict,
			fmt.Sprintf("Take that out of the commits in the session, or run `stagefs commit --branch %q --force` to land them as they are.", options.Branch),
			"commit refused: the session's git commits hold what was taken back; nothing was written")
		err.Failures = takenBack
		return result, err
	}
	return result, nil
}

// checkPublished runs the check with no lock held, and returns the commit that passed.
func (s *Session) checkPublished(ctx context.Context, options PublishOptions) (tip string, err error) {
	var fork *Session
	err = s.operate(ctx, func() error {
		sv, err := s.consistentSurvey(ctx, everything)
		if err != nil {
			return err
		}
		planned, err := sv.planPublish(ctx, options, true)
		if tip = planned.Tip; err != nil || len(planned.Intent) == 0 {
			return err
		}
		copied := sv.Extract(func(it *plan.Item) bool { return !it.Waypoint() })
		copied.Normalize()
		fork, err = s.store.create(sessionRecord{Throwaway: true}, &view.Transition{Next: copied, State: s.view.State()})
		return err
	})
	if err != nil || fork == nil {
		return tip, err
	}
	progress.Report(ctx, "check", 0, 0)
	err = options.Check(ctx, fork, tip)
	if removal := fork.operate(context.WithoutCancel(ctx), func() error { return s.store.destroy(fork) }); removal != nil {
		err = errors.Join(err, removal)
	}
	return tip, err
}

// moveBranch lands the move as a commit of no files, so that recovery and undo need nothing new.
func (sv *survey) moveBranch(ctx context.Context, branch string, move PublishPlan) error {
	s := sv.session
	if err := s.rememberTip(branch, move.Tip); err != nil {
		return err
	}
	entry, err := s.newHistory(historyRecord{Kind: kindCommit, Branch: branch, Changes: len(move.Paths), Git: move.Intent}, layer.New(), nil)
	if err != nil {
		return err
	}
	built, err := s.build(ctx, nil, &journal{Git: move.Intent})
	if err != nil {
		return err
	}
	err = built.land(ctx, view.Transition{Next: sv.Layer.Clone(), State: s.view.State(), Also: s.logHistory(entry, nil)})
	if err == nil {
		s.noteHistory(entry, nil)
	}
	return err
}

// rememberTip comes before the move, and undo leaves it: a tip that the branch is not at does no harm.
func (s *Session) rememberTip(branch, tip string) error {
	record := s.record
	record.Published = map[string][]string{}
	maps.Copy(record.Published, s.record.Published)
	record.Published[branch] = append(slices.Clone(record.Published[branch]), tip)
	var batch manifest.Batch
	batch.Put(keyOf(sessionPrefix, s.id), encode(&record))
	if err := s.store.shared.Manifest.Commit(&batch); err != nil {
		return err
	}
	s.store.mu.Lock()
	defer s.store.mu.Unlock()
	s.record = record
	return nil
}
