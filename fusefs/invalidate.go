package fusefs

import (
	"github.com/hanwen/go-fuse/v2/fuse"

	"stagefs/overlaystore"
)

// kernel is a mount as its session sees it.
type kernel struct{ *Mount }

var _ overlaystore.Kernel = kernel{}

func (k kernel) Flush() error {
	if k.options.Flush == nil || k.detached.Load() || k.server.Load() == nil {
		return nil
	}
	err := k.options.Flush(k.dir)
	if k.detached.Load() {
		return nil // unmounting has flushed it
	}
	return err
}

// Invalidate ignores the kernel's answers: they only say that it had already forgotten.
func (k kernel) Invalidate(notices []overlaystore.Notice) {
	server := k.server.Load()
	if server == nil {
		return
	}
	for _, notice := range notices {
		switch {
		case notice.What != overlaystore.StaleName:
			invalidateNode(server, notice)
		case notice.Node != 0:
			server.DeleteNotify(notice.Dir, notice.Node, notice.Name)
		default:
			server.EntryNotify(notice.Dir, notice.Name)
		}
	}
}

func invalidateNode(server *fuse.Server, notice overlaystore.Notice) {
	offset := int64(0)
	if notice.What == overlaystore.StaleAttributes {
		offset = -1
	}
	if server.InodeNotify(notice.Node, offset, 0) == fuse.ENOENT && notice.Dir != 0 {
		// The reply that introduces the node may still be on its way, with the old attributes.
		// Invalidating a name, even one that no file can have, waits for it.
		server.EntryNotify(notice.Dir, "/")
		server.InodeNotify(notice.Node, offset, 0)
	}
}
