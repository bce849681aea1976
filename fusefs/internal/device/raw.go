package device

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// An ordinary system call lets the Go runtime take the processor away, and wakes its monitor thread,
// which then polls every 20 µs. That took a sixth of the daemon's time. So the calls that a reader
// makes for each request are raw ones, of which the runtime knows nothing.

// transfer reads or writes the device, which never waits.
func transfer(call uintptr, fd int, buffer []byte) (int, error) {
	size, _, errno := unix.RawSyscall(call, uintptr(fd), uintptr(unsafe.Pointer(&buffer[0])), uintptr(len(buffer)))
	if errno != 0 {
		return 0, errno
	}
	return int(size), nil
}

const (
	// A goroutine that has run for 10 ms is taken for a hog, which wakes the monitor too.
	yieldEvery = 5 * time.Millisecond
	napLength  = 4 * time.Millisecond
)

// napping counts the readers, of all mounts, that sleep and keep their processor.
var napping atomic.Int32

// nap reports whether a request came within napLength. A signal ends it, so it delays no collection.
func nap(fd int) bool {
	defer napping.Add(-1)
	if napping.Add(1) > spareProcessors() {
		return false
	}
	wanted, timeout := unix.PollFd{Fd: int32(fd), Events: unix.POLLIN}, unix.NsecToTimespec(int64(napLength))
	ready, _, errno := unix.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&wanted)), 1, uintptr(unsafe.Pointer(&timeout)), 0, 0, 0)
	return errno == 0 && ready > 0
}

// The daemon sets GOMAXPROCS before it mounts.
var spareProcessors = sync.OnceValue(func() int32 { return int32(runtime.GOMAXPROCS(0) / 4) })

// A yielder keeps a busy reader from being taken for a hog.
type yielder struct{ last time.Time }

func (y *yielder) yieldIfDue() {
	if time.Since(y.last) > yieldEvery {
		runtime.Gosched()
		y.last = time.Now()
	}
}
