package gitctl

import (
	"context"

	"stagefs/gitctl/internal/task"
	"stagefs/gitctl/internal/worktree"
	"stagefs/overlaystore"
)

var _ overlaystore.Brancher = (*Workspace)(nil)

// StartBranch returns the spec of a new session on a branch, from a revision. If the branch exists,
// the session continues it. With no branch it only looks the revision up. Nothing is changed.
func (w *Workspace) StartBranch(ctx context.Context, from, branch string) (overlaystore.BranchSpec, error) {
	return task.Start(ctx, w.paths, from, branch)
}

// OpenBranch implements overlaystore.Brancher.
func (w *Workspace) OpenBranch(session string, spec overlaystore.BranchSpec) overlaystore.Branch {
	return task.New(w.indexes, session, spec, isState)
}

type (
	// RebaseOptions says which commits a rebase replays, and on what.
	RebaseOptions = worktree.RebaseOptions
	// Rebased says how a rebase ended.
	Rebased = worktree.Rebased
)

// Rebase rebases the current branch, and keeps the uncommitted work. After an error the view may be
// in any state.
func (r Repository) Rebase(ctx context.Context, options RebaseOptions) (Rebased, error) {
	return worktree.Rebase(ctx, r.found, options)
}

// ShortRef returns a BranchSpec's From as people write it.
func ShortRef(from string) string { return task.ShortName(from) }
