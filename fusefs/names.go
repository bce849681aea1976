package fusefs

import (
	"errors"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"stagefs/overlaystore"
)

func (fs *fileSystem) Lookup(_ <-chan struct{}, in *fuse.InHeader, name string, out *fuse.EntryOut) fuse.Status {
	attr, err := fs.view.Lookup(in.NodeId, name)
	if err == nil && attr.ID == 0 && fs.keepsMissing {
		return fuse.ENOENT
	}
	return replyEntry(out, attr, err)
}

func (fs *fileSystem) Forget(node, count uint64) { fs.view.Forget(node, count) }

func newNode(in *fuse.InHeader, mode uint32) overlaystore.NewNode {
	return overlaystore.NewNode{Mode: mode, UID: in.Uid, GID: in.Gid}
}

// Create is declined, so that the kernel uses Mknod. It would end each file that it opened this way
// with a RELEASE.
func (*fileSystem) Create(<-chan struct{}, *fuse.CreateIn, string, *fuse.CreateOut) fuse.Status {
	return fuse.ENOSYS
}

func (fs *fileSystem) Tmpfile(_ <-chan struct{}, in *fuse.CreateIn, out *fuse.CreateOut) fuse.Status {
	attr, err := fs.view.CreateUnnamed(in.NodeId, newNode(&in.InHeader, unix.S_IFREG|in.Mode&^unix.S_IFMT))
	out.OpenFlags = fuse.FOPEN_KEEP_CACHE | fuse.FOPEN_NOFLUSH
	return replyEntry(&out.EntryOut, attr, err)
}

func (fs *fileSystem) Mknod(_ <-chan struct{}, in *fuse.MknodIn, name string, out *fuse.EntryOut) fuse.Status {
	node := newNode(&in.InHeader, in.Mode)
	if node.Rdev = uint64(in.Rdev); node.Mode&unix.S_IFMT == 0 {
		node.Mode |= unix.S_IFREG
	}
	attr, err := fs.by(in.Pid).Create(in.NodeId, name, node)
	if errors.Is(err, unix.EEXIST) {
		err = unix.ESTALE // the real tree has just got this name; the kernel looks again, and opens it
	}
	return replyEntry(out, attr, err)
}

func (fs *fileSystem) Mkdir(_ <-chan struct{}, in *fuse.MkdirIn, name string, out *fuse.EntryOut) fuse.Status {
	attr, err := fs.by(in.Pid).Create(in.NodeId, name, newNode(&in.InHeader, unix.S_IFDIR|in.Mode&^unix.S_IFMT))
	return replyEntry(out, attr, err)
}

func (fs *fileSystem) Symlink(_ <-chan struct{}, in *fuse.InHeader, target, name string, out *fuse.EntryOut) fuse.Status {
	node := newNode(in, unix.S_IFLNK|0o777)
	node.Target = target
	attr, err := fs.by(in.Pid).Create(in.NodeId, name, node)
	return replyEntry(out, attr, err)
}

func (fs *fileSystem) Readlink(_ <-chan struct{}, in *fuse.InHeader) ([]byte, fuse.Status) {
	target, err := fs.view.Readlink(in.NodeId)
	return []byte(target), status(err)
}

func (fs *fileSystem) Link(_ <-chan struct{}, in *fuse.LinkIn, name string, out *fuse.EntryOut) fuse.Status {
	attr, err := fs.by(in.Pid).Link(in.Oldnodeid, in.NodeId, name)
	return replyEntry(out, attr, err)
}

func (fs *fileSystem) Unlink(_ <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	return status(fs.by(in.Pid).Remove(in.NodeId, name, false))
}

func (fs *fileSystem) Rmdir(_ <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	return status(fs.by(in.Pid).Remove(in.NodeId, name, true))
}

func (fs *fileSystem) Rename(_ <-chan struct{}, in *fuse.RenameIn, oldName, newName string) fuse.Status {
	return status(fs.by(in.Pid).Rename(in.NodeId, oldName, in.Newdir, newName, in.Flags))
}

func (fs *fileSystem) ReadDir(_ <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	return status(fs.view.ReadDir(in.NodeId, in.Offset, false, func(name string, next uint64, attr overlaystore.Attr) bool {
		return out.AddDirEntry(fuse.DirEntry{Name: name, Off: next, Ino: attr.Ino, Mode: attr.Mode})
	}))
}

func (fs *fileSystem) ReadDirPlus(_ <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	return status(fs.view.ReadDir(in.NodeId, in.Offset, true, func(name string, next uint64, attr overlaystore.Attr) bool {
		entry := out.AddDirLookupEntry(fuse.DirEntry{Name: name, Off: next, Ino: attr.Ino, Mode: attr.Mode})
		if entry != nil {
			replyEntry(entry, attr, nil)
			if fs.contested != nil && fs.contested(in.NodeId, name) {
				entry.SetEntryTimeout(0)
			}
		}
		return entry != nil
	}))
}
