package fusefs

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"stagefs/overlaystore"
)

// Pass lets the programs of one run use some real files through a mount, while all others see them
// staged. A bind mount cannot do that for a file which is saved by lock and rename.
type Pass struct {
	// Root is the real tree, and Files are paths in it. Each brings the names beside it that locks,
	// drafts and backups have: for "f" those are "f.*" and ".f.*".
	Root  string
	Files []string
	// Key is a secret name. Found is told of the thread that looks it up in the top of the mount.
	Key   string
	Found func(thread uint32)
	// Admits reports whether a thread belongs to the run.
	Admits func(thread uint32) bool
}

// passage is a file of a Pass, in a directory of the view.
type passage struct {
	dir  uint64
	name string
}

func (p passage) covers(dir uint64, name string) bool {
	return dir == p.dir && (name == p.name || strings.HasPrefix(name, p.name+".") || strings.HasPrefix(name, "."+p.name+"."))
}

type grant struct {
	Pass
	// dirs has the real directory of each passage.
	dirs map[passage]*os.File
}

// passing answers for the names of passes, and leaves the rest to the view. The kernel has one entry
// for a name, whoever asks, so it is promised nothing about these.
type passing struct {
	fuse.RawFileSystem
	// view is for Grant, whose lookups are not the kernel's.
	view overlaystore.View
	real realNodes

	mu     sync.Mutex // guards the rest
	grants []*grant
	// contested has every passage that there has been.
	contested []passage
}

// Grant puts a pass in force until end is called. The mount must have been made with Options.Passes.
func (m *Mount) Grant(pass Pass) (end func(), err error) {
	g := &grant{Pass: pass, dirs: map[passage]*os.File{}}
	p, view := m.passing, m.passing.view
	var held []uint64
	end = sync.OnceFunc(func() {
		p.mu.Lock()
		p.grants = slices.DeleteFunc(p.grants, func(other *grant) bool { return other == g })
		p.mu.Unlock()
		for _, dir := range g.dirs {
			dir.Close()
		}
		for _, id := range held {
			view.Forget(id, 1)
		}
	})
	for _, file := range pass.Files {
		dir := uint64(overlaystore.RootID)
		for name := range strings.SplitSeq(filepath.Dir(file), "/") {
			if name != "." && dir != 0 {
				attr, _ := view.Lookup(dir, name)
				dir, held = attr.ID, append(held, attr.ID)
			}
		}
		if dir == 0 {
			continue // the session has removed the directory
		}
		realDir, err := os.OpenFile(filepath.Join(pass.Root, filepath.Dir(file)), unix.O_PATH|unix.O_DIRECTORY, 0)
		if err != nil {
			end()
			return nil, err
		}
		g.dirs[passage{dir, filepath.Base(file)}] = realDir
	}
	for _, fresh := range p.add(g) {
		m.forgetPromises(fresh)
	}
	return end, nil
}

// add returns the passages that the kernel may still have promises about.
func (p *passing) add(g *grant) (fresh []passage) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.grants = append(p.grants, g)
	for at := range g.dirs {
		if !slices.Contains(p.contested, at) {
			p.contested, fresh = append(p.contested, at), append(fresh, at)
		}
	}
	return fresh
}

func (m *Mount) forgetPromises(at passage) {
	names := []string{at.name, at.name + ".lock"}
	_ = m.passing.view.ReadDir(at.dir, 0, false, func(name string, _ uint64, _ overlaystore.Attr) bool {
		if at.covers(at.dir, name) {
			names = append(names, name)
		}
		return true
	})
	for _, name := range names {
		m.device.Load().ForgetName(at.dir, name)
	}
}

func (p *passing) isContested(dir uint64, name string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.ContainsFunc(p.contested, func(at passage) bool { return at.covers(dir, name) })
}

func (p *passing) current() []*grant {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.grants)
}

// admitsAnywhere guards the real nodes, which only an admitted thread can have looked up.
func (p *passing) admitsAnywhere(thread uint32) bool {
	return slices.ContainsFunc(p.current(), func(g *grant) bool { return g.Admits(thread) })
}

// realDir returns the real directory in which a thread has a name; nil if it has the view's.
func (p *passing) realDir(thread uint32, dir uint64, name string) *os.File {
	if isReal(dir) {
		if !p.admitsAnywhere(thread) {
			return nil // and the view has no such node
		}
		return p.real.file(dir)
	}
	for _, g := range p.current() {
		for at, realDir := range g.dirs {
			if at.covers(dir, name) && g.Admits(thread) {
				return realDir
			}
		}
	}
	return nil
}

