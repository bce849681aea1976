package overlaystore

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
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

// changeIndex has the items that each listed path stands for.
type changeIndex map[string][]*item

func indexOf(lines []line) changeIndex {
	index := make(changeIndex, len(lines))
	for _, l := range lines {
		index[l.path] = append(index[l.path], l.members()...)
	}
	return index
}

// members also finds what a listing folds away or leaves to the files in it.
func (sv *survey) members(index changeIndex, path string) []*item {
	if it := sv.byPath[path]; index[path] == nil && it != nil && it.kind != "" && it.class != gitState {
		return []*item{it}
	}
	return index[path]
}

// replaced returns the base that an item's content is compared with, or nil.
func (it *item) replaced() *layer.Base {
	if it.kind == Renamed && it.partner != nil {
		return it.partner.Base
	}
	return it.Old()
}

// changeVersion covers both sides of each item, and is the same however deep a survey seals.
func changeVersion(items []*item) string {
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
		texts(it.Path, string(it.kind))
		if it.kind == Renamed {
			texts(it.Node.Origin)
		}
		if old := it.replaced(); old != nil {
			meta(old.Meta)
			if numbers(int64(old.Ino), old.Size, old.Mtime, old.Ctime); old.Ino == 0 {
				texts(string(old.Hash[:]))
			}
		}
		if node := it.Node; node != nil {
			meta(node.Meta)
			if node.IsRegular() && it.class == ignored {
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

// Stale is the error for choices whose paths no longer have the version that they name.
func Stale(paths []string) error {
	err := newError(ErrConflict, "Review it again.", "the selection has changed since it was shown; nothing was changed")
	for _, path := range paths {
		err.Failures = append(err.Failures, Failure{path, "changed since it was shown"})
	}
	return err
}

// chosen returns the items that the choices stand for, provided that none is stale.
func (sv *survey) chosen(choices []Choice) (map[*item]bool, error) {
	if len(choices) == 0 {
		return nil, nil
	}
	index, chosen := indexOf(list(sv.items, false)), map[*item]bool{}
	var stale []string
	for _, choice := range choices {
		members := sv.members(index, choice.Path)
		if members == nil || changeVersion(members) != choice.Version {
			stale = append(stale, choice.Path)
		}
		for _, it := range members {
			chosen[it] = true
		}
	}
	if stale != nil {
		return nil, Stale(stale)
	}
	return chosen, nil
}

// addEmptiedDirs adds the deleted directories of which everything is selected. A listing leaves
// them to their files, so nobody could choose them.
func (sv *survey) addEmptiedDirs(selected map[*item]bool) {
	emptied, occupied := relpath.Set{}, relpath.Set{}
	for _, it := range slices.Backward(sv.items) {
		if it.kind == Deleted && it.class == plain && !it.Vacated && emptied[it.Path] && !occupied[it.Path] {
			selected[it] = true
		}
		if selected[it] {
			emptied[relpath.Dir(it.Path)] = true
		} else {
			occupied[relpath.Dir(it.Path)] = true
		}
	}
}

// refuseUnchosen stops an operation that would affect changes which nobody chose.
func (sv *survey) refuseUnchosen(chosen, affected map[*item]bool) error {
	if chosen == nil {
		return nil
	}
	var failures []Failure
	for _, l := range list(slices.DeleteFunc(slices.Clone(sv.items), func(it *item) bool { return !affected[it] }), true) {
		if !chosen[l.item] {
			failures = append(failures, Failure{l.path, "cannot be separated from a selected change"})
		}
	}
	if failures == nil {
		return nil
	}
	err := newError(ErrConflict, "Select those too, or leave out the directory that they lie in.",
		"the selection would take other changes along; nothing was changed")
	err.Failures = failures
	return err
}

// linked returns the records that have several names.
func (sv *survey) linked() map[*layer.Record]bool {
	seen, linked := map[*layer.Record]bool{}, map[*layer.Record]bool{}
	for _, it := range sv.items {
		if it.Node != nil && seen[it.Node] {
			linked[it.Node] = true
		}
		seen[it.Node] = true
	}
	return linked
}

// divisible reports whether a part of the change can be taken. The names of a hard link share their
// content, so one cannot have a part.
func (it *item) divisible(linked map[*layer.Record]bool) bool {
	old := it.replaced()
	return it.Node != nil && it.Node.IsRegular() && !linked[it.Node] && it.lost == "" &&
		old != nil && old.IsRegular() && (old.Kept || holds(it.Node, old))
}

// parts returns the record of each file that is chosen in part. The choices are current and sealed.
func (sv *survey) parts(choices []Choice) (map[*item]*layer.Record, error) {
	if !slices.ContainsFunc(choices, func(choice Choice) bool { return choice.Part != nil }) {
		return nil, nil
	}
	records, linked := map[*item]*layer.Record{}, sv.linked()
	for _, choice := range choices {
		if choice.Part == nil {
			continue
		}
		it := sv.byPath[choice.Path]
		if it == nil || !it.divisible(linked) {
			return nil, newError(ErrInvalid, "", "the change to %q can only be taken whole", choice.Path)
		}
		record, err := sv.session.store.withContent(it.Node, choice.Part.Content)
		if err != nil {
			return nil, err
		}
		if choice.Part.OldMode {
			record.Mode = it.replaced().Mode
		}
		records[it] = record
	}
	return records, nil
}
