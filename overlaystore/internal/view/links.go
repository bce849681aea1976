package view

import (
	"time"

	"stagefs/overlaystore/internal/relpath"
)

// hardLinks remembers a search of the real tree for a while, since claims come in bursts.
type hardLinks struct {
	paths   map[uint64][]string
	expires time.Time
}

// findLinks gives a mirror the real names that have not been seen yet, so that they change with it.
func (v *View) findLinks(n *node) {
	if start := time.Now(); start.After(v.hardLinks.expires) || v.hardLinks.paths[n.Seen.Ino] == nil {
		v.hardLinks.paths = v.Real.HardLinks()
		v.hardLinks.expires = time.Now().Add(20 * time.Since(start))
	}
	for _, path := range v.hardLinks.paths[n.Seen.Ino] {
		v.walk(v.root, path)
	}
	// A name in a directory that cannot be listed must not start a search for each claim.
	if v.hardLinks.paths[n.Seen.Ino] == nil {
		v.hardLinks.paths[n.Seen.Ino] = []string{relpath.Top}
	}
}

// editedLinks has the inode numbers of real files that changed under one of several names, and
// whether each was written. inotify reports only the name that was used.
type editedLinks map[uint64]bool

// hasAllLinks reports whether a name leads to a mirror with every name of its real file. e may be nil.
func (v *View) hasAllLinks(e *entry) bool {
	return e != nil && v.mirrors(e.node) && int(e.node.realLinks) <= len(e.node.links)
}

// refreshLinks looks again at the other names. It cannot use byIno, since a committed file keeps
// the inode number that it had in the session.
func (v *View) refreshLinks(edited editedLinks) {
	if len(edited) == 0 {
		return
	}
	var names []entry // copies, since a refresh can empty the entry
	for _, n := range v.nodes {
		if _, found := edited[n.Seen.Ino]; found && n.dir == nil && v.mirrors(n) {
			for _, e := range n.links {
				names = append(names, *e)
			}
		}
	}
	for _, e := range names {
		v.refresh(e.parent, e.name, edited[e.node.Seen.Ino])
	}
}
