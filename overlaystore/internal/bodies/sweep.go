package bodies

import (
	"context"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/progress"
)

// Hold keeps bodies from being collected until release. The caller must still have another claim on
// them: they are marked, held, or were stored in the operation that is under way.
func (s *Store) Hold(hashes ...Hash) (release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holds[&hashes] = true
	return sync.OnceFunc(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.holds, &hashes)
		s.released = s.keptForHolds
	})
}

// Released reports whether the last sweep may have kept something for a hold that has ended since.
func (s *Store) Released() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.released
}

// want keeps a body's own files, but not its blocks, from a running sweep.
func (s *Store) want(hash Hash) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.wanted != nil {
		s.wanted[hash] = true
	}
}

// Has reports whether a body is there. If so, it is as safe from collection as one just stored.
func (s *Store) Has(hash Hash) bool {
	exists := func(file string) bool { return unix.Access(s.manifest.Path(file), unix.F_OK) == nil }
	if s.want(hash); hash == Empty || exists(hash.file()) {
		return true
	}
	_, lists, err := s.readIndex(hash)
	if err != nil {
		_, under, err := s.readOver(hash)
		return err == nil && exists(hash.largeFile(flatSuffix)) && (!under.Known() || s.Has(under))
	}
	for _, hash := range lists {
		s.want(hash)
		list, err := s.readSmall(hash)
		if err != nil {
			return false
		}
		for _, b := range appendList(nil, list) {
			if !s.Has(b.hash) {
				return false
			}
		}
	}
	return true
}

// Sweep deletes the bodies that are not in the tally which mark returns, and says how many files
// that was and how large. Bodies that are held, or are stored or reused while it runs, are kept.
// One sweep may run at a time.
func (s *Store) Sweep(ctx context.Context, mark func() (*Tally, error)) (count int, freed int64, err error) {
	s.setWanted(map[Hash]bool{})
	defer s.setWanted(nil)
	used, err := mark()
	if err != nil {
		return 0, 0, err
	}
	// After mark, since an operation may give up its claim on a body as soon as it holds it.
	if err := used.Add(s.held(used)); err != nil {
		return 0, 0, err
	}
	unused, err := s.unusedFiles(ctx, used)
	if err != nil || len(unused) == 0 {
		return 0, 0, err
	}
	// After a power loss, the log must not lead back to a body that is gone.
	if err := s.manifest.Purge(); err != nil {
		return 0, 0, err
	}
	for i, file := range unused {
		progress.Report(ctx, "sweep", i, len(unused))
		if err := ctx.Err(); err != nil {
			return count, freed, err
		}
		size := s.diskSize(file.name)
		if deleted, err := s.deleteUnlessWanted(file); err != nil {
			return count, freed, err
		} else if deleted {
			count, freed = count+1, freed+size
		}
	}
	return count, freed, nil
}

func (s *Store) setWanted(wanted map[Hash]bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wanted = wanted
}

// held returns the held bodies that a tally lacks.
func (s *Store) held(used *Tally) map[Hash]bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	held := map[Hash]bool{}
	for hashes := range s.holds {
		for _, hash := range *hashes {
			if hash.Known() && !used.has[hash] {
				held[hash] = true
			}
		}
	}
	s.keptForHolds, s.released = len(held) > 0, false
	return held
}

type bodyFile struct {
	hash Hash
	name string
}

func (s *Store) unusedFiles(ctx context.Context, used *Tally) (unused []bodyFile, err error) {
	err = fs.WalkDir(os.DirFS(s.manifest.Path(".")), bodiesDir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return errors.Join(err, ctx.Err())
		}
		if hash, ok := hashOfFile(path.Dir(name), entry.Name()); ok && !used.has[hash] && !s.isWanted(hash) {
			unused = append(unused, bodyFile{hash, name})
		}
		return nil
	})
	return unused, err
}

func (s *Store) isWanted(hash Hash) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.wanted[hash]
}

func (s *Store) deleteUnlessWanted(file bodyFile) (deleted bool, err error) {
	// The disk frees a file's space at the last close, which for a large one is too slow for the lock.
	fd, err := s.openFile(file.name)
	if err == nil {
		defer unix.Close(fd)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.wanted[file.hash] {
		return false, nil
	}
	err = os.Remove(s.manifest.Path(file.name))
	return err == nil, err
}

// hashOfFile returns the body that a file belongs to.
func hashOfFile(dir, name string) (Hash, bool) {
	if dir == largeDir {
		name, _, _ = strings.Cut(name, ".")
	} else {
		name = path.Base(dir) + name
	}
	decoded, _ := hex.DecodeString(name)
	if len(decoded) != len(Hash{}) {
		return Hash{}, false
	}
	return Hash(decoded), true
}

// diskSize leaves out holes. A file that is missing takes nothing.
func (s *Store) diskSize(file string) int64 {
	var stat unix.Stat_t
	if unix.Lstat(s.manifest.Path(file), &stat) != nil {
		return 0
	}
	return min(stat.Size, stat.Blocks*512)
}
