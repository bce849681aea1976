package fusefs

import (
	"strings"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"stagefs/overlaystore"
)

func (fs *fileSystem) GetAttr(_ <-chan struct{}, in *fuse.GetAttrIn, out *fuse.AttrOut) fuse.Status {
	attr, err := fs.view.GetAttr(in.NodeId)
	return replyAttr(out, attr, err)
}

func optional[T any](value T, given bool) *T {
	if !given {
		return nil
	}
	return &value
}

// nanoseconds clamps a time to the years 1678 to 2262, as a filesystem clamps to its own range.
func nanoseconds(at time.Time, given bool) *int64 {
	return optional(int64(at.Sub(time.Unix(0, 0))), given)
}

func (fs *fileSystem) SetAttr(_ <-chan struct{}, in *fuse.SetAttrIn, out *fuse.AttrOut) fuse.Status {
	size, sized := in.GetSize()
	attr, err := fs.by(in.Pid).SetAttr(in.NodeId, overlaystore.AttrChange{
		Mode: optional(in.GetMode()), UID: optional(in.GetUID()), GID: optional(in.GetGID()),
		Size: optional(int64(size), sized), Atime: nanoseconds(in.GetATime()), Mtime: nanoseconds(in.GetMTime()),
		DropPrivileges: in.Valid&fuse.FATTR_KILL_SUIDGID != 0,
	})
	return replyAttr(out, attr, err)
}

// replyBytes answers a request for an attribute or their list, or only for its size.
func replyBytes(out []byte, value string, err error) (uint32, fuse.Status) {
	switch {
	case err != nil:
		return 0, status(err)
	case len(value) > len(out):
		return uint32(len(value)), fuse.ERANGE
	}
	return uint32(copy(out, value)), fuse.OK
}

func (fs *fileSystem) GetXAttr(_ <-chan struct{}, in *fuse.InHeader, name string, out []byte) (uint32, fuse.Status) {
	value, err := fs.view.GetXattr(in.NodeId, name)
	return replyBytes(out, value, err)
}

func (fs *fileSystem) ListXAttr(_ <-chan struct{}, in *fuse.InHeader, out []byte) (uint32, fuse.Status) {
	names, err := fs.view.ListXattrs(in.NodeId)
	return replyBytes(out, strings.Join(append(names, ""), "\x00"), err)
}

func (fs *fileSystem) SetXAttr(_ <-chan struct{}, in *fuse.SetXAttrIn, name string, value []byte) fuse.Status {
	return status(fs.by(in.Pid).SetXattr(in.NodeId, name, new(string(value)), in.Flags))
}

func (fs *fileSystem) RemoveXAttr(_ <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	return status(fs.by(in.Pid).SetXattr(in.NodeId, name, nil, 0))
}
