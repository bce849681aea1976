package manifest

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	bolt "go.etcd.io/bbolt"
)

// overlay is the net effect of the log on the keys of bbolt.
type overlay struct {
	values   map[string][]byte // nil: deleted
	prefixes [][]byte          // deleted before values take effect
}

// readOverlay replays the given segments for the keys that start with prefix.
func (m *Manifest) readOverlay(segments []uint64, prefix []byte) (overlay, error) {
	changes := overlay{values: map[string][]byte{}}
	for _, segment := range segments {
		log, err := os.ReadFile(m.segmentPath(segment))
		if err != nil {
			return changes, err
		}
		frames, _ := splitFrames(log) // the rest is a frame that is being appended now
		for _, frame := range frames {
			eachOp(frame, func(o op) { changes.apply(o, prefix) })
		}
	}
	return changes, nil
}

func (v *overlay) apply(o op, prefix []byte) {
	switch {
	case o.kind == opDeletePrefix:
		v.prefixes = append(v.prefixes, o.key)
		maps.DeleteFunc(v.values, func(key string, _ []byte) bool { return strings.HasPrefix(key, string(o.key)) })
	case !bytes.HasPrefix(o.key, prefix):
	case o.kind == opPut:
		v.values[string(o.key)] = o.value
	case o.kind == opDelete:
		v.values[string(o.key)] = nil
	}
}

func (v *overlay) supersedes(key []byte) bool {
	_, replaced := v.values[string(key)]
	return replaced || slices.ContainsFunc(v.prefixes, func(prefix []byte) bool { return bytes.HasPrefix(key, prefix) })
}

// Scan visits the keys that start with prefix, in no set order. Key and value are valid only
// during the visit, which must not call the manifest.
func (m *Manifest) Scan(prefix []byte, visit func(key, value []byte) error) error {
	m.syncing.Lock()
	defer m.syncing.Unlock()
	segments, err := m.segments()
	if err != nil {
		return err
	}
	changes, err := m.readOverlay(segments, prefix)
	if err != nil {
		return err
	}
	err = m.view(func(tx *bolt.Tx) error {
		cursor := tx.Bucket(stateBucket).Cursor()
		for key, stored := cursor.Seek(prefix); key != nil && bytes.HasPrefix(key, prefix); key, stored = cursor.Next() {
			value, intact := checked(key, stored)
			if changes.supersedes(key) {
				continue
			}
			if !intact {
				return damaged(m.db.Path(), fmt.Sprintf("the record %q fails its checksum", key))
			}
			if err := visit(key, value); err != nil {
				return err
			}
		}
		return nil
	})
	for key, value := range changes.values {
		if err == nil && value != nil {
			err = visit([]byte(key), value)
		}
	}
	return err
}

// bbolt has no checksums of its own on data pages, so each value ends in a CRC-32C of key and value.
func checksum(key, value []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, value)
}

func checked(key, stored []byte) ([]byte, bool) {
	end := len(stored) - crc32.Size
	if end < 0 {
		return nil, false
	}
	return stored[:end], binary.LittleEndian.Uint32(stored[end:]) == checksum(key, stored[:end])
}

// guarded turns what bbolt does on a damaged page, a panic or a fault, into an error.
func guarded(path string, use func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = damaged(path, fmt.Sprint(cause))
		}
	}()
	return use()
}

func (m *Manifest) view(use func(*bolt.Tx) error) error {
	return guarded(m.db.Path(), func() error { return m.db.View(use) })
}

// Compact syncs, moves the log into bbolt, and deletes it. If that fails, it is tried again later.
func (m *Manifest) Compact() error {
	err := m.compact()
	if err != nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.schedule(m.retryDelay)
	}
	return err
}

func (m *Manifest) compact() error {
	m.syncing.Lock()
	defer m.syncing.Unlock()
	m.mu.Lock()
	closed, empty, current := m.closed, m.size == 0, m.segment
	if m.timer != nil {
		m.timer.Stop()
		m.timer = nil
	}
	m.mu.Unlock()
	if closed {
		return nil
	}
	if !empty {
		if err := m.rotate(current + 1); err != nil {
			return err
		}
	}
	segments, err := m.segments()
	if err != nil || len(segments) < 2 {
		return err
	}
	segments = segments[:len(segments)-1]
	changes, err := m.readOverlay(segments, nil)
	if err != nil {
		return err
	}
	err = guarded(m.db.Path(), func() error {
		return m.db.Update(func(tx *bolt.Tx) error {
			return errors.Join(changes.writeTo(tx.Bucket(stateBucket)),
				tx.Bucket(metaBucket).Put(compactedKey, number(segments[len(segments)-1])))
		})
	})
	if err != nil {
		return err
	}
	for _, segment := range segments {
		err = errors.Join(err, os.Remove(m.segmentPath(segment)))
	}
	return err
}

// rotate ends the log with a mark, and goes on in a new segment.
func (m *Manifest) rotate(segment uint64) error {
	next, err := m.createSegment(segment)
	if err != nil {
		return err
	}
	err = m.mark(&Batch{}, func() {
		_ = m.log.Close() // synced just now
		m.log, m.segment, m.size, m.marked, m.reserved = next, segment, 0, 0, 0
		if m.timer != nil {
			m.timer.Stop()
			m.timer = nil
		}
	})
	if err != nil {
		return errors.Join(err, next.Close(), os.Remove(next.Name()))
	}
	return nil
}

func (v *overlay) writeTo(bucket *bolt.Bucket) error {
	for _, prefix := range v.prefixes {
		var keys [][]byte
		cursor := bucket.Cursor()
		for key, _ := cursor.Seek(prefix); key != nil && bytes.HasPrefix(key, prefix); key, _ = cursor.Next() {
			keys = append(keys, bytes.Clone(key))
		}
		for _, key := range keys {
			if err := bucket.Delete(key); err != nil {
				return err
			}
		}
	}
	// bbolt takes quadratic time for many keys out of order.
	for _, name := range slices.Sorted(maps.Keys(v.values)) {
		var err error
		if key, value := []byte(name), v.values[name]; value == nil {
			err = bucket.Delete(key)
		} else {
			err = bucket.Put(key, binary.LittleEndian.AppendUint32(bytes.Clone(value), checksum(key, value)))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
