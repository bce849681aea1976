package manifest

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
	"golang.org/x/sys/unix"
)

const (
	boltName      = "manifest.db"
	segmentPrefix = "log."
)

var (
	metaBucket, stateBucket = []byte("meta"), []byte("state")
	formatKey, compactedKey = []byte("format"), []byte("folded")
)

// DamageError is a file of the store that cannot be trusted. Nothing was changed.
type DamageError struct{ File, Cause string }

func (e *DamageError) Error() string { return e.File + ": " + e.Cause }

func damaged(file, cause string) error { return &DamageError{file, cause} }

// FormatError is a store that another release wrote.
type FormatError struct{ Found string }

func (e *FormatError) Error() string {
	return fmt.Sprintf("the store has format %q, and this release reads formats up to %q", e.Found, Format)
}

// Open opens the manifest in dir, or creates it.
func Open(dir string) (*Manifest, error) {
	m := &Manifest{dir: dir, unsynced: map[string]bool{}, held: map[string]bool{}, fsync: callSync, retryDelay: compactDelay}
	m.MakeRoom()
	if err := m.openBolt(); err != nil {
		return nil, err
	}
	if err := m.openLog(); err != nil {
		return nil, errors.Join(err, m.db.Close())
	}
	return m, nil
}

func (m *Manifest) openBolt() error {
	path := m.Path(boltName)
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		if logs, _ := m.allSegments(); len(logs) > 0 {
			return damaged(path, "it is missing")
		}
		err = m.createBolt(path)
	} else if err == nil && info.Size() == 0 {
		return damaged(path, "it is empty")
	}
	if err != nil {
		return err
	}
	err = guarded(path, func() (err error) {
		m.db, err = bolt.Open(path, 0o600, &bolt.Options{Timeout: 5 * time.Second, FreelistType: bolt.FreelistMapType})
		return err
	})
	var errno unix.Errno
	var damage *DamageError
	if err == nil || errors.As(err, &errno) || errors.As(err, &damage) || errors.Is(err, bolterrors.ErrTimeout) {
		return err
	}
	return damaged(path, err.Error())
}

// createBolt builds the file under another name, so that one which exists is always complete.
func (m *Manifest) createBolt(path string) error {
	draft := path + ".new"
	if err := os.Remove(draft); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	db, err := bolt.Open(draft, 0o600, nil)
	if err != nil {
		return err
	}
	err = db.Update(func(tx *bolt.Tx) error {
		meta, err := tx.CreateBucket(metaBucket)
		if err != nil {
			return err
		}
		_, err = tx.CreateBucket(stateBucket)
		return errors.Join(err, meta.Put(formatKey, []byte(Format)), meta.Put(compactedKey, number(0)))
	})
	if err = errors.Join(err, db.Close()); err != nil {
		return err
	}
	return os.Rename(draft, path)
}

func (m *Manifest) compacted() (segment uint64, err error) {
	err = m.view(func(tx *bolt.Tx) error {
		meta := tx.Bucket(metaBucket)
		if found := string(meta.Get(formatKey)); !readable(found) {
			return &FormatError{found}
		}
		segment = binary.BigEndian.Uint64(meta.Get(compactedKey))
		return nil
	})
	return segment, err
}

func (m *Manifest) segmentPath(segment uint64) string {
	return m.Path(segmentPrefix + strconv.FormatUint(segment, 10))
}

func (m *Manifest) allSegments() ([]uint64, error) {
	entries, err := os.ReadDir(m.dir)
	var segments []uint64
	for _, entry := range entries {
		if digits, ok := strings.CutPrefix(entry.Name(), segmentPrefix); ok {
			if segment, err := strconv.ParseUint(digits, 10, 64); err == nil {
				segments = append(segments, segment)
			}
		}
	}
	slices.Sort(segments)
	return segments, err
}

// segments lists the segments that are not in bbolt yet, oldest first.
func (m *Manifest) segments() ([]uint64, error) {
	compacted, err := m.compacted()
	if err != nil {
		return nil, err
	}
	segments, err := m.allSegments()
	segments = slices.DeleteFunc(segments, func(segment uint64) bool {
		if segment <= compacted {
			_ = os.Remove(m.segmentPath(segment)) // a compaction was interrupted just before this
		}
		return segment <= compacted
	})
	for i, segment := range segments {
		if want := compacted + 1 + uint64(i); segment != want {
			return nil, damaged(m.segmentPath(want), "it is missing, or "+boltName+" is an older copy")
		}
	}
	return segments, err
}

