package steps

import (
	"encoding/binary"
	"slices"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/relpath"
)

// Change is one path before and after an entry. nil is no file. The records are as in trail.Version.
type Change struct {
	Path          string
	Before, After *layer.Record
	// Git marks git's own state, which is never listed or merged.
	Git bool
}

func (c Change) isDirOnly() bool {
	return (c.Before == nil || c.Before.IsDir()) && (c.After == nil || c.After.IsDir())
}

func sortChanges(changes []Change) {
	slices.SortFunc(changes, func(a, b Change) int { return relpath.Compare(a.Path, b.Path) })
}

// Listed returns the changes that people are shown. A directory that comes or goes is left to what is in it.
func Listed(changes []Change) []Change {
	spokenFor := relpath.Set{}
	for _, change := range changes {
		spokenFor.AddAbove(change.Path)
	}
	return slices.DeleteFunc(slices.Clone(changes), func(change Change) bool {
		comesOrGoes := change.Before == nil || change.After == nil
		return change.Git || change.isDirOnly() && comesOrGoes && spokenFor[change.Path]
	})
}

// renames maps the new name of each file that an entry moved to its change under the old one.
func renames(changes []Change) map[string]Change {
	byIno, byBody := map[uint64]Change{}, map[bodies.Hash]Change{}
	for _, change := range changes {
		if change.Before != nil && change.After == nil && !change.Before.IsDir() && !change.Git {
			byIno[change.Before.Ino], byBody[change.Before.Body] = change, change
		}
	}
	delete(byBody, bodies.Hash{})
	delete(byBody, bodies.Empty)
	found := map[string]Change{}
	for _, change := range changes {
		if change.Before != nil || change.After == nil || change.After.IsDir() {
			continue
		}
		old, moved := byIno[change.After.Ino]
		if !moved {
			old, moved = byBody[change.After.Body]
		}
		if moved {
			found[change.Path] = old
			delete(byIno, old.Before.Ino)
			delete(byBody, old.Before.Body)
		}
	}
	return found
}

// Each change is stored as four fields, each after its length: the path, the two records, which are
// empty for nil, and gitMark or nothing.
const gitMark = "g"

func encodeChanges(changes []Change) (data []byte) {
	var scratch []byte
	field := func(value []byte) { data = append(binary.AppendUvarint(data, uint64(len(value))), value...) }
	for _, change := range changes {
		field([]byte(change.Path))
		for _, record := range []*layer.Record{change.Before, change.After} {
			if scratch = scratch[:0]; record != nil {
				scratch = record.Append(scratch)
			}
			field(scratch)
		}
		if scratch = scratch[:0]; change.Git {
			scratch = append(scratch, gitMark...)
		}
		field(scratch)
	}
	return data
}

func decodeChanges(data []byte) (changes []Change, err error) {
	field := func() (value []byte) {
		size, used := binary.Uvarint(data)
		if used <= 0 || size > uint64(len(data)-used) {
			data, err = nil, layer.ErrMalformed
			return nil
		}
		value, data = data[used:used+int(size)], data[used+int(size):]
		return value
	}
	record := func() *layer.Record {
		stored, decoded := field(), new(layer.Record)
		if len(stored) == 0 {
			return nil
		}
		if malformed := decoded.Decode(stored); malformed != nil {
			data, err = nil, malformed
		}
		return decoded
	}
	for len(data) > 0 {
		changes = append(changes, Change{Path: string(field()), Before: record(), After: record(), Git: string(field()) == gitMark})
	}
	return changes, err
}
