package gitctl

import (
	"context"

	"stagefs/gitctl/internal/landing"
	"stagefs/gitctl/internal/worktree"
	"stagefs/overlaystore"
)

var _ overlaystore.Publisher = (*Workspace)(nil)

// PreparePublish implements overlaystore.Publisher.
func (w *Workspace) PreparePublish(ctx context.Context, state overlaystore.GitState, request overlaystore.PublishRequest) (overlaystore.PublishPlan, error) {
	return landing.Publish(ctx, w.indexes.With(state.Roots), state, request)
}

// ResetTo leaves in the work tree only the files of a commit, and those that it ignores. It is for a
// throwaway view.
func (r Repository) ResetTo(ctx context.Context, commit string) error {
	return worktree.ResetTo(ctx, r.found, commit)
}
