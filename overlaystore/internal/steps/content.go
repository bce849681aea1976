package steps

import (
	"context"
	"errors"
	"io"
	"strings"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/lower"
	"stagefs/overlaystore/internal/realtree"
	"stagefs/overlaystore/internal/view"
)

// A step keeps a copy of the real files that it deleted, moved or replaced, so that it can still be
// read after a commit. Past this many bytes it only names them: removing a large tree must stay cheap.
const (
	keptPerStep = 64 << 20
	keptPerFile = bodies.MaxText
	// fileOverhead is about what the store spends on the smallest file.
	fileOverhead = 4 << 10
)

// ErrNotKept is content that was left in the real tree, and has gone from there.
var ErrNotKept = errors.New("its content at that time was not kept")

// Content reads and compares the records of changes. It is for one operation.
type Content struct {
	view *view.View
	// hashes has those of the real files that were read.
	hashes map[realVersion]bodies.Hash
	// elsewhere has the paths at which steps have seen a real file, since a commit may move it there.
	elsewhere map[realVersion][]string
}

// realVersion is an Identity without the ctime, which a rename changes.
type realVersion struct {
	ino         uint64
	size, mtime int64
}

func realVersionOf(identity realtree.Identity) realVersion {
	return realVersion{identity.Ino, identity.Size, identity.Mtime}
}

// Content returns a new reader.
func (r *Recorder) Content() *Content {
	return &Content{view: r.view, hashes: map[realVersion]bodies.Hash{}, elsewhere: map[realVersion][]string{}}
}

// realRecord describes a real file as a change does.
func realRecord(tree lower.Files, path string, stat realtree.Stat) *layer.Record {
	record := &layer.Record{Meta: layer.MetaOf(stat), Ino: stat.Ino, Mtime: stat.Mtime, Origin: path}
	switch {
	case record.IsRegular():
		record.Size, record.Borrowed, record.Seen = stat.Size, true, stat.Identity
	case record.IsSymlink():
		record.Target, _ = tree.Readlink(path) // one that has just gone is taken for another
		record.Size = int64(len(record.Target))
	}
	if stat.IsHardLinked() {
		record.ID = stat.Ino
	}
	return record
}

// notePlaces remembers where the changes have real files.
func (c *Content) notePlaces(changes []Change) {
	for _, change := range changes {
		if record := change.After; record != nil && record.Borrowed && record.Origin != change.Path {
			version := realVersionOf(record.Seen)
			c.elsewhere[version] = append(c.elsewhere[version], change.Path)
		}
	}
}

// openReal opens the real file that a record borrows.
func (c *Content) openReal(record *layer.Record) (int, error) {
	version := realVersionOf(record.Seen)
	for _, path := range append([]string{record.Origin}, c.elsewhere[version]...) {
		if !record.Borrowed {
			break
		}
		fd, stat, err := c.view.Real.OpenRegular(path)
		if err != nil {
			continue
		}
		if realVersionOf(stat.Identity) == version || c.isFixedAt(path, version) {
			return fd, nil
		}
		realtree.Release(fd)
	}
	return -1, ErrNotKept
}

// isFixedAt is for a file that is served as a copy, whose descriptor does not tell what it is.
func (c *Content) isFixedAt(path string, version realVersion) bool {
	stat, _ := c.view.Real.Lstat(path)
	return realVersionOf(stat.Identity) == version && c.view.Real.Fixed(version.ino) != nil
}

// Has reports whether the content of a record, which may be nil, can be read.
func (c *Content) Has(record *layer.Record) bool {
	if record == nil || !record.IsRegular() || record.Body.Known() {
		return true
	}
	fd, err := c.openReal(record)
	if err == nil {
		realtree.Release(fd)
	}
	return err == nil
}

