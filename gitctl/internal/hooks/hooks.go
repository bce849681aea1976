// Package hooks finds the files of a work tree that git would run as hooks, because core.hooksPath
// names their directory.
//
// Only the real repository's configuration and index count, so a session cannot talk its way out.
package hooks

import (
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"stagefs/gitctl/internal/gitcmd"
	"stagefs/gitctl/internal/repo"
)

// hookName matches the names that githooks(5) lists.
var hookName = regexp.MustCompile(`^((pre|post)-(applypatch|auto-gc|checkout|commit|index-change|merge|merge-commit|push|rebase|receive|rewrite|update)|` +
	`applypatch-msg|commit-msg|fsmonitor-watchman|p4-[a-z-]+|prepare-commit-msg|proc-receive|push-to-checkout|` +
	`reference-transaction|sendemail-validate|update)$`)

// hookDir is a directory of the workspace in which a repository looks for hooks.
type hookDir struct {
	path string
	// holdsProject says that the repository's whole work tree lies in it.
	holdsProject bool
}

// decides reports whether what is at a path can change which hooks run.
func (d hookDir) decides(name string, isDir bool) bool {
	if _, leadsThere := repo.Below(name, d.path+"/"); leadsThere {
		// A link could lead elsewhere.
		return !isDir || name == d.path
	}
	rel, inside := repo.Below(d.path, name)
	return inside && (!d.holdsProject || hookName.MatchString(rel))
}

// Untracked answers for each path whether it decides which hooks run, and no real repository tracks
// it. A directory's path ends in a slash. After an error, the answers are those that could be had.
func Untracked(ctx context.Context, indexes *repo.Indexes, paths []string) ([]bool, error) {
	answers := make([]bool, len(paths))
	dirs, err := hookDirs(ctx, indexes.Workspace, paths)
	tracked := map[string]repo.Index{}
	for i, asked := range paths {
		name, isDir := strings.CutSuffix(asked, "/")
		if !slices.ContainsFunc(dirs, func(dir hookDir) bool { return dir.decides(name, isDir) }) {
			continue
		}
		workTree, repository, found := indexes.Workspace.Around(name)
		index, known := tracked[workTree]
		if found && !known {
			var failure error
			index, _, failure = indexes.OfReal(ctx, repository)
			tracked[workTree], err = index, errors.Join(err, failure)
		}
		rel, _ := repo.Below(workTree, name)
		answers[i] = len(index.At(rel)) == 0 && (!isDir || len(index.Under(rel)) == 0)
	}
	return answers, err
}

// hookDirs asks each real repository that holds one of the paths.
func hookDirs(ctx context.Context, workspace repo.Workspace, paths []string) (dirs []hookDir, err error) {
	seen := map[string]bool{}
	for _, asked := range paths {
		for dir := path.Dir(asked); !seen[dir]; dir = path.Dir(dir) {
			seen[dir] = true
			repository, ok := workspace.At(dir)
			if !ok {
				continue
			}
			setting, failure := SettingOf(ctx, workspace, repository)
			dirs, err = append(dirs, setting.dirs...), errors.Join(err, failure)
		}
	}
	return slices.Compact(dirs), err
}

// Setting is one repository's core.hooksPath, with the directories of the workspace that it means.
type Setting struct {
	configured string
	dirs       []hookDir
}

// SettingOf asks git.
func SettingOf(ctx context.Context, workspace repo.Workspace, repository repo.Repository) (Setting, error) {
	configured, err := hooksPath(ctx, repository)
	return Setting{configured, dirsAt(workspace, repository, configured)}, err
}

func dirsAt(workspace repo.Workspace, repository repo.Repository, configured string) (dirs []hookDir) {
	if configured == "" {
		return nil
	}
	for _, abs := range []string{configured, resolved(configured)} {
		if rel, inside := workspace.WithAnyRoot().Rel(abs); inside {
			_, holdsProject := repo.Workspace{Root: abs}.Rel(repository.WorkTree)
			dirs = append(dirs, hookDir{rel, holdsProject})
		}
	}
	return dirs
}

// Relinked reports whether a symbolic link has since made the setting mean other directories.
func (s Setting) Relinked(workspace repo.Workspace, repository repo.Repository) bool {
	return !slices.Equal(s.dirs, dirsAt(workspace, repository, s.configured))
}

// Concerns reports whether the setting can make Untracked true for a path.
func (s Setting) Concerns(asked string) bool {
	name, isDir := strings.CutSuffix(asked, "/")
	return slices.ContainsFunc(s.dirs, func(dir hookDir) bool { return dir.decides(name, isDir) })
}

// Dirs returns the directories, relative to the workspace.
func (s Setting) Dirs() (paths []string) {
	for _, dir := range s.dirs {
		paths = append(paths, dir.path)
	}
	return paths
}

// hooksPath returns core.hooksPath as an absolute path; "" if it is not set.
func hooksPath(ctx context.Context, repository repo.Repository) (string, error) {
	out, err := repository.Git().Lookup(ctx, "config", "-z", "--type=path", "--get-all", "core.hooksPath")
	values := gitcmd.Split(out, "\x00")
	// The last value is the one with which gitcmd turns hooks off.
	if last := len(values) - 1; last >= 0 && values[last] == os.DevNull {
		values = values[:last]
	}
	if len(values) == 0 || values[len(values)-1] == "" {
		return "", err
	}
	return repo.Resolve(repository.WorkTree, values[len(values)-1]), err
}

// resolved follows the symbolic links in as much of a path as exists.
func resolved(abs string) string {
	if target, err := filepath.EvalSymlinks(abs); err == nil || abs == "/" {
		return target
	}
	return filepath.Join(resolved(filepath.Dir(abs)), filepath.Base(abs))
}
