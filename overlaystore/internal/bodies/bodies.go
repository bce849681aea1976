// Package bodies stores immutable content under its hash, for all sessions of a workspace.
// A body appears under its name only when complete, and is logged so that it is synced before
// anything that refers to it.
//
// A small body is one file. A large one is cut into blocks, which are small bodies, so versions of a
// file share what they have in common and holes take nothing. Its index names the lists of its
// blocks. Where the disk has no room for the blocks, the working file is kept as it is: a flat body.
//
//	bodies/ab/cdef…          a small body, a block, or a list of blocks
//	bodies/large/HASH.index  a body in blocks
//	bodies/large/HASH.flat   the file of a flat body
//	bodies/large/HASH.over   its size, and the body that the file lies over (see Content)
package bodies

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/manifest"
)

const (
	bodiesDir = "bodies"
	largeDir  = bodiesDir + "/large"
	draftsDir = "drafts"

	indexSuffix, flatSuffix, overSuffix = ".index", ".flat", ".over"
)

func (h Hash) file() string {
	name := h.String()
	return bodiesDir + "/" + name[:2] + "/" + name[2:]
}

func (h Hash) largeFile(suffix string) string { return largeDir + "/" + h.String() + suffix }

// Store is the bodies of a workspace.
type Store struct {
	manifest *manifest.Manifest

	mu sync.Mutex // guards the fields below, and orders Sweep's deletions with the decision to reuse a body
	// wanted has the bodies stored or reused since the running sweep began; nil at other times.
	wanted map[Hash]bool
	holds  map[*[]Hash]bool
	// released says that a hold has ended since the last sweep, which kept something only for a hold.
	keptForHolds, released bool
}

// Open prepares the directories.
func Open(m *manifest.Manifest) (*Store, error) {
	drafts, _ := os.ReadDir(m.Path(draftsDir))
	for _, draft := range drafts {
		_ = os.Remove(filepath.Join(m.Path(draftsDir), draft.Name()))
	}
	err := errors.Join(os.MkdirAll(m.Path(draftsDir), 0o700), os.MkdirAll(m.Path(largeDir), 0o700))
	return &Store{manifest: m, holds: map[*[]Hash]bool{}}, err
}

// Put stores content.
func (s *Store) Put(content []byte) (Hash, error) {
	if len(content) > MaxWhole {
		return s.putLarge(func(keep keeper) ([]byte, error) { return indexOf(content, keep) })
	}
	hash := HashOf(content)
	written, err := s.write(hash, hash.file(), content)
	if written {
		s.logCreated(hash.file(), int64(len(content)))
	}
	return hash, err
}

// PutFile stores a copy of the first size bytes of an open file.
func (s *Store) PutFile(ctx context.Context, fd int, size int64) (Hash, error) {
	return s.PutContent(ctx, Plain(fd), size)
}

// PutContent stores a copy of the first size bytes of open content.
func (s *Store) PutContent(ctx context.Context, content *Content, size int64) (hash Hash, err error) {
	if size > MaxWhole {
		return s.putLarge(func(keep keeper) ([]byte, error) { return content.index(ctx, size, keep) })
	}
	err = content.withWhole(size, func(whole []byte) (err error) {
		hash, err = s.Put(whole)
		return err
	})
	return hash, err
}

// PutStream stores all that a reader gives.
func (s *Store) PutStream(reader io.Reader) (hash Hash, err error) {
	err = s.withDraft(func(draft *os.File) error {
		size, err := io.Copy(draft, reader)
		if err == nil {
			hash, err = s.Adopt(context.Background(), draft.Name(), int(draft.Fd()), size, Hash{})
		}
		return err
	})
	return hash, err
}

// Adopt makes a body of the file at path, which is open as fd and lies over the body under, if that
// is known. It needs next to no room on the disk. The file may become part of the body, so it must
// never be written again, unless Adopt fails and leaves it with one link.
func (s *Store) Adopt(ctx context.Context, path string, fd int, size int64, under Hash) (hash Hash, err error) {
	content, err := s.Over(fd, under)
	if err != nil {
		return hash, err
	}
	if under.Known() {
		defer content.release()
	}
	switch {
	case size > MaxWhole:
		return s.adoptLarge(ctx, path, content, size)
	case under.Known():
		return s.PutContent(ctx, content, size)
	}
	err = content.withWhole(size, func(whole []byte) error {
		if hash = HashOf(whole); s.reusable(hash, hash.file(), whole) {
			return nil
		}
		err := s.publish(path, hash.file(), func() bool { return s.reusable(hash, hash.file(), whole) })
		if err == nil {
			s.logCreated(hash.file(), size)
		}
		return err
	})
	return hash, err
}

// reusable reports whether a body's file is there, and keeps the body from a running sweep. A damaged
// file does not count: the caller is about to give up its own good copy.
func (s *Store) reusable(hash Hash, file string, content []byte) bool {
	if s.want(hash); hash == Empty {
		return true
	}
	stored, err := os.ReadFile(s.manifest.Path(file))
	return err == nil && bytes.Equal(stored, content)
}

// write gives a body's file its content, unless it has that already. The caller logs it.
func (s *Store) write(hash Hash, file string, content []byte) (written bool, err error) {
	intact := func() bool { return s.reusable(hash, file, content) }
	if intact() {
		return false, nil
	}
	err = s.withDraft(func(draft *os.File) error {
		if err := FD(draft.Fd()).writeSparse(content, 0); err != nil {
			return err
		}
		return s.publish(draft.Name(), file, intact)
	})
	return err == nil, err
}

func (s *Store) withDraft(use func(*os.File) error) error {
	draft, err := os.CreateTemp(s.manifest.Path(draftsDir), "")
	if err != nil {
		return err
	}
	return errors.Join(use(draft), draft.Close(), os.Remove(draft.Name()))
}

// publish links path as a file of the store. One that is there already stays if it is intact.
func (s *Store) publish(path, file string, intact func() bool) error {
	target := s.manifest.Path(file)
	err := unix.Link(path, target)
	if errors.Is(err, unix.ENOENT) {
		if err = os.MkdirAll(filepath.Dir(target), 0o700); err == nil {
			err = unix.Link(path, target)
		}
	}
	if errors.Is(err, unix.EEXIST) {
		if intact() {
			return nil // another writer got there first
		}
		spare := path + ".spare"
		err = errors.Join(unix.Link(path, spare), unix.Rename(spare, target))
		_ = unix.Unlink(spare) // a rename between two names of one file leaves both
	}
	if err != nil {
		return fmt.Errorf("store %s: %w", target, err)
	}
	return nil
}

func (s *Store) logCreated(file string, size int64) {
	var batch manifest.Batch
	batch.Created(file, size)
	s.manifest.Append(&batch)
}
