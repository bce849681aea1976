package plan

import (
	"errors"
	"fmt"
	"slices"

	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/relpath"
)

// Choice is a change that was looked at and picked. Unlike a path, it brings no other change along.
type Choice struct {
	Path string
	// Version is the Change.Version that was looked at.
	Version string
	// Part is nil for the whole change.
	Part *Part
}

// Part is a file with some of its change: what a commit applies, or what a discard leaves.
type Part struct {
	Content []byte
	// OldMode gives it the permissions of its base.
	OldMode bool
}

// ChangeIndex has the items that each listed path stands for.
type ChangeIndex map[string][]*Item

// IndexOf returns the index of a listing.
func IndexOf(lines []Line) ChangeIndex {
	index := make(ChangeIndex, len(lines))
	for _, l := range lines {
		index[l.Path] = append(index[l.Path], l.Members()...)
	}
	return index
}

// Members also finds what a listing folds away or leaves to the files in it.
func (sv *Survey) Members(index ChangeIndex, path string) []*Item {
	it := sv.ByPath[path]
	isChange := it != nil && it.Kind != "" && it.Class != GitState
	if isChange && index[path] == nil {
		return []*Item{it}
	}
	return index[path]
}

// Chosen returns the items that the choices stand for, and the paths of the choices that are stale.
// With no choices it returns nil.
func (sv *Survey) Chosen(choices []Choice) (chosen map[*Item]bool, stale []string) {
	if len(choices) == 0 {
		return nil, nil
	}
	index, chosen := IndexOf(List(sv.Items, false)), map[*Item]bool{}
	for _, choice := range choices {
		members := sv.Members(index, choice.Path)
		if members == nil || ChangeVersion(members) != choice.Version {
			stale = append(stale, choice.Path)
		}
		for _, it := range members {
			chosen[it] = true
		}
	}
	return chosen, stale
}

// Unchosen returns the paths of the affected changes that nobody chose; none if chosen is nil.
func (sv *Survey) Unchosen(chosen, affected map[*Item]bool) (paths []string) {
	if chosen == nil {
		return nil
	}
	for _, l := range List(slices.DeleteFunc(slices.Clone(sv.Items), func(it *Item) bool { return !affected[it] }), true) {
		if !chosen[l.Item] {
			paths = append(paths, l.Path)
		}
	}
	return paths
}

// AddEmptiedDirs adds the deleted directories of which everything is selected. A listing leaves
// them to their files, so nobody could choose them.
func (sv *Survey) AddEmptiedDirs(selected map[*Item]bool) {
	emptied, occupied := relpath.Set{}, relpath.Set{}
	for _, it := range slices.Backward(sv.Items) {
		leftEmpty := emptied[it.Path] && !occupied[it.Path]
		if leftEmpty && it.Kind == Deleted && it.Class == Plain && !it.Vacated {
			selected[it] = true
		}
		if selected[it] {
			emptied[relpath.Dir(it.Path)] = true
		} else {
			occupied[relpath.Dir(it.Path)] = true
		}
	}
}

// Divisible reports whether a part of the change can be taken. The names of a hard link share their
// content, so one cannot have a part.
func (it *Item) Divisible(linked map[*layer.Record]bool) bool {
	old := it.Replaced()
	hasOwnContent := it.Node != nil && it.Node.IsRegular() && !linked[it.Node] && it.Lost == ""
	return hasOwnContent && old != nil && old.IsRegular() && (old.Kept || it.Node.HasContentOf(old))
}

// ErrIndivisible is a Part of a change that is not Divisible.
var ErrIndivisible = errors.New("can only be taken whole")

// Parts returns the record of each file that is chosen in part. The choices are current and sealed.
func (sv *Survey) Parts(store Bodies, choices []Choice) (map[*Item]*layer.Record, error) {
	if !slices.ContainsFunc(choices, func(choice Choice) bool { return choice.Part != nil }) {
		return nil, nil
	}
	records, linked := map[*Item]*layer.Record{}, sv.Linked()
	for _, choice := range choices {
		if choice.Part == nil {
			continue
		}
		it := sv.ByPath[choice.Path]
		if it == nil || !it.Divisible(linked) {
			return nil, fmt.Errorf("the change to %q %w", choice.Path, ErrIndivisible)
		}
		record, err := WithContent(store, it.Node, choice.Part.Content)
		if err != nil {
			return nil, err
		}
		if choice.Part.OldMode {
			record.Mode = it.Replaced().Mode
		}
		records[it] = record
	}
	return records, nil
}
