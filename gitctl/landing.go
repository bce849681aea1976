package gitctl

import (
	"context"
	"time"

	"stagefs/gitctl/internal/intent"
	"stagefs/gitctl/internal/landing"
	"stagefs/overlaystore"
)

// patience bounds the calls that have no context, during which a program in the view waits.
const patience = 30 * time.Second

// Position implements overlaystore.Repositories.
func (w *Workspace) Position(dir string) string {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return landing.Position(ctx, w.paths, dir)
}

// Inspect implements overlaystore.Repositories.
func (w *Workspace) Inspect(ctx context.Context, state overlaystore.GitState) (overlaystore.GitReport, error) {
	return landing.Inspect(ctx, w.indexes.With(state.Roots), state)
}

// Prepare implements overlaystore.Repositories.
func (w *Workspace) Prepare(ctx context.Context, state overlaystore.GitState, dryRun bool) (overlaystore.GitPlan, error) {
	return landing.Prepare(ctx, w.indexes.With(state.Roots), state, dryRun)
}

// Apply implements overlaystore.Repositories.
func (w *Workspace) Apply(ctx context.Context, plan []byte) error {
	return intent.Apply(ctx, w.indexes, plan)
}

// Revert implements overlaystore.Repositories.
func (w *Workspace) Revert(ctx context.Context, plan []byte) error {
	return intent.Revert(ctx, w.indexes, plan)
}

// CheckRevert implements overlaystore.Repositories.
func (w *Workspace) CheckRevert(ctx context.Context, plan []byte) ([]overlaystore.Failure, error) {
	return intent.CheckRevert(ctx, w.indexes, plan)
}
