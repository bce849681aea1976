package plan

import (
	"maps"

	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/lower"
	"stagefs/overlaystore/internal/relpath"
)

// Restored returns the session's layer with what the scope covers taken from saved.
func (sv *Survey) Restored(saved *Survey, sc Scope, spared func(*Item) bool, real lower.Files) *layer.Layer {
	wanted := saved.Layer.Clone()
	wanted.Normalize()
	if sc.Whole {
		next, then := saved.Layer.Clone(), wanted.Mapping()
		for _, it := range sv.Items {
			hasItsPlace := wanted.Nodes[it.Path] == nil || it.isNewDir() && saved.ByPath[it.Path] == nil
			if spared(it) && hasItsPlace && next.Bases[it.Real] == nil && !next.UnderFile(it.Path) && (!it.IsSoft() || then.Real(it.Path) == it.Real) {
				next.Add(it.Slot)
			}
		}
		return sv.WithMissingDirs(next, real)
	}

	// Where the two layers have the same real directory around a path, its slots can be exchanged.
	// That keeps renames and bases. The graft does the rest.
	bySlot, now, then := Scope{Named: maps.Clone(sc.Named)}, sv.Layer.Mapping(), wanted.Mapping()
	maps.DeleteFunc(bySlot.Named, func(path string, _ bool) bool { return now.Real(path) != then.Real(path) })
	next := sv.withSlotsOf(saved, bySlot, spared)
	if next.Normalize() != "" {
		next = sv.Layer.Clone()
	}
	Graft(next, wanted, real, sc.Named, func(path string) bool {
		it := sv.ByPath[path]
		return it != nil && !it.IsSoft() && spared(it)
	})
	return sv.WithMissingDirs(next, real)
}

// WithMissingDirs returns a layer's changes with the directories that its files need and the real
// tree lacks. They are changes too, which history and landing must know of.
func (sv *Survey) WithMissingDirs(l *layer.Layer, real lower.Files) *layer.Layer {
	l.Normalize()
	changes := NewSurvey(l).WithoutWaypoints()
	needed := relpath.Set{relpath.Top: true}
	for path, record := range changes.Nodes {
		if !record.Soft {
			needed.AddAbove(path)
		}
	}
	top, _ := real.Lstat(relpath.Top)
	for dir := range needed {
		record := l.Nodes[dir]
		if record == nil || changes.Nodes[dir] != nil {
			continue
		}
		if stat, _ := real.Lstat(record.Origin); stat.IsDir() {
			continue
		}
		made := new(*record)
		made.UID, made.GID = top.UID, top.GID
		if sv.ByPath[dir].isNewDir() {
			*made = *sv.ByPath[dir].Node
		}
		made.Origin, changes.Nodes[dir] = "", made
	}
	return changes
}

// withSlotsOf returns the session's layer with the slots that the scope covers taken from saved.
func (sv *Survey) withSlotsOf(saved *Survey, sc Scope, spared func(*Item) bool) *layer.Layer {
	returning, moves := newItemSet(), saved.moves()
	for _, it := range saved.Differences(sv.Layer) {
		if sc.Covers(it) {
			returning.add(it)
		}
	}
	returning.close(func(it *Item) {
		add := func(other *Item) {
			if other != nil && other.differsFrom(sv.Layer) {
				returning.add(other)
			}
		}
		saved.otherEnds(it, moves, add)
		for above := range relpath.Above(it.Path) {
			// What took the place of a deleted directory stays out: it would mask the path's neighbours.
			if dir := saved.ByPath[above]; dir.bringsDir() && !dir.remakesDir() {
				add(dir)
			}
		}
		if it.Moved() {
			for _, inner := range saved.Below(it.Path) {
				add(inner)
			}
		}
	})

	var seeds []*Item
	for _, it := range sv.Items {
		inTheWay := returning.has[saved.ByPath[it.Path]] || returning.has[saved.ByReal[it.Real]]
		notInSaved := it.IsSoft() || it.differsFrom(saved.Layer)
		if inTheWay || sc.Covers(it) && !spared(it) && notInSaved {
			seeds = append(seeds, it)
		}
	}
	next := sv.WithoutWaypoints()
	for it := range sv.ToDiscard(seeds, spared) {
		if it.differsFrom(saved.Layer) || it.IsSoft() {
			next.Remove(it.Slot)
		}
	}
	// A removal may have taken a base that the checkpoint has too, under another path in the view.
	for _, it := range saved.Items {
		missingDeletion := it.Node == nil && !it.Vacated && next.Bases[it.Real] == nil
		if returning.has[it] || missingDeletion && (sc.Covers(it) || sv.Layer.Bases[it.Real] != nil) {
			next.Add(it.Slot)
		}
	}
	return next
}

// InTheWayOf returns the items that must go for the slots of returning to come back in place of those
// of leaving: the ones in the same slots, and later ones with which they would not form a tree.
func (sv *Survey) InTheWayOf(returning, leaving *layer.Layer) map[*Item]bool {
	inTheWay := map[*Item]bool{}
	for _, it := range sv.Items {
		samePath := it.Node != nil && (returning.Nodes[it.Path] != nil || leaving.Nodes[it.Path] != nil)
		if samePath || returning.Bases[it.Real] != nil || leaving.Bases[it.Real] != nil {
			inTheWay[it] = true
		}
	}
	for {
		misfit := sv.Replacing(inTheWay, returning).Normalize()
		count := len(inTheWay)
		if misfit == "" || count == len(sv.Items) {
			return inTheWay
		}
		maps.Copy(inTheWay, sv.ToDiscard(sv.Below(misfit), func(*Item) bool { return false }))
		if len(inTheWay) == count {
			// By themselves the returning slots fit: they are part of what was a tree.
			for _, it := range sv.Items {
				inTheWay[it] = true
			}
		}
	}
}

// Replacing returns the survey's layer without some items, and with the slots of another.
func (sv *Survey) Replacing(items map[*Item]bool, with *layer.Layer) *layer.Layer {
	next := sv.WithoutWaypoints()
	for it := range items {
		next.Remove(it.Slot)
	}
	maps.Copy(next.Nodes, with.Nodes)
	maps.Copy(next.Bases, with.Bases)
	return next
}
