package plan

import (
	"slices"
	"sort"

	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/relpath"
)

// Survey is a layer, with what each of its slots means.
type Survey struct {
	Layer *layer.Layer
	// Summaries stands for what the layer leaves out of the session.
	Summaries []*Summary
	// Slots has all of the layer's, parents first.
	Slots []*layer.Slot
	// Items has the slots that can be a change, parents first.
	Items []*Item
	// ByPath is keyed by path in the view, and ByReal by real path.
	ByPath, ByReal map[string]*Item

	scratchRule ScratchRule
	linked      map[*layer.Record]bool // nil until it is asked for
}

// NewSurvey compares each slot of a layer with its base. Every item is Plain until Classify.
func NewSurvey(l *layer.Layer) *Survey {
	slots := l.Slots()
	sv := &Survey{Layer: l, Slots: slots, Items: make([]*Item, 0, len(slots)), ByPath: make(map[string]*Item, len(slots))}
	// Unless a directory has moved, the two kinds of path are the same, and one map does for both.
	sv.ByReal = sv.ByPath
	displaced := slices.ContainsFunc(slots, func(slot *layer.Slot) bool { return slot.Path != slot.Real || slot.Buried })
	if displaced {
		sv.ByReal = make(map[string]*Item, len(slots))
	}
	for _, slot := range slots {
		if slot.Waypoint() {
			continue
		}
		it := &Item{Slot: slot}
		sv.Items = append(sv.Items, it)
		if !it.Buried {
			sv.ByPath[it.Path] = it
		}
		if displaced && it.Real != "" {
			sv.ByReal[it.Real] = it
		}
	}
	sv.compare()
	return sv
}

// LeaveOut says, before Classify, what the layer lacks of the session.
func (sv *Survey) LeaveOut(summaries []*Summary) {
	sv.Summaries = summaries
	sv.Layer.Abridged = dirsWhere(summaries, func(summary *Summary) bool { return sv.Layer.Nodes[summary.Dir] != nil })
}

// Reassess brings the items' kinds and classes up to date after more hashes have become known.
func (sv *Survey) Reassess() {
	sv.linked = nil
	sv.compare()
	sv.spreadClasses()
}

// compare works out the net effect of each item, as far as the hashes known so far allow.
func (sv *Survey) compare() {
	for _, it := range sv.Items {
		it.Kind, it.Partner, it.Tied = it.netEffect(), nil, nil
	}
	for _, it := range sv.Items {
		if it.Node == nil || it.Node.Origin == "" {
			continue
		}
		if from := sv.ByReal[it.Node.Origin]; from != nil {
			pair(from, it)
		}
	}
}

// pair joins an item with the one at its origin, if the two are the ends of a rename.
func pair(from, to *Item) {
	// Guarded files and git's state land by rules of their own, so a rename cannot tie them to others.
	bothOrdinary := from.Class <= Ignored && to.Class <= Ignored
	oldNameFree := bothOrdinary && from.Kind == Deleted && from.Partner == nil && !from.Vacated
	ontoNewName := oldNameFree && to.Kind == Added && from.Base.Type() == to.Node.Type()
	ontoExistingFile := oldNameFree && to.Kind != "" && !to.IsDir()
	switch {
	case to.Moved() || ontoNewName:
		to.Kind, to.Partner = Renamed, from
		// What takes the place of a moved directory may have a partner of its own.
		if from.Node == nil {
			from.Partner = to
		}
	case ontoExistingFile:
		to.Tied, from.Tied = from, to
	}
}

// WithoutWaypoints returns the survey's layer, ready to be edited and normalized again.
func (sv *Survey) WithoutWaypoints() *layer.Layer {
	edited := layer.New()
	for _, it := range sv.Items {
		edited.Add(it.Slot)
	}
	return edited
}

// Extract returns the sealed items that are wanted, as a layer. Content that is lost is left out.
func (sv *Survey) Extract(wanted func(*Item) bool) *layer.Layer {
	extracted := layer.New()
	for _, it := range sv.Items {
		if wanted(it) && it.IsSealed() {
			extracted.Add(it.Slot)
		}
	}
	return extracted
}

// Below returns the items at and below a path of the view.
func (sv *Survey) Below(path string) []*Item {
	start := sort.Search(len(sv.Items), func(i int) bool { return relpath.Compare(sv.Items[i].Path, path) >= 0 })
	count := sort.Search(len(sv.Items)-start, func(i int) bool {
		_, inside := relpath.Below(path, sv.Items[start+i].Path)
		return !inside
	})
	return sv.Items[start : start+count]
}

// Loose reports whether an item is part of a new ignored tree, which is too large to hash and keep
// before every command.
func (sv *Survey) Loose(it *Item) bool {
	if it.IgnoredTree == "" || it.Partner != nil {
		return false
	}
	if it.Base == nil {
		return true
	}
	// A tree that was deleted and built again is new too.
	for above := range relpath.Upward(it.Path) {
		if dir := sv.ByPath[above]; dir.isNewDir() {
			return true
		}
		if above == it.IgnoredTree {
			break
		}
	}
	return false
}

// Linked returns the records that have several names.
func (sv *Survey) Linked() map[*layer.Record]bool {
	if sv.linked != nil {
		return sv.linked
	}
	sv.linked = map[*layer.Record]bool{}
	seen := make(map[*layer.Record]struct{}, len(sv.Items))
	for _, it := range sv.Items {
		before := len(seen)
		seen[it.Node] = struct{}{}
		if it.Node != nil && len(seen) == before {
			sv.linked[it.Node] = true
		}
	}
	return sv.linked
}
