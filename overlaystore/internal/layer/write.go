package layer

import (
	"maps"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/lower"
	"stagefs/overlaystore/internal/realtree"
	"stagefs/overlaystore/internal/relpath"
)

// Write edits the layer so that its view over a tree has each of files at its path, or no file where
// that is nil. Whatever is in the way goes, and so do the session's directories that are left empty.
// The layer must be normalized afterwards.
func (l *Layer) Write(under lower.Files, files map[string]*Record) error {
	w := writer{Layer: l, under: under, mapping: l.Mapping()}
	paths, emptied := slices.SortedFunc(maps.Keys(files), relpath.Compare), relpath.Set{}
	for _, path := range paths {
		if files[path] == nil && !w.showsDir(path) {
			if err := w.remove(path); err != nil {
				return err
			}
			emptied.AddAbove(path)
		}
	}
	for _, path := range paths {
		if files[path] == nil {
			continue
		}
		if err := w.makeDir(relpath.Dir(path)); err != nil {
			return err
		}
		if err := w.remove(path); err != nil {
			return err
		}
		l.Nodes[path] = files[path]
	}
	w.dropEmptied(emptied)
	return nil
}

type writer struct {
	*Layer
	under   lower.Files
	mapping *Mapping
}

// showing returns the file of the tree below that no base masks at a path; zero if there is none.
func (w *writer) showing(path string) (real string, stat realtree.Stat) {
	if real = w.mapping.Real(path); real != "" && w.Bases[real] == nil && w.mapping.shows(relpath.Dir(real)) {
		stat, _ = w.under.Lstat(real) // what cannot be looked at does not show
	}
	return real, stat
}

func (w *writer) showsDir(path string) bool {
	if node := w.Nodes[path]; node != nil {
		return node.IsDir()
	}
	_, stat := w.showing(path)
	return stat.IsDir()
}

// remove takes what is at a path out of the view, with all that lies below it.
func (w *writer) remove(path string) error {
	real, stat := w.showing(path)
	isDir := w.showsDir(path)
	if isDir {
		for inner, node := range w.Nodes {
			if _, inside := relpath.Below(path, inner); !inside {
				continue
			}
			if node.IsDir() && node.Origin != "" {
				if err := w.mask(node.Origin); err != nil {
					return err
				}
			}
			delete(w.Nodes, inner)
		}
		defer func() { w.mapping = w.Mapping() }()
	}
	if delete(w.Nodes, path); !stat.Exists() {
		return nil
	}
	return w.mask(real)
}

// mask gives a base to a real path and to all that shows below it.
func (w *writer) mask(top string) error {
	return w.under.Walk(top, func(path string, stat realtree.Stat) error {
		if w.Bases[path] != nil && path != top {
			return realtree.ErrSkip
		} else if w.Bases[path] != nil {
			return nil
		}
		base, err := BaseOf(w.under, path, stat)
		base.ChangedAt, w.Bases[path] = time.Now().UnixNano(), base
		return err
	})
}

func (w *writer) makeDir(path string) error {
	if path == relpath.Top || w.showsDir(path) {
		return nil
	}
	if err := w.makeDir(relpath.Dir(path)); err != nil {
		return err
	}
	if err := w.remove(path); err != nil {
		return err
	}
	// A deleted directory can show again: each file that went with it has a base of its own.
	real := w.mapping.Real(path)
	if base := w.Bases[real]; base.Exists() && base.IsDir() && w.mapping.homes[real] == "" && w.mapping.shows(relpath.Dir(real)) {
		delete(w.Bases, real)
	} else {
		w.Nodes[path] = &Record{Meta: Meta{Mode: unix.S_IFDIR | 0o755}}
	}
	return nil
}

// dropEmptied removes those of dirs that the session made or moved, and that now hold nothing.
func (w *writer) dropEmptied(dirs relpath.Set) {
	children := map[string]int{}
	for path := range w.Nodes {
		children[relpath.Dir(path)]++
	}
	for _, path := range slices.Backward(slices.SortedFunc(maps.Keys(dirs), relpath.Compare)) {
		node, real := w.Nodes[path], w.mapping.Real(path)
		if node == nil || !node.IsDir() || children[path] > 0 || node.Origin == real && real != "" {
			continue
		}
		if node.Origin != "" {
			entries, _ := w.under.List(node.Origin)
			if slices.ContainsFunc(entries, func(entry realtree.Entry) bool { return w.Bases[relpath.Join(node.Origin, entry.Name)] == nil }) {
				continue
			}
		}
		delete(w.Nodes, path)
		children[relpath.Dir(path)]--
	}
}
