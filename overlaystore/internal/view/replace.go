package view

import (
	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/layer"
)

// Replace gives a file from CreateUnnamed the name, owner, mode and extended attributes of a regular
// file, in one step. It fails with ESTALE if there is none or, given was, if that has changed since.
func (a Access) Replace(id, dir uint64, name string, was *Attr) error {
	v := a.v
	if err := v.beginChange(false); err != nil {
		return err
	}
	defer v.endChange()
	return v.withErrands(func() error { return a.replace(id, dir, name, was) })
}

func (a Access) replace(id, dir uint64, name string, was *Attr) error {
	v := a.v
	n, err := v.regular(id)
	if err != nil {
		return err
	}
	if n.named() || n.Origin != "" {
		return unix.EINVAL
	}
	d, err := v.changeableDir(dir, name)
	if err != nil {
		return err
	}
	e := v.child(d, name)
	if e == nil || a.withholds(e) || !e.node.IsRegular() {
		return unix.ESTALE
	}
	old := e.node
	if was != nil && (old.ID != was.ID || old.Ctime != was.Ctime || old.Size != was.Size) {
		return unix.ESTALE
	}
	if err := v.beforeChange(d, name); err != nil {
		return err
	}
	if e.node != old {
		return unix.ESTALE // pinning found it replaced
	}
	n.Mode, n.UID, n.GID, n.Xattrs = withoutPrivileges(old.Mode), old.UID, old.GID, layer.PackXattrs(v.xattrs(old))
	if err := v.mask(e); err != nil {
		return err
	}
	if n.Ino, n.Ctime = v.freeIno(n.Ino), now(); n.Work != 0 {
		v.batch.Created(v.WorkFile(n.Work), n.Size)
	}
	a.touchName(d, name, old, false)
	v.succeed(n, old, false)
	v.keepBase(d, name)
	v.put(d, name, n)
	a.adopt(n)
	v.stage(n)
	v.save(n)
	v.touchDir(d, n.Ctime)
	a.changedName(Modified, d, name, old)
	return nil
}
