package view

import (
	"maps"
	"slices"

	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/relpath"
)

// This file has the steps of an installation that differ between the whole session and a part of it.

// findReplaced finds the staged nodes and the bases that the transition replaces.
func (v *View) findReplaced(in *installation) {
	found := func(path string, n *node) { in.before[path] = n }
	if in.Replaces == nil {
		v.eachStaged(relpath.Top, v.root, found)
		in.oldBases = v.bases
		return
	}
	staged := stagedFinder{view: v, dirs: map[string]*node{}, found: found}
	for path := range in.Replaces.Nodes {
		staged.at(path)
	}
	in.oldBases = in.Replaces.Bases
}

// strandsOthers reports whether a directory would go that leads to changes which are not replaced.
func (in *installation) strandsOthers() bool {
	for path, d := range in.before {
		if d.dir == nil || in.after[path] == d {
			continue
		}
		for name, e := range d.dir.entries {
			if e.node.staged && in.before[relpath.Join(path, name)] == nil {
				return true
			}
		}
	}
	return false
}

func (v *View) replaceBases(in *installation) {
	if in.Replaces == nil {
		v.bases = compacted(in.Next.Bases)
		return
	}
	for path := range in.oldBases {
		delete(v.bases, path)
	}
	maps.Copy(v.bases, in.Next.Bases)
}

// staleNames is where real files may come to show, or be masked.
type staleNames struct {
	// dirs has the directories involved, by path.
	dirs map[string]*node
	// only has the names to look at in those of the directories that need not be read whole.
	only map[*node][]string
}

// staleAfter is called before the view changes. A directory beside a large part that stays may have
// very many names, so where it is as it was, only the changed ones count.
func (v *View) staleAfter(in *installation) staleNames {
	stale := staleNames{dirs: map[string]*node{relpath.Top: v.root}, only: map[*node][]string{}}
	for _, nodes := range []map[string]*node{in.before, in.after} {
		for path, n := range nodes {
			if n.dir != nil {
				stale.dirs[path] = n
			}
		}
	}
	if in.Replaces == nil {
		return stale
	}
	for path, d := range stale.dirs {
		if in.before[path] == in.after[path] && d.dir.listed && in.records[d] != nil && in.records[d].Origin == d.Origin {
			stale.only[d] = []string{}
		}
	}
	changed := func(path string) {
		v.logPath(path)
		dir, name := relpath.Split(path)
		if names, byName := stale.only[stale.dirs[dir]]; byName && path != relpath.Top {
			stale.only[stale.dirs[dir]] = append(names, name)
		}
	}
	for path, n := range in.before {
		if in.after[path] != n || *in.records[n] != n.Record {
			changed(path)
		}
	}
	for path, n := range in.after {
		if in.before[path] != n {
			changed(path)
		}
	}
	mapping := in.Next.Mapping()
	for _, bases := range []map[string]*layer.Base{in.oldBases, in.Next.Bases} {
		for path := range bases {
			if in.oldBases[path] != in.Next.Bases[path] {
				changed(mapping.View(path))
			}
		}
	}
	return stale
}

// rescanInstalled shows and masks real files by the new bases.
func (v *View) rescanInstalled(stale staleNames) {
	for _, path := range slices.SortedFunc(maps.Keys(stale.dirs), relpath.Compare) {
		d := stale.dirs[path]
		names, byName := stale.only[d]
		switch {
		case !d.named():
		case !byName:
			v.rescan(d)
		case len(names) > 0:
			v.refreshDir(d)
			for _, name := range names {
				v.refresh(d, name, false)
			}
		}
	}
}
