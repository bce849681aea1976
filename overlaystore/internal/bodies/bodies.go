// Package bodies stores immutable content under its SHA-256, for all sessions of a workspace.
// A body appears under its name only when complete, and is logged so that it is synced before
// anything that refers to it.
package bodies

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/manifest"
)

const (
	bodiesDir = "bodies"
	draftsDir = "drafts"
	// MaxText is the size up to which text is kept as a base, and merged.
	MaxText = 8 << 20
	// Like git, call a file binary if it has a NUL this early.
	sniffSize = 8000
)

// Hash names a body. The zero Hash is none.
type Hash [sha256.Size]byte

// Empty is the hash of no bytes.
var Empty = HashOf(nil)

// HashOf hashes content.
func HashOf(content []byte) Hash { return sha256.Sum256(content) }

func (h Hash) String() string { return hex.EncodeToString(h[:]) }

// Known reports whether h is not the zero Hash.
func (h Hash) Known() bool { return h != Hash{} }

func (h Hash) file() string {
	name := h.String()
	return bodiesDir + "/" + name[:2] + "/" + name[2:]
}

// IsText reports whether content can be merged by lines.
func IsText(content []byte) bool {
	return bytes.IndexByte(content[:min(len(content), sniffSize)], 0) < 0
}

// ReadText returns the content of a file if it is text of at most MaxText bytes.
func ReadText(fd int, size int64) (content []byte, isText bool, err error) {
	if size > MaxText {
		return nil, false, nil
	}
	content = make([]byte, min(size, sniffSize))
	count, err := FD(fd).ReadAt(content, 0)
	if err == nil && size > sniffSize && IsText(content) {
		content = make([]byte, size)
		count, err = FD(fd).ReadAt(content, 0)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, false, err
	}
	return content[:count], IsText(content[:count]), nil
}

// Store is the bodies of a workspace.
type Store struct {
	manifest *manifest.Manifest

	mu sync.Mutex // guards wanted, and orders Sweep's deletions with the decision to reuse a body
	// wanted holds the bodies stored or reused since Protect; nil at other times.
	wanted map[Hash]bool
}

// Open prepares the directories.
func Open(m *manifest.Manifest) (*Store, error) {
	drafts, _ := os.ReadDir(m.Path(draftsDir))
	for _, draft := range drafts {
		_ = os.Remove(filepath.Join(m.Path(draftsDir), draft.Name()))
	}
	err := errors.Join(os.MkdirAll(m.Path(draftsDir), 0o700), os.MkdirAll(m.Path(bodiesDir), 0o700))
	return &Store{manifest: m}, err
}

// Path returns where a body is.
func (s *Store) Path(hash Hash) string {
	if hash == Empty {
		return os.DevNull
	}
	return s.manifest.Path(hash.file())
}

// DamageError is a body that is missing, or whose content is not what its name says.
type DamageError struct {
	Path    string
	Missing bool
}

func (e *DamageError) Error() string {
	if e.Missing {
		return "the stored content " + e.Path + " is missing"
	}
	return "the stored content " + e.Path + " does not match its hash"
}

// Open opens a body for reading.
func (s *Store) Open(hash Hash) (int, error) {
	fd, err := unix.Open(s.Path(hash), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.ENOENT) {
		return -1, &DamageError{s.Path(hash), true}
	}
	return fd, err
}

// Read returns a body, checked against its hash.
func (s *Store) Read(hash Hash) ([]byte, error) {
	content, err := os.ReadFile(s.Path(hash))
	if missing := errors.Is(err, fs.ErrNotExist); missing || err == nil && HashOf(content) != hash {
		return nil, &DamageError{s.Path(hash), missing}
	}
	return content, err
}

// Verify checks a body against its hash.
func (s *Store) Verify(hash Hash) error {
	fd, err := s.Open(hash)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return s.verifyOpen(fd, hash)
}

func (s *Store) verifyOpen(fd int, hash Hash) error {
	found, err := Sum(fd, 1<<62)
	if err == nil && found != hash {
		return &DamageError{Path: s.Path(hash)}
	}
	return err
}

