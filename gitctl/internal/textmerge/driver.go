package textmerge

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"stagefs/gitctl/internal/gitcmd"
	"stagefs/gitctl/internal/repo"
)

// The drivers that are built into git. No other is ever run: it would be a program of the project's choosing.
const (
	Text   = "text"
	Union  = "union"
	Binary = "binary"
)

// Driver returns the merge driver that the real tree's attributes give a path of the workspace.
func Driver(ctx context.Context, workspace repo.Workspace, path string) (string, error) {
	workTree, repository, found := workspace.Around(path)
	if _, _, inGit := repo.SplitAtGit(path); !found || inGit {
		return Text, nil
	}
	rel, _ := repo.Below(workTree, path)
	// With an index that does not exist, git reads only the files, and leaves the real index untouched.
	git := repo.OwnIndex(repository.Git(), filepath.Join(workspace.Scratch, "no-index"))
	out, err := git.Output(ctx, "./"+rel+"\x00", "check-attr", "--stdin", "-z", "merge")
	if err != nil {
		return "", err
	}
	fields := gitcmd.Split(out, "\x00") // the path, "merge", and its value
	if len(fields) != 3 {
		return "", fmt.Errorf("git check-attr printed %q", out)
	}
	switch value := fields[2]; value {
	case "set":
		return Text, nil
	case "unset":
		return Binary, nil
	case "unspecified":
		configured, err := git.Lookup(ctx, "config", "--get", "merge.default")
		return cmp.Or(configured, Text), err
	default:
		return value, nil
	}
}

// MergeUnion is Merge with no conflicts: where both sides changed the same lines it keeps both, the
// real tree's first.
func MergeUnion(ctx context.Context, workspace repo.Workspace, base, session, realTree []byte) ([]byte, error) {
	// A byte order mark would otherwise come along with each side's first line.
	var mark []byte
	if bom := []byte("\uFEFF"); bytes.HasPrefix(session, bom) && bytes.HasPrefix(realTree, bom) {
		mark, base, session, realTree = bom, bytes.TrimPrefix(base, bom), session[len(bom):], realTree[len(bom):]
	}
	git, remove, err := writeSides(workspace, base, session, realTree)
	if err != nil {
		return nil, err
	}
	defer remove()
	merged, err := git.Output(ctx, "", "merge-file", "--stdout", "--union", "real", "base", "session")
	return slices.Concat(mark, []byte(merged)), err
}
