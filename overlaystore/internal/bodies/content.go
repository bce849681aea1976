package bodies

import (
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"io"
	"math"
	"slices"

	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/progress"
)

// Content is open content: a file, a body in blocks, or a file over such a body.
//
// A file over a body holds the XOR of the content and that body, so it is a hole wherever nothing
// was written. The file alone thus says what has changed: nothing else has to be logged or kept in
// step, and after a power loss each page is either old or new.
type Content struct {
	// FD is the file; -1 if there is none.
	FD int
	// Under is the body in blocks; zero if there is none.
	Under Hash

	store     *Store
	blocks    []block // of Under, by number
	underSize int64
	// size is that of a large body. Other content ends where its file does.
	size    int64
	release func()
}

// Plain returns the content of a file. Closing it closes the file.
func Plain(fd int) *Content { return &Content{FD: fd, size: math.MaxInt64} }

// Over returns the content of a file over the body under, if that is known. Closing it closes the
// file, which stays open after an error.
func (s *Store) Over(fd int, under Hash) (*Content, error) {
	c := Plain(fd)
	if !under.Known() {
		return c, nil
	}
	c.Under, c.store, c.release = under, s, s.Hold(under)
	var err error
	if c.underSize, c.blocks, err = s.readBlocks(under); err != nil {
		c.release()
		return nil, err
	}
	return c, nil
}

// CopyUp makes the empty file fd a writable copy of the first size bytes, and returns it as Over does.
func (c *Content) CopyUp(fd int, size int64) (*Content, error) {
	var err error
	if c.FD < 0 {
		err = unix.Ftruncate(fd, size)
	} else {
		err = Copy(fd, c.FD, size)
	}
	if err != nil {
		return nil, err
	}
	copied := Plain(fd)
	if c.Under.Known() {
		copied.Under, copied.store, copied.blocks, copied.underSize = c.Under, c.store, c.blocks, c.underSize
		copied.release = c.store.Hold(c.Under)
	}
	return copied, nil
}

// Close closes the file, and lets the body be collected.
func (c *Content) Close() error {
	if c.release != nil {
		c.release()
	}
	if c.FD < 0 {
		return nil
	}
	return unix.Close(c.FD)
}

// Clips reports whether content of this size ends before its body does. It must then not grow: the
// end of the body would show again.
func (c *Content) Clips(size int64) bool { return size < c.underSize }

// blocksIn returns the blocks that have bytes from start up to end.
func (c *Content) blocksIn(start, end int64) []block {
	first, _ := slices.BinarySearchFunc(c.blocks, start+1, func(b block, at int64) int { return cmp.Compare(b.end(), at) })
	last, _ := slices.BinarySearchFunc(c.blocks, end, func(b block, at int64) int { return cmp.Compare(b.start(), at) })
	return c.blocks[first:max(first, last)]
}

// mixIn XORs the body's bytes at an offset into data.
func (c *Content) mixIn(data []byte, offset int64) error {
	end := offset + int64(len(data))
	chunk := chunks.Get().(*[chunkSize]byte)
	defer chunks.Put(chunk)
	for _, b := range c.blocksIn(offset, end) {
		start := max(offset, b.start())
		part := data[start-offset : min(end, b.end())-offset]
		if err := c.store.readPart(b.hash, chunk[:len(part)], start-b.start()); err != nil {
			return err
		}
		subtle.XORBytes(part, part, chunk[:len(part)])
	}
	return nil
}

// ReadAt implements io.ReaderAt.
func (c *Content) ReadAt(buffer []byte, offset int64) (count int, err error) {
	count = int(min(int64(len(buffer)), max(c.size-offset, 0)))
	if c.FD >= 0 {
		count, err = FD(c.FD).ReadAt(buffer[:count], offset)
	} else {
		clear(buffer[:count])
	}
	if len(c.blocks) > 0 {
		if err := c.mixIn(buffer[:count], offset); err != nil {
			return 0, err
		}
	}
	if err == nil && count < len(buffer) {
		err = io.EOF
	}
	return count, err
}

// WriteAt implements io.WriterAt, for content that has a file.
func (c *Content) WriteAt(data []byte, offset int64) (int, error) {
	if len(c.blocksIn(offset, offset+int64(len(data)))) > 0 {
		data = slices.Clone(data)
		if err := c.mixIn(data, offset); err != nil {
			return 0, err
		}
	}
	return FD(c.FD).WriteAt(data, offset)
}

