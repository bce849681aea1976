package history

import (
	"errors"
	"io/fs"
	"os"
	"path"

	"github.com/go-git/go-billy/v5"
	"github.com/go-git/go-billy/v5/helper/polyfill"

	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// Filesystem presents a directory of a Tree to go-git, read-only.
func Filesystem(dir repo.Dir) billy.Filesystem { return polyfill.New(readOnly{dir}) }

type readOnly struct{ dir repo.Dir }

var (
	_ billy.Basic = readOnly{}
	_ billy.Dir   = readOnly{}
)

func (r readOnly) Open(name string) (billy.File, error) {
	opened, err := r.dir.Tree.Open(r.dir.Sub(name).Path)
	if err != nil {
		return nil, plain(err)
	}
	return file{opened, name}, nil
}

func (r readOnly) OpenFile(name string, flag int, _ fs.FileMode) (billy.File, error) {
	if flag != os.O_RDONLY {
		return nil, billy.ErrReadOnly
	}
	return r.Open(name)
}

func (r readOnly) Stat(name string) (fs.FileInfo, error) {
	info, err := r.dir.Tree.Lstat(r.dir.Sub(name).Path)
	return info, plain(err)
}

func (r readOnly) ReadDir(name string) ([]fs.FileInfo, error) {
	entries, err := r.dir.Tree.ReadDir(r.dir.Sub(name).Path)
	return entries, plain(err)
}

func (readOnly) Join(names ...string) string        { return path.Join(names...) }
func (readOnly) Create(string) (billy.File, error)  { return nil, billy.ErrReadOnly }
func (readOnly) Rename(string, string) error        { return billy.ErrReadOnly }
func (readOnly) Remove(string) error                { return billy.ErrReadOnly }
func (readOnly) MkdirAll(string, fs.FileMode) error { return billy.ErrReadOnly }

// plain unwraps a missing file's error, because go-git tests for it with os.IsNotExist.
func plain(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fs.ErrNotExist
	}
	return err
}

type file struct {
	overlaystore.File
	name string
}

func (f file) Name() string            { return f.name }
func (file) Write([]byte) (int, error) { return 0, billy.ErrReadOnly }
func (file) Truncate(int64) error      { return billy.ErrReadOnly }
func (file) Lock() error               { return nil }
func (file) Unlock() error             { return nil }
