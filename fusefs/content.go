package fusefs

import (
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"stagefs/overlaystore"
)

func (fs *fileSystem) Read(_ <-chan struct{}, in *fuse.ReadIn, buffer []byte) (fuse.ReadResult, fuse.Status) {
	count, err := fs.view.Read(in.NodeId, buffer[:min(len(buffer), int(in.Size))], int64(in.Offset))
	if err != nil {
		return nil, status(err)
	}
	return fuse.ReadResultData(buffer[:count]), fuse.OK
}

func (fs *fileSystem) Write(_ <-chan struct{}, in *fuse.WriteIn, data []byte) (uint32, fuse.Status) {
	count, err := fs.by(in.Pid).Write(in.NodeId, data, int64(in.Offset), overlaystore.WriteOptions{
		Append:         appends(in),
		DropPrivileges: in.WriteFlags&fuse.WRITE_KILL_SUIDGID != 0,
	})
	return uint32(count), status(err)
}

func (fs *fileSystem) Fallocate(_ <-chan struct{}, in *fuse.FallocateIn) fuse.Status {
	return status(fs.by(in.Pid).Allocate(in.NodeId, in.Mode, int64(in.Offset), int64(in.Length)))
}

func (fs *fileSystem) Lseek(_ <-chan struct{}, in *fuse.LseekIn, out *fuse.LseekOut) fuse.Status {
	if int64(in.Offset) < 0 {
		return fuse.Status(unix.ENXIO)
	}
	offset, err := fs.view.FindData(in.NodeId, int64(in.Offset), in.Whence == unix.SEEK_HOLE)
	out.Offset = uint64(offset)
	return status(err)
}

func (fs *fileSystem) Fsync(_ <-chan struct{}, in *fuse.FsyncIn) fuse.Status {
	return status(fs.view.Sync(in.NodeId))
}

func (fs *fileSystem) FsyncDir(cancel <-chan struct{}, in *fuse.FsyncIn) fuse.Status {
	return fs.Fsync(cancel, in)
}
