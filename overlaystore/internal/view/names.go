package view

import (
	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/relpath"
)

// NewNode describes a file, directory, link or special file to make.
type NewNode struct {
	// Mode is st_mode, with the type.
	Mode, UID, GID uint32
	Rdev           uint64
	Target         string
}

const directorySize = 4096

// changeableDir returns a directory that can get or lose the given name.
func (v *View) changeableDir(id uint64, name string) (*node, error) {
	d, err := v.directory(id)
	switch {
	case err != nil:
		return nil, err
	case !d.named():
		return nil, unix.ENOENT
	case len(name) > maxName:
		return nil, unix.ENAMETOOLONG
	}
	if _, isDoor := v.behindDoor(d, name); isDoor || name == relpath.Up {
		return nil, unix.EBUSY
	}
	if v.isFenced(d) {
		return nil, unix.EROFS
	}
	return d, nil
}

// freeName returns the directory in which a name is about to be made.
func (a Access) freeName(id uint64, name string) (*node, error) {
	v := a.v
	if err := a.checkNotHidden(id, name); err != nil {
		return nil, err
	}
	d, err := v.changeableDir(id, name)
	if err != nil {
		return nil, err
	}
	if v.child(d, name) != nil {
		return nil, unix.EEXIST
	}
	if err := v.beforeChange(d, name); err != nil {
		return nil, err
	}
	v.keepBase(d, name)
	return d, nil
}

func (v *View) touchDir(d *node, at int64) {
	d.Mtime, d.Ctime = at, at
	v.stage(d)
	v.save(d)
}

func (v *View) makeNode(d *node, spec NewNode) *node {
	at := now()
	record := layer.Record{
		Meta:  layer.Meta{Mode: spec.Mode, UID: spec.UID, GID: spec.GID, Rdev: spec.Rdev, Target: spec.Target},
		Atime: at, Mtime: at, Ctime: at, ChangedAt: at, Size: int64(len(spec.Target)),
	}
	if d.Mode&unix.S_ISGID != 0 {
		if record.GID = d.GID; record.IsDir() {
			record.Mode |= unix.S_ISGID
		}
	}
	n := v.newNode(record)
	n.Ino = v.freeIno(firstOwnIno + n.ID)
	if n.IsRegular() {
		n.Body = bodies.Empty
	} else if n.dir != nil {
		n.Size, n.dir.listed = directorySize, true
	}
	return n
}

// Create makes a node under a new name.
func (a Access) Create(dir uint64, name string, spec NewNode) (Attr, error) {
	v := a.v
	if err := v.beginChange(false); err != nil {
		return Attr{}, err
	}
	defer v.endChange()
	return v.attrWithErrands(func() (Attr, error) { return a.create(dir, name, spec) })
}

func (a Access) create(dir uint64, name string, spec NewNode) (Attr, error) {
	v := a.v
	if n := a.revive(dir, name, spec); n != nil {
		return v.attr(n), nil
	}
	d, err := a.freeName(dir, name)
	if err != nil {
		return Attr{}, err
	}
	n := v.makeNode(d, spec)
	a.touchName(d, name, nil, n.dir != nil)
	v.put(d, name, n)
	v.stage(n)
	v.touchDir(d, n.Ctime)
	a.retain(n)
	a.adopt(n)
	a.changedName(Created, d, name, nil)
	return v.attr(n), nil
}

// CreateUnnamed makes a regular file that has no name until Link gives it one.
func (a Access) CreateUnnamed(dir uint64, spec NewNode) (Attr, error) {
	v := a.v
	v.mu.Lock()
	defer v.unlock()
	d, err := v.directory(dir)
	if err != nil {
		return Attr{}, err
	}
	n := v.makeNode(d, spec)
	v.nodes[n.ID] = n
	a.retain(n)
	return v.attr(n), nil
}

// Link gives a node another name.
func (a Access) Link(id, dir uint64, name string) (Attr, error) {
	v := a.v
	if err := v.beginChange(false); err != nil {
		return Attr{}, err
	}
	defer v.endChange()
	return v.attrWithErrands(func() (Attr, error) { return a.link(id, dir, name) })
}

func (a Access) link(id, dir uint64, name string) (Attr, error) {
	v := a.v
	n, err := v.node(id)
	switch {
	case err != nil:
		return Attr{}, err
	case n.dir != nil:
		return Attr{}, unix.EPERM
	case !n.named() && n.Origin != "":
		return Attr{}, unix.ENOENT
	}
	d, err := a.freeName(dir, name)
	if err == nil {
		err = v.checkSameRoot(n.parent(), d)
	}
	if err == nil {
		err = v.claim(n)
	}
	if err != nil {
		return Attr{}, err
	}
	if !n.named() {
		if n.Ino = v.freeIno(n.Ino); n.Work != 0 {
			v.batch.Created(v.WorkFile(n.Work), n.Size)
		}
	}
	n.Ctime = now()
	a.touchName(d, name, nil, false)
	v.put(d, name, n)
	v.stage(n)
	v.save(n)
	v.touchDir(d, n.Ctime)
	a.retain(n)
	a.adopt(n)
	a.changedName(Created, d, name, nil)
	return v.attr(n), nil
}

// checkRemovable says why a node cannot give way to a directory, or to anything else.
func (v *View) checkRemovable(n *node, asDir bool) error {
	switch {
	case asDir && n.dir == nil:
		return unix.ENOTDIR
	case !asDir && n.dir != nil:
		return unix.EISDIR
	case n.dir == nil:
		return nil
	case v.anchored(n):
		return unix.EBUSY
	}
	if !n.dir.listed || v.volatile(n) {
		v.rescan(n)
	}
	if len(n.dir.entries) > 0 {
		return unix.ENOTEMPTY
	}
	return n.dir.err
}

// Remove takes away the name of an empty directory or, without isDir, of anything else.
func (a Access) Remove(dir uint64, name string, isDir bool) error {
	v := a.v
	if err := v.beginChange(true); err != nil {
		return err
	}
	defer v.endChange()
	return v.withErrands(func() error { return a.removeName(dir, name, isDir) })
}

func (a Access) removeName(dir uint64, name string, isDir bool) error {
	v := a.v
	d, err := v.changeableDir(dir, name)
	if err != nil {
		return err
	}
	e := v.child(d, name)
	if e == nil || a.withholds(e) {
		return unix.ENOENT
	}
	if isDir && a.seemsToRemove(e) {
		return nil
	}
	n := e.node
	if err := v.checkRemovable(n, isDir); err != nil {
		return err
	}
	if err := v.beforeChange(d, name); err != nil {
		return err
	}
	// Objects that the owner adds later would not show, so neither may the commits that need them.
	if n.dir != nil && d.name() == "objects" && gitDir(d) != nil && v.mirrors(n) {
		if err := v.beforeChange(d.parent(), "HEAD"); err != nil {
			return err
		}
	}
	if e.node != n {
		return unix.ESTALE // pinning found it replaced
	}
	if err := v.mask(e); err != nil {
		return err
	}
	at := now()
	a.touchRemoval(d, name, n)
	v.vacate(e)
	n.Ctime = at
	v.save(n)
	v.touchDir(d, at)
	a.changedName(Deleted, d, name, n)
	return nil
}

// vacate removes a name, and shows the real file that it was shadowing.
func (v *View) vacate(e *entry) {
	if v.remove(e); e.shadows {
		v.refresh(e.parent, e.name, false)
	}
}
