// Package gitctl is everything in stagefs that knows git.
//
// A Workspace implements overlaystore.Git: it says what is ignored, merges text, and lands the
// commits, branches, tags and index changes that were made in a view. It also writes patches, and
// commits a session's changes to a new branch. docs/git.md describes the behaviour. A View serves
// the git methods of the control API.
//
// Three rules hold throughout:
//
//   - Git runs in a mount, and with a session's configuration, only through a View's Runner, which
//     is that session's sandbox. Elsewhere a view is read through overlaystore.Tree, and what git
//     must see of it is copied to a throwaway repository. No hook ever runs.
//   - Only Prepare, Apply, Revert and CommitBranch write to a real git directory.
//   - Prepare adds objects and nothing else, so a commit that stops there leaves no trace in any
//     ref. Apply and Revert compare before they swap, and may be killed and repeated.
//
// All methods may be called concurrently, but commits must take turns.
package gitctl

import (
	"context"
	"os"
	"path/filepath"

	"stagefs/gitctl/internal/ignore"
	"stagefs/gitctl/internal/repo"
	"stagefs/gitctl/internal/textmerge"
	"stagefs/overlaystore"
)

// Workspace is the repositories of one real tree, of which there may be none.
type Workspace struct {
	paths    repo.Workspace
	indexes  *repo.Indexes
	realTree *ignore.RealTree
}

var _ overlaystore.Git = (*Workspace)(nil)

// New returns the Workspace of the real tree at root. It takes over the directory "git" below
// scratchDir, and clears what an earlier process left there. Both paths are absolute.
func New(root, scratchDir string) *Workspace {
	if resolved, err := filepath.EvalSymlinks(root); err == nil {
		root = resolved
	}
	paths := repo.Workspace{Root: root, Scratch: filepath.Join(scratchDir, "git"), Known: &repo.Roots{}}
	// Leftovers cost only space.
	_ = os.RemoveAll(paths.Scratch)
	indexes := &repo.Indexes{Workspace: paths}
	return &Workspace{paths: paths, indexes: indexes, realTree: &ignore.RealTree{Indexes: indexes}}
}

// Close ends the processes that are still running, and removes the temporary files.
func (w *Workspace) Close() error {
	w.realTree.Close()
	return os.RemoveAll(w.paths.Scratch)
}

// Ignored implements overlaystore.Ignorer.
func (w *Workspace) Ignored(ctx context.Context, view overlaystore.Tree, paths []string) ([]bool, error) {
	return ignore.InView(ctx, w.indexes, view, paths)
}

// NewRulesCache returns an empty cache of the answers of Ignored and UntrackedHooks for one view.
func (w *Workspace) NewRulesCache() overlaystore.RulesCache { return ignore.NewCache(w.indexes) }

// IgnoredInRealTree implements overlaystore.Ignorer. A changed rule counts within half a second.
func (w *Workspace) IgnoredInRealTree(path string) bool { return w.realTree.Ignored(path) }

// Merge implements overlaystore.Merger.
func (w *Workspace) Merge(ctx context.Context, base, session, realTree []byte) (overlaystore.Merged, error) {
	return textmerge.Merge(ctx, w.paths, base, session, realTree)
}

// OutsideGitDirs returns the git directories of the workspace that lie outside it, as those of a
// linked worktree or a submodule do. None lies below another.
func (w *Workspace) OutsideGitDirs() []string {
	top, ok := w.paths.At(".")
	if !ok {
		return nil
	}
	var outside []string
	if _, inside := w.paths.Rel(top.CommonDir); !inside {
		outside = append(outside, top.CommonDir)
	}
	_, inCommon := repo.Workspace{Root: top.CommonDir}.Rel(top.GitDir)
	if _, inside := w.paths.Rel(top.GitDir); !inside && !inCommon {
		outside = append(outside, top.GitDir)
	}
	return outside
}
