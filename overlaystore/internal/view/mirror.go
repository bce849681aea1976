package view

import (
	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/realtree"
)

// take copies a real file's attributes into its mirror.
func (n *node) take(stat realtree.Stat) {
	n.Mode, n.UID, n.GID, n.Rdev = stat.Mode, stat.UID, stat.GID, stat.Rdev
	n.Size, n.Atime, n.Mtime, n.Ctime = stat.Size, stat.Atime, stat.Mtime, stat.Ctime
	n.Seen, n.birth, n.blocks, n.realLinks = stat.Identity, stat.Birth, stat.Blocks, stat.Nlink
	if stat.Shown != 0 {
		n.Mtime, n.ignoreKnown, n.ignored = stat.Shown, true, false
	}
}

// isFixed reports whether a real file is one whose content can never change.
func (v *View) isFixed(seen realtree.Identity) bool { return v.Real.Fixed(seen.Ino) != nil }

// followTime is follow for such a file. A time that the session gave it stays.
func (v *View) followTime(n *node, shown int64) {
	if !n.staged && n.Mtime != shown {
		n.Mtime = shown
		v.staleNode(n, Attributes)
	}
}

// is reports whether stat is of the inode that the node mirrors.
func (n *node) is(stat realtree.Stat) bool {
	return n.Seen.Ino == stat.Ino && n.Type() == stat.Mode&unix.S_IFMT && (n.birth == 0 || n.birth == stat.Birth)
}

// inoOf returns the real inode number where it can, so that git's index stays valid in the view.
func (v *View) inoOf(stat realtree.Stat) uint64 {
	if stat.Dev == v.device {
		return stat.Ino
	}
	return stat.Ino ^ (stat.Dev%255+1)<<40
}

// newMirror returns the node for a real file; nil if it has just gone.
func (v *View) newMirror(path string, stat realtree.Stat) *node {
	if twin := v.twin(stat); twin != nil {
		v.follow(twin, stat, false)
		return twin
	}
	record := layer.Record{Meta: layer.MetaOf(stat), Ino: v.freeIno(v.inoOf(stat)), Borrowed: !stat.IsDir()}
	if stat.IsDir() {
		record.Origin = path
	} else if record.IsSymlink() {
		var err error
		if record.Target, err = v.Real.Readlink(path); err != nil {
			return nil
		}
	}
	n := v.newNode(record)
	n.take(stat)
	return n
}

// follow brings a borrowed file up to date with changes made in place.
func (v *View) follow(n *node, stat realtree.Stat, written bool) {
	if stat.Identity == n.Seen {
		if n.realLinks == 0 {
			n.realLinks = stat.Nlink // a touch that was loaded or installed does not know it
		}
		if stat.Shown != 0 {
			v.followTime(n, stat.Shown)
		} else if written {
			v.staleNode(n, Content)
		}
		return
	}
	// A new ctime that nothing else explains is a write whose mtime was put back.
	unexplained := n.Seen.Ctime != 0 && stat.Mode == n.Mode && stat.Nlink == n.realLinks
	what := Attributes
	if written || unexplained || stat.Size != n.Seen.Size || stat.Mtime != n.Seen.Mtime {
		what, n.oldPages = Content, n.lookups > 0
	}
	v.setSeen(n, stat.Identity)
	if n.staged && !n.Soft {
		n.Size, n.Mtime, n.birth, n.blocks = stat.Size, max(n.Mtime, stat.Mtime), stat.Birth, stat.Blocks
		v.save(n)
	} else {
		v.unstage(n)
		n.take(stat)
	}
	v.staleNode(n, what)
	v.announce(Event{Kind: Modified, Source: FromRealTree}, n.parent(), n.name())
}

func (n *node) name() string {
	if len(n.links) == 0 {
		return ""
	}
	return n.links[0].name
}

// followDir brings a directory's attributes up to date with its origin.
func (v *View) followDir(d *node, stat realtree.Stat) {
	if stat.Identity == d.Seen {
		d.realLinks = stat.Nlink
		return
	}
	own := d.Record
	d.take(stat)
	if d.staged && stat.Mtime == own.Seen.Mtime {
		d.Mtime, d.Atime = own.Mtime, own.Atime
	}
	if !v.mirrors(d) {
		d.Meta = own.Meta
	}
	v.staleNode(d, Attributes)
}

