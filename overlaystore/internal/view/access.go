package view

import (
	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/relpath"
	"stagefs/overlaystore/internal/trail"
)

// Access is a view as a filesystem, addressed by node. Errors are errnos, or damage to the store.
// Permissions are the caller's to check. Every Attr that comes from looking up or making a name
// retains its node until Forget.
type Access struct {
	v      *View
	source Source
	inRun  bool
	// identified says that By was called, perhaps with no writer.
	identified bool
	writer     *trail.Writer
}

// Access returns the view for its mount, or for callers whose changes the mount must be told of.
func (v *View) Access(source Source) Access { return Access{v: v, source: source} }

// Attr describes a node. Times are nanoseconds since 1970.
type Attr struct {
	ID, Ino, Rdev         uint64
	Size, Blocks          int64
	Atime, Mtime, Ctime   int64
	Mode, Nlink, UID, GID uint32
	// Generation tells apart the lives of one ID.
	Generation uint32
	// Volatile answers may be kept only for a short time: nothing will take them back.
	Volatile bool
}

const maxName = 255

func (v *View) directory(id uint64) (*node, error) {
	d, err := v.node(id)
	if err == nil && d.dir == nil {
		return nil, unix.ENOTDIR
	}
	return d, err
}

// Lookup finds a name. If there is none the Attr has ID 0, and says how long that may be believed.
func (a Access) Lookup(dir uint64, name string) (Attr, error) {
	v := a.v
	var old oldPages
	defer old.drop(v)
	v.mu.Lock()
	defer v.unlock()
	return v.attrWithErrands(func() (Attr, error) { return a.lookup(dir, name, &old) })
}

func (a Access) lookup(dir uint64, name string, old *oldPages) (Attr, error) {
	v := a.v
	d, err := v.directory(dir)
	if err != nil {
		return Attr{}, err
	}
	if len(name) > maxName {
		return Attr{}, unix.ENAMETOOLONG
	}
	if root, isDoor := v.behindDoor(d, name); isDoor {
		return a.enter(root, old)
	}
	e := v.child(d, name)
	if name == relpath.Up {
		e = nil
	}
	if e == nil {
		if n := a.monitorOffFile(d, name); n != nil {
			a.retain(n)
			return a.shownAttr(n), nil
		}
	}
	if e == nil || a.withholds(e) {
		return Attr{Volatile: v.promiseBriefly(v.volatile(d) || !a.promiseAbsent(d, name))}, v.pendingErrand()
	}
	if err := a.prepareAttr(e.node); err != nil {
		return Attr{}, err
	}
	a.retain(e.node)
	return a.freshAttr(e.node, old), nil
}

func (a Access) retain(n *node) {
	if a.source == FromMount {
		n.lookups++
	} else {
		n.refs++
		a.v.refs++
	}
}

// Forget releases count references to a node. A file with no name lives until the last.
func (a Access) Forget(id, count uint64) {
	v := a.v
	v.mu.Lock()
	defer v.unlock()
	n := v.nodes[id]
	if n == nil || id == RootID {
		return
	}
	if a.source == FromMount {
		n.lookups -= min(count, n.lookups)
	} else {
		n.refs -= count
		v.refs -= int(count)
	}
	v.releaseIfUnused(n)
}

// GetAttr describes a node.
func (a Access) GetAttr(id uint64) (Attr, error) {
	v := a.v
	var old oldPages
	defer old.drop(v)
	v.mu.Lock()
	defer v.unlock()
	return v.attrWithErrands(func() (Attr, error) { return a.getAttr(id, &old) })
}

func (a Access) getAttr(id uint64, old *oldPages) (Attr, error) {
	v := a.v
	n, err := v.node(id)
	if err != nil {
		return Attr{}, err
	}
	switch parent := n.parent(); {
	case n.dir != nil:
	case n.Borrowed && n.staged && !n.Soft:
		if file, err := v.openFollowed(n); err == nil {
			file.Release()
		}
	case v.volatile(parent) && v.mirrors(n), v.maybeLinkedUnwatched(n):
		v.refresh(parent, n.name(), false)
	}
	if err := a.prepareAttr(n); err != nil {
		return Attr{}, err
	}
	return a.freshAttr(n, old), nil
}

