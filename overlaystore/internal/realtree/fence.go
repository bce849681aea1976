package realtree

import (
	"os"

	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/relpath"
)

// Fence is for a tree that holds things which are no part of it, as a home does. It is never searched
// whole, and nothing is found in the given directories or in another mount: that may be one which this
// process serves. Call it before any other method.
func (t *Tree) Fence(dirs []string) {
	t.fenced = relpath.Set{}
	for _, dir := range dirs {
		t.fenced[dir] = true
	}
}

// Fenced returns the directories that were given to Fence; nil if that was not called.
func (t *Tree) Fenced() relpath.Set { return t.fenced }

func (t *Tree) openFenced(path string, flags int, mode uint32) (int, error) {
	if t.fenced.Covers(path) {
		return -1, unix.ENOENT
	}
	fd, err := openLong(t.fd, path, flags, mode, unix.RESOLVE_NO_XDEV)
	if err == unix.EXDEV {
		err = unix.ENOENT
	}
	return fd, err
}

// statEntry describes a name in an open directory.
func (t *Tree) statEntry(dir int, name string) (Stat, error) {
	if t.fenced != nil && name != "." {
		if standIn, found := mountPointAt(dir, name); found {
			return standIn, nil
		}
	}
	return statAt(dir, name, 0)
}

// mountPointAt gives something empty to mount on, and asks nothing of the filesystem that is there.
func mountPointAt(dir int, name string) (Stat, bool) {
	var x unix.Statx_t
	err := unix.Statx(dir, name, unix.AT_SYMLINK_NOFOLLOW|unix.AT_NO_AUTOMOUNT|unix.AT_STATX_DONT_SYNC, 0, &x)
	if err != nil || x.Attributes&unix.STATX_ATTR_MOUNT_ROOT == 0 {
		return Stat{}, false
	}
	standIn := Stat{Identity: Identity{Ino: 1}, Mode: unix.S_IFDIR | 0o555, Nlink: 1, UID: uint32(os.Geteuid()), GID: uint32(os.Getegid())}
	if kind := x.Mode & unix.S_IFMT; kind != 0 && kind != unix.S_IFDIR {
		standIn.Mode = unix.S_IFREG | 0o444
	}
	return standIn, true
}

// IsBehindFence reports whether a directory is a fenced one, or the top of another mount.
func (t *Tree) IsBehindFence(path string) (behind bool) {
	_ = t.At(path, func(dir int, name string) error {
		_, behind = mountPointAt(dir, name)
		return nil
	})
	return behind || t.fenced[path]
}
