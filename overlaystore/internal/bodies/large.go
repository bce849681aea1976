package bodies

import (
	"context"
	"encoding/binary"
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/manifest"
)

// putLarge stores the blocks and lists that makeIndex keeps, and then the index that it returns.
func (s *Store) putLarge(makeIndex func(keeper) ([]byte, error)) (Hash, error) {
	// The files are logged together, so that another session's fsync does not chase them as they come.
	// Those that were there are logged too, since whoever made them may not have got that far.
	const filesPerBatch = 8192
	var batch manifest.Batch
	defer s.manifest.Append(&batch)
	files := 0
	store := func(hash Hash, file string, content []byte) (Hash, error) {
		if _, err := s.write(hash, file, content); err != nil {
			return Hash{}, err
		}
		batch.Created(file, int64(len(content)))
		if files++; files%filesPerBatch == 0 {
			s.manifest.Append(&batch)
			batch.Reset()
		}
		return hash, nil
	}
	index, err := makeIndex(func(content []byte) (Hash, error) {
		hash := HashOf(content)
		return store(hash, hash.file(), content)
	})
	if err != nil {
		return Hash{}, err
	}
	hash := nameOf(index)
	return store(hash, hash.largeFile(indexSuffix), index)
}

// adoptLarge stores a working file in blocks if the disk has room for a copy of it, and else flat:
// the file that filled the disk must be sealed before it can be discarded.
func (s *Store) adoptLarge(ctx context.Context, path string, content *Content, size int64) (Hash, error) {
	if s.hasRoomFor(content.FD) {
		hash, err := s.PutContent(ctx, content, size)
		if !errors.Is(err, unix.ENOSPC) && !errors.Is(err, unix.EDQUOT) {
			return hash, err
		}
	}
	return s.adoptFlat(ctx, path, content, size)
}

func (s *Store) adoptFlat(ctx context.Context, path string, content *Content, size int64) (Hash, error) {
	hash, err := content.Sum(ctx, size)
	if err != nil {
		return hash, err
	}
	if s.Has(hash) && s.NewVerifier().Verify(ctx, hash) == nil {
		return hash, nil
	}
	if _, err := os.Stat(s.manifest.Path(hash.largeFile(indexSuffix))); err == nil {
		return s.PutContent(ctx, content, size) // which mends it; a flat body would stay behind the index
	}
	if err := ctx.Err(); err != nil {
		return hash, err
	}
	over := append(binary.BigEndian.AppendUint64(nil, uint64(size)), content.Under[:]...)
	if _, err := s.write(hash, hash.largeFile(overSuffix), over); err != nil {
		return hash, err
	}
	if err := s.publish(path, hash.largeFile(flatSuffix), func() bool { return false }); err != nil {
		return hash, err
	}
	s.logCreated(hash.largeFile(overSuffix), int64(len(over)))
	s.logCreated(hash.largeFile(flatSuffix), size)
	return hash, nil
}

// hasRoomFor leaves as much again for the programs that are writing.
func (s *Store) hasRoomFor(fd int) bool {
	var file unix.Stat_t
	var disk unix.Statfs_t
	if unix.Fstat(fd, &file) != nil || unix.Fstatfs(fd, &disk) != nil {
		return true
	}
	return disk.Bavail*uint64(disk.Bsize) > uint64(2*file.Blocks*512+2*MaxWhole)
}
