package overlaystore

import (
	"io/fs"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/lower"
	"stagefs/overlaystore/internal/realtree"
	"stagefs/overlaystore/internal/relpath"
	"stagefs/overlaystore/internal/view"
)

// viewTree is a live view as a Tree.
type viewTree struct{ *view.View }

// ReadDir leaves out the way to the other roots, so that a walk from the top stays in the project.
func (t viewTree) ReadDir(path string) ([]fs.FileInfo, error) {
	infos, err := t.View.ReadDir(path)
	return slices.DeleteFunc(infos, func(info fs.FileInfo) bool { return info.Name() == relpath.Up }), err
}

func (t viewTree) Open(path string) (File, error) {
	file, err := t.OpenFile(path)
	if err != nil {
		return nil, err
	}
	return file, nil
}

// unmovedTree is a view addressed by real paths, so that a repository is found where the real tree
// has it even if the session has moved its directory.
type unmovedTree struct {
	Tree
	mu      sync.Mutex // guards mapping, which caches
	mapping *layer.Mapping
}

func (t *unmovedTree) inView(path string) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.mapping.ViewDir(path)
}

func (t *unmovedTree) Lstat(path string) (fs.FileInfo, error) { return t.Tree.Lstat(t.inView(path)) }
func (t *unmovedTree) Open(path string) (File, error)         { return t.Tree.Open(t.inView(path)) }
func (t *unmovedTree) Readlink(path string) (string, error)   { return t.Tree.Readlink(t.inView(path)) }
func (t *unmovedTree) ReadDir(path string) ([]fs.FileInfo, error) {
	return t.Tree.ReadDir(t.inView(path))
}

// pinnedTree is the real tree, with the pinned parts of its repositories as they were then.
type pinnedTree struct {
	session *Session
	pinned  map[string]*layer.Base
}

func newPinnedTree(session *Session, l *layer.Layer) pinnedTree {
	t := pinnedTree{session, map[string]*layer.Base{}}
	for path, base := range l.Bases {
		// A configuration file is judged by what the session changed in it, whatever the owner has since.
		if base.Pinned || base.Kept && relpath.InGit(path) && isGitConfig(path) {
			t.pinned[path] = base
		}
	}
	return t
}

func isGitConfig(path string) bool {
	_, name := relpath.Split(path)
	return name == "config" || name == "config.worktree"
}

// frozen returns what a path held when it was pinned, and whether it was.
func (t pinnedTree) frozen(path string) (*layer.Base, bool) {
	for above := range relpath.Upward(path) {
		if t.pinned[above] != nil {
			return t.pinned[path], true
		}
	}
	return nil, false
}

func pathError(operation, path string, err error) error {
	if realtree.Absent(err) {
		err = unix.ENOENT
	}
	return &fs.PathError{Op: operation, Path: path, Err: err}
}

func (t pinnedTree) Lstat(path string) (fs.FileInfo, error) {
	base, frozen := t.frozen(path)
	if !frozen {
		stat, err := t.session.view.Real.Lstat(path)
		if err != nil {
			return nil, pathError("lstat", path, err)
		}
		base = &layer.Base{Meta: layer.MetaOf(stat), Identity: stat.Identity}
	}
	if !base.Exists() {
		return nil, pathError("lstat", path, unix.ENOENT)
	}
	return view.InfoOf(path, base.Mode, base.Size, base.Mtime), nil
}

func (t pinnedTree) ReadDir(path string) ([]fs.FileInfo, error) {
	var infos []fs.FileInfo
	if base, frozen := t.frozen(path); frozen && !base.Exists() {
		return nil, pathError("readdir", path, unix.ENOENT)
	} else if !frozen {
		entries, err := t.session.view.Real.List(path)
		if err != nil {
			return nil, pathError("readdir", path, err)
		}
		for _, entry := range entries {
			if t.pinned[relpath.Join(path, entry.Name)] == nil {
				infos = append(infos, view.InfoOf(entry.Name, entry.Mode, entry.Size, entry.Mtime))
			}
		}
	}
	for pinned, base := range t.pinned {
		if relpath.Dir(pinned) == path && base.Exists() {
			infos = append(infos, view.InfoOf(pinned, base.Mode, base.Size, base.Mtime))
		}
	}
	slices.SortFunc(infos, func(a, b fs.FileInfo) int { return strings.Compare(a.Name(), b.Name()) })
	return infos, nil
}

func (t pinnedTree) Open(path string) (File, error) {
	base, frozen := t.frozen(path)
	switch {
	case !frozen:
		return openIn(t.session.view.Real, path)
	case !base.Exists():
		return nil, pathError("open", path, unix.ENOENT)
	case !base.IsRegular():
		return nil, pathError("open", path, unix.EISDIR)
	}
	return t.session.store.openBody(base.Hash, base.Size)
}

func (t pinnedTree) Readlink(path string) (string, error) {
	base, frozen := t.frozen(path)
	if !frozen {
		return t.session.view.Real.Readlink(path)
	}
	if !base.Exists() {
		return "", pathError("readlink", path, unix.ENOENT)
	}
	return base.Target, nil
}

func openIn(tree lower.Files, path string) (File, error) {
	fd, stat, err := tree.OpenRegular(path)
	if err != nil {
		return nil, pathError("open", path, err)
	}
	return view.NewReader(bodies.Plain(fd), stat.Size, func() { realtree.Release(fd) }), nil
}

func (s *Store) openBody(hash bodies.Hash, size int64) (File, error) {
	content, err := s.shared.Bodies.Open(hash)
	if err != nil {
		return nil, s.explain(err)
	}
	return view.NewReader(content, size, func() { _ = content.Close() }), nil
}
