package plan

import (
	"maps"

	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/relpath"
)

// Over returns one layer that shows what the survey's does when the tree under it is really another
// layer over the real tree. It also gives the paths at which that layer's files show through.
func (sv *Survey) Over(under *layer.Layer) (stacked *layer.Layer, showThrough []string) {
	upper, below, above := sv.WithoutWaypoints(), under.Mapping(), sv.Layer.Mapping()
	stacked = &layer.Layer{Nodes: map[string]*layer.Record{}, Bases: maps.Clone(under.Bases)}
	for path, base := range upper.Bases {
		if real := below.Real(path); real != "" && under.Nodes[path] == nil && stacked.Bases[real] == nil {
			stacked.Bases[real] = base
		}
	}
	upper.Rewrite(func(record *layer.Record) *layer.Record {
		if record.Origin == "" {
			return nil
		}
		moved := new(*record)
		if source := under.Nodes[record.Origin]; source != nil {
			moved.Origin = source.Origin
			if source.IsDir() != record.IsDir() {
				moved.Origin = "" // the owner has put another kind of file there
			}
		} else if record.IsDir() {
			moved.Origin = below.RealDir(record.Origin)
		} else {
			moved.Origin = below.Real(record.Origin)
		}
		return moved
	})
	maps.Copy(stacked.Nodes, upper.Nodes)
	upperDirs := relpath.Set{}
	for path := range upper.Nodes {
		upperDirs.AddAbove(path)
	}
	for path, record := range under.Nodes {
		inView := above.View(path)
		over := stacked.Nodes[inView]
		stillShows := upper.Bases[path] == nil && above.Real(inView) == path && !sv.deletedAbove(path)
		fits := !upper.UnderFile(inView) && (record.IsDir() || !upperDirs[inView])
		if stillShows && fits && (over == nil || over.Soft) {
			stacked.Nodes[inView], showThrough = record, append(showThrough, inView)
		}
	}
	return stacked, showThrough
}

func (sv *Survey) deletedAbove(realPath string) bool {
	for above := range relpath.Above(realPath) {
		if dir := sv.ByReal[above]; dir != nil && dir.Vacated {
			break
		} else if dir.RemovesDir() {
			return true
		}
	}
	return false
}

// AcrossCommit returns a layer that shows, over the real tree as a commit left it, what saved showed
// before. committed is what the session landed, and reverse the changes that take the real tree back.
// Edits that the owner made after saved was taken are not taken back with them: they merge, or conflict.
func AcrossCommit(saved, committed, reverse *layer.Layer) *layer.Layer {
	reverse = reverse.Clone()
	landed, before := committed.Mapping(), reverse.Mapping()
	for path, base := range saved.Bases {
		if displaced := reverse.Nodes[path]; displaced != nil && base.Exists() && !base.IsDir() && !displaced.IsDir() && !isVersion(base, displaced) {
			keepOwnersEdit(reverse, before.Real(path), base, committed.Bases[path], committed.Nodes[landed.View(path)])
		}
	}
	for _, slot := range saved.Slots() {
		// The owner has made a file too, which the commit replaced.
		if displaced := reverse.Nodes[slot.Real]; slot.Base == nil && displaced != nil && !displaced.IsDir() {
			keepOwnersEdit(reverse, before.Real(slot.Real), nil, committed.Bases[slot.Real], committed.Nodes[landed.View(slot.Real)])
		}
	}
	stacked, _ := NewSurvey(saved).Over(reverse)
	dropUnchanged(stacked, reverse)
	return stacked
}

// isVersion reports whether a record that was made from a real file has the content of a base.
func isVersion(base *layer.Base, file *layer.Record) bool {
	untouched := base.Size == file.Size && base.Mtime == file.Mtime && base.Ino == file.ID
	return file.HasContentOf(base) || !base.Hash.Known() && untouched
}

// keepOwnersEdit chooses the base of a file which the owner edited before a commit replaced it. If
// the session committed a later version from the same base, that version has none of the edit.
func keepOwnersEdit(reverse *layer.Layer, real string, savedBase, committedBase *layer.Base, committedFile *layer.Record) {
	sameStart := savedBase == nil && committedBase == nil || savedBase != nil && committedBase != nil && savedBase.Identity == committedBase.Identity
	switch {
	case reverse.Bases[real] == nil || reverse.Bases[real].IsDir():
	case sameStart && committedFile != nil && !committedFile.IsDir():
		reverse.Bases[real] = layer.BaseFrom(committedFile, 0)
	case savedBase != nil:
		reverse.Bases[real] = savedBase
	default:
		delete(reverse.Bases, real)
	}
}

// dropUnchanged lets the real tree show where a layer only puts back what reverse would have removed.
func dropUnchanged(l, reverse *layer.Layer) {
	names := map[*layer.Record]int{}
	for _, record := range l.Nodes {
		names[record]++
	}
	// Parents come first. A directory that joins its real one lets its files do the same.
	shows := func(dir string) bool {
		for above := range relpath.Upward(dir) {
			if node := l.Nodes[above]; node != nil {
				return node.Origin != ""
			}
		}
		return true
	}
	for _, slot := range l.Slots() {
		node, base := slot.Node, slot.Old()
		if node == nil || base == nil || reverse.Bases[slot.Real] == nil || slot.Moved() || !shows(relpath.Dir(slot.Path)) {
			continue
		}
		switch {
		case node.IsDir() && base.IsDir() && node.Meta != base.Meta:
			joined := new(*node)
			joined.Origin, l.Nodes[slot.Path] = slot.Real, joined
		case node.IsDir() && base.IsDir(), node.Meta == base.Meta && node.HasContentOf(base) && names[node] == 1:
			l.Remove(slot)
		}
	}
}
