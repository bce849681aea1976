package repo

import (
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"stagefs/overlaystore"
)

// Roots is a list of other roots that only grows. The zero Roots is empty, and so is a nil one.
type Roots struct {
	list atomic.Pointer[[]overlaystore.Root]
}

// Add adds a root. Calls must take turns.
func (r *Roots) Add(root overlaystore.Root) {
	if all := r.all(); !slices.Contains(all, root) {
		r.list.Store(new(append(slices.Clip(all), root)))
	}
}

func (r *Roots) all() []overlaystore.Root {
	if r == nil || r.list.Load() == nil {
		return nil
	}
	return *r.list.Load()
}

// With returns the workspace as a session with these roots has it: Rel counts them as inside.
func (w Workspace) With(roots []overlaystore.Root) Workspace {
	w.inside = &Roots{}
	w.inside.list.Store(&roots)
	return w
}

// WithAnyRoot is With for the roots of all sessions.
func (w Workspace) WithAnyRoot() Workspace {
	w.inside = w.Known
	return w
}

// With returns the indexes of a session with these roots.
func (c *Indexes) With(roots []overlaystore.Root) *Indexes {
	if len(roots) == 0 {
		return c
	}
	return &Indexes{Workspace: c.Workspace.With(roots), keeper: c}
}

// Outside reports whether a path leads out of the workspace.
func Outside(name string) bool { return name == ".." || strings.HasPrefix(name, "../") }

// AboveWorkspace reports whether a path only leads up. A repository there has no say in any root.
func AboveWorkspace(dir string) bool { return path.Base(dir) == ".." }

// inRoot returns the path of a file in the innermost root that has it.
func (w Workspace) inRoot(abs string) (rel string, found bool) {
	longest := 0
	for _, root := range w.inside.all() {
		if below, inside := (Workspace{Root: root.Dir}).Rel(abs); inside && len(root.Dir) > longest {
			rel, found, longest = path.Join(root.Path, below), true, len(root.Dir)
		}
	}
	return rel, found
}

// HoldsWorkTree is Rel for a work tree. One that lies in a bare repository is not staged as such.
func (w Workspace) HoldsWorkTree(abs string) (string, bool) {
	dir, inside := w.Rel(abs)
	_, _, inGit := SplitAtGit(dir)
	return dir, inside && (!inGit || !Outside(dir))
}

// Real returns the top of the real tree, through which the other roots can be read too.
func (w Workspace) Real() Dir { return Dir{Tree: realTree{w}, Path: "."} }

type realTree struct{ Workspace }

func (t realTree) at(name string) DiskTree { return DiskTree(t.Abs(filepath.Clean(name))) }

func (t realTree) Lstat(name string) (fs.FileInfo, error)      { return t.at(name).Lstat(".") }
func (t realTree) ReadDir(name string) ([]fs.FileInfo, error)  { return t.at(name).ReadDir(".") }
func (t realTree) Open(name string) (overlaystore.File, error) { return t.at(name).Open(".") }
func (t realTree) Readlink(name string) (string, error)        { return t.at(name).Readlink(".") }
