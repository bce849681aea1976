// Package realtree reaches the files of a workspace through one directory descriptor. No path is
// resolved through a symbolic link, so none leads out of the workspace, but for those of the roots
// that it is told to reach. Errors are bare errnos.
package realtree

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/relpath"
)

// TempPrefix starts the name of everything that a commit builds or sets aside. It goes on with an ID
// of TempIDLength characters, a dash and a number.
const (
	TempPrefix   = ".stagefs-tmp-"
	TempIDLength = 10
)

// IsTemp reports whether a name is one of a commit's. Views leave these out.
func IsTemp(name string) bool {
	rest, prefixed := strings.CutPrefix(name, TempPrefix)
	return prefixed && len(rest) > TempIDLength+1 && rest[TempIDLength] == '-' && strings.Trim(rest[TempIDLength+1:], "0123456789") == ""
}

// Tree is an open workspace.
type Tree struct {
	path string
	fd   int
	// roots is nil until Reach, and fenced until Fence.
	roots  atomic.Pointer[[]Root]
	fenced relpath.Set
}

// Open opens the directory at path.
func Open(path string) (*Tree, error) {
	fd, err := openTop(path)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return &Tree{path: path, fd: fd}, nil
}

func openTop(path string) (int, error) {
	return unix.Open(path, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
}

// Close releases the descriptor.
func (t *Tree) Close() error { return unix.Close(t.fd) }

// Follow moves to the directory that is at the workspace's path now, and reports whether that is
// another one, as after the project was deleted and cloned again.
func (t *Tree) Follow() bool {
	var held, current unix.Stat_t
	if unix.Fstat(t.fd, &held) != nil || unix.Stat(t.path, &current) != nil ||
		held.Ino == current.Ino && held.Dev == current.Dev {
		return false
	}
	fd, err := openTop(t.path)
	if err != nil {
		return false
	}
	defer Release(fd)
	return unix.Dup3(fd, t.fd, unix.O_CLOEXEC) == nil
}

// Release closes a descriptor through which nothing was written.
func Release(fd int) { _ = unix.Close(fd) }

// Absent reports whether err means that nothing is at a path.
func Absent(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)
}

// OpenAt opens path with the given flags, however long it is.
func (t *Tree) OpenAt(path string, flags int, mode uint32) (int, error) {
	switch {
	case relpath.Outside(path):
		absolute, err := t.locate(path)
		if err != nil {
			return -1, err
		}
		return openAbsolute(absolute, flags, mode)
	case t.fenced != nil:
		return t.openFenced(path, flags, mode)
	}
	return openLong(t.fd, path, flags, mode, 0)
}

// openLong takes more flags for openat2 in resolve.
func openLong(dir int, path string, flags int, mode uint32, resolve uint64) (int, error) {
	for len(path) >= unix.PathMax {
		cut := strings.LastIndexByte(path[:unix.PathMax-1], '/')
		if cut < 0 {
			break
		}
		next, err := openBeneath(dir, path[:cut], unix.O_PATH|unix.O_DIRECTORY, 0, resolve)
		if err != nil {
			return -1, err
		}
		defer Release(next)
		dir, path = next, path[cut+1:]
	}
	return openBeneath(dir, path, flags, mode, resolve)
}

func openBeneath(dir int, path string, flags int, mode uint32, resolve uint64) (int, error) {
	how := unix.OpenHow{
		Flags:   uint64(flags | unix.O_CLOEXEC),
		Mode:    uint64(mode),
		Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS | resolve,
	}
	for {
		fd, err := unix.Openat2(dir, path, &how)
		if !errors.Is(err, unix.EINTR) {
			return fd, err
		}
	}
}

// At calls use with the directory that holds path, and the last name.
func (t *Tree) At(path string, use func(dir int, name string) error) error {
	if relpath.Outside(path) {
		return t.atOutside(path, use)
	}
	parent, name := relpath.Split(path)
	if parent == relpath.Top {
		return use(t.fd, name)
	}
	dir, err := t.OpenAt(parent, unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer Release(dir)
	return use(dir, name)
}

// ProcPath names an entry of an open directory, for the calls that take no descriptor.
func ProcPath(dir int, name string) string {
	return "/proc/self/fd/" + strconv.Itoa(dir) + "/" + name
}

// OpenRegular opens a regular file for reading. Anything else is ESTALE, and a FIFO does not block.
func (t *Tree) OpenRegular(path string) (int, Stat, error) {
	fd, err := t.OpenAt(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		return -1, Stat{}, err
	}
	stat, err := Fstat(fd)
	if err == nil && stat.Mode&unix.S_IFMT != unix.S_IFREG {
		err = unix.ESTALE
	}
	if err != nil {
		Release(fd)
		return -1, Stat{}, err
	}
	return fd, stat, nil
}

// Readlink returns the target of a symbolic link.
func (t *Tree) Readlink(path string) (target string, err error) {
	err = t.At(path, func(dir int, name string) error {
		var buffer [unix.PathMax]byte
		size, err := unix.Readlinkat(dir, name, buffer[:])
		target = string(buffer[:max(size, 0)])
		return err
	})
	return target, err
}

// Xattrs returns the extended attributes that travel with a file. Security labels do not: a new
// file gets its own.
func (t *Tree) Xattrs(path string) map[string]string {
	var found map[string]string
	_ = t.At(path, func(dir int, name string) error {
		file := ProcPath(dir, name)
		if size, err := unix.Llistxattr(file, nil); size <= 0 {
			return err
		}
		const limit = 64 << 10
		buffer := make([]byte, limit)
		size, err := unix.Llistxattr(file, buffer)
		if err != nil {
			return err
		}
		found = map[string]string{}
		for key := range strings.SplitSeq(string(buffer[:size]), "\x00") {
			if key == "" || strings.HasPrefix(key, "security.") && key != "security.capability" {
				continue
			}
			if size, err := unix.Lgetxattr(file, key, buffer); err == nil {
				found[key] = string(buffer[:size])
			}
		}
		return nil
	})
	return found
}
