// Package layer describes a session's changes as plain data, and computes with them.
//
// A Layer is two maps: the session's own files by their path in the view, and the bases by their
// real path. A base masks the real file, so a base with no file over it is a deletion. The two
// kinds of path differ only below a moved directory; a Mapping converts between them, and Slots
// pairs each file with the base under it.
//
// Records and bases in a layer are shared between copies. Replace them; never change them.
package layer

import (
	"maps"
	"slices"

	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/relpath"
)

// Layer is the changes of a session at one moment.
type Layer struct {
	// Nodes is keyed by path in the view. The names of a hard link share a pointer. It may have
	// waypoints: real directories, in place and unchanged, that only lead to a change.
	Nodes map[string]*Record
	// Bases is keyed by real path.
	Bases map[string]*Base
	// Abridged has the directories in which a snapshot of a part of the session leaves something out.
	Abridged relpath.Set
}

// New returns an empty layer.
func New() *Layer { return &Layer{Nodes: map[string]*Record{}, Bases: map[string]*Base{}} }

// Clone returns a copy that shares the records and bases.
func (l *Layer) Clone() *Layer {
	return &Layer{Nodes: maps.Clone(l.Nodes), Bases: maps.Clone(l.Bases), Abridged: l.Abridged}
}

// Paths returns the paths of the nodes, parents first.
func (l *Layer) Paths() []string { return slices.SortedFunc(maps.Keys(l.Nodes), relpath.Compare) }

// Add puts a slot's node and base in the layer.
func (l *Layer) Add(slot *Slot) {
	if slot.Node != nil {
		l.Nodes[slot.Path] = slot.Node
	}
	if slot.Base != nil {
		l.Bases[slot.Real] = slot.Base
	}
}

// Remove takes a slot's node and base out of the layer.
func (l *Layer) Remove(slot *Slot) {
	if slot.Node != nil {
		delete(l.Nodes, slot.Path)
	}
	if slot.Base != nil {
		delete(l.Bases, slot.Real)
	}
}

// Rewrite replaces each record by the result of change, if that is not nil. Hard links stay shared.
func (l *Layer) Rewrite(change func(*Record) *Record) {
	changed := map[*Record]*Record{}
	for path, record := range l.Nodes {
		next, seen := changed[record]
		if !seen {
			if next = change(record); next != nil {
				changed[record] = next
			}
		}
		if next != nil {
			l.Nodes[path] = next
		}
	}
}

// MarkBodies adds the bodies that the layer needs.
func (l *Layer) MarkBodies(used map[bodies.Hash]bool) {
	for _, record := range l.Nodes {
		record.MarkBodies(used)
	}
	for _, base := range l.Bases {
		if base.Kept {
			used[base.Hash] = true
		}
	}
}

// Normalize makes the layer a tree after slots were added or removed: every change gets the
// directories that lead to it, and waypoints and soft records that have lost
// their place go. It returns a path that cannot be
// made to fit, or "".
func (l *Layer) Normalize() (misfit string) {
	needed := relpath.Set{relpath.Top: true}
	for dir := range l.Abridged {
		needed.AddUpward(dir)
	}
	var waypoints []string
	homes, mapping := map[string]bool{}, l.Mapping()
	// A real directory that the owner has removed may have given its place to a file, with no base to say so.
	inSight := func(slot *Slot) bool {
		return slot.Real != "" && !slot.Buried && mapping.shows(relpath.Dir(slot.Real)) && !l.UnderFile(slot.Path)
	}
	for _, slot := range l.Slots() {
		if slot.Node != nil && slot.Node.IsDir() && slot.Node.Origin != "" {
			if homes[slot.Node.Origin] && !slot.Waypoint() {
				return slot.Path
			}
			homes[slot.Node.Origin] = true
		}
		switch {
		case slot.Waypoint():
			waypoints = append(waypoints, slot.Path)
		case slot.Node != nil && slot.Node.Soft && (slot.Base != nil || !inSight(slot)):
			delete(l.Nodes, slot.Path)
		case slot.Node != nil, inSight(slot):
			needed.AddAbove(slot.Path)
		}
	}
	for _, path := range waypoints {
		if !needed[path] {
			delete(l.Nodes, path)
		}
	}
	for _, dir := range slices.SortedFunc(maps.Keys(needed), relpath.Compare) {
		if record := l.Nodes[dir]; record != nil && !record.Soft {
			if !record.IsDir() {
				return dir
			}
			continue
		}
		l.Nodes[dir] = l.leadingDir(dir)
	}
	return ""
}

// leadingDir makes the directory for a path whose parent is in the layer already. Its attributes
// are filled in when the layer is installed.
func (l *Layer) leadingDir(path string) *Record {
	record := &Record{Meta: Meta{Mode: unix.S_IFDIR | 0o755}}
	dir, name := relpath.Split(path)
	if path == relpath.Top {
		record.Origin = relpath.Top
	} else if parent := l.Nodes[dir].Origin; parent != "" && l.Bases[relpath.Join(parent, name)] == nil {
		record.Origin = relpath.Join(parent, name)
	}
	return record
}

// Relocate follows directories that were moved in the real tree: it rewrites every real path by
// the longest of the moves' keys that it lies below.
func (l *Layer) Relocate(moves map[string]string) {
	if len(moves) == 0 {
		return
	}
	bases := make(map[string]*Base, len(l.Bases))
	for path, base := range l.Bases {
		bases[Relocated(path, moves)] = base
	}
	l.Bases = bases
	l.Rewrite(func(record *Record) *Record {
		if record.Origin == "" {
			return nil
		}
		moved := *record
		moved.Origin = Relocated(record.Origin, moves)
		return &moved
	})
}

// Relocated returns where a real path is after the moves.
func Relocated(path string, moves map[string]string) string {
	for from := range relpath.Upward(path) {
		if to, moved := moves[from]; moved {
			rest, _ := relpath.Below(from, path)
			return relpath.Join(to, rest)
		}
	}
	return path
}

// UnderFile reports whether something other than a directory stands above a path of the view.
func (l *Layer) UnderFile(path string) bool {
	for above := range relpath.Above(path) {
		if record := l.Nodes[above]; record != nil && !record.IsDir() {
			return true
		}
	}
	return false
}
