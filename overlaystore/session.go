package overlaystore

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/steps"
	"stagefs/overlaystore/internal/view"
)

// Session is a named layer of changes over the real tree, with its history.
type Session struct {
	store *Store
	id    uint64
	// name is that of record, for readers that hold no lock.
	name atomic.Pointer[string]

	// operation makes the session's operations take turns.
	operation turn
	memory    surveyMemory

	annotations annotations

	loading sync.Mutex // guards the opening of view, which then never changes
	view    *view.View
	// branch is nil in a live session. It is opened with view.
	branch *branchSide
	// recorder comes with view. Only operations use it.
	recorder *steps.Recorder
	journal  *steps.Journal
	// closed tells a late operation of the background that the store has been closed.
	closed bool
	// storedBodies remembers what the session needs until its view is opened. loading guards it too.
	storedBodies *[]bodies.Hash

	// These are guarded by Store.mu, and changed only during an operation.
	record  sessionRecord
	history []*historyRecord // oldest first
	removed bool
	// heldBy is guarded by Store.mu too; see Hold.
	heldBy string
	// spared counts the calls of Spare for each checkpoint. It is guarded by Store.mu too.
	spared map[uint64]int
}

// Name returns the session's name.
func (s *Session) Name() string { return *s.name.Load() }

// Revision rises with every change to the view.
func (s *Session) Revision() uint64 { return s.view.Revision() }

// Settle returns when the view, and its mount, show every change made before the call.
func (s *Session) Settle() { s.view.Settle() }

// DiskBytes is the size of the staged content, without history.
func (s *Session) DiskBytes() int64 { return s.view.DiskBytes() + s.branch.diskBytes() }

// Tree reads the live view.
func (s *Session) Tree() Tree { return viewTree{s.view} }

func (s *Session) load() (err error) {
	s.loading.Lock()
	defer s.loading.Unlock()
	if s.view == nil {
		if spec := s.Branch(); spec != nil && s.branch == nil {
			if s.branch, err = s.store.openBranch(context.Background(), s.firstName(), *spec); err != nil {
				return s.store.explain(err)
			}
		}
		s.storedBodies = nil
		s.view, err = s.store.openView(s.branch, sessionRecord{ID: s.id, Name: s.Name(), Roots: s.Roots()}, false)
		if err == nil {
			s.startRecording()
			s.surveyWhenRefsMove()
		}
	}
	return s.store.explain(err)
}

func (s *Session) created() time.Time {
	s.store.mu.Lock()
	defer s.store.mu.Unlock()
	return s.record.Created
}

func (s *Session) throwaway() bool {
	s.store.mu.Lock()
	defer s.store.mu.Unlock()
	return s.record.Throwaway
}

// operate runs one operation on the session, when its turn comes.
func (s *Session) operate(ctx context.Context, work func() error) error {
	s.store.operations.RLock()
	defer s.store.operations.RUnlock()
	if err := s.operation.take(ctx); err != nil {
		return err
	}
	defer s.operation.end()
	if s.removed {
		return newError(ErrNotFound, "", "the session %q was removed", s.Name())
	}
	s.store.shared.Manifest.MakeRoom()
	return s.store.explain(work())
}

// Hold refuses commit, discard, sync, restore and undo until release is called, for a holder that
// may have to take the session back to how it is now: that would undo them too.
func (s *Session) Hold(holder string) (release func()) {
	set := func(holder string) {
		s.store.mu.Lock()
		defer s.store.mu.Unlock()
		s.heldBy = holder
	}
	set(holder)
	return sync.OnceFunc(func() { set("") })
}

// unlessHeld wraps an operation that a hold refuses.
func (s *Session) unlessHeld(work func() error) func() error {
	return func() error {
		s.store.mu.Lock()
		holder := s.heldBy
		s.store.mu.Unlock()
		if holder != "" {
			return newError(ErrRefused, "Wait for it to end, or stop it.", "the session %q is held by %s; nothing was changed", s.Name(), holder)
		}
		return work()
	}
}

// operateOnRealTree runs an operation that may write to the real tree. The session's own turn comes
// first, so that other sessions do not wait while this one is busy with something else.
func (s *Session) operateOnRealTree(ctx context.Context, work func() error) error {
	return s.operate(ctx, func() error {
		if err := s.store.realTreeTurn.take(ctx); err != nil {
			return err
		}
		defer s.store.realTreeTurn.end()
		return s.unlessHeld(work)()
	})
}

// install replaces the changes of a frozen session.
func (s *Session) install(transition view.Transition) error {
	// The bulk of the syncing is done first, while reads are still served.
	if err := s.store.shared.Manifest.Sync(); err != nil {
		return err
	}
	exclusive := s.view.Exclude()
	defer exclusive.End()
	return exclusive.Install(transition)
}
