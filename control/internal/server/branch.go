package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"stagefs/control"
	"stagefs/gitctl"
	"stagefs/overlaystore"
)

// makeSession makes the session that params describes. Its name has been checked.
func (s *Server) makeSession(ctx context.Context, params control.CreateParams) error {
	name := params.Session
	if params.From == "" && params.Branch == "" {
		create := s.store.Create
		if params.Reuse {
			create = s.store.Ensure
		}
		_, err := create(name)
		return err
	}
	// Several runs may ask for one session at once.
	for attempt := 1; ; attempt++ {
		if err := s.makeBranchSession(ctx, params); !params.Reuse || !errors.Is(err, overlaystore.ErrExists) || attempt == 3 {
			return err
		}
	}
}

func (s *Server) makeBranchSession(ctx context.Context, params control.CreateParams) error {
	var existing *overlaystore.Session
	if params.Reuse {
		var err error
		if existing, err = s.store.Session(params.Session); err != nil && !errors.Is(err, overlaystore.ErrNotFound) {
			return err
		}
	}
	if existing != nil && existing.Branch() != nil {
		return s.checkSameBase(ctx, *existing.Branch(), params)
	}
	if params.Branch == "" {
		if err := s.refuseBranchOfAnother(params.Session); err != nil {
			return err
		}
	}
	spec, err := s.git.StartBranch(ctx, cmp.Or(params.From, "HEAD"), cmp.Or(params.Branch, params.Session))
	if err != nil {
		return err
	}
	if params.NewBranch && spec.Tip != "" {
		return &overlaystore.Error{Kind: overlaystore.ErrExists, Message: fmt.Sprintf("the branch %q exists already", spec.Branch), Remedy: "Choose another name."}
	}
	if existing != nil {
		if err := s.giveUpName(ctx, existing); err != nil {
			return err
		}
	}
	_, err = s.store.CreateBranch(ctx, params.Session, spec)
	return err
}

// refuseBranchOfAnother is for a new session whose branch would get its name. A renamed session keeps its
// branch, and of two sessions on one branch the later could land only by rebasing on the other's work or replacing it.
func (s *Server) refuseBranchOfAnother(name string) error {
	sessions, err := s.store.Sessions()
	for _, other := range sessions {
		if other.Name != name && other.Branch != nil && other.Branch.Branch == name {
			return &overlaystore.Error{
				Kind: overlaystore.ErrExists, Message: fmt.Sprintf("the branch %q is that of the session %q; nothing was changed", name, other.Name),
				Remedy: "Choose another name.",
			}
		}
	}
	return err
}

// startFrom makes sure that a session is the branch session which a call asks for, if it does.
func (s *Server) startFrom(ctx context.Context, name, from, branch string) error {
	if from == "" && branch == "" {
		return nil
	}
	return s.makeSession(ctx, control.CreateParams{Session: name, From: from, Branch: branch, Reuse: true})
}

// unstagedDirs returns the git directories outside the workspace that a session's git uses. A branch
// session has one of its own wherever the real one is.
func (s *Server) unstagedDirs(name string) []string {
	if session, err := s.store.Session(name); err == nil && session.Branch() != nil {
		return nil
	}
	return s.git.OutsideGitDirs()
}

// checkSameBase accepts a request that names the session's ref again, wherever that is now, or its very commit.
func (s *Server) checkSameBase(ctx context.Context, made overlaystore.BranchSpec, params control.CreateParams) error {
	sameFrom := params.From == "" || params.From == gitctl.ShortRef(made.From)
	if !sameFrom {
		asked, err := s.git.StartBranch(ctx, params.From, "")
		if err != nil {
			return err
		}
		sameFrom = asked.From == made.From || asked.From == made.Base
	}
	if sameFrom && (params.Branch == "" || params.Branch == made.Branch) {
		return nil
	}
	return control.NewError(control.Rejected,
		fmt.Sprintf("the session %q has another base: it is on the branch %q, from %q; nothing was changed", params.Session, made.Branch, gitctl.ShortRef(made.From)),
		"Leave out --from and --branch to go on with it, or name another session with -s.")
}

