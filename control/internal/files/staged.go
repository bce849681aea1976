package files

import (
	"golang.org/x/sys/unix"

	"stagefs/overlaystore"
)

// stagedWriter changes the session's view.
type stagedWriter struct{ *call }

func (w stagedWriter) newNode(mode uint32) overlaystore.NewNode {
	return overlaystore.NewNode{Mode: mode &^ w.user.umask, UID: w.user.uid, GID: w.user.gid}
}

func (w stagedWriter) mkdir(dir step, made *step) (err error) {
	made.Attr, err = w.view.Create(dir.ID, made.name(), w.newNode(unix.S_IFDIR|0o777))
	w.hold(made.Attr)
	return err
}

func (w stagedWriter) put(dir, file step, content []byte, ifUnchanged bool) error {
	unnamed, err := w.view.CreateUnnamed(dir.ID, w.newNode(unix.S_IFREG|0o666))
	w.hold(unnamed)
	// A short write has met an error, which the next one reports.
	for written := 0; err == nil && written < len(content); {
		var count int
		count, err = w.view.Write(unnamed.ID, content[written:], int64(written), overlaystore.WriteOptions{})
		written += count
	}
	switch {
	case err != nil:
		return err
	case !file.exists():
		linked, err := w.view.Link(unnamed.ID, dir.ID, file.name())
		w.hold(linked)
		return staleIfTaken(err)
	case ifUnchanged:
		return w.view.Replace(unnamed.ID, dir.ID, file.name(), &file.Attr)
	}
	return w.view.Replace(unnamed.ID, dir.ID, file.name(), nil)
}

func (w stagedWriter) remove(dir, child step) error {
	return w.view.Remove(dir.ID, child.name(), child.isDir())
}

func (w stagedWriter) rename(from, to place, flags uint32) error {
	return w.view.Rename(from.parent().ID, from.last().name(), to.parent().ID, to.last().name(), flags)
}
