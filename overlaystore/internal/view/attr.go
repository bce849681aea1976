package view

import (
	"maps"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/layer"
)

// AttrChange lists the attributes to set; nil leaves one as it is.
type AttrChange struct {
	// Mode holds permission bits only.
	Mode, UID, GID     *uint32
	Size, Atime, Mtime *int64
	// DropPrivileges clears the set-user-ID and set-group-ID bits, as an unprivileged change must.
	DropPrivileges bool
}

// withoutPrivileges returns a file's mode after a change that must not keep it privileged.
func withoutPrivileges(mode uint32) uint32 {
	if mode&unix.S_IFMT == unix.S_IFDIR {
		return mode
	}
	if mode&unix.S_IXGRP != 0 {
		mode &^= unix.S_ISGID
	}
	return mode &^ unix.S_ISUID
}

func (c AttrChange) applyTo(meta layer.Meta) layer.Meta {
	if c.DropPrivileges {
		meta.Mode = withoutPrivileges(meta.Mode)
	}
	if c.Mode != nil {
		meta.Mode = meta.Type() | *c.Mode&^unix.S_IFMT
	}
	if c.UID != nil {
		meta.UID = *c.UID
	}
	if c.GID != nil {
		meta.GID = *c.GID
	}
	return meta
}

// SetAttr changes a node's attributes.
func (a Access) SetAttr(id uint64, change AttrChange) (Attr, error) {
	v := a.v
	if change.Size != nil {
		if err := a.absorbAddendum(id); err != nil {
			return Attr{}, err
		}
		if err := a.truncate(id, *change.Size); err != nil {
			return Attr{}, err
		}
	}
	if err := v.beginChange(change.Size != nil); err != nil {
		return Attr{}, err
	}
	defer v.endChange()
	return v.attrWithErrands(func() (Attr, error) { return a.setAttr(id, change) })
}

func (a Access) setAttr(id uint64, change AttrChange) (Attr, error) {
	v := a.v
	n, err := v.node(id)
	if err != nil {
		return Attr{}, err
	}
	if err := v.prepareMtime(n); err != nil {
		return Attr{}, err
	}
	touched := change.Atime != nil || change.Mtime != nil
	switch {
	case change.applyTo(n.Meta) != n.Meta:
		if err := v.beforeNodeChange(n); err != nil {
			return Attr{}, err
		}
		a.touchNode(n)
		n.Meta = change.applyTo(n.Meta)
	case !v.mirrors(n):
	case touched:
		// A touch is no change, so the file goes on following the real one.
		n.Mtime, n.Soft = v.shownMtime(n), n.dir == nil
		v.stage(n)
	default:
		// A new ctime would only make git hash the file again.
		return a.shownAttr(n), nil
	}
	if change.Atime != nil {
		n.Atime = *change.Atime
	}
	if change.Mtime != nil {
		n.Mtime, n.Written = *change.Mtime, false
	}
	n.Ctime = now()
	v.save(n)
	a.changedNode(n, Attributes)
	return a.shownAttr(n), nil
}

// Access control lists are kept, but cannot be seen or set: the kernel would not enforce them, and
// cp would set one in place of the mode.
func reservedXattr(name string) bool { return strings.HasPrefix(name, "system.") }

// maxXattrs bounds all the extended attributes of one file.
const maxXattrs = 128 << 10

func (v *View) xattrs(n *node) map[string]string {
	if v.mirrors(n) {
		return v.Real.Xattrs(n.source())
	}
	return n.Xattrs.Unpack()
}

// GetXattr returns an extended attribute.
func (a Access) GetXattr(id uint64, name string) (string, error) {
	v := a.v
	v.mu.Lock()
	defer v.mu.Unlock()
	n, err := v.node(id)
	if err != nil {
		return "", err
	}
	if reservedXattr(name) {
		return "", unix.EOPNOTSUPP
	}
	if value, found := v.xattrs(n)[name]; found {
		return value, nil
	}
	return "", unix.ENODATA
}

// ListXattrs returns the names of the extended attributes.
func (a Access) ListXattrs(id uint64) ([]string, error) {
	v := a.v
	v.mu.Lock()
	defer v.mu.Unlock()
	n, err := v.node(id)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(v.xattrs(n))), reservedXattr), nil
}

// SetXattr sets an extended attribute or, given nil, removes it. flags are those of setxattr.
func (a Access) SetXattr(id uint64, name string, value *string, flags uint32) error {
	v := a.v
	if err := v.beginChange(value == nil); err != nil {
		return err
	}
	defer v.endChange()
	return v.withErrands(func() error { return a.setXattr(id, name, value, flags) })
}

func (a Access) setXattr(id uint64, name string, value *string, flags uint32) error {
	v := a.v
	n, err := v.node(id)
	if err != nil {
		return err
	}
	values := map[string]string{}
	maps.Copy(values, v.xattrs(n))
	switch _, exists := values[name]; {
	case reservedXattr(name):
		return unix.EOPNOTSUPP
	case exists && flags&unix.XATTR_CREATE != 0:
		return unix.EEXIST
	case !exists && (value == nil || flags&unix.XATTR_REPLACE != 0):
		return unix.ENODATA
	case value == nil:
		delete(values, name)
	default:
		values[name] = *value
	}
	packed := layer.PackXattrs(values)
	if len(packed) > maxXattrs {
		return unix.ENOSPC
	}
	if err := v.beforeNodeChange(n); err != nil {
		return err
	}
	a.touchNode(n)
	n.Xattrs, n.Ctime = packed, now()
	v.save(n)
	a.changedNode(n, Attributes)
	return nil
}
