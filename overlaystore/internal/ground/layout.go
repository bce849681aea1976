package ground

import (
	"context"
	"hash/fnv"
	"io"
	"slices"

	"stagefs/overlaystore/internal/realtree"
)

// Source is the version control side of a ground.
type Source interface {
	// Describe fills in an empty layout. It is called once in the life of a session. It may pass
	// to store the content of files that the real tree cannot lend.
	Describe(ctx context.Context, layout *Layout, store Store) error
	// Open is told the layout before any of the methods below is called.
	Open(ctx context.Context, layout *Layout) error
	// CheckOut passes the content of each file to store.
	CheckOut(ctx context.Context, files []*File, store Store) error
	// Holds reports whether content is what a file's Sum stands for.
	Holds(file *File, content io.Reader) bool
	// Shows reports whether a real file or directory, which the layout lacks, shows as it is.
	Shows(path string, isDir bool) bool
	// Follow returns the small files that are made from the layout's Followed paths as they are now,
	// and says whether the answers of Shows have changed.
	Follow(ctx context.Context) (files map[string][]byte, newRules bool, err error)
}

// Store keeps a copy of a file.
type Store func(*File, io.Reader) error

// Layout is what a ground holds, whatever the real tree does. Its field names are part of the store's format.
type Layout struct {
	// Since is when the session began, in nanoseconds since 1970.
	Since int64
	// Umask takes permissions away from new files.
	Umask uint32
	Files []*File
	// Dirs has the directories that hold no file, or that do not stand over the real one of their name.
	Dirs []Dir
	// Followed has the absolute paths of the files and trees that Source.Follow reads.
	Followed []string
	// Unwatched has the directories in those trees whose changes can wait for another's.
	Unwatched []string
	// Notes is the source's own.
	Notes []byte

	inos map[uint64]bool
}

// File is a regular file or a symbolic link that never changes.
type File struct {
	Path string
	// Mode is st_mode, with the type.
	Mode uint32
	Ino  uint64
	Size int64
	// Sum stands for the content. If it is empty, Content has it.
	Sum     string
	Content []byte
	// Recipe is what the source needs besides Sum to check the file out.
	Recipe string
	// Real is a version of the real file at Path that is known to have the content; zero if none is.
	Real Stamp
}

// Dir is a directory of a layout.
type Dir struct {
	Path string
	// Origin is the absolute path of the real directory under it, if that is not the one at Path.
	Origin string
	// Closed directories show nothing of a real one.
	Closed bool
}

// Stamp tells one version of a real file from another. It has only what git's index records.
type Stamp struct {
	Ino, Size    uint32
	Mtime, Ctime int64
}

func stampOf(stat realtree.Stat) Stamp {
	return Stamp{Ino: uint32(stat.Ino), Size: uint32(stat.Size), Mtime: stat.Mtime, Ctime: stat.Ctime}
}

// Reserve makes room for so many more files.
func (l *Layout) Reserve(files int) {
	if l.Files = slices.Grow(l.Files, files); l.inos == nil {
		l.inos = make(map[uint64]bool, files)
	}
}

// Add gives a file its inode number, and takes the umask from its mode.
func (l *Layout) Add(file *File) {
	l.Reserve(1)
	for file.Ino = inoOf(file.Path); l.inos[file.Ino]; {
		file.Ino++
	}
	if file.Sum == "" {
		file.Size = int64(len(file.Content))
	}
	if !isLink(file.Mode) {
		file.Mode &^= l.Umask
	}
	l.inos[file.Ino], l.Files = true, append(l.Files, file)
}

// Inode numbers of a ground lie above those of disks, and below those of a session's own files.
const firstIno = 1 << 47

// inoOf derives a number from a name, so that it is the same after a restart and in a fork.
func inoOf(name string) uint64 {
	hash := fnv.New64a()
	_, _ = io.WriteString(hash, name)
	sum := hash.Sum64()
	return firstIno | (sum^sum>>46)%(firstIno/2)
}
