package bodies

import (
	"bytes"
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

// Copy gives the empty file to the first size bytes of from. It shares blocks where the filesystem
// can, and keeps holes.
func Copy(to, from int, size int64) error {
	if size <= chunkSize {
		return copyRange(to, from, 0, size)
	}
	if unix.IoctlFileClone(to, from) == nil {
		return unix.Ftruncate(to, size)
	}
	err := FD(from).eachExtent(size, func(start, end int64) error { return copyRange(to, from, start, end) })
	if err != nil {
		return err
	}
	return unix.Ftruncate(to, size)
}

// eachExtent visits the parts of the first size bytes that are not holes.
func (fd FD) eachExtent(size int64, visit func(start, end int64) error) error {
	for end := int64(0); end < size; {
		start, err := unix.Seek(int(fd), end, unix.SEEK_DATA)
		if err == nil && start < size {
			end, err = unix.Seek(int(fd), start, unix.SEEK_HOLE)
		}
		if errors.Is(err, unix.ENXIO) || start >= size {
			return nil
		}
		if err != nil {
			return err
		}
		if err := visit(start, min(end, size)); err != nil {
			return err
		}
	}
	return nil
}

// pageSize is the smallest hole that filesystems commonly make.
const pageSize = 4096

var zeroPage [pageSize]byte

func isZero(page []byte) bool { return bytes.Equal(page, zeroPage[:len(page)]) }

// writeSparse writes to a part of a file that is a hole, and leaves out the pages of zeros.
func (fd FD) writeSparse(data []byte, offset int64) error {
	start := 0
	for end := 0; end < len(data); end += pageSize {
		if last := end+pageSize >= len(data); !last && isZero(data[end:end+pageSize]) {
			if _, err := fd.WriteAt(data[start:end], offset+int64(start)); err != nil {
				return err
			}
			start = end + pageSize
		}
	}
	_, err := fd.WriteAt(data[start:], offset+int64(start))
	return err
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
