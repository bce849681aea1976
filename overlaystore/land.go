package overlaystore

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/manifest"
	"stagefs/overlaystore/internal/progress"
	"stagefs/overlaystore/internal/realtree"
	"stagefs/overlaystore/internal/transaction"
	"stagefs/overlaystore/internal/view"
)

// journal is the durable record of a commit or undo that is under way.
type journal struct {
	Files transaction.Journal
	// Git is the intent of a GitPlan. It names repositories by their paths before the commit, so a
	// commit applies it before the files move, and an Undo reverts it after they have moved back.
	Git  []byte
	Undo bool
}

func (j *journal) operation() string {
	if j.Undo {
		return "undo"
	}
	return "commit"
}

// refuseConflicts names every conflict among the outcomes.
func refuseConflicts(operation, remedy string, outcomes []*outcome, others ...Failure) error {
	failures := others
	for _, o := range outcomes {
		if o.conflict != "" {
			failures = append(failures, Failure{o.Path, o.conflict})
		}
	}
	if len(failures) == 0 {
		return nil
	}
	count := "1 conflict"
	if len(failures) > 1 {
		count = fmt.Sprintf("%d conflicts", len(failures))
	}
	err := newError(ErrConflict, remedy, "%s refused: %s; nothing was written", operation, count)
	err.Failures = failures
	return err
}

// preserve stores the real content that the outcomes replace, for undo, and makes sure that it is
// the content that they were decided on.
func (s *Store) preserve(ctx context.Context, outcomes []*outcome) error {
	for i, o := range outcomes {
		if current := o.current; o.write && current != nil && current.IsRegular() {
			progress.Report(ctx, "preserve", i, len(outcomes))
			if err := ctx.Err(); err != nil {
				return err
			}
			hash, stat, err := s.keepReal(o.Real, current)
			if err != nil {
				return &transaction.PathError{Path: o.Path, Err: fmt.Errorf("cannot keep the real file for undo: %w", err)}
			}
			current.Hash, current.Kept, o.links = hash, true, stat.Nlink
		}
	}
	return nil
}

// keepReal makes a body of the real file at path, or fails with transaction.ErrChanged if that is no longer expected.
func (s *Store) keepReal(path string, expected *layer.Base) (hash bodies.Hash, stat realtree.Stat, err error) {
	fd, stat, err := s.shared.Real.OpenRegular(path)
	if err == nil {
		hash, err = s.shared.Bodies.PutFile(fd, stat.Size)
		realtree.Release(fd)
	}
	if realtree.Absent(err) || errors.Is(err, bodies.ErrShrunk) || errors.Is(err, unix.ESTALE) ||
		err == nil && (stat.Identity != expected.Identity || expected.Hash.Known() && hash != expected.Hash) {
		err = transaction.ErrChanged
	}
	return hash, stat, err
}

// land applies the outcomes to the real tree, and installs the transition that conclude returns, as
// one step that either happens or does not. The view must be frozen.
func (s *Session) land(ctx context.Context, outcomes []*outcome, j *journal,
	conclude func(placed map[string]realtree.Identity) (view.Transition, error),
) error {
	store := s.store
	var changes []*transaction.Change
	for _, o := range outcomes {
		if o.write {
			changes = append(changes, &transaction.Change{Path: o.Path, Real: o.Real, Old: o.current, New: o.result, Source: o.source, LinkTo: o.linkTo})
		}
	}
	plan := store.site.Plan(changes)
	err := store.record(j, plan.Journal)
	if err != nil {
		return err
	}
	store.unfinished = j

	var transition view.Transition
	err = sequence(
		func() error { return store.site.FailPoint("journal") },
		func() error { return plan.Build(ctx) },
		func() (err error) { transition, err = conclude(plan.Placed); return err },
		func() error { return store.site.FailPoint("built") },
		ctx.Err,
		func() error { plan.Phase = transaction.Swapping; return store.record(j, plan.Journal) },
		// From here on it is quicker to finish than to stop.
		func() error { return s.swap(context.WithoutCancel(ctx), plan, j, transition) },
	)
	if err == nil {
		_ = store.site.FailPoint("landed")
	}
	if cleanUp := store.finishOrRollBack(ctx); cleanUp != nil && err == nil {
		store.notify(cleanUp.Error())
	} else if cleanUp != nil {
		return errors.Join(cleanUp, err)
	}
	return err
}

