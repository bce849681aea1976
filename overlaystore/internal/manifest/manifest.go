// Package manifest is the store's key-value state: a bbolt file, and a log in front of it.
//
// Append writes a batch to the log without syncing, so it survives the death of the process but
// not of the machine. Sync and Commit first sync every file that the log relies on, then write a
// mark and sync the log. In the background the log is compacted into bbolt, and deleted.
//
// After a power loss, all up to the last mark is there. Of the rest, Open keeps the longest prefix
// whose frames are whole and whose files reached the disk, so the state is always one that existed.
// For the same reason a file that the marked state refers to is deleted only after the next mark.
package manifest

import (
	"encoding/binary"
	"errors"
	"log/slog"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"
	"golang.org/x/sys/unix"
)

const (
	compactDelay = 30 * time.Second
	compactSize  = 32 << 20
	// The log keeps this much disk reserved ahead of itself, so that a full disk refuses a change
	// before it is made. Removals may use the last of it, since they are how space is won back.
	reserveStep, reserveLow, reserveLast = 512 << 10, 256 << 10, 16 << 10
)

// Manifest is an open manifest.
type Manifest struct {
	dir string
	db  *bolt.DB
	// fsync and retryDelay are fields so that a test can fail the one and shorten the other.
	fsync      func(path string, fd int, sync func(fd int) error) error
	retryDelay time.Duration

	syncing sync.Mutex // serialises syncs, compactions and scans; taken before mu

	mu       sync.Mutex // guards the fields below
	log      *os.File
	segment  uint64
	size     int64 // of the log
	marked   int64 // size at the last mark
	reserved int64
	// backlog holds frames that could not be written. No change is accepted until they are.
	backlog []byte
	// unsynced has the files to sync before the next mark; true for those made since the last.
	unsynced map[string]bool
	// held has the dropped files that the marked state still refers to; true once Remove was called.
	held    map[string]bool
	trash   []string
	emptied chan struct{} // non-nil while the trash is being emptied
	timer   *time.Timer
	// appended counts the frames of changes.
	appended uint64
	// doubted says that the log must be written again before a sync of it means anything.
	doubted bool
	// lost is the failed sync of a file, after which nothing is accepted.
	lost   *SyncError
	closed bool
}

// Ready reports whether a change can be logged. With removal set it may use the last reserve.
func (m *Manifest) Ready(removal bool) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.writable(); err != nil {
		return err
	}
	if m.reserved-m.size >= reserveLow {
		return nil
	}
	err := unix.Fallocate(int(m.log.Fd()), unix.FALLOC_FL_KEEP_SIZE, m.size, reserveStep)
	switch {
	case !errors.Is(err, unix.ENOSPC) && !errors.Is(err, unix.EDQUOT):
		m.reserved = m.size + reserveStep // also where the filesystem cannot reserve
	case !removal || m.reserved-m.size < reserveLast:
		m.schedule(0) // a compaction frees the log and the held files
		return err
	}
	return nil
}

// writable clears up after earlier failures of the disk, or says why it cannot.
func (m *Manifest) writable() error {
	switch {
	case m.closed:
		return unix.ENOTCONN
	case m.lost != nil:
		return m.lost
	case m.doubted:
		if err := m.rewriteLog(); err != nil {
			return err
		}
	}
	return m.write(nil)
}

// Appended rises with every change.
func (m *Manifest) Appended() uint64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.appended
}

// Append logs a batch. If the disk refuses it, it is kept, and Ready fails until it is written.
func (m *Manifest) Append(b *Batch) {
	if b.Empty() {
		return
	}
	frame := b.sealed()
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.write(frame); err != nil {
		slog.Error("cannot write the log; refusing further changes", "error", err)
		m.backlog = append(m.backlog, frame...)
	}
	m.appended++
	m.track(frame)
}

// write adds the backlog and then frame to the log; after an error the log is as it was.
func (m *Manifest) write(frame []byte) error {
	if len(m.backlog) > 0 {
		frame = append(m.backlog[:len(m.backlog):len(m.backlog)], frame...)
	}
	if len(frame) == 0 {
		return nil
	}
	if _, err := m.log.WriteAt(frame, m.size); err != nil {
		m.cut(m.size)
		return err
	}
	before := m.size
	m.size, m.backlog = m.size+int64(len(frame)), nil
	if before < compactSize && m.size >= compactSize {
		m.schedule(0)
	} else if m.timer == nil {
		m.schedule(compactDelay)
	}
	return nil
}

func (m *Manifest) cut(size int64) {
	if err := m.log.Truncate(size); err != nil {
		slog.Error("cannot shorten the log", "error", err)
	}
	m.size, m.reserved = size, size
}

func (m *Manifest) track(frame []byte) {
	eachOp(frame, func(o op) {
		switch o.kind {
		case opCreated:
			m.unsynced[string(o.key)] = true
		case opSized:
			m.unsynced[string(o.key)] = m.unsynced[string(o.key)]
		case opDropped:
			if !m.unsynced[string(o.key)] {
				m.held[string(o.key)] = false
			}
			delete(m.unsynced, string(o.key))
		}
	})
}

func (m *Manifest) schedule(delay time.Duration) {
	switch {
	case m.closed:
	case m.timer != nil:
		m.timer.Reset(delay)
	default:
		m.timer = time.AfterFunc(delay, func() {
			if err := m.Compact(); err != nil {
				slog.Error("cannot compact the log; it is kept, and tried again", "error", err)
			}
		})
	}
}

// Remove deletes a dropped file, or one that was never logged, as soon as that is safe.
func (m *Manifest) Remove(file string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, held := m.held[file]; held {
		m.held[file] = true
	} else {
		m.throwAway(file)
	}
}

// throwAway deletes in the background: nobody is waiting for it.
func (m *Manifest) throwAway(file string) {
	m.trash = append(m.trash, file)
	if m.emptied != nil {
		return
	}
	emptied := make(chan struct{})
	m.emptied = emptied
	time.AfterFunc(20*time.Millisecond, func() {
		defer close(emptied)
		for {
			m.mu.Lock()
			trash := m.trash
			if m.trash = nil; len(trash) == 0 {
				m.emptied = nil
			}
			m.mu.Unlock()
			if len(trash) == 0 {
				return
			}
			for _, file := range trash {
				_ = unix.Unlink(m.Path(file)) // what is left is swept when its session is next loaded
			}
		}
	})
}

// Purge deletes every removed file now, to win back space.
func (m *Manifest) Purge() error {
	err := m.Sync()
	m.mu.Lock()
	emptied := m.emptied
	m.mu.Unlock()
	if emptied != nil {
		<-emptied
	}
	return err
}

// HasRemoved reports whether files wait for a sync in order to be deleted.
func (m *Manifest) HasRemoved() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Contains(slices.Collect(maps.Values(m.held)), true)
}

// Path returns where a file of the store is.
func (m *Manifest) Path(file string) string { return m.dir + "/" + file }

// Close compacts the log and closes the manifest. If only the compaction fails, nothing is lost.
func (m *Manifest) Close() error {
	err := errors.Join(m.Purge(), m.Compact())
	m.syncing.Lock()
	defer m.syncing.Unlock()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closed = true
	if m.lost != nil {
		m.forgetCached()
	}
	if m.timer != nil {
		m.timer.Stop()
	}
	if m.size == 0 {
		m.cut(0) // gives back the reserve
	}
	return errors.Join(err, m.log.Close(), m.db.Close())
}

func number(value uint64) []byte { return binary.BigEndian.AppendUint64(nil, value) }
