package plan

import (
	"slices"

	"stagefs/overlaystore/internal/layer"
)

// differsFrom reports whether another layer has something else in the item's place.
func (it *Item) differsFrom(other *layer.Layer) bool {
	node, base := other.Nodes[it.Path], other.Bases[it.Real]
	isWaypoint := (&layer.Slot{Real: it.Real, Node: node, Base: base}).Waypoint()
	if it.Buried || isWaypoint || node != nil && node.Soft {
		node = nil
	}
	if (node == nil) != (it.Node == nil) || (base == nil) != (it.Base == nil) {
		return true
	}
	nodeDiffers := node != nil && !SameFile(node, it.Node)
	baseDiffers := base != nil && (base.Identity != it.Base.Identity || base.Synced != it.Base.Synced)
	return nodeDiffers || baseDiffers
}

// SameFile reports whether two records show the same, times aside. Either may be nil.
func SameFile(a, b *layer.Record) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Meta == b.Meta && a.SameContent(b) && (!a.IsDir() || a.Origin == b.Origin)
}

// Differences returns the items of a survey that another layer does not have, soft ones aside.
func (sv *Survey) Differences(other *layer.Layer) (items []*Item) {
	for _, it := range sv.Items {
		if !it.IsSoft() && it.differsFrom(other) {
			items = append(items, it)
		}
	}
	return items
}

// SharingKeys adds to the items of two surveys those of the other that have the same node or base,
// so that swapping one list for the other loses neither. They differ where a directory was moved.
func SharingKeys(before, after *Survey, replaced, added []*Item) (_, _ []*Item) {
	set := newItemSet()
	for _, it := range slices.Concat(replaced, added) {
		set.add(it)
	}
	set.close(func(it *Item) {
		for _, sv := range []*Survey{before, after} {
			if twin := sv.ByPath[it.Path]; twin != nil && it.Node != nil && twin.Node != nil && !twin.Node.Soft {
				set.add(twin)
			}
			if twin := sv.ByReal[it.Real]; twin != nil && it.Base != nil && twin.Base != nil {
				set.add(twin)
			}
		}
	})
	unchosen := func(it *Item) bool { return !set.has[it] }
	return slices.DeleteFunc(slices.Clone(before.Items), unchosen), slices.DeleteFunc(slices.Clone(after.Items), unchosen)
}

// ChangedPaths returns the paths at which two surveys differ, as a listing has them, sorted.
func ChangedPaths(before, after *Survey) []string {
	paths := slices.Concat(PathsOf(List(before.Differences(after.Layer), true)), PathsOf(List(after.Differences(before.Layer), true)))
	slices.Sort(paths)
	return slices.Compact(paths)
}

// LayerOf returns some of the survey's items as a layer, as Extract does.
func (sv *Survey) LayerOf(items []*Item) *layer.Layer {
	set := map[*Item]bool{}
	for _, it := range items {
		set[it] = true
	}
	return sv.Extract(func(it *Item) bool { return set[it] })
}
