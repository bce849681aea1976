package wake

import (
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"stagefs/overlaystore"
)

// firstGhost is above the ID of every node of a view, which ignores a FORGET for one.
// The real nodes of a fusefs.Pass start far above it.
const firstGhost = 1 << 62

// step is what the helper has been asked to do.
type step struct {
	target
	action action
}

// pretender answers the helper, and passes everybody else's requests on.
type pretender struct {
	fuse.RawFileSystem
	waker *Waker
}

// Wrap returns the filesystem to mount in place of served, which serves view. Call it before Run.
func (w *Waker) Wrap(served fuse.RawFileSystem, view overlaystore.View) fuse.RawFileSystem {
	w.view = view
	return pretender{served, w}
}

func (p pretender) fromHelper(in *fuse.InHeader) bool {
	return in.Pid == p.waker.pid.Load() && in.Pid != 0
}

// actionOn returns what the helper is to do to a name. Any other name is on its way there.
func (p pretender) actionOn(dir uint64, name string) action {
	if s := p.waker.step.Load(); s.target == (target{dir, name}) {
		return s.action
	}
	return touch
}

// ghost answers with a node that does not exist, under a name that expires at once.
func (p pretender) ghost(in *fuse.InHeader, out *fuse.EntryOut, mode uint32) fuse.Status {
	id := firstGhost + p.waker.lastGhost.Add(1)
	*out = fuse.EntryOut{NodeId: id, Attr: fuse.Attr{Ino: id, Mode: mode, Nlink: 1, Owner: in.Owner}}
	return fuse.OK
}

func (p pretender) Lookup(cancel <-chan struct{}, in *fuse.InHeader, name string, out *fuse.EntryOut) fuse.Status {
	if p.fromHelper(in) {
		switch action := p.actionOn(in.NodeId, name); action {
		case remove:
			if exists, _, _ := p.waker.view.Peek(in.NodeId, name); !exists {
				return p.ghost(in, out, unix.S_IFREG)
			}
		case makeFile, makeDir:
			// The helper has the directory locked, so the kernel cannot come to hold the node meanwhile.
			if _, isDir, held := p.waker.view.Peek(in.NodeId, name); !isDir || !held {
				return fuse.ENOENT
			}
		}
	}
	return p.RawFileSystem.Lookup(cancel, in, name, out)
}

func (p pretender) Mknod(cancel <-chan struct{}, in *fuse.MknodIn, name string, out *fuse.EntryOut) fuse.Status {
	switch {
	case !p.fromHelper(&in.InHeader):
		return p.RawFileSystem.Mknod(cancel, in, name, out)
	case p.actionOn(in.NodeId, name) == makeFile:
		return p.ghost(&in.InHeader, out, unix.S_IFREG)
	}
	return fuse.EPERM
}

func (p pretender) Create(cancel <-chan struct{}, in *fuse.CreateIn, name string, out *fuse.CreateOut) fuse.Status {
	if p.fromHelper(&in.InHeader) {
		return fuse.EPERM // in case a kernel sends this for mknod
	}
	return p.RawFileSystem.Create(cancel, in, name, out)
}

func (p pretender) Mkdir(cancel <-chan struct{}, in *fuse.MkdirIn, name string, out *fuse.EntryOut) fuse.Status {
	switch {
	case !p.fromHelper(&in.InHeader):
		return p.RawFileSystem.Mkdir(cancel, in, name, out)
	case p.actionOn(in.NodeId, name) == makeDir:
		return p.ghost(&in.InHeader, out, unix.S_IFDIR)
	}
	return fuse.EPERM
}

func (p pretender) Unlink(cancel <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	if !p.fromHelper(in) {
		return p.RawFileSystem.Unlink(cancel, in, name)
	}
	if exists, _, _ := p.waker.view.Peek(in.NodeId, name); exists || p.actionOn(in.NodeId, name) != remove {
		return fuse.EPERM
	}
	return fuse.OK
}

func (p pretender) SetAttr(cancel <-chan struct{}, in *fuse.SetAttrIn, out *fuse.AttrOut) fuse.Status {
	if !p.fromHelper(&in.InHeader) {
		return p.RawFileSystem.SetAttr(cancel, in, out)
	}
	status := p.GetAttr(cancel, &fuse.GetAttrIn{InHeader: in.InHeader}, out)
	// The kernel takes this reply even over a notice that has overtaken it, so it must not last.
	out.SetTimeout(0)
	return status
}

func (p pretender) StatFs(cancel <-chan struct{}, in *fuse.InHeader, out *fuse.StatfsOut) fuse.Status {
	if !p.fromHelper(in) {
		return p.RawFileSystem.StatFs(cancel, in, out)
	}
	*out = fuse.StatfsOut{Files: p.waker.token}
	return fuse.OK
}
