package textmerge

import (
	"context"

	"stagefs/gitctl/internal/repo"
)

// MergePreferring applies the changes of both sides to base, and takes the preferred one where they overlap.
func MergePreferring(ctx context.Context, workspace repo.Workspace, base, preferred, other []byte) ([]byte, error) {
	git, remove, err := writeSides(workspace, base, preferred, other)
	if err != nil {
		return nil, err
	}
	defer remove()
	merged, err := git.Output(ctx, "", "merge-file", "--stdout", "--ours", "session", "base", "real")
	return []byte(merged), err
}
