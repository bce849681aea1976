package device

import (
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/hanwen/go-fuse/v2/fuse"
)

var (
	requests atomic.Uint64
	// background is the thread whose requests are neither counted nor waited for; 0 if there is none.
	background atomic.Uint32
)

// Requests counts what programs have asked of all the mounts of this process.
func Requests() uint64 { return requests.Load() }

// InBackground takes one thread's requests for none of a program's, until end is called.
func InBackground(thread int) (end func()) {
	background.Store(uint32(thread))
	return func() { background.Store(0) }
}

func isBackground(caller uint32) bool { return caller != 0 && caller == background.Load() }

// isWriteback reports a write of pages that were dirtied through a mapping.
func isWriteback(header *fuse.InHeader) bool {
	return header.Opcode == opWrite && (*fuse.WriteIn)(unsafe.Pointer(header)).WriteFlags&fuse.WRITE_CACHE != 0
}

// AwaitWriteback returns when the writes of pages that the kernel has queued have been answered. It
// gives up on programs that never let the queue run empty.
func (d *Device) AwaitWriteback() {
	const patience = 2 * time.Second
	for start := time.Now(); time.Since(start) < patience; time.Sleep(100 * time.Microsecond) {
		waiting := false
		_ = d.shared.Control(func(fd uintptr) { waiting = hasRequest(int(fd), 0) }) // none, if it is closed
		if !waiting && d.writebacks.Load() == 0 {
			return
		}
	}
}
