package view

import (
	"context"
	"errors"
	"math"

	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/fdcache"
)

// WriteOptions modifies a Write.
type WriteOptions struct {
	// Append writes at the end, which the caller may not know if the file has just changed.
	Append bool
	// DropPrivileges is as in AttrChange.
	DropPrivileges bool
}

// beginEdit is beginChange for the content of a regular file, and endEdit finishes it. The file's
// own lock keeps others out while mu is released for the data to move.
func (v *View) beginEdit(id uint64, removal bool) (*node, error) {
	if err := v.beginChange(removal); err != nil {
		return nil, err
	}
	n, err := v.regular(id)
	if err != nil {
		v.endChange()
		return nil, err
	}
	n.refs++
	if !n.io.TryLock() {
		v.mu.Unlock()
		n.io.Lock()
		v.mu.Lock()
	}
	return n, nil
}

func (v *View) endEdit(n *node) {
	exitOnPanic(recover())
	n.io.Unlock()
	if n.refs--; !n.named() {
		v.releaseIfUnused(n)
	}
	v.endChange()
}

// unlocked runs slow work on a file's content with mu released.
func (v *View) unlocked(work func() error) error {
	v.unlock()
	defer v.mu.Lock()
	return work()
}

// beforeEdit prepares the session for a change to a file's content.
func (a Access) beforeEdit(n *node) error {
	err := a.v.withErrands(func() error { return a.v.beforeNodeChange(n) })
	if err == nil {
		a.touchContent(n)
	}
	return err
}

// workingFile returns the node's own file, having copied at most keep bytes into it if it is new.
func (a Access) workingFile(n *node, keep int64) (*fdcache.File, error) {
	v := a.v
	if err := a.beforeEdit(n); err != nil {
		return nil, err
	}
	if n.Work == 0 || n.workShared {
		if err := v.copyUp(n, keep); err != nil {
			return nil, err
		}
	}
	if n.Under.Known() && keep > n.Size {
		if err := v.prepareToGrow(n); err != nil {
			return nil, err
		}
	}
	if !n.Written {
		n.Written, n.Mtime = true, now()
		v.save(n)
	}
	return v.open(n)
}

// prepareToGrow gives a file that was cut short a body of its own size to lie over.
func (v *View) prepareToGrow(n *node) error {
	file, err := v.open(n)
	if err != nil {
		return err
	}
	defer file.Release()
	size := n.Size
	if !file.Clips(size) {
		return nil
	}
	var body bodies.Hash
	err = v.unlocked(func() (err error) {
		body, err = v.Bodies.PutContent(context.Background(), file.Content, size)
		return err
	})
	if err != nil {
		return err
	}
	v.unborrow(n, body)
	return v.copyUp(n, size)
}

// copyUp gives the node a new working file. A body in blocks is not copied: the file lies over it.
func (v *View) copyUp(n *node, keep int64) error {
	var source *fdcache.File
	if keep > 0 && (n.Size > 0 || n.Borrowed) {
		var err error
		if source, err = v.open(n); err != nil {
			return err
		}
		defer source.Release()
	}
	size := min(n.Size, keep)
	var work emptyWork
	var content *bodies.Content
	err := v.unlocked(func() (err error) {
		if work, err = v.takeWork(); err != nil || size == 0 {
			content = bodies.Plain(work.fd)
			return err
		}
		if content, err = source.CopyUp(work.fd, size); err != nil {
			v.deleteWork(work)
		}
		return err
	})
	if err != nil {
		return err
	}
	v.unborrow(n, bodies.Hash{})
	n.Work, n.Under, n.Size, n.file = work.number, content.Under, size, v.Files.AddContent(content)
	n.file.Release()
	if n.staged {
		v.batch.Created(v.WorkFile(n.Work), size)
	}
	return nil
}

