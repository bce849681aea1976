package device

import (
	"bytes"
	"cmp"
	"context"
	"log/slog"
	"strconv"
	"time"
	"unsafe"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// LevelTrace is the level at which each request and reply is logged.
const LevelTrace = slog.LevelDebug - 4

// isTracing costs one atomic load, and is all that a request pays while the trace is off.
func isTracing() bool { return slog.Default().Enabled(context.Background(), LevelTrace) }

const headerSize = unsafe.Sizeof(fuse.InHeader{})

// operations describes the kernel's opcodes. A request has that many names, from namesAt on.
var operations = map[uint32]struct {
	name    string
	names   int
	namesAt uintptr
}{
	1: {"LOOKUP", 1, headerSize}, 2: {name: "FORGET"}, 3: {name: "GETATTR"}, 4: {name: "SETATTR"}, 5: {name: "READLINK"},
	6: {"SYMLINK", 2, headerSize}, 8: {"MKNOD", 1, unsafe.Sizeof(fuse.MknodIn{})}, 9: {"MKDIR", 1, unsafe.Sizeof(fuse.MkdirIn{})},
	10: {"UNLINK", 1, headerSize}, 11: {"RMDIR", 1, headerSize}, 12: {"RENAME", 2, headerSize + 8},
	13: {"LINK", 1, unsafe.Sizeof(fuse.LinkIn{})}, 14: {name: "OPEN"}, 15: {name: "READ"}, 16: {name: "WRITE"}, 17: {name: "STATFS"},
	18: {name: "RELEASE"}, 20: {name: "FSYNC"}, 21: {"SETXATTR", 1, unsafe.Sizeof(fuse.SetXAttrIn{})},
	22: {"GETXATTR", 1, unsafe.Sizeof(fuse.GetXAttrIn{})}, 23: {name: "LISTXATTR"}, 24: {"REMOVEXATTR", 1, headerSize},
	25: {name: "FLUSH"}, 26: {name: "INIT"}, 27: {name: "OPENDIR"}, 28: {name: "READDIR"}, 29: {name: "RELEASEDIR"},
	30: {name: "FSYNCDIR"}, 31: {name: "GETLK"}, 32: {name: "SETLK"}, 33: {name: "SETLKW"}, 34: {name: "ACCESS"},
	35: {"CREATE", 1, unsafe.Sizeof(fuse.CreateIn{})}, 36: {name: "INTERRUPT"}, 38: {name: "DESTROY"}, 39: {name: "IOCTL"},
	40: {name: "POLL"}, 42: {name: "BATCH_FORGET"}, 43: {name: "FALLOCATE"}, 44: {name: "READDIRPLUS"},
	45: {"RENAME2", 2, unsafe.Sizeof(fuse.RenameIn{})}, 46: {name: "LSEEK"}, 47: {name: "COPY_FILE_RANGE"},
	50: {name: "SYNCFS"}, 51: {name: "TMPFILE"}, 52: {name: "STATX"},
}

// answerTraced is answer with a line before and a line after, so that a request which hangs shows too.
// It logs names, but no content.
func (s *server) answerTraced(header *fuse.InHeader, request, room []byte) []byte {
	operation, ctx := operations[header.Opcode], context.Background()
	log := slog.With("mount", s.dir, "id", header.Unique, "op", cmp.Or(operation.name, strconv.Itoa(int(header.Opcode))))
	attrs := []slog.Attr{slog.Uint64("node", header.NodeId), slog.Uint64("thread", uint64(header.Pid))}
	rest := request[min(int(operation.namesAt), len(request)):]
	for _, key := range []string{"name", "to"}[:operation.names] {
		var name []byte
		name, rest, _ = bytes.Cut(rest, []byte{0})
		attrs = append(attrs, slog.String(key, string(name)))
	}
	if operation.name == "READ" || operation.name == "WRITE" {
		in, _ := split[fuse.WriteIn](request) // a read starts with the same fields
		attrs = append(attrs, slog.Uint64("offset", in.Offset), slog.Uint64("size", uint64(in.Size)))
	}
	log.LogAttrs(ctx, LevelTrace, "request", attrs...)

	began := time.Now()
	reply := s.answer(header, request, room)
	if len(reply) < replyHeaderSize {
		return reply
	}
	status := unix.Errno(-(*fuse.OutHeader)(unsafe.Pointer(&reply[0])).Status)
	attrs = []slog.Attr{slog.String("status", cmp.Or(unix.ErrnoName(status), "OK")), slog.Duration("took", time.Since(began))}
	switch operation.name {
	case "LOOKUP", "SYMLINK", "MKNOD", "MKDIR", "LINK", "CREATE":
		if status == 0 { // node 0 is a name that the kernel may remember as missing
			attrs = append(attrs, slog.Uint64("node", (*fuse.EntryOut)(unsafe.Pointer(&reply[replyHeaderSize])).NodeId))
		}
	}
	log.LogAttrs(ctx, LevelTrace, "reply", attrs...)
	return reply
}
