package plan

import "cmp"

// Tally adds up changes in one ignored tree.
type Tally struct {
	Tree string
	// Kind is that of the tree's top, if that is among the changes and was added or deleted.
	Kind                                   Kind
	Files                                  int
	BytesAdded, BytesRemoved, BytesPending int64
	// Oldest is when the first of the changes was made.
	Oldest      int64
	Fingerprint Fingerprint
	// existing counts the changes that have a base.
	existing int
}

// Tally adds up all that a line stands for.
func (l Line) Tally() Tally {
	if !l.Folds() {
		return tallyOf(l.Item)
	}
	sum := Tally{Tree: l.Path}
	for _, it := range l.Folded {
		sum.add(tallyOf(it))
	}
	for _, tally := range l.Tallies {
		sum.add(*tally)
	}
	return sum
}

func tallyOf(it *Item) Tally {
	t := Tally{BytesPending: it.PendingBytes(), Oldest: it.ChangedAt(), Fingerprint: it.Fingerprint()}
	t.BytesAdded, t.BytesRemoved = it.ChangedBytes()
	if it.Path == it.IgnoredTree && !it.Buried && (it.Kind == Added || it.Kind == Deleted) {
		t.Kind = it.Kind
	}
	if !it.IsDir() {
		t.Files = 1
	}
	if it.Base != nil {
		t.existing = 1
	}
	return t
}

func (t *Tally) add(other Tally) {
	t.Kind, t.Oldest = cmp.Or(t.Kind, other.Kind), Earlier(t.Oldest, other.Oldest)
	t.Files += other.Files
	t.existing += other.existing
	t.BytesAdded += other.BytesAdded
	t.BytesRemoved += other.BytesRemoved
	t.BytesPending += other.BytesPending
	t.Fingerprint.Add(other.Fingerprint)
}

// PendingBytes returns the size of the item's staged content.
func (it *Item) PendingBytes() int64 {
	if it.Node == nil || it.Node.IsDir() {
		return 0
	}
	return it.Node.Size
}

// ChangedBytes returns the sizes of the content that comes and goes, without reading it.
func (it *Item) ChangedBytes() (added, removed int64) {
	old := it.Replaced()
	if it.Node != nil && it.Node.HasContentOf(old) {
		return 0, 0
	}
	if old != nil && !old.IsDir() {
		removed = old.Size
	}
	return it.PendingBytes(), removed
}
