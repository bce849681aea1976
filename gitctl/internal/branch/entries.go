package branch

import (
	"context"
	"fmt"
	"os"

	"stagefs/gitctl/internal/gitcmd"
	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// Store writes the new side of diffs as git add would on top of a commit, and returns their entries.
// git has a private index, and runs in an empty work tree that it may fill.
func Store(ctx context.Context, git gitcmd.Git, commit string, diffs []overlaystore.FileDiff) (map[string]repo.Entry, error) {
	root, err := os.OpenRoot(git.Dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	paths := make([]string, len(diffs))
	for i, diff := range diffs {
		if err := layOut(ctx, root, diff.Path, diff.New); err != nil {
			return nil, fmt.Errorf("reading %q: %w", diff.Path, err)
		}
		paths[i] = diff.Path
	}
	if err := git.Run(ctx, "", "read-tree", commit); err != nil {
		return nil, err
	}
	if err := git.Run(ctx, gitcmd.Join(paths, "\x00"), "update-index", "--add", "--replace", "-z", "--stdin"); err != nil {
		return nil, err
	}
	index, err := repo.ListIndex(ctx, git)
	entries := map[string]repo.Entry{}
	for _, name := range paths {
		// Git leaves out a path that it does not allow, such as ".GIT/x".
		entries[name] = repo.Entry{Path: name}
		if found := index.At(name); len(found) > 0 {
			entries[name] = found[0]
		}
	}
	return entries, err
}
