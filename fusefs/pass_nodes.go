package fusefs

import (
	"io"
	"os"
	"strconv"
	"sync"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// firstReal is above every node of a view, and above those that package wake makes up from 1<<62 on.
const firstReal = 1<<62 + 1<<61

// permissions leaves out the bits that would make a program privileged.
const permissions = 0o777

func isReal(node uint64) bool { return node >= firstReal }

// realNodes are the real files that the kernel has been given through a Pass.
type realNodes struct {
	mu   sync.Mutex // guards the rest
	byID map[uint64]*realNode
	made uint64
}

type realNode struct {
	file    *os.File
	version realVersion
	lookups uint64
}

// realVersion changes with a file's content, which the kernel may have pages of.
type realVersion struct {
	ino     uint64
	changed syscall.Timespec
}

// using gives a path to a name in an open directory or, for "", to an open file itself.
func using(file *os.File, name string, use func(path string) error) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return unix.ESTALE
	}
	if name != "" {
		name = "/" + name
	}
	if raw.Control(func(fd uintptr) { err = use("/proc/self/fd/" + strconv.Itoa(int(fd)) + name) }) != nil {
		return unix.ESTALE // the run has ended
	}
	return err
}

func describe(file *os.File, out *fuse.Attr) (realVersion, error) {
	info, err := file.Stat()
	if err != nil {
		return realVersion{}, unix.ESTALE
	}
	stat := info.Sys().(*syscall.Stat_t)
	out.FromStat(stat)
	return realVersion{stat.Ino, stat.Ctim}, nil
}

