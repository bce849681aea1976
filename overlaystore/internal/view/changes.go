package view

import (
	"slices"

	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/relpath"
)

// Changes says where a session may differ from what the last SnapshotChanges found.
type Changes struct {
	// Unknown says that it may differ anywhere. The other fields are then empty.
	Unknown bool
	// Paths has the names whose node or base has changed, or whose masked real file has.
	Paths []string
	// Trees has the directories that came, went or moved, or whose ignore rules have changed.
	Trees relpath.Set
	// NewOrigins has the directories that stayed in place, but got or lost their real one.
	NewOrigins relpath.Set
}

// changeLog collects the changes. It keeps nodes, since finding their paths would slow every request.
type changeLog struct {
	// complete is false while changes are not logged: at the start, and after too many.
	complete bool
	nodes    []*node
	names    []changedName
	// paths has the real paths of bases, and what an installation has changed.
	paths []string
}

type changedName struct {
	dir *node
	// name is relpath.Top for dir itself.
	name   string
	isTree bool
}

// logsChanges gives up a log that has outgrown the session, which is then quicker to survey whole.
func (v *View) logsChanges() bool {
	const slack = 4096
	log := &v.changes
	if log.complete && max(len(log.nodes), len(log.names), len(log.paths)) > len(v.nodes)+len(v.bases)+slack {
		v.restartChanges(false)
	}
	return log.complete
}

func (v *View) restartChanges(complete bool) {
	for _, n := range v.changes.nodes {
		n.logged = false
	}
	v.changes = changeLog{complete: complete}
}

func (v *View) logNode(n *node) {
	if n.staged && !n.logged && v.logsChanges() {
		n.logged = true
		v.changes.nodes = append(v.changes.nodes, n)
	}
}

func (v *View) logName(d *node, name string, isTree bool) {
	if v.logsChanges() {
		v.changes.names = append(v.changes.names, changedName{d, name, isTree})
	}
}

func (v *View) logPath(path string) {
	if v.logsChanges() {
		v.changes.paths = append(v.changes.paths, path)
	}
}

// logRules notes a change to a name, in the session or the real tree, that decides what is ignored in d.
func (v *View) logRules(d *node, name string) {
	if name != gitName && name != ".gitignore" {
		return
	}
	// A file is written in many pieces.
	change := changedName{d, relpath.Top, true}
	if last := len(v.changes.names) - 1; last < 0 || v.changes.names[last] != change {
		v.logName(change.dir, change.name, change.isTree)
	}
}

func (v *View) takeChanges() Changes {
	log := v.changes
	v.restartChanges(true)
	changes := Changes{Unknown: !log.complete, Paths: log.paths, Trees: relpath.Set{}, NewOrigins: relpath.Set{}}
	pathOf := dirPaths{}
	for _, changed := range log.names {
		// The removal of a directory is in the log too, and stands for all that was in it.
		if !changed.dir.named() {
			continue
		}
		if path := pathOf.name(changed.dir, changed.name); changed.isTree {
			changes.Trees[path] = true
		} else {
			changes.Paths = append(changes.Paths, path)
		}
	}
	for _, n := range log.nodes {
		for _, e := range n.links {
			changes.Paths = append(changes.Paths, pathOf.name(e.parent, e.name))
		}
		if n == v.root {
			changes.Paths = append(changes.Paths, relpath.Top)
		}
		if n.dir != nil && n.named() && n.Origin != n.dir.surveyedOrigin {
			changes.NewOrigins[n.path()] = true
		}
	}
	return changes
}

// dirPaths remembers the paths of directories while the view is locked.
type dirPaths map[*node]string

func (p dirPaths) name(d *node, name string) string {
	if p[d] == "" {
		p[d] = d.path()
	}
	return relpath.Join(p[d], name)
}

// SnapshotChanges is Snapshot for what has changed since its last call, and for the other paths that
// choose asks for, with the directories above them. choose is called with the view locked.
func (v *View) SnapshotChanges(choose func(Changes) (others []string, whole bool)) (*layer.Layer, uint64) {
	v.mu.Lock()
	defer v.mu.Unlock()
	changes := v.takeChanges()
	others, whole := choose(changes)
	if whole || changes.Unknown {
		return v.snapshotAll(true), v.revision.Load()
	}
	s := newSnapshot(len(others), 0, true)
	staged := stagedFinder{view: v, dirs: map[string]*node{}, found: s.add}
	for tree := range changes.Trees {
		outermost := tree == relpath.Top || !changes.Trees.Covers(relpath.Dir(tree))
		if n := staged.at(tree); n != nil && outermost {
			v.eachStaged(tree, n, s.add)
		}
		others = append(others, tree)
	}
	for _, path := range slices.Concat(others, changes.Paths) {
		if s.Nodes[path] == nil {
			staged.at(path)
		}
		if base := v.bases[path]; base != nil {
			s.Bases[path] = base
		}
	}
	return s.Layer, v.revision.Load()
}

// stagedFinder finds staged nodes by path, and tells found of each, and of the directories above it.
type stagedFinder struct {
	view  *View
	dirs  map[string]*node
	found func(path string, n *node)
}

func (f stagedFinder) at(path string) *node {
	n := f.view.root
	if path != relpath.Top {
		dir, name := relpath.Split(path)
		d, known := f.dirs[dir]
		if !known {
			d = f.at(dir)
			f.dirs[dir] = d
		}
		if d == nil || d.dir == nil || d.dir.entries[name] == nil {
			return nil
		}
		n = d.dir.entries[name].node
	}
	if !n.staged {
		return nil
	}
	f.found(path, n)
	return n
}

// Acknowledge takes out of the changes the files and bases that a layer has just as they are now, and
// returns their paths. A survey seals what it finds, and that should not make work for the next one.
func (v *View) Acknowledge(l *layer.Layer) (paths []string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	pathOf := dirPaths{}
	v.changes.nodes = slices.DeleteFunc(v.changes.nodes, func(n *node) bool {
		if n.dir != nil || len(n.links) != 1 {
			return false
		}
		path := pathOf.name(n.parent(), n.name())
		if record := l.Nodes[path]; record == nil || *record != n.Record {
			return false
		}
		n.logged, paths = false, append(paths, path)
		return true
	})
	v.changes.paths = slices.DeleteFunc(v.changes.paths, func(path string) bool {
		if base := v.bases[path]; base == nil || base != l.Bases[path] || !base.Hash.Known() {
			return false
		}
		paths = append(paths, path)
		return true
	})
	return paths
}