// entry answers a request that finds or makes a name: by the view, or by making it for real, if need be.
func (p *passing) entry(in *fuse.InHeader, name string, out *fuse.EntryOut, staged func() fuse.Status, makeReal func(path string) error) fuse.Status {
	if dir := p.realDir(in.Pid, in.NodeId, name); dir != nil {
		return status(using(dir, name, func(path string) error {
			if err := makeReal(path); err != nil {
				return err
			}
			return p.real.lookup(path, out)
		}))
	}
	result := staged()
	if p.isContested(in.NodeId, name) {
		out.SetEntryTimeout(0)
	}
	return result
}

func (p *passing) Lookup(cancel <-chan struct{}, in *fuse.InHeader, name string, out *fuse.EntryOut) fuse.Status {
	for _, g := range p.current() {
		if name == g.Key && in.NodeId == overlaystore.RootID {
			g.Found(in.Pid)
			return fuse.ENOENT
		}
	}
	return p.entry(in, name, out, func() fuse.Status { return p.RawFileSystem.Lookup(cancel, in, name, out) }, func(string) error { return nil })
}

func (p *passing) Mknod(cancel <-chan struct{}, in *fuse.MknodIn, name string, out *fuse.EntryOut) fuse.Status {
	return p.entry(&in.InHeader, name, out, func() fuse.Status { return p.RawFileSystem.Mknod(cancel, in, name, out) }, func(path string) error {
		if kind := in.Mode & unix.S_IFMT; kind != 0 && kind != unix.S_IFREG {
			return unix.EPERM
		}
		err := unix.Mknod(path, unix.S_IFREG|in.Mode&permissions, 0)
		if errors.Is(err, unix.EEXIST) {
			return unix.ESTALE // another copy has just made it; the kernel looks again
		}
		return err
	})
}

func (p *passing) Mkdir(cancel <-chan struct{}, in *fuse.MkdirIn, name string, out *fuse.EntryOut) fuse.Status {
	return p.entry(&in.InHeader, name, out, func() fuse.Status { return p.RawFileSystem.Mkdir(cancel, in, name, out) },
		func(path string) error { return unix.Mkdir(path, in.Mode&permissions) })
}

// refuseLink keeps a pass from leading to any other real file.
func refuseLink(string) error { return unix.EPERM }

func (p *passing) Symlink(cancel <-chan struct{}, in *fuse.InHeader, target, name string, out *fuse.EntryOut) fuse.Status {
	return p.entry(in, name, out, func() fuse.Status { return p.RawFileSystem.Symlink(cancel, in, target, name, out) }, refuseLink)
}

func (p *passing) Link(cancel <-chan struct{}, in *fuse.LinkIn, name string, out *fuse.EntryOut) fuse.Status {
	if isReal(in.Oldnodeid) {
		return fuse.EPERM
	}
	return p.entry(&in.InHeader, name, out, func() fuse.Status { return p.RawFileSystem.Link(cancel, in, name, out) }, refuseLink)
}

func (p *passing) Unlink(cancel <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	if dir := p.realDir(in.Pid, in.NodeId, name); dir != nil {
		return status(using(dir, name, unix.Unlink))
	}
	return p.RawFileSystem.Unlink(cancel, in, name)
}

func (p *passing) Rmdir(cancel <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	if dir := p.realDir(in.Pid, in.NodeId, name); dir != nil {
		return status(using(dir, name, unix.Rmdir))
	}
	return p.RawFileSystem.Rmdir(cancel, in, name)
}

func (p *passing) Rename(cancel <-chan struct{}, in *fuse.RenameIn, oldName, newName string) fuse.Status {
	from, to := p.realDir(in.Pid, in.NodeId, oldName), p.realDir(in.Pid, in.Newdir, newName)
	// An entry takes its promise along, and the agent would then read a file that another run has staged.
	bringsPromise := p.isContested(in.NodeId, oldName) != p.isContested(in.Newdir, newName)
	switch {
	case from != nil && to != nil:
		return status(using(from, oldName, func(oldPath string) error {
			return using(to, newName, func(newPath string) error {
				return unix.Renameat2(unix.AT_FDCWD, oldPath, unix.AT_FDCWD, newPath, uint(in.Flags))
			})
		}))
	case from != nil || to != nil || bringsPromise:
		return fuse.EXDEV // mv then copies
	}
	return p.RawFileSystem.Rename(cancel, in, oldName, newName)
}
