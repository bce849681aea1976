// Package inview finds the repositories of a session's view, and runs git in them.
//
// All that a view holds is the session's word, its .git files and alternates included. So git runs
// there only through the view's Runner, and this process follows a pointer out of the workspace
// only to a place where the real repository points too. Any other could be the daemon's own mount.
package inview

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"stagefs/gitctl/internal/gitcmd"
	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// ErrNoRepository is a path that lies in no repository.
var ErrNoRepository = fmt.Errorf("repository %w", overlaystore.ErrNotFound)

// View is one session's view of a workspace.
type View struct {
	Workspace repo.Workspace
	Tree      overlaystore.Tree
	Run       gitcmd.Runner
}

// Dir returns a directory of the view.
func (v View) Dir(name string) repo.Dir { return repo.Dir{Tree: v.Tree, Path: name} }

// Git runs git in a directory of the view, and looks for no repository above it.
func (v View) Git(dir string) gitcmd.Git {
	abs := v.Workspace.Abs(dir)
	return gitcmd.Git{Dir: abs, Runner: v.Run, Inherit: environment()}.
		WithEnv("GIT_CEILING_DIRECTORIES="+filepath.Dir(abs), "GIT_LITERAL_PATHSPECS=1", "LC_ALL=C").
		WithConfig("protocol.allow=never")
}

// Program runs a program other than git at the top of the view.
func (v View) Program(ctx context.Context, input string, argv ...string) error {
	command := gitcmd.Command{Dir: v.Workspace.Root, Argv: argv, Env: environment(), Stdin: strings.NewReader(input)}
	err := v.Run.Check(ctx, argv[0], command)
	if failed, ok := errors.AsType[*gitcmd.Error](err); ok {
		return errors.New(failed.Stderr)
	}
	return err
}

// environment leaves out whatever may hold a token, since a session's filter could print it.
func environment() []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return !slices.ContainsFunc([]string{
			"PATH=", "HOME=", "XDG_CONFIG_HOME=", "USER=", "LOGNAME=", "EMAIL=", "TZ=", "GIT_AUTHOR_", "GIT_COMMITTER_",
			"GIT_EXEC_PATH=", "GIT_CONFIG_GLOBAL=", "GIT_CONFIG_SYSTEM=", "GIT_CONFIG_NOSYSTEM=",
		}, func(prefix string) bool { return strings.HasPrefix(variable, prefix) })
	})
}

// Existing returns the longest part of a path that the view has. All of that must be directories.
func (v View) Existing(dir string) (string, error) {
	existing := "."
	for name := range strings.SplitSeq(dir, "/") {
		next := path.Join(existing, name)
		switch info, err := v.Dir(".").Stat(next); {
		case info == nil:
			return existing, err
		case info.Mode()&fs.ModeSymlink != 0:
			return "", Errorf(overlaystore.ErrInvalid, "%q is a symbolic link; name the directory itself", next)
		case !info.IsDir():
			return "", Errorf(overlaystore.ErrInvalid, "%q is not a directory", next)
		}
		existing = next
	}
	return existing, nil
}

// CheckDir returns an error unless the view has that directory.
func (v View) CheckDir(dir string) error {
	existing, err := v.Existing(dir)
	if err == nil && existing != dir {
		return Errorf(overlaystore.ErrNotFound, "there is no directory %q", dir)
	}
	return err
}

// Find returns the repository around a directory.
func (v View) Find(dir string) (*Repository, error) {
	if err := v.CheckDir(dir); err != nil {
		return nil, err
	}
	for top := dir; ; top = path.Dir(top) {
		if found, err := v.at(top); found != nil || err != nil {
			return found, err
		}
		if top == "." {
			return nil, Errorf(ErrNoRepository, "%q is not in a git repository", dir)
		}
	}
}

// Summary names a repository. Branch is empty when HEAD is detached.
type Summary struct{ Path, Branch string }

// maxSearchedDirs bounds a search for repositories.
const maxSearchedDirs = 20_000

// List returns the repositories at most depth levels below dir, sorted, and whether it gave up.
func (v View) List(ctx context.Context, dir string, depth int) (found []Summary, truncated bool, err error) {
	if err := v.CheckDir(dir); err != nil {
		return nil, false, err
	}
	type place struct {
		dir   string
		depth int
	}
	queue := []place{{dir, 0}}
	for i := 0; i < len(queue) && ctx.Err() == nil; i++ {
		// What cannot be read is no repository, as for git.
		here := queue[i]
		if r, _ := v.at(here.dir); r != nil {
			head, _ := repo.ReadHead(ctx, r.GitDir, r.Git(), nil)
			found = append(found, Summary{here.dir, head.Branch()})
		}
		if here.depth == depth {
			continue
		}
		entries, _ := v.Tree.ReadDir(here.dir)
		for _, entry := range entries {
			if entry.IsDir() && entry.Name() != ".git" {
				if truncated = len(queue) == maxSearchedDirs; !truncated {
					queue = append(queue, place{path.Join(here.dir, entry.Name()), here.depth + 1})
				}
			}
		}
	}
	slices.SortFunc(found, func(a, b Summary) int { return strings.Compare(a.Path, b.Path) })
	return found, truncated, ctx.Err()
}
