// Package watch shares one inotify instance among the views of a workspace. Each view has a Queue,
// so one that is busy delays no other.
package watch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/realtree"
)

const interesting = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MODIFY | unix.IN_ATTRIB | unix.IN_CLOSE_WRITE |
	unix.IN_MOVED_FROM | unix.IN_MOVED_TO | unix.IN_DELETE_SELF | unix.IN_MOVE_SELF | unix.IN_EXCL_UNLINK

// ErrUnwatchable means that changes to a directory would not all be reported.
var ErrUnwatchable = errors.New("the directory cannot be watched")

// Watcher reads the inotify instance.
type Watcher struct {
	file *os.File // nil where no instance could be had
	fd   int

	mu       sync.Mutex // guards the fields below, and orders reads of fd
	watchers map[int][]subscriber
	buffer   []byte
	closed   bool
}

type subscriber struct {
	queue *Queue
	dir   uint64
}

// New starts a watcher. Without inotify it still works, and finds every directory unwatchable.
func New() *Watcher {
	w := &Watcher{watchers: map[int][]subscriber{}, buffer: make([]byte, 64<<10)}
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		w.closed = true
		return w
	}
	w.fd, w.file = fd, os.NewFile(uintptr(fd), "inotify")
	go func() {
		if conn, err := w.file.SyscallConn(); err == nil {
			_ = conn.Read(func(uintptr) bool { w.Drain(); return false }) // until Close
		}
	}()
	return w
}

// Close stops the watcher.
func (w *Watcher) Close() {
	w.mu.Lock()
	wasClosed := w.closed
	w.closed = true
	w.mu.Unlock()
	if !wasClosed {
		_ = w.file.Close()
	}
}

// Add reports changes in the open directory fd to queue, as those of dir. It returns the watch.
func (w *Watcher) Add(fd int, queue *Queue, dir uint64) (int, error) {
	if remote(fd) {
		return 0, ErrUnwatchable
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return 0, ErrUnwatchable
	}
	watch, err := unix.InotifyAddWatch(w.fd, realtree.ProcPath(fd, "."), interesting)
	if err != nil {
		return 0, err
	}
	if added := (subscriber{queue, dir}); !slices.Contains(w.watchers[watch], added) {
		w.watchers[watch] = append(w.watchers[watch], added)
	}
	return watch, nil
}

// remote reports whether others can change the filesystem without this kernel knowing.
func remote(fd int) bool {
	var stat unix.Statfs_t
	if unix.Fstatfs(fd, &stat) != nil {
		return true
	}
	switch uint32(stat.Type) {
	case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.FUSE_SUPER_MAGIC,
		unix.V9FS_MAGIC, unix.CEPH_SUPER_MAGIC, unix.AFS_SUPER_MAGIC:
		return true
	}
	return false
}

// Remove takes back an Add.
func (w *Watcher) Remove(watch int, queue *Queue, dir uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	rest := slices.DeleteFunc(w.watchers[watch], func(s subscriber) bool { return s == subscriber{queue, dir} })
	if len(rest) > 0 {
		w.watchers[watch] = rest
		return
	}
	delete(w.watchers, watch)
	if !w.closed {
		_, _ = unix.InotifyRmWatch(w.fd, uint32(watch)) // it is gone already if the directory is
	}
}

// Drain moves every change made before the call into the queues.
func (w *Watcher) Drain() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for !w.closed {
		size, err := unix.Read(w.fd, w.buffer)
		if err != nil {
			return
		}
		w.dispatch(w.buffer[:size])
		if size <= len(w.buffer)-unix.SizeofInotifyEvent-unix.NAME_MAX-1 {
			return // there was room for more, so that was all
		}
	}
}

func (w *Watcher) dispatch(events []byte) {
	for len(events) >= unix.SizeofInotifyEvent {
		watch := int(int32(binary.NativeEndian.Uint32(events)))
		mask := binary.NativeEndian.Uint32(events[4:])
		end := unix.SizeofInotifyEvent + int(binary.NativeEndian.Uint32(events[12:]))
		name := string(bytes.TrimRight(events[unix.SizeofInotifyEvent:end], "\x00"))
		events = events[end:]

		if mask&unix.IN_Q_OVERFLOW != 0 {
			for _, subscribers := range w.watchers {
				for _, s := range subscribers {
					s.queue.Overflow()
				}
			}
		}
		for _, s := range w.watchers[watch] {
			s.queue.Push(Event{Dir: s.dir, Name: name, Written: mask&unix.IN_MODIFY != 0})
		}
	}
}
