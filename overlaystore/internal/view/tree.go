package view

import (
	"context"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/relpath"
)

// Info is a file as package fs describes it.
type Info struct {
	name        string
	mode        uint32
	size, mtime int64
}

// InfoOf describes a file by its st_mode, its size, and its mtime in nanoseconds.
func InfoOf(path string, mode uint32, size, mtime int64) Info {
	_, name := relpath.Split(path)
	return Info{name, mode, size, mtime}
}

// Name implements fs.FileInfo.
func (i Info) Name() string { return i.name }

// Size implements fs.FileInfo.
func (i Info) Size() int64 { return i.size }

// Mode implements fs.FileInfo.
func (i Info) Mode() fs.FileMode { return layer.FileMode(i.mode) }

// ModTime implements fs.FileInfo.
func (i Info) ModTime() time.Time { return time.Unix(0, i.mtime) }

// IsDir implements fs.FileInfo.
func (i Info) IsDir() bool { return i.Mode().IsDir() }

// Sys implements fs.FileInfo.
func (Info) Sys() any { return nil }

// Reader reads an open file.
type Reader struct {
	*io.SectionReader
	content *bodies.Content
	close   func()
}

// NewReader reads the first size bytes of content, and calls release once when it is closed.
func NewReader(content *bodies.Content, size int64, release func()) *Reader {
	return &Reader{io.NewSectionReader(content, 0, size), content, sync.OnceFunc(release)}
}

// Fingerprint returns the name that the content has as a body. It does not read holes.
func (r *Reader) Fingerprint(ctx context.Context) (string, error) {
	hash, err := r.content.Sum(ctx, r.Size())
	return hash.String(), err
}

// Holes returns about how many bytes of the content take no space.
func (r *Reader) Holes() (int64, error) {
	allocated, err := r.content.Allocated()
	return max(0, r.Size()-allocated), err
}

// Close implements io.Closer.
func (r *Reader) Close() error {
	r.close()
	return nil
}

// at calls use with the node at a path, and names the path in its error.
func (v *View) at(operation, path string, use func(*node) error) error {
	v.mu.Lock()
	defer v.unlock()
	var err error = unix.ENOENT
	if n := v.walk(v.root, path); n != nil && !v.closed {
		err = use(n)
	}
	if err != nil {
		return &fs.PathError{Op: operation, Path: path, Err: err}
	}
	return nil
}

// Lstat describes a path.
func (v *View) Lstat(path string) (info fs.FileInfo, err error) {
	err = v.at("lstat", path, func(n *node) error {
		info = InfoOf(path, n.Mode, n.Size, n.Mtime)
		return nil
	})
	return info, err
}

// OriginOf returns the real path that a path of the view came from; "" if there is none.
func (v *View) OriginOf(path string) (origin string) {
	_ = v.at("lstat", path, func(n *node) error { // what is not there has none
		origin = n.Origin
		return nil
	})
	return origin
}

// ReadDir lists a directory, sorted by name.
func (v *View) ReadDir(path string) (infos []fs.FileInfo, err error) {
	err = v.at("readdir", path, func(d *node) error {
		if d.dir == nil {
			return unix.ENOTDIR
		}
		if !d.dir.listed || v.volatile(d) {
			v.rescan(d)
		}
		for name, e := range d.dir.entries {
			infos = append(infos, InfoOf(name, e.node.Mode, e.node.Size, e.node.Mtime))
		}
		return d.dir.err
	})
	slices.SortFunc(infos, func(a, b fs.FileInfo) int { return strings.Compare(a.Name(), b.Name()) })
	return infos, err
}

// Readlink returns the target of a symbolic link.
func (v *View) Readlink(path string) (target string, err error) {
	err = v.at("readlink", path, func(n *node) error {
		if target = n.Target; !n.IsSymlink() {
			return unix.EINVAL
		}
		return nil
	})
	return target, err
}

// OpenFile opens a regular file. That does not count as the session having read it.
func (v *View) OpenFile(path string) (reader *Reader, err error) {
	err = v.at("open", path, func(n *node) error {
		if _, err := v.regular(n.ID); err != nil {
			return err
		}
		file, err := v.open(n)
		if err == nil {
			reader = NewReader(file.Content, n.Size, file.Release)
		}
		return err
	})
	return reader, err
}