// Allocate does what fallocate does, for content that has a file.
func (c *Content) Allocate(mode uint32, offset, length int64) error {
	if mode&(unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_ZERO_RANGE) == 0 {
		return unix.Fallocate(c.FD, mode, offset, length)
	}
	// A hole in the file would show the body, so zeros are written where that has blocks.
	end, zeros := offset+length, make([]byte, blockSize)
	for _, b := range c.blocksIn(offset, end) {
		if offset < b.start() {
			if err := unix.Fallocate(c.FD, mode, offset, b.start()-offset); err != nil {
				return err
			}
			offset = b.start()
		}
		count, err := c.WriteAt(zeros[:min(end, b.end())-offset], offset)
		if offset += int64(count); err != nil || offset == end {
			return err
		}
	}
	return unix.Fallocate(c.FD, mode, offset, end-offset)
}

// Allocated returns about how many bytes of the content are not holes.
func (c *Content) Allocated() (total int64, err error) {
	for _, b := range c.blocks {
		total += (b.length + pageSize - 1) / pageSize * pageSize
	}
	if c.FD < 0 {
		return total, nil
	}
	var stat unix.Stat_t
	err = unix.Fstat(c.FD, &stat)
	return total + stat.Blocks*512, err
}

// NextData is lseek's SEEK_DATA, for content of the given size.
func (c *Content) NextData(offset, size int64) (int64, error) {
	next := size
	if blocks := c.blocksIn(offset, size); len(blocks) > 0 {
		next = max(offset, blocks[0].start())
	}
	if c.FD >= 0 {
		if start, err := unix.Seek(c.FD, offset, unix.SEEK_DATA); err == nil {
			next = min(next, start)
		} else if !errors.Is(err, unix.ENXIO) {
			return 0, err
		}
	}
	if next >= size {
		return 0, unix.ENXIO
	}
	return next, nil
}

// NextHole is lseek's SEEK_HOLE, for content of the given size.
func (c *Content) NextHole(offset, size int64) (_ int64, err error) {
	for offset < size {
		if c.FD >= 0 {
			if offset, err = unix.Seek(c.FD, offset, unix.SEEK_HOLE); err != nil {
				return 0, err
			}
		}
		blocks := c.blocksIn(offset, offset+1)
		if len(blocks) == 0 {
			break
		}
		offset = (blocks[0].end() + pageSize - 1) / pageSize * pageSize
	}
	return min(offset, size), nil
}

// readFull fills buffer, or fails with ErrShrunk.
func (c *Content) readFull(buffer []byte, offset int64) error {
	_, err := c.ReadAt(buffer, offset)
	if errors.Is(err, io.EOF) {
		return ErrShrunk
	}
	return err
}

// withWhole lends use the first size bytes, which must be few.
func (c *Content) withWhole(size int64, use func([]byte) error) error {
	chunk := chunks.Get().(*[chunkSize]byte)
	defer chunks.Put(chunk)
	content := slices.Grow(chunk[:0], int(size))[:size]
	if err := c.readFull(content, 0); err != nil {
		return err
	}
	return use(content)
}

// changedBlocks returns the numbers of the blocks, up to size, that may differ from those of Under.
func (c *Content) changedBlocks(size int64) (numbers []int64, err error) {
	if cut := c.blocksIn(size, size+1); len(cut) > 0 && cut[0].start() < size {
		numbers = append(numbers, cut[0].number)
	}
	if c.FD >= 0 {
		err = FD(c.FD).eachExtent(size, func(start, end int64) error {
			for number := start / blockSize; number*blockSize < end; number++ {
				numbers = append(numbers, number)
			}
			return nil
		})
	}
	slices.Sort(numbers)
	return slices.Compact(numbers), err
}

// index returns the index of the first size bytes. It reads only the changed blocks.
func (c *Content) index(ctx context.Context, size int64, keep keeper) ([]byte, error) {
	changed, err := c.changedBlocks(size)
	if err != nil {
		return nil, err
	}
	var blocks []block
	buffer, next := make([]byte, blockSize), int64(0)
	for i, number := range changed {
		start := number * blockSize
		content := buffer[:min(blockSize, size-start)]
		if err := cmp.Or(advance(ctx, "read", i, len(changed)), c.readFull(content, start)); err != nil {
			return nil, err
		}
		if blocks, err = appendBlock(append(blocks, c.blocksIn(next, start)...), number, content, keep); err != nil {
			return nil, err
		}
		next = start + blockSize
	}
	// A file that was cut short looks like one that ends in a hole.
	if err := c.readFull(buffer[:1], size-1); err != nil {
		return nil, err
	}
	if next < size {
		blocks = append(blocks, c.blocksIn(next, size)...)
	}
	return encodeIndex(size, blocks, keep)
}

// advance reports in MiB how far a step has got through a file's blocks, and says whether to stop.
func advance(ctx context.Context, step string, done, total int) error {
	const blocksPerMiB = 1 << 20 / blockSize
	if done > 0 && done%blocksPerMiB == 0 {
		progress.Report(ctx, step, done/blocksPerMiB, total/blocksPerMiB)
	}
	return ctx.Err()
}
