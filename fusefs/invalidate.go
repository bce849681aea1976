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
	defer k.waker.Add(notices)
	awaited := map[uint64]bool{0: true}
	for _, notice := range notices {
		switch {
		case notice.DirPath != "": // for the waker
		case notice.Node == overlaystore.RootID && !k.entered.Load():
		case notice.What != overlaystore.StaleName:
			// The reply that introduces the node may still be on its way. Overtaking it would leave the
			// old attributes, or none. Invalidating a name, even one that no file can have, waits for it.
			if !awaited[notice.Dir] {
				awaited[notice.Dir] = true
				server.EntryNotify(notice.Dir, "/")
			}
			invalidateNode(server, notice)
		case notice.Node != 0:
			server.DeleteNotify(notice.Dir, notice.Node, notice.Name)
		default:
			server.EntryNotify(notice.Dir, notice.Name)
		}
	}
}

func invalidateNode(server *fuse.Server, notice overlaystore.Notice) {
	if notice.What == overlaystore.StaleAttributes {
		server.InodeNotify(notice.Node, -1, 0)
	} else {
		server.InodeNotify(notice.Node, 0, 0)
	}
}
