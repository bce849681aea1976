package worktree

import (
	"context"

	"stagefs/gitctl/internal/inview"
)

// ResetTo leaves in the work tree only the files of a commit, and those that it ignores.
func ResetTo(ctx context.Context, r *inview.Repository, commit string) error {
	if err := r.Git().Run(ctx, "", "checkout", "--quiet", "--force", "--detach", "--no-recurse-submodules", commit); err != nil {
		return err
	}
	return r.Git().Run(ctx, "", "clean", "--quiet", "-ffd")
}
