package bodies

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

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

func isMissing(err error) bool {
	damage, ok := errors.AsType[*DamageError](err)
	return ok && damage.Missing
}

func (s *Store) mismatch(file string) error { return &DamageError{Path: s.manifest.Path(file)} }

func (s *Store) openFile(file string) (int, error) {
	fd, err := unix.Open(s.manifest.Path(file), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.ENOENT) {
		return -1, &DamageError{s.manifest.Path(file), true}
	}
	return fd, err
}

func (s *Store) readFile(file string) ([]byte, error) {
	content, err := os.ReadFile(s.manifest.Path(file))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, &DamageError{s.manifest.Path(file), true}
	}
	return content, err
}

// readSmall returns a small body, checked against its hash.
func (s *Store) readSmall(hash Hash) ([]byte, error) {
	if hash == Empty {
		return []byte{}, nil
	}
	content, err := s.readFile(hash.file())
	if err == nil && sha256.Sum256(content) != hash {
		return nil, s.mismatch(hash.file())
	}
	return content, err
}

// readPart fills buffer from a small body, unchecked.
func (s *Store) readPart(hash Hash, buffer []byte, offset int64) error {
	fd, err := s.openFile(hash.file())
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if _, err = FD(fd).ReadAt(buffer, offset); errors.Is(err, io.EOF) {
		return s.mismatch(hash.file())
	}
	return err
}

func (s *Store) readIndex(hash Hash) (size int64, lists []Hash, err error) {
	index, err := s.readFile(hash.largeFile(indexSuffix))
	if err != nil {
		return 0, nil, err
	}
	size, lists, ok := decodeIndex(index)
	if !ok || nameOf(index) != hash {
		return 0, nil, s.mismatch(hash.largeFile(indexSuffix))
	}
	return size, lists, nil
}

func (s *Store) readBlocks(hash Hash) (size int64, blocks []block, err error) {
	size, lists, err := s.readIndex(hash)
	for _, hash := range lists {
		list, err := s.readSmall(hash)
		if err != nil {
			return 0, nil, err
		}
		blocks = appendList(blocks, list)
	}
	return size, blocks, err
}

// readOver returns what a flat body has besides its file.
func (s *Store) readOver(hash Hash) (size int64, under Hash, err error) {
	over, err := s.readFile(hash.largeFile(overSuffix))
	if err != nil {
		return 0, under, err
	}
	size, hashes, ok := decodeIndex(over)
	if !ok || len(hashes) != 1 {
		return 0, under, s.mismatch(hash.largeFile(overSuffix))
	}
	return size, hashes[0], nil
}

// Open opens a body for reading. It can be read until it is closed, whatever is collected.
func (s *Store) Open(hash Hash) (*Content, error) {
	if hash == Empty {
		return &Content{FD: -1}, nil
	}
	fd, err := s.openFile(hash.file())
	if err == nil {
		return Plain(fd), nil
	}
	if !isMissing(err) {
		return nil, err
	}
	return s.openLarge(hash)
}

func (s *Store) openLarge(hash Hash) (*Content, error) {
	content, err := s.Over(-1, hash)
	if err == nil {
		content.size = content.underSize
		return content, nil
	}
	if _, absent := os.Lstat(s.manifest.Path(hash.largeFile(indexSuffix))); !errors.Is(absent, fs.ErrNotExist) {
		return nil, err
	}
	size, under, err := s.readOver(hash)
	if isMissing(err) {
		return nil, &DamageError{s.manifest.Path(hash.file()), true}
	} else if err != nil {
		return nil, err
	}
	fd, err := s.openFile(hash.largeFile(flatSuffix))
	if err != nil {
		return nil, err
	}
	if content, err = s.Over(fd, under); err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	content.size = size
	return content, nil
}

// Read returns a body, checked against its hash.
func (s *Store) Read(hash Hash) ([]byte, error) {
	whole, err := s.readSmall(hash)
	if !isMissing(err) {
		return whole, err
	}
	content, err := s.openLarge(hash)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	whole = make([]byte, content.size)
	if err = content.readFull(whole, 0); errors.Is(err, ErrShrunk) || err == nil && HashOf(whole) != hash {
		return nil, s.mismatch(largeDir + "/" + hash.String())
	}
	return whole, err
}

