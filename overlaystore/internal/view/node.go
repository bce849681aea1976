package view

import (
	"cmp"
	"slices"
	"sync"

	"stagefs/overlaystore/internal/fdcache"
	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/relpath"
)

// Inode numbers from here up belong to files that a session made. They stay below 2^53, which is
// what JavaScript can tell apart.
const firstOwnIno = 1 << 48

// node is an inode. A mirror of anything but a directory is Borrowed and has no Origin: its real
// path is that of its name.
type node struct {
	layer.Record
	links []*entry
	dir   *directory // nil unless it is one
	file  *fdcache.File
	// lostName is the name that a mirror had until the real tree replaced or removed its file.
	lostName *entry
	// lookups counts the references that the kernel holds, and refs those of other callers.
	lookups, refs uint64
	// birth tells the real file from a later one with its inode number; 0 if unknown.
	birth int64
	// blocks is st_blocks; negative if it must be measured.
	blocks    int64
	realLinks uint32
	// generation rises when the kernel must not take the node for the one that it knew by its ID.
	generation uint32
	staged     bool
	dirty      bool
	// logged says that it is in View.changes.
	logged bool
	// cached says that the kernel may have pages of it.
	cached bool
	// oldPages says that the real content has changed since the kernel last looked the node up.
	oldPages bool
	// workShared says that the working file is a body too: a seal was interrupted.
	workShared bool
	// ignoreKnown says that ignored has been asked of the policy.
	ignoreKnown, ignored bool
	addendum             addendum

	io sync.Mutex // held while the content is changed or sealed
}

// entry is a name in a directory.
type entry struct {
	parent *node
	name   string
	node   *node // nil once removed
	// cookie is its offset in listings. Offsets only grow, so they stay valid as names come and go.
	cookie uint64
	// shadows says that the real tree got this name too, after the session made it.
	shadows bool
}

type directory struct {
	entries map[string]*entry
	// order has the entries by cookie, and some removed ones.
	order      []*entry
	lastCookie uint64
	subdirs    uint32
	// watched says that a watch was asked for, and watch is that watch, or 0 if none could be had.
	watched bool
	watch   int
	// listed says that entries has the real names, unless err says why it cannot.
	listed bool
	err    error
	// promises is what must be taken back if the directory turns out to have no watch.
	promises promises
	// epoch is the view's when the repositories around this directory were last noted.
	epoch uint64
	// surveyedOrigin is its Origin at the last survey.
	surveyedOrigin string
}

// The first two offsets are those of "." and "..".
const dotEntries = 2

func (v *View) newNode(record layer.Record) *node {
	n := &node{Record: record, blocks: -1}
	if n.ID == 0 {
		v.lastID++
		n.ID = v.lastID
	}
	if n.IsDir() {
		n.dir = &directory{entries: map[string]*entry{}, lastCookie: dotEntries}
	}
	return n
}

// freeIno returns wanted, or a number derived from it that no other file has.
func (v *View) freeIno(wanted uint64) uint64 {
	for v.byIno[wanted] != nil {
		wanted += 2 * firstOwnIno
	}
	return wanted
}

func (n *node) named() bool { return len(n.links) > 0 || n.ID == RootID }

// parent returns the directory of the node's first name; nil for the top, or if it has none.
func (n *node) parent() *node {
	if len(n.links) == 0 {
		return nil
	}
	return n.links[0].parent
}

// path returns the first name's path in the view; "" if it has none.
func (n *node) path() string {
	if n.ID == RootID {
		return relpath.Top
	}
	if len(n.links) == 0 {
		return ""
	}
	return n.links[0].path()
}

func (e *entry) path() string { return relpath.Join(e.parent.path(), e.name) }

// realPath returns where a name of a directory is in the real tree; "" if the directory is new.
func (n *node) realPath(name string) string {
	if n.Origin == "" {
		return ""
	}
	return relpath.Join(n.Origin, name)
}

// source returns the real path behind the node.
func (n *node) source() string {
	if n.Origin != "" || n.dir != nil || len(n.links) == 0 {
		return n.Origin
	}
	return n.parent().realPath(n.links[0].name)
}

// mirrors reports whether the node stands for a real file that the session has not changed.
func (v *View) mirrors(n *node) bool {
	if n.dir != nil {
		return n.named() && n.Origin != "" && (!n.staged || v.bases[n.Origin] == nil)
	}
	return n.named() && (!n.staged || n.Soft)
}

// put gives n a name, in place of what had it. That keeps the name's place in listings, so a
// program that rewrites each file as it lists them meets each once.
func (v *View) put(d *node, name string, n *node) {
	e := d.dir.entries[name]
	if e == nil {
		d.dir.lastCookie++
		e = &entry{parent: d, name: name, cookie: d.dir.lastCookie}
		d.dir.entries[name] = e
		d.dir.order = append(d.dir.order, e)
		d.dir.promises.appeared(name)
	} else {
		v.unlink(e)
	}
	e.node = n
	if n.links = append(n.links, e); len(n.links) == 1 {
		v.indexRealIno(n)
	}
	v.nodes[n.ID], v.byIno[n.Ino] = n, n
	if n.dir != nil {
		d.dir.subdirs++
	}
	if n.staged {
		v.stage(d)
		v.saveEntry(e)
	}
}

// remove takes a name away.
func (v *View) remove(e *entry) {
	v.unlink(e)
	d := e.parent.dir
	delete(d.entries, e.name)
	if len(d.order) > 2*len(d.entries)+16 {
		d.order = slices.DeleteFunc(d.order, func(e *entry) bool { return e.node == nil })
	}
}

func (v *View) unlink(e *entry) {
	n := e.node
	if n.dir != nil {
		e.parent.dir.subdirs--
	}
	if n.staged {
		v.deleteEntry(e)
	}
	if len(n.links) == 1 {
		v.orphan(n)
	}
	n.links = slices.DeleteFunc(n.links, func(link *entry) bool { return link == e })
	e.node = nil
	v.releaseIfUnused(n)
}

// orphan prepares a node for the loss of its last name. Those who have it open go on using it.
func (v *View) orphan(n *node) {
	if n.dir != nil {
		for _, child := range n.dir.entries {
			v.remove(child)
		}
		v.unwatch(n)
		n.Origin, n.dir.listed = "", true
	} else if n.Borrowed {
		n.Origin = n.source()
	}
	if v.installing && n.IsRegular() && n.lookups > 0 {
		v.displaced[n] = n.path()
	}
	if v.byIno[n.Ino] == n {
		delete(v.byIno, n.Ino)
	}
	v.unindexRealIno(n)
	delete(v.backdated, n)
	v.deleteRecord(n)
}

func (v *View) releaseIfUnused(n *node) {
	if n.lookups > 0 || n.refs > 0 {
		return
	}
	n.file.Drop()
	if !n.named() {
		delete(v.nodes, n.ID)
		delete(v.displaced, n)
		v.releaseWork(n)
	}
}

// after returns the entries from an offset on. Some may have been removed.
func (d *directory) after(offset uint64) []*entry {
	start, _ := slices.BinarySearchFunc(d.order, offset+1, func(e *entry, cookie uint64) int {
		return cmp.Compare(e.cookie, cookie)
	})
	return d.order[start:]
}
