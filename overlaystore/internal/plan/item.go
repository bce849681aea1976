package plan

import (
	"cmp"

	"stagefs/overlaystore/internal/layer"
)

// Kind is the net effect of a session on a path.
type Kind string

// The kinds of change.
const (
	Added      Kind = "added"
	Modified   Kind = "modified"
	Deleted    Kind = "deleted"
	Renamed    Kind = "renamed"
	TypeChange Kind = "typechange"
)

// Item is a slot of a survey.
type Item struct {
	*layer.Slot
	Class Class
	// Kind is empty if there is no net change. The old name of a rename is Deleted.
	Kind Kind
	// Partner is the other name of a rename.
	Partner *Item
	// Tied is the same for a rename onto an existing file, which is listed as two changes.
	Tied *Item
	// IgnoredTree is the outermost ignored directory that it is, or lies in.
	IgnoredTree string
	// Lost says why its content cannot be had; empty if it can.
	Lost string
	// scratchRoot is the outermost cache that it is, or lies in.
	scratchRoot string
}

func (it *Item) netEffect() Kind {
	old, node := it.Old(), it.Node
	switch {
	case it.Inert():
		return ""
	case it.Moved():
		return Renamed
	case node == nil:
		return Deleted
	case old == nil:
		return Added
	case old.Type() != node.Type():
		return TypeChange
	}
	// Owner and extended attributes count only on the same file: a rewrite starts without them.
	attributesChanged := old.Mode != node.Mode || node.Origin == it.Real && old.Meta != node.Meta
	if attributesChanged || !node.HasContentOf(old) {
		return Modified
	}
	return ""
}

// IsWork reports whether the item is a change that git does not ignore, and that lands as a file.
func (it *Item) IsWork() bool { return it.Kind != "" && (it.Class == Plain || it.Class == Guarded) }

// IsSealed reports whether the item's content, if it has any, is there and no longer a working file.
func (it *Item) IsSealed() bool { return it.Lost == "" && (it.Node == nil || it.Node.Work == 0) }

// SeenByGit reports whether the item changes a real path in a way that git would notice.
func (it *Item) SeenByGit() bool {
	onlyDir := it.IsDir() && it.Kind != TypeChange
	return it.Kind != "" && it.Real != "" && it.Class != Ignored && !onlyDir
}

// IsSoft reports whether the item has a record that is no change, and lasts until the real file changes.
func (it *Item) IsSoft() bool { return it.Node != nil && it.Node.Soft }

// Unsealed reports whether the item's content is still in a working file, from which it could be saved.
func (it *Item) Unsealed() bool { return it.Node != nil && it.Node.Work != 0 && it.Lost == "" }

// IsTouch reports whether the item is a real file that only has other times.
func (it *Item) IsTouch() bool { return it.IsSoft() && it.Node.Borrowed }

// RemovesDir reports whether the item takes a real directory away with all in it. it may be nil.
func (it *Item) RemovesDir() bool {
	wasDir := it != nil && it.Old() != nil && it.Base.IsDir()
	return wasDir && (it.Node == nil || !it.Node.IsDir() || it.Moved())
}

// isNewDir reports whether the item is a directory with no real one behind it. it may be nil.
func (it *Item) isNewDir() bool {
	return it != nil && it.Node != nil && it.Node.IsDir() && it.Node.Origin == ""
}

// bringsDir reports whether the item makes a directory, or moves one here. it may be nil.
func (it *Item) bringsDir() bool { return it.isNewDir() || it != nil && it.Moved() }

// ChangedAt returns when the session first changed the item.
func (it *Item) ChangedAt() int64 {
	if it.Base != nil && !it.Base.Pinned {
		return it.Base.ChangedAt
	}
	if it.Node != nil {
		return cmp.Or(it.Node.ChangedAt, it.Node.Ctime)
	}
	return 0
}

// Replaced returns the base that an item's content is compared with, or nil.
func (it *Item) Replaced() *layer.Base {
	if it.Kind == Renamed && it.Partner != nil {
		return it.Partner.Base
	}
	return it.Old()
}

// EditedMeanwhile reports whether the real file changed between the first read and the first write.
func (it *Item) EditedMeanwhile() bool {
	if it.Kind == Renamed && it.Partner != nil {
		it = it.Partner
	}
	return it.Base != nil && it.Base.EditedMeanwhile
}

// remakesDir reports whether the item is a new directory in place of a deleted real one. it may be nil.
func (it *Item) remakesDir() bool { return it.isNewDir() && it.Old() != nil && it.Base.IsDir() }
