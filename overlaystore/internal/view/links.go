package view

import (
	"slices"
	"time"

	"stagefs/overlaystore/internal/realtree"
	"stagefs/overlaystore/internal/relpath"
)

// hardLinks remembers a search of the real tree for a while, since claims come in bursts.
type hardLinks struct {
	paths   map[uint64][]string
	expires time.Time
}

// realNames returns the paths in the project of a real file that has several names.
func (v *View) realNames(ino uint64) []string {
	if start := time.Now(); start.After(v.hardLinks.expires) || v.hardLinks.paths[ino] == nil {
		v.hardLinks.paths = v.Real.HardLinks()
		v.hardLinks.expires = time.Now().Add(20 * time.Since(start))
	}
	// A name in a directory that cannot be listed must not start a search for each claim.
	if v.hardLinks.paths[ino] == nil {
		v.hardLinks.paths[ino] = []string{relpath.Top}
	}
	return v.hardLinks.paths[ino]
}

// lacksLinks reports whether the real file has more names than the view has given n.
func (n *node) lacksLinks() bool { return int(n.realLinks) > len(n.links) }

// findLinks gives a mirror the real names that have not been seen yet, so that they change with it.
func (v *View) findLinks(n *node) {
	for _, path := range v.realNames(n.Seen.Ino) {
		v.walk(v.root, path)
	}
}

// breaksLink reports whether n is a copy that stands in for one of a real file's names in the project.
func (v *View) breaksLink(n *node, stat realtree.Stat) bool {
	return stat.IsHardLinked() && n.Ino != v.inoOf(stat) && len(v.realNames(stat.Ino)) > 1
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
