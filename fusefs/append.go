package fusefs

import (
	"context"
	"math"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// appends reports whether a write belongs at the end of the file. Its offset is only the end as the
// kernel last saw it. A page of a shared mapping belongs where it is, however the file was opened.
func appends(in *fuse.WriteIn) bool {
	return in.Flags&unix.O_APPEND != 0 && in.WriteFlags&fuse.WRITE_CACHE == 0
}

// atEnd is the offset that tells a loopback node to append, since it is not given a write's flags.
const atEnd = math.MaxInt64

// appendingLoopback keeps an append from overwriting what was added to the real file meanwhile, as
// go-fuse's own loopback would.
type appendingLoopback struct{ fuse.RawFileSystem }

func newAppendingLoopback(root fs.InodeEmbedder, options *fs.Options) fuse.RawFileSystem {
	return appendingLoopback{fs.NewNodeFS(&appendingNode{root.(*fs.LoopbackNode)}, options)}
}

func (l appendingLoopback) Write(cancel <-chan struct{}, in *fuse.WriteIn, data []byte) (uint32, fuse.Status) {
	if appends(in) {
		in.Offset = atEnd
	}
	return l.RawFileSystem.Write(cancel, in, data)
}

// Writev leaves every write to Write.
func (appendingLoopback) Writev(<-chan struct{}, *fuse.WriteIn, [][]byte) (uint32, fuse.Status) {
	return 0, fuse.ENOSYS
}

type appendingNode struct{ *fs.LoopbackNode }

func (*appendingNode) WrapChild(_ context.Context, child fs.InodeEmbedder) fs.InodeEmbedder {
	return &appendingNode{child.(*fs.LoopbackNode)}
}

func (*appendingNode) Write(ctx context.Context, handle fs.FileHandle, data []byte, offset int64) (uint32, syscall.Errno) {
	file := handle.(*fs.LoopbackFile)
	if offset != atEnd {
		return file.Write(ctx, data, offset)
	}
	fd, _ := file.PassthroughFd()
	count, err := unix.Pwritev2(fd, [][]byte{data}, 0, unix.RWF_APPEND)
	return uint32(max(count, 0)), fs.ToErrno(err)
}
