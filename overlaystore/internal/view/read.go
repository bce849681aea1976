package view

import (
	"errors"
	"io"

	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/fdcache"
	"stagefs/overlaystore/internal/realtree"
)

// open returns the descriptor of a regular file's content, which the caller must release.
func (v *View) open(n *node) (*fdcache.File, error) {
	if n.Borrowed {
		return v.openFollowed(n)
	}
	if n.file.Acquire() {
		return n.file, nil
	}
	content, err := v.openOwn(n)
	if err != nil {
		return nil, err
	}
	n.file = v.Files.AddContent(content)
	return n.file, nil
}

func (v *View) openOwn(n *node) (*bodies.Content, error) {
	if n.Work == 0 {
		return v.Bodies.Open(n.Body)
	}
	path := v.Manifest.Path(v.WorkFile(n.Work))
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.ENOENT) {
		return nil, &bodies.DamageError{Path: path, Missing: true}
	} else if err != nil {
		return nil, err
	}
	content, err := v.Bodies.Over(fd, n.Under)
	if err != nil {
		_ = unix.Close(fd)
	}
	return content, err
}

// openSource opens the real file of a borrowed node, or fails with ESTALE if that has gone.
func (v *View) openSource(n *node) (*fdcache.File, error) {
	fd, stat, err := v.Real.OpenRegular(n.source())
	// A file that was only moved or chmodded has nothing but its origin, whatever is there now.
	if err == nil && !n.is(stat) && (!n.staged || n.Soft) {
		realtree.Release(fd)
		err = unix.ESTALE
	}
	if realtree.Absent(err) {
		err = unix.ESTALE
	}
	if err != nil {
		return nil, err
	}
	n.file = v.Files.Add(fd)
	v.follow(n, stat, false)
	return n.file, nil
}

// openFollowed opens a borrowed node and brings it up to date, ahead of the watcher if need be.
func (v *View) openFollowed(n *node) (*fdcache.File, error) {
	if n.file.Acquire() {
		file := n.file
		if v.isFixed(n.Seen) {
			return file, nil
		}
		// A file that was replaced keeps its old attributes until its node goes.
		if stat, err := realtree.Fstat(file.FD); err == nil && (stat.Nlink > 0 || stat.Size != n.Size) {
			v.follow(n, stat, false)
		}
		return file, nil
	}
	file, err := v.openSource(n)
	if errors.Is(err, unix.ESTALE) && v.mirrors(n) {
		v.refresh(n.parent(), n.name(), false)
	}
	return file, err
}

func (v *View) regular(id uint64) (*node, error) {
	n, err := v.node(id)
	switch {
	case err != nil:
		return nil, err
	case n.dir != nil:
		return nil, unix.EISDIR
	case !n.IsRegular():
		return nil, unix.EINVAL
	}
	return n, nil
}

// openForReading also returns the size, and notes the session's first read of a real file.
func (a Access) openForReading(id uint64) (_ *fdcache.File, size int64, _ error) {
	v := a.v
	v.mu.Lock()
	n, err := v.regular(id)
	if err != nil {
		v.mu.Unlock()
		return nil, 0, err
	}
	before := n.Size
	file, err := v.open(n)
	if n.cached, v.kernelHasPages = true, true; err == nil && v.mirrors(n) {
		path := n.source()
		if first, noted := v.reads[path]; !noted || first.Presumed {
			v.reads[path] = versionOf(n.Seen)
		}
	}
	size = n.Size
	v.unlock()
	if size != before {
		v.dropAttributes(id) // or the kernel would clip this read to the old size
	}
	return file, size, err
}

// Read fills buffer from an offset. It reads less only at the end of the file.
func (a Access) Read(id uint64, buffer []byte, offset int64) (int, error) {
	content, size := a.fixedContent(id)
	if content == nil {
		file, fileSize, err := a.openForReading(id)
		if err != nil {
			return 0, err
		}
		defer file.Release()
		content, size = file, fileSize
	}
	count, err := content.ReadAt(buffer[:min(int64(len(buffer)), max(size-offset, 0))], offset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	if text, past := a.addendumOf(id), offset+int64(count)-size; err == nil && past >= 0 && past < int64(len(text)) {
		count += copy(buffer[count:], text[past:])
	}
	return count, err
}

// fixedContent returns nil unless a node borrows a file that never changes. Opening that would copy it.
func (a Access) fixedContent(id uint64) (content io.ReaderAt, size int64) {
	v := a.v
	if v.Real.Since() == 0 {
		return nil, 0 // the real tree has no such file, and its reads need not take the lock twice
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	n, err := v.regular(id)
	if err != nil || !n.Borrowed {
		return nil, 0
	}
	n.cached, v.kernelHasPages = true, true
	return v.Real.Fixed(n.Seen.Ino), n.Size
}

// FindData returns the next offset that has data or, with hole set, none.
func (a Access) FindData(id uint64, offset int64, hole bool) (int64, error) {
	if content, size := a.fixedContent(id); content != nil && offset < size {
		if hole {
			return size + int64(len(a.addendumOf(id))), nil
		}
		return offset, nil
	}
	file, size, err := a.openForReading(id)
	if err != nil {
		return 0, err
	}
	defer file.Release()
	end := size + int64(len(a.addendumOf(id)))
	switch {
	case offset >= end:
		return 0, unix.ENXIO
	case end > size && hole:
		return end, nil
	case end > size:
		return offset, nil
	}
	if hole {
		return file.NextHole(offset, size)
	}
	return file.NextData(offset, size)
}
