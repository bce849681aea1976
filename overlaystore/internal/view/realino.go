package view

import (
	"slices"

	"stagefs/overlaystore/internal/realtree"
)

// isRenumbered reports whether byIno cannot find a file by the number of its real inode. That is so
// after a commit, since a file keeps the number that it had in the session, and on other devices.
func (n *node) isRenumbered() bool {
	return n.dir == nil && n.named() && n.Seen.Ino != 0 && n.Seen.Ino != n.Ino
}

func (v *View) indexRealIno(n *node) {
	if n.isRenumbered() {
		v.renumbered[n.Seen.Ino] = append(v.renumbered[n.Seen.Ino], n)
	}
}

func (v *View) unindexRealIno(n *node) {
	if !n.isRenumbered() {
		return
	}
	if others := slices.DeleteFunc(v.renumbered[n.Seen.Ino], func(m *node) bool { return m == n }); len(others) > 0 {
		v.renumbered[n.Seen.Ino] = others
	} else {
		delete(v.renumbered, n.Seen.Ino)
	}
}

// setSeen is the way to give a named file another real inode.
func (v *View) setSeen(n *node, seen realtree.Identity) {
	v.unindexRealIno(n)
	n.Seen = seen
	v.indexRealIno(n)
}

// mirrorsOf returns the mirrors of the files, on any device, that have a real inode number.
func (v *View) mirrorsOf(realIno uint64) []*node {
	found := slices.Clone(v.renumbered[realIno])
	if n := v.byIno[realIno]; n != nil && n.dir == nil && n.Seen.Ino == realIno {
		found = append(found, n)
	}
	return slices.DeleteFunc(found, func(n *node) bool { return !v.mirrors(n) })
}
