package manifest

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// When a sync fails, Linux marks the pages clean although they never reached the disk, so the next
// sync succeeds and proves nothing. The log has checksums, so it can be read back and written again.
// The files that it relies on have none, so after a failed sync of one the manifest stops.

// SyncError is a failed sync of staged content. The manifest accepts nothing until it is opened again.
type SyncError struct {
	Path string
	Err  error
	// files are those that may have missed the disk.
	files []string
}

func (e *SyncError) Error() string { return fmt.Sprintf("sync %s: %v", e.Path, e.Err) }

// Unwrap returns EIO whatever the cause was, since freeing space would not help.
func (e *SyncError) Unwrap() error { return unix.EIO }

// Past a few files, one sync of the whole filesystem is quicker than one for each.
const fewFiles = 64

// Sync makes all that was appended durable, with the files that it relies on.
func (m *Manifest) Sync() error { return m.Commit(&Batch{}) }

// Commit is Append and Sync in one, except that after an error the batch has had no effect.
func (m *Manifest) Commit(b *Batch) error {
	m.syncing.Lock()
	defer m.syncing.Unlock()
	return m.mark(b, nil)
}

// SyncData makes the content of one of the store's files durable. It is open as fd.
func (m *Manifest) SyncData(file string, fd int) error {
	err := m.fsync(m.Path(file), fd, unix.Fdatasync)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.noteFailure(err, map[string]bool{file: true})
	return err
}

// mark syncs, and then calls done, if any, before anything else is appended.
func (m *Manifest) mark(b *Batch, done func()) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.syncRelied(); err != nil {
		return err
	}
	if !b.Empty() {
		m.appended++
	}
	if m.size > m.marked || !b.Empty() {
		add(b, opMark, "", nil)
		before, frame := m.size, b.sealed()
		if err := m.write(frame); err != nil {
			return err
		}
		if err := m.syncLog(); err != nil {
			m.cut(before)
			m.doubtLog()
			return err
		}
	}
	m.marked = m.size
	clear(m.unsynced)
	for file, removed := range m.held {
		if removed {
			m.throwAway(file)
		}
	}
	clear(m.held)
	if done != nil {
		done()
	}
	return nil
}

// syncRelied syncs the files that the log relies on. It releases mu for all but the last few, so that
// writers wait for little.
func (m *Manifest) syncRelied() error {
	const unlockedRounds = 3
	for round := 0; round == 0 || round < unlockedRounds && len(m.unsynced) > fewFiles; round++ {
		if err := m.writable(); err != nil {
			return err
		}
		early := m.unsynced
		m.unsynced = map[string]bool{}
		m.mu.Unlock()
		err := m.syncFiles(early)
		m.mu.Lock()
		if err != nil {
			m.noteFailure(err, early)
			for file := range early {
				m.unsynced[file] = false
			}
			return err
		}
	}
	if err := m.writable(); err != nil {
		return err
	}
	err := m.syncFiles(m.unsynced)
	m.noteFailure(err, m.unsynced)
	return err
}

// noteFailure stops the manifest if err is a failed sync, and not a failure to open the file.
func (m *Manifest) noteFailure(err error, files map[string]bool) {
	if failed, ok := errors.AsType[*SyncError](err); ok && m.lost == nil {
		slog.Error("staged content may have missed the disk; refusing further changes", "error", err)
		m.lost = &SyncError{failed.Path, failed.Err, slices.Collect(maps.Keys(files))}
	}
}

// forgetCached drops what the kernel has cached of the files that may have missed the disk, so that
// the next process reads, and fsck checks, what the disk really has.
func (m *Manifest) forgetCached() {
	for _, file := range m.lost.files {
		if fd, err := unix.Open(m.Path(file), unix.O_RDONLY|unix.O_CLOEXEC, 0); err == nil {
			_ = unix.Fadvise(fd, 0, 0, unix.FADV_DONTNEED)
			_ = unix.Close(fd)
		}
	}
}

func (m *Manifest) syncLog() error {
	err := m.fsync(m.log.Name(), int(m.log.Fd()), unix.Fdatasync)
	if failed, ok := errors.AsType[*SyncError](err); ok {
		return fmt.Errorf("sync %s: %w", failed.Path, failed.Err) // the log can be mended
	}
	return err
}

// doubtLog writes the log again: now if it can, and else before anything more is accepted.
func (m *Manifest) doubtLog() {
	m.doubted = true
	if err := m.rewriteLog(); err != nil {
		slog.Error("cannot write the log again; refusing changes until that works", "error", err)
	}
}

func (m *Manifest) rewriteLog() error {
	log := make([]byte, m.size)
	if _, err := m.log.ReadAt(log, 0); err != nil {
		return err
	}
	if _, rest := splitFrames(log); len(rest) > 0 {
		m.lost = &SyncError{Path: m.log.Name(), Err: errors.New("its last records did not reach the disk")}
		return m.lost
	}
	if _, err := m.log.WriteAt(log, 0); err != nil {
		return err
	}
	err := m.syncLog()
	m.doubted = err != nil
	return err
}

func (m *Manifest) syncFiles(files map[string]bool) error {
	if len(files) > fewFiles {
		return m.syncPath(m.dir, unix.Syncfs)
	}
	paths := map[string]bool{}
	for file := range files {
		for ; file != "."; file = filepath.Dir(file) {
			paths[m.Path(file)] = true
		}
	}
	for path := range paths {
		if err := m.syncPath(path, unix.Fsync); err != nil && !errors.Is(err, unix.ENOENT) {
			return err
		}
	}
	return nil
}

func (m *Manifest) syncPath(path string, sync func(fd int) error) error {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("sync %s: %w", path, err)
	}
	defer unix.Close(fd)
	return m.fsync(path, fd, sync)
}

func callSync(path string, fd int, sync func(fd int) error) error {
	if err := sync(fd); err != nil {
		return &SyncError{Path: path, Err: err}
	}
	return nil
}
