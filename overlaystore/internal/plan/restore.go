package plan

import (
	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/relpath"
)

// Restored returns the session's layer with what the scope covers taken from saved.
func (sv *Survey) Restored(saved *Survey, sc Scope, spared func(*Item) bool) *layer.Layer {
	if sc.Whole {
		next := saved.Layer.Clone()
		for _, it := range sv.Items {
			if spared(it) && next.Nodes[it.Path] == nil && next.Bases[it.Real] == nil && !next.UnderFile(it.Path) {
				next.Add(it.Slot)
			}
		}
		return next
	}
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
			if dir := saved.ByPath[above]; dir != nil && dir.Node != nil && (dir.Moved() || dir.Node.Origin == "") {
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