func (m *Manifest) createSegment(segment uint64) (*os.File, error) {
	file, err := os.OpenFile(m.segmentPath(segment), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := m.syncPath(m.dir, unix.Fsync); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func (m *Manifest) openLog() error {
	segments, err := m.segments()
	if err != nil {
		return err
	}
	if len(segments) == 0 {
		if m.segment, err = m.compacted(); err == nil {
			m.segment++
			m.log, err = m.createSegment(m.segment)
		}
		return err
	}
	// An empty newest segment may come from a rotation that never finished the one before it.
	if last := len(segments) - 1; last > 0 {
		if info, err := os.Stat(m.segmentPath(segments[last])); err == nil && info.Size() == 0 {
			if err := os.Remove(m.segmentPath(segments[last])); err != nil {
				return err
			}
			segments = segments[:last]
		}
	}
	for i, segment := range segments {
		path := m.segmentPath(segment)
		log, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		frames, rest := splitFrames(log)
		finished := i < len(segments)-1
		if len(rest) > 0 && finished || hasSyncedFrame(rest) {
			return damaged(path, fmt.Sprintf("the record at byte %d fails its checksum", len(log)-len(rest)))
		}
		if !finished {
			return m.resume(segment, frames, int64(len(log)))
		}
	}
	return nil
}

func isMark(frame []byte) (found bool) {
	eachOp(frame, func(o op) { found = found || o.kind == opMark })
	return found
}

// hasSyncedFrame reports whether a log goes on, past a bad frame, to a mark and beyond. Nothing
// is appended after a mark until it is synced, so no crash explains that.
func hasSyncedFrame(rest []byte) bool {
	for marked := false; len(rest) > 0; {
		frame := frameAt(rest)
		if frame == nil {
			rest = rest[1:]
			continue
		}
		if marked {
			return true
		}
		marked, rest = isMark(frame), rest[len(frame):]
	}
	return false
}

// resume goes on in the newest segment, after the last frame that can be kept.
func (m *Manifest) resume(segment uint64, frames [][]byte, fileSize int64) (err error) {
	synced := 0
	for i, frame := range frames {
		if isMark(frame) {
			synced = i + 1
		}
	}
	for _, frame := range frames[:synced] {
		m.marked += int64(len(frame))
	}
	m.size = m.marked
	for _, frame := range m.reliable(frames[synced:]) {
		m.size += int64(len(frame))
		m.track(frame)
	}
	m.segment = segment
	if m.log, err = os.OpenFile(m.segmentPath(segment), os.O_RDWR, 0); err != nil {
		return err
	}
	if fileSize > m.size {
		err = m.log.Truncate(m.size)
	}
	if err == nil && fileSize > 0 {
		m.mu.Lock()
		// The last mark may have been written and not synced, or the last process's sync may have failed.
		m.doubtLog()
		m.schedule(compactDelay)
		m.mu.Unlock()
	}
	return err
}

// reliable returns the longest prefix of unsynced frames whose files reached the disk.
func (m *Manifest) reliable(frames [][]byte) [][]byte {
	type reliance struct {
		first int
		size  uint64
	}
	for {
		files := map[string]reliance{}
		for i, frame := range frames {
			eachOp(frame, func(o op) {
				switch o.kind {
				case opCreated, opSized:
					relied, known := files[string(o.key)]
					if !known {
						relied.first = i
					}
					relied.size, _ = binary.Uvarint(o.value)
					files[string(o.key)] = relied
				case opDropped:
					delete(files, string(o.key))
				}
			})
		}
		keep := len(frames)
		for file, relied := range files {
			if info, err := os.Stat(m.Path(file)); errors.Is(err, fs.ErrNotExist) || err == nil && uint64(info.Size()) < relied.size {
				keep = min(keep, relied.first)
			}
		}
		if keep == len(frames) {
			return frames
		}
		frames = frames[:keep]
	}
}
