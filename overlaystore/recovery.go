package overlaystore

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/manifest"
	"stagefs/overlaystore/internal/transaction"
)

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
