package fusefs

import "stagefs/overlaystore"

// kernel is a mount as its session sees it.
type kernel struct{ *Mount }

var _ overlaystore.Kernel = kernel{}

func (k kernel) Flush() error { return k.flush() }

func (k kernel) Invalidate(notices []overlaystore.Notice) {
	device := k.device.Load()
	if device == nil {
		return
	}
	defer k.waker.Add(notices)
	awaited := map[uint64]bool{0: true}
	for _, notice := range notices {
		switch {
		case notice.DirPath != "": // for the waker
		case notice.Node == overlaystore.RootID && !k.entered.Load():
		case notice.What == overlaystore.NameExpired:
			device.ExpireName(notice.Dir, notice.Name)
		case notice.What != overlaystore.StaleName:
			// The reply that introduces the node may still be on its way. Overtaking it would leave the
			// old attributes, or none. Invalidating a name, even one that no file can have, waits for it.
			if !awaited[notice.Dir] {
				awaited[notice.Dir] = true
				device.ForgetName(notice.Dir, "/")
			}
			if notice.What == overlaystore.StaleAttributes {
				device.ForgetAttributes(notice.Node)
			} else {
				device.ForgetContent(notice.Node)
			}
		case notice.Node != 0:
			device.Unlink(notice.Dir, notice.Node, notice.Name)
		default:
			device.ForgetName(notice.Dir, notice.Name)
		}
	}
}
