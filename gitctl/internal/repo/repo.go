// Package repo finds repositories, and lets git read their files without touching them.
//
// Workspace and Repository locate the real repositories. Dir reads a directory of a view or of the
// disk. A Shadow is a throwaway repository in the scratch directory, with a configuration of our
// own. Git reads a session's index, refs and objects only as copies in a Shadow, so nothing that a
// session configured ever runs. Real indexes are read that way too, because merely reading a split
// index makes git touch its shared part.
package repo

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"stagefs/gitctl/internal/gitcmd"
	"stagefs/overlaystore"
)

// Workspace is a real tree and a place for temporary files. Both paths are absolute, and Root holds
// no symbolic link.
type Workspace struct {
	Root, Scratch string
	// Known has the other roots of all sessions, and inside those that count as part of the workspace.
	Known, inside *Roots
}

// Abs returns the real path of a path in the workspace.
func (w Workspace) Abs(path string) string {
	if root, below, found := overlaystore.RootOf(w.Known.all(), path); found {
		return filepath.Join(root.Dir, below)
	}
	return filepath.Join(w.Root, path)
}

// Rel is the reverse of Abs. It reports whether the path lies in the workspace.
func (w Workspace) Rel(abs string) (string, bool) {
	rel, err := filepath.Rel(w.Root, abs)
	if err != nil || filepath.IsLocal(rel) {
		return rel, err == nil
	}
	if inRoot, found := w.inRoot(abs); found {
		return inRoot, true
	}
	return rel, false
}

// TempDir makes a directory in Scratch, and returns it with the function that removes it.
func (w Workspace) TempDir() (string, func(), error) {
	if err := os.MkdirAll(w.Scratch, 0o700); err != nil {
		return "", nil, err
	}
	dir, err := os.MkdirTemp(w.Scratch, "")
	// What cannot be removed now goes when the next daemon starts.
	return dir, func() { _ = os.RemoveAll(dir) }, err
}

// Repository is one work tree of a real repository. Its paths are absolute.
type Repository struct {
	// WorkTree is empty when it is not known.
	WorkTree string
	// GitDir holds HEAD and the index; CommonDir holds objects, refs and configuration. They differ
	// in a linked worktree.
	GitDir, CommonDir string
}

// At returns the repository whose work tree starts at dir, a path in the workspace.
func (w Workspace) At(dir string) (Repository, bool) {
	workTree := w.Abs(dir)
	gitDir := filepath.Join(workTree, ".git")
	if _, err := os.Lstat(gitDir); err != nil || AboveWorkspace(dir) {
		return Repository{}, false
	}
	if target, ok := Disk(workTree).Pointer(".git", "gitdir: "); ok {
		gitDir = Resolve(workTree, target)
	}
	repository, ok := Open(gitDir)
	repository.WorkTree = workTree
	return repository, ok
}

// Open returns the repository with the given git directory, by the test that git itself applies.
func Open(gitDir string) (Repository, bool) {
	if !Disk(gitDir).Has("HEAD") {
		return Repository{}, false
	}
	gitDir, err := filepath.EvalSymlinks(gitDir)
	if err != nil {
		return Repository{}, false
	}
	commonDir := gitDir
	if target, ok := Disk(gitDir).Pointer("commondir", ""); ok {
		if commonDir, err = filepath.EvalSymlinks(Resolve(gitDir, target)); err != nil {
			return Repository{}, false
		}
	}
	common := Disk(commonDir)
	return Repository{GitDir: gitDir, CommonDir: commonDir}, common.Has("objects") && common.Has("refs")
}

// Git runs with the repository's own configuration.
func (r Repository) Git() gitcmd.Git {
	workTree := r.WorkTree
	if info, err := os.Stat(workTree); err != nil || !info.IsDir() {
		// Git refuses to start when core.worktree names a directory that has gone.
		workTree = r.GitDir
	}
	return r.GitIn(workTree)
}

// GitIn is Git with another directory as the work tree.
func (r Repository) GitIn(workTree string) gitcmd.Git {
	return gitcmd.Git{Dir: workTree}.WithEnv("GIT_DIR="+r.GitDir, "GIT_WORK_TREE="+workTree)
}

// Resolve returns the path that target, read from a file in dir, stands for.
func Resolve(dir, target string) string {
	if filepath.IsAbs(target) {
		return filepath.Clean(target)
	}
	return filepath.Join(dir, target)
}

// SplitAtGit cuts a path at its first ".git" component, into the work tree and what lies below.
func SplitAtGit(path string) (workTree string, below []string, found bool) {
	if !strings.Contains(path, ".git") {
		return "", nil, false
	}
	names := strings.Split(path, "/")
	at := slices.Index(names, ".git")
	if at < 0 {
		return "", nil, false
	}
	return filepath.Clean(filepath.Join(names[:at]...)), names[at+1:], true
}

// Below returns path relative to dir, and whether it lies below dir. Both are in the workspace.
func Below(dir, path string) (string, bool) {
	if dir == "." {
		return path, path != "."
	}
	return strings.CutPrefix(path, dir+"/")
}

// OwnIndex returns git working on a private index file, which leaves nothing in the repository.
func OwnIndex(git gitcmd.Git, file string) gitcmd.Git {
	return git.WithEnv("GIT_INDEX_FILE="+file).
		WithConfig("core.splitIndex=false", "core.sparseCheckout=false", "index.sparse=false", "core.ignoreStat=false")
}
