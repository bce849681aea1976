package plan

import (
	"maps"
	"slices"
	"time"

	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/lower"
	"stagefs/overlaystore/internal/realtree"
	"stagefs/overlaystore/internal/relpath"
)

// Two layers that have moved directories differently pair one path with different real files, so a
// slot of one means nothing in the other. A graft goes by what the layers show instead: it copies.

// side is a normalized layer over the real tree.
type side struct {
	*layer.Layer
	real lower.Files
	// nodeNames and baseNames have the names in each directory of the view, and in each real one.
	nodeNames, baseNames map[string][]string
}

func newSide(l *layer.Layer, real lower.Files) side {
	return side{l, real, namesByDir(l.Nodes), namesByDir(l.Bases)}
}

func namesByDir[Value any](byPath map[string]Value) map[string][]string {
	names := map[string][]string{}
	for path := range byPath {
		if dir, name := relpath.Split(path); path != relpath.Top {
			names[dir] = append(names[dir], name)
		}
	}
	return names
}

// shown is what a layer shows at a path.
type shown struct {
	path string
	// real is the real path in its slot, and entries the real directory whose names it shows. Either may be "".
	real, entries string
	// file is nil where there is none. realFile is set as well if it is the real file, unchanged.
	file     *layer.Record
	realFile *layer.Base
}

var shownTop = shown{path: relpath.Top, real: relpath.Top, entries: relpath.Top}

func (s shown) isDir() bool { return s.file != nil && s.file.IsDir() }

// child looks a name up as the view would. Like the view, it takes what it cannot stat for missing.
func (s side) child(dir shown, name string) shown {
	at := shown{path: relpath.Join(dir.path, name)}
	var stat realtree.Stat
	if dir.entries != "" {
		if at.real = relpath.Join(dir.entries, name); s.Bases[at.real] == nil {
			stat, _ = s.real.Lstat(at.real)
		}
	}
	node := s.Nodes[at.path]
	onlyLeads := node != nil && node.IsDir() && stat.IsDir() && (node.Origin == at.real || node.Origin == "")
	switch {
	case node != nil && !node.Soft && !onlyLeads:
		if at.file = node; node.IsDir() {
			at.entries = node.Origin
		}
	case stat.Exists():
		at.realFile, _ = layer.BaseOf(s.real, at.real, stat)
		if at.file = at.realFile.Record(); stat.IsDir() {
			at.entries = at.real
		} else if at.file.IsRegular() {
			at.file.Borrowed, at.file.Origin, at.file.Seen = true, at.real, stat.Identity
		}
	}
	return at
}

func (s side) walk(at shown, names []string) shown {
	for _, name := range names {
		at = s.child(at, name)
	}
	return at
}

// NotShown returns those of the paths at which the survey's layer shows nothing.
func (sv *Survey) NotShown(paths []string, real lower.Files) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		return side{Layer: sv.Layer, real: real}.walk(shownTop, slices.Collect(relpath.Names(path))).file != nil
	})
}

// changedNames returns the names in a directory at or below which the layer has something.
func (s side) changedNames(dir shown) []string {
	return slices.Concat(s.nodeNames[dir.path], s.baseNames[dir.entries])
}

func (s side) realNames(dir shown) (names []string) {
	if dir.entries == "" {
		return nil
	}
	entries, _ := s.real.List(dir.entries)
	for _, entry := range entries {
		if !realtree.IsTemp(entry.Name) {
			names = append(names, entry.Name)
		}
	}
	return names
}

type graft struct {
	onto, from side
	// spared says which paths stay although the other layer lacks them.
	spared func(path string) bool
	// copies keeps the names of a hard link together.
	copies map[*layer.Record]*layer.Record
	now    int64
}

// Graft changes a layer so that it shows what another does at and below some paths. Both must be normalized.
func Graft(onto, from *layer.Layer, real lower.Files, paths relpath.Set, spared func(path string) bool) {
	g := graft{spared: spared, from: newSide(from, real), onto: newSide(onto, real), copies: map[*layer.Record]*layer.Record{}, now: time.Now().UnixNano()}
	for _, path := range slices.SortedFunc(maps.Keys(paths), relpath.Compare) {
		if !paths.Covers(relpath.Dir(path)) {
			g.reach(shownTop, shownTop, slices.Collect(relpath.Names(path)))
		}
	}
}

// reach goes down to a path, and makes the directories above it if they are needed.
func (g graft) reach(haveDir, wantDir shown, names []string) {
	have, want := g.onto.child(haveDir, names[0]), g.from.child(wantDir, names[0])
	if len(names) == 1 {
		g.match(have, want)
		return
	}
	if !have.isDir() {
		if g.from.walk(want, names[1:]).file == nil {
			return
		}
		have = g.replace(have, want)
	}
	g.reach(have, want, names[1:])
}

// match makes a path, and all below it, what is wanted.
func (g graft) match(have, want shown) {
	bothReal := have.realFile != nil && want.realFile != nil && have.real == want.real
	switch {
	case want.file == nil && g.spared(have.path):
		return
	case !have.isDir() || !want.isDir():
		if bothReal || have.realFile == nil && want.realFile == nil && SameFile(have.file, want.file) {
			return
		}
		if have = g.replace(have, want); !want.isDir() {
			return
		}
	case have.file.Meta != want.file.Meta:
		dir := new(*have.file)
		dir.Meta, dir.Origin = want.file.Meta, have.entries
		g.mask(have)
		g.onto.Nodes[have.path] = dir
	}
	names := slices.Concat(g.onto.changedNames(have), g.from.changedNames(want))
	if have.entries != want.entries {
		names = slices.Concat(names, g.onto.realNames(have), g.from.realNames(want))
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		g.match(g.onto.child(have, name), g.from.child(want, name))
	}
}

// replace puts a copy of what is wanted in place of what is there; of a directory, an empty one.
func (g graft) replace(have, want shown) shown {
	g.remove(have)
	put := shown{path: have.path, real: have.real}
	sameSlot := have.real == want.real && have.real != ""
	switch {
	case want.file == nil:
		return put
	case sameSlot && want.realFile != nil && !want.isDir():
		delete(g.onto.Bases, have.real)
		return put
	case sameSlot && g.from.Bases[want.real] != nil && !want.isDir():
		g.onto.Bases[have.real] = g.from.Bases[want.real] // so that it merges with what the owner did since
	}
	if put.file = g.copies[want.file]; put.file == nil {
		put.file = new(*want.file)
		put.file.ChangedAt, g.copies[want.file] = g.now, put.file
		if !put.file.Borrowed {
			put.file.Origin = ""
		}
	}
	g.onto.Nodes[have.path] = put.file
	return put
}

func (g graft) remove(at shown) {
	if at.isDir() {
		for _, name := range slices.Concat(g.onto.changedNames(at), g.onto.realNames(at)) {
			g.remove(g.onto.child(at, name))
		}
	}
	g.mask(at)
	delete(g.onto.Nodes, at.path)
}

// mask gives a real file that shows a base.
func (g graft) mask(at shown) {
	if at.realFile != nil {
		at.realFile.ChangedAt = g.now
		g.onto.Bases[at.real] = at.realFile
	}
}
