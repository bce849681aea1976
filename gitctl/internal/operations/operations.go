// Package operations finds the git operations of a session that changed more than refs and tracked
// files: a worktree that was made, moved or removed, a moved submodule, a sparse checkout, a tool
// that keeps content under .git. Half of such an operation leaves a repository broken, so the store
// is told which paths belong together, and which guarded ones are harmless enough to land unnamed.
//
// Paths are relative to the workspace. Those of the real tree are used throughout, and turned into
// the view's where a moved directory makes them differ.
package operations

import (
	"context"
	"maps"
	"path"
	"slices"

	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// Facts is what the caller has learnt from the session's refs and indexes.
type Facts struct {
	// Imported maps a configuration file to the settings that arrive without it.
	Imported map[string]repo.Config
	// Sparse maps a git directory to the paths that enter or leave its sparse checkout.
	Sparse map[string][]string
	// NewRefs has the refs that the session made, each joined to the path of its common git directory.
	NewRefs map[string]bool
}

type finder struct {
	Facts
	workspace  repo.Workspace
	state      overlaystore.GitState
	report     *overlaystore.GitReport
	real, view repo.Dir
	// changed maps each git directory of interest to its changed files that git's state does not cover.
	changed map[string][]string
	// gitFiles has the changed files that are named .git.
	gitFiles []string
}

// Find adds the session's operations to a report. It starts no program unless a configuration file
// has changed or a directory has moved.
func Find(ctx context.Context, workspace repo.Workspace, state overlaystore.GitState, facts Facts, report *overlaystore.GitReport) error {
	f := &finder{
		Facts: facts, workspace: workspace, state: state, report: report, changed: map[string][]string{},
		real: workspace.Real(), view: repo.Dir{Tree: state.View, Path: "."},
	}
	if state.AsMoved != nil {
		f.view.Tree = state.AsMoved
	}
	f.collect()
	gitDirs := slices.Sorted(maps.Keys(f.changed))
	for _, gitDir := range gitDirs {
		if err := f.judgeConfiguration(ctx, gitDir); err != nil {
			return err
		}
	}
	f.vouchForGitFiles()
	f.refuseDeadGitFiles()
	for _, gitDir := range gitDirs {
		if err := f.judgeLink(ctx, gitDir); err != nil {
			return err
		}
	}
	return nil
}

func (f *finder) collect() {
	notice := func(gitDir string, files ...string) { f.changed[gitDir] = append(f.changed[gitDir], files...) }
	owners := map[string]string{}
	for _, file := range f.state.Changed {
		workTree, names, inGit := repo.SplitAtGit(file)
		switch {
		case !inGit:
		case len(names) == 0:
			f.gitFiles = append(f.gitFiles, file)
			if gitDir, inside := f.gitDirOf(f.real, workTree); inside {
				notice(gitDir)
			}
		default:
			owner, known := owners[path.Dir(file)]
			if !known {
				owner = f.gitDirAround(file)
				owners[path.Dir(file)] = owner
			}
			if owner != "" {
				notice(owner, file)
			}
		}
	}
	// A work tree can be deleted or moved with no change in its git directory.
	for _, workTree := range append(slices.Collect(maps.Keys(f.state.Positions)), ".") {
		if repository, ok := f.workspace.At(workTree); ok {
			if commonDir, inside := f.workspace.Rel(repository.CommonDir); inside {
				for _, gitDir := range f.linkedGitDirs(commonDir) {
					notice(gitDir)
				}
			}
		}
	}
}

// gitDirAround returns the innermost git directory around a file of a real repository's .git, or "".
// That directory may be the session's own.
func (f *finder) gitDirAround(file string) string {
	if place, ok := f.workspace.Locate(file); ok {
		gitDir, _ := f.workspace.Rel(place.Repository.GitDir)
		return gitDir
	}
	workTree, _, _ := repo.SplitAtGit(file)
	top := path.Join(workTree, ".git")
	if !f.real.HasDir(top) {
		return ""
	}
	for dir := path.Dir(file); dir != top; dir = path.Dir(dir) {
		if inView := f.view.Sub(f.moved(dir)); inView.Has("HEAD") && (inView.Has("commondir") || inView.Has("config")) {
			return dir
		}
	}
	return ""
}

// linkedGitDirs returns those of a repository's linked worktrees, and of its submodules if any
// directory has moved.
func (f *finder) linkedGitDirs(commonDir string) (gitDirs []string) {
	names, _ := f.real.Sub(path.Join(commonDir, "worktrees")).Names() // git, too, sees none there
	for _, name := range names {
		gitDirs = append(gitDirs, path.Join(commonDir, "worktrees", name))
	}
	if len(f.state.Moves) == 0 {
		return gitDirs
	}
	for pending := []string{path.Join(commonDir, "modules")}; len(pending) > 0; pending = pending[1:] {
		if dir := pending[0]; f.real.Sub(dir).Has("HEAD") {
			gitDirs = slices.Concat(gitDirs, []string{dir}, f.linkedGitDirs(dir))
			continue
		}
		names, _ := f.real.Sub(pending[0]).Names()
		for _, name := range names {
			pending = append(pending, path.Join(pending[0], name))
		}
	}
	return gitDirs
}

// moved returns where the view has a real path.
func (f *finder) moved(name string) string {
	if from := f.moveAround(name); from != "" {
		return f.state.Moves[from] + name[len(from):]
	}
	return name
}

// moveAround returns the innermost moved directory that a real path is or lies in, or "".
func (f *finder) moveAround(name string) string {
	for dir := name; dir != "."; dir = path.Dir(dir) {
		if f.state.Moves[dir] != "" {
			return dir
		}
	}
	return ""
}

func (f *finder) isChanged(file string) bool {
	_, found := slices.BinarySearch(f.state.Changed, file)
	return found
}

func (f *finder) isIgnored(inView string) bool {
	return f.state.IsIgnored != nil && f.state.IsIgnored(inView)
}

// vouch lets a guarded path land unnamed.
func (f *finder) vouch(name string) { f.report.Vouched = append(f.report.Vouched, f.moved(name)) }

// unvouched returns those of the files that have changed and land only when named, as the view has them.
func (f *finder) unvouched(files ...string) (guarded []string) {
	for _, file := range files {
		if f.isChanged(file) && !slices.Contains(f.report.Vouched, f.moved(file)) && !slices.Contains(f.report.Absorbed, file) {
			guarded = append(guarded, f.moved(file))
		}
	}
	return guarded
}

func (f *finder) add(operation overlaystore.Operation) {
	f.report.Operations = append(f.report.Operations, operation)
}

// holdsPlainFile reports whether the view has a regular file there, or nothing.
func (f *finder) holdsPlainFile(name string) bool {
	info, err := f.view.Stat(f.moved(name))
	return err == nil && (info == nil || info.Mode().IsRegular())
}
