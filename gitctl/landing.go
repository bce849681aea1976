package gitctl

import (
	"context"
	"errors"

	"stagefs/overlaystore"
)

var errNoLanding = errors.New("git state cannot be landed yet; commit by path")

// Position implements overlaystore.Repositories.
func (w *Workspace) Position(string) string { return "" }

// Inspect implements overlaystore.Repositories.
func (w *Workspace) Inspect(context.Context, overlaystore.GitState) (overlaystore.GitReport, error) {
	return overlaystore.GitReport{}, nil
}

// Prepare implements overlaystore.Repositories.
func (w *Workspace) Prepare(_ context.Context, state overlaystore.GitState, _ bool) (overlaystore.GitPlan, error) {
	if len(state.Staged) > 0 {
		return overlaystore.GitPlan{}, errNoLanding
	}
	return overlaystore.GitPlan{}, nil
}

// Apply implements overlaystore.Repositories.
func (w *Workspace) Apply(context.Context, []byte) error { return nil }

// Revert implements overlaystore.Repositories.
func (w *Workspace) Revert(context.Context, []byte) error { return nil }

// CheckRevert implements overlaystore.Repositories.
func (w *Workspace) CheckRevert(context.Context, []byte) ([]overlaystore.Failure, error) {
	return nil, nil
}

// BranchOptions describes the commit that CommitBranch makes.
type BranchOptions struct {
	Name, Message string
	Env           []string
}

// CommitBranch writes diffs as a commit on a new branch.
func (w *Workspace) CommitBranch(context.Context, []overlaystore.FileDiff, BranchOptions) (string, error) {
	return "", errors.New("commit --branch is not available yet")
}
