package overlaystore

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/manifest"
	"stagefs/overlaystore/internal/plan"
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
	// Roots are the session's, which may be gone by the time of a recovery.
	Roots []Root
}

func (j *journal) operation() string {
	if j.Undo {
		return "undo"
	}
	return "commit"
}

func (j *journal) put(batch *manifest.Batch) { batch.Put([]byte(journalKey), encode(j)) }

// refuseConflicts names every conflict among the outcomes.
func refuseConflicts(operation, remedy string, outcomes []*plan.Outcome, others ...Failure) error {
	failures := others
	for _, o := range outcomes {
		if o.Conflict != "" {
			failures = append(failures, Failure{o.Path, o.Conflict})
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
func (s *Store) preserve(ctx context.Context, outcomes []*plan.Outcome) error {
	for i, o := range outcomes {
		if current := o.Current; o.Write && current != nil && current.IsRegular() {
			progress.Report(ctx, "preserve", i, len(outcomes))
			if err := ctx.Err(); err != nil {
				return err
			}
			hash, stat, err := s.keepReal(ctx, o.Real, current)
			if err != nil {
				return &transaction.PathError{Path: o.Path, Err: fmt.Errorf("cannot keep the real file for undo: %w", err)}
			}
			current.Hash, current.Kept, o.Links = hash, true, stat.Nlink
		}
	}
	return nil
}

// keepReal makes a body of the real file at path, or fails with transaction.ErrChanged if that is no longer expected.
func (s *Store) keepReal(ctx context.Context, path string, expected *layer.Base) (hash bodies.Hash, stat realtree.Stat, err error) {
	fd, stat, err := s.shared.Real.OpenRegular(path)
	if err == nil {
		hash, err = s.shared.Bodies.PutFile(ctx, fd, stat.Size)
		realtree.Release(fd)
	}
	vanished := realtree.Absent(err) || errors.Is(err, bodies.ErrShrunk) || errors.Is(err, unix.ESTALE)
	edited := stat.Identity != expected.Identity || expected.Hash.Known() && hash != expected.Hash
	if vanished || err == nil && edited {
		err = transaction.ErrChanged
	}
	return hash, stat, err
}

// landing is a commit or undo on its way into the real tree. The view must be frozen from build to
// the end of land. docs/landing.md gives the order of writes, and what a crash leaves at each.
type landing struct {
	session *Session
	changes []*transaction.Change
	files   *transaction.Transaction
	journal *journal
}

// build journals a landing, and makes its new files under temporary names. After an error nothing is
// left of it; otherwise the caller must call land.
func (s *Session) build(ctx context.Context, outcomes []*plan.Outcome, j *journal) (*landing, error) {
	var changes []*transaction.Change
	for _, o := range outcomes {
		if o.Write {
			changes = append(changes, &transaction.Change{Path: o.Path, Real: o.Real, Old: o.Current, New: o.Result, Source: o.Source, LinkTo: o.LinkTo})
		}
	}
	return s.buildChanges(ctx, changes, j)
}

func (s *Session) buildChanges(ctx context.Context, changes []*transaction.Change, j *journal) (*landing, error) {
	j.Roots = s.Roots()
	l := &landing{session: s, changes: changes, files: s.store.site.Plan(changes), journal: j}

	// The temporary names are durable before they are made, so that recovery can find them.
	if err := s.store.record(j, l.files.Journal); err != nil {
		return nil, err
	}
	s.store.unfinished = j
	if err := s.store.site.FailPoint("journal"); err != nil {
		return nil, l.end(ctx, err)
	}

	if err := l.files.Build(ctx); err != nil {
		return nil, l.end(ctx, err)
	}
	return l, nil
}

// land puts the built files in place and installs the transition, as one step that either happens
// or does not.
func (l *landing) land(ctx context.Context, transition view.Transition) error {
	store := l.session.store
	if err := l.attempt(ctx, transition); !errors.Is(err, transaction.ErrUnmovable) || store.unfinished != nil {
		return err
	}

	// All is as it was. The second attempt copies the directories that the first would have moved.
	changes, err := store.site.MovesAsCopies(ctx, l.changes, func(path string, file *layer.Base) (err error) {
		file.Hash, _, err = store.keepReal(ctx, path, file)
		return err
	})
	if err != nil {
		return err
	}
	again, err := l.session.buildChanges(ctx, changes, l.journal)
	if err != nil {
		return err
	}
	for path, identity := range transition.Stay {
		if placed, built := again.files.Placed[path]; built {
			identity.Ino = placed.Ino
			transition.Stay[path] = identity
		}
	}
	return again.attempt(ctx, transition)
}

func (l *landing) attempt(ctx context.Context, transition view.Transition) (err error) {
	store := l.session.store
	defer func() { err = l.end(ctx, err) }()

	// This is the last moment to stop. From here on it is quicker to finish.
	if err := cmp.Or(store.site.FailPoint("built"), ctx.Err()); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)

	// Each rename is durable, with the inode that it moves, before it is made.
	l.files.Phase = transaction.Swapping
	if err := store.record(l.journal, l.files.Journal); err != nil {
		return err
	}

	// A commit moves the refs while the repositories are still where its intent says.
	if !l.journal.Undo {
		if err := l.moveGit(ctx, store.git.Apply); err != nil {
			return err
		}
	}

	// No request is served between the first rename and the decision, or the end of a roll-back.
	exclusive := l.session.view.Exclude()
	defer exclusive.End()
	if err := l.swapAndDecide(ctx, exclusive, transition); err != nil {
		_ = store.finishOrRollBack(ctx) // end tries again, and reports it
		return err
	}
	return nil
}

func (l *landing) swapAndDecide(ctx context.Context, exclusive view.Exclusive, transition view.Transition) error {
	store := l.session.store
	if err := l.files.Swap(); err != nil {
		return err
	}

	// An undo moves the refs once the repositories are back in their old places.
	if l.journal.Undo {
		if err := l.moveGit(ctx, store.git.Revert); err != nil {
			return err
		}
	}
	if err := store.site.FailPoint("swapped"); err != nil {
		return err
	}

	// One durable batch changes the session and its history, and marks the journal as landed.
	landed := *l.journal
	landed.Files.Phase = transaction.Landed
	if err := exclusive.Install(transition, landed.put); err != nil {
		return err
	}
	*l.journal = landed
	return nil
}

func (l *landing) moveGit(ctx context.Context, move func(context.Context, []byte) error) error {
	if len(l.journal.Git) == 0 {
		return nil
	}
	if err := move(ctx, l.journal.Git); err != nil {
		return err
	}
	return l.session.store.site.FailPoint("git")
}

// end cleans up after a landing that stands, or takes back one that has failed, and returns its error.
func (l *landing) end(ctx context.Context, failure error) error {
	store := l.session.store
	if failure == nil {
		_ = store.site.FailPoint("landed")
	}
	cleanUp := store.finishOrRollBack(ctx)
	switch {
	case cleanUp == nil:
		return failure
	case failure == nil:
		store.notify(cleanUp.Error())
		return nil
	}
	return errors.Join(cleanUp, failure)
}

// record stores the journal durably.
func (s *Store) record(j *journal, files transaction.Journal) error {
	next := *j
	next.Files = files
	var batch manifest.Batch
	next.put(&batch)
	err := s.shared.Manifest.Commit(&batch)
	if err == nil {
		*j = next
	}
	return err
}
