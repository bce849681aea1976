package overlaystore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"stagefs/overlaystore/internal/ground"
	"stagefs/overlaystore/internal/lower"
	"stagefs/overlaystore/internal/plan"
	"stagefs/overlaystore/internal/view"
)

// groundsDir holds a directory for each branch session, named by its token.
const groundsDir = "grounds"

// branchSide is what a branch session has and a live one lacks. Its throwaway copies share it.
type branchSide struct {
	git    Branch
	ground *ground.Ground
	// shared is the store's, with the branch's policy.
	shared *view.Shared
}

func (s *Store) openBranch(ctx context.Context, name string, spec BranchSpec) (*branchSide, error) {
	brancher, ok := s.git.(Brancher)
	if !ok {
		return nil, newError(errors.ErrUnsupported, "", "this store cannot have branch sessions")
	}
	side := &branchSide{git: brancher.OpenBranch(name, spec)}
	var err error
	side.ground, err = ground.Open(ctx, s.groundDir(spec.Token), spec.Since, lower.Live{Tree: s.shared.Real, Watcher: s.shared.Watcher}, side.git.Ground())
	if err != nil {
		return nil, err
	}
	side.shared = s.shared.WithPolicy(branchPolicy{Branch: side.git, live: s.git})
	return side, nil
}

// diskBytes is 0 for a nil side.
func (side *branchSide) diskBytes() int64 {
	if side == nil {
		return 0
	}
	return side.ground.DiskBytes()
}

func (s *Store) groundDir(token string) string {
	return s.shared.Manifest.Path(filepath.Join(groundsDir, token))
}

// branchPolicy pins nothing: the session's HEAD and index are its own from the start.
type branchPolicy struct {
	Branch
	live Git
}

func (branchPolicy) Unit(string) []string                       { return nil }
func (branchPolicy) Cosmetic(string, io.Reader, io.Reader) bool { return false }
func (branchPolicy) Position(string) string                     { return "" }

// Monitored implements view.MonitorPolicy.
func (p branchPolicy) Monitored(path string) bool {
	monitors, known := p.live.(view.MonitorPolicy)
	return known && monitors.Monitored(path)
}

// openView opens a session's view, over the real tree unless side is set.
func (s *Store) openView(side *branchSide, record sessionRecord, isNew bool) (*view.View, error) {
	if side == nil {
		return s.openLiveView(record, isNew)
	}
	return view.OpenOver(side.ground, side.shared, record.ID, isNew, s.lostWriteIn(record.Name))
}

// Branch returns what a branch session was made from; nil for a live session.
func (s *Session) Branch() *BranchSpec {
	s.store.mu.Lock()
	defer s.store.mu.Unlock()
	if s.record.Branch == nil {
		return nil
	}
	return new(*s.record.Branch)
}

// CreateBranch makes a branch session.
func (s *Store) CreateBranch(ctx context.Context, name string, spec BranchSpec) (*Session, error) {
	s.operations.RLock()
	session, err := s.createBranch(ctx, sessionRecord{Name: name, Branch: &spec}, nil)
	s.operations.RUnlock()
	if err != nil {
		return nil, err
	}
	if spec.Tip != "" {
		s.notify(fmt.Sprintf("The session %q continues the existing branch %q, at %.12s.", name, spec.Branch, spec.Tip))
	}
	session.afterChange(context.WithoutCancel(ctx)) // which keeps its base from being pruned
	return session, nil
}

// createBranch has start, if that is given, work out the session's first changes.
func (s *Store) createBranch(ctx context.Context, record sessionRecord, start func(*branchSide) (*view.Transition, error)) (session *Session, err error) {
	name, spec := record.Name, *record.Branch
	if err := s.checkFree(name); err != nil {
		return nil, err
	}
	side, err := s.openBranch(ctx, name, spec)
	var first *view.Transition
	if err == nil && start != nil {
		first, err = start(side)
	}
	if err == nil {
		session, err = s.createOver(side, record, first)
	}
	if err != nil {
		if side != nil {
			side.ground.Close()
		}
		_ = os.RemoveAll(s.groundDir(spec.Token)) // else at the next start
		return nil, err
	}
	session.surveyWhenRefsMove()
	return session, nil
}

