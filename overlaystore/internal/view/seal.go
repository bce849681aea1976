package view

import (
	"context"
	"errors"

	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/realtree"
)

// ErrGone is a node that was removed after the snapshot that has it.
var ErrGone = errors.New("the file was removed meanwhile")

// lockStaged takes a staged node's content lock and mu, which unlockStaged releases.
func (v *View) lockStaged(id uint64) (*node, error) {
	v.mu.Lock()
	n := v.nodes[id]
	v.mu.Unlock()
	if n == nil {
		return nil, ErrGone
	}
	n.io.Lock()
	if v.mu.Lock(); !n.staged {
		v.unlockStaged(n)
		return nil, ErrGone
	}
	return n, nil
}

func (v *View) unlockStaged(n *node) {
	exitOnPanic(recover())
	n.io.Unlock()
	v.unlock()
}

// Seal makes the content of a staged regular file a body, and returns its record. It fails with
// ESTALE if the content was borrowed and the real file has gone. It may be called while frozen,
// but not during Install.
func (v *View) Seal(ctx context.Context, id uint64) (layer.Record, error) {
	n, err := v.lockStaged(id)
	if err != nil {
		return layer.Record{}, err
	}
	defer v.unlockStaged(n)
	if n.Work == 0 && (!n.Borrowed || n.Soft) {
		return n.Record, nil
	}
	switch err = v.sealContent(ctx, n); {
	case err != nil && !n.staged:
		return layer.Record{}, ErrGone
	case errors.Is(err, bodies.ErrShrunk):
		return layer.Record{}, unix.ESTALE
	case err != nil:
		return layer.Record{}, err
	}
	return n.Record, nil
}

// sealContent makes a file's content a body. Its content lock is held, and mu is released meanwhile.
func (v *View) sealContent(ctx context.Context, n *node) error {
	file, err := v.open(n)
	if err != nil {
		return err
	}
	defer file.Release()
	var body bodies.Hash
	work, under, size := n.Work, n.Under, n.Size
	err = v.unlocked(func() (err error) {
		if work == 0 {
			body, err = v.Bodies.PutContent(ctx, file.Content, size)
		} else {
			body, err = v.Bodies.Adopt(ctx, v.Manifest.Path(v.WorkFile(work)), file.FD, size, under)
		}
		return err
	})
	if err == nil {
		n.Size = size
		v.unborrow(n, body)
		v.resolveVersions(n)
	}
	return err
}

// CompleteBase keeps the text of a base that has only its identity, or hashes it if it is not text,
// provided that the real file is still that base. It returns the base as it is then.
func (v *View) CompleteBase(ctx context.Context, path string, base *layer.Base, hashLarge bool) *layer.Base {
	completed := v.completed(ctx, path, base, hashLarge || base.Size <= bodies.MaxText)
	if completed == nil {
		return base
	}
	v.mu.Lock()
	defer v.unlock()
	if v.bases[path] == base {
		v.setBase(path, completed)
	}
	return completed
}

// Release lets a file that has ended up equal to its base follow the real one again.
func (v *View) Release(record *layer.Record, realPath string) (released bool) {
	n, err := v.lockStaged(record.ID)
	if err != nil {
		return false
	}
	defer v.unlockStaged(n)
	return v.askWithErrands(func() bool { return n.staged && v.release(n, record, realPath) })
}

func (v *View) release(n *node, record *layer.Record, realPath string) bool {
	base := v.bases[realPath]
	if base == nil || base.Pinned || n.dir != nil || len(n.links) != 1 || n.Meta != record.Meta ||
		!n.SameContent(record) || n.parent().realPath(n.name()) != realPath {
		return false
	}
	stat, _ := v.Real.Lstat(realPath)
	if v.breaksLink(n, stat) {
		return false // joined again, a write to one name would overwrite the others
	}
	hasTwin := v.twin(stat) != nil
	v.setBase(realPath, nil)
	e := n.links[0]
	if stat.Identity == base.Identity && !hasTwin {
		v.borrow(n, base.Identity)
		n.Soft = true
		v.save(n)
	} else {
		// The real file has moved on, or has a node under another name. A program that has this one
		// open keeps what it wrote.
		v.staleName(e.parent, e.name, n)
		v.remove(e)
		if n.Origin, n.Seen = realPath, base.Identity; n.IsRegular() {
			n.lostName = e
		}
	}
	v.refresh(e.parent, e.name, false)
	return true
}

// borrow turns a node into a mirror of the real file that has its name, and its content.
func (v *View) borrow(n *node, seen realtree.Identity) {
	v.releaseWork(n)
	n.file.Drop()
	n.Body, n.Borrowed, n.Origin, n.Xattrs = bodies.Hash{}, true, "", ""
	n.birth, n.ignoreKnown = 0, false
	v.setSeen(n, seen)
}

// DiskBytes adds up the session's own content.
func (v *View) DiskBytes() (total int64) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, n := range v.nodes {
		if n.staged && n.IsRegular() && !n.Borrowed {
			total += min(n.Size, v.blocks(n)*512)
		}
	}
	return total
}