func sequence(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (s *Session) swap(ctx context.Context, plan *transaction.Transaction, j *journal, transition view.Transition) error {
	store := s.store
	moveGit := func(wanted bool, move func(context.Context, []byte) error) func() error {
		return func() error {
			if !wanted || len(j.Git) == 0 {
				return nil
			}
			return sequence(func() error { return move(ctx, j.Git) }, func() error { return store.site.FailPoint("git") })
		}
	}
	landed := *j
	landed.Files.Phase = transaction.Landed
	also := transition.Also
	transition.Also = func(batch *manifest.Batch) {
		also(batch)
		batch.Put([]byte(journalKey), encode(&landed))
	}
	if err := moveGit(!j.Undo, store.git.Apply)(); err != nil {
		return err
	}
	return s.view.Exclusively(func(install func(view.Transition) error) error {
		err := sequence(plan.Swap, moveGit(j.Undo, store.git.Revert),
			func() error { return store.site.FailPoint("swapped") },
			func() error { return install(transition) })
		if err == nil {
			*j = landed
		} else {
			// Before requests are served again, so that none sees half of it. The caller tries again.
			_ = store.finishOrRollBack(ctx)
		}
		return err
	})
}

// record stores the journal durably.
func (s *Store) record(j *journal, files transaction.Journal) error {
	next := *j
	next.Files = files
	var batch manifest.Batch
	batch.Put([]byte(journalKey), encode(&next))
	err := s.shared.Manifest.Commit(&batch)
	if err == nil {
		*j = next
	}
	return err
}

// finishOrRollBack ends the unfinished landing, if there is one: it is cleaned up if it stands, and
// taken back if it does not.
func (s *Store) finishOrRollBack(ctx context.Context) error {
	j := s.unfinished
	if j == nil {
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	movedGit := j.Files.Phase == transaction.Swapping && len(j.Git) > 0
	var err error
	switch {
	case j.Files.Phase == transaction.Landed:
		err = s.site.Finish(&j.Files)
	case movedGit && j.Undo:
		err = errors.Join(s.git.Apply(ctx, j.Git), s.site.RollBack(&j.Files))
	case movedGit:
		err = errors.Join(s.site.RollBack(&j.Files), s.git.Revert(ctx, j.Git))
	default:
		err = s.site.RollBack(&j.Files)
	}
	if err == nil {
		err = s.site.FailPoint("forget")
	}
	if err != nil {
		state := "could not be taken back completely"
		if j.Files.Phase == transaction.Landed {
			state = "has landed, but could not be cleaned up"
		}
		return newError(ErrWrite, "Remove the cause. The next commit or undo, or a restart of the daemon, tries again.",
			"an interrupted %s %s: %v; nothing is lost", j.operation(), state, err)
	}
	// Durably: a journal that came back after a power loss would act on later work. On a full disk
	// the deletion waits in the log, ahead of all that follows.
	var batch manifest.Batch
	batch.Delete([]byte(journalKey))
	s.shared.Manifest.Append(&batch)
	_ = s.shared.Manifest.Sync()
	s.unfinished = nil
	return nil
}

func (s *Store) recoverInterrupted(ctx context.Context) error {
	j := s.unfinished
	if j == nil {
		return nil
	}
	if err := s.finishOrRollBack(ctx); err != nil {
		return err
	}
	if j.Files.Phase == transaction.Landed {
		s.notify(fmt.Sprintf("An interrupted %s had landed, and was finished.", j.operation()))
	} else {
		s.notify(fmt.Sprintf("An interrupted %s was taken back, apart from anything that was changed since.", j.operation()))
	}
	return nil
}

// explainLanding turns the failure of a landing that was taken back into an Error.
func explainLanding(operation string, err error) error {
	var explained *Error
	var at *transaction.PathError
	var damage *bodies.DamageError
	if err == nil || errors.As(err, &explained) || errors.As(err, &damage) || errors.Is(err, context.Canceled) {
		return err
	}
	failure := newError(ErrWrite, "Remove the cause, and run it again.",
		"%s failed: %v; the real tree is unchanged, and all is still staged", operation, err)
	if errors.As(err, &at) {
		failure.Message = operation + " failed: a path cannot be written; the real tree is unchanged, and all is still staged"
		failure.Failures = []Failure{{at.Path, at.Err.Error()}}
	}
	switch {
	case errors.Is(err, transaction.ErrChanged):
		failure.Kind, failure.Remedy = ErrConflict, "Run it again to merge that edit."
		failure.Message = operation + " refused: the real tree was edited while it ran; that edit is kept, and nothing was written"
		if at != nil {
			failure.Failures[0].Reason = transaction.ErrChanged.Error()
		}
	case errors.Is(err, unix.ENOSPC), errors.Is(err, unix.EDQUOT):
		failure.Message = operation + " failed: the disk is full; the real tree is unchanged, and all is still staged"
		failure.Remedy = "Free some space (`stagefs gc` drops old history), and run it again."
	case errors.Is(err, unix.EACCES), errors.Is(err, unix.EPERM), errors.Is(err, unix.EROFS):
		failure.Remedy = "Make its real directory writable, and run it again."
	}
	return failure
}
