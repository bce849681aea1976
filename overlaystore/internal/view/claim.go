package view

import (
	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/realtree"
)

// version tells whether a real file was written, but unlike an Identity not whether it was linked.
type version struct {
	Ino         uint64
	Size, Mtime int64
	// Presumed marks what the kernel had cached when the period began. A read that is seen replaces it.
	Presumed bool
}

func versionOf(identity realtree.Identity) version {
	return version{Ino: identity.Ino, Size: identity.Size, Mtime: identity.Mtime}
}

// newBase describes the real file as the view has shown it.
func (v *View) newBase(n *node, path string) *layer.Base {
	base := &layer.Base{Meta: n.Meta, Identity: n.Seen, ChangedAt: now()}
	if first, read := v.reads[path]; read {
		first.Presumed = false
		base.EditedMeanwhile = first != versionOf(n.Seen)
	}
	return base
}

// claim makes a mirror the session's own, before it is changed. Text is kept at once, since a merge
// needs it; other content stays borrowed until it is written or sealed.
func (v *View) claim(n *node) error {
	if !v.mirrors(n) {
		return nil
	}
	if len(n.source()) > maxRealPath {
		return unix.ENAMETOOLONG
	}
	if n.dir != nil {
		n.Xattrs = layer.PackXattrs(v.Real.Xattrs(n.Origin))
		v.setBase(n.Origin, v.newBase(n, n.Origin))
		v.stage(n)
		v.save(n)
		return nil
	}
	if err := v.prepareClaim(n, onlyText); err != nil {
		return err
	}
	text := n.Body
	if n.IsRegular() && n.Borrowed {
		var err error
		if text, err = v.keepText(n); err != nil {
			return err
		}
	}
	if !n.named() {
		return unix.ESTALE
	}
	if err := v.prepareMtime(n); err != nil {
		return err
	}
	origin := n.source()
	n.Xattrs = layer.PackXattrs(v.Real.Xattrs(origin))
	for _, e := range n.links {
		path := e.parent.realPath(e.name)
		if path == origin {
			path = origin // one copy in memory, not two
		}
		base := v.newBase(n, path)
		base.Hash, base.Kept = text, text.Known()
		v.setBase(path, base)
	}
	n.Mtime = v.shownMtime(n)
	n.Origin, n.Soft, n.ChangedAt = origin, false, now()
	v.stage(n)
	if v.save(n); n.Borrowed && (text.Known() || !n.IsRegular()) {
		v.unborrow(n, text)
	} else if n.Borrowed {
		v.staleNode(n, Attributes) // from now on they are promised only briefly
	}
	return nil
}

// prepareClaim asks for the errands that claiming a file takes.
func (v *View) prepareClaim(n *node, what keeping) error {
	if v.mirrors(n) && n.lacksLinks() {
		if err := v.findLinks(n); err != nil {
			return err
		}
	}
	return v.prepareCopy(n, what)
}

// readopt gives a file its name back when a program changes it after the real tree replaced it. A
// local disk would let that write vanish. Here it is staged against the version that the program
// has, so that commit merges it; where that version is gone, the change fails.
func (v *View) readopt(n *node) error {
	e := n.lostName
	if e == nil || n.named() {
		return nil
	}
	d, path := e.parent, n.Origin
	var successor *node
	if current := d.dir.entries[e.name]; current != nil {
		successor = current.node
	}
	if path == "" || d.realPath(e.name) != path || v.bases[path] != nil || successor != nil && (successor.dir != nil || !v.mirrors(successor)) {
		return unix.ESTALE
	}
	file, err := v.open(n)
	if err != nil {
		return err
	}
	file.Release()
	v.staleName(d, e.name, successor)
	if successor != nil && successor.IsRegular() {
		successor.lostName = e
	}
	n.lostName, n.Origin, n.realLinks, n.Ino = nil, "", 0, v.freeIno(n.Ino)
	v.put(d, e.name, n)
	v.staleNode(n, Attributes)
	return nil
}

// mask records that the session is about to remove or replace a name. Its content is not kept:
// deleting a tree should cost no more than its names.
func (v *View) mask(e *entry) error {
	if n := e.node; v.mirrors(n) {
		path := e.parent.realPath(e.name)
		if len(path) > maxRealPath {
			return unix.ENAMETOOLONG
		}
		base := v.newBase(n, path)
		// Adding or removing another name of the file changes its ctime, with no event for this one.
		if stat, _ := v.Real.Lstat(path); versionOf(stat.Identity) == versionOf(n.Seen) {
			base.Ctime = stat.Ctime
		}
		v.setBase(path, base)
		n.realLinks -= min(n.realLinks, 1)
	}
	return nil
}