func (v *View) attr(n *node) Attr {
	nlink := uint32(len(n.links))
	volatile := v.volatile(n.parent())
	switch {
	case n.dir != nil:
		if n.dir.watched && v.volatile(n) {
			v.refreshDir(n) // a watch on its parent does not report that its times have changed
		}
		if v.watch(n); n.staged {
			v.list(n)
		}
		volatile = volatile || v.volatile(n)
		if nlink = n.realLinks; !n.named() {
			nlink = 0
		} else if n.staged {
			nlink = 2 + n.dir.subdirs
		}
	case v.mirrors(n):
		nlink, volatile = max(nlink, n.realLinks), volatile || v.maybeLinkedUnwatched(n)
	case n.Borrowed && n.staged:
		volatile = true
	}
	return Attr{
		ID: n.ID, Generation: n.generation, Ino: n.Ino, Rdev: n.Rdev, Size: n.Size, Blocks: v.blocks(n),
		Atime: n.Atime, Mtime: v.shownMtime(n), Ctime: n.Ctime,
		Mode: n.Mode, Nlink: nlink, UID: n.UID, GID: n.GID, Volatile: v.promiseBriefly(volatile),
	}
}

// blocks measures only what is large enough for holes to matter.
func (v *View) blocks(n *node) int64 {
	const page, sector = 4096, 512
	if n.blocks >= 0 {
		return n.blocks
	}
	if n.IsRegular() && n.Size > 16*page {
		if file, err := v.open(n); err == nil {
			defer file.Release()
			if allocated, err := file.Allocated(); err == nil {
				n.blocks = allocated / sector
				return n.blocks
			}
		}
	}
	if n.IsSymlink() {
		return 0
	}
	return (n.Size + page - 1) / page * (page / sector)
}

// ReadDir emits the names from an offset on, each with the offset after it, until emit refuses
// one. With retain set, the nodes that it accepts are retained, except for "." and "..".
func (a Access) ReadDir(dir, offset uint64, retain bool, emit func(name string, next uint64, attr Attr) bool) error {
	v := a.v
	var old oldPages
	defer old.drop(v)
	v.mu.Lock()
	defer v.unlock()
	d, err := v.directory(dir)
	if err != nil {
		return err
	}
	if !d.dir.listed || offset == 0 && v.volatile(d) {
		v.rescan(d)
	}
	if d.dir.err != nil {
		return d.dir.err
	}
	above := d
	if d.parent() != nil {
		above = d.parent()
	}
	if offset < 1 && !emit(".", 1, Attr{Ino: d.Ino, Mode: d.Mode}) ||
		offset < dotEntries && !emit("..", dotEntries, Attr{Ino: above.Ino, Mode: above.Mode}) {
		return nil
	}
	ended := offset >= dotEntries
	// After an errand the listing goes on from the last name that was emitted.
	err = v.withErrands(func() error {
		for _, e := range d.dir.after(offset) {
			if e.node == nil || e.name == relpath.Up {
				continue
			}
			if a.withholds(e) {
				if err := v.pendingErrand(); err != nil {
					return err
				}
				continue
			}
			if err := a.prepareAttr(e.node); err != nil {
				return err
			}
			ended = false
			if !emit(e.name, e.cookie, a.freshAttr(e.node, &old)) {
				break
			}
			if retain {
				a.retain(e.node)
			}
			offset = e.cookie
		}
		return nil
	})
	// The empty reply completes the kernel's copy of a listing, which has no timeout. Its only check
	// is the directory's mtime, which tar and rsync put back, and a changed directory does not follow.
	if ended && a.source == FromMount && v.volatile(d) {
		old.add(d)
	}
	return err
}

// Readlink returns the target of a symbolic link.
func (a Access) Readlink(id uint64) (string, error) {
	a.v.mu.Lock()
	defer a.v.mu.Unlock()
	n, err := a.v.node(id)
	if err != nil {
		return "", err
	}
	if !n.IsSymlink() {
		return "", unix.EINVAL
	}
	return n.Target, nil
}

// StatFS describes the filesystem that staged content goes to.
func (a Access) StatFS() (stat unix.Statfs_t, err error) {
	err = unix.Statfs(a.v.Manifest.Path("."), &stat)
	return stat, err
}

// changedName reports a name that this caller made, removed or gave to another node.
func (a Access) changedName(kind EventKind, d *node, name string, old *node) {
	if a.source != FromMount {
		a.v.staleName(d, name, old)
	}
	a.v.announce(Event{Kind: kind, Source: a.source}, d, name)
}

// changedNode reports a node that this caller changed.
func (a Access) changedNode(n *node, what Staleness) {
	a.v.logNode(n) // a write is not saved
	if a.source != FromMount {
		a.v.staleNode(n, what)
	}
	a.v.announce(Event{Kind: Modified, Source: a.source}, n.parent(), n.name())
}
