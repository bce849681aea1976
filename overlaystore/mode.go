package overlaystore

import (
	"context"
	"crypto/rand"

	"stagefs/overlaystore/internal/manifest"
	"stagefs/overlaystore/internal/realtree"
)

// TempName returns a fresh name for a temporary file in the real tree. Views leave these out.
func TempName() string { return realtree.TempPrefix + rand.Text()[:realtree.TempIDLength] + "-0" }

// Immediate reports whether the session's writes are meant for the real tree. Its view then only
// mirrors that tree, and callers must change nothing through it.
func (s *Session) Immediate() bool {
	s.store.mu.Lock()
	defer s.store.mu.Unlock()
	return s.record.Immediate
}

// SetImmediate switches the mode of a session that has no changes, ignored ones included. Nothing
// else may write to its view meanwhile.
func (s *Session) SetImmediate(ctx context.Context, immediate bool) error {
	if immediate && s.branch != nil {
		return newError(ErrRefused, "", "%q is a branch session, which never writes to the real tree; its mode stays as it is", s.Name())
	}
	if immediate {
		if status, err := s.Status(ctx, false); err != nil {
			return err
		} else if len(status.Changes) > 0 || status.GitPending {
			return newError(ErrRefused, "Commit or discard them first; `stagefs status` lists them.",
				"the session %q has pending changes; its mode stays as it is", s.Name())
		}
		// What has no net effect still masks real files, as a rewrite with equal bytes does.
		if _, err := s.Discard(ctx, Selection{}); err != nil {
			return err
		}
	}
	return s.operate(ctx, func() error {
		record := s.record
		record.Immediate = immediate
		var batch manifest.Batch
		batch.Put(keyOf(sessionPrefix, s.id), encode(&record))
		if err := s.store.shared.Manifest.Commit(&batch); err != nil {
			return err
		}
		s.view.ForgetReads()
		s.store.mu.Lock()
		defer s.store.mu.Unlock()
		s.record = record
		return nil
	})
}
