package ground

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/lower"
	"stagefs/overlaystore/internal/realtree"
	"stagefs/overlaystore/internal/relpath"
)

// place is a path in a real tree. The zero place is nowhere.
type place struct {
	tree *realtree.Tree
	path string
}

func (p place) join(name string) place {
	if p.tree == nil {
		return p
	}
	return place{p.tree, relpath.Join(p.path, name)}
}

// lstat takes what cannot be looked at for missing: the commit's files must show all the same.
func (p place) lstat() (stat realtree.Stat) {
	if p.tree != nil {
		stat, _ = p.tree.Lstat(p.path)
	}
	return stat
}

func (p place) list() (entries []realtree.Entry) {
	if p.tree != nil {
		entries, _ = p.tree.List(p.path)
	}
	return entries
}

// dir is a directory that shows only some of the real one under it.
type dir struct {
	path   string
	parent *dir
	real   place
	files  map[string]*fixed
	dirs   map[string]*dir
	// untracked has the real directories in it that the layout lacks and that do not show whole. One
	// of those shows if something in it does.
	untracked   map[string]*dir
	isUntracked bool
	// searched says that holdsShown is known.
	searched, holdsShown bool

	// id is 0 until the directory is watched.
	id uint64
	// watch is on the real directory with the inode number realIno; 0 if there is none.
	watch    int
	realIno  uint64
	visitors map[lower.Visitor]bool
}

func (d *dir) newChild(name string) *dir {
	return &dir{path: relpath.Join(d.path, name), parent: d, real: d.real.join(name)}
}

// found is what a path leads to. At most one field is set.
type found struct {
	file *fixed
	dir  *dir
	// real is where to look for a path that shows as the real tree has it.
	real place
}

func (g *Ground) find(path string) found {
	g.mu.Lock()
	defer g.mu.Unlock()
	d := g.dirs[relpath.Top]
	for rest := path; rest != relpath.Top; {
		name, below, deeper := strings.Cut(rest, "/")
		var next found
		if next.file, next.dir = d.files[name], d.dirs[name]; next == (found{}) {
			next = g.judge(d, name, d.real.join(name).lstat())
		}
		switch {
		case !deeper:
			return next
		case next.dir == nil:
			return found{real: next.real.join(below)}
		}
		d, rest = next.dir, below
	}
	return found{dir: d}
}

// judge says what shows of a real file or directory in d that the layout lacks.
func (g *Ground) judge(d *dir, name string, stat realtree.Stat) found {
	path := relpath.Join(d.path, name)
	switch {
	case !stat.Exists() || realtree.IsTemp(name):
		return found{}
	case g.source.Shows(path, stat.IsDir()):
		return found{real: d.real.join(name)}
	case !stat.IsDir() || relpath.InGit(path):
		return found{}
	}
	inner := d.untracked[name]
	if inner == nil {
		if d.untracked == nil {
			d.untracked = map[string]*dir{}
		}
		inner = d.newChild(name)
		inner.isUntracked, d.untracked[name] = true, inner
	}
	if !g.search(inner) {
		return found{}
	}
	return found{dir: inner}
}

// search reports whether anything shows in an untracked directory. Nothing does in another repository.
func (g *Ground) search(d *dir) bool {
	if !d.searched || d.watch == 0 {
		g.watch(d)
		d.searched = true
		d.holdsShown = !d.real.join(".git").lstat().Exists() && slices.ContainsFunc(d.real.list(), func(entry realtree.Entry) bool {
			return g.judge(d, entry.Name, entry.Stat) != found{}
		})
	}
	return d.holdsShown
}

// ownStat describes a file or directory of the layout.
func (g *Ground) ownStat(ino uint64, mode uint32) realtree.Stat {
	since := g.layout.Since
	return realtree.Stat{
		Identity: realtree.Identity{Ino: ino, Mtime: since, Ctime: since},
		Dev:      g.top.Dev, Atime: since, Mode: mode, Nlink: 1, UID: owner.uid, GID: owner.gid,
	}
}

var owner = struct{ uid, gid uint32 }{uint32(os.Getuid()), uint32(os.Getgid())}

