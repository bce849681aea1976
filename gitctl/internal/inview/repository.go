package inview

import (
	"context"
	"errors"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"stagefs/gitctl/internal/gitcmd"
	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// Repository is one work tree in a view.
type Repository struct {
	View View
	// Path is the top of the work tree, in the workspace.
	Path              string
	GitDir, CommonDir repo.Dir
	// ObjectDirs holds the repository's own objects, then its alternates.
	ObjectDirs []repo.Dir

	// outside lists the directories above that lie outside the workspace.
	outside    []string
	gitDirLeft bool
}

// at returns the repository whose work tree starts at dir, or nil.
func (v View) at(dir string) (*Repository, error) {
	if !v.Dir(dir).Has(".git") {
		return nil, nil
	}
	r := &Repository{View: v, Path: dir}
	workTree := v.Workspace.Abs(dir)
	gitDir := filepath.Join(workTree, ".git")
	if target, ok := v.Dir(dir).Pointer(".git", "gitdir: "); ok {
		gitDir = repo.Resolve(workTree, target)
	} else if target, err := v.Tree.Readlink(path.Join(dir, ".git")); err == nil {
		gitDir = repo.Resolve(workTree, target)
	}
	return r.open(gitDir)
}

// Exactly returns the repository at dir itself, which may be bare.
func (v View) Exactly(dir string) (*Repository, error) {
	if err := v.CheckDir(dir); err != nil {
		return nil, err
	}
	found, err := v.at(dir)
	if found == nil && err == nil {
		found, err = (&Repository{View: v, Path: dir}).open(v.Workspace.Abs(dir))
	}
	if found == nil && err == nil {
		return nil, Errorf(ErrNoRepository, "%q is not a git repository", dir)
	}
	return found, err
}

// open completes r, or returns nil if gitDir is no git directory.
func (r *Repository) open(gitDir string) (*Repository, error) {
	var err error
	if r.GitDir, err = r.reach(gitDir); err != nil {
		return nil, err
	}
	commonDir := gitDir
	if target, ok := r.GitDir.Pointer("commondir", ""); ok {
		commonDir = repo.Resolve(gitDir, target)
	}
	if r.CommonDir, err = r.reach(commonDir); err != nil {
		return nil, err
	}
	if !r.GitDir.Has("HEAD") || !r.CommonDir.Has("objects") || !r.CommonDir.Has("refs") {
		return nil, nil
	}
	r.gitDirLeft = len(r.outside) > 0
	r.ObjectDirs, _, err = withAlternates(filepath.Join(commonDir, "objects"), r.reach)
	return r, err
}

// reach returns the directory that an absolute path stands for in the view.
func (r *Repository) reach(abs string) (repo.Dir, error) {
	if below, inside := r.View.Workspace.Rel(abs); inside {
		return r.View.Dir(below), nil
	}
	within := func(dir string) bool {
		_, inside := repo.Workspace{Root: dir}.Rel(abs)
		return inside
	}
	if !slices.ContainsFunc(r.outside, within) {
		if !slices.ContainsFunc(slices.Concat(realDirs(r.View.Workspace, r.Path), realDirs(r.View.Workspace, ".")), within) {
			return repo.Dir{}, Errorf(overlaystore.ErrInvalid,
				"the repository at %q points to %q, outside the workspace, and the real tree's does not", r.Path, abs)
		}
		r.outside = append(r.outside, abs)
	}
	return repo.Disk(abs), nil
}

// realDirs lists the directories that the real repository at dir uses.
func realDirs(w repo.Workspace, dir string) []string {
	actual, ok := w.At(dir)
	if !ok {
		return nil
	}
	_, dirs, _ := withAlternates(filepath.Join(actual.CommonDir, "objects"), func(abs string) (repo.Dir, error) { return repo.Disk(abs), nil })
	return append(dirs, actual.GitDir, actual.CommonDir)
}

// withAlternates returns an object directory and all that it borrows from, and their paths.
func withAlternates(first string, reach func(abs string) (repo.Dir, error)) (dirs []repo.Dir, paths []string, err error) {
	const limit = 64
	paths = []string{first}
	for i := 0; i < len(paths); i++ {
		dir, err := reach(paths[i])
		if err != nil {
			return nil, nil, err
		}
		dirs = append(dirs, dir)
		listed, _ := dir.Read("info/alternates") // git, too, goes on without them
		for _, line := range gitcmd.Split(listed, "\n") {
			next := repo.Resolve(paths[i], line)
			if line != "" && line[0] != '#' && len(paths) < limit && !slices.Contains(paths, next) {
				paths = append(paths, next)
			}
		}
	}
	return dirs, paths, nil
}

// Git runs in the work tree, inside the session's sandbox.
func (r *Repository) Git() gitcmd.Git {
	git := r.View.Git(r.Path)
	git.Runner = func(ctx context.Context, command gitcmd.Command) (int, error) {
		command.GitDirs = r.outside
		return r.View.Run(ctx, command)
	}
	return git
}

// OwnersGit runs outside the sandbox, with the user's and the real repository's configuration.
func (v View) OwnersGit(dir string) gitcmd.Git {
	if actual, ok := v.Workspace.At(dir); ok {
		return actual.Git()
	}
	return gitcmd.Git{Dir: "/"}
}

// CheckWritable refuses a repository whose changes could not be staged.
func (r *Repository) CheckWritable() error {
	if r.gitDirLeft {
		return Errorf(errors.ErrUnsupported, "the git directory %q lies outside the workspace and cannot be staged, so it is read-only", r.outside[0])
	}
	return nil
}

// Config reads the repository's own configuration file as data.
func (r *Repository) Config(ctx context.Context) (repo.Config, error) {
	return repo.ReadConfig(ctx, r.CommonDir)
}

// ClassicConfig is Config for the work that go-git takes part in, which refuses other formats.
func (r *Repository) ClassicConfig(ctx context.Context) (repo.Config, error) {
	config, err := r.Config(ctx)
	const limit = "history and transport work only with SHA-1 and with refs in files, and %q uses %s; run git in the view instead"
	switch format := config.Format(); {
	case format.SHA256:
		return nil, Errorf(errors.ErrUnsupported, limit, r.Path, "SHA-256")
	case format.Reftable:
		return nil, Errorf(errors.ErrUnsupported, limit, r.Path, "a reftable")
	}
	return config, err
}

// Head returns where the work tree stands.
func (r *Repository) Head(ctx context.Context) (head repo.Head, err error) {
	if head, err = repo.ReadHead(ctx, r.GitDir, r.Git(), nil); err == nil && head.Ref != "" {
		head.Commit, err = r.Lookup(ctx, "HEAD")
	}
	return head, err
}

// Within turns paths in the workspace into paths in the work tree. With nil it covers all of it.
func (r *Repository) Within(paths []string) ([]string, error) {
	var within []string
	for _, name := range paths {
		below, inside := repo.Below(r.Path, name)
		switch {
		case inside:
			within = append(within, below)
		case name == "." || name == r.Path || strings.HasPrefix(r.Path, name+"/"):
			within = append(within, ".")
		default:
			return nil, Errorf(overlaystore.ErrInvalid, "%q is not in the repository at %q; paths are relative to the workspace", name, r.Path)
		}
	}
	return within, nil
}

// InWorkspace turns a path in the work tree into one in the workspace. "" stays as it is.
func (r *Repository) InWorkspace(name string) string {
	if name == "" {
		return ""
	}
	return path.Join(r.Path, name)
}
