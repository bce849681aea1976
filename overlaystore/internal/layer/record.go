package layer

import (
	"io/fs"

	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/lower"
	"stagefs/overlaystore/internal/realtree"
)

// Meta is what a file has besides its content and times.
type Meta struct {
	// Mode is st_mode, with the type.
	Mode, UID, GID uint32
	Rdev           uint64
	// Target is that of a symbolic link.
	Target string
	Xattrs Xattrs
}

// Type returns the type bits of the mode; 0 where there is no file.
func (m *Meta) Type() uint32 { return m.Mode & unix.S_IFMT }

// IsDir reports whether it is a directory.
func (m *Meta) IsDir() bool { return m.Type() == unix.S_IFDIR }

// IsRegular reports whether it is a regular file.
func (m *Meta) IsRegular() bool { return m.Type() == unix.S_IFREG }

// IsSymlink reports whether it is a symbolic link.
func (m *Meta) IsSymlink() bool { return m.Type() == unix.S_IFLNK }

// Record is one inode of a session. The names of a hard link share a record.
//
// The content of a regular file is the working file Work, else the real file at Origin if it is
// Borrowed, else Body.
type Record struct {
	Meta
	ID, Ino                   uint64
	Size, Atime, Mtime, Ctime int64
	// Origin is the real path that it came from; empty if it is new. A directory shows the real
	// entries of its origin, wherever it is moved.
	Origin string
	// Seen is the real file at Origin when it was last looked at.
	Seen realtree.Identity
	// ChangedAt is when the session first changed it.
	ChangedAt int64
	Work      uint64
	Body      bodies.Hash
	// Under is the body that Work lies over, if any; see bodies.Content.
	Under    bodies.Hash
	Borrowed bool
	// Soft marks what is no change, such as a touch. It lasts only until the real file changes.
	Soft bool
	// Written says that the working file's times may be later than those here.
	Written bool
}

// MarkBodies adds the bodies that the record needs.
func (r *Record) MarkBodies(used map[bodies.Hash]bool) {
	if r.Body.Known() {
		used[r.Body] = true
	}
	if r.Under.Known() {
		used[r.Under] = true
	}
}

// SameContent reports whether two records are known to hold the same bytes.
func (r *Record) SameContent(other *Record) bool {
	return r.Type() == other.Type() && r.Target == other.Target && r.Rdev == other.Rdev &&
		r.Work == other.Work && r.Body == other.Body && r.Borrowed == other.Borrowed &&
		(!r.Borrowed || r.Seen == other.Seen)
}

// Base is what a real path held when the session first changed it. While a path has a base, the
// real file there does not show in the view.
type Base struct {
	Meta
	realtree.Identity
	// Hash is that of a regular file's content, if known. Kept says that it is among the bodies.
	Hash bodies.Hash
	Kept bool
	// ChangedAt is when the session first changed the path.
	ChangedAt int64
	// EditedMeanwhile says that the session had read an earlier version.
	EditedMeanwhile bool
	// Pinned belongs to a repository's frozen HEAD, index and refs. It alone may be of no file.
	Pinned bool
	// Synced was set by a sync, and Marked by one that left conflict markers.
	Synced, Marked bool
}

// Exists reports whether there was a file. b may be nil.
func (b *Base) Exists() bool { return b != nil && b.Mode != 0 }

// BaseOf describes the real file at path, without its content.
func BaseOf(tree lower.Files, path string, stat realtree.Stat) (*Base, error) {
	base := &Base{Meta: MetaOf(stat), Identity: stat.Identity}
	var err error
	if base.IsSymlink() {
		base.Target, err = tree.Readlink(path)
	} else if stat.Exists() {
		base.Xattrs = PackXattrs(tree.Xattrs(path))
	}
	return base, err
}

// BaseFrom makes a base of a sealed record. With no identity, it is compared by content.
func BaseFrom(record *Record, changedAt int64) *Base {
	base := &Base{Meta: record.Meta, Hash: record.Body, Kept: record.Body.Known(), ChangedAt: changedAt}
	base.Size = record.Size
	return base
}

// MetaOf takes what a Stat has of Meta.
func MetaOf(stat realtree.Stat) Meta {
	return Meta{Mode: stat.Mode, UID: stat.UID, GID: stat.GID, Rdev: stat.Rdev}
}

// Record returns a record that would put the base back.
func (b *Base) Record() *Record {
	record := &Record{Meta: b.Meta, Body: b.Hash, Atime: b.Mtime, Mtime: b.Mtime, Ctime: b.Ctime}
	if !b.IsDir() {
		record.Size = b.Size
	}
	return record
}

// FileMode converts the type and permissions of an st_mode.
func FileMode(mode uint32) fs.FileMode {
	converted := fs.FileMode(mode) & fs.ModePerm
	for bit, flag := range [...]fs.FileMode{fs.ModeSticky, fs.ModeSetgid, fs.ModeSetuid} {
		if mode&(unix.S_ISVTX<<bit) != 0 {
			converted |= flag
		}
	}
	switch mode & unix.S_IFMT {
	case unix.S_IFREG:
	case unix.S_IFDIR:
		converted |= fs.ModeDir
	case unix.S_IFLNK:
		converted |= fs.ModeSymlink
	default:
		converted |= fs.ModeIrregular
	}
	return converted
}

// HasContentOf reports whether the record is known to have the content of a base, which may be nil.
func (r *Record) HasContentOf(base *Base) bool {
	switch {
	case !base.Exists() || r.Type() != base.Type():
		return false
	case !r.IsRegular():
		return r.Target == base.Target && r.Rdev == base.Rdev
	case r.Borrowed:
		return r.Seen == base.Identity
	}
	return r.Body.Known() && r.Body == base.Hash
}

// OlderThan reports whether a real file was made or written after the base. b is nil where there was none.
func (b *Base) OlderThan(stat realtree.Stat) bool {
	return stat.Exists() && (b == nil || stat.Mtime != b.Mtime || stat.Size != b.Size)
}
