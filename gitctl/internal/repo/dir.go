package repo

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"stagefs/overlaystore"
)

// Dir is a directory of a Tree. Its methods treat what is missing, or is no regular file, as empty.
type Dir struct {
	Tree overlaystore.Tree
	Path string
}

// Disk returns a directory of the disk.
func Disk(abs string) Dir { return Dir{Tree: DiskTree(abs), Path: "."} }

// Sub returns a directory below d.
func (d Dir) Sub(name string) Dir { return Dir{Tree: d.Tree, Path: filepath.Join(d.Path, name)} }

// Stat returns nil where there is nothing.
func (d Dir) Stat(name string) (fs.FileInfo, error) {
	info, err := d.Tree.Lstat(filepath.Join(d.Path, name))
	if err != nil {
		return nil, unlessMissing(err)
	}
	return info, nil
}

// Has reports whether anything has that name.
func (d Dir) Has(name string) bool {
	info, _ := d.Stat(name)
	return info != nil
}

// HasDir reports whether a directory has that name.
func (d Dir) HasDir(name string) bool {
	info, _ := d.Stat(name)
	return info != nil && info.IsDir()
}

// Names lists d.
func (d Dir) Names() ([]string, error) {
	entries, err := d.Tree.ReadDir(d.Path)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, unlessMissing(err)
}

// Read returns the content of a file.
func (d Dir) Read(name string) (string, error) {
	var content strings.Builder
	err := d.Stream(name, func(file io.Reader) error {
		_, err := io.Copy(&content, file)
		return err
	})
	return content.String(), err
}

// Stream calls use with the content of a file, if there is one.
func (d Dir) Stream(name string, use func(io.Reader) error) error {
	info, err := d.Stat(name)
	if info == nil || !info.Mode().IsRegular() {
		return err
	}
	file, err := d.Tree.Open(filepath.Join(d.Path, name))
	if err != nil {
		return unlessMissing(err)
	}
	return errors.Join(use(file), file.Close())
}

// Pointer reads a one-line file such as "gitdir: PATH", and returns what follows prefix.
func (d Dir) Pointer(name, prefix string) (string, bool) {
	content, err := d.Read(name)
	target, ok := strings.CutPrefix(strings.TrimRight(content, "\r\n"), prefix)
	return target, ok && err == nil && target != ""
}

// Copy copies the named files and directories to the same names below target.
func (d Dir) Copy(target string, names ...string) error {
	for _, name := range names {
		to := filepath.Join(target, name)
		if !d.HasDir(name) {
			if err := d.Stream(name, func(file io.Reader) error { return WriteFile(to, file, 0o600) }); err != nil {
				return err
			}
			continue
		}
		children, err := d.Sub(name).Names()
		if err != nil {
			return err
		}
		if err := d.Sub(name).Copy(to, children...); err != nil {
			return err
		}
	}
	return nil
}

// WriteFile creates or replaces a file, and makes the directories above it.
func WriteFile(path string, content io.Reader, mode fs.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

// Publish syncs a file, renames it to target, and syncs the directory.
func Publish(file, target string) error {
	if err := syncPath(file); err != nil {
		return err
	}
	if err := os.Rename(file, target); err != nil {
		return err
	}
	return syncPath(filepath.Dir(target))
}

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ELOOP) {
		return nil
	}
	return err
}

// DiskTree is a directory of the disk as a Tree. Unlike a view, it follows links above a path's
// last component, as git does inside a git directory.
type DiskTree string

var _ overlaystore.Tree = DiskTree("")

// Lstat implements overlaystore.Tree.
func (t DiskTree) Lstat(path string) (fs.FileInfo, error) {
	return os.Lstat(filepath.Join(string(t), path))
}

// Open implements overlaystore.Tree.
func (t DiskTree) Open(path string) (overlaystore.File, error) {
	return os.Open(filepath.Join(string(t), path))
}

// Readlink implements overlaystore.Tree.
func (t DiskTree) Readlink(path string) (string, error) {
	return os.Readlink(filepath.Join(string(t), path))
}

// ReadDir implements overlaystore.Tree.
func (t DiskTree) ReadDir(path string) ([]fs.FileInfo, error) {
	entries, err := os.ReadDir(filepath.Join(string(t), path))
	infos := make([]fs.FileInfo, 0, len(entries))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			infos = append(infos, info)
		} else if unlessMissing(err) != nil {
			return nil, err
		}
	}
	return infos, err
}
