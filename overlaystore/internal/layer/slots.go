package layer

import (
	"slices"

	"stagefs/overlaystore/internal/relpath"
)

// Slot is one name in one directory: what the real tree had there, and what the session has.
type Slot struct {
	// Path is in the view.
	Path string
	// Real is where that name is in the real tree. It is empty inside a new directory that stands
	// where a real one was moved away.
	Real string
	// Either may be nil.
	Base *Base
	Node *Record
	// Vacated says that the base is a directory which was moved elsewhere, not deleted.
	Vacated bool
	// Buried says that the base lay in a deleted directory, where a moved one now stands. Another
	// slot may have the same Path.
	Buried bool
}

// Moved reports whether the node is a real directory that came from elsewhere.
func (s *Slot) Moved() bool {
	return s.Node != nil && s.Node.IsDir() && s.Node.Origin != "" && s.Node.Origin != s.Real
}

// Waypoint reports whether the slot is a real directory that only leads to changes.
func (s *Slot) Waypoint() bool {
	return s.Base == nil && s.Node != nil && s.Node.IsDir() && s.Node.Origin != "" && s.Node.Origin == s.Real
}

// Inert reports whether the slot is no change, whatever its content.
func (s *Slot) Inert() bool {
	return s.Waypoint() || s.Node == nil && !s.Base.Exists() || s.Node != nil && s.Node.Soft
}

// Old returns the file that the slot replaces or deletes, or nil.
func (s *Slot) Old() *Base {
	if s.Vacated || !s.Base.Exists() {
		return nil
	}
	return s.Base
}

// IsDir reports whether the slot holds a directory or, if it holds nothing, did.
func (s *Slot) IsDir() bool {
	if s.Node != nil {
		return s.Node.IsDir()
	}
	return s.Base.IsDir()
}

// Mapping converts between real paths and those of the view. It is valid while the layer's
// directories stay as they are.
type Mapping struct {
	layer *Layer
	// homes maps each real directory that the layer holds to its path in the view.
	homes            map[string]string
	realDirs, inView map[string]string
}

// Mapping returns the layer's mapping.
func (l *Layer) Mapping() *Mapping {
	m := &Mapping{
		layer: l, homes: map[string]string{},
		realDirs: map[string]string{relpath.Top: relpath.Top}, inView: map[string]string{relpath.Top: relpath.Top},
	}
	for path, record := range l.Nodes {
		// Only a directory with a base can have moved.
		if record.IsDir() && record.Origin != "" && l.Bases[record.Origin] != nil {
			m.homes[record.Origin] = path
		}
	}
	return m
}

// Real returns the real path of a name in the view; "" if it has none.
func (m *Mapping) Real(path string) string {
	if len(m.homes) == 0 || path == relpath.Top {
		return path
	}
	dir, name := relpath.Split(path)
	if dir = m.RealDir(dir); dir == "" {
		return ""
	}
	return relpath.Join(dir, name)
}

// RealDir returns the real directory whose names a directory of the view has; "" if there is none.
func (m *Mapping) RealDir(dir string) string {
	found, known := m.realDirs[dir]
	if known {
		return found
	}
	if record := m.layer.Nodes[dir]; record != nil && record.IsDir() && m.homes[record.Origin] == dir {
		found = record.Origin
	} else if found = m.Real(dir); m.homes[found] != "" {
		found = ""
	}
	m.realDirs[dir] = found
	return found
}

// View returns where a real name is in the view, or would be had it not been changed.
func (m *Mapping) View(path string) string {
	if len(m.homes) == 0 || path == relpath.Top {
		return path
	}
	dir, name := relpath.Split(path)
	return relpath.Join(m.ViewDir(dir), name)
}

// ViewDir returns the directory of the view that has the names of a real one.
func (m *Mapping) ViewDir(dir string) string {
	found, known := m.inView[dir]
	if !known {
		if found = m.homes[dir]; found == "" {
			found = m.View(dir)
		}
		m.inView[dir] = found
	}
	return found
}

// shows reports whether a real directory is in the view, neither deleted nor replaced.
func (m *Mapping) shows(dir string) bool {
	for above := range relpath.Upward(dir) {
		if m.layer.Bases[above] != nil {
			return m.homes[above] != ""
		}
	}
	return true
}

// Slots pairs the nodes with the bases, parents first.
func (l *Layer) Slots() []*Slot {
	m := l.Mapping()
	slots := make([]*Slot, 0, len(l.Nodes)+len(l.Bases)/2)
	for path, record := range l.Nodes {
		slot := &Slot{Path: path, Real: m.Real(path), Node: record}
		slot.Base = l.Bases[slot.Real]
		slot.Vacated = m.homes[slot.Real] != "" && m.homes[slot.Real] != path
		slots = append(slots, slot)
	}
	for realPath, base := range l.Bases {
		path := m.View(realPath)
		if buried := m.Real(path) != realPath; buried || l.Nodes[path] == nil {
			slots = append(slots, &Slot{Path: path, Real: realPath, Base: base, Vacated: m.homes[realPath] != "", Buried: buried})
		}
	}
	slices.SortFunc(slots, func(a, b *Slot) int {
		if a.Path == b.Path {
			return relpath.Compare(a.Real, b.Real)
		}
		return relpath.Compare(a.Path, b.Path)
	})
	return slots
}
