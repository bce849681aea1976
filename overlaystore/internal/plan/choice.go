package plan

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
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

// ChangeVersion covers both sides of each item, and is the same however deep a survey seals.
func ChangeVersion(items []*Item) string {
	sum := sha256.New()
	var fields []byte
	numbers := func(values ...int64) {
		for _, value := range values {
			fields = binary.AppendVarint(fields, value)
		}
	}
	texts := func(values ...string) {
		for _, value := range values {
			numbers(int64(len(value)))
			fields = append(fields, value...)
		}
	}
	meta := func(m layer.Meta) {
		numbers(int64(m.Mode), int64(m.UID), int64(m.GID), int64(m.Rdev))
		texts(m.Target, string(m.Xattrs))
	}
	for _, it := range items {
		texts(it.Path, string(it.Kind))
		if it.Kind == Renamed {
			texts(it.Node.Origin)
		}
		if old := it.Replaced(); old != nil {
			meta(old.Meta)
			numbers(int64(old.Ino), old.Size, old.Mtime, old.Ctime)
			if old.Ino == 0 {
				texts(string(old.Hash[:]))
			}
		}
		if node := it.Node; node != nil {
			meta(node.Meta)
			if node.IsRegular() && it.Class == Ignored {
				numbers(node.Size, node.Mtime, node.Ctime) // status does not hash build output
			} else {
				texts(string(node.Body[:]))
			}
		}
		sum.Write(fields)
		fields = fields[:0]
	}
	return hex.EncodeToString(sum.Sum(nil)[:16])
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

// Linked returns the records that have several names.
func (sv *Survey) Linked() map[*layer.Record]bool {
	seen, linked := map[*layer.Record]bool{}, map[*layer.Record]bool{}
	for _, it := range sv.Items {
		if it.Node != nil && seen[it.Node] {
			linked[it.Node] = true
		}
		seen[it.Node] = true
	}
	return linked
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
