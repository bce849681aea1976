package overlaystore

import (
	"bytes"
	"cmp"
	"context"

	"stagefs/overlaystore/internal/manifest"
)

// SessionNames is Sessions without opening any.
func (s *Store) SessionNames() (names []string) {
	for _, session := range s.allSessions() {
		if !session.throwaway() {
			names = append(names, session.Name())
		}
	}
	return names
}

// HasUnlandedWork reports whether Remove would need force. gitDigest covers the git state that no commit
// would land, and so no status's digest: the stash and other branches.
func (s *Session) HasUnlandedWork(ctx context.Context) (has bool, gitDigest string, err error) {
	err = s.operate(ctx, func() error {
		sv, err := s.survey(ctx, listed)
		if err == nil {
			gitDigest = sv.git.Digest
			has, err = sv.hasUnlandedWork(ctx)
		}
		return err
	})
	return has, gitDigest, err
}

// Rename gives the session another name. It must not be mounted. A branch session keeps its branch.
func (s *Session) Rename(ctx context.Context, name string) error {
	return s.operate(ctx, func() error {
		s.store.catalog.Lock()
		defer s.store.catalog.Unlock()
		if err := s.store.checkFree(name); err != nil {
			return err
		}
		record := s.record
		record.FirstName, record.Name = s.firstName(), name
		return s.replaceRecord(record)
	})
}

// firstName is in the refs that the real repository keeps for a branch session.
func (s *Session) firstName() string {
	s.store.mu.Lock()
	defer s.store.mu.Unlock()
	return cmp.Or(s.record.FirstName, s.record.Name)
}

// Policy returns what SetPolicy was last given; nil if nothing.
func (s *Session) Policy() []byte {
	s.store.mu.Lock()
	defer s.store.mu.Unlock()
	return bytes.Clone(s.record.Policy)
}

// SetPolicy keeps the limits of the session's commands with it, in a form that the store does not read.
func (s *Session) SetPolicy(ctx context.Context, policy []byte) error {
	if bytes.Equal(policy, s.Policy()) {
		return nil
	}
	return s.operate(ctx, func() error {
		record := s.record
		record.Policy = bytes.Clone(policy)
		return s.replaceRecord(record)
	})
}

// replaceRecord is called during an operation.
func (s *Session) replaceRecord(record sessionRecord) error {
	var batch manifest.Batch
	batch.Put(keyOf(sessionPrefix, s.id), encode(&record))
	if err := s.store.shared.Manifest.Commit(&batch); err != nil {
		return err
	}
	defer s.store.announceCatalog()
	s.store.mu.Lock()
	defer s.store.mu.Unlock()
	s.record = record
	s.name.Store(&record.Name)
	return nil
}

func (s *Store) announceCatalog() {
	if s.onCatalog != nil {
		s.onCatalog()
	}
}