func (r *realNodes) lookup(path string, out *fuse.EntryOut) error {
	file, err := os.OpenFile(path, unix.O_PATH|unix.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	version, err := describe(file, &out.Attr)
	if err != nil {
		file.Close()
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for id, known := range r.byID {
		if known.version == version || out.IsDir() && known.version.ino == version.ino {
			out.NodeId = id
			known.lookups++
			return file.Close()
		}
	}
	if r.byID == nil {
		r.byID = map[uint64]*realNode{}
	}
	r.made++
	out.NodeId = firstReal + r.made
	r.byID[out.NodeId] = &realNode{file, version, 1}
	return nil
}

// file returns nil, which every use refuses, for a node that is not known.
func (r *realNodes) file(id uint64) *os.File {
	r.mu.Lock()
	defer r.mu.Unlock()
	if node := r.byID[id]; node != nil {
		return node.file
	}
	return nil
}

func (r *realNodes) forget(id, count uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if node := r.byID[id]; node != nil {
		if node.lookups -= min(count, node.lookups); node.lookups == 0 {
			node.file.Close()
			delete(r.byID, id)
		}
	}
}

// forgetAll is for the end of the mount, at which the kernel tells of nothing.
func (r *realNodes) forgetAll() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, node := range r.byID {
		node.file.Close()
	}
	r.byID = nil
}

// open opens a real node for one request.
func (r *realNodes) open(id uint64, flags int, use func(*os.File) error) fuse.Status {
	return status(using(r.file(id), "", func(path string) error {
		file, err := os.OpenFile(path, flags, 0)
		if err != nil {
			return err
		}
		defer file.Close()
		return use(file)
	}))
}

func (p *passing) Forget(node, count uint64) {
	if isReal(node) {
		p.real.forget(node, count)
		return
	}
	p.RawFileSystem.Forget(node, count)
}

func (p *passing) GetAttr(cancel <-chan struct{}, in *fuse.GetAttrIn, out *fuse.AttrOut) fuse.Status {
	if !isReal(in.NodeId) {
		return p.RawFileSystem.GetAttr(cancel, in, out)
	}
	_, err := describe(p.real.file(in.NodeId), &out.Attr)
	return status(err)
}

func (p *passing) SetAttr(cancel <-chan struct{}, in *fuse.SetAttrIn, out *fuse.AttrOut) fuse.Status {
	if !isReal(in.NodeId) {
		return p.RawFileSystem.SetAttr(cancel, in, out)
	}
	if !p.admitsAnywhere(in.Pid) {
		return fuse.EACCES
	}
	file := p.real.file(in.NodeId)
	err := using(file, "", func(path string) error { return setRealAttr(path, in) })
	if err == nil {
		_, err = describe(file, &out.Attr)
	}
	return status(err)
}

func setRealAttr(path string, in *fuse.SetAttrIn) error {
	if mode, given := in.GetMode(); given {
		if err := unix.Chmod(path, mode&permissions); err != nil {
			return err
		}
	}
	if size, given := in.GetSize(); given {
		if err := unix.Truncate(path, int64(size)); err != nil {
			return err
		}
	}
	accessed, _ := in.GetATime()
	modified, _ := in.GetMTime()
	return os.Chtimes(path, accessed, modified) // which leaves out a zero time
}

func (p *passing) Readlink(cancel <-chan struct{}, in *fuse.InHeader) ([]byte, fuse.Status) {
	if !isReal(in.NodeId) {
		return p.RawFileSystem.Readlink(cancel, in)
	}
	target := make([]byte, unix.PathMax)
	size, err := unix.Readlinkat(int(p.real.file(in.NodeId).Fd()), "", target)
	return target[:max(size, 0)], status(err)
}

func (p *passing) Read(cancel <-chan struct{}, in *fuse.ReadIn, buffer []byte) (fuse.ReadResult, fuse.Status) {
	if !isReal(in.NodeId) {
		return p.RawFileSystem.Read(cancel, in, buffer)
	}
	count := 0
	result := p.real.open(in.NodeId, os.O_RDONLY, func(file *os.File) (err error) {
		if count, err = file.ReadAt(buffer[:min(len(buffer), int(in.Size))], int64(in.Offset)); err == io.EOF {
			return nil
		}
		return err
	})
	return fuse.ReadResultData(buffer[:count]), result
}

func (p *passing) Write(cancel <-chan struct{}, in *fuse.WriteIn, data []byte) (uint32, fuse.Status) {
	if !isReal(in.NodeId) {
		return p.RawFileSystem.Write(cancel, in, data)
	}
	if !p.admitsAnywhere(in.Pid) {
		return 0, fuse.EACCES
	}
	count := 0
	flags := os.O_WRONLY
	if appends(in) {
		flags |= os.O_APPEND
	}
	result := p.real.open(in.NodeId, flags, func(file *os.File) (err error) {
		if appends(in) {
			count, err = file.Write(data)
		} else {
			count, err = file.WriteAt(data, int64(in.Offset))
		}
		return err
	})
	return uint32(count), result
}

func (p *passing) Fsync(cancel <-chan struct{}, in *fuse.FsyncIn) fuse.Status {
	if !isReal(in.NodeId) {
		return p.RawFileSystem.Fsync(cancel, in)
	}
	return p.real.open(in.NodeId, os.O_RDONLY, (*os.File).Sync)
}

func (p *passing) FsyncDir(cancel <-chan struct{}, in *fuse.FsyncIn) fuse.Status {
	return p.Fsync(cancel, in)
}

func (p *passing) Lseek(cancel <-chan struct{}, in *fuse.LseekIn, out *fuse.LseekOut) fuse.Status {
	if !isReal(in.NodeId) {
		return p.RawFileSystem.Lseek(cancel, in, out)
	}
	return p.real.open(in.NodeId, os.O_RDONLY, func(file *os.File) error {
		offset, err := file.Seek(int64(in.Offset), int(in.Whence))
		out.Offset = uint64(offset)
		return err
	})
}

func (p *passing) GetXAttr(cancel <-chan struct{}, in *fuse.InHeader, name string, out []byte) (uint32, fuse.Status) {
	if isReal(in.NodeId) {
		return 0, fuse.ENOATTR
	}
	return p.RawFileSystem.GetXAttr(cancel, in, name, out)
}

func (p *passing) ListXAttr(cancel <-chan struct{}, in *fuse.InHeader, out []byte) (uint32, fuse.Status) {
	if isReal(in.NodeId) {
		return 0, fuse.OK
	}
	return p.RawFileSystem.ListXAttr(cancel, in, out)
}

func (p *passing) SetXAttr(cancel <-chan struct{}, in *fuse.SetXAttrIn, name string, value []byte) fuse.Status {
	if isReal(in.NodeId) {
		return fuse.ENOTSUP
	}
	return p.RawFileSystem.SetXAttr(cancel, in, name, value)
}

func (p *passing) ReadDir(cancel <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	if !isReal(in.NodeId) {
		return p.RawFileSystem.ReadDir(cancel, in, out)
	}
	return p.real.list(in, out.AddDirEntry)
}

func (p *passing) ReadDirPlus(cancel <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	if !isReal(in.NodeId) {
		return p.RawFileSystem.ReadDirPlus(cancel, in, out)
	}
	return p.real.list(in, func(entry fuse.DirEntry) bool { return out.AddDirLookupEntry(entry) != nil })
}

// list is for a lock that is a directory, with a file or two in it.
func (r *realNodes) list(in *fuse.ReadIn, add func(fuse.DirEntry) bool) fuse.Status {
	return status(using(r.file(in.NodeId), "", func(path string) error {
		entries, err := os.ReadDir(path)
		for i := in.Offset; i < uint64(len(entries)); i++ {
			if !add(fuse.DirEntry{Name: entries[i].Name(), Off: i + 1}) {
				break
			}
		}
		return err
	}))
}
