package view

import (
	"context"
	"errors"

	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/realtree"
)

// maxLockedCopy is the most that is copied with mu held. It takes about half a millisecond.
const maxLockedCopy = 64 << 10

// keeping says which content of a real file is stored.
type keeping bool

const (
	onlyText   keeping = false
	anyContent keeping = true
)

// realCopy is one version of a real file, as stored. Its body is zero if it was not to be kept.
type realCopy struct {
	seen   realtree.Identity
	kept   keeping
	body   bodies.Hash
	isText bool
}

// prepareCopy asks for an errand if storing a borrowed file would take long.
func (v *View) prepareCopy(n *node, what keeping) error {
	tooLargeToKeep := what == onlyText && n.Size > bodies.MaxText
	if !n.IsRegular() || !n.Borrowed || n.Size <= maxLockedCopy || tooLargeToKeep {
		return nil
	}
	if made, found := v.found.copies[n]; found && (made.kept == anyContent || what == onlyText) {
		return nil
	}
	return v.need(func(found *findings) error {
		made, err := v.copyReal(n, what, v.aside)
		if found.copies == nil {
			found.copies = map[*node]realCopy{}
		}
		found.copies[n] = made
		return err
	})
}

// copyReal stores a borrowed file, and has run do the slow part. A file that never stops changing is
// taken as it was at the last attempt.
func (v *View) copyReal(n *node, what keeping, run func(work func())) (realCopy, error) {
	const attempts = 3
	made := realCopy{kept: what}
	for attempt := 1; n.Borrowed; attempt++ {
		file, err := v.openFollowed(n)
		if errors.Is(err, unix.EACCES) && what == onlyText {
			return made, nil // a file that cannot be read can still be moved
		}
		if err != nil {
			return made, err
		}
		made.seen = n.Seen
		size := n.Size
		run(func() { made.body, made.isText, err = v.storeContent(file.FD, size, what) })
		after, _ := realtree.Fstat(file.FD)
		file.Release()
		shrunk := errors.Is(err, bodies.ErrShrunk)
		if err != nil && !shrunk {
			return made, err
		}
		steady := !shrunk && (after.Identity == made.seen || !made.body.Known() || v.isFixed(made.seen))
		if steady || attempt == attempts {
			break
		}
	}
	return made, nil
}

func (v *View) storeContent(fd int, size int64, what keeping) (body bodies.Hash, isText bool, err error) {
	content, isText, err := bodies.ReadText(fd, size)
	switch {
	case err != nil:
	case isText && int64(len(content)) < size:
		return body, false, bodies.ErrShrunk
	case isText:
		body, err = v.Bodies.Put(content)
	case what == anyContent:
		body, err = v.Bodies.PutFile(context.Background(), fd, size)
	}
	return body, isText, err
}

// keepText stores a mirror's content if it is text, and returns the zero Hash if it is not.
func (v *View) keepText(n *node) (bodies.Hash, error) {
	made, prepared := v.found.copies[n]
	if !prepared {
		var err error
		if made, err = v.copyReal(n, onlyText, func(work func()) { work() }); err != nil {
			return bodies.Hash{}, err
		}
	}
	if !made.isText {
		return bodies.Hash{}, nil
	}
	if made.seen != n.Seen {
		// The real file has moved on since the copy. That edit comes after the base, and is merged.
		v.setSeen(n, made.seen)
		n.Size, n.Mtime, n.blocks = made.seen.Size, made.seen.Mtime, -1
		v.staleNode(n, Content)
	}
	return made.body, nil
}

// keepWhole stores a file's content, whatever it is.
func (v *View) keepWhole(n *node) (bodies.Hash, error) {
	if made := v.found.copies[n]; n.Borrowed && made.body.Known() && made.seen == n.Seen {
		return made.body, nil
	}
	file, err := v.open(n)
	if err != nil {
		return bodies.Hash{}, err
	}
	defer file.Release()
	return v.Bodies.PutContent(context.Background(), file.Content, n.Size)
}

// keepBase stores the text under a name that is getting a new file, as in an editor's save. A large
// one is left to endChange.
func (v *View) keepBase(d *node, name string) {
	path := d.realPath(name)
	switch base := v.bases[path]; {
	case base == nil || base.Hash.Known():
	case base.Size > maxLockedCopy:
		v.unkept = append(v.unkept, path)
	default:
		if completed := v.completed(context.Background(), path, base, false); completed != nil {
			v.setBase(path, completed)
		}
	}
}

// keepLargeBases does what keepBase has put off.
func (v *View) keepLargeBases() {
	paths := v.unkept
	v.unkept = nil
	for _, path := range paths {
		base := v.bases[path]
		if base == nil {
			continue
		}
		var completed *layer.Base
		v.aside(func() { completed = v.completed(context.Background(), path, base, false) })
		if completed != nil && v.bases[path] == base {
			v.setBase(path, completed)
		}
	}
}

// completed returns a copy of base with its text kept or, if wanted, its binary content hashed. It
// returns nil if there is nothing to add, or the real file is no longer the base.
func (v *View) completed(ctx context.Context, path string, base *layer.Base, hashBinary bool) *layer.Base {
	if !base.IsRegular() || base.Hash.Known() || !hashBinary && base.Size > bodies.MaxText {
		return nil
	}
	fd, stat, err := v.Real.OpenRegular(path)
	if err != nil {
		return nil
	}
	defer realtree.Release(fd)
	if stat.Identity != base.Identity {
		return nil
	}
	complete := *base
	content, isText, err := bodies.ReadText(fd, base.Size)
	switch {
	case err != nil || !isText && !hashBinary:
		return nil
	case isText:
		complete.Hash, err = v.Bodies.Put(content)
		complete.Kept = true
	default:
		complete.Hash, err = bodies.Sum(ctx, fd, base.Size)
	}
	stat, _ = realtree.Fstat(fd)
	if changed := stat.Identity != base.Identity && !v.isFixed(base.Identity); err != nil || changed {
		return nil
	}
	return &complete
}