// edited records a change of content.
func (a Access) edited(n *node, size int64) {
	at := now()
	n.Size, n.Mtime, n.Ctime, n.blocks, n.cached = size, at, at, -1, true
	a.v.kernelHasPages = true
	if path, lost := a.v.displaced[n]; lost && !n.named() {
		delete(a.v.displaced, n)
		a.v.lostWrite(path)
	}
	a.changedNode(n, Content)
}

// retryWithSpace tries again after a full disk, once the files waiting for deletion are gone.
func (v *View) retryWithSpace(attempt func() error) error {
	err := attempt()
	if errors.Is(err, unix.ENOSPC) && v.Manifest.Purge() == nil {
		err = attempt()
	}
	return err
}

// Write writes data at an offset, and says how much of it.
func (a Access) Write(id uint64, data []byte, offset int64, options WriteOptions) (int, error) {
	v := a.v
	if !options.Append {
		if err := a.absorbAddendum(id); err != nil {
			return 0, err
		}
	}
	modeChanged := false
	defer func() {
		if modeChanged {
			v.dropAttributes(id)
		}
	}()
	n, err := v.beginEdit(id, false)
	if err != nil {
		return 0, err
	}
	defer v.endEdit(n)
	file, err := a.workingFile(n, math.MaxInt64)
	if err != nil {
		return 0, err
	}
	defer file.Release()
	if options.Append && offset != n.Size {
		offset = n.Size
		defer v.staleNode(n, Content)
	}
	if mode := withoutPrivileges(n.Mode); options.DropPrivileges && mode != n.Mode {
		n.Mode, modeChanged = mode, true
		v.save(n)
	}
	var count int
	err = v.unlocked(func() error {
		return v.retryWithSpace(func() (err error) {
			count, err = file.WriteAt(data, offset)
			return err
		})
	})
	if count == 0 {
		return 0, err
	}
	a.edited(n, max(n.Size, offset+int64(count)))
	return count, nil
}

func (a Access) truncate(id uint64, size int64) error {
	v := a.v
	n, err := v.beginEdit(id, size == 0)
	if err != nil {
		return err
	}
	defer v.endEdit(n)
	if size == 0 && (n.Work == 0 || n.Under.Known()) {
		if err := a.beforeEdit(n); err != nil {
			return err
		}
		v.unborrow(n, bodies.Empty)
		a.edited(n, 0)
		return nil
	}
	file, err := a.workingFile(n, size)
	if err != nil {
		return err
	}
	defer file.Release()
	if size < n.Size {
		if n.Size = size; n.staged {
			v.batch.Sized(v.WorkFile(n.Work), size)
		}
	}
	if err := v.unlocked(func() error { return unix.Ftruncate(file.FD, size) }); err != nil {
		return err
	}
	a.edited(n, size)
	return nil
}

// Allocate does what fallocate does.
func (a Access) Allocate(id uint64, mode uint32, offset, length int64) error {
	v := a.v
	n, err := v.beginEdit(id, false)
	if err != nil {
		return err
	}
	defer v.endEdit(n)
	file, err := a.workingFile(n, math.MaxInt64)
	if err != nil {
		return err
	}
	defer file.Release()
	var stat unix.Stat_t
	err = v.unlocked(func() error { return file.Allocate(mode, offset, length) })
	// Even a failure can leave the file longer.
	if unix.Fstat(file.FD, &stat) == nil {
		a.edited(n, stat.Size)
		if allocated, err := file.Allocated(); err == nil {
			n.blocks = allocated / 512
		}
	}
	return err
}

// Sync makes a node durable, with every change to names and attributes made before it.
func (a Access) Sync(id uint64) error {
	v := a.v
	v.mu.Lock()
	n, err := v.node(id)
	var file *fdcache.File
	var name string
	if err == nil && n.Work != 0 {
		name = v.WorkFile(n.Work)
		file, err = v.open(n)
	}
	v.unlock()
	if file != nil {
		defer file.Release()
		err = v.Manifest.SyncData(name, file.FD)
	}
	if err != nil {
		return err
	}
	return v.Manifest.Sync()
}
