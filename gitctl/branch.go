package gitctl

import (
	"context"

	"stagefs/gitctl/internal/branch"
	"stagefs/overlaystore"
)

// BranchOptions describes the commit that CommitBranch makes.
type BranchOptions struct {
	Name, Message string
	// Env is the environment of the user who asks, for their identity and signing key. With nil it
	// is this process's.
	Env []string
}

// CommitBranch writes diffs as one commit on a new branch from HEAD, and returns the commit's name.
// The work tree and the index stay as they are. Edits that the owner has not committed stay out;
// where the session's change cannot be told from them, the error is overlaystore.ErrConflict.
func (w *Workspace) CommitBranch(ctx context.Context, diffs []overlaystore.FileDiff, options BranchOptions) (string, error) {
	return branch.Commit(ctx, w.paths, diffs, branch.Request(options))
}
