package bodies

import (
	"context"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"stagefs/overlaystore/internal/progress"
)

// Each visits every body.
func (s *Store) Each(visit func(hash Hash, size int64) error) error {
	return filepath.WalkDir(s.manifest.Path(bodiesDir), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		name, _ := hex.DecodeString(filepath.Base(filepath.Dir(path)) + entry.Name())
		if len(name) != len(Hash{}) {
			return nil
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		return visit(Hash(name), info.Size())
	})
}

// Sweep deletes the bodies that mark does not return, and says how many and how large they were.
// Bodies stored or reused while it runs are kept. One sweep may run at a time.
func (s *Store) Sweep(ctx context.Context, mark func() (map[Hash]bool, error)) (count int, freed int64, err error) {
	s.setWanted(map[Hash]bool{})
	defer s.setWanted(nil)
	used, err := mark()
	// After a power loss, the log must not lead back to a body that is gone.
	if err = errors.Join(err, s.manifest.Purge()); err != nil {
		return 0, 0, err
	}
	visited := 0
	err = s.Each(func(hash Hash, size int64) error {
		visited++
		progress.Report(ctx, "sweep", visited, 0)
		s.mu.Lock()
		defer s.mu.Unlock()
		if used[hash] || s.wanted[hash] {
			return nil
		}
		count, freed = count+1, freed+size
		return os.Remove(s.Path(hash))
	})
	return count, freed, err
}

func (s *Store) setWanted(wanted map[Hash]bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wanted = wanted
}
