package steps

import (
	"maps"
	"slices"
	"time"

	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/lower"
	"stagefs/overlaystore/internal/realtree"
	"stagefs/overlaystore/internal/relpath"
)

// tree reads and edits the view that a layer would give, by path.
type tree struct {
	*layer.Layer
	real lower.Files
	// children has the names of the nodes in each directory; nil until it is needed.
	children map[string]map[string]bool
}

// realPath returns the real name behind a name of the view; "" if its directory shows no real one.
func (t *tree) realPath(path string) string {
	if path == relpath.Top {
		return path
	}
	dir, name := relpath.Split(path)
	if origin := t.originOf(dir); origin != "" {
		return relpath.Join(origin, name)
	}
	return ""
}

// originOf returns the real directory whose names a directory shows, or "".
func (t *tree) originOf(dir string) string {
	if record := t.Nodes[dir]; record != nil && record.IsDir() {
		return record.Origin
	} else if record != nil {
		return ""
	}
	if path := t.realPath(dir); t.Bases[path] == nil {
		return path
	}
	return ""
}

// isMoved reports whether a path has the node of a real directory from elsewhere.
func (t *tree) isMoved(path string) bool {
	record := t.Nodes[path]
	return record != nil && record.IsDir() && record.Origin != "" && record.Origin != t.realPath(path)
}

// showsReal reports whether the session has no file of its own at a path.
func (t *tree) showsReal(path string) bool {
	record := t.Nodes[path]
	if record == nil || record.Soft && record.Borrowed {
		return true
	}
	isWaypoint := record.IsDir() && record.Origin != "" && t.Bases[record.Origin] == nil
	return isWaypoint && record.Origin == t.realPath(path)
}

// at returns what a path holds, as a change would describe it; nil for nothing.
func (t *tree) at(path string) *layer.Record {
	if !t.showsReal(path) {
		return described(t.Nodes[path])
	}
	realPath := t.realPath(path)
	if realPath == "" || t.Bases[realPath] != nil {
		return nil
	}
	if stat, _ := t.real.Lstat(realPath); stat.Exists() {
		return realRecord(t.real, realPath, stat)
	}
	if record := t.Nodes[path]; record != nil && record.IsDir() {
		return described(record) // the real one has just gone
	}
	return nil
}

// described keeps of a layer's record what a change has.
func described(node *layer.Record) *layer.Record {
	record := &layer.Record{Meta: node.Meta, Ino: node.Ino, Mtime: node.Mtime, Origin: node.Origin}
	switch {
	case !node.IsRegular():
		record.Size = int64(len(node.Target))
	case node.Borrowed:
		record.Size, record.Borrowed, record.Seen = node.Size, true, node.Seen
	case node.Work == 0:
		record.Size, record.Body = node.Size, node.Body
	default:
		record.Size = node.Size
	}
	return record
}

// baseRecord describes a base as a change would; nil if it is of no file.
func baseRecord(path string, base *layer.Base) *layer.Record {
	if !base.Exists() {
		return nil
	}
	record := &layer.Record{Meta: base.Meta, Ino: base.Ino, Mtime: base.Mtime, Origin: path, Size: int64(len(base.Target))}
	if base.IsRegular() {
		if record.Size, record.Seen, record.Borrowed = base.Size, base.Identity, !base.Kept; base.Kept {
			record.Body = base.Hash
		}
	}
	return record
}

// names lists a directory.
func (t *tree) names(dir string) []string {
	if t.children == nil {
		t.children = map[string]map[string]bool{}
		for path := range t.Nodes {
			t.index(path)
		}
	}
	names := slices.Collect(maps.Keys(t.children[dir]))
	origin := t.originOf(dir)
	if origin == "" {
		return names
	}
	entries, _ := t.real.List(origin) // one that has gone has no names
	for _, entry := range entries {
		if !t.children[dir][entry.Name] && t.Bases[relpath.Join(origin, entry.Name)] == nil && !realtree.IsTemp(entry.Name) {
			names = append(names, entry.Name)
		}
	}
	return names
}

func (t *tree) index(path string) {
	if t.children == nil || path == relpath.Top {
		return
	}
	dir, name := relpath.Split(path)
	if t.children[dir] == nil {
		t.children[dir] = map[string]bool{}
	}
	t.children[dir][name] = true
}

func (t *tree) setNode(path string, record *layer.Record) {
	t.Nodes[path] = record
	t.index(path)
}

func (t *tree) deleteNode(path string) {
	dir, name := relpath.Split(path)
	delete(t.Nodes, path)
	delete(t.children[dir], name)
}

// claim gives a real path its base, unless it has one or there is no such file.
func (t *tree) claim(realPath string) error {
	if realPath == "" || t.Bases[realPath] != nil {
		return nil
	}
	stat, err := t.real.Lstat(realPath)
	if err != nil || !stat.Exists() {
		return err
	}
	base, err := layer.BaseOf(t.real, realPath, stat)
	base.ChangedAt, t.Bases[realPath] = time.Now().UnixNano(), base
	return err
}

// remove takes away a file or an empty directory.
func (t *tree) remove(path string, current *layer.Record) (err error) {
	if current.IsDir() {
		err = t.claim(t.originOf(path))
	} else if t.showsReal(path) || t.Nodes[path].Soft {
		err = t.claim(t.realPath(path))
	}
	t.deleteNode(path)
	return err
}

// ownDir returns a copy of a directory's record that may be changed and moved.
func (t *tree) ownDir(path string, current *layer.Record) (*layer.Record, error) {
	record := t.Nodes[path]
	if t.showsReal(path) {
		record = installable(current)
	}
	return new(*record), t.claim(record.Origin)
}

// releaseDir lets a real directory follow the real tree again, if it is in its place and as it was.
func (t *tree) releaseDir(path string) {
	record := t.Nodes[path]
	if base := t.Bases[record.Origin]; base != nil && !base.Pinned && record.Origin == t.realPath(path) && base.Mode == record.Mode {
		delete(t.Bases, record.Origin)
	}
}

// moveDir moves a directory to a path that is free.
func (t *tree) moveDir(from, to string) error {
	record, err := t.ownDir(from, t.at(from))
	if err != nil {
		return err
	}
	moved := map[string]*layer.Record{to: record}
	t.deleteNode(from)
	for path, inner := range t.Nodes {
		if below, inside := relpath.Below(from, path); inside {
			moved[relpath.Join(to, below)] = inner
			t.deleteNode(path)
		}
	}
	for path, inner := range moved {
		t.setNode(path, inner)
	}
	t.releaseDir(to)
	return nil
}

// installable turns what a change describes into a record for a layer.
func installable(wanted *layer.Record) *layer.Record {
	const directorySize = 4096
	at := time.Now().UnixNano()
	record := &layer.Record{
		Meta: wanted.Meta, Ino: wanted.Ino, Size: wanted.Size, Body: wanted.Body, Origin: wanted.Origin,
		Atime: at, Mtime: wanted.Mtime, Ctime: at, ChangedAt: at,
	}
	if record.IsDir() {
		record.Size, record.Mtime = directorySize, at
	}
	return record
}