func (s *Server) giveUpName(ctx context.Context, session *overlaystore.Session) error {
	name := session.Name()
	isLasting := func(mount control.Mount) bool { return mount.Session == name && mount.Lasting }
	if s.views.Runs(name) > 0 || slices.ContainsFunc(s.views.List(), isLasting) {
		return control.NewError(control.Rejected, fmt.Sprintf("the live session %q is in use, so it cannot start from a commit; nothing was changed", name),
			"End its runs and unmount it, or name another session with -s.")
	}
	return s.views.WithoutMount(ctx, name, func() error { return session.GiveUpName(ctx) })
}

func wireBranchStatus(status *overlaystore.BranchStatus) *control.BranchStatus {
	if status == nil {
		return nil
	}
	wired := &control.BranchStatus{
		Name: status.Branch, From: status.From, Base: status.Base, Behind: status.Behind, FromGone: status.Onto == "",
		RebaseConflicts: wirePaths(status.RebaseConflicts), UncommittedPaths: wirePaths(status.Uncommitted),
	}
	if status.Obstacle != nil {
		wired.Obstacle, wired.Remedy = status.Obstacle.Message, status.Obstacle.Remedy
	}
	return wired
}

// syncBranch rebases a branch session on the ref that it came from.
func (s *Server) syncBranch(ctx context.Context, session *overlaystore.Session, env []string) (result control.SyncResult, err error) {
	var branch *overlaystore.BranchStatus
	var rebased gitctl.Rebased
	paths, err := session.Rebase(ctx, func(ctx context.Context, copied *overlaystore.Session, status *overlaystore.BranchStatus) error {
		view, release := s.gitView(ctx, copied)
		defer release()
		repository, err := view.Find(".")
		if branch = status; err == nil {
			rebased, err = repository.Rebase(ctx, gitctl.RebaseOptions{Base: status.Base, Onto: status.Onto, Env: env})
		}
		return err
	})
	if err != nil {
		return result, err
	}
	if branch == nil {
		result.Notes = []string{fmt.Sprintf("The session has all of %q already.", gitctl.ShortRef(session.Branch().From))}
		return result, nil
	}
	result.MarkedPaths = wirePaths(rebased.Conflicts)
	result.MergedPaths = wirePaths(slices.DeleteFunc(paths, func(path string) bool { return slices.Contains(rebased.Conflicts, path) }))
	result.Notes, result.Rebase = describeRebase(branch, rebased), control.RebaseFinished
	if rebased.Stopped {
		result.Rebase = control.RebaseStopped
	}
	return result, nil
}

func describeRebase(branch *overlaystore.BranchStatus, rebased gitctl.Rebased) (notes []string) {
	switch {
	case rebased.Stopped:
		notes = append(notes, fmt.Sprintf("The rebase on %q has stopped at a conflict. Resolve it in the session, add the files, and run "+
			"`stagefs run -- git rebase --continue`. Uncommitted work comes back when it ends.", branch.From))
	case rebased.Conflicts != nil:
		notes = append(notes, fmt.Sprintf("Rebased on %q, but the uncommitted work conflicts with it. Resolve that in the session, and add the "+
			"files with git. The work is also in the session's stash.", branch.From))
	default:
		notes = append(notes, fmt.Sprintf("Rebased on %q, at %.12s.", branch.From, branch.Onto))
	}
	if rebased.Unsigned {
		notes = append(notes, "The rebased commits are not signed, since git ran confined.")
	}
	if rebased.SubmoduleFailure != "" {
		notes = append(notes, fmt.Sprintf("A submodule is not at its new commit: %q", rebased.SubmoduleFailure))
	}
	return append(notes, "`stagefs undo` takes the sync back.")
}
