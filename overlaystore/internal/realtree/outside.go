package realtree

import (
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/relpath"
)

// Root is a directory outside the workspace that a session stages too.
type Root struct {
	// Path names it from the workspace, as in "../client". Dir is absolute, and holds no symbolic link.
	Path, Dir string
	// Git marks a git directory whose work tree lies elsewhere. Its Path always has a ".git" component:
	// where Dir has none, as in a bare repository, one is added at the end.
	Git bool
}

// Reach lets paths lead into a root, and to the directories on the way there. Calls must take turns.
func (t *Tree) Reach(root Root) {
	if known := t.reached(); !slices.Contains(known, root) {
		t.roots.Store(new(append(slices.Clip(known), root)))
	}
}

func (t *Tree) reached() []Root {
	if roots := t.roots.Load(); roots != nil {
		return *roots
	}
	return nil
}

// locate returns the absolute path of one outside the workspace.
func (t *Tree) locate(path string) (string, error) {
	if !relpath.Valid(path) {
		return "", unix.ENOENT
	}
	onTheWay := false
	for _, root := range t.reached() {
		if below, inside := relpath.Below(root.Path, path); inside {
			return filepath.Join(root.Dir, below), nil
		}
		_, leadsThere := relpath.Below(path, root.Path)
		onTheWay = onTheWay || leadsThere
	}
	if !onTheWay {
		return "", unix.ENOENT
	}
	return filepath.Join(t.path, path), nil
}

// openAbsolute starts from the top of the machine each time, so it follows a root that is replaced.
func openAbsolute(path string, flags int, mode uint32) (int, error) {
	top, err := openTop("/")
	if err != nil {
		return -1, err
	}
	defer Release(top)
	return openLong(top, "."+path, flags, mode, 0)
}

func (t *Tree) atOutside(path string, use func(dir int, name string) error) error {
	absolute, err := t.locate(path)
	if err != nil {
		return err
	}
	dir, err := openAbsolute(filepath.Dir(absolute), unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer Release(dir)
	if absolute == "/" {
		return use(dir, ".")
	}
	return use(dir, filepath.Base(absolute))
}