// refresh looks at one real name again.
func (v *View) refresh(d *node, name string, written bool) {
	if d.Origin == "" {
		return
	}
	if stat, err := v.Real.Lstat(d.realPath(name)); err == nil {
		v.reconcile(d, name, stat, written)
	}
}

// reconcile makes a name agree with what the real directory has, where the session has not changed it.
func (v *View) reconcile(d *node, name string, stat realtree.Stat, written bool) {
	path := d.realPath(name)
	base := v.bases[path]
	if base != nil && base.OlderThan(stat) {
		v.logPath(path)
	}
	if base != nil || realtree.IsTemp(name) {
		stat = realtree.Stat{}
	}
	e := d.dir.entries[name]
	wasRead := false
	if e != nil {
		if v.keeps(e.node, path, stat, written) {
			e.shadows = stat.Exists() && !v.mirrors(e.node)
			if e.shadows && e.node.dir == nil {
				v.logNode(e.node)
			}
			return
		}
		wasRead = e.node.cached
		if !v.installing && e.node.IsRegular() {
			e.node.lostName = e
		}
		e.node.realLinks -= min(e.node.realLinks, 1)
		v.staleName(d, name, e.node)
		v.remove(e)
	}
	var n *node
	if stat.Exists() {
		n = v.newMirror(path, stat)
	}
	switch {
	case n == nil && e != nil:
		v.announce(Event{Kind: Deleted, Source: FromRealTree}, d, name)
	case n != nil && e != nil:
		v.put(d, name, n)
		v.announce(Event{Kind: Modified, Source: FromRealTree}, d, name)
		// It may be replaced again before its reader gets to it.
		if wasRead && n.IsRegular() {
			if file, err := v.openSource(n); err == nil {
				n.cached = true
				file.Release()
			}
		}
	case n != nil:
		if v.put(d, name, n); d.dir.listed {
			v.staleName(d, name, nil)
			v.announce(Event{Kind: Created, Source: FromRealTree}, d, name)
		}
	}
}

// keeps updates the node that has a name, and reports whether it is still right for that name.
func (v *View) keeps(n *node, path string, stat realtree.Stat, written bool) bool {
	switch {
	case n.dir != nil:
		return v.keepsDir(n, path, stat)
	case !v.mirrors(n):
		return true
	case !n.Borrowed:
		return stat.Identity == n.Seen
	case !n.is(stat):
		return false
	case n.IsSymlink() && stat.Identity != n.Seen:
		if target, err := v.Real.Readlink(path); err != nil || target != n.Target {
			return false
		}
	}
	v.follow(n, stat, written)
	return true
}

func (v *View) keepsDir(d *node, path string, stat realtree.Stat) bool {
	switch {
	case d.staged && v.bases[d.Origin] != nil:
		return true
	case stat.IsDir():
		// A new directory takes on a real one that appears in its place.
		replaced := d.Origin != path || d.Seen.Ino != stat.Ino || d.dir.watched && d.dir.watch == 0 && !v.volatile(d.parent())
		if d.Origin != path {
			d.Origin = path
			v.save(d)
			v.revision.Add(1)
		}
		if v.followDir(d, stat); replaced && (d.dir.watched || d.dir.listed || d.staged) {
			v.rescan(d)
		}
		return true
	case d.staged && d.Origin == "":
		return true
	}
	v.reconcileAll(d, nil)
	if !d.staged || len(d.dir.entries) == 0 {
		return false
	}
	// The real directory has gone from under the session's files.
	v.unwatch(d)
	d.Origin, d.dir.listed, d.dir.promises.withdrawn = "", true, false
	v.save(d)
	v.revision.Add(1)
	return true
}

func (v *View) reconcileAll(d *node, found []realtree.Entry) {
	if len(d.dir.entries) > 0 {
		present := make(map[string]bool, len(found))
		for i := range found {
			present[found[i].Name] = true
		}
		for name := range d.dir.entries {
			if !present[name] {
				v.reconcile(d, name, realtree.Stat{}, false)
			}
		}
	}
	for i := range found {
		v.reconcile(d, found[i].Name, found[i].Stat, false)
	}
}

// unborrow makes a node's content the given body.
func (v *View) unborrow(n *node, body bodies.Hash) {
	v.releaseWork(n)
	n.file.Drop()
	n.Body, n.Borrowed = body, false
	v.save(n)
}
