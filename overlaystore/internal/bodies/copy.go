package bodies

import (
	"crypto/sha256"
	"errors"
	"io"
	"sync"

	"golang.org/x/sys/unix"
)

const chunkSize = 256 << 10

var chunks = sync.Pool{New: func() any { return new([chunkSize]byte) }}

// FD reads and writes a descriptor at offsets. It does not own the descriptor.
type FD int

// ReadAt implements io.ReaderAt.
func (fd FD) ReadAt(buffer []byte, offset int64) (done int, err error) {
	for done < len(buffer) {
		count, err := unix.Pread(int(fd), buffer[done:], offset+int64(done))
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return done, err
		case count == 0:
			return done, io.EOF
		default:
			done += count
		}
	}
	return done, nil
}

// WriteAt implements io.WriterAt.
func (fd FD) WriteAt(data []byte, offset int64) (done int, err error) {
	for done < len(data) {
		count, err := unix.Pwrite(int(fd), data[done:], offset+int64(done))
		if err != nil && !errors.Is(err, unix.EINTR) {
			return done, err
		}
		done += max(count, 0)
	}
	return done, nil
}

// Sum hashes the first size bytes of a file, or all of it if it is shorter.
func Sum(fd int, size int64) (Hash, error) {
	chunk := chunks.Get().(*[chunkSize]byte)
	defer chunks.Put(chunk)
	sum := sha256.New()
	_, err := io.CopyBuffer(sum, io.NewSectionReader(FD(fd), 0, size), chunk[:])
	return Hash(sum.Sum(nil)), err
}

// Copy gives the empty file to the first size bytes of from. It shares blocks where the filesystem
// can, and keeps holes.
func Copy(to, from int, size int64) error {
	if size <= chunkSize {
		return copyRange(to, from, 0, size)
	}
	if unix.IoctlFileClone(to, from) == nil {
		return unix.Ftruncate(to, size)
	}
	for offset := int64(0); offset < size; {
		start, err := unix.Seek(from, offset, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			break
		}
		if err != nil {
			return err
		}
		if offset, err = unix.Seek(from, start, unix.SEEK_HOLE); err != nil {
			return err
		}
		if err := copyRange(to, from, start, min(offset, size)); err != nil {
			return err
		}
	}
	return unix.Ftruncate(to, size)
}

func copyRange(to, from int, start, end int64) error {
	for start < end {
		source, target := start, start
		count, err := unix.CopyFileRange(from, &source, to, &target, int(min(end-start, 1<<30)), 0)
		if err != nil || count == 0 {
			break // not between these filesystems; a lasting error shows again below
		}
		start += int64(count)
	}
	if start >= end {
		return nil
	}
	chunk := chunks.Get().(*[chunkSize]byte)
	defer chunks.Put(chunk)
	count, err := io.CopyBuffer(io.NewOffsetWriter(FD(to), start), io.NewSectionReader(FD(from), start, end-start), chunk[:])
	if err == nil && start+count < end {
		return ErrShrunk
	}
	return err
}

// ErrShrunk is a file that ended before all of it was copied.
var ErrShrunk = errors.New("the file is shorter than expected")
