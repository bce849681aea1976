package gitctl

import (
	"context"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"stagefs/gitctl/internal/ignore"
	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

var _ overlaystore.RootKeeper = (*Workspace)(nil)

// KeepRoot implements overlaystore.RootKeeper.
func (w *Workspace) KeepRoot(root overlaystore.Root) { w.paths.Known.Add(root) }

// GitRoots returns the git directories that the workspace and its other roots have outside themselves.
// It goes by the real .git files, since a session could point its own anywhere.
func (w *Workspace) GitRoots(roots []overlaystore.Root) (found []overlaystore.Root) {
	dirs := w.OutsideGitDirs()
	for _, root := range roots {
		if !root.Git {
			dirs = append(dirs, w.OfRoot(root).OutsideGitDirs()...)
		}
	}
	for _, dir := range dirs {
		rel, inside := w.paths.Rel(dir)
		if _, _, named := repo.SplitAtGit(rel); !named {
			rel = path.Join(rel, ".git")
		}
		if !inside {
			found = append(found, overlaystore.Root{Path: rel, Dir: dir, Git: true})
		}
	}
	return found
}

// OfRoot returns another root as a workspace of its own, for Patch. It needs no Close.
func (w *Workspace) OfRoot(root overlaystore.Root) *Workspace {
	paths := repo.Workspace{Root: root.Dir, Scratch: w.paths.Scratch}
	indexes := &repo.Indexes{Workspace: paths}
	return &Workspace{paths: paths, indexes: indexes, realTree: &ignore.RealTree{Indexes: indexes}}
}

// WithRoots returns the view of a session that has these roots, and so has their git directories staged.
func (v View) WithRoots(roots []overlaystore.Root) View {
	v.view.Workspace = v.view.Workspace.With(slices.DeleteFunc(slices.Clone(roots), func(root overlaystore.Root) bool { return !root.Git }))
	return v
}

// HidingRuleOver is HidingRule for a session with other roots. A pattern applies in each root as it
// does in the project, unless it starts with the path of one.
func (w *Workspace) HidingRuleOver(
	ctx context.Context, view overlaystore.Tree, roots []overlaystore.Root, patterns, untracked []string,
) (func(path string, isDir bool) bool, error) {
	for _, pattern := range patterns {
		if _, _, found := overlaystore.RootOf(roots, namedBy(pattern)); !found && repo.Outside(namedBy(pattern)) {
			return nil, &overlaystore.Error{
				Kind: overlaystore.ErrInvalid, Message: fmt.Sprintf("cannot hide: the pattern %.200q is in no root of the session", pattern),
				Remedy: "Add its directory with --also, or start the pattern with ~/.",
			}
		}
	}
	rules := map[string]func(string, bool) bool{}
	for _, root := range slices.Concat([]overlaystore.Root{{Path: "."}}, roots) {
		if root.Git {
			continue
		}
		own, tree := w, view
		if root.Path != "." {
			own, tree = w.OfRoot(root), subtree{view, root.Path}
		}
		var err error
		if rules[root.Path], err = own.HidingRule(ctx, tree, patternsIn(root, patterns), patternsIn(root, untracked)); err != nil {
			return nil, inRoot(root, err)
		}
	}
	return func(name string, isDir bool) bool {
		if !repo.Outside(name) {
			return rules["."](name, isDir)
		}
		switch root, below, found := overlaystore.RootOf(roots, name); {
		case !found: // a later run has added its root
			return rules["."](name[strings.LastIndex(name, "../")+len("../"):], isDir)
		case root.Git:
			return rules["."](path.Join(".git", below), isDir)
		default:
			return rules[root.Path](below, isDir)
		}
	}, nil
}

func namedBy(pattern string) string { return strings.TrimPrefix(pattern, "!") }

// patternsIn returns the patterns that apply in a root, written as from its top.
func patternsIn(root overlaystore.Root, patterns []string) (own []string) {
	for _, pattern := range patterns {
		named := namedBy(pattern)
		if !repo.Outside(named) {
			own = append(own, pattern)
		} else if below, inside := strings.CutPrefix(named, root.Path+"/"); inside {
			own = append(own, strings.TrimSuffix(pattern, named)+"/"+below)
		}
	}
	return own
}

// inRoot completes the paths that an error names.
func inRoot(root overlaystore.Root, err error) error {
	if refusal, ok := err.(*overlaystore.Error); ok { //nolint:errorlint // HidingRule wraps none
		for i, failure := range refusal.Failures {
			refusal.Failures[i].Path = path.Join(root.Path, failure.Path)
		}
	}
	return err
}

// subtree is a view as seen from one of its roots.
type subtree struct {
	view overlaystore.Tree
	dir  string
}

func (t subtree) Lstat(name string) (fs.FileInfo, error) {
	return t.view.Lstat(filepath.Join(t.dir, name))
}
func (t subtree) Readlink(name string) (string, error) {
	return t.view.Readlink(filepath.Join(t.dir, name))
}

func (t subtree) ReadDir(name string) ([]fs.FileInfo, error) {
	return t.view.ReadDir(filepath.Join(t.dir, name))
}

func (t subtree) Open(name string) (overlaystore.File, error) {
	return t.view.Open(filepath.Join(t.dir, name))
}
