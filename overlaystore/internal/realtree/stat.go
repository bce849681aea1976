package realtree

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/relpath"
)

// Identity tells one version of a real file from another without reading it.
type Identity struct {
	Ino                uint64
	Size, Mtime, Ctime int64
}

// Stat describes a real file. Times are nanoseconds since 1970; the zero Stat is no file.
type Stat struct {
	Identity
	Dev, Rdev             uint64
	Blocks, Atime, Birth  int64
	Mode, Nlink, UID, GID uint32
	// Shown is set only for a file whose content can never change, which no real file is. It is the
	// mtime to show, and unlike the Identity it may move.
	Shown int64
}

// Exists reports whether there is a file.
func (s Stat) Exists() bool { return s.Mode != 0 }

// IsDir reports whether it is a directory.
func (s Stat) IsDir() bool { return s.Mode&unix.S_IFMT == unix.S_IFDIR }

// IsHardLinked reports whether it is a file with several names.
func (s Stat) IsHardLinked() bool { return s.Nlink > 1 && !s.IsDir() }

// Nanoseconds converts a time, and clamps it to the years that an int64 can hold.
func Nanoseconds(seconds int64, nanoseconds uint32) int64 {
	const limit = 9_223_372_035
	return min(max(seconds, -limit), limit)*1e9 + int64(nanoseconds)
}

func statAt(dir int, name string, flags int) (Stat, error) {
	var x unix.Statx_t
	err := unix.Statx(dir, name, flags|unix.AT_SYMLINK_NOFOLLOW|unix.AT_NO_AUTOMOUNT,
		unix.STATX_BASIC_STATS|unix.STATX_BTIME, &x)
	if err != nil {
		return Stat{}, err
	}
	stat := Stat{
		Identity: Identity{
			Ino: x.Ino, Size: int64(x.Size),
			Mtime: Nanoseconds(x.Mtime.Sec, x.Mtime.Nsec), Ctime: Nanoseconds(x.Ctime.Sec, x.Ctime.Nsec),
		},
		Dev: unix.Mkdev(x.Dev_major, x.Dev_minor), Rdev: unix.Mkdev(x.Rdev_major, x.Rdev_minor),
		Blocks: int64(x.Blocks), Atime: Nanoseconds(x.Atime.Sec, x.Atime.Nsec),
		Mode: uint32(x.Mode), Nlink: x.Nlink, UID: x.Uid, GID: x.Gid,
	}
	if x.Mask&unix.STATX_BTIME != 0 {
		stat.Birth = Nanoseconds(x.Btime.Sec, x.Btime.Nsec)
	}
	return stat, nil
}

// Fstat describes an open file.
func Fstat(fd int) (Stat, error) { return statAt(fd, "", unix.AT_EMPTY_PATH) }

// Lstat describes path. Where nothing is there it returns the zero Stat, and no error.
func (t *Tree) Lstat(path string) (stat Stat, err error) {
	err = t.At(path, func(dir int, name string) (err error) {
		stat, err = t.statEntry(dir, name)
		return err
	})
	if Absent(err) {
		return Stat{}, nil
	}
	return stat, err
}

// Entry is a name in a real directory.
type Entry struct {
	Name string
	Stat
}

// OpenDir opens a directory for Entries.
func (t *Tree) OpenDir(path string) (int, error) {
	return t.OpenAt(path, unix.O_RDONLY|unix.O_DIRECTORY, 0)
}

// Entries lists an open directory, sorted by name.
func (t *Tree) Entries(dir int) ([]Entry, error) {
	var names []string
	var buffer [16 << 10]byte
	for {
		size, err := unix.Getdents(dir, buffer[:])
		if err != nil {
			return nil, err
		}
		if size == 0 {
			break
		}
		_, _, names = unix.ParseDirent(buffer[:size], -1, names)
	}
	slices.Sort(names)
	entries := make([]Entry, 0, len(names))
	for _, name := range names {
		stat, err := t.statEntry(dir, name)
		switch {
		case err == nil:
			entries = append(entries, Entry{name, stat})
		case errors.Is(err, unix.ENOTCONN): // a dead mount must not hide its neighbours
		case !Absent(err):
			return nil, err
		}
	}
	return entries, nil
}

// List lists the directory at path, sorted by name.
func (t *Tree) List(path string) ([]Entry, error) {
	dir, err := t.OpenDir(path)
	if err != nil {
		return nil, err
	}
	defer Release(dir)
	return t.Entries(dir)
}

// ErrSkip is what a visitor returns to keep Walk out of a directory.
var ErrSkip = errors.New("skip this directory")

// Walk visits path and all that lies below it, parents first.
func (t *Tree) Walk(path string, visit func(path string, stat Stat) error) error {
	return Walk(t, path, visit)
}

// Lister is what Walk needs of a tree.
type Lister interface {
	Lstat(path string) (Stat, error)
	List(path string) ([]Entry, error)
}

// Walk is Tree.Walk for any tree.
func Walk(t Lister, path string, visit func(path string, stat Stat) error) error {
	stat, err := t.Lstat(path)
	if err != nil || !stat.Exists() {
		return err
	}
	return walk(t, path, stat, visit)
}

func walk(t Lister, path string, stat Stat, visit func(string, Stat) error) error {
	err := visit(path, stat)
	if errors.Is(err, ErrSkip) {
		return nil
	}
	if err != nil || !stat.IsDir() {
		return err
	}
	entries, err := t.List(path)
	if Absent(err) {
		return nil
	}
	for i := 0; err == nil && i < len(entries); i++ {
		err = walk(t, relpath.Join(path, entries[i].Name), entries[i].Stat, visit)
	}
	return err
}

// HardLinks maps the inode number of each file that has several names to those in the tree.
// Directories that cannot be read are left out. A tree with a fence is not searched.
func (t *Tree) HardLinks() map[uint64][]string { return t.HardLinksBelow([]string{relpath.Top}) }

// HardLinksBelow is HardLinks for some directories.
func (t *Tree) HardLinksBelow(tops []string) map[uint64][]string {
	links := map[uint64][]string{}
	if t.fenced != nil {
		return links
	}
	var search func(dir string)
	search = func(dir string) {
		entries, _ := t.List(dir)
		for _, entry := range entries {
			switch path := relpath.Join(dir, entry.Name); {
			case IsTemp(entry.Name):
			case entry.IsDir():
				search(path)
			case entry.Nlink > 1:
				links[entry.Ino] = append(links[entry.Ino], path)
			}
		}
	}
	for _, top := range tops {
		search(top)
	}
	return links
}
