package workspace

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/moby/sys/mountinfo"

	"stagefs/control"
)

// Place is a workspace as seen from one directory.
type Place struct {
	// Workspace has no StateDir inside a run.
	Workspace
	// Dir is the directory, absolute and free of symbolic links.
	Dir string
	// Top is the top of the tree that holds Dir: Root, or a mount point.
	Top string
	// Session is that of the view around Dir, else $STAGEFS_SESSION, else the default.
	Session string
	// RunSocket is the socket that an enclosing run gave this process; otherwise empty.
	RunSocket string
}

// Find returns the place of dir, which is relative to the current directory.
func Find(dir string) (Place, error) {
	dir, err := physical(dir)
	if err != nil {
		return Place{}, err
	}
	place := Place{Dir: dir, Session: cmp.Or(os.Getenv("STAGEFS_SESSION"), control.DefaultSession)}
	if socket := os.Getenv("STAGEFS_SOCKET"); socket != "" {
		return place.inRun(socket)
	}
	states, err := statesDir()
	if err != nil {
		return Place{}, err
	}
	if view, found, err := findView(states, dir); found || err != nil {
		return view, err
	}
	place.Top = cmp.Or(projectAround(states, dir), dir)
	place.Workspace = in(states, place.Top)
	return place, place.Check()
}

func (p Place) inRun(socket string) (Place, error) {
	p.RunSocket = socket
	p.Root = filepath.Clean(cmp.Or(os.Getenv("STAGEFS_WORKSPACE"), p.Dir))
	p.Top = p.Root
	if mount := os.Getenv("STAGEFS_MOUNT"); mount != "" && Contains(mount, p.Dir) {
		p.Top = mount
	}
	if Contains(p.Top, p.Dir) || inOtherRoot(p.Dir) {
		return p, nil
	}
	// A command that was meant for another project must not act on this one.
	states, _ := statesDir()
	if other := projectAround(states, p.Dir); other != "" {
		return p, control.NewError(control.Rejected,
			fmt.Sprintf("this process runs in a view of %s, and cannot reach the workspace %s", p.Root, other),
			"Leave this run or stagefs shell first.")
	}
	return p, nil
}

// inOtherRoot reports whether a run has dir staged beside its project. Such a root is a part of a view.
func inOtherRoot(dir string) bool {
	views, _ := Views()
	return slices.ContainsFunc(views, func(view *mountinfo.Info) bool { return view.Root != "/" && Contains(view.Mountpoint, dir) })
}

// projectAround returns the git top level around dir, else the nearest known workspace, else "".
// A home that is a repository of dotfiles has no claim on a directory that it ignores.
func projectAround(states, dir string) string {
	top, found := nearest(dir, isGitTopLevel)
	if found && !homeIgnores(top, dir) {
		return top
	}
	known, _ := nearest(dir, func(dir string) bool { return in(states, dir).isKnown() })
	if found && Contains(known, top) {
		return ""
	}
	return known
}

// homeIgnores reports whether top is the home, and its repository ignores dir.
func homeIgnores(top, dir string) bool {
	if home := os.Getenv("HOME"); top == dir || !filepath.IsAbs(home) || top != Resolve(home) {
		return false
	}
	git := exec.Command("git", "-c", "core.fsmonitor=", "--git-dir", ".git", "--work-tree", ".", "check-ignore", "--quiet", "--", "."+dir[len(top):])
	git.Dir = top
	return git.Run() == nil
}

func isGitTopLevel(dir string) bool {
	// In a linked worktree or a submodule, .git is a file.
	_, err := os.Lstat(filepath.Join(dir, ".git", "HEAD"))
	return err == nil || errors.Is(err, syscall.ENOTDIR)
}

// physical makes dir absolute and follows its links, also inside a dead mount.
func physical(dir string) (string, error) {
	if !filepath.IsAbs(dir) {
		current, err := syscall.Getwd()
		if err != nil {
			return "", control.NewError(control.Failed, "the current directory has been removed or unmounted",
				"Change to the project's directory, or name it with -C.")
		}
		// Not Join: it would drop "link/.." without following the link.
		dir = current + "/" + dir
	}
	dir = Resolve(dir)
	if _, err := os.Stat(dir + "/"); err != nil && !errors.Is(err, syscall.ENOTCONN) {
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
		return "", control.NewError(control.NotFound, fmt.Sprintf("cannot work in %s: %v", dir, err), "")
	}
	return dir, nil
}

// Absolute returns a path from the command line as an absolute one, with its links followed.
func (p Place) Absolute(argument string) string {
	if !filepath.IsAbs(argument) {
		argument = p.Dir + "/" + argument
	}
	return Resolve(argument)
}

// Relative turns a path from the command line into one relative to the workspace. Links are
// followed only on the way to the workspace: inside it, the view may differ from what is on disk.
func (p Place) Relative(argument string) (string, error) {
	if argument == "" {
		return "", control.NewError(control.Invalid, "an empty string is not a path", "Use . for the current directory.")
	}
	path := filepath.Clean(argument)
	if !filepath.IsAbs(path) {
		path = filepath.Join(p.Dir, path)
	}
	names := strings.Split(path, "/")
	for i := range names {
		reached := Resolve("/" + filepath.Join(names[:i+1]...))
		for _, top := range []string{p.Top, p.Root} {
			if Contains(top, reached) {
				return filepath.Rel(top, filepath.Join(reached, filepath.Join(names[i+1:]...)))
			}
		}
	}
	return "", control.NewError(control.Invalid,
		fmt.Sprintf("%s is outside the workspace %s", control.Path(argument).Display(), p.Root), "")
}
