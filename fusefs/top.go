package fusefs

import (
	"sync/atomic"

	"github.com/hanwen/go-fuse/v2/fuse"

	"stagefs/overlaystore"
)

// topGuard covers a new mount until a program has got into its top directory. That starts with mode
// 0, and a notice which overtook the first attributes would leave it so, and the program with EACCES.
// So until then the kernel is promised nothing about it, and told nothing.
type topGuard struct {
	fuse.RawFileSystem
	entered *atomic.Bool
}

func (g topGuard) GetAttr(cancel <-chan struct{}, in *fuse.GetAttrIn, out *fuse.AttrOut) fuse.Status {
	if !g.entered.Load() {
		defer out.SetTimeout(0)
	}
	return g.RawFileSystem.GetAttr(cancel, in, out)
}

func (g topGuard) SetAttr(cancel <-chan struct{}, in *fuse.SetAttrIn, out *fuse.AttrOut) fuse.Status {
	if !g.entered.Load() {
		defer out.SetTimeout(0)
	}
	return g.RawFileSystem.SetAttr(cancel, in, out)
}

func (g topGuard) enter(dir uint64) {
	if dir == overlaystore.RootID {
		g.entered.Store(true)
	}
}

func (g topGuard) Lookup(cancel <-chan struct{}, in *fuse.InHeader, name string, out *fuse.EntryOut) fuse.Status {
	g.enter(in.NodeId)
	return g.RawFileSystem.Lookup(cancel, in, name, out)
}

func (g topGuard) ReadDir(cancel <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	g.enter(in.NodeId)
	return g.RawFileSystem.ReadDir(cancel, in, out)
}

func (g topGuard) ReadDirPlus(cancel <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	g.enter(in.NodeId)
	return g.RawFileSystem.ReadDirPlus(cancel, in, out)
}

// Mknod is a way in because the kernel need not look up a name that must be new.
func (g topGuard) Mknod(cancel <-chan struct{}, in *fuse.MknodIn, name string, out *fuse.EntryOut) fuse.Status {
	g.enter(in.NodeId)
	return g.RawFileSystem.Mknod(cancel, in, name, out)
}