// CopyTo fills the empty file fd with a body of the given size, checked against its hash.
func (s *Store) CopyTo(ctx context.Context, fd int, hash Hash, size int64) error {
	if size <= MaxWhole {
		return s.copySmallTo(fd, hash, size)
	}
	content, err := s.openLarge(hash)
	if err != nil {
		return err
	}
	defer content.Close()
	if content.FD >= 0 {
		err = s.copyFlatTo(ctx, fd, hash, content)
	} else {
		err = s.copyBlocksTo(ctx, fd, content.blocks)
	}
	if err != nil {
		return err
	}
	return unix.Ftruncate(fd, size)
}

func (s *Store) copySmallTo(fd int, hash Hash, size int64) error {
	content, err := s.Open(hash)
	if err != nil {
		return err
	}
	defer content.Close()
	err = content.withWhole(size, func(whole []byte) error {
		if HashOf(whole) != hash {
			return s.mismatch(hash.file())
		}
		if size > chunkSize {
			return Copy(fd, content.FD, size) // which keeps holes
		}
		_, err := FD(fd).WriteAt(whole, 0)
		return err
	})
	if errors.Is(err, ErrShrunk) {
		return s.mismatch(hash.file())
	}
	return err
}

func (s *Store) copyBlocksTo(ctx context.Context, fd int, blocks []block) error {
	buffer := make([]byte, blockSize)
	for i, b := range blocks {
		data := buffer[:b.length]
		if err := errors.Join(advance(ctx, "copy", i, len(blocks)), s.readPart(b.hash, data, 0)); err != nil {
			return err
		}
		if HashOf(data) != b.hash {
			return s.mismatch(b.hash.file())
		}
		if err := FD(fd).writeSparse(data, b.start()); err != nil {
			return err
		}
	}
	return nil
}

// copyFlatTo writes the body under the file, and then the blocks that the file changes.
func (s *Store) copyFlatTo(ctx context.Context, fd int, hash Hash, content *Content) error {
	if err := s.verifyFlat(ctx, hash, content); err != nil {
		return err
	}
	if !content.Under.Known() {
		return Copy(fd, content.FD, content.size)
	}
	changed, err := content.changedBlocks(content.size)
	if err = errors.Join(err, s.copyBlocksTo(ctx, fd, content.blocksIn(0, content.size))); err != nil {
		return err
	}
	buffer := make([]byte, blockSize)
	for i, number := range changed {
		data := buffer[:min(blockSize, content.size-number*blockSize)]
		if err := errors.Join(advance(ctx, "copy", i, len(changed)), content.readFull(data, number*blockSize)); err != nil {
			return err
		}
		if _, err := FD(fd).WriteAt(data, number*blockSize); err != nil {
			return err
		}
	}
	return nil
}

// verifyFlat checks the file of a flat body, but not the blocks under it that it leaves as they are.
func (s *Store) verifyFlat(ctx context.Context, hash Hash, content *Content) error {
	found, err := content.Sum(ctx, content.size)
	if errors.Is(err, ErrShrunk) || err == nil && found != hash {
		return s.mismatch(hash.largeFile(flatSuffix))
	}
	return err
}

// Verifier checks bodies against their hashes, and reads what they share only once.
type Verifier struct {
	store    *Store
	verdicts map[Hash]error
}

// NewVerifier returns a Verifier that has checked nothing.
func (s *Store) NewVerifier() *Verifier { return &Verifier{s, map[Hash]error{}} }

// Checked counts the bodies and blocks that were checked.
func (v *Verifier) Checked() int { return len(v.verdicts) }

// Verify checks a body.
func (v *Verifier) Verify(ctx context.Context, hash Hash) error {
	verdict, known := v.verdicts[hash]
	if known {
		return verdict
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if _, verdict = v.store.readSmall(hash); isMissing(verdict) {
		verdict = v.verifyLarge(ctx, hash)
	}
	v.verdicts[hash] = verdict
	return verdict
}

func (v *Verifier) verifyLarge(ctx context.Context, hash Hash) error {
	content, err := v.store.openLarge(hash)
	if err != nil {
		return err
	}
	defer content.Close()
	for i, b := range content.blocks {
		if err := errors.Join(advance(ctx, "read", i, len(content.blocks)), v.Verify(ctx, b.hash)); err != nil {
			return err
		}
	}
	if content.FD >= 0 {
		return v.store.verifyFlat(ctx, hash, content)
	}
	return nil
}
