package bodies

import (
	"context"
	"crypto/sha256"
	"io"

	"golang.org/x/sys/unix"
)

// In format 1, a body of any size was one file, named by its SHA-256.

// Convert stores a body of format 1 as this format does, and returns its name. The old file is left
// for a sweep. A body that is small, missing or damaged keeps its name, so that fsck still finds fault.
func (s *Store) Convert(ctx context.Context, old Hash) (Hash, error) {
	fd, err := s.openFile(old.file())
	if isMissing(err) {
		return old, nil
	} else if err != nil {
		return old, err
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil || stat.Size <= MaxWhole {
		return old, err
	}
	if found, err := SumFormat1(fd); err != nil || found.Known() && found != old {
		return old, err
	}
	return s.Adopt(ctx, s.manifest.Path(old.file()), fd, stat.Size, Hash{})
}

// SumFormat1 returns the name that format 1 gave to a file's content, or the zero Hash if the file
// has such holes that reading them would take long.
func SumFormat1(fd int) (Hash, error) {
	const maxHoles = 1 << 30
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil || stat.Size-stat.Blocks*512 > maxHoles {
		return Hash{}, err
	}
	sum := sha256.New()
	_, err := io.Copy(sum, io.NewSectionReader(FD(fd), 0, stat.Size))
	return Hash(sum.Sum(nil)), err
}

// ReadFormat1 returns a body of format 1, checked against its hash.
func (s *Store) ReadFormat1(hash Hash) ([]byte, error) { return s.readSmall(hash) }
