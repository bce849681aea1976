package gitctl

import (
	"context"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// Role implements overlaystore.Repositories. Whatever git does not keep for itself is guarded, so
// that a file unknown here is neither applied unasked nor dropped.
func (w *Workspace) Role(path string) overlaystore.Role {
	if place, ok := w.paths.Locate(path); ok {
		if isState(place.Names) {
			return overlaystore.RoleState
		}
		return overlaystore.RoleGuarded
	}
	// A .git file or link decides whose hooks and configuration apply.
	if workTree, _, found := repo.SplitAtGit(path); found && !repo.Disk(w.paths.Abs(workTree)).HasDir(".git") {
		if _, ok := w.paths.At(workTree); ok {
			return overlaystore.RoleGuarded
		}
	}
	return overlaystore.RoleOrdinary
}

func isState(names []string) bool {
	if len(names) == 0 {
		return true
	}
	switch strings.Join(names, "/") {
	case "objects/info/alternates", "objects/info/http-alternates":
		return false
	case "info/refs":
		return true
	}
	first := names[0]
	switch first {
	case "objects", "refs", "reftable", "logs", "lfs", "rr-cache", "rebase-merge", "rebase-apply", "sequencer":
		return true
	}
	hasPrefix := func(prefix string) bool { return strings.HasPrefix(first, prefix) }
	// HEAD, ORIG_HEAD, MERGE_MSG, COMMIT_EDITMSG and their like.
	inCapitals := strings.Trim(first, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_") == "" && (first == "HEAD" || strings.Contains(first, "_"))
	return len(names) == 1 && (inCapitals || strings.HasSuffix(first, ".lock") ||
		slices.ContainsFunc([]string{"index", "sharedindex", "packed-refs", "shallow", "gc.", "fsmonitor--daemon"}, hasPrefix))
}

// Unit implements overlaystore.Repositories. The work trees of a repository share their refs, so
// they are pinned together.
func (w *Workspace) Unit(path string) []string {
	place, ok := w.paths.Locate(path)
	if !ok || len(place.Names) == 0 || strings.HasSuffix(path, ".lock") {
		return nil
	}
	if !slices.Contains([]string{"HEAD", "index", "refs", "packed-refs", "reftable", "shallow"}, place.Names[0]) {
		return nil
	}
	var members []string
	for _, worktree := range repo.Worktrees(place.Repository.CommonDir) {
		dir, inside := w.paths.WithAnyRoot().Rel(worktree.GitDir)
		if !inside {
			continue
		}
		names := []string{"HEAD", "index", "refs", "reftable"}
		if worktree.GitDir == worktree.CommonDir {
			// The stash keeps its older entries in its log.
			names = append(names, "packed-refs", "shallow", "logs/refs/stash")
		}
		// The real repository expires the shared part of a split index that it no longer uses.
		present, _ := repo.Disk(worktree.GitDir).Names()
		for _, name := range present {
			if strings.HasPrefix(name, "sharedindex.") {
				names = append(names, name)
			}
		}
		for _, name := range names {
			members = append(members, filepath.Join(dir, name))
		}
	}
	return members
}

// Cosmetic implements overlaystore.Repositories. In doubt it says no, which only pins early.
func (w *Workspace) Cosmetic(path string, before, after io.Reader) bool {
	place, ok := w.paths.Locate(path)
	if !ok || !slices.Equal(place.Names, []string{"index"}) {
		return false
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	config, err := repo.ReadConfig(ctx, repo.Disk(place.Repository.CommonDir))
	if err != nil {
		return false
	}
	file := repo.IndexFile{Content: before, GitDir: repo.Disk(place.Repository.GitDir), Format: config.Format()}
	old, err := w.indexes.Read(ctx, file)
	if err != nil {
		return false
	}
	file.Content = after
	rewritten, err := w.indexes.Read(ctx, file)
	return err == nil && slices.Equal(old, rewritten)
}
