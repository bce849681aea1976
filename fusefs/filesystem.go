package fusefs

import (
	"errors"
	"log/slog"
	"os"
	"runtime/debug"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"stagefs/overlaystore"
)

// longLife is for answers that the view will take back when they stop being true.
const longLife = 365 * 24 * time.Hour

// fileSystem answers the kernel. What it leaves to the default gets ENOSYS, which for each such
// request makes the kernel do the work itself. No handler heeds its cancel channel: any signal to
// the caller closes it, and a local filesystem does not fail for that.
type fileSystem struct {
	fuse.RawFileSystem
	view     overlaystore.View
	identify func(thread uint32) *overlaystore.Writer
	// contested, if set, picks the names that differ by who asks. See passing.
	contested func(dir uint64, name string) bool
	// keepsMissing says that the kernel cannot be made to forget a missing name, so must not remember one.
	keepsMissing bool
}

// by returns the view for a change that a thread asks for.
func (fs *fileSystem) by(thread uint32) overlaystore.View {
	if fs.identify == nil {
		return fs.view
	}
	return fs.view.By(fs.identify(thread))
}

// status is the one place where an error becomes an errno.
func status(err error) fuse.Status {
	if err == nil {
		return fuse.OK
	}
	if errno, ok := errors.AsType[unix.Errno](err); ok && errno != unix.ENOSYS {
		return fuse.Status(errno)
	}
	slog.Error("a request failed", "error", err)
	return fuse.EIO
}

// exitOnPanic does not carry on, since the request may have left a lock held or a change half made.
// The next daemon starts from the last whole change.
func exitOnPanic(cause any) fuse.Status {
	slog.Error("a request panicked, so the daemon exits", "cause", cause)
	_, _ = os.Stderr.Write(debug.Stack())
	os.Exit(2)
	return fuse.EIO
}

func lifeOf(attr overlaystore.Attr) time.Duration {
	if attr.Volatile {
		return overlaystore.ShortLife
	}
	return longLife
}

func splitTime(nanoseconds int64) (uint64, uint32) {
	at := time.Unix(0, nanoseconds)
	return uint64(at.Unix()), uint32(at.Nanosecond())
}

func fillAttr(out *fuse.Attr, attr overlaystore.Attr) {
	out.Ino, out.Size, out.Blocks, out.Blksize = attr.Ino, uint64(attr.Size), uint64(attr.Blocks), 4096
	out.Mode, out.Nlink, out.Uid, out.Gid, out.Rdev = attr.Mode, attr.Nlink, attr.UID, attr.GID, uint32(attr.Rdev)
	out.Atime, out.Atimensec = splitTime(attr.Atime)
	out.Mtime, out.Mtimensec = splitTime(attr.Mtime)
	out.Ctime, out.Ctimensec = splitTime(attr.Ctime)
}

// replyEntry answers with a node or, if its ID is 0, with the absence of one.
func replyEntry(out *fuse.EntryOut, attr overlaystore.Attr, err error) fuse.Status {
	if err == nil {
		out.NodeId, out.Generation = attr.ID, uint64(attr.Generation)
		out.SetEntryTimeout(lifeOf(attr))
		out.SetAttrTimeout(lifeOf(attr))
		fillAttr(&out.Attr, attr)
	}
	return status(err)
}

func replyAttr(out *fuse.AttrOut, attr overlaystore.Attr, err error) fuse.Status {
	if err == nil {
		out.SetTimeout(lifeOf(attr))
		fillAttr(&out.Attr, attr)
	}
	return status(err)
}

func (*fileSystem) Open(<-chan struct{}, *fuse.OpenIn, *fuse.OpenOut) fuse.Status { return fuse.ENOSYS }

func (*fileSystem) OpenDir(<-chan struct{}, *fuse.OpenIn, *fuse.OpenOut) fuse.Status {
	return fuse.ENOSYS
}

func (*fileSystem) Flush(<-chan struct{}, *fuse.FlushIn) fuse.Status { return fuse.ENOSYS }

// Ioctl answers as a filesystem with no ioctls does.
func (*fileSystem) Ioctl(<-chan struct{}, *fuse.IoctlIn, []byte, *fuse.IoctlOut, []byte) fuse.Status {
	return fuse.Status(unix.ENOTTY)
}

func (fs *fileSystem) StatFs(_ <-chan struct{}, _ *fuse.InHeader, out *fuse.StatfsOut) fuse.Status {
	stat, err := fs.view.StatFS()
	*out = fuse.StatfsOut{
		Blocks: stat.Blocks, Bfree: stat.Bfree, Bavail: stat.Bavail, Files: stat.Files, Ffree: stat.Ffree,
		Bsize: uint32(stat.Bsize), Frsize: uint32(stat.Frsize), NameLen: unix.NAME_MAX,
	}
	return status(err)
}