// dirStat has a link count of 1, which tells programs that it does not count the subdirectories.
func (g *Ground) dirStat(d *dir) realtree.Stat {
	const size, sectors = 4096, 8
	stat := g.ownStat(inoOf(d.path+"/"), unix.S_IFDIR|0o777&^g.layout.Umask)
	stat.Size, stat.Blocks = size, sectors
	if d.parent == nil {
		stat.Ino, stat.Mode, stat.UID, stat.GID = g.top.Ino, g.top.Mode, g.top.UID, g.top.GID
	}
	return stat
}

// Lstat implements lower.Files.
func (g *Ground) Lstat(path string) (realtree.Stat, error) {
	switch at := g.find(path); {
	case at.file != nil:
		_, name := relpath.Split(path)
		return at.file.stat(at.file.dir.real.join(name).lstat()), nil
	case at.dir != nil:
		return g.dirStat(at.dir), nil
	case at.real.tree != nil:
		return at.real.tree.Lstat(at.real.path)
	}
	return realtree.Stat{}, nil
}

// List implements lower.Files.
func (g *Ground) List(path string) ([]realtree.Entry, error) {
	switch at := g.find(path); {
	case at.dir != nil:
		return g.list(at.dir), nil
	case at.real.tree != nil:
		return at.real.tree.List(at.real.path)
	case at.file != nil:
		return nil, unix.ENOTDIR
	}
	return nil, unix.ENOENT
}

func (g *Ground) list(d *dir) []realtree.Entry {
	real := d.real.list()
	g.mu.Lock()
	entries := make([]realtree.Entry, 0, len(d.files)+len(d.dirs))
	files := make(map[string]*fixed, len(d.files))
	for name, file := range d.files {
		files[name] = file
	}
	for name, inner := range d.dirs {
		entries = append(entries, realtree.Entry{Name: name, Stat: g.dirStat(inner)})
	}
	for _, entry := range real {
		if files[entry.Name] != nil || d.dirs[entry.Name] != nil {
			continue
		}
		if at := g.judge(d, entry.Name, entry.Stat); at.dir != nil {
			entries = append(entries, realtree.Entry{Name: entry.Name, Stat: g.dirStat(at.dir)})
		} else if at.real.tree != nil {
			entries = append(entries, entry)
		}
	}
	g.mu.Unlock()
	byName := func(entry realtree.Entry, name string) int { return cmp.Compare(entry.Name, name) }
	for name, file := range files {
		var twin realtree.Stat
		if at, has := slices.BinarySearchFunc(real, name, byName); has {
			twin = real[at].Stat
		}
		entries = append(entries, realtree.Entry{Name: name, Stat: file.stat(twin)})
	}
	slices.SortFunc(entries, func(a, b realtree.Entry) int { return byName(a, b.Name) })
	return entries
}

// Walk implements lower.Files.
func (g *Ground) Walk(path string, visit func(string, realtree.Stat) error) error {
	return realtree.Walk(g, path, visit)
}

// Readlink implements lower.Files.
func (g *Ground) Readlink(path string) (string, error) {
	switch at := g.find(path); {
	case at.real.tree != nil:
		return at.real.tree.Readlink(at.real.path)
	case at.file != nil && isLink(at.file.Mode):
		return string(at.file.Content), nil
	case at == found{}:
		return "", unix.ENOENT
	}
	return "", unix.EINVAL
}

// Xattrs implements lower.Files. A commit has none.
func (g *Ground) Xattrs(path string) map[string]string {
	if at := g.find(path); at.real.tree != nil {
		return at.real.tree.Xattrs(at.real.path)
	}
	return nil
}

// OpenRegular implements lower.Files.
func (g *Ground) OpenRegular(path string) (int, realtree.Stat, error) {
	switch at := g.find(path); {
	case at.real.tree != nil:
		return at.real.tree.OpenRegular(at.real.path)
	case at.file != nil && !isLink(at.file.Mode):
		fd, err := at.file.open()
		_, name := relpath.Split(path)
		return fd, at.file.stat(at.file.dir.real.join(name).lstat()), err
	case at == found{}:
		return -1, realtree.Stat{}, unix.ENOENT
	}
	return -1, realtree.Stat{}, unix.ESTALE
}
