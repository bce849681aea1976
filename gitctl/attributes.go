package gitctl

import (
	"context"

	"stagefs/gitctl/internal/hooks"
	"stagefs/gitctl/internal/textmerge"
	"stagefs/overlaystore"
)

var _ overlaystore.GitSettings = (*Workspace)(nil)

// MergeDriver implements overlaystore.GitSettings.
func (w *Workspace) MergeDriver(ctx context.Context, path string) (string, error) {
	return textmerge.Driver(ctx, w.paths, path)
}

// MergeUnion implements overlaystore.GitSettings.
func (w *Workspace) MergeUnion(ctx context.Context, base, session, realTree []byte) ([]byte, error) {
	return textmerge.MergeUnion(ctx, w.paths, base, session, realTree)
}

// UntrackedHooks implements overlaystore.GitSettings.
func (w *Workspace) UntrackedHooks(ctx context.Context, paths []string) ([]bool, error) {
	return hooks.Untracked(ctx, w.indexes, paths)
}
