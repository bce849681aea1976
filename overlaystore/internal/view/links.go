package view

import (
	"slices"

	"stagefs/overlaystore/internal/realtree"
)

// lacksLinks reports whether the real file has more names than the view has given n.
func (n *node) lacksLinks() bool { return int(n.realLinks) > len(n.links) }

// findLinks gives a mirror the real names that have not been seen yet, so that they change with it.
func (v *View) findLinks(n *node) error {
	paths, err := v.currentRealNames(n.Seen.Ino, n.Seen.Ctime)
	for _, path := range paths {
		v.walk(v.root, path)
	}
	return err
}

// breaksLink reports whether n is a copy that stands in for one of a real file's names in the
// project. It says yes if it has to ask for an errand.
func (v *View) breaksLink(n *node, stat realtree.Stat) bool {
	if !stat.IsHardLinked() || n.Ino == v.inoOf(stat) {
		return false
	}
	paths, err := v.currentRealNames(stat.Ino, stat.Ctime)
	return err != nil || len(paths) > 1
}

// editedLinks has the inode numbers of real files that changed under one of several names, and
// whether each was written. inotify reports only the name that was used.
type editedLinks map[uint64]bool

func (edited editedLinks) add(ino uint64, written bool) { edited[ino] = edited[ino] || written }

// hasAllLinks reports whether a name leads to a mirror with every name of its real file. e may be nil.
func (v *View) hasAllLinks(e *entry) bool {
	return e != nil && v.mirrors(e.node) && !e.node.lacksLinks()
}

// refreshLinks looks again at each file, through the first of its names that still leads to it.
func (v *View) refreshLinks(edited editedLinks) {
	for ino, written := range edited {
		for _, n := range v.mirrorsOf(ino) {
			for _, e := range slices.Clone(n.links) {
				if v.refresh(e.parent, e.name, written); e.node == n {
					break
				}
			}
		}
	}
}

// twin returns the mirror that a real file has under another name, or nil.
func (v *View) twin(stat realtree.Stat) *node {
	if !stat.IsHardLinked() {
		return nil
	}
	for _, n := range v.mirrorsOf(stat.Ino) {
		if !n.Borrowed || !n.is(stat) {
			continue
		}
		if n.Ino == v.inoOf(stat) {
			return n
		}
		// Its number does not tell which device it is on.
		if own, _ := v.Real.Lstat(n.source()); own.Dev == stat.Dev && own.Ino == stat.Ino {
			return n
		}
	}
	return nil
}