// has reports whether the body is there, and keeps it from a running sweep. A damaged body does
// not count: the caller is about to give up its own good copy.
func (s *Store) has(hash Hash) bool {
	s.mu.Lock()
	if s.wanted != nil {
		s.wanted[hash] = true
	}
	s.mu.Unlock()
	return hash == Empty || s.Verify(hash) == nil
}

// Put stores content.
func (s *Store) Put(content []byte) (Hash, error) {
	hash := HashOf(content)
	if s.has(hash) {
		return hash, nil
	}
	return hash, s.withDraft(func(draft *os.File) error {
		if _, err := draft.Write(content); err != nil {
			return err
		}
		return s.publish(draft.Name(), hash, int64(len(content)))
	})
}

// PutFile stores a copy of the first size bytes of an open file.
func (s *Store) PutFile(fd int, size int64) (hash Hash, err error) {
	if size <= chunkSize {
		content := make([]byte, size)
		if _, err := FD(fd).ReadAt(content, 0); errors.Is(err, io.EOF) {
			return hash, ErrShrunk
		} else if err != nil {
			return hash, err
		}
		return s.Put(content)
	}
	err = s.withDraft(func(draft *os.File) error {
		if err := Copy(int(draft.Fd()), fd, size); err != nil {
			return err
		}
		// The copy is hashed, since the original may be changing.
		hash, err = s.Adopt(draft.Name(), int(draft.Fd()), size)
		return err
	})
	return hash, err
}

// Adopt makes the file at path, which is open as fd, a body too. It must never be written again.
func (s *Store) Adopt(path string, fd int, size int64) (Hash, error) {
	hash, err := Sum(fd, size)
	if err != nil || s.has(hash) {
		return hash, err
	}
	return hash, s.publish(path, hash, size)
}

func (s *Store) withDraft(use func(*os.File) error) error {
	draft, err := os.CreateTemp(s.manifest.Path(draftsDir), "")
	if err != nil {
		return err
	}
	return errors.Join(use(draft), draft.Close(), os.Remove(draft.Name()))
}

func (s *Store) publish(path string, hash Hash, size int64) error {
	target := s.Path(hash)
	err := unix.Link(path, target)
	if errors.Is(err, unix.ENOENT) {
		if err = os.MkdirAll(filepath.Dir(target), 0o700); err == nil {
			err = unix.Link(path, target)
		}
	}
	if errors.Is(err, unix.EEXIST) {
		if err = s.Verify(hash); err != nil { // else another writer got there first
			spare := path + ".spare"
			err = errors.Join(unix.Link(path, spare), unix.Rename(spare, target))
		}
	}
	if err != nil {
		return fmt.Errorf("store %s: %w", target, err)
	}
	var batch manifest.Batch
	batch.Created(hash.file(), size)
	s.manifest.Append(&batch)
	return nil
}

// CopyTo fills the empty file fd with a body of the given size, checked against its hash.
func (s *Store) CopyTo(fd int, hash Hash, size int64) error {
	body, err := s.Open(hash)
	if err != nil {
		return err
	}
	defer unix.Close(body)
	if size >= chunkSize {
		if err := s.verifyOpen(body, hash); err != nil {
			return err
		}
		return Copy(fd, body, size)
	}
	chunk := chunks.Get().(*[chunkSize]byte)
	defer chunks.Put(chunk)
	count, err := FD(body).ReadAt(chunk[:size+1], 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if HashOf(chunk[:count]) != hash {
		return &DamageError{Path: s.Path(hash)}
	}
	_, err = FD(fd).WriteAt(chunk[:count], 0)
	return err
}

// PutStream stores all that a reader gives.
func (s *Store) PutStream(reader io.Reader) (hash Hash, err error) {
	err = s.withDraft(func(draft *os.File) error {
		size, err := io.Copy(draft, reader)
		if err == nil {
			hash, err = s.Adopt(draft.Name(), int(draft.Fd()), size)
		}
		return err
	})
	return hash, err
}
