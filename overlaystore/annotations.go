package overlaystore

import (
	"bytes"
	"maps"
	"slices"
	"sync"

	"stagefs/overlaystore/internal/manifest"
)

// annotationPrefix is followed by a session's ID and an annotation's name.
const annotationPrefix = "a"

// annotations are values that the store keeps with a session for others, such as a reviewer's comments.
// They go with the session, and are in no checkpoint or fork.
type annotations struct {
	mu sync.Mutex // guards values, which is nil until it has been read
	// values is replaced, never changed, so that callers can keep it.
	values map[string][]byte
}

// Annotations returns the session's annotations by name. The caller must not change them.
func (s *Session) Annotations() (map[string][]byte, error) {
	s.annotations.mu.Lock()
	defer s.annotations.mu.Unlock()
	return s.loadAnnotations()
}

func (s *Session) loadAnnotations() (map[string][]byte, error) {
	if s.annotations.values == nil {
		prefix, values := keyOf(annotationPrefix, s.id), map[string][]byte{}
		err := s.store.shared.Manifest.Scan(prefix, func(key, value []byte) error {
			values[string(key[len(prefix):])] = bytes.Clone(value)
			return nil
		})
		if err != nil {
			return nil, s.store.explain(err)
		}
		s.annotations.values = values
	}
	return s.annotations.values, nil
}

// Annotate lets change add, replace and delete annotations, and makes that durable, all or nothing.
// It does not wait for the session's operations.
func (s *Session) Annotate(change func(values map[string][]byte) error) error {
	s.annotations.mu.Lock()
	defer s.annotations.mu.Unlock()
	s.store.mu.Lock()
	removed := s.removed
	s.store.mu.Unlock()
	if removed {
		return newError(ErrNotFound, "", "the session %q was removed", s.Name())
	}
	before, err := s.loadAnnotations()
	if err != nil {
		return err
	}
	after := maps.Clone(before)
	if err := change(after); err != nil {
		return err
	}
	var batch manifest.Batch
	prefix := keyOf(annotationPrefix, s.id)
	for name := range before {
		if after[name] == nil {
			batch.Delete(slices.Concat(prefix, []byte(name)))
		}
	}
	for name, value := range after {
		if !bytes.Equal(value, before[name]) {
			batch.Put(slices.Concat(prefix, []byte(name)), value)
		}
	}
	if batch.Empty() {
		return nil
	}
	if err := s.store.shared.Manifest.Commit(&batch); err != nil {
		return s.store.explain(err)
	}
	s.annotations.values = after
	return nil
}

// HidesPath reports whether a run must not learn what is at a path, or what was.
func (s *Session) HidesPath(path string) bool {
	return s.view.Conceals(path) || s.view.ConcealsPast(path, false)
}
