package lower

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/realtree"
	"stagefs/overlaystore/internal/relpath"
)

// Anchors is a Tree with directories that a session must leave where they are.
type Anchors interface {
	Anchored(path string) bool
}

// Rooted is Live with one session's other roots. The top has an entry "..", in which there are only
// the roots and the directories on the way to them. So each file has the path that people know it by.
type Rooted struct {
	Live
	roots atomic.Pointer[[]realtree.Root]
}

// SetRoots is given roots that the real tree can reach.
func (r *Rooted) SetRoots(roots []realtree.Root) { r.roots.Store(&roots) }

// Roots returns what SetRoots was given.
func (r *Rooted) Roots() []realtree.Root {
	if roots := r.roots.Load(); roots != nil {
		return *roots
	}
	return nil
}

// DoorPrefix starts each name that Door returns.
const DoorPrefix = ".stagefs-root-"

// Door returns the name by which the top of a mount leads to a root: the kernel keeps ".." to itself.
func Door(root realtree.Root) string {
	return fmt.Sprintf("%s%.8x", DoorPrefix, sha256.Sum256([]byte(root.Path)))
}

// RootOf returns the outermost root that holds a path, and the path in it.
func RootOf(roots []realtree.Root, path string) (root realtree.Root, below string, found bool) {
	for _, candidate := range roots {
		if rest, inside := relpath.Below(candidate.Path, path); inside && (!found || len(candidate.Path) < len(root.Path)) {
			root, below, found = candidate, rest, true
		}
	}
	return root, below, found
}

// Anchored implements Anchors: the top of a root, and all that leads there.
func (r *Rooted) Anchored(path string) bool {
	return relpath.Outside(path) && slices.ContainsFunc(r.Roots(), func(root realtree.Root) bool {
		_, leadsThere := relpath.Below(path, root.Path)
		return leadsThere
	})
}

// isWhole reports whether a directory has all of its real entries.
func (r *Rooted) isWhole(path string) bool {
	if !relpath.Outside(path) {
		return true
	}
	_, _, inRoot := RootOf(r.Roots(), path)
	return inRoot
}

func (r *Rooted) has(path string) bool { return r.isWhole(path) || r.Anchored(path) }

// ways returns the entries of a directory that lead to a root.
func (r *Rooted) ways(dir string) (entries []realtree.Entry) {
	for _, root := range r.Roots() {
		below, leadsThere := relpath.Below(dir, root.Path)
		name, _, _ := strings.Cut(below, "/")
		if !leadsThere || slices.ContainsFunc(entries, func(entry realtree.Entry) bool { return entry.Name == name }) {
			continue
		}
		if stat, _ := r.Live.Lstat(relpath.Join(dir, name)); stat.IsDir() {
			entries = append(entries, realtree.Entry{Name: name, Stat: stat})
		}
	}
	slices.SortFunc(entries, func(a, b realtree.Entry) int { return strings.Compare(a.Name, b.Name) })
	return entries
}

// Visit implements Tree.
func (r *Rooted) Visit(path string, by Visitor, list bool) (Visit, error) {
	if !r.has(path) {
		return Visit{}, unix.ENOENT
	}
	whole := r.isWhole(path)
	visit, err := r.Live.Visit(path, by, list && whole)
	if !whole && err == unix.EACCES {
		err = nil // it is enough that one can pass through
	}
	if err == nil && list && (!whole || path == relpath.Top) {
		visit.Entries = append(visit.Entries, r.ways(path)...)
	}
	return visit, err
}

// Lstat implements Files.
func (r *Rooted) Lstat(path string) (realtree.Stat, error) {
	if !r.has(path) {
		return realtree.Stat{}, nil
	}
	return r.Live.Lstat(path)
}

// List implements Files. It leaves ".." out of the top, so that a walk stays in the project.
func (r *Rooted) List(path string) ([]realtree.Entry, error) {
	if !r.isWhole(path) {
		return r.ways(path), nil
	}
	return r.Live.List(path)
}

// Walk implements Files.
func (r *Rooted) Walk(path string, visit func(path string, stat realtree.Stat) error) error {
	return realtree.Walk(r, path, visit)
}

// OpenRegular implements Files.
func (r *Rooted) OpenRegular(path string) (int, realtree.Stat, error) {
	if !r.has(path) {
		return -1, realtree.Stat{}, unix.ENOENT
	}
	return r.Live.OpenRegular(path)
}

// HardLinks implements Files.
func (r *Rooted) HardLinks() map[uint64][]string {
	tops, roots := []string{relpath.Top}, r.Roots()
	for _, root := range roots {
		if outermost, _, _ := RootOf(roots, root.Path); outermost == root {
			tops = append(tops, root.Path)
		}
	}
	return r.HardLinksBelow(tops)
}
