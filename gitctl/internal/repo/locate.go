package repo

import (
	"path/filepath"
	"slices"
	"strings"
)

// Place is a path inside a real git directory.
type Place struct {
	// Repository has the innermost git directory around the path, and no WorkTree.
	Repository Repository
	// Names are the components below that directory.
	Names []string
}

// Locate finds the real git directory around a path. There is none for the files of a repository,
// submodule or linked worktree that only a session has.
func (w Workspace) Locate(path string) (Place, bool) {
	workTree, names, found := SplitAtGit(path)
	if !found || !w.Real().Sub(workTree).HasDir(".git") {
		return Place{}, false
	}
	gitDir := w.Abs(filepath.Join(workTree, ".git"))
	repository, ok := Open(gitDir)
	for ok && len(names) > 0 && slices.Contains([]string{"modules", "worktrees"}, names[0]) {
		// The name of a submodule may hold slashes.
		for ok = false; !ok && len(names) > 0; names = names[1:] {
			gitDir = filepath.Join(gitDir, names[0])
			repository, ok = Open(gitDir)
		}
	}
	return Place{Repository: repository, Names: names}, ok && repository.GitDir == gitDir
}

// Worktrees returns the main work tree of a repository, then the linked ones. WorkTree is set for
// the linked ones only.
func Worktrees(commonDir string) []Repository {
	all := []Repository{{GitDir: commonDir, CommonDir: commonDir}}
	// Git, too, sees no worktrees in a directory that it cannot list.
	names, _ := Disk(commonDir).Sub("worktrees").Names()
	for _, name := range names {
		linked, ok := Open(filepath.Join(commonDir, "worktrees", name))
		// Git starts no name with a dot; such a directory is one that a commit is building or removing.
		if !ok || strings.HasPrefix(name, ".") {
			continue
		}
		if gitFile, ok := Disk(linked.GitDir).Pointer("gitdir", ""); ok {
			linked.WorkTree = filepath.Dir(Resolve(linked.GitDir, gitFile))
		}
		all = append(all, linked)
	}
	return all
}
