package repo

import (
	"bytes"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"stagefs/gitctl/internal/gitcmd"
)

// listIndex lists the index that PutIndex was given, and keeps a sparse one sparse. Left to expand
// it, git would write trees, and silently drop the directories whose trees it cannot find.
func (s *Shadow) listIndex(ctx context.Context, content []byte) (Index, error) {
	const sparseExtension = "sdir\x00\x00\x00\x00"
	if !bytes.Contains(content, []byte(sparseExtension)) {
		return ListIndex(ctx, s.Git)
	}
	if err := WriteFile(filepath.Join(s.Dir, "info/sparse-checkout"), strings.NewReader("/*\n"), 0o600); err != nil {
		return nil, err
	}
	return ListIndex(ctx, s.Git.WithConfig("core.sparseCheckout=true", "core.sparseCheckoutCone=true",
		"index.sparse=true", "sparse.expectFilesOutsideOfPatterns=true"), "--sparse")
}

// Expand replaces the directory entries that wanted picks with the files in them. The path of such
// an entry ends in a slash.
func (x Index) Expand(ctx context.Context, git gitcmd.Git, wanted func(dir Entry) bool) (Index, error) {
	if !slices.ContainsFunc(x, func(entry Entry) bool { return entry.Mode == ModeDir }) {
		return x, nil
	}
	var expanded Index
	for _, entry := range x {
		if entry.Mode != ModeDir || !wanted(entry) {
			expanded = append(expanded, entry)
			continue
		}
		out, err := git.Output(ctx, "", "ls-tree", "-r", "-z", "--full-tree", entry.ID)
		if err != nil {
			return nil, err
		}
		for _, record := range gitcmd.Split(out, "\x00") {
			head, path, _ := strings.Cut(record, "\t")
			fields := strings.Fields(head)
			expanded = append(expanded, Entry{Path: entry.Path + path, Mode: fields[0], ID: fields[2], SkipWorktree: true})
		}
	}
	return expanded, nil
}