// Open reads a regular file, or the target of a symbolic link.
func (c *Content) Open(record *layer.Record) (io.ReadCloser, error) {
	if !record.IsRegular() {
		return io.NopCloser(strings.NewReader(record.Target)), nil
	}
	var content *bodies.Content
	var err error
	if record.Body.Known() {
		content, err = c.view.Bodies.Open(record.Body)
	} else if fd, openErr := c.openReal(record); openErr == nil {
		content = bodies.Plain(fd)
	} else {
		err = openErr
	}
	if err != nil {
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{io.NewSectionReader(content, 0, record.Size), content}, nil
}

// readText returns the content of a record, unless that is not a text that can be merged.
func (c *Content) readText(record *layer.Record) (text []byte, isText bool, err error) {
	if !record.IsRegular() || record.Size > bodies.MaxText {
		return nil, false, nil
	}
	reader, err := c.Open(record)
	if err != nil {
		return nil, false, err
	}
	defer reader.Close()
	text, err = io.ReadAll(reader)
	return text, err == nil && bodies.IsText(text), err
}

// hash returns that of a regular file; the zero Hash if its content is lost.
func (c *Content) hash(ctx context.Context, record *layer.Record) bodies.Hash {
	if record.Body.Known() || !record.Borrowed {
		return record.Body
	}
	version := realVersionOf(record.Seen)
	hash, known := c.hashes[version]
	if known {
		return hash
	}
	if fd, err := c.openReal(record); err == nil {
		defer realtree.Release(fd)
		if sum, err := bodies.Sum(ctx, fd, record.Size); err == nil {
			hash = sum
		}
	}
	c.hashes[version] = hash
	return hash
}

// sameContent is for two records that are not nil.
func (c *Content) sameContent(ctx context.Context, a, b *layer.Record) bool {
	switch {
	case a.Type() != b.Type():
		return false
	case !a.IsRegular():
		return a.Target == b.Target && a.Rdev == b.Rdev
	case a.Size != b.Size:
		return false
	case a.Body.Known() && b.Body.Known():
		return a.Body == b.Body
	case a.Seen.Ino != 0 && realVersionOf(a.Seen) == realVersionOf(b.Seen):
		return true
	}
	hash := c.hash(ctx, a)
	return hash.Known() && hash == c.hash(ctx, b)
}

// sameFile reports whether a program could tell two records apart only by their times. Either may be nil.
func (c *Content) sameFile(ctx context.Context, a, b *layer.Record) bool {
	if a == nil || b == nil || a == b {
		return a == b
	}
	// Owner and extended attributes count only on the same file, since a rewrite starts without them.
	// Those of a real file are not read.
	oneOwnFile := a.Ino == b.Ino && a.Seen.Ino == 0 && b.Seen.Ino == 0 && !a.IsDir()
	return a.Mode == b.Mode && (!oneOwnFile || a.Meta == b.Meta) && c.sameContent(ctx, a, b)
}

// useKeptBase gives a record, which may be nil, the body that the session has of its real file.
func (c *Content) useKeptBase(record *layer.Record) {
	if record == nil || !record.Borrowed {
		return
	}
	if body := c.view.KeptBase(record.Origin, record.Seen); body.Known() {
		record.Body, record.Borrowed = body, false
	}
}

// keep makes a body of the real file that a record borrows.
func (c *Content) keep(ctx context.Context, record *layer.Record) error {
	if c.useKeptBase(record); !record.IsRegular() || !record.Borrowed && record.Body.Known() {
		return nil
	}
	fd, err := c.openReal(record)
	if err != nil {
		return err
	}
	defer realtree.Release(fd)
	before, _ := realtree.Fstat(fd)
	body, err := c.view.Bodies.PutFile(ctx, fd, record.Size)
	if after, _ := realtree.Fstat(fd); errors.Is(err, bodies.ErrShrunk) || after.Identity != before.Identity {
		return ErrNotKept
	}
	if err == nil {
		record.Body, record.Borrowed = body, false
		record.Xattrs = layer.PackXattrs(c.view.Real.Xattrs(record.Origin))
	}
	return err
}

// keepReal keeps as many of the real files in some changes as a step may.
func (c *Content) keepReal(ctx context.Context, changes []Change) {
	room, kept := int64(keptPerStep), map[realVersion]bodies.Hash{}
	for _, change := range changes {
		for _, record := range []*layer.Record{change.Before, change.After} {
			if record == nil || !record.Borrowed {
				continue
			}
			version := realVersionOf(record.Seen)
			if body := kept[version]; body.Known() {
				record.Body, record.Borrowed = body, false
			} else if cost := record.Size + fileOverhead; record.Size <= keptPerFile && cost <= room && c.keep(ctx, record) == nil {
				room, kept[version] = room-cost, record.Body
			}
		}
	}
}