// GiveUpName frees the name of a live session for a branch session. The session must have no changes,
// and must not be mounted. If it has annotations, or its history holds any work, it stays, under another name.
func (s *Session) GiveUpName(ctx context.Context) error {
	return s.operate(ctx, func() error {
		sv, err := s.survey(ctx, listed)
		if err != nil {
			return err
		}
		if sv.hasWork() || len(plan.List(sv.Items, false)) > 0 || s.Immediate() {
			return newError(ErrRefused, "Commit or discard them, or name another session with -s.",
				"the session %q has live changes, so it cannot start from a commit; nothing was changed", s.Name())
		}
		annotations, err := s.Annotations()
		if err != nil {
			return err
		}
		holdsWork := func(entry HistoryEntry) bool { return entry.Changes > 0 || entry.Kind != kindCheckpoint }
		if len(annotations) == 0 && !slices.ContainsFunc(s.Log(), holdsWork) {
			return s.store.destroy(s)
		}
		return s.renameAside()
	})
}

func (s *Session) renameAside() error {
	store, record := s.store, s.record
	store.catalog.Lock()
	defer store.catalog.Unlock()
	const room = len("-live-999")
	stem := strings.ToValidUTF8(s.Name()[:min(len(s.Name()), maxSessionName-room)], "")
	record.Name = stem + "-live"
	for number := 2; errors.Is(store.checkFree(record.Name), ErrExists); number++ {
		record.Name = fmt.Sprintf("%s-live-%d", stem, number)
	}
	given := s.Name()
	if err := s.replaceRecord(record); err != nil {
		return err
	}
	store.notify(fmt.Sprintf("The history of the live session %q is now that of the session %q.", given, record.Name))
	return nil
}

// forkBranch is Fork for a branch session, whose copy gets a branch with its own name.
func (sv *survey) forkBranch(ctx context.Context, name string) error {
	s := sv.session
	state, err := sv.branchState(ctx)
	if err != nil {
		return err
	}
	spec, writes, err := s.branch.git.Fork(ctx, state, name)
	if err != nil {
		return err
	}
	_, err = s.store.createBranch(ctx, sessionRecord{Name: name, Branch: &spec, Policy: s.Policy()}, func(side *branchSide) (*view.Transition, error) {
		copied := sv.Extract(func(it *plan.Item) bool { return !it.Waypoint() })
		err := s.store.write(side, copied, writes)
		copied.Normalize()
		return &view.Transition{Next: copied, State: s.view.State()}, err
	})
	return err
}

// releaseBranch deletes the refs that were kept for a session which is about to be removed. If that does
// not happen after all, the next look at it makes again those that keep its commits.
func (s *Session) releaseBranch(ctx context.Context) {
	spec := s.Branch()
	brancher, ok := s.store.git.(Brancher)
	if spec == nil || !ok {
		return
	}
	git := brancher.OpenBranch(s.firstName(), *spec)
	if s.branch != nil {
		git = s.branch.git
	}
	if err := git.Release(ctx); err != nil {
		slog.Warn("cannot delete the refs of a session", "session", s.Name(), "error", err)
		s.store.notify(fmt.Sprintf("The refs under refs/stagefs/%s/ could not be deleted: %v", s.firstName(), err))
	}
}

// closeGround is for a session whose view has been closed.
func (s *Session) closeGround() {
	if s.branch != nil && s.record.Branch != nil {
		s.branch.ground.Close()
	}
}

func (s *Session) removeGround() {
	if spec := s.Branch(); spec != nil {
		s.closeGround()
		_ = os.RemoveAll(s.store.groundDir(spec.Token)) // else at the next start
	}
}

// removeUnusedGrounds is for the start, when no session is being made.
func (s *Store) removeUnusedGrounds() {
	dirs, _ := os.ReadDir(s.shared.Manifest.Path(groundsDir))
	for _, dir := range dirs {
		isUsed := func(session *Session) bool {
			return session.record.Branch != nil && session.record.Branch.Token == dir.Name()
		}
		if !slices.ContainsFunc(s.allSessions(), isUsed) {
			_ = os.RemoveAll(s.groundDir(dir.Name()))
		}
	}
}

func (c *storeCheck) checkBranch(ctx context.Context, s *Session) {
	for _, path := range s.branch.ground.Check() {
		c.problem(s.Name(), path, "its copy of the commit's file was damaged", "Nothing is lost: it is checked out again when it is read.")
	}
	for _, failure := range s.branch.git.Check(ctx) {
		c.problem(s.Name(), failure.Path, failure.Reason, "Fetch that commit again. The files that the session has changed are whole.")
	}
}
