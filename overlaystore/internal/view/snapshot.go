package view

import (
	"maps"

	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/relpath"
)

// Snapshot returns the session's changes and their revision. Working files are not sealed, so their
// content is still moving.
func (v *View) Snapshot() (*layer.Layer, uint64) {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.snapshotAll(false), v.revision.Load()
}

func (v *View) snapshotAll(forSurvey bool) *layer.Layer {
	count := 0
	for _, n := range v.nodes {
		if n.staged {
			count += len(n.links)
		}
	}
	s := newSnapshot(count, len(v.bases), forSurvey)
	maps.Copy(s.Bases, v.bases)
	v.eachStaged(relpath.Top, v.root, s.add)
	return s.Layer
}

// snapshot is a layer that is being copied from the view.
type snapshot struct {
	*layer.Layer
	linked map[*node]*layer.Record
	// forSurvey says that later Changes count from this snapshot.
	forSurvey bool
}

func newSnapshot(nodes, bases int, forSurvey bool) snapshot {
	l := &layer.Layer{Nodes: make(map[string]*layer.Record, nodes), Bases: make(map[string]*layer.Base, bases)}
	return snapshot{l, map[*node]*layer.Record{}, forSurvey}
}

func (s snapshot) add(path string, n *node) {
	record := s.linked[n]
	if record == nil {
		record = new(n.Record)
		if len(n.links) > 1 {
			s.linked[n] = record
		}
	}
	s.Nodes[path] = record
	if n.dir != nil && s.forSurvey {
		n.dir.surveyedOrigin = n.Origin
	}
}

// eachStaged visits every staged name, parents first.
func (v *View) eachStaged(path string, n *node, visit func(path string, n *node)) {
	if !n.staged {
		return
	}
	visit(path, n)
	if n.dir == nil {
		return
	}
	for name, e := range n.dir.entries {
		if e.node.staged {
			v.eachStaged(relpath.Join(path, name), e.node, visit)
		}
	}
}
